"""Matrix products inside native code.

Numba reaches SciPy's BLAS, which has a thread pool apart from NumPy's. It is given only tiles too
small to wake that pool, so the two never compete. For a product of a few tiles that is also the
quickest way, since handing half of it to another core costs more than it saves.
"""

import math
from typing import NamedTuple

from ...kernels.registry import Shape

TILE = 64**3  # multiplications: up to here OpenBLAS stays on one thread
MOST_TILES = 12
LANES = 16  # a tile's width is a multiple of the widest vector


class Place(NamedTuple):
    """Where an array's elements are: pointer[offset + Σ index · stride]."""

    pointer: str
    offset: int
    strides: Shape


def in_tiles(rows: int, inner: int, columns: int, a: Place, b: Place, c: Place) -> list[str] | None:
    """Statements for c = a b, or None if the product is better left to NumPy."""
    layouts = [_layout(a, rows, inner), _layout(b, inner, columns), _layout(c, rows, columns)]
    if None in layouts or not 0 < rows * inner * columns <= MOST_TILES * TILE or inner > TILE:
        return None
    area = TILE // inner
    width = min(columns, area, max(area // rows, math.ceil(math.sqrt(area) / LANES) * LANES))
    width = width if width == columns or width < LANES else width // LANES * LANES
    height = math.ceil(rows / math.ceil(rows / (area // width)))
    # BLAS counts by columns, so it is asked for bᵀ aᵀ.
    arguments = [
        f"min({width}, {columns} - j), min({height}, {rows} - i), {inner}",
        f"{b.pointer}, {b.offset} + j * {b.strides[1]}, {layouts[1]}",
        f"{a.pointer}, {a.offset} + i * {a.strides[0]}, {layouts[0]}",
        f"{c.pointer}, {c.offset} + i * {c.strides[0]} + j * {c.strides[1]}, {layouts[2]}",
    ]
    if (height, width) == (rows, columns):
        return ["i = j = 0", f"gemm({', '.join(arguments)})"]
    return [
        f"for j in range(0, {columns}, {width}):",
        f"    for i in range(0, {rows}, {height}):",
        f"        gemm({', '.join(arguments)})",
    ]


def _layout(matrix: Place, rows: int, columns: int) -> str | None:
    """The step from line to line and whether lines are columns, if BLAS can read the matrix."""
    down, across = matrix.strides
    if (across == 1 or columns == 1) and (down >= columns or rows == 1):
        return f"{max(down, columns)}, False"
    if (down == 1 or rows == 1) and (across >= rows or columns == 1):
        return f"{max(across, rows)}, True"
    return None
