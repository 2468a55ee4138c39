"""The colours that all pictures share, and the axes that every plot starts from."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, MUTED, GRID, PAPER = "#1f2933", "#616e7c", "#e4e7eb", "#ffffff"

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three more.
BLUE, ORANGE, GREEN, RED, PURPLE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, "#56b4e9", "#b8a800", "#5d3a9b", "#8c564b", MUTED)


def color(index: int) -> str:
    """The colour of the index-th class or curve."""
    return PALETTE[index % len(PALETTE)]


def plain(text: Any) -> str:
    """A user's text for matplotlib, which would read $...$ as a formula."""
    return str(text).replace("$", r"\$")


def axes(ax: "Axes | None" = None, figsize: tuple[float, float] = (6, 4)) -> "Axes":
    """The given axes, or those of a new figure, in the house style."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=figsize, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(color=MUTED)
    ax.set_axisbelow(True)
    return ax


def legend(ax: "Axes", handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    """A key under the axes, where it covers no data, in as many columns as fit.

    A figure without a layout engine leaves no room there, so it gets the key inside.
    """
    from matplotlib.transforms import offset_copy

    figure: Any = ax.figure.figure  # the whole figure, also from within a subfigure
    if not labels:
        return
    if figure.get_layout_engine() is None:
        ax.legend(handles, labels, edgecolor=GRID, framealpha=0.9, **options)
        return
    below = offset_copy(ax.transAxes, figure, y=-32, units="points")
    place: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    look: Any = {
        "fontsize": 9,
        "columnspacing": 1,
        "handletextpad": 0.5,
        "frameon": False,
    } | options
    for rows in range(math.ceil(len(labels) / 5), len(labels) + 1):
        key = ax.legend(handles, labels, ncols=math.ceil(len(labels) / rows), **place, **look)
        if key.get_window_extent().width <= 1.1 * ax.bbox.width:
            break
