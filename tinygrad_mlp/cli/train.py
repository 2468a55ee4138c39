"""`tinygrad-mlp train`: an MLP and a linear classifier, trained alike and scored once."""

import json
import sys
import textwrap
from argparse import Namespace

from .. import training
from ..core.random import manual_seed
from ..files import write_atomically
from ..models import MLP, SoftmaxRegression
from ..optim.lr_scheduler import CosineAnnealingLR
from ..serialization import save
from ..training.evidence import guessing
from ..training.samples import samples_of
from .data import Data, load_data
from .output import INTERRUPTED, METRICS, MODEL, REPORT, Output
from .report import render
from .results import Result, Run
from .settings import as_options, changed, cure, in_lines, settings_of
from .stopping import Stop


def run(options: Namespace) -> int:
    """Train, write the three files, and print the scores and the diagnosis."""
    with Stop() as stop:
        try:
            output = Output(options.out, options.data, (MODEL, METRICS, REPORT))
            data = prepare(options)
            _print_settings(data, options)
            stop.defer()
        except KeyboardInterrupt:
            print("tinygrad-mlp: interrupted before training began", file=sys.stderr)
            return stop.status or INTERRUPTED
        done = train_mlp(data, options, stop)
        folder = output.create()
        save(done.mlp.model.state_dict(), folder / MODEL)
        compare_and_diagnose(done, options, stop)
        write_atomically(folder / METRICS, json.dumps(done.metrics(), indent=2).encode(), b"\n")
        write_atomically(folder / REPORT, render(done, folder.resolve().name).encode())
        _print_results(done)
        print(f"Wrote {folder / REPORT}, with {MODEL} and {METRICS} beside it.", flush=True)
        return stop.status or (INTERRUPTED if done.interrupted else 0)


def prepare(options: Namespace) -> Data:
    """Set the seed and load the data."""
    manual_seed(options.seed)
    data = load_data(options)
    options.train_size = len(data.train)
    return data


def train_mlp(data: Data, options: Namespace, stop: Stop) -> Run:
    """The first half of a run. A diverging MLP ends it."""
    dropout = options.dropout if len(options.dropout) > 1 else options.dropout[0]
    sizes = [data.train[0][0].numel(), *options.hidden, len(data.classes)]
    model = MLP(sizes, options.activation, dropout)
    try:
        history, interrupted = _fit(model, data, options, stop)
    except training.DivergenceError as error:
        raise FloatingPointError(_divergence("Training", error, options)) from None
    mlp = Result("MLP", model, history, data)
    done = Run(data, settings_of(options), mlp, 1 - guessing(mlp.labels).error)
    if interrupted:
        done.interrupted = True
        done.notices.append(
            f"Training was interrupted after {history.epochs} of {options.epochs} epochs. The "
            "best model up to then is kept."
            if history.epochs
            else "Training was interrupted before the first epoch ended. The weights are kept as "
            "they stood, barely trained."
        )
    return done


def compare_and_diagnose(done: Run, options: Namespace, stop: Stop) -> None:
    """The second half of a run, which an interrupted MLP does without."""
    if done.interrupted:
        return
    data, mlp, baseline = done.data, done.mlp, None
    linear = SoftmaxRegression(mlp.model.sizes[0], len(data.classes))
    try:
        history, done.interrupted = _fit(linear, data, options, stop)
    except training.DivergenceError as error:
        done.linear_diverged = True
        done.notices.append(_divergence("The linear classifier has no score: it", error, options))
    else:
        done.linear = Result("Linear", linear, history, data) if history.epochs else None
        baseline = None if done.interrupted else history
        if done.interrupted:
            done.notices.append(
                "The MLP finished training, but the linear classifier was interrupted after "
                f"{history.epochs} of {options.epochs} epochs."
            )
    if not guessing(samples_of(mlp.model, data.validation).targets).error:
        return  # a handful of images of one class tell nothing
    findings = training.diagnose(
        mlp.history, mlp.model, data.train, validation=data.validation, linear=baseline
    )
    done.findings = [(finding, cure(finding, options)) for finding in findings]


def _fit(model: MLP, data: Data, options: Namespace, stop: Stop) -> tuple[training.History, bool]:
    """The history, and whether a signal cut it short."""
    optimizer = training.make_optimizer(
        model, options.optimizer, options.weight_decay, lr=options.lr
    )
    cosine = options.schedule == "cosine"
    try:
        # After a forward pass, the weights and the history are whole.
        with model.register_forward_hook(stop.check):
            history = training.fit(
                model,
                data.train,
                epochs=options.epochs,
                batch_size=options.batch_size,
                optimizer=optimizer,
                scheduler=CosineAnnealingLR(optimizer, options.epochs) if cosine else None,
                validation=data.validation,
                monitor="accuracy",
                progress=None,
                compile=options.compile,
            )
    except KeyboardInterrupt as interruption:
        return getattr(interruption, "history", training.History()), True
    return history, False


def _divergence(subject: str, error: training.DivergenceError, options: Namespace) -> str:
    epoch = min(error.history.epochs + 1, options.epochs)
    return (
        f"{subject} diverged in epoch {epoch}, where the loss blew up. The learning rate, "
        f"{options.lr:g}, is probably too high. Try --lr {changed(options, 'lr', 'lower')[1]}"
    )


def _print_settings(data: Data, options: Namespace) -> None:
    print(
        f"{data.name}: {len(data.train):,} rows to train on, {len(data.validation):,} to validate "
        f"on and {len(data.test):,} to test on"
    )
    settings = settings_of(options)
    for heading, is_given in (("As given:   ", True), ("By default: ", False)):
        group = {k: v for k, v in settings.items() if (k in options.given) == is_given}
        if lines := in_lines(as_options(group), 66):
            print(heading + f"\n{'':{len(heading)}}".join(lines), flush=True)


def _print_results(done: Run) -> None:
    for result in done.results:
        print(f"{result.name:<7}{result.accuracy:7.2%} test accuracy  ({result.description})")
    print(f"Chance {done.chance:7.2%} by always naming the commonest class")
    for notice in done.notices:
        print(notice)
    if done.findings == []:
        print("The diagnosis found no sign of trouble.")
    for finding, option in done.findings or ():
        print(textwrap.fill(str(finding), 79, subsequent_indent="  "))
        if option:
            print(f"  Try {option}")
