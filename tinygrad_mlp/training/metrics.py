"""Running a model on data without training it, and scoring what comes out."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..core.functions import cat
from ..core.grad_mode import no_grad
from ..core.tensor import Tensor
from ..kernels.registry import Array
from ..nn import Module, functional as F
from .samples import Samples, as_array, samples_of

Loss = Callable[..., Tensor]


class Scores(NamedTuple):
    loss: float
    accuracy: float  # NaN for regression


@contextmanager
def _evaluating(model: Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        with no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training


def _outputs(model: Module, samples: Samples) -> Tensor:
    with _evaluating(model):
        return cat([model(samples.inputs(rows)) for rows in samples.chunks()])


class Task:
    """What the targets ask of the model: the loss, and whether they are class labels."""

    def __init__(self, model: Module, samples: Samples, loss: Loss | None) -> None:
        if samples.targets is None:
            raise TypeError("The targets are missing. Pass x and y, or a dataset of pairs.")
        outputs = _outputs(model, samples.part(slice(2)))._array
        self.model, self.dtype, self.shape = model, outputs.dtype, outputs.shape[1:]
        self.width, y = math.prod(self.shape), samples.targets
        one_integer_each = y.dtype.kind == "i" and y.size == len(y)
        self.classifies = one_integer_each and (loss is None or self.width > 1)
        self._is_standard = loss is None
        if not self.classifies:
            self.loss = F.mse_loss if loss is None else loss
        elif self.width == 1:
            self.loss = F.binary_cross_entropy_with_logits
        else:
            self.loss = F.cross_entropy if loss is None else loss
        self.prepare(samples)

    def prepare(self, samples: Samples) -> None:
        """Check the targets, and give them the shape and dtype that the loss takes."""
        y = samples.targets
        if self.classifies and self._is_standard:
            self._check_labels(y)
        if self.classifies and self.width > 1:
            samples.targets = y.reshape(len(y))
        elif y.size == len(y) * self.width:
            samples.targets = y.reshape(len(y), *self.shape).astype(self.dtype, copy=False)
        elif self._is_standard:
            raise ValueError(
                f"The model has {self.width} outputs, but y holds {y.dtype} of shape {y.shape}. "
                "Class labels must be integers, and regression needs an output for each target."
            )

    def _check_labels(self, y: Array) -> None:
        classes = max(self.width, 2)
        if y.dtype.kind != "i":
            raise ValueError(f"Class labels must be integers, but these are {y.dtype}.")
        if (wrong := np.flatnonzero((y < 0) | (y >= classes))).size:
            raise ValueError(
                f"The label {y.flat[wrong[0]]} in row {wrong[0]} is out of range: with "
                f"{self.width} outputs, labels run from 0 to {classes - 1}. Count labels from 0 "
                "and give the model an output for each class, or for regression make y floats."
            )

    def batch_loss(self, x: Tensor, y: Tensor, weight: Tensor | None = None) -> Tensor:
        return self._loss_of(self.model(x), y, weight)

    def _loss_of(self, outputs: Tensor, y: Tensor, weight: Tensor | None = None) -> Tensor:
        if weight is None:
            return self.loss(outputs, y)
        is_layer = isinstance(self.loss, Module)
        each = self.loss(outputs, y) if is_layer else self.loss(outputs, y, reduction="none")
        if each.ndim == 0:
            raise ValueError("With sample_weight, make the loss with reduction='none'.")
        return (each * weight.reshape(-1, *[1] * (each.ndim - 1))).mean()

    def score(self, samples: Samples) -> Scores:
        loss = right = count = 0.0
        with _evaluating(self.model):
            for rows in samples.chunks():
                x, y, *weight = samples.batch(rows)
                outputs = self.model(x)
                shares = weight[0]._array if weight else np.ones(len(rows))
                loss += self._loss_of(outputs, y, *weight).item() * len(rows)
                count += float(shares.sum())
                if self.classifies:
                    right += float(shares[labels_of(outputs) == y._array.ravel()].sum())
        if not count:
            raise ValueError("All the rows to be scored have a sample_weight of zero.")
        return Scores(loss / count, right / count if self.classifies else math.nan)


def predict(model: Module, x: Any) -> Tensor:
    """The model's raw outputs in eval mode, for inputs or a dataset. Its mode is then put back."""
    return _outputs(model, samples_of(model, x))


def evaluate(model: Module, x: Any, y: Any = None, *, loss: Loss | None = None) -> Scores:
    """The mean loss and the accuracy, in eval mode. Data and loss are as for `fit`."""
    samples = samples_of(model, x, y)
    return Task(model, samples, loss).score(samples)


def labels_of(predictions: Any) -> Array:
    """Labels, from labels, from a score for each class, or from a column of logits."""
    array = as_array(predictions)
    if array.ndim == 2 and array.shape[1] > 1:
        return array.argmax(1)
    array = array.ravel()
    return (array > 0 if array.dtype.kind == "f" else array).astype(np.int64)


def _paired(predictions: Any, labels: Any) -> tuple[Array, Array]:
    guessed, true = as_array(predictions), as_array(labels)
    if true.size == len(true) and not np.array_equal(true, true.astype(np.int64)):
        raise ValueError("Class labels must be whole numbers.")
    if guessed.ndim == 1 and np.array_equal(guessed, guessed.round()):
        guessed = guessed.astype(np.int64)  # labels that are kept as floats
    guessed, true = (
        labels_of(guessed),
        labels_of(true.astype(int) if true.size == len(true) else true),
    )
    if len(guessed) != len(true) or not len(true):
        raise ValueError(f"There are {len(guessed)} predictions for {len(true)} labels.")
    return guessed, true


def accuracy(predictions: Any, labels: Any) -> float:
    """The fraction that is right. Predictions are labels, or a model's raw outputs."""
    return float(np.equal(*_paired(predictions, labels)).mean())


def confusion_matrix(predictions: Any, labels: Any, classes: int | None = None) -> Array:
    """Counts, with a row for each true class and a column for each predicted one."""
    guessed, true = _paired(predictions, labels)
    low, high = min(guessed.min(), true.min()), max(guessed.max(), true.max())
    classes = classes or max([high + 1, *np.shape(predictions)[1:]])
    if low < 0 or high >= classes:
        raise ValueError(f"Labels must run from 0 to {classes - 1}, not from {low} to {high}.")
    return np.bincount(true * classes + guessed, minlength=classes**2).reshape(classes, classes)
