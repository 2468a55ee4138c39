"""The picture of a graph."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal

import graphviz
import numpy as np

from ...core.tensor import Tensor
from ...kernels.registry import Array
from ...nn import Module
from ..numbers import colour, norm, strength
from . import labels
from .capture import Call, Vertex, capture, vertex_of
from .folding import Arrow, Card, Diagram, arrange
from .labels import Numbers
from .rendering import Picture, checked_suffix, save
from .replay import Walk, seed_for, walk_backward

MOST_VALUES = 20  # a tensor up to this size is printed
LONGEST_ROW = 8  # of cards, from left to right
# Some systems look for a missing character only in the fonts that are named.
FONT = (
    "Arial,Helvetica,Liberation Sans,DejaVu Sans,Microsoft YaHei,Malgun Gothic,PingFang SC,"
    "Noto Sans CJK SC,sans-serif"
)


def draw(
    output: Tensor | Sequence[Tensor],
    model: Module | None = None,
    path: str | os.PathLike[str] | None = None,
    *,
    names: Mapping[str, Tensor] | None = None,
    gradients: bool = False,
    gradient: Tensor | float | Sequence[Tensor | float | None] | None = None,
    depth: int | None = None,
    values: bool = True,
    direction: Literal["LR", "TB"] | None = None,
    key: bool = True,
    blank: bool | Literal["gradients"] = False,
) -> Picture:
    """Draw how `output` was computed, as a `graphviz.Digraph` that needs no system Graphviz.

    output: a result, or a list of several.
    model: gives layers and parameters their names. Modules that were called are found without it.
    path: a file to write, ending in .svg, .png, .pdf or .dot.
    names: your own names for tensors, as in {"x": x, "loss": loss}.
    gradients: show the gradient on each edge. `.grad` and the graph stay as they are.
    gradient: the output's gradient, to start from in place of ones. A list for several outputs.
    depth: fold modules into single nodes: 0 the model, 1 its children, and so on. By default, a
        large graph is folded and a small one is not.
    values: print the numbers in small tensors. If False, only single numbers are printed.
    direction: left to right or top to bottom. By default it suits the graph's length.
    key: explain the edges below the picture.
    blank: for a worksheet, leave out the "gradients", or if True every number that was computed.
    """
    if path is not None:
        checked_suffix(path)
    if direction not in ("LR", "TB", None):
        raise ValueError(f'direction is "LR", "TB" or None, but got {direction!r}.')
    if blank not in (True, False, "gradients"):
        raise ValueError(f'blank is True, False or "gradients", but got {blank!r}.')
    outputs, given = _paired(output, gradient)
    vertices = capture(outputs, model, names)
    diagram = arrange(vertices, depth)
    numbers = Numbers(MOST_VALUES if values else 1, blank=blank)
    seeds: dict[Vertex, Array] = {}
    if gradients or gradient is not None or blank == "gradients":
        for tensor, seed in zip(outputs, given, strict=True):
            vertex = vertex_of(tensor, vertices)
            seeds[vertex] = np.asarray(seeds.get(vertex, 0) + seed_for(vertex, seed, "gradient"))
        walk = walk_backward(vertices, seeds, {use for a in diagram.arrows for use in a.uses})
        numbers = replace(numbers, along=along_arrows(diagram, walk), gradients=walk.gradients)
    picture = to_picture(diagram, numbers, direction)
    if seeds and key:
        picture.attr(label=labels.legend(list(seeds), gradient is not None, coloured=not blank))
    if path is not None:
        save(picture.source, path)
    return picture


def _paired(output: Any, gradient: Any) -> tuple[Sequence[Tensor], Sequence[Any]]:
    """The outputs, and for each the gradient that was given or None."""
    if not isinstance(output, list | tuple):
        return [output], [gradient]
    if not output:
        raise ValueError("There is nothing to draw: the list of outputs is empty.")
    given = [None] * len(output) if gradient is None else gradient
    if not isinstance(given, list | tuple) or len(given) != len(output):
        raise ValueError(f"gradient must be a list of {len(output)}, one for each output.")
    return output, given


def along_arrows(diagram: Diagram, walk: Walk) -> dict[Arrow, Array]:
    """The gradient that goes back along each arrow: the sum over the uses that it stands for."""
    sent = {
        arrow: [walk.contributions[use] for use in arrow.uses if use in walk.contributions]
        for arrow in diagram.arrows
    }
    return {arrow: sum(parts[1:], parts[0]) for arrow, parts in sent.items() if parts}


def to_picture(diagram: Diagram, numbers: Numbers, direction: str | None) -> Picture:
    """The diagram in DOT."""
    is_long = max(card.row for card in diagram.cards) >= LONGEST_ROW
    rows = _snake(diagram) if is_long and direction is None else []
    downward = direction == "TB" or (is_long and direction is None)
    picture = Picture(
        "computation",
        graph_attr={
            "rankdir": "TB" if downward else "LR",
            "fontname": FONT,
            "pad": "0.2",
            "nodesep": "0.22",
            "ranksep": "0.2" if numbers.along else "0.35",
        },
        node_attr={"fontname": FONT, "shape": "box", "margin": "0.11,0.06", "height": "0.4"},
        edge_attr={"fontname": FONT, "color": labels.LINE, "arrowsize": "0.7", "penwidth": "1.2"},
        format="svg",
    )
    if sum(length**2 for length in diagram.lengths()) > 20_000:
        picture.attr(splines="line")  # bending long edges around the nodes would take minutes
    if sum(diagram.lengths()) > 500:
        picture.attr(nslimit="1", mclimit="0.1")

    inside: dict[Call | None, dict[Card | Call, None]] = defaultdict(dict)
    for card in diagram.cards:
        path: list[Call] = [] if rows else list(card.boxes)
        for box, part in zip([None, *path], [*path, card], strict=True):
            inside[box][part] = None  # type: ignore[index]
    box_numbers = {box: index for index, box in enumerate(inside)}

    # On a worksheet, colours would give the answers away.
    sizes = {} if numbers.blank else {arrow: norm(x) for arrow, x in numbers.along.items()}
    tints = {arrow.tail: colour(size, 0.3) for arrow, size in sizes.items()}
    flanks = {} if rows else _flanks(diagram, downward)

    def fill(graph: graphviz.Digraph, box: Call | None, level: int) -> None:
        for part in inside[box]:
            if isinstance(part, Card):
                label = labels.card_label(part, numbers)
                graph.node(part.id, label, id=part.id, **_card_style(part, tints))
                if part in flanks:
                    _level(graph, [part, *flanks[part]])
            else:
                inner = graphviz.Digraph(f"cluster_{box_numbers[part]}")
                inner.attr(label=labels.box_label(part, downward), **_box_style(level))
                fill(inner, part, level + 1)
                graph.subgraph(inner)

    fill(picture, None, 0)
    # Graphviz puts the tail of a level edge on the left, so the others are given in reverse.
    left_to_right = [row[::-1] if index % 2 else row for index, row in enumerate(rows)]
    leftward = {(right, left) for row in left_to_right for left, right in pairwise(row)}
    leftward |= {(flank[1], card) for card, flank in flanks.items() if len(flank) == 2}
    for arrow in diagram.arrows:
        style = _arrow_style(arrow, sizes.get(arrow))
        if arrow in numbers.along:
            upright = not downward and arrow.tail in flanks.get(arrow.head, ())
            style["label"] = labels.arrow_label(numbers.along[arrow], numbers, upright)
        if (arrow.tail, arrow.head) in leftward:
            picture.edge(arrow.head.id, arrow.tail.id, dir="back", **style)
        else:
            picture.edge(arrow.tail.id, arrow.head.id, **style)
    _hold_rows(picture, rows)
    return picture


def _card_style(card: Card, tints: dict[Card, str]) -> dict[str, str]:
    is_output = any(vertex.is_output for vertex in card.vertices)
    look = "output" if is_output else "module" if card.folded else card.vertices[0].kind
    border, fill, outline = labels.LOOKS[look]
    if look == "module":
        fill = tints.get(card, fill)
    style = {"color": border, "fillcolor": fill, "style": f"filled,{outline}"}
    return style | {"peripheries": "2"} if is_output else style


def _box_style(level: int) -> dict[str, str]:
    return {
        "labeljust": "l",
        "labelloc": "t",
        "style": "rounded,filled",
        "color": "#d5dae2",
        "fillcolor": "#f1f3f7" if level % 2 else "#fafbfc",
        "margin": "10",
    }


def _flanks(diagram: Diagram, downward: bool) -> dict[Card, list[Card]]:
    """A layer's weight and bias stand on either side of it, so that the main path runs straight."""
    flanks: dict[Card, list[Card]] = defaultdict(list)
    for arrow in diagram.arrows:
        is_own = arrow.tail.boxes == arrow.head.boxes and (
            arrow.tail.boxes or arrow.uses[0].is_target
        )
        if is_own and arrow.tensor.kind != "operation" and len(arrow.tensor.uses) == 1:
            flanks[arrow.head].append(arrow.tail)
    return {card: f if downward else f[::-1] for card, f in flanks.items() if len(f) <= 2}


def _level(graph: graphviz.Digraph, cards: list[Card]) -> None:
    graph.body.append(f"\t{{rank=same; {'; '.join(card.id for card in cards)}}}\n")


def _arrow_style(arrow: Arrow, size: float | None) -> dict[str, str]:
    style = {"id": arrow.id}
    if not arrow.tensor.needs_grad:
        style["style"] = "dashed"
    if arrow.head.row == arrow.tail.row + 1 and (arrow.tail.row or arrow.uses[0].role == "x"):
        style["weight"] = "8"  # keeps the main path straight
    if size is not None:
        style["color"] = colour(size)
        style["penwidth"] = f"{1 + 2.4 * strength(size) ** 2:.2f}"
    return style


def _snake(diagram: Diagram) -> list[list[Card]]:
    """A plain chain of folded layers, cut into rows so that it fits a screen. Otherwise []."""
    chain = [card for card in diagram.cards if card.row]
    chain.sort(key=lambda card: card.row)
    is_chain = len(diagram.arrows) < len(diagram.cards) and chain[-1].row == len(chain)
    boxes = {card.boxes for card in diagram.cards if card.boxes and card.row < len(chain)}
    if not is_chain or len(boxes) > 1 or len(diagram.cards) - len(chain) > 3:
        return []
    chain.insert(0, next(arrow.tail for arrow in diagram.arrows if arrow.head is chain[0]))
    width = LONGEST_ROW - 2
    rows = [chain[start : start + width] for start in range(0, len(chain), width)]
    rows[-1] += [a.tail for a in diagram.arrows if a.head is chain[-1] and not a.tail.row][:1]
    return rows


def _hold_rows(picture: Picture, rows: list[list[Card]]) -> None:
    """Rows run right and left by turns. Unseen edges keep the columns in line."""
    for row in rows:
        _level(picture, row)
    for upper, lower in pairwise(rows):
        for above, below in list(zip(reversed(upper), lower, strict=False))[1:]:
            picture.edge(above.id, below.id, style="invis", weight="20")
