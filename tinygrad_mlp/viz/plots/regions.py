"""The class that a classifier of any kind gives to each place in the plane."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from ...core.creation import tensor
from ...core.dtypes import get_default_dtype
from ...core.grad_mode import no_grad
from ...kernels.registry import Array
from ...nn import Module
from ...training import metrics
from ...training.samples import as_array
from .. import style


def decision_regions(
    model: Any, x: Any, y: Any, *, resolution: int = 300, ax: Axes | None = None
) -> Axes:
    """The class that the model gives to each place in the plane, under the points x of class y.

    `model` is a Module, an estimator with `predict`, or a function of an array of shape (n, 2).
    For each row it gives a label, a score for each class, or one probability or logit.
    """
    points, labels = as_array(x), as_array(y).ravel()
    if points.shape != (len(labels), 2) or not len(labels):
        raise ValueError(
            "Decision regions need points of shape (n, 2) and n labels, but got shapes "
            f"{points.shape} and {as_array(y).shape}."
        )
    points = points.astype(float)
    margin = np.where(np.ptp(points, 0) > 0, 0.12 * np.ptp(points, 0), 1)
    (left, bottom), (right, top) = points.min(0) - margin, points.max(0) + margin
    grid = np.meshgrid(np.linspace(left, right, resolution), np.linspace(bottom, top, resolution))
    places, names = np.stack(grid, -1).reshape(-1, 2), ["$x_1$", "$x_2$"]
    if hasattr(x, "columns"):  # an estimator that learnt from a table asks for its column names
        places, names = type(x)(places, columns=x.columns), list(map(style.plain, x.columns))
    regions = classify(model, places, labels)

    classes, numbers = np.unique(np.concatenate([labels, regions]), return_inverse=True)
    keeps_colours = _are_indices(classes) and classes.max() < len(style.PALETTE)
    slots = classes.astype(int) if keeps_colours else range(len(classes))
    colors = to_rgba_array([style.color(slot) for slot in slots])
    ax = style.axes(ax, (4.5, 4.9))
    image = colors[numbers[len(labels) :]].reshape(resolution, resolution, 4)
    ax.imshow(image, origin="lower", extent=(left, right, bottom, top), alpha=0.25, aspect="auto")
    size, dots = float(np.clip(8000 / len(points), 8, 80)), colors[numbers[: len(labels)]]
    ax.scatter(points[:, 0], points[:, 1], size, dots, edgecolors=style.PAPER, linewidths=0.3)
    ax.set(xlabel=names[0], ylabel=names[1])
    if ax.axison and len(classes) <= len(style.PALETTE):  # beyond that, colours repeat
        key = [Line2D([], [], marker="o", linestyle="", color=color) for color in colors]
        numeric = classes.dtype.kind in "iuf"
        words = [f"class {name:g}" if numeric else style.plain(name) for name in classes]
        style.legend(ax, key, words, handlelength=0.6)
    return ax


def classify(model: Any, x: Any, labels: Array) -> Array:
    """The model's class for each row of x, spelt as the `labels` are."""
    outputs = _outputs(model, x)
    if outputs.ndim not in (1, 2) or len(outputs) != len(x):
        raise ValueError(
            f"The model was given {len(x):,} points as rows, and must give a label or scores for "
            f"each row, but gave shape {outputs.shape}."
        )
    classes = np.unique(labels)
    if outputs.size == len(x) and not isinstance(model, Module):
        outputs = outputs.ravel()
        if (
            outputs.dtype.kind in "OSU"
            or hasattr(model, "predict")
            or _are_labels(outputs, classes)
        ):
            return outputs
    numbers = metrics.labels_of(outputs, model)
    width = 2 if outputs.size == len(x) else outputs.shape[1]
    if _are_indices(classes) and (outputs.dtype.kind != "f" or classes.max() < width):
        return numbers
    if numbers.min() < 0 or numbers.max() >= len(classes):
        raise ValueError(f"The model has more classes than y, which has {classes.tolist()}.")
    return classes[numbers]


def _outputs(model: Any, x: Any) -> Array:
    if isinstance(model, Module):
        return as_array(metrics.predict(model, x))
    function = getattr(model, "predict", model)
    if not callable(function):
        raise TypeError(
            "The model must be a Module, an estimator with `predict`, or a function of the "
            f"points, but is a {type(model).__name__}."
        )
    with no_grad():
        try:
            outputs = function(x if hasattr(model, "predict") else np.asarray(x))
        except (TypeError, AttributeError) as error:
            try:  # it may be written for tensors
                outputs = function(tensor(np.asarray(x), dtype=get_default_dtype()))
            except Exception:
                raise error from None
    # A tensor class of the user's own keeps its array in `data`.
    return as_array(outputs if hasattr(outputs, "__array__") else getattr(outputs, "data", outputs))


def _are_labels(values: Array, classes: Array) -> bool:
    return classes.dtype.kind in "biuf" and bool(np.isin(values, classes).all())


def _are_indices(classes: Array) -> bool:
    return classes.dtype.kind in "iuf" and bool(((classes >= 0) & (classes % 1 == 0)).all())
