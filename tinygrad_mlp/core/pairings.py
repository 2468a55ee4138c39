"""Functions that set tensors against one another: einsum, distances, searches, broadcasting."""

from collections.abc import Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from ..kernels.contraction import contract
from ..kernels.products import doublings
from ..kernels.registry import Array
from .basics import Size
from .dims import shape as shape_of
from .errors import ShapeError
from .methods.rearranging import common_shape
from .operands import constant, promote_all, require_floats, require_same_dtype, require_tensor
from .out import takes_out
from .tensor import Tensor

FEW_ROWS = 25  # up to which cdist subtracts every pair of rows, as PyTorch does
PIECE = 2**22  # elements in the differences that cdist holds at one time
_CDIST_MODES = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist")


def einsum(equation: str, *operands: Any) -> Tensor:
    """Products and sums over axes named by letters, as in einsum("ij,jk->ik", a, b)."""
    if not isinstance(equation, str) or not operands:
        raise TypeError("einsum needs an equation and tensors, as in einsum('ij,j->i', a, b).")
    tensors = operands[0] if isinstance(operands[0], list | tuple) else operands
    for tensor in tensors:
        require_tensor(tensor, "einsum")
    try:
        result: Tensor = contract(equation, promote_all(*tensors))
    except ValueError as error:
        raise ShapeError(str(error)) from None
    return result


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = _CDIST_MODES[0]) -> Tensor:
    """The p-norm distance from each row of x1 to each row of x2."""
    for x in (x1, x2):
        require_tensor(x, "cdist")
        require_floats("cdist", x)
    require_same_dtype("cdist", x1, x2)
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise ShapeError(f"cdist needs rows of one length, but got {x1.shape} and {x2.shape}.")
    if p < 0 or compute_mode not in (*_CDIST_MODES, "donot_use_mm_for_euclid_dist"):
        raise ValueError(f"cdist cannot take p={p} with compute_mode={compute_mode!r}.")
    if p == 2 and compute_mode in _CDIST_MODES and max(x1.size(-2), x2.size(-2)) > FEW_ROWS:
        # |a - b|² = |a|² + |b|² - 2 a·b. The terms nearly cancel, which float64 can afford.
        origin = x2[..., :1, :].detach().double().nan_to_num(0, 0, 0).sum(-2, keepdim=True)
        a, b = x1.double() - origin, x2.double() - origin
        aa, bb = (a * a).sum(-1, True), (b * b).sum(-1, True)
        a = (-2 * a)._joined(aa, aa.new_ones(aa.shape), dim=-1)
        b = b._joined(bb.new_ones(bb.shape), bb, dim=-1)
        squares = (a @ b.mT).type_as(x1).relu()
        together = squares.eq(0)  # where a root's slope would be infinite
        return (squares + together).sqrt() * ~together
    pieces = x1.split(max(1, PIECE // max(1, x2.numel())), -2)
    first, *rest = [(x.unsqueeze(-2) - x2.unsqueeze(-3)).norm(p, -1) for x in pieces]
    return first._joined(*rest, dim=-2) if rest else first


@takes_out
def searchsorted(
    sorted_sequence: Tensor,
    input: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in the sorted last dimension: left of equal ones, or right."""
    require_tensor(sorted_sequence, "searchsorted")
    if side not in (None, "left", "right") or (right and side == "left"):
        raise ValueError(f"side is 'left' or 'right', and agrees with right=, but got {side!r}.")
    rows = sorted_sequence if sorter is None else sorted_sequence.gather(-1, sorter)
    rows, values = promote_all(rows, input)
    values = values if isinstance(values, Tensor) else rows._number(values)
    if rows.ndim != 1 and not (rows.ndim and rows.shape[:-1] == values.shape[:-1]):
        raise ShapeError(
            f"searchsorted needs one sorted row, or one for each row of values, but got shapes "
            f"{rows._array.shape} and {values._array.shape}."
        )
    places: Tensor = constant(_search, rows, values, right=right or side == "right")
    return places.int() if out_int32 else places


def _search(rows: Array, values: Array, right: bool) -> Any:
    if rows.ndim == 1 and type(rows) is type(values) is np.ndarray:
        return np.searchsorted(rows, values, "right" if right else "left").astype(np.int64)
    count, length = np.zeros_like(values, np.int64), rows.shape[-1]
    for step in doublings(length + 1)[::-1]:  # a binary search for all values at once
        at = np.minimum(count + step, length) - 1
        met = rows[at] if rows.ndim == 1 else np.take_along_axis(rows, at, -1)
        count = np.where(met > values if right else met >= values, count, at + 1)
    return count


@takes_out
def bucketize(
    input: Any, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """For each value, the number of sorted boundaries below it."""
    require_tensor(boundaries, "bucketize")
    if boundaries.ndim != 1:
        raise ShapeError(f"bucketize needs one row of boundaries, not shape {boundaries.shape}.")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Sum products over a's last and b's first `dims` dimensions, or over two lists of them."""
    pairs = (range(-dims, 0), range(dims)) if isinstance(dims, int) else dims
    left, right = list(ascii_letters[: a.ndim]), list(ascii_letters[a.ndim : a.ndim + b.ndim])
    for i, j in zip(*pairs, strict=True):
        right[j] = left[i]
    return einsum(f"{''.join(left)},{''.join(right)}", a, b)


def isin(elements: Tensor, test_elements: Any, *, invert: bool = False) -> Tensor:
    """For each element, whether it is among the test elements."""
    require_tensor(elements, "isin")
    values, tests = promote_all(elements, test_elements)
    tests = (tests if isinstance(tests, Tensor) else values._number(tests)).reshape(-1)
    found: Tensor = values.new_zeros(values.shape, dtype=bool)
    if len(tests):
        tests = tests.sort().values
        found = tests.take(searchsorted(tests, values).clamp_max(len(tests) - 1)) == values
    return ~found if invert else found


def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that all of these broadcast to."""
    return Size(common_shape("broadcast_shapes", *[shape_of((shape,)) for shape in shapes]))


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors, all in the shape that they broadcast to."""
    for tensor in tensors:
        require_tensor(tensor, "broadcast_tensors")
    shape = common_shape("broadcast_tensors", *[x._array.shape for x in tensors])
    return tuple([x if x._array.shape == shape else x.expand(shape) for x in tensors])


__all__ = [
    "broadcast_shapes", "broadcast_tensors", "bucketize", "cdist", "einsum", "isin", "searchsorted",
    "tensordot",
]  # fmt: skip
