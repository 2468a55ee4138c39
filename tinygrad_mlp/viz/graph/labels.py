"""What is written on cards and arrows, in Graphviz's HTML-like markup."""

import html
import math
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ...kernels import arithmetic, linalg
from ...kernels.registry import Array
from ..numbers import SCALE, colour, norm, number, printed, shape_text
from .capture import Call, Use, Vertex, indexing, operand_text
from .folding import Arrow, Card

INK, MUTED, LINE = "#1f2937", "#5f6b7c", "#98a2b3"
LONGEST_NAME = 120
BLANK = "______"
TITLE, BODY, SMALL = 14, 11, 8

SYMBOLS = {
    arithmetic.add: "+",
    arithmetic.subtract: "−",
    arithmetic.multiply: "·",
    arithmetic.divide: "/",
    arithmetic.remainder: "%",
    arithmetic.power: "**",
    arithmetic.general_power: "**",
    linalg.matmul: "@",
}

# Border colour, fill and outline. Each kind also says in words what it is.
LOOKS = {
    "input": ("#2f855a", "#eefaf2", "dashed"),
    "constant": ("#7b8494", "#f6f7f9", "dashed"),
    "parameter": ("#2b6cb0", "#ebf4ff", "solid"),
    "frozen parameter": ("#2b6cb0", "#f6f7f9", "dashed"),
    "leaf": ("#2b6cb0", "#ebf4ff", "solid"),
    "operation": ("#667085", "#ffffff", "rounded"),
    "module": ("#667085", "#f1f3f7", "rounded"),
    "output": ("#b7791f", "#fff7e0", "rounded"),
}


@dataclass(frozen=True)
class Numbers:
    """The numbers that a picture shows."""

    most: int  # the size of the largest tensor that is printed
    along: Mapping[Arrow, Array] = field(default_factory=dict)  # what flows along each arrow
    gradients: Mapping[Vertex, Array] = field(default_factory=dict)
    sign: str = "∇"  # or "d", for tangents
    blank: bool | Literal["gradients"] = False  # left for the reader to fill in
    sums: bool = True  # a tensor that is used several times shows its whole gradient


def printable(words: str) -> str:
    """A user's text, cut if very long, and with escapes for what cannot be printed."""
    if len(words) > LONGEST_NAME:
        words = words[: LONGEST_NAME - 1] + "…"
    return "\n".join(
        "".join(c if _can_be_shown(c) else ascii(c)[1:-1] for c in line)
        for line in words.splitlines()
    )


def escape(words: str) -> str:
    """Keep a user's text as text. Graphviz reads backslashes even here: \\N is the node's name."""
    lines = html.escape(printable(words)).replace("\\", "\\\\").split("\n")
    return "<br/>".join(line or " " for line in lines)


def _can_be_shown(character: str) -> bool:
    """Python's `isprintable` leaves out spaces, and the joiners of Persian and of emoji."""
    is_space = unicodedata.category(character) == "Zs"
    return character.isprintable() or is_space or character in "\u200c\u200d"


def text(words: str, size: float = BODY, ink: str = MUTED, bold: bool = False) -> str:
    inner = f"<b>{escape(words)}</b>" if bold else escape(words)
    return f'<font point-size="{size}" color="{ink}">{inner}</font>'


def table(rows: Iterable[str], attributes: str = 'cellpadding="1"') -> str:
    return f'<table border="0" cellspacing="0" {attributes}>{"".join(rows)}</table>'


def stack(parts: Iterable[str], attributes: str = 'cellpadding="1"') -> str:
    return table((f"<tr><td>{part}</td></tr>" for part in parts), attributes)


def _values(array: Array, most: int, blank: bool) -> list[list[str]] | None:
    rows = None if array is None else printed(array, most)
    if rows and blank:
        rows = [[BLANK] * len(row) for row in rows]
    if rows and len(rows) == 1 and len(rows[0]) > 6:  # a long vector goes on in a second line
        half = (len(rows[0]) + 1) // 2
        return [rows[0][:half], rows[0][half:]]
    return rows


def grid(rows: list[list[str]]) -> str:
    if len(rows) == len(rows[0]) == 1:
        return text(rows[0][0], 12, INK)
    gap = '<td width="5"></td>'
    cells = [[f'<td align="right">{text(x, BODY, INK)}</td>' for x in row] for row in rows]
    return table(f"<tr><td></td>{gap.join(row)}<td></td></tr>" for row in cells)


def call_title(call: Call) -> str:
    return f"{call.name}: {call.layer}" if call.name else call.layer


def box_label(call: Call, downward: bool) -> str:
    """Where the path comes down through the middle, the box is widened to let it pass the title."""
    title = call_title(call)
    room = 20 + 6 * min(len(title), 30) if downward else 1
    return "<" + table([f'<tr><td>{text(title)}</td><td width="{room}"></td></tr>']) + ">"


def _output_word(output: Vertex) -> str:
    """A single number is taken for the loss, unless the user calls it something else."""
    is_loss = math.prod(output.shape) == 1 and "loss" in (output.name or "loss").lower()
    return "loss" if is_loss else "output"


def card_label(card: Card, numbers: Numbers) -> str:
    vertex, parts = card.vertices[-1], []
    if vertex.is_output:
        parts.append(text(_output_word(vertex).upper(), SMALL, "#8a5a10", bold=True))
    elif not card.folded and vertex.kind != "operation":
        parts.append(text(vertex.kind.upper(), SMALL, LOOKS[vertex.kind][0], bold=True))

    if card.folded:
        title = call_title(card.folded)
    else:
        title = vertex.operation if vertex.kind == "operation" and vertex.name else vertex.label
    if vertex.name and vertex.kind == "operation":
        title = f"{vertex.name} = {title}"
    parts.append(text(title, TITLE, INK, bold=True))
    if not card.folded and (detail := _detail(vertex)) not in ("", title):
        parts.append(text(detail))

    blank = numbers.blank is True and vertex.kind == "operation"
    values = _values(vertex.value, numbers.most, blank)
    if vertex.shape or not values:
        parts.append(text(shape_text(vertex.shape)))
    if values:
        parts.append(grid(values))
    elif vertex.value is None and 0 < math.prod(vertex.shape) <= numbers.most:
        parts.append(text("edited since", 9))
    if numbers.sums and (gradient := numbers.gradients.get(vertex)) is not None:
        if len(vertex.uses) + vertex.is_output > 1:
            parts.append(_chip(gradient, numbers, "total "))
        elif vertex.is_output and np.any(gradient != 1):
            parts.append(_chip(gradient, numbers, "given "))

    weights = [v for v in card.vertices if card.folded and v.kind == "parameter"]
    if weights:
        count = sum(math.prod(weight.shape) for weight in weights)
        parts.append(text(f"{count:,} parameter{'s' * (count != 1)}", BODY, LOOKS["parameter"][0]))
    if sizes := [norm(numbers.gradients[x]) for x in weights if x in numbers.gradients]:
        size = BLANK if numbers.blank else number(math.hypot(*sizes))
        parts.append(text(f"their ‖∇‖ {size}", BODY, LOOKS["parameter"][0]))
    return f"<{stack(parts)}>"


def _detail(vertex: Vertex) -> str:
    """Arithmetic written out, so that the order shows; otherwise the operands that are numbers."""
    if vertex.kind == "operation" and vertex.source.kernel in SYMBOLS:
        return f" {SYMBOLS[vertex.source.kernel]} ".join(map(operand_text, vertex.operands))
    return indexing(vertex) or ", ".join(_plain_operands(vertex))


def _plain_operands(vertex: Vertex) -> list[str]:
    return [
        f"{Use(vertex, position).role} = {number(float(x))}"
        for position, x in enumerate(vertex.operands)
        if not isinstance(x, Vertex | None)
    ]


def _chip(array: Array, numbers: Numbers, prefix: str = "") -> str:
    """A gradient on the colour of its norm."""
    values, size, sign = (
        _values(array, numbers.most, bool(numbers.blank)),
        norm(array),
        numbers.sign,
    )
    if values is None:
        parts = [text(f"{prefix}‖{sign}‖ {BLANK if numbers.blank else number(size)}", BODY, INK)]
    elif array.size == 1:
        parts = [text(f"{prefix}{sign} {values[0][0]}", BODY, INK)]
    else:
        parts = [text(prefix + sign, BODY, INK), grid(values)] if prefix else [grid(values)]
    shade = LOOKS["module"][1] if numbers.blank else colour(size, 0.18)
    return stack(parts, f'cellpadding="3" style="rounded" bgcolor="{shade}"')


def arrow_label(array: Array, numbers: Numbers, upright: bool) -> str:
    """Graphviz sets the label of an upright edge off to the left, by half of its own height."""
    chip = _chip(array, numbers)
    if not upright:
        return "<" + stack([chip], 'cellpadding="4"') + ">"
    height = 34 + 15 * len(_values(array, numbers.most, False) or [""])
    return (
        "<"
        + table([f'<tr><td width="{height}"></td><td>{chip}</td></tr>'], 'cellpadding="11"')
        + ">"
    )


def legend(outputs: list[Vertex], given: bool, coloured: bool) -> str:
    """The key to the edges. `given` says that the user chose the gradient to start from."""
    if given:
        of = "that flows back along it from the given one"
    elif len(outputs) == 1 == math.prod(outputs[0].shape):
        of = f"of the {_output_word(outputs[0])} that flows back along it"
    else:
        of = "of the sum of all outputs that flows back along it"
    swatches = "".join(
        f'<td width="40" height="7" bgcolor="{shade}"></td>' for shade in SCALE.values()
    )
    ticks = "".join(f"<td>{text(number(10.0**p), SMALL)}</td>" for p in SCALE)
    scale = table(
        [
            f'<tr><td rowspan="2" valign="top">{text("vanishing ", 9)}</td>{swatches}'
            f'<td rowspan="2" valign="top">{text(" exploding", 9)}</td></tr>',
            f"<tr>{ticks}</tr>",
        ]
    )
    parts = [text(" "), text(f"On each edge: the gradient ∇ {of}, or its norm ‖∇‖")]
    return "<" + stack(parts + [scale] * coloured, 'cellpadding="3"') + ">"
