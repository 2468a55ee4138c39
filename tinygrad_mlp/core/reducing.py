"""Tensor methods that work along a dim: sums, spreads, norms, extremes and sorting."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..kernels import reductions
from ..kernels.registry import Array, Kernel
from . import apply as ops, keys
from .arranging import gather
from .composite import require_floats
from .errors import refuse_out

if TYPE_CHECKING:
    from .tensor import Tensor


class Found(NamedTuple):
    """What max, min, sort and topk return along a dim."""

    values: Tensor
    indices: Tensor


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


def reduce(
    kernel: Kernel, x: Tensor, dim: Any, keepdim: bool, aliases: Any, **options: Any
) -> Tensor:
    """Run a reduction. `aliases` may hold NumPy's names for dim and keepdim."""
    dim, keepdim = read_aliases(dim, keepdim, aliases)
    axes = keys.axes(dim, x._array.ndim)
    return ops.packed(ops.apply(kernel, x, axes=axes, keepdims=keepdim, **options))


def read_aliases(dim: Any, keepdim: bool, aliases: dict[str, Any]) -> tuple[Any, bool]:
    if aliases and (unknown := aliases.keys() - {"axis", "keepdims"}):
        refuse_out(aliases)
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
    if x._array.size == 0:
        return x.clone()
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
        return x.sign().abs().add(x.isnan()).sum(dim, keepdim)
    if p == 1:
        return x.abs().sum(dim, keepdim)
    if math.isinf(p):
        return x.abs().amax(dim, keepdim) if p > 0 else x.abs().amin(dim, keepdim)
    if p < 0:
        return x.abs().pow(p).sum(dim, keepdim).pow(1 / p)
    return _flat_at_zero(_flat_at_zero(x.abs(), p).sum(dim, keepdim), 1 / p)


def _flat_at_zero(x: Tensor, n: float) -> Tensor:
    """xⁿ, with slope 0 at 0 where a root's would be infinite."""
    return x.pow(n) if n >= 1 else x.masked_fill(x == 0, 1).pow(n).masked_fill(x == 0, 0)


def position(
    find: Callable[..., Array], x: Tensor, dim: Any, keepdim: bool, aliases: Any
) -> Tensor:
    """argmax or argmin."""
    dim, keepdim = read_aliases(dim, keepdim, aliases)
    axis = None if dim is None else keys.axis(dim, x.ndim)
    return ops.constant(find, x, axis=axis if x.ndim else None, keepdims=keepdim)


def extreme(x: Tensor, dim: Any, keepdim: bool, aliases: Any, lowest: bool) -> Any:
    """max or min: of everything, along a dim with the indices, or against another tensor."""
    dim = aliases.pop("other", dim)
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
    bins = bins._values() if hasattr(bins, "_array") else bins
    parts = np.histogram(values, bins, range, density, weights)
    return Histogram(*[ops.wrap(part.astype(values.dtype)) for part in parts])


def unique(x: Tensor, inverse: Any, counts: Any) -> Any:
    found = np.unique(x._values(), return_inverse=inverse, return_counts=counts, equal_nan=False)
    return tuple(map(ops.wrap, found)) if inverse or counts else ops.wrap(found)
