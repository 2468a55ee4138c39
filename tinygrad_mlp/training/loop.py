"""The training loop: minibatches, validation and early stopping."""

import math
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from tqdm import tqdm

from .. import nn, optim
from ..arguments import check_choice, check_count, numpy_generator
from ..core.grad_mode import enable_grad
from ..core.tensor import Tensor
from .cross_validation import hold_out
from .history import DivergenceError, History, Interrupted
from .metrics import Loss, Task
from .samples import Samples, is_dataset, samples_of

Step = Callable[..., Tensor]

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
) -> History:
    """Train the model on x and y, or on a dataset of pairs, and leave it in eval mode.

    Integer targets are class labels, learnt by cross-entropy, and floats are learnt by squared
    error. The optimizer is Adam unless one is given, and the scheduler steps once an epoch.

    `validation` is a fraction of the rows to hold out, a pair (x, y) or a dataset. The model ends
    with the weights of the epoch whose validation `monitor` ("loss" or "accuracy") was best, and
    training stops after `patience` epochs without a gain of `min_delta`. With no validation,
    patience watches the training loss, and the last weights stay.

    `progress=None` shows the bar only on a terminal.
    """
    check_count("epochs", epochs)
    check_count("batch_size", batch_size)
    check_choice("monitor", monitor, ("loss", "accuracy"))
    if patience is not None:
        check_count("patience", patience)
    if clip_norm is not None and not clip_norm > 0:
        raise ValueError(f"clip_norm must be above 0, or None, but got {clip_norm}.")
    optimizer = _optimizer_for(model, optimizer, scheduler)
    train, rng = samples_of(model, x, y, sample_weight), numpy_generator()
    task = Task(model, train, loss)
    train, held_out = _split(task, train, validation, rng)
    if monitor == "accuracy" and not (held_out and task.classifies):
        raise ValueError("monitor='accuracy' needs class labels and validation data.")
    ends = _batch_ends(model, len(train), batch_size)
    step = _make_step(task, optimizer, clip_norm, compile)
    probe = train.part(rng.permutation(len(train))[: max(len(held_out), TRAIN_ACCURACY_ROWS)])

    history, best = History(), _Best(model, keep_best and bool(held_out), min_delta)
    start, limit = time.perf_counter(), math.inf
    bar = tqdm(
        total=epochs, unit="epoch", disable=None if progress is None else not progress, leave=False
    )
    try:
        model.train()
        for epoch in range(1, epochs + 1):
            lr = float(optimizer.param_groups[0].get("lr", math.nan))
            order = rng.permutation(train.rows) if shuffle else train.rows
            with enable_grad():
                train_loss, first_loss = _run_epoch(step, train, order, ends)
            if epoch == 1 and task.classifies:
                limit = BLOW_UP * max(abs(first_loss), 1)
            scores = {"train_loss": train_loss, "lr": lr}
            if held_out:
                scores["val_loss"], accuracy = task.score(held_out)
                if task.classifies:
                    scores.update(val_accuracy=accuracy, train_accuracy=task.score(probe).accuracy)
            watched = scores.get("val_loss", train_loss)
            if not (abs(train_loss) < limit and math.isfinite(watched)):
                raise _diverged(history, epoch, lr, watched if train_loss < limit else train_loss)

            for name, value in scores.items():
                getattr(history, name).append(value)
            best.consider(history, -accuracy if monitor == "accuracy" else watched, watched)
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
                on_epoch(history)
                if not model.training:
                    model.train()
            if patience is not None and epoch - best.last_gain >= patience and epoch < epochs:
                history.stopped_early = True
                break
        # No loss has been computed since the last update.
        if not all(np.isfinite(p._array).all() for p in model.parameters()):
            raise _diverged(history, history.epochs, lr, math.nan)
    except KeyboardInterrupt:
        interrupted = Interrupted(f"Training was stopped after {history.epochs} epochs.")
        interrupted.history = history
        raise interrupted from None
    finally:
        best.restore()
        model.eval()
        bar.close()
        history.seconds = time.perf_counter() - start
    return history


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


def _make_step(
    task: Task, optimizer: optim.Optimizer, clip_norm: float | None, compile: bool
) -> Step:
    if compile:
        from ..compiler import compile_step

        return compile_step(task.batch_loss, optimizer, clip_norm=clip_norm)
    params = [p for group in optimizer.param_groups for p in group["params"]]

    def step(*batch: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = task.batch_loss(*batch)
        loss.backward()
        if clip_norm is not None:
            nn.utils.clip_grad_norm_(params, clip_norm)
        optimizer.step()
        return loss

    return step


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


def _split(
    task: Task, samples: Samples, validation: Any, rng: np.random.Generator
) -> tuple[Samples, Samples]:
    """The rows to train on, and those to validate on, which may be none."""
    if validation is None or (isinstance(validation, Real) and validation == 0):
        return samples, samples.part(slice(0))
    if isinstance(validation, Real):
        labels = samples.targets.ravel() if task.classifies else None
        kept, held = hold_out(len(samples), float(validation), rng, labels)
        return samples.part(kept), samples.part(held)
    parts = [validation] if is_dataset(validation) else validation
    held_out = samples_of(task.model, *(parts if isinstance(parts, tuple | list) else [parts]))
    if held_out.targets is None:
        raise TypeError("validation is a fraction, a pair (x, y) or a dataset of pairs.")
    task.prepare(held_out)
    return samples, held_out


def _batch_ends(model: nn.Module, n: int, batch_size: int) -> list[int]:
    ends = [*range(0, n, batch_size), n]
    if any(isinstance(module, nn.BatchNorm1d) for module in model.modules()):
        if min(n, batch_size) == 1:
            raise ValueError("Batch norm needs batches of at least 2 rows. Layer norm does not.")
        if n % batch_size == 1:
            del ends[-2]  # a lone row has no variance, so it joins the batch before
    return ends


def _diverged(history: History, epoch: int, lr: float, loss: float) -> DivergenceError:
    error = DivergenceError(
        f"Training diverged in epoch {epoch}: the loss reached {loss:.3g}. The learning rate, "
        f"{lr:g}, is probably too high, so try a tenth of it. Inputs or targets far from unit "
        "size can also cause this, and so can exploding gradients, which clipping tames."
    )
    error.history = history
    return error


class _Best:
    """The best epoch so far and, if they are to be kept, its weights."""

    def __init__(self, model: nn.Module, keep: bool, min_delta: float) -> None:
        self.model, self.keep, self.min_delta = model, keep, min_delta
        self.rank = (math.inf, math.inf)
        self.bar = math.inf  # what a score must beat to count as a gain
        self.last_gain = 0
        self.weights: dict[str, Tensor] | None = None

    def consider(self, history: History, score: float, tie_break: float) -> None:
        """Lower is better."""
        if score < self.bar:
            self.bar, self.last_gain = score - self.min_delta, history.epochs
        if (score, tie_break) < self.rank:
            if self.keep:
                self.weights = {k: v.clone() for k, v in self.model.state_dict().items()}
            self.rank, history.best_epoch = (score, tie_break), history.epochs

    def restore(self) -> None:
        if self.weights is not None:
            self.model.load_state_dict(self.weights)
