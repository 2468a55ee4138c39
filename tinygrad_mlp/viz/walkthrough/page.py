"""The walkthrough: backpropagation step by step, as one HTML page.

Python records what the engine did. The script in templates/ only shows it.
"""

import base64
import html
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from ...core.tensor import Tensor
from ...files import write_atomically
from ...kernels.registry import Array
from ...nn import Module
from ..graph import sources
from ..graph.capture import SMALLER_GRAPH, Vertex, capture
from ..graph.drawing import along_arrows, to_picture
from ..graph.folding import MAX_CARDS, Diagram, arrange
from ..graph.labels import Numbers, call_title, plain_operands
from ..graph.rendering import checked_suffix
from ..graph.replay import Walk, walk_backward
from ..numbers import as_matrix, norm, number, printed, shape_text

MOST_VALUES = 64  # a larger array is a heat map
MOST_CELLS = 2_000_000  # in all the heat maps of a page
LONGEST_SIDE = 112  # of one heat map: its height on the page, so that no row is lost


@dataclass(frozen=True)
class Walkthrough:
    """A self-contained page. It shows itself in a notebook."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        checked_suffix(path, (".html", ".htm"))
        write_atomically(path, self.html.encode())

    def _repr_html_(self) -> str:
        return _fill("walkthrough-frame.html", page=html.escape(self.html))


def walkthrough(
    loss: Tensor,
    model: Module | None = None,
    path: str | os.PathLike[str] | None = None,
    *,
    names: Mapping[str, Tensor] | None = None,
    depth: int | None = None,
    title: str = "Backpropagation, step by step",
) -> Walkthrough:
    """A page that steps forward through the computation of `loss`, and then backward.

    `path` ends in .html. `model`, `names` and `depth` are as for `draw`; folding changes the
    page's picture, but not its steps. `.grad` and the graph stay as they are.
    """
    vertices = capture([loss], model, names)
    if len(vertices) > MAX_CARDS:
        raise ValueError(
            f"This graph has {len(vertices):,} nodes, and a walkthrough takes up to {MAX_CARDS:,}. "
            f"Use viz.draw, which folds modules. {SMALLER_GRAPH}"
        )
    diagram = arrange(vertices, depth, fold_above=MAX_CARDS)
    walk = walk_backward(
        vertices, {vertices[-1]: np.ones(vertices[-1].shape, vertices[-1].source.dtype)}
    )
    svg = to_picture(
        diagram, Numbers(1, along_arrows(diagram, walk), sums=False), direction="TB"
    ).pipe("svg", encoding="utf-8")
    record = json.dumps(_record(vertices, diagram, walk), separators=(",", ":"), allow_nan=False)
    page = Walkthrough(
        _fill(
            "walkthrough.html",
            title=html.escape(title),
            style=_template("walkthrough.css"),
            script=_template("walkthrough.js"),
            graph=svg[svg.index("<svg") :],
            record=record.replace("<", "\\u003c"),  # so that no name can end the script
        )
    )
    if path is not None:
        page.save(path)
    return page


def _template(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _fill(name: str, **parts: str) -> str:
    return Template(_template(name)).substitute(parts)


def _record(vertices: list[Vertex], diagram: Diagram, walk: Walk) -> dict[str, Any]:
    """Tensors in forward order, shares in the order sent, and the order of turns in backward."""
    index = {vertex: i for i, vertex in enumerate(vertices)}
    cards = {vertex: card.id for card in diagram.cards for vertex in card.vertices}
    arrows = {use: arrow.id for arrow in diagram.arrows for use in arrow.uses}
    count = len(vertices) + len(walk.gradients) + len(walk.contributions)
    side = min(LONGEST_SIDE, math.isqrt(MOST_CELLS // count))

    def tensor(vertex: Vertex) -> dict[str, Any]:
        entry = {
            "label": vertex.label,
            "kind": vertex.kind,
            "card": cards[vertex],
            "shape": shape_text(vertex.shape),
            "value": _summary(vertex.value, side),
            "gradient": _summary(walk.gradients.get(vertex), side),
            "hooked": vertex.needs_grad and bool(vertex.source.hooks),
        }
        if vertex.kind != "operation":
            return entry
        kernel = vertex.source.kernel
        return entry | {
            "operation": vertex.operation,
            "module": call_title(vertex.calls[-1]) if vertex.calls else "",
            "formula": sources.formula(kernel),
            "source": sources.kernel_source(kernel),
            "settings": plain_operands(vertex) + _options(vertex),
            "operands": [
                {"tensor": index[operand], "role": use.role, "arrow": arrows.get(use)}
                for use, operand in vertex.inputs()
            ],
        }

    shares = [
        {
            "from": index[use.user],
            "to": index[use.user.operands[use.position]],
            "role": use.role,
            "arrow": arrows.get(use),
            "rule": sources.rule_source(use.user.source.kernel, walk.rules[use.user][use.position]),
            "summedFrom": shape_text(walk.broadcast[use]) if use in walk.broadcast else None,
            "value": _summary(share, side),
        }
        for use, share in walk.contributions.items()
    ]
    turns = [index[vertex] for vertex in walk.gradients]
    return {"tensors": [tensor(vertex) for vertex in vertices], "shares": shares, "turns": turns}


def _options(vertex: Vertex) -> list[str]:
    options = vertex.source.options or {}
    return [f"{name} = {value}" for name, value in options.items() if not callable(value)]


def _summary(array: Array, side: int) -> dict[str, Any] | None:
    """An array as the page shows it: a shade for each cell, and the numbers if they are few."""
    if array is None:
        return None
    matrix = as_matrix(array).astype(np.float64)
    cells = _shrink(matrix, side) if matrix.size else matrix
    largest = np.abs(cells[np.isfinite(cells)]).max(initial=0)
    levels = np.where(np.isfinite(cells), np.round(cells / (largest or 1) * 127), -128)
    text = printed(array, MOST_VALUES)
    return {
        "shape": shape_text(np.shape(array)),
        "size": matrix.size,
        "norm": number(norm(matrix)),
        "largest": number(float(largest)),
        "rows": cells.shape[0],
        "columns": cells.shape[1],
        "levels": base64.b64encode(levels.astype(np.int8).tobytes()).decode(),
        "text": text,
        "exact": text and [str(x) for x in np.ravel(array)],
    }


def _shrink(matrix: Array, side: int) -> Array:
    """Each block keeps its entry of largest size. A mean would cancel signs and hide spikes."""
    high = low = matrix
    for axis, length in enumerate(matrix.shape):
        starts = np.linspace(0, length, min(length, side), endpoint=False).astype(int)
        high, low = np.maximum.reduceat(high, starts, axis), np.minimum.reduceat(low, starts, axis)
    return np.where(high >= -low, high, low)
