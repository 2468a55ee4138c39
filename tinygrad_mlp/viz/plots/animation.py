"""A film of the decision regions as a net learns."""

import base64
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import get_backend
from matplotlib.animation import ArtistAnimation, PillowWriter
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ...files import write_atomically
from ...nn import Module
from ...training.samples import as_array
from .. import style
from ..graph.rendering import checked_suffix
from .regions import classify, decision_regions

MOST_FRAMES = 100


class Animation(ArtistAnimation):
    """Plays in a notebook, as a GIF: matplotlib's own player loads its buttons from the web."""

    def __init__(self, figure: Any, frames: list[list[Artist]], fps: float) -> None:
        super().__init__(figure, frames, interval=1000 / fps, repeat_delay=1000)
        self.fps = fps

    def gif(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "draft.gif")
            self.save(draft, PillowWriter(self.fps))  # type: ignore[arg-type]
            return draft.read_bytes()

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.gif()).decode()
        return f'<img alt="Decision regions over training" src="data:image/gif;base64,{data}">'


def decision_animation(
    snapshots: Sequence[Module] | Mapping[str, Module],
    x: Any,
    y: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    fps: float = 10,
    ax: Axes | None = None,
) -> Animation:
    """One frame of `decision_regions` for each snapshot: a `copy.deepcopy` of the model.

    A mapping gives the frames their captions. Of more than 100, frames are taken evenly from the
    first to the last. `path` ends in .gif.
    """
    if path is not None:
        checked_suffix(path, (".gif",))
    if not fps > 0:
        raise ValueError(f"fps is the number of frames a second, above 0, but got {fps}.")
    frames = _frames(snapshots)
    own_figure, ax = ax is None, style.axes(ax, (4.5, 4.9))
    artists, labels = [], as_array(y).ravel()
    for caption, model in frames:
        before: set[Artist | None] = set(ax.get_children())
        decision_regions(model, x, y, resolution=200, ax=ax)
        right = classify(model, x, labels) == labels
        title = f"{style.plain(caption)} · accuracy {right.mean():.0%}"
        ax.text(0.5, 1.02, title, transform=ax.transAxes, ha="center", va="bottom")
        before.add(ax.get_legend())  # one key serves all frames
        artists.append([artist for artist in ax.get_children() if artist not in before])
    figure: Any = ax.figure
    if own_figure:  # lay it out once, so that the picture does not jump
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
    animation = Animation(figure, artists, fps)
    if path is not None:
        write_atomically(path, animation.gif())
    if own_figure and get_backend().endswith("inline"):
        import matplotlib.pyplot as plt

        plt.close(figure)  # or a notebook would show a still beside the film
    return animation


def _frames(snapshots: Sequence[Module] | Mapping[str, Module]) -> list[tuple[str, Module]]:
    if isinstance(snapshots, Mapping):
        frames = list(snapshots.items())
    else:
        models = [] if isinstance(snapshots, Module) else list(snapshots)
        frames = [(f"{i} of {len(models)}", model) for i, model in enumerate(models, 1)]
    distinct = {id(model) for _, model in frames if isinstance(model, Module)}
    if not frames or len(distinct) < len(frames):
        raise ValueError(
            "Each frame needs its own copy of the model. While training, collect them with "
            "`snapshots.append(copy.deepcopy(model))`."
        )
    count = min(len(frames), MOST_FRAMES)
    return [frames[i * (len(frames) - 1) // max(count - 1, 1)] for i in range(count)]
