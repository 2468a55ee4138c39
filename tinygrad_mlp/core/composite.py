"""Tensor methods that take more than a line: argument checks, then kernels put together."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..kernels import arithmetic, elementwise, linalg, reductions
from ..kernels.registry import Array, Kernel
from . import apply as ops, keys
from .errors import ShapeError

if TYPE_CHECKING:
    from .tensor import Tensor


class Found(NamedTuple):
    """What max, min, sort and topk return along a dim."""

    values: Tensor
    indices: Tensor


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


def require_same_dtype(name: str, a: Tensor, b: Tensor) -> None:
    if a._array.dtype != b._array.dtype:
        raise RuntimeError(
            f"{name} needs one dtype, but got {a.dtype} and {b.dtype}. Data from NumPy is often "
            "float64 or integer where weights are float32: convert it with `.float()`."
        )


def require_floats(name: str, x: Tensor) -> Tensor:
    if x._array.dtype.kind != "f":
        raise RuntimeError(f"{name} needs floats, but got {x.dtype}. Convert with `.float()`.")
    return x


def require_mask(name: str, mask: Tensor) -> Tensor:
    ops.require_tensor(mask, name)
    if mask._array.dtype.kind != "b":
        raise RuntimeError(f"{name} needs a bool mask, but got {mask.dtype}. Compare, as in x > 0.")
    return mask


def matmul(a: Tensor, b: Tensor) -> Tensor:
    require_same_dtype("matmul", a, b)
    left, right = a._array.shape, b._array.shape
    if not left or not right or left[-1] != right[-2 if len(right) > 1 else 0]:
        raise ShapeError(
            f"matmul cannot multiply shapes {left} and {right}: the first needs as many columns "
            "as the second has rows. Is one transposed? For an elementwise product, use `*`."
        )
    # A vector is a matrix with one row on the left, and with one column on the right.
    if len(right) == 1:
        return matmul(a, b.unsqueeze(1)).squeeze(-1)
    if len(left) == 1:
        return matmul(a.unsqueeze(0), b).squeeze(-2)
    return ops.packed(ops.apply(linalg.matmul, a, b))


def matmul_of_ranks(name: str, a: Tensor, b: Tensor, ranks: tuple[int, int]) -> Tensor:
    if (a.ndim, b.ndim) != ranks:
        raise ShapeError(
            f"{name} needs tensors of {ranks[0]} and {ranks[1]} dimensions, but got shapes "
            f"{a._array.shape} and {b._array.shape}. `@` takes any."
        )
    return matmul(a, b)


def power(base: Any, exponent: Any) -> Tensor:
    base, exponent = ops.promote(base, exponent)
    if isinstance(exponent, int | float):
        return ops.apply(arithmetic.power, base, exponent)
    if isinstance(base, int | float):
        base = ops.wrap(np.array(base, exponent._array.dtype))
    return ops.apply(arithmetic.general_power, base, exponent)


def whole_division(a: Any, b: Any, kernel: Kernel, **options: Any) -> Tensor:
    """// and %, for which integers have no inf or NaN to give."""
    a, b = ops.promote(a, b)
    tensor = b if isinstance(a, int | float) else a
    if not tensor.is_floating_point() and np.any(getattr(b, "_array", b) == 0):
        raise ZeroDivisionError("Integer division by zero.")
    return ops.apply(kernel, a, b, **options)


def divide(a: Any, b: Any, rounding_mode: str | None) -> Tensor:
    if rounding_mode is None:
        return ops.apply(arithmetic.divide, *ops.promote(a, b, to_float=True))
    if rounding_mode not in ("floor", "trunc"):
        raise ValueError(f"rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}.")
    function = np.floor_divide if rounding_mode == "floor" else _truncated_quotient
    return whole_division(a, b, elementwise.staircase, function=function)


def _truncated_quotient(a: Array, b: Array) -> Array:
    return np.trunc(a / b) if np.result_type(a, b).kind == "f" else (a - np.fmod(a, b)) // b


def clamp(x: Tensor, low: Any, high: Any) -> Tensor:
    if low is None and high is None:
        raise RuntimeError("clamp needs min, max or both.")
    x, *given = ops.promote_all(x, *[bound for bound in (low, high) if bound is not None])
    dtype = x._array.dtype
    widest = (
        (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    low = widest[0] if low is None else given[0]
    return ops.apply(arithmetic.clamp, x, low, widest[1] if high is None else given[-1])


def reduce(
    kernel: Kernel, x: Tensor, dim: Any, keepdim: bool, aliases: Any, **options: Any
) -> Tensor:
    """Run a reduction. `aliases` may hold NumPy's names for dim and keepdim."""
    dim, keepdim = read_aliases(dim, keepdim, aliases)
    axes = keys.axes(dim, x._array.ndim)
    return ops.packed(ops.apply(kernel, x, axes=axes, keepdims=keepdim, **options))


def read_aliases(dim: Any, keepdim: bool, aliases: dict[str, Any]) -> tuple[Any, bool]:
    if aliases and (unknown := aliases.keys() - {"axis", "keepdims"}):
        raise TypeError(f"Got an unexpected keyword argument {unknown.pop()!r}.")
    return aliases.get("axis", dim), bool(aliases.get("keepdims", keepdim))


def summable(x: Tensor, dtype: Any) -> Tensor:
    """Sums of any integers or bools are int64."""
    return x.to(dtype) if dtype is not None else x if x.is_floating_point() else x.long()


def along(kernel: Kernel, x: Tensor, dim: Any, aliases: Any) -> Tensor:
    """Run a kernel that works along one axis and keeps the shape."""
    dim = read_aliases(dim, False, aliases)[0]
    if dim is None:
        raise TypeError(f"{kernel.__name__} needs a dim, such as dim=-1 for the last.")
    axis = keys.axis(dim, x._array.ndim)
    if x._array.ndim == 0:
        return along(kernel, x.reshape(1), 0, {}).reshape(())
    return ops.packed(ops.apply(kernel, x, axis=axis))


def spread(
    x: Tensor, dim: Any, unbiased: bool, keepdim: bool, correction: Any, aliases: Any, root: bool
) -> Tensor:
    """The variance, or its root."""
    if isinstance(dim, bool):  # x.var(False)
        dim, unbiased = None, dim
    dim, keepdim = read_aliases(dim, keepdim, aliases)
    n = math.prod([x._array.shape[axis] for axis in keys.axes(dim, x.ndim)])
    freedom = max(0, n - (int(unbiased) if correction is None else correction))
    centered = require_floats("std" if root else "var", x) - x.mean(dim, keepdim=True)
    if root:
        return reduce(reductions.norm, centered, dim, keepdim, {}) / math.sqrt(freedom)
    return (centered * centered).sum(dim, keepdim) / freedom


def norm(x: Tensor, p: Any, dim: Any, keepdim: bool, aliases: Any) -> Tensor:
    require_floats("norm", x)
    dim, keepdim = read_aliases(dim, keepdim, aliases)
    if p in (2, "fro", None):
        return reduce(reductions.norm, x, dim, keepdim, {})
    if isinstance(p, str):
        raise ValueError(f"norm takes a number or 'fro' for p, not {p!r}.")
    if p == 0:
        return x.sign().abs().sum(dim, keepdim)
    if p == 1:
        return x.abs().sum(dim, keepdim)
    if math.isinf(p):
        return x.abs().amax(dim, keepdim) if p > 0 else x.abs().amin(dim, keepdim)
    sums: Tensor = (x.abs() ** p).sum(dim, keepdim)
    return (sums.masked_fill(sums == 0, 1) ** (1 / p)).masked_fill(sums == 0, 0)  # slope 0 at 0


def position(
    find: Callable[..., Array], x: Tensor, dim: Any, keepdim: bool, aliases: Any
) -> Tensor:
    """argmax or argmin."""
    dim, keepdim = read_aliases(dim, keepdim, aliases)
    axis = None if dim is None else keys.axis(dim, x.ndim)
    return ops.constant(find, x, axis=axis if x.ndim else None, keepdims=keepdim)


def extreme(x: Tensor, dim: Any, keepdim: bool, aliases: Any, lowest: bool) -> Any:
    """max or min: of everything, along a dim with the indices, or against another tensor."""
    if hasattr(dim, "_array"):
        return x.minimum(dim) if lowest else x.maximum(dim)
    dim, keepdim = read_aliases(dim, keepdim, aliases)
    if dim is None:
        return reduce(reductions.extreme, x, None, keepdim, {}, lowest=lowest)
    indices = position(np.argmin if lowest else np.argmax, x, dim, True, {})
    found = Found(gather(x, dim, indices), indices)
    return found if keepdim else Found(found.values.squeeze(dim), indices.squeeze(dim))


def sort(x: Tensor, dim: int, descending: bool, count: int | None = None) -> Found:
    axis = keys.axis(dim, x.ndim)
    if x.ndim == 0:
        return Found(x.clone(), ops.wrap(np.zeros((), np.int64)))
    if count is not None and not 0 <= count <= x.shape[axis]:
        raise RuntimeError(f"topk cannot pick {count} of {x.shape[axis]} values.")
    indices = ops.constant(_order, x, axis=axis, descending=descending, count=count)
    return Found(gather(x, axis, indices), indices)


def _order(x: Array, axis: int, descending: bool, count: int | None) -> Array:
    if descending:  # backwards twice, so that ties keep their order
        order = x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, "stable"), axis)
    else:
        order = np.argsort(x, axis, "stable")
    return np.ascontiguousarray(order[(slice(None),) * axis + (slice(count),)])


def histogram(x: Tensor, bins: Any, range: Any, weight: Tensor | None, density: bool) -> Histogram:
    values = require_floats("histogram", x)._values()
    weights = None if weight is None else weight._values()
    parts = np.histogram(values, getattr(bins, "_array", bins), range, density, weights)
    return Histogram(*[ops.wrap(part.astype(values.dtype)) for part in parts])


def key_along(name: str, x: Tensor, dim: int, index: Tensor) -> tuple[Any, ...]:
    """The key that picks x[i, index[i, j]] (for dim 1), as gather and scatter do."""
    axis, have, asked = keys.axis(dim, x.ndim), x._array.shape, index._array.shape
    if len(asked) != len(have) or any(n > have[i] for i, n in enumerate(asked) if i != axis):
        raise ShapeError(
            f"{name} along dim {dim} of shape {have} cannot use an index of shape {asked}. It "
            "needs as many dimensions, and the others no longer; try index.unsqueeze(dim)."
        )
    if not ops.within(index, 0, (have or (1,))[axis] - 1):
        raise IndexError(f"{name} got an index that is out of range for dim {dim} of shape {have}.")
    grids = np.indices(asked, sparse=True)
    return tuple([index if i == axis else grid for i, grid in enumerate(grids)])


def gather(x: Tensor, dim: int, index: Tensor) -> Tensor:
    key = key_along("gather", x, dim, index)
    return x[key] if key else x.clone()


def expanded_shape(have: tuple[int, ...], sizes: tuple[int, ...]) -> tuple[int, ...]:
    added = len(sizes) - len(have)
    if added < 0:
        raise ShapeError(
            f"expand cannot turn shape {have} into {sizes}: that has fewer dimensions."
        )
    return tuple([have[i - added] if n == -1 and i >= added else n for i, n in enumerate(sizes)])


def repeat(x: Tensor, counts: tuple[int, ...]) -> Tensor:
    if len(counts) < x.ndim:
        raise ShapeError(f"repeat needs a count for each dimension of {x._array.shape}: {counts}.")
    pairs = list(zip(counts, (1,) * (len(counts) - x.ndim) + x._array.shape, strict=True))
    spaced = x.reshape([length for _, n in pairs for length in (1, n)])
    tiled = spaced.expand([length for pair in pairs for length in pair]).clone()
    return ops.packed(tiled).reshape([count * n for count, n in pairs])


def split(x: Tensor, sizes: Any, dim: int) -> tuple[Tensor, ...]:
    length = x.size(dim)
    if not isinstance(sizes, list | tuple):
        if sizes <= 0 and length:
            raise RuntimeError(f"split needs a piece size above 0, but got {sizes}.")
        sizes = [min(sizes, length - start) for start in range(0, length, sizes or 1)] or [0]
    if sum(sizes) != length or min(sizes, default=0) < 0:
        raise ShapeError(f"split cannot cut a length of {length} into pieces of {list(sizes)}.")
    before, pieces, start = (slice(None),) * keys.axis(dim, x.ndim), [], 0
    for size in sizes:
        pieces.append(x[(*before, slice(start, start + size))])
        start += size
    return tuple(pieces)
