"""More ways to move elements about: other orders of dims, diagonals, triangles and shifts."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ...kernels import indexing, shapes
from ...kernels.primitives import ARRAY
from ..apply import apply
from ..dims import Sizes, axis as axis_of, shape as shape_of, up_to
from ..errors import ShapeError
from ..operands import packed, require_mask, require_tensor
from .reductions import Reductions


class Rearranging(Reductions):
    __slots__ = ()

    def movedim(self, source: Sizes, destination: Sizes) -> Self:
        """A view with some dimensions moved to new places. The rest keep their order."""
        ndim = self._array.ndim
        old = [axis_of(dim, ndim) for dim in shape_of((source,))]
        new = [axis_of(dim, ndim) for dim in shape_of((destination,))]
        if not len(old) == len(set(old)) == len(set(new)) == len(new):
            raise RuntimeError(f"movedim cannot pair off dims {source} with {destination}.")
        axes = [axis for axis in range(ndim) if axis not in old]
        for place, axis in sorted(zip(new, old, strict=True)):
            axes.insert(place, axis)
        return self._view(shapes.transpose, axes=tuple(axes[:ndim]))

    def swapaxes(self, axis0: int, axis1: int) -> Self:
        """Another name for transpose."""
        return self.transpose(axis0, axis1)

    def ravel(self) -> Self:
        """All elements in one row."""
        return self.contiguous().reshape(-1)

    def unflatten(self, dim: int, sizes: Sequence[int]) -> Self:
        """One dimension split into several. One length may be -1."""
        shape, axis = self._array.shape, axis_of(dim, self.ndim)
        try:
            parts = np.broadcast_to(0, self.size(dim)).reshape(shape_of((sizes,), least=-1)).shape
        except ValueError:
            raise ShapeError(f"unflatten cannot split dim {dim} of {shape} into {sizes}.") from None
        return self.reshape(*shape[:axis], *parts, *shape[axis + 1 :])

    def narrow(self, dim: int, start: int, length: int) -> Self:
        """A view of `length` slices along dim."""
        size = self.size(dim)
        first = start + size if start < 0 else start
        if not 0 <= first <= first + length <= size:
            raise IndexError(f"narrow cannot take {length} from {start} in a length of {size}.")
        return self[(*up_to(dim, self.ndim), slice(first, first + length))]

    def select(self, dim: int, index: int) -> Self:
        """A view of one slice along dim, without that dimension."""
        return self[(*up_to(dim, self.ndim), index)]

    def tensor_split(self, indices_or_sections: Any, dim: int = 0) -> tuple[Self, ...]:
        """Views of the pieces: so many of nearly one size, or those between the listed places."""
        cuts = np.asarray(indices_or_sections, np.int64)
        if not cuts.ndim:
            cuts = np.cumsum([*map(len, np.array_split(range(self.size(dim)), int(cuts)))])[:-1]
        ends = pairwise([None, *cuts.tolist(), None])
        return tuple([self[(*up_to(dim, self.ndim), slice(*pair))] for pair in ends])

    def unfold(self, dimension: int, size: int, step: int) -> Self:
        """A copy of each window of `size` along a dimension, as a new last one."""
        length, axis = self.size(dimension), axis_of(dimension, self.ndim)
        if not 0 <= size <= length or step < 1:
            raise ShapeError(f"unfold cannot take windows of {size}, {step} apart, from {length}.")
        windows = np.arange(0, length - size + 1, step)[:, None] + np.arange(size)
        return self[(*up_to(axis, self.ndim), windows)].movedim(axis + 1, -1)

    def broadcast_to(self, size: Sizes) -> Self:
        """Another name for expand."""
        return self.expand(size)

    def tile(self, *counts: Sizes, dims: Sizes | None = None) -> Self:
        """repeat, where missing leading counts are 1."""
        times = shape_of(counts, dims)
        return self.repeat((1,) * (self.ndim - len(times)) + times)

    def roll(self, shifts: Sizes, dims: Sizes | None = None) -> Self:
        """Moved along dims, so that what falls off the end comes back at the start."""
        steps, along = shape_of((shifts,)), shape_of(() if dims is None else (dims,))
        if len(steps) != (len(along) or 1):
            raise RuntimeError(f"roll needs one shift for each dim, but got {shifts} and {dims}.")
        if not along:
            return self.reshape(-1).roll(steps, 0).reshape(self.shape)
        x = self
        for step, dim in zip(steps, along, strict=True):
            cut = -step % (x.size(dim) or 1)
            x = x.narrow(dim, cut, x.size(dim) - cut)._joined(x.narrow(dim, 0, cut), dim=dim)
        return x

    def _joined(self, *others: Self, dim: int) -> Self:
        return packed(apply(shapes.concatenate, self, *others, axis=axis_of(dim, self.ndim)))

    # Diagonals and triangles

    def diagonal(self, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Self:
        """A view of the diagonal of two dimensions, as the last one. Above it, offset is > 0."""
        x = self._require_matrix("diagonal")
        if (dim1, dim2, x.ndim) != (0, 1, 2):
            x = x.movedim((dim1, dim2), (-2, -1))
        top, left, (rows, columns) = max(-offset, 0), max(offset, 0), x._array.shape[-2:]
        if offset or rows != columns:
            length = max(0, min(rows - top, columns - left))
            x = x[..., top : top + length, left : left + length]
        return x._view(shapes.diagonal)

    def diag_embed(self, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Self:
        """Matrices of zeros, each with a row of this tensor on its diagonal."""
        length = self.size(-1)
        rows, size = np.arange(length) + max(-offset, 0), length + abs(offset)
        key, shape = (..., ARRAY, ARRAY), (*self.shape[:-1], size, size)
        places = self._indices(rows), self._indices(rows + offset)
        matrices = apply(indexing.scatter, self, *places, key=key, shape=shape)
        return matrices.movedim((-2, -1), (dim1, dim2)).contiguous()

    def diag(self, diagonal: int = 0) -> Self:
        """The diagonal of a matrix, or the matrix with a vector on its diagonal."""
        if self.ndim not in (1, 2):
            raise ShapeError(f"diag needs a vector or a matrix, but got shape {self._array.shape}.")
        return self.diag_embed(diagonal) if self.ndim == 1 else self.diagonal(diagonal).clone()

    def tril(self, diagonal: int = 0) -> Self:
        """A copy with zeros above the diagonal."""
        rows, columns = self._require_matrix("tril").shape[-2:]
        return packed(self.where(self._wrap(np.tri(rows, columns, diagonal, bool)), False))

    def triu(self, diagonal: int = 0) -> Self:
        """A copy with zeros below the diagonal."""
        rows, columns = self._require_matrix("triu").shape[-2:]
        return packed(self.where(self._wrap(~np.tri(rows, columns, diagonal - 1, bool)), False))

    def _require_matrix(self, name: str) -> Self:
        if self.ndim < 2:
            raise ShapeError(f"{name} needs two or more dimensions, but got {self._array.shape}.")
        return self

    # Picking

    def masked_select(self, mask: Rearranging) -> Self:
        """The elements where the mask holds, in one row."""
        shape = common_shape("masked_select", self.shape, require_mask("masked_select", mask).shape)
        return self.expand(shape)[mask.expand(shape)]

    def argwhere(self) -> Any:
        """Another name for nonzero."""
        return self.nonzero()

    def take(self, index: Rearranging) -> Self:
        """The elements at the indices, counting row by row."""
        require_tensor(index, "take")
        return self.reshape(-1)[index.reshape(-1)].reshape(index.shape)

    def take_along_dim(self, indices: Rearranging, dim: int | None = None) -> Self:
        """gather, where the other dimensions broadcast and an index may count from the end."""
        require_tensor(indices, "take_along_dim")
        if dim is None:
            return self.reshape(-1).take_along_dim(indices.reshape(-1), 0)
        if indices.ndim != self.ndim:
            raise ShapeError(
                f"take_along_dim needs indices with as many dimensions as {self._array.shape}, but "
                f"got {indices._array.shape}. Try indices.unsqueeze(dim)."
            )
        axis = axis_of(dim, self.ndim)
        others = [(*x.shape[:axis], 1, *x.shape[axis + 1 :]) for x in (self, indices)]
        shape: Any = list(common_shape("take_along_dim", *others))
        shape[axis] = -1
        indices = indices.where(indices >= 0, indices + self.size(dim))
        return self.expand(shape).gather(dim, indices.expand(shape))


def common_shape(name: str, *given: Sequence[int]) -> tuple[int, ...]:
    """The shape that all of these broadcast to."""
    try:
        return np.broadcast_shapes(*given)
    except ValueError:
        listed = " and ".join(str(tuple(shape)) for shape in given)
        raise ShapeError(f"{name} cannot broadcast shapes {listed}.") from None
