"""Methods that pick elements by their indices, or find those indices."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ...kernels import indexing
from ...kernels.primitives import ARRAY
from ...kernels.registry import Shape
from .. import dims, dtypes
from ..apply import apply
from ..errors import ShapeError
from ..operands import cast, packed, within
from ..seam import wrap
from .elementwise import Elementwise


class Picking(Elementwise):
    __slots__ = ()

    def _check_index(self, name: str, dim: int, index: Picking) -> None:
        have = self._array.shape
        if index._array.dtype.kind != "i":
            raise IndexError(
                f"{name} needs an index of integers, not {index.dtype}. Use `.long()`."
            )
        if not within(index, 0, (have or (1,))[dims.axis(dim, len(have))] - 1):
            raise IndexError(f"{name} got an index out of range for dim {dim} of shape {have}.")

    def _key_along(self, name: str, dim: int, index: Picking) -> tuple[Any, ...]:
        """The key that picks x[i, index[i, j]] (for dim 1), as gather and scatter do."""
        axis, have, asked = dims.axis(dim, self.ndim), self._array.shape, index._array.shape
        if len(asked) != len(have) or any(n > have[i] for i, n in enumerate(asked) if i != axis):
            raise ShapeError(
                f"{name} along dim {dim} of shape {have} cannot use an index of shape {asked}. It "
                "needs as many dimensions, and the others no longer; try index.unsqueeze(dim)."
            )
        self._check_index(name, dim, index)
        grids = _grids(asked, axis)
        return (*grids[:axis], index, *grids[axis:]) if asked else ()

    def _taken(self, *indices: Picking) -> Self:
        """self[indices], for a checked index on every dim."""
        if not indices:
            return self.clone()
        arrays: list[Any] = [cast(index, dtypes.int64.numpy) for index in indices]
        return packed(apply(indexing.take, self, *arrays, key=(ARRAY,) * len(arrays)))

    def _picked(self, axis: int, index: Picking) -> Self:
        """gather, for an index that is known to fit. It may lack the axis itself."""
        shape = index._array.shape
        grids = _grids(shape, axis if len(shape) == self._array.ndim else None)
        return self._taken(*grids[:axis], index, *grids[axis:])

    def gather(self, dim: int, index: Picking) -> Self:
        """For dim 1, result[i, j] = self[i, index[i, j]]."""
        return self._taken(*self._key_along("gather", dim, index))

    def index_select(self, dim: int, index: Picking) -> Self:
        """The slices along dim that the index names."""
        self._check_index("index_select", dim, index)
        return self[(*dims.up_to(dim, self.ndim), index.reshape(-1))]

    def repeat_interleave(self, repeats: int | Picking, dim: int | None = None) -> Self:
        """Each slice along dim, or each element, so many times in a row."""
        x, dim = (self.reshape(-1), 0) if dim is None else (self, dim)
        index = np.repeat(np.arange(x.size(dim), dtype=np.int64), np.asarray(repeats, np.intp))
        return x.index_select(dim, self._wrap(index))

    def nonzero(self, *, as_tuple: bool = False) -> Any:
        """The indices of the elements that are not 0: a row each, or a tensor for each dim."""
        if as_tuple:
            return tuple(map(self._indices, np.nonzero(np.atleast_1d(self._values()))))
        return self._indices(np.argwhere(self._values()))

    def _indices(self, array: Any) -> Self:
        return self._wrap(np.array(array, np.int64, order="C"))

    def unique(
        self,
        sorted: bool = True,
        return_inverse: bool = False,
        return_counts: bool = False,
        dim: int | None = None,
    ) -> Any:
        """The distinct values, or slices along dim, in order; if asked, their places and counts."""
        wanted: Any = {"return_inverse": return_inverse, "return_counts": return_counts}
        axis = None if dim is None else dims.axis(dim, self.ndim)
        found = np.unique(self._values(), **wanted, axis=axis, equal_nan=False)
        if axis is not None and return_inverse:  # NumPy 2.0.0 gives it more axes
            found = found[0], found[1].reshape(-1), *found[2:]
        if return_inverse or return_counts:
            return self._wrap(found[0]), *map(self._indices, found[1:])
        return self._wrap(found)

    def bincount(self, weights: Any = None, minlength: int = 0) -> Self:
        """How often each of 0, 1, 2 and so on occurs, or the sum of its weights."""
        values = self._values().astype(np.intp, casting="same_kind")
        counts = np.bincount(values, minlength=minlength)
        if weights is None:
            return self._indices(counts)
        if weights.shape != self.shape:
            raise ShapeError(f"bincount needs weights of {self.shape}, but got {weights.shape}.")
        weights = weights if weights._array.dtype == np.float32 else weights.double()
        sums: Self = weights.double().new_zeros(len(counts)).index_add_(0, self.long(), weights)
        return sums.type_as(weights)


def _grids(shape: Shape, without: int | None) -> list[Any]:
    """For each axis but one, 0, 1, 2 and so on along it, ready to broadcast."""
    grids = []
    for axis, n in enumerate(shape):
        if axis != without:
            steps = np.arange(n, dtype=np.int64)
            grids.append(wrap(steps.reshape((n,) + (1,) * (len(shape) - axis - 1))))
    return grids
