"""`tinygrad-mlp train`: an MLP and a linear classifier, trained alike and scored once."""

import json
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from .. import __version__, datasets, training, transforms
from ..core.random import manual_seed
from ..files import write_atomically
from ..models import MLP, SoftmaxRegression
from ..optim.lr_scheduler import CosineAnnealingLR
from ..serialization import save
from ..utils.data import Subset, TensorDataset, random_split
from .options import IMAGES, as_typed
from .output import INTERRUPTED, Output
from .report import Data, Result, render

MODEL, METRICS, REPORT = "model.safetensors", "metrics.json", "report.html"
VALIDATION_POINTS, TEST_POINTS = 1000, 2000


def run(options: Namespace) -> int:
    output = Output(options.out, options.data, (MODEL, METRICS, REPORT))
    manual_seed(options.seed)
    data = _images(options) if options.data in IMAGES else _points(options)
    options.train_size = len(data.train)
    print(
        f"{data.name}: {len(data.train):,} rows to train on, {len(data.validation):,} to validate "
        f"on and {len(data.test):,} to test on",
        flush=True,
    )
    features, classes = data.train[0][0].numel(), len(data.classes)
    dropout = options.dropout if len(options.dropout) > 1 else options.dropout[0]
    mlp = MLP([features, *options.hidden, classes], options.activation, dropout)

    history, interrupted = _fit(mlp, data, options)
    folder = output.create()
    save(mlp.state_dict(), folder / MODEL)
    results = [Result("MLP", mlp, history, data)]
    if not interrupted:
        linear = SoftmaxRegression(features, classes)
        try:
            history, interrupted = _fit(linear, data, options)
            results.append(Result("Linear", linear, history, data))
        except training.DivergenceError:
            print("The linear classifier diverged under these settings, so it has no score.")
    for result in results:
        print(f"{result.name:<7}{result.accuracy:7.2%} test accuracy  ({result.description})")

    settings = {k: v for k, v in vars(options).items() if k not in ("command", "out", "data_dir")}
    metrics = json.dumps(_metrics(results, settings, interrupted), indent=2)
    write_atomically(folder / METRICS, metrics.encode(), b"\n")
    page = render(data, results, settings, _command(settings), interrupted)
    write_atomically(folder / REPORT, page.encode())
    if interrupted:
        print("Interrupted: the best model so far is kept.")
    print(f"Wrote {folder / REPORT}, with {MODEL} and {METRICS} beside it.")
    return INTERRUPTED if interrupted else 0


def _points(options: Namespace) -> Data:
    # The training points come last, so that the others are the same for any --train-size.
    make = getattr(datasets, options.data)
    sizes = (TEST_POINTS, VALIDATION_POINTS, options.train_size)
    test, validation, train = (TensorDataset(*make(n)) for n in sizes)
    classes = [str(label) for label in range(max(test.tensors[1].tolist()) + 1)]
    name = "XOR" if options.data == "xor" else options.data
    return Data(name, classes, train, validation, test)


def _images(options: Namespace) -> Data:
    digits = options.data == "mnist"
    kind = datasets.MNIST if digits else datasets.FashionMNIST
    root = options.data_dir or Path("data")
    known, test = (kind(root, t, transforms.ToTensor(), download=True) for t in (True, False))
    if known.data.shape[1:] != test.data.shape[1:]:
        raise ValueError(f"The training and test images in {root} differ in size.")
    wanted, held = options.train_size or len(known), math.ceil(len(known) / 10)
    if wanted > len(known):
        raise ValueError(f"--train-size is {wanted:,}, but there are only {len(known):,} images.")
    rest, validation = random_split(known, [len(known) - held, held])
    train = Subset(known, rest.indices[:wanted])
    if digits:
        credit = "MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges."
        return Data("MNIST", list("0123456789"), train, validation, test, credit)
    credit = "Fashion-MNIST is by Zalando Research."
    return Data("Fashion-MNIST", kind.classes, train, validation, test, credit)


def _fit(model: MLP, data: Data, options: Namespace) -> tuple[training.History, bool]:
    """The history, and whether Ctrl-C cut it short."""
    optimizer = training.make_optimizer(
        model, options.optimizer, options.weight_decay, lr=options.lr
    )
    cosine = options.schedule == "cosine"
    try:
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
    except training.Interrupted as interruption:
        return interruption.history, True
    return history, False


def _metrics(results: list[Result], settings: dict[str, Any], interrupted: bool) -> dict[str, Any]:
    mlp, *linear = results
    return {
        "test_accuracy": mlp.accuracy,
        "linear_test_accuracy": linear[0].accuracy if linear else None,
        "validation_accuracy": mlp.val_accuracy,
        "best_epoch": mlp.history.best_epoch,
        "seconds": mlp.history.seconds,
        "interrupted": interrupted,
        "version": __version__,
        "sizes": mlp.model.sizes,
        "settings": settings,
        "history": mlp.history.rows(),
    }


def _command(settings: dict[str, Any]) -> list[str]:
    """The command that repeats this run, an option at a time."""
    words = ["tinygrad-mlp train"]
    for name, value in settings.items():
        flag = "--" + name.replace("_", "-")
        if value is not False:
            words.append(flag if value is True else f"{flag} {as_typed(value)}")
    return words
