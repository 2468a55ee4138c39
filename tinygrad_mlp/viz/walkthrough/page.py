"""The walkthrough: automatic differentiation step by step, as one HTML page.

Python works out every number, and the templates put them into words. The scripts only show them.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import jinja2
import numpy as np

from ...arguments import check_choice
from ...core.tensor import Tensor
from ...files import write_atomically
from ...nn import Module
from .. import numbers
from ..graph.capture import SMALLER_GRAPH, Vertex, capture, vertex_of
from ..graph.drawing import along_arrows, to_picture
from ..graph.folding import MAX_CARDS, Diagram, arrange
from ..graph.labels import Numbers, call_title, printable
from ..graph.rendering import checked_suffix
from ..graph.replay import Walk, observed_by, seed_for, walk_backward, walk_forward
from .arrays import Arrays
from .stories import ForwardMode, ReverseMode, Story

TITLES = {"reverse": "Backpropagation, step by step", "forward": "Forward mode, step by step"}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
_templates.filters.update(
    call_title=call_title, number=numbers.number, printable=printable, shape=numbers.shape_text
)


@dataclass(frozen=True)
class Walkthrough:
    """A self-contained page. It shows itself in a notebook."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file, whose name ends in .html."""
        checked_suffix(path, (".html", ".htm"))
        write_atomically(path, self.html.encode())

    def _repr_html_(self) -> str:
        return _templates.get_template("frame.html").render(page=self.html)


def walkthrough(
    loss: Tensor,
    model: Module | None = None,
    path: str | os.PathLike[str] | None = None,
    *,
    names: Mapping[str, Tensor] | None = None,
    depth: int | None = None,
    title: str | None = None,
    lr: float = 0.1,
    mode: Literal["reverse", "forward"] = "reverse",
    wrt: Tensor | None = None,
    tangent: Tensor | float | None = None,
) -> Walkthrough:
    """A page that steps through the computation of `loss` and of its derivatives.

    path: a file to write, ending in .html.
    model, names, depth: as for `draw`. Folding changes the page's picture, but not its steps.
    lr: the learning rate of the update that the last step shows.
    mode: "reverse" is backpropagation. "forward" carries tangents from `wrt` to the loss.
    wrt, tangent: for forward mode, the tensor to move, and its direction; by default, ones.

    The parameters, their `.grad` and the graph stay as they are.
    """
    _check_arguments(lr, mode, wrt, tangent)
    if path is not None:
        checked_suffix(path, (".html", ".htm"))
    vertices = capture([loss], model, names)
    if len(vertices) > MAX_CARDS:
        raise ValueError(
            f"This graph has {len(vertices):,} nodes, and a walkthrough takes up to {MAX_CARDS:,}. "
            f"Use viz.draw, which folds modules. {SMALLER_GRAPH}"
        )
    diagram = arrange(vertices, depth, fold_above=MAX_CARDS)
    walk = walk_backward(vertices, {vertices[-1]: seed_for(vertices[-1], None, "gradient")})
    with np.errstate(all="ignore"), observed_by(Walk({}, ())):  # as in the walk, nobody is told
        if wrt is None:
            story: Story = ReverseMode(vertices, walk, lr)
            on_edges = Numbers(1, along_arrows(diagram, walk), sums=False)
        else:
            moved = _moved_vertex(wrt, vertices)
            pushed = walk_forward(vertices, walk, moved, seed_for(moved, tangent, "tangent"))
            story = ForwardMode(vertices, walk, moved, pushed)
            carrying = [arrow for arrow in diagram.arrows if arrow.tensor in pushed.tangents]
            on_edges = Numbers(1, {a: pushed.tangents[a.tensor] for a in carrying}, sign="d")
    svg = to_picture(diagram, on_edges, "TB").pipe("svg", encoding="utf-8")
    html = _templates.get_template("page.html").render(
        title=TITLES[mode] if title is None else title,
        story=story,
        arrays=Arrays(sum(math.prod(vertex.shape) > Arrays.SMALL for vertex in vertices)),
        graph=svg[svg.index("<svg") :],
        timeline=_timeline(diagram, story),
        scale=numbers.SCALE,
    )
    page = Walkthrough(html)
    if path is not None:
        page.save(path)
    return page


def _check_arguments(lr: float, mode: str, wrt: Tensor | None, tangent: object) -> None:
    check_choice("mode", mode, TITLES)
    if not 0 < lr < math.inf:
        raise ValueError(f"lr must be a number above 0, but got {lr!r}.")
    if mode == "forward" and not isinstance(wrt, Tensor):
        raise TypeError(
            "Forward mode follows one tensor through the graph. Say which, as in wrt=x or "
            "wrt=model.fc1.weight."
        )
    if mode == "reverse" and (wrt is not None or tangent is not None):
        raise ValueError(
            'wrt and tangent need mode="forward". Reverse mode finds every gradient at once.'
        )


def _moved_vertex(wrt: Tensor, vertices: list[Vertex]) -> Vertex:
    if not wrt.requires_grad:  # what was computed from it alone is not in the graph
        raise ValueError("wrt must require grad. Call .requires_grad_() on it and compute again.")
    try:
        return vertex_of(wrt, vertices)
    except LookupError:
        raise ValueError("The loss was not computed from wrt, so no tangent reaches it.") from None


def _timeline(diagram: Diagram, story: Story) -> dict[str, Any]:
    """For the script: at which steps each card and arrow of the picture has its turn."""
    forward, backward = story.forward_steps, story.backward_steps

    def turns(vertices: list[Vertex], steps: dict[Vertex, int]) -> list[int]:
        return sorted(steps[vertex] for vertex in vertices if vertex in steps)

    def card(vertices: list[Vertex]) -> dict[str, Any]:
        users = [use.user for vertex in vertices for use in vertex.uses]
        return {
            "forward": turns(vertices, forward),
            "backward": turns(vertices, backward),
            "usedForward": turns(users, forward),
            "usedBackward": turns(users, backward),
            "broken": [t.step for t in story.troubles if t.vertex in vertices],
            "sums": [
                {"arrivals": turns([use.user for use in uses], backward), "turn": backward[vertex]}
                for vertex in vertices
                if len(uses := story.received.get(vertex, [])) > 1
            ],
        }

    return {
        "cards": {c.id: card(c.vertices) for c in diagram.cards},
        "arrows": {
            arrow.id: {
                "head": arrow.head.id,
                "tail": arrow.tail.id,
                "forward": turns([use.user for use in arrow.uses], forward),
                "backward": turns([u.user for u in arrow.uses if u in story.sent], backward),
            }
            for arrow in diagram.arrows
        },
    }
