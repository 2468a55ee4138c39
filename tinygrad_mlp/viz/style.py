"""The colours that all pictures share, and the axes that every plot starts from."""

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
