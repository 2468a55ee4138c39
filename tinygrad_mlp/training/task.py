"""What the targets ask of a model: which loss, and whether there are classes to get right."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..core.dtypes import finfo
from ..core.grad_mode import enable_grad, no_grad
from ..core.joining import cat
from ..core.random import private_stream
from ..core.tensor import Tensor, wrap
from ..kernels.registry import Array
from ..nn import Module, functional as F
from .samples import Samples, as_array

Loss = Callable[..., Tensor]

_KEEP_PROBABILITIES = ("Reshape", "Transpose", "Select", "Copy", "Cast", "Clamp")


class Scores(NamedTuple):
    loss: float
    accuracy: float  # NaN for regression


@contextmanager
def evaluating(model: Module) -> Iterator[None]:
    """Eval mode without gradients. Each layer's mode is then put back."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        with no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training


def outputs_for(model: Module, samples: Samples) -> Tensor:
    with evaluating(model):
        return cat([model(samples.inputs(rows)) for rows in samples.chunks()])


def is_one_hot(y: Array) -> bool:
    return y.ndim == 2 and is_yes_or_no(y) and bool((y.sum(1) == 1).all())


def is_yes_or_no(y: Array, no: int = 0) -> bool:
    return bool(((y == no) | (y == 1)).all())


class Task:
    """A model, its loss, and the kind of its targets, which is one of:

    - "label": a class number for each sample, and an output for each class;
    - "row": the same, but the class is a one-hot row or a row of probabilities;
    - "yes/no": 0 or 1 for each output, or -1 or 1;
    - "number": anything else, which has no accuracy.
    """

    def __init__(self, model: Module, samples: Samples, loss: Loss | None) -> None:
        if samples.targets is None:
            raise TypeError("The targets are missing. Pass x and y, or a dataset of pairs.")
        self.model, self._example = model, samples.inputs(samples.rows[:2])
        with evaluating(model):
            outputs = as_array(model(self._example.clone()))
        self.dtype, self.shape = outputs.dtype, outputs.shape[1:]
        self.width, self._is_standard = math.prod(self.shape), loss is None
        self.kind = self._kind_of(samples.targets)
        self.classifies = self.kind != "number"
        # Under the default loss, integers are learnt by cross-entropy and floats by squared error.
        self._by_entropy = loss is None and self.classifies and samples.targets.dtype.kind == "i"
        asks = self._by_entropy or self.kind == "yes/no"
        probabilities = asks and self._gives_probabilities(training=False)
        self.loss = self._training_loss = loss or self._default_loss(probabilities)
        if probabilities and self._by_entropy and not self._gives_probabilities(training=True):
            self._training_loss = self._default_loss(False)
        self.prepare(samples)
        self.threshold = 0.0  # an output above it says yes
        if self.kind == "yes/no" and samples.targets.min() >= 0:
            self.threshold = 0.5 if probabilities or self._aims_at_one() else 0.0

    def _kind_of(self, y: Array) -> str:
        integers, one_each = y.dtype.kind == "i", y.size == len(y)
        if self._is_standard and integers and one_each:
            return "label" if self.width > 1 else "yes/no"
        if y.size == len(y) * self.width:
            rows = y.reshape(len(y), -1)
            soft = not self._is_standard and y.min() >= 0 and np.allclose(rows.sum(1), 1, atol=1e-4)
            if self.width > 1 and len(self.shape) == 1 and (soft or is_one_hot(rows)):
                return "row"
            signs = not self._is_standard and is_yes_or_no(y, no=-1)
            return "yes/no" if signs or is_yes_or_no(y) else "number"
        if self._is_standard or not (one_each or y.shape[1:] in (self.shape[1:], self.shape[:-1])):
            return "number"
        whole = integers or np.array_equal(y, y.round())
        return "label" if whole and y.max() < self.width * len(y) // y.size else "number"

    def _default_loss(self, probabilities: bool) -> Loss:
        if not self._by_entropy:
            return F.mse_loss
        if self.kind == "yes/no":
            return F.binary_cross_entropy if probabilities else F.binary_cross_entropy_with_logits
        return _cross_entropy_of_probabilities if probabilities else F.cross_entropy

    def _gives_probabilities(self, training: bool) -> bool:
        """Whether the model ends in a sigmoid or, where it picks one class, in a softmax."""
        x, buffers = self._example.clone(), [(b, b.clone()) for b in self.model.buffers()]
        with evaluating(self.model), private_stream(0):
            try:
                self.model.train(training)
                if self.kind != "yes/no":
                    rows = as_array(self.model(x)).reshape(len(x), -1)
                    return bool(rows.min() >= 0 and np.allclose(rows.sum(1), 1, atol=1e-4))
                with enable_grad():
                    node: Any = self.model(x.requires_grad_(x.is_floating_point()) * 1).grad_fn
            except (RuntimeError, ValueError):  # it cannot be recorded, or needs a larger batch
                return training
            finally:
                for buffer, saved in buffers if training else ():
                    buffer.copy_(saved)
        while node is not None and node.name().startswith(_KEEP_PROBABILITIES):
            node = node.operands[0]
        return node is not None and node.name().startswith(("Sigmoid", "Hardsigmoid"))

    def _aims_at_one(self) -> bool:
        """Whether the loss wants an output of 1 for yes, and not a logit, the larger the better."""
        if self._is_standard:
            return not self._by_entropy
        one = wrap(np.ones((2, *self.shape), self.dtype))
        try:
            with no_grad(), private_stream(0):
                return not self.loss(2 * one, one).sum() <= self.loss(one, one).sum()
        except (RuntimeError, ValueError):  # it takes probabilities alone
            return True

    def prepare(self, samples: Samples) -> None:
        """Check the targets, and give them the shape and dtype that the loss takes."""
        samples.targets, samples.convert = self._converted(samples.targets), self._converted

    def _converted(self, y: Array) -> Array:
        n, picks_one = len(y), self.kind in ("label", "row")
        if self._by_entropy:
            if picks_one and y.size > n and is_one_hot(y) and y.shape[1] == self.width:
                y = y.argmax(1)
            self._check_labels(y, self.width if picks_one else 2, 1 if picks_one else self.width)
        if y.size == n and self.width > 1 and y.dtype.kind == "i":
            if self._by_entropy or not self._is_standard:
                return y.reshape(n)
        elif y.size == n * self.width:
            return y.reshape(n, *self.shape).astype(self.dtype, copy=False)
        if self._is_standard:
            raise ValueError(
                f"The model has {self.width} outputs, but y holds {y.dtype} of shape {y.shape}. "
                "Class labels must be integers, and regression needs an output for each target."
            )
        return y

    def _check_labels(self, y: Array, classes: int, per_row: int) -> None:
        if y.dtype.kind != "i":
            raise ValueError(f"Class labels must be integers, but these are {y.dtype}.")
        if y.size != len(y) * per_row:
            raise ValueError(
                f"These targets, of shape {y.shape}, are not of the kind that is trained on, which "
                f"has {'one class' if per_row == 1 else f'{per_row} answers'} for each row."
            )
        if (wrong := np.flatnonzero((y < 0) | (y >= classes))).size:
            raise ValueError(
                f"The label {y.flat[wrong[0]]} in row {wrong[0] // per_row} is out of range: with "
                f"{self.width} outputs, labels run from 0 to {classes - 1}. Count labels from 0 "
                "and give the model an output for each class, or for regression make y floats."
            )

    def batch_loss(self, x: Tensor, y: Tensor, weight: Tensor | None = None) -> Tensor:
        loss = self._training_loss if self.model.training else self.loss
        return mean_loss(loss, self.model(x), y, weight)

    def score(self, samples: Samples) -> Scores:
        """The loss is taken of all the outputs at once, since it need not be a sum over rows."""
        weights = None if samples.weights is None else samples.weights[samples.rows]
        if weights is not None and not weights.any():
            raise ValueError("All the rows to be scored have a sample_weight of zero.")
        with evaluating(self.model):
            batches = map(samples.batch, samples.chunks())
            parts = zip(*[(self.model(x), y) for x, y, *_ in batches], strict=True)
            outputs, y = (cat(part) if len(part) > 1 else part[0] for part in parts)
            accuracy = self._accuracy(as_array(outputs), as_array(y), weights)
            weight = None if weights is None else wrap(weights / weights.mean())
            return Scores(mean_loss(self.loss, outputs, y, weight).item(), accuracy)

    def _accuracy(self, outputs: Array, y: Array, weights: Array | None) -> float:
        n, counted = len(y), np.ones(len(y))
        if self.kind == "number":
            return math.nan
        if self.kind == "yes/no":  # with several answers in a row, all must be right
            right = ((outputs > self.threshold) == (y > 0)).reshape(n, -1).all(1)
        else:
            y = y.argmax(1) if y.shape == outputs.shape else y
            if y.size == n:
                outputs, y = outputs.reshape(n, -1), y.reshape(n)
            guesses = outputs.argmax(1 if y.shape[1:] == outputs.shape[2:] else -1)
            real = (y >= 0) & (y != getattr(self.loss, "ignore_index", -1))
            right, counted = (a.reshape(n, -1).sum(1) for a in (real & (guesses == y), real))
        if weights is not None:
            right, counted = right * weights.astype(float), counted * weights.astype(float)
        return float(right.sum() / counted.sum()) if counted.any() else math.nan

    def classes_of(self, y: Array) -> Array:
        """A number for each row's class. With several answers a row, each combination is one."""
        if self.kind == "row" and y.size > len(y):
            return np.asarray(y.argmax(1))
        if y.size == len(y):
            return y.ravel()
        return np.unique(y.reshape(len(y), -1), axis=0, return_inverse=True)[1].ravel()


def mean_loss(loss: Loss, outputs: Tensor, y: Tensor, weight: Tensor | None = None) -> Tensor:
    """The loss as one number. The weights, if any, have one for each row and average about 1."""
    if weight is None:
        total = loss(outputs, y)
        return total.mean() if total.ndim else total
    each = loss(outputs, y) if isinstance(loss, Module) else loss(outputs, y, reduction="none")
    if each.ndim == 0:
        raise ValueError("With sample_weight, make the loss with reduction='none'.")
    return (each * weight.reshape(-1, *[1] * (each.ndim - 1))).mean()


def _cross_entropy_of_probabilities(outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
    return F.nll_loss(outputs.clamp(min=finfo(outputs.dtype).tiny).log(), y, reduction=reduction)
