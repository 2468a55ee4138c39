"""Running a model on data without training it, and scoring what comes out."""

import math
from typing import Any

import numpy as np

from ..core.tensor import Tensor
from ..kernels.registry import Array
from ..nn import Module
from .columns import in_order, names_of
from .samples import as_array, samples_of
from .task import Loss, Scores, Task, is_one_hot, is_yes_or_no, outputs_for


def predict(model: Module, x: Any) -> Tensor:
    """The model's raw outputs in eval mode, for inputs or a dataset. Its mode is then put back."""
    return outputs_for(model, samples_of(model, x))


def evaluate(model: Module, x: Any, y: Any = None, *, loss: Loss | None = None) -> Scores:
    """The loss and the accuracy, in eval mode. Data and loss are as for `fit`."""
    samples = samples_of(model, x, y)
    task = Task(model, samples, loss)
    if loss is None and task.kind == "yes/no":
        # The loss that a model was trained with decides what its outputs mean.
        task.threshold = getattr(model, "_fit_threshold", task.threshold)
    return task.score(samples)


def labels_of(predictions: Any, model: Any = None) -> Array:
    """Labels, from labels, from a score for each class, or from a column of yes-or-no outputs.

    If `fit` trained the model that gave them, such a column is read as its loss meant it.
    """
    array = as_array(predictions)
    if array.ndim == 2 and array.shape[1] > 1:
        return np.asarray(array.argmax(1))
    if array.dtype.kind == "f":
        threshold = getattr(model, "_fit_threshold", None)
        array = _says_yes(array) if threshold is None else array > threshold
    return array.ravel().astype(np.int64)


def _says_yes(outputs: Array, true: Array | None = None) -> Array:
    """Outputs that all lie between 0 and 1 are probabilities, and any others are logits.

    Squared error gives a third kind, which strays a little past 0 and 1. It shows by lying well
    nearer to the labels than their mean does. That only refuses: labels must not choose the cut.
    """
    if ((outputs >= 0) & (outputs <= 1)).all():
        return outputs > 0.5
    if true is not None and ((outputs > 0) & (outputs <= 0.5)).any():
        errors = np.clip(outputs.reshape(true.shape), -10, 10) - true
        if np.square(errors).mean() < 0.8 * true.var(axis=0).mean():
            raise ValueError(
                "These outputs lie close to the labels 0 and 1, but not all between them, so it is "
                "unclear where yes begins. Pass `outputs > 0.5` if they were trained by squared "
                "error, or `outputs > 0` if they are logits."
            )
    return outputs > 0


def _is_text(array: Array) -> bool:
    return array.dtype.kind in "OSUT" and any(isinstance(x, str | bytes) for x in array.flat)


def _paired(predictions: Any, labels: Any) -> tuple[Array, Array]:
    """Both as class numbers or, for several labels a row, as rows of 0 and 1."""
    guessed = as_array(in_order(predictions, names_of(labels), "the predictions"))
    true = as_array(labels)
    if len(guessed) != len(true) or not len(true):
        raise ValueError(f"There are {len(guessed)} predictions for {len(true)} labels.")
    if _is_text(true) or _is_text(guessed):
        return _numbered(guessed, true)
    guessed, true = (a.astype(float) if a.dtype.kind == "O" else a for a in (guessed, true))
    if np.isnan(guessed).any():
        raise ValueError("The predictions hold NaN, so training has probably diverged.")
    if true.size > len(true):
        if true.shape == guessed.shape and is_yes_or_no(true) and not is_one_hot(true):
            return _says_yes(guessed, true == 1), true == 1
        true = true.argmax(1)
    elif not (np.isfinite(true) & (true == np.floor(true))).all():
        raise ValueError("Class labels must be whole numbers.")
    true = true.ravel().astype(np.int64)
    if guessed.size > len(guessed):
        return labels_of(guessed), true
    whole = np.isfinite(guessed).all() and np.array_equal(guessed, np.floor(guessed))
    if whole and (guessed.ndim == 1 or guessed.dtype.kind != "f" or guessed.min() >= true.min()):
        return guessed.ravel().astype(np.int64), true  # labels, perhaps kept as floats
    no = -1 if is_yes_or_no(true, no=-1) and true.min() < 0 else 0
    if not is_yes_or_no(true, no):
        raise ValueError(
            "One number for each row tells only two classes apart, 0 and 1, but the labels run "
            f"from {true.min()} to {true.max()}. Give labels, or an output for each class."
        )
    return np.where(guessed > 0 if no else _says_yes(guessed, true), 1, no).ravel(), true


def _numbered(guessed: Array, true: Array) -> tuple[Array, Array]:
    """Text labels as their places in sorted order, which is also the order of the outputs."""
    texts = [a.ravel() for a in (guessed, true) if _is_text(a)]
    if odd := [x for text in texts for x in text if not isinstance(x, str | bytes)]:
        raise ValueError(f"The text labels include {odd[0]!r}. Drop or fill in missing labels.")
    names, numbers = np.unique(np.concatenate(texts), return_inverse=True)
    if len(texts) == 2:
        return numbers[: len(true)], numbers[len(true) :]
    outputs = math.prod(guessed.shape[1:])
    if not _is_text(true) or guessed.dtype.kind != "f" or max(outputs, 2) != len(names):
        raise ValueError(
            "Only one of the predictions and the labels is text, and it is unclear which number "
            "stands for which name. Give both as text, as in `names[outputs.argmax(1)]`."
        )
    if outputs == 1:
        return _says_yes(guessed, numbers).ravel().astype(np.int64), numbers
    return labels_of(guessed), numbers


def accuracy(predictions: Any, labels: Any) -> float:
    """The fraction of rows that are right. Predictions are labels, or a model's raw outputs."""
    guessed, true = _paired(predictions, labels)
    return float((guessed == true).reshape(len(true), -1).all(1).mean())


def confusion_matrix(predictions: Any, labels: Any, classes: int | None = None) -> Array:
    """Counts, with a row for each true class and a column for each predicted one.

    Text labels come in sorted order.
    """
    guessed, true = _paired(predictions, labels)
    if true.ndim > 1:
        raise ValueError("A confusion matrix needs one class a row. Make one for each column.")
    low, high = min(guessed.min(), true.min()), max(guessed.max(), true.max())
    classes = classes or max([high + 1, *np.shape(predictions)[1:]])
    if low < 0 or high >= classes:
        raise ValueError(f"Labels must run from 0 to {classes - 1}, not from {low} to {high}.")
    return np.bincount(true * classes + guessed, minlength=classes**2).reshape(classes, classes)
