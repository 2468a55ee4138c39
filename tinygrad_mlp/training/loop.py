"""The training loop: minibatches, validation and early stopping."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from tqdm import tqdm

from .. import nn, optim
from ..arguments import check_choice, check_count
from ..core.grad_mode import enable_grad
from ..core.random import default_generator, private_stream
from .history import History, Interrupted, diverged
from .holdout import hold_out, note_trained
from .samples import Samples, is_dataset, samples_of
from .steps import Step, batch_ends, make_step
from .task import Loss, Task

OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adamw": optim.AdamW,
    "adam": optim.Adam,
    "sgd": optim.SGD,
    "momentum": partial(optim.SGD, momentum=0.9),
    "rmsprop": optim.RMSprop,
    "adagrad": optim.Adagrad,
    "adadelta": optim.Adadelta,
}
BLOW_UP = 1000  # cross-entropy can be hopeless and still finite: this many times its first value
TRAIN_ACCURACY_ROWS = 1000  # at least, so that the curve is steady and costs little


def make_optimizer(
    model: nn.Module, name: str = "adam", weight_decay: float = 0.0, **options: Any
) -> optim.Optimizer:
    """An optimizer by name, under which weight matrices decay, and biases and norms do not."""
    check_choice("The optimizer", name, OPTIMIZERS)
    params = list(model.parameters())
    groups: Any = params
    if weight_decay:
        groups = [
            {"params": [p for p in params if p.ndim > 1], "weight_decay": weight_decay},
            {"params": [p for p in params if p.ndim <= 1]},
        ]
    return OPTIMIZERS[name](groups, weight_decay=0.0, **options)


def fit(
    model: nn.Module,
    x: Any,
    y: Any = None,
    *,
    epochs: int = 20,
    batch_size: int = 64,
    optimizer: optim.Optimizer | None = None,
    loss: Loss | None = None,
    sample_weight: Any = None,
    validation: Any = None,
    monitor: str = "loss",
    patience: int | None = None,
    min_delta: float = 0.0,
    keep_best: bool = True,
    clip_norm: float | None = None,
    scheduler: Any = None,
    shuffle: bool = True,
    on_epoch: Callable[[History], object] | None = None,
    progress: bool | None = True,
    compile: bool = False,
    resume: History | dict[str, Any] | None = None,
) -> History:
    """Train the model on x and y, or on a dataset of pairs, and leave it in eval mode.

    Integer targets are class labels, learnt by cross-entropy, and floats are learnt by squared
    error. The optimizer is Adam unless one is given, and the scheduler steps once an epoch (but
    OneCycleLR once a batch).

    `validation` is a fraction of the rows to hold out, a pair (x, y) or a dataset. The model ends
    with the weights of the epoch whose validation `monitor` ("loss" or "accuracy") was best, and
    training stops after `patience` epochs without a gain of `min_delta`. With no validation,
    patience watches the training loss, and the last weights stay.

    `resume` is the History of a run that was cut short, or its state_dict. Training then goes on
    from there, up to `epochs` in all, with that run's model, optimizer and scheduler.

    `progress=None` shows the bar only on a terminal.
    """
    check_count("epochs", epochs)
    check_count("batch_size", batch_size)
    check_choice("monitor", monitor, ("loss", "accuracy"))
    if patience is not None:
        check_count("patience", patience)
    if clip_norm is not None and not clip_norm > 0:
        raise ValueError(f"clip_norm must be above 0, or None, but got {clip_norm}.")
    history = _history_to_extend(resume, optimizer or scheduler)
    optimizer = _optimizer_for(model, optimizer, scheduler)
    # Reading a dataset may draw random numbers, which the first part of the run has drawn already.
    with nullcontext() if resume is None else private_stream(0):
        train, seed = samples_of(model, x, y, sample_weight), int(default_generator.pairs(1)[0])
        task, marks = Task(model, train, loss), train.fingerprints()
        train, held_out = _split(task, train, validation, marks)
    if monitor == "accuracy" and not (held_out and task.classifies):
        raise ValueError("monitor='accuracy' needs class labels and validation data.")
    if history.epochs and bool(held_out) != bool(history.val_loss):
        raise ValueError("To resume a run, give it the `validation` that it had before.")
    ends = batch_ends(model, len(train), batch_size)
    step = make_step(task.batch_loss, optimizer, clip_norm, compile)
    if isinstance(scheduler, optim.lr_scheduler.OneCycleLR):
        step, scheduler = _scheduled(step, scheduler, epochs, len(ends) - 1), None

    state = history._progress
    rng = np.random.default_rng(state.setdefault("seed", seed))
    probe = train.part(rng.permutation(len(train))[: max(len(held_out), TRAIN_ACCURACY_ROWS)])
    rng.bit_generator.state = state.get("shuffling", rng.bit_generator.state)
    best = _Best(model, history, keep_best and bool(held_out), min_delta)
    model._fit_columns = train.columns
    if task.kind == "yes/no":
        model._fit_threshold = task.threshold

    start, lr = time.perf_counter() - history.seconds, math.nan
    hidden = None if progress is None else not progress
    bar = tqdm(initial=history.epochs, total=epochs, unit="epoch", disable=hidden, leave=False)
    try:
        model.train()
        for epoch in range(history.epochs + 1, epochs + 1):
            history.stopped_early = patience is not None and best.epochs_without_gain >= patience
            if history.stopped_early:
                break
            lr = float(optimizer.param_groups[0].get("lr", math.nan))
            order = rng.permutation(train.rows) if shuffle else train.rows
            with enable_grad():
                train_loss, first_loss = _run_epoch(step, train, order, ends)
            limit = BLOW_UP * max(abs(first_loss), 1) if task.classifies else math.inf
            limit = state.setdefault("limit", limit)
            scores = {"train_loss": train_loss, "lr": lr}
            if held_out:
                scores["val_loss"], accuracy = task.score(held_out)
                if task.classifies:
                    scores.update(val_accuracy=accuracy, train_accuracy=task.score(probe).accuracy)
            watched = scores.get("val_loss", train_loss)
            if not (abs(train_loss) < limit and math.isfinite(watched)):
                raise diverged(history, epoch, lr, watched if train_loss < limit else train_loss)

            for name, value in scores.items():
                getattr(history, name).append(value)
            best.consider(-accuracy if monitor == "accuracy" else watched, watched)
            state["shuffling"] = rng.bit_generator.state
            if isinstance(scheduler, optim.lr_scheduler.ReduceLROnPlateau):
                scheduler.step(
                    scores.get("val_accuracy", -watched) if scheduler.mode == "max" else watched
                )
            elif scheduler is not None:
                scheduler.step()
            if not bar.disable:
                bar.set_postfix_str(history.summary(), refresh=False)
                bar.update()
            if on_epoch is not None:
                history.seconds = time.perf_counter() - start
                on_epoch(history)
                if not model.training:
                    model.train()
        # No loss has been computed since the last update.
        if not all(np.isfinite(p._array).all() for p in model.parameters()):
            raise diverged(history, history.epochs, lr, math.nan)
    except KeyboardInterrupt:
        interrupted = Interrupted(f"Training was stopped after {history.epochs} epochs.")
        interrupted.history = history
        raise interrupted from None
    finally:
        best.restore()
        model.eval()
        bar.close()
        if any(p.grad is not None for p in model.parameters()) or history.epochs:
            note_trained(model, marks[train.rows])
        history.seconds = time.perf_counter() - start
    return history


def _history_to_extend(resume: Any, optimizer: Any) -> History:
    history = History()
    history._progress = {}
    if resume is None:
        return history
    if not isinstance(resume, History | dict):
        raise TypeError(f"resume takes a History or its state_dict(), not {resume!r:.60}.")
    history.load_state_dict(resume.state_dict() if isinstance(resume, History) else resume)
    if history.epochs and not history._progress:
        raise ValueError("This History was not made by fit. Save and load its state_dict().")
    if optimizer is None:
        raise ValueError(
            "To resume a run, pass its optimizer too, or a new one that has loaded its state_dict."
        )
    return history


def _scheduled(step: Step, scheduler: Any, epochs: int, batches: int) -> Step:
    """The step, followed by that of a schedule that counts batches."""
    if scheduler.total_steps < epochs * batches:
        raise ValueError(
            f"OneCycleLR steps after every batch, and has only {scheduler.total_steps} steps. Make "
            f"it with epochs={epochs} and steps_per_epoch={batches}."
        )

    def both(*batch: Any) -> Any:
        loss = step(*batch)
        scheduler.step()
        return loss

    return both


def _run_epoch(step: Step, train: Samples, order: Any, ends: list[int]) -> tuple[float, float]:
    """One step for each batch. Gives the mean loss, and the loss of the first batch."""
    total = first = 0.0
    for start, stop in pairwise(ends):
        loss = step(*train.batch(order[start:stop])).item()
        total += loss * (stop - start)
        if start == 0:
            first = loss
        if not math.isfinite(loss):
            break
    return total / (ends[-1] if train.weights is None else float(train.weights[order].sum())), first


def _optimizer_for(model: nn.Module, optimizer: Any, scheduler: Any) -> optim.Optimizer:
    if not isinstance(model, nn.Module):
        raise TypeError(f"fit needs an nn.Module first, but got {type(model).__name__}.")
    if optimizer is None:
        optimizer = getattr(scheduler, "optimizer", None) or make_optimizer(model)
    if not isinstance(optimizer, optim.Optimizer):
        raise TypeError(
            f"optimizer must be one such as optim.SGD(model.parameters(), lr=0.1), not "
            f"{optimizer!r:.60}. training.make_optimizer makes one from a name."
        )
    if set(model.parameters()).isdisjoint(p for g in optimizer.param_groups for p in g["params"]):
        raise ValueError("The optimizer has none of this model's parameters. Make a new one.")
    if getattr(scheduler, "optimizer", optimizer) is not optimizer:
        raise ValueError("The scheduler belongs to another optimizer. Make a new one for this.")
    return optimizer


def _split(task: Task, samples: Samples, validation: Any, marks: Any) -> tuple[Samples, Samples]:
    """The rows to train on, and those to validate on, which may be none."""
    if validation is None or (isinstance(validation, Real) and validation == 0):
        return samples, samples.part(slice(0))
    if isinstance(validation, Real):
        one_class_each = task.kind == "row" or samples.targets.size == len(samples)
        labels = task.classes_of(samples.targets) if task.classifies and one_class_each else None
        kept, held = hold_out(task.model, marks, float(validation), labels)
        return samples.part(kept), samples.part(held)
    parts = [validation] if is_dataset(validation) else validation
    parts = parts if isinstance(parts, tuple | list) else [parts]
    held_out = samples_of(task.model, *parts, like=samples)
    if held_out.targets is None:
        raise TypeError("validation is a fraction, a pair (x, y) or a dataset of pairs.")
    task.prepare(held_out)
    return samples, held_out


class _Best:
    """The best epoch so far and, if they are to be kept, its weights.

    What it knows is kept in the History, so that a resumed run knows it too.
    """

    def __init__(self, model: nn.Module, history: History, keep: bool, min_delta: float) -> None:
        self.model, self.history, self.keep, self.min_delta = model, history, keep, min_delta
        self.state = history._progress
        # "bar" is what a score must beat to count as a gain.
        for name, start in (("rank", (math.inf, math.inf)), ("bar", math.inf), ("last_gain", 0)):
            self.state.setdefault(name, start)
        if self.state.pop("ended_on_best", False):
            self.state["best_weights"] = self._weights()
        if "last_weights" in self.state:
            model.load_state_dict(self.state.pop("last_weights"))

    @property
    def epochs_without_gain(self) -> int:
        return self.history.epochs - int(self.state["last_gain"])

    def _weights(self) -> dict[str, Any]:
        return {name: value.clone() for name, value in self.model.state_dict().items()}

    def consider(self, score: float, tie_break: float) -> None:
        """Lower is better."""
        if score < self.state["bar"]:
            self.state.update(bar=score - self.min_delta, last_gain=self.history.epochs)
        if (score, tie_break) < self.state["rank"]:
            if self.keep:
                self.state["best_weights"] = self._weights()
            self.state["rank"], self.history.best_epoch = (score, tie_break), self.history.epochs

    def restore(self) -> None:
        """Give the model the best weights, and keep the last ones, from which a run goes on."""
        if (best := self.state.pop("best_weights", None)) is not None and self.keep:
            if self.history.best_epoch != self.history.epochs:
                self.state["last_weights"] = self._weights()
            self.model.load_state_dict(best)
            self.state["ended_on_best"] = True
