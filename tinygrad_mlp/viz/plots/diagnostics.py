"""Plots of what goes on inside a net. Each draws on `ax`, or on a new figure, and returns it."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize

from ... import nn
from ...autograd import grad
from ...core.creation import linspace
from ...core.grad_mode import enable_grad
from ...core.tensor import Tensor
from ...kernels.registry import Array
from ...training.activations import measure_activations
from ...training.samples import as_array
from .. import style
from .probes import GradientLog

Activation = Callable[[Tensor], Tensor]
SIGNED = LinearSegmentedColormap.from_list("signed", [style.BLUE, style.PAPER, style.RED])
MOST_POINTS = 300  # on one curve


def _by_depth(count: int) -> Array:
    """Colours from dark for the first layer to light for the last."""
    return colormaps["viridis"](np.linspace(0.05, 0.85, count))


def gradient_flow(log: GradientLog, *, ax: Axes | None = None) -> Axes:
    """The norm of each layer's gradient over training. A long run is averaged over windows."""
    if not isinstance(log, GradientLog) or not any(log.norms.values()):
        raise ValueError(
            "There are no gradients to plot. Train inside `with viz.GradientLog(model) as log:`, "
            "and pass that log."
        )
    ax, colors = style.axes(ax, (7, 4)), _by_depth(len(log.norms))
    names = [style.plain(name.removesuffix(".weight")) for name in log.norms]
    for name, norms, color in zip(names, log.norms.values(), colors, strict=True):
        window = math.ceil(len(norms) / MOST_POINTS) or 1
        starts = np.arange(0, len(norms), window)
        means = [np.mean(norms[start : start + window]) for start in starts]
        if not any(means):
            name += " (no gradient)"
        ax.plot(starts + 1, means, color=color, label=name, marker="o" if len(norms) == 1 else "")
    if any(0 < size < math.inf for norms in log.norms.values() for size in norms):
        ax.set_yscale("log")
    ax.set(xlabel="step", ylabel="norm of the weights' gradient")
    ax.grid(color=style.GRID)
    if len(names) <= 10:
        labels = [str(line.get_label()) for line in ax.lines[-len(names) :]]
        place: Any = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        ax.legend(ax.lines[-len(names) :], labels, title="layer", frameon=False, **place)
    else:
        scale = ScalarMappable(Normalize(-0.5, len(names) - 0.5), ListedColormap(colors))
        ticks = np.linspace(0, len(names) - 1, 6).round().astype(int).tolist()
        bar = ax.figure.colorbar(scale, ax=ax, label="layer")
        bar.set_ticks(ticks, labels=[names[i] for i in ticks])
    return ax


def activation_histograms(
    model: nn.Module, x: Any, *, bins: int = 60, ax: Axes | None = None
) -> Axes:
    """A histogram of what each activation function gives on the batch x, first layer on top.

    Beside it stands the share of dead units, whose input is never above 0, or for sigmoid and tanh
    the share that is saturated on an average sample: at under a tenth of the steepest slope.
    """
    layers = measure_activations(model, x)
    if not layers:
        raise ValueError("The model ran no activation function, such as ReLU, tanh or sigmoid.")
    finite = [layer.values[np.isfinite(layer.values)] for layer in layers]
    extremes = [f(values) for values in finite if values.size for f in (np.min, np.max)]
    edges = np.histogram_bin_edges(np.array(extremes, float), bins)
    ax, colors = style.axes(ax, (7, 1.4 + 0.42 * len(layers))), _by_depth(len(layers))
    for row, (layer, values) in enumerate(zip(layers, finite, strict=True)):
        counts = np.histogram(values, edges)[0]
        # A spike, such as ReLU's zeros, is cut off, or it would flatten all the rest.
        ceiling = min(counts.max(), 2 * np.sort(counts)[-2:][0]) or counts.max() or 1
        heights = 0.85 * np.minimum(counts / ceiling, 1)
        ax.stairs(heights - row, edges, baseline=-row, fill=True, color=colors[row], snap=False)
        ax.axhline(-row, color=style.GRID, linewidth=0.8, zorder=0)
        note, alarming = f"{layer.share:.0%} {layer.trouble}", layer.share >= 0.25
        if values.size < layer.values.size:
            note, alarming = f"{1 - values.size / layer.values.size:.0%} NaN or inf", True
        ax.text(
            *(1.02, 0.3 - row, note),
            transform=ax.get_yaxis_transform(),
            va="center",
            color=style.RED if alarming else style.MUTED,
            weight="bold" if alarming else "normal",
        )
    ax.set_yticks(0.3 - np.arange(len(layers)), [style.plain(layer.name) for layer in layers])
    ax.set(xlabel="activation", ylim=(0.9 - len(layers), 1))
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    return ax


def weight_images(
    model: nn.Module | Tensor,
    shape: tuple[int, int] | None = None,
    *,
    count: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """The weights of the first layer's first `count` units, each as an image on its own scale.

    `shape` is that of an input image, square by default. A weight matrix may stand for the model.
    """
    matrices = (
        [p for p in model.parameters() if p.ndim == 2] if isinstance(model, nn.Module) else []
    )
    weight = as_array(matrices[0] if matrices else model)
    if weight.ndim != 2 or not weight.size or count < 1:
        raise ValueError(
            "weight_images needs a weight of shape (units, inputs), and count above 0."
        )
    inputs = weight.shape[1]
    shape = (math.isqrt(inputs),) * 2 if shape is None else shape
    if len(shape) != 2 or math.prod(shape) != inputs:
        raise ValueError(
            f"A unit has {inputs} weights, which do not make an image of shape {tuple(shape)}. "
            "Pass shape=(height, width)."
        )
    (height, width), units = shape, weight[:count].astype(float)
    sizes = np.abs(units).max(1, keepdims=True)
    units /= np.where(sizes > 0, sizes, 1)
    rows = max(1, math.isqrt(len(units) * 2 // 3))
    columns = math.ceil(len(units) / rows)
    sheet = np.full((rows * (height + 1) + 1, columns * (width + 1) + 1), np.nan)
    for index, unit in enumerate(units):
        top, left = index // columns * (height + 1) + 1, index % columns * (width + 1) + 1
        sheet[top : top + height, left : left + width] = unit.reshape(shape)
    ax = style.axes(ax, (7, min(7, 0.3 + 6 * sheet.shape[0] / sheet.shape[1])))
    image = ax.imshow(sheet, SIGNED.with_extremes(bad=style.GRID), vmin=-1, vmax=1)
    image.set_interpolation("nearest")
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.6)
    bar.set_ticks([-1, 0, 1], labels=["negative", "0", "positive"])
    ax.set_axis_off()
    return ax


def activation_functions(
    functions: Activation | Sequence[Activation] | Mapping[str, Activation] | None = None,
    span: tuple[float, float] = (-4, 4),
    *,
    ax: Axes | None = None,
) -> Axes:
    """Functions of one number as solid lines, with their derivatives from autodiff dashed."""
    if functions is None:
        functions = [nn.Sigmoid(), nn.Tanh(), nn.ReLU()]
    if callable(functions):
        functions = [functions]
    named = functions.items() if isinstance(functions, Mapping) else map(_named, functions)
    curves = [(style.plain(name), *_with_slope(function, span)) for name, function in named]
    ax = style.axes(ax)
    for index, (name, x, y, slope) in enumerate(curves):
        ax.plot(x, y, color=style.color(index), linewidth=2, label=name)
        ax.plot(x, slope, "--", color=style.color(index), linewidth=1.4, label=f"{name}′")
    ax.set(xlabel="x", xlim=span)
    ax.grid(color=style.GRID)
    ax.legend(frameon=False)
    return ax


def _named(function: Activation) -> tuple[str, Activation]:
    return getattr(function, "__name__", type(function).__name__).strip("<>_"), function


def _with_slope(function: Activation, span: tuple[float, float]) -> tuple[Array, Array, Array]:
    function = function() if isinstance(function, type) else function
    with enable_grad():
        x = linspace(*span, 801).requires_grad_()
        y = function(x.clone())  # which may work in place
        if not isinstance(y, Tensor) or y.shape != x.shape:
            raise ValueError("An activation function takes a Tensor and gives one of its shape.")
        slope = grad(y.sum(), x)[0] if y.requires_grad else x * 0
    return as_array(x), as_array(y), as_array(slope)
