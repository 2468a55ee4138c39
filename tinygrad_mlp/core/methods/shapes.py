"""Methods that rearrange, cut and repeat."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, Self

import numpy as np

from ...engine.modes import this_thread
from ...kernels import indexing, shapes
from .. import subscripts
from ..apply import apply
from ..basics import Basics
from ..dims import Dims, Sizes, axes as axes_of, axis as axis_of, shape as shape_of, up_to
from ..errors import ShapeError
from ..operands import packed
from ..seam import wrap


class Shapes(Basics):
    __slots__ = ()

    def __getitem__(self, key: Any) -> Self:
        if type(key) is int and self._node is None and type(self._array) is np.ndarray:
            mode = this_thread.mode  # a Dataset does this for every item, so it goes straight
            if mode.tracer is None and mode.observer is None:
                return self._share_with(wrap(self._array[key, ...]))
        x, key, indices = subscripts.resolve(self, key)
        if indices:
            taken: Self = packed(apply(indexing.take, x, *indices, key=key))
            return taken
        return self._view(indexing.select, key=key)

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def reshape(self, *sizes: Sizes, shape: Sizes | None = None) -> Self:
        """The same values in another shape: a view if possible. One length may be -1."""
        return self._view(shapes.reshape, shape=shape_of(sizes, shape, least=-1))

    def view(self, *sizes: Sizes, size: Sizes | None = None) -> Self:
        """reshape, but never a copy."""
        result, array = self.reshape(*sizes, shape=size), self._array
        if result._base is None and type(array) is np.ndarray and not array.flags.c_contiguous:
            raise ShapeError(
                f"view cannot show this tensor as shape {result._array.shape} without copying, as "
                "its elements are not in order in memory. Use `.reshape(...)`."
            )
        return result

    def view_as(self, other: Basics) -> Self:
        """A view in the other's shape."""
        return self.view(other._array.shape)

    def reshape_as(self, other: Basics) -> Self:
        """The same values in the other's shape."""
        return self.reshape(other._array.shape)

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Self:
        """The dimensions from start_dim to end_dim, joined into one."""
        shape = self._array.shape
        start, stop = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
        if start >= stop:
            raise RuntimeError("flatten needs a start_dim that does not come after its end_dim.")
        if shape and stop - start == 1:
            return self
        return self.reshape(*shape[:start], math.prod(shape[start:stop]), *shape[stop:])

    def squeeze(self, dim: Dims = None, *, axis: Dims = None) -> Self:
        """Without the dimensions of length 1: all of them, or those named."""
        dim, have = dim if axis is None else axis, self._array.shape
        axes = () if dim in ((), []) else axes_of(dim, len(have))
        shape = tuple([n for i, n in enumerate(have) if n != 1 or i not in axes])
        return self._view(shapes.reshape, shape=shape)

    def unsqueeze(self, dim: Any = None, *, axis: Any = None) -> Self:
        """With a new dimension of length 1 at dim."""
        shape = self._array.shape
        axis = axis_of(dim if axis is None else axis, len(shape) + 1)
        return self._view(shapes.reshape, shape=(*shape[:axis], 1, *shape[axis:]))

    def permute(self, *order: Sizes, dims: Sizes | None = None) -> Self:
        """The dimensions in another order."""
        axes = tuple([axis_of(d, self.ndim) for d in shape_of(order, dims)])
        return self._view(shapes.transpose, axes=axes)

    def transpose(self, dim0: int, dim1: int) -> Self:
        """With two dimensions swapped."""
        axes = [*range(self._array.ndim)]
        a, b = axis_of(dim0, len(axes)), axis_of(dim1, len(axes))
        if axes:
            axes[a], axes[b] = b, a
        return self._view(shapes.transpose, axes=tuple(axes))

    def t(self) -> Self:
        """The transpose of a matrix."""
        if self.ndim > 2:
            raise ShapeError(f"t() is for matrices, not {self.shape}. Use transpose or permute.")
        return self.T

    @property
    def T(self) -> Self:
        """The dimensions in reverse order."""
        return self._view(shapes.transpose, axes=tuple(range(self.ndim)[::-1]))

    @property
    def mT(self) -> Self:
        """With the last two dimensions swapped."""
        return self.transpose(-2, -1)

    def contiguous(self) -> Self:
        """This tensor, copied if its elements do not lie row by row."""
        return self if self.is_contiguous() else packed(self.clone())

    def expand(self, *sizes: Sizes, size: Sizes | None = None) -> Self:
        """A view that repeats dimensions of length 1, and adds leading ones. -1 keeps a length."""
        have, asked = self._array.shape, shape_of(sizes, size)
        if asked == have and self._array.size:
            return self._view(shapes.reshape, shape=have)
        added = len(asked) - len(have)
        shape = [have[i - added] if n == -1 and 0 <= added <= i else n for i, n in enumerate(asked)]
        pairs = zip(have[::-1], shape[::-1], strict=False)
        if added < 0 or min(shape, default=0) < 0 or any(old not in (1, new) for old, new in pairs):
            raise ShapeError(
                f"expand cannot turn shape {have} into {asked}: it only adds leading dimensions "
                "and stretches those of length 1. To tile, use repeat."
            )
        if math.prod(shape) == self.numel() > 0:
            return self.reshape(shape)  # nothing is repeated, so it can still be edited
        return self._view(shapes.broadcast, shape=tuple(shape))

    def expand_as(self, other: Basics) -> Self:
        """expand to the other's shape."""
        return self.expand(other.shape)

    def repeat(self, *counts: Sizes) -> Self:
        """Copies of this tensor, tiled so many times along each dimension."""
        have, times = self._array.shape, shape_of(counts, least=0)
        if len(times) < len(have):
            raise ShapeError(f"repeat needs a count for each dimension of {have}: {times}.")
        pairs = list(zip(times, (1,) * (len(times) - len(have)) + have, strict=True))
        spaced = self.reshape([length for _, n in pairs for length in (1, n)])
        tiled = spaced.expand([length for pair in pairs for length in pair]).clone()
        return packed(tiled).reshape([count * n for count, n in pairs])

    def flip(self, *order: Sizes, dims: Sizes | None = None) -> Self:
        """A copy, reversed along the given dimensions."""
        named = shape_of(order, dims)
        axes = axes_of(named, self.ndim) if named else ()
        key = [slice(None, None, -1 if i in axes else 1) for i in range(self.ndim)]
        return apply(indexing.select, self, key=(*key, ...)).clone()

    def split(self, split_size: Sizes, dim: int = 0) -> tuple[Self, ...]:
        """Views of the pieces: all of one size but the last, or of the sizes listed."""
        length = self.size(dim)
        sizes: Any = split_size
        if not isinstance(sizes, list | tuple):
            if sizes <= 0 and length:
                raise RuntimeError(f"split needs a piece size above 0, but got {sizes}.")
            sizes = [min(sizes, length - start) for start in range(0, length, sizes or 1)] or [0]
        if sum(sizes) != length or min(sizes, default=0) < 0:
            raise ShapeError(f"split cannot cut a length of {length} into pieces of {list(sizes)}.")
        before, ends = up_to(dim, self.ndim), zip(sizes, accumulate(sizes), strict=True)
        return tuple([self[(*before, slice(end - size, end))] for size, end in ends])

    def chunk(self, chunks: int, dim: int = 0) -> tuple[Self, ...]:
        """split into at most this many pieces."""
        if chunks <= 0:
            raise RuntimeError(f"chunk needs a count above 0, but got {chunks}.")
        return self.split(-(-self.size(dim) // chunks) or [0] * chunks, dim)

    def unbind(self, dim: int = 0) -> tuple[Self, ...]:
        """Views of all slices along a dimension, without that dimension."""
        before = up_to(dim, self.ndim)
        return tuple([self[(*before, i) if before else i] for i in range(self.size(dim))])
