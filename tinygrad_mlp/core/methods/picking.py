"""Methods that pick elements by their indices, or find those indices."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from .. import dims
from ..errors import ShapeError
from ..operands import within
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
        grids: Any = np.indices(asked, np.int64, sparse=True)
        return tuple([index if i == axis else self._wrap(grid) for i, grid in enumerate(grids)])

    def gather(self, dim: int, index: Picking) -> Self:
        """For dim 1, result[i, j] = self[i, index[i, j]]."""
        key = self._key_along("gather", dim, index)
        return self[key] if key else self.clone()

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

    def unique(self, *, return_inverse: bool = False, return_counts: bool = False) -> Any:
        """The distinct values in order; if asked, each element's place among them, and counts."""
        wanted: Any = {"return_inverse": return_inverse, "return_counts": return_counts}
        found = np.unique(self._values(), **wanted, equal_nan=False)
        if return_inverse or return_counts:
            return self._wrap(found[0]), *map(self._indices, found[1:])
        return self._wrap(found)

    def bincount(self, *, minlength: int = 0) -> Self:
        """How often each of 0, 1, 2 and so on occurs."""
        values = self._values().astype(np.intp, casting="same_kind")
        return self._indices(np.bincount(values, minlength=minlength))
