"""Tensor methods that pick, repeat and cut, put together from indexing and reshaping."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..kernels import indexing
from . import apply as ops, keys
from .errors import ShapeError

if TYPE_CHECKING:
    from .tensor import Tensor


def check_index(name: str, x: Tensor, dim: int, index: Tensor) -> None:
    have = x._array.shape
    if index._array.dtype.kind != "i":
        raise IndexError(f"{name} needs an index of integers, not {index.dtype}. Use `.long()`.")
    if not ops.within(index, 0, (have or (1,))[keys.axis(dim, len(have))] - 1):
        raise IndexError(f"{name} got an index that is out of range for dim {dim} of shape {have}.")


def key_along(name: str, x: Tensor, dim: int, index: Tensor) -> tuple[Any, ...]:
    """The key that picks x[i, index[i, j]] (for dim 1), as gather and scatter do."""
    axis, have, asked = keys.axis(dim, x.ndim), x._array.shape, index._array.shape
    if len(asked) != len(have) or any(n > have[i] for i, n in enumerate(asked) if i != axis):
        raise ShapeError(
            f"{name} along dim {dim} of shape {have} cannot use an index of shape {asked}. It "
            "needs as many dimensions, and the others no longer; try index.unsqueeze(dim)."
        )
    check_index(name, x, dim, index)
    grids = np.indices(asked, sparse=True)
    return tuple([index if i == axis else grid for i, grid in enumerate(grids)])


def gather(x: Tensor, dim: int, index: Tensor) -> Tensor:
    key = key_along("gather", x, dim, index)
    return x[key] if key else x.clone()


def scatter_into(x: Tensor, dim: int, index: Tensor, values: Any) -> Tensor:
    key = key_along("scatter", x, dim, index)
    if getattr(values, "ndim", 0):
        values = values[tuple(map(slice, index.shape))]
    x[key] = values
    return x


def spread_out(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Zeros like x, with the slices of the source added at the index."""
    check_index("index_add_", x, dim, index)
    key, have = (*keys.up_to(dim, x.ndim), indexing.ARRAY), x._array.shape
    fitting = (*have[: len(key) - 1], index.numel(), *have[len(key) :])
    if source.shape != fitting:
        raise ShapeError(f"index_add_ needs a source of shape {fitting}, not {source.shape}.")
    return ops.apply(indexing.scatter, source, index.reshape(-1), key=key, shape=have)


def repeat_interleave(x: Tensor, repeats: Any, dim: int | None) -> Tensor:
    x, dim = (x.reshape(-1), 0) if dim is None else (x, dim)
    return x.index_select(dim, ops.wrap(np.repeat(np.arange(x.size(dim)), np.asarray(repeats))))


def diag(x: Tensor) -> Tensor:
    """The diagonal of a matrix, or the matrix with a vector on its diagonal."""
    if x.ndim not in (1, 2):
        raise ShapeError(f"diag needs a vector or a matrix, but got shape {x._array.shape}.")
    steps = np.arange(min(x.shape))
    return x[steps, steps] if x.ndim == 2 else x.where(ops.wrap(steps[:, None] == steps), False)


def expanded_shape(have: tuple[int, ...], sizes: tuple[int, ...]) -> tuple[int, ...]:
    added = len(sizes) - len(have)
    shape = tuple(
        [have[i - added] if n == -1 and 0 <= added <= i else n for i, n in enumerate(sizes)]
    )
    pairs = zip(have[::-1], shape[::-1], strict=False)
    if added < 0 or min(shape, default=0) < 0 or any(old not in (1, new) for old, new in pairs):
        raise ShapeError(
            f"expand cannot turn shape {have} into {sizes}: it only adds leading dimensions and "
            "stretches those of length 1. To tile, use repeat."
        )
    return shape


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
    before, pieces, start = keys.up_to(dim, x.ndim), [], 0
    for size in sizes:
        pieces.append(x[(*before, slice(start, start + size))])
        start += size
    return tuple(pieces)
