"""What is written on cards and arrows, in Graphviz's HTML-like markup."""

import html
import math
from collections.abc import Iterable, Mapping

from ...kernels import arithmetic, linalg
from ...kernels.registry import Array
from ..numbers import SCALE, colour, norm, number, printed, shape_text
from .capture import Call, Use, Vertex
from .folding import Card

INK, MUTED, LINE = "#1f2937", "#5f6b7c", "#98a2b3"
LONGEST_NAME = 120
# Graphviz measures text at whole pixels. These sizes round up, so text also fits in a browser.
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


def escape(words: str) -> str:
    """Keep a user's text as text. Graphviz reads backslashes even here: \\N is the node's name."""
    if len(words) > LONGEST_NAME:
        words = words[: LONGEST_NAME - 1] + "…"
    lines = [
        "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) or " "
        for line in words.splitlines() or [""]
    ]
    return "<br/>".join(html.escape(line).replace("\\", "\\\\") for line in lines)


def text(words: str, size: float = BODY, ink: str = MUTED, bold: bool = False) -> str:
    inner = f"<b>{escape(words)}</b>" if bold else escape(words)
    return f'<font point-size="{size}" color="{ink}">{inner}</font>'


def table(rows: Iterable[str], attributes: str = 'cellpadding="1"') -> str:
    return f'<table border="0" cellspacing="0" {attributes}>{"".join(rows)}</table>'


def stack(parts: Iterable[str], attributes: str = 'cellpadding="1"') -> str:
    return table((f"<tr><td>{part}</td></tr>" for part in parts), attributes)


def _values(array: Array, most: int) -> list[list[str]] | None:
    rows = None if array is None else printed(array, most)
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


def card_label(card: Card, output: Vertex, gradients: Mapping[Vertex, Array], most: int) -> str:
    """`most` is the size of the largest tensor whose values are printed."""
    vertex, parts = card.vertices[-1], []
    if vertex is output:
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
    if not card.folded and (detail := _detail(vertex)):
        parts.append(text(detail))

    values = _values(vertex.value, most)
    if vertex.shape or not values:
        parts.append(text(shape_text(vertex.shape)))
    if values:
        parts.append(grid(values))
    elif vertex.value is None and 0 < math.prod(vertex.shape) <= most:
        parts.append(text("edited since", 9))

    weights = [v for v in card.vertices if card.folded and v.kind == "parameter"]
    if weights:
        count = sum(math.prod(weight.shape) for weight in weights)
        parts.append(text(f"{count:,} parameter{'s' * (count != 1)}", BODY, LOOKS["parameter"][0]))
    if sizes := [norm(gradients[weight]) for weight in weights if weight in gradients]:
        parts.append(text(f"their ‖∇‖ {number(math.hypot(*sizes))}", BODY, LOOKS["parameter"][0]))
    return f"<{stack(parts)}>"


def _detail(vertex: Vertex) -> str:
    """Arithmetic written out, so that the order shows; otherwise the operands that are numbers."""
    if vertex.kind == "operation" and vertex.source.kernel in SYMBOLS:
        words = [x.label if isinstance(x, Vertex) else number(float(x)) for x in vertex.operands]
        return f" {SYMBOLS[vertex.source.kernel]} ".join(words)
    return ", ".join(plain_operands(vertex))


def plain_operands(vertex: Vertex) -> list[str]:
    return [
        f"{Use(vertex, position).role} = {number(float(x))}"
        for position, x in enumerate(vertex.operands)
        if not isinstance(x, Vertex | None)
    ]


def gradient_label(share: Array, most: int, upright: bool) -> str:
    """Graphviz sets the label of an upright edge off to the left, by half of its own height."""
    values, size = _values(share, most), norm(share)
    if values is None:
        content = text(f"‖∇‖ {number(size)}", BODY, INK)
    else:
        content = text(f"∇ {values[0][0]}", BODY, INK) if share.size == 1 else grid(values)
    chip = stack([content], f'cellpadding="3" style="rounded" bgcolor="{colour(size, 0.18)}"')
    if not upright:
        return "<" + stack([chip], 'cellpadding="4"') + ">"
    height = 34 + 15 * len(values or [""])
    return (
        "<"
        + table([f'<tr><td width="{height}"></td><td>{chip}</td></tr>'], 'cellpadding="11"')
        + ">"
    )


def legend(output: Vertex) -> str:
    of = f"the {_output_word(output)}" if math.prod(output.shape) == 1 else "the output's sum"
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
    caption = text(
        f"On each edge: the gradient ∇ of {of} that flows back along it, or its norm ‖∇‖"
    )
    return "<" + stack([text(" "), caption, scale], 'cellpadding="3"') + ">"
