"""In-place forms of the methods. Each returns the tensor itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ...kernels import indexing
from ...kernels.primitives import ARRAY
from .. import dims, subscripts
from ..apply import apply
from ..errors import ShapeError
from ..inplace import EVERYTHING, assign, update, updated_by_numpy
from ..operands import Operand, require_same_dtype
from .statistics import Statistics


def _in_place(method: Callable[..., Any]) -> Callable[..., Any]:
    """The method, with its result stored in the tensor itself."""

    def edit(self: Any, *arguments: Any, **options: Any) -> Any:
        def operation(*operands: Any) -> Any:  # tensors that are given by name are operands too
            count = 1 + len(arguments)
            return method(*operands[:count], **dict(zip(options, operands[count:], strict=True)))

        return update(self, operation, *arguments, *options.values())

    edit.__name__ = edit.__qualname__ = f"{method.__name__}_"
    edit.__doc__ = f"{method.__name__}, in place."
    return edit


class Edits(Statistics):
    __slots__ = ()

    def __setitem__(self, key: Any, values: Operand) -> None:
        assign(*subscripts.resolve(self, key), values)

    def copy_(self, src: Operand, non_blocking: bool = False) -> Self:
        """Take the values of src, broadcast to this shape."""
        return assign(self, EVERYTHING, (), src)

    def fill_(self, value: Operand) -> Self:
        """Set every element to one number."""
        if getattr(value, "ndim", 0):
            raise ShapeError("fill_ takes a single number. To store several, use copy_.")
        return self.copy_(value)

    def zero_(self) -> Self:
        """Set every element to 0."""
        return self.copy_(0)

    def add_(self, other: Operand, *, alpha: Any = 1) -> Self:
        """self += alpha · other"""
        if alpha == 1 and updated_by_numpy(self, np.add, other):
            return self
        return update(self, lambda x, y: x.add(y, alpha=alpha), other)

    def sub_(self, other: Operand, *, alpha: Any = 1) -> Self:
        """self -= alpha · other"""
        if alpha == 1 and updated_by_numpy(self, np.subtract, other):
            return self
        return update(self, lambda x, y: x.sub(y, alpha=alpha), other)

    def mul_(self, other: Operand) -> Self:
        """self *= other"""
        if updated_by_numpy(self, np.multiply, other):
            return self
        return update(self, Edits.__mul__, other)

    def div_(self, other: Operand, *, rounding_mode: str | None = None) -> Self:
        """self /= other"""
        if rounding_mode is None and updated_by_numpy(self, np.divide, other):
            return self
        return update(self, lambda x, y: x.div(y, rounding_mode=rounding_mode), other)

    def pow_(self, exponent: Operand) -> Self:
        """self **= exponent"""
        return update(self, Edits.pow, exponent)

    def remainder_(self, other: Operand) -> Self:
        """self %= other"""
        return update(self, Edits.remainder, other)

    def clamp_(self, min: Operand | None = None, max: Operand | None = None) -> Self:
        """clamp, in place."""
        return update(self, Edits.clamp, min, max)

    def masked_fill_(self, mask: Edits, value: Operand) -> Self:
        """masked_fill, in place."""
        return update(self, Edits.masked_fill, mask, value)

    def tanh_(self) -> Self:
        """tanh, in place."""
        return update(self, Edits.tanh)

    def sigmoid_(self) -> Self:
        """sigmoid, in place."""
        return update(self, Edits.sigmoid)

    def relu_(self) -> Self:
        """relu, in place."""
        return update(self, Edits.relu)

    def sqrt_(self) -> Self:
        """sqrt, in place."""
        return update(self, Edits.sqrt)

    def exp_(self) -> Self:
        """exp, in place."""
        return update(self, Edits.exp)

    def scatter_(self, dim: int, index: Edits, src: Any = None, *, value: Any = None) -> Self:
        """The reverse of gather: for dim 1, self[i, index[i, j]] = src[i, j]."""
        key, values = self._key_along("scatter", dim, index), value if src is None else src
        self[key] = values[tuple(map(slice, index.shape))] if getattr(values, "ndim", 0) else values
        return self

    def scatter(self, dim: int, index: Edits, src: Any = None, *, value: Any = None) -> Self:
        """scatter_ into a copy."""
        return self.clone().scatter_(dim, index, src, value=value)

    def scatter_add(self, dim: int, index: Edits, src: Edits) -> Self:
        """Like scatter, but the values are added, so that several may go to one place."""
        require_same_dtype("scatter_add", self, src)
        arrays, part = self._key_along("scatter_add", dim, index), src
        if src.ndim == index.ndim:
            part = src[tuple(map(slice, index.shape))]
        if part.shape != index.shape:
            raise ShapeError(f"scatter_add needs src to cover {index.shape}, but got {src.shape}.")
        key = (ARRAY,) * len(arrays) or EVERYTHING
        return self + apply(indexing.scatter, part, *arrays, key=key, shape=self._array.shape)

    def index_add_(self, dim: int, index: Edits, source: Edits) -> Self:
        """Add the slices of the source to those that the index names along dim."""
        self._check_index("index_add_", dim, index)
        key, have = (*dims.up_to(dim, self.ndim), ARRAY), self._array.shape
        fitting = (*have[: len(key) - 1], index.numel(), *have[len(key) :])
        if source.shape != fitting:
            raise ShapeError(f"index_add_ needs a source of shape {fitting}, not {source.shape}.")
        return self.add_(apply(indexing.scatter, source, index.reshape(-1), key=key, shape=have))

    def index_add(self, dim: int, index: Edits, source: Edits) -> Self:
        """index_add_ into a copy."""
        return self.clone().index_add_(dim, index, source)

    def index_fill(self, dim: int, index: Edits, value: Operand) -> Self:
        """A copy, with the value in the slices that the index names along dim."""
        return self.clone().index_fill_(dim, index, value)

    def index_fill_(self, dim: int, index: Edits, value: Operand) -> Self:
        """index_fill, in place."""
        self[(*dims.up_to(dim, self.ndim), index)] = value
        return self

    def fill_diagonal_(self, fill_value: float) -> Self:
        """Set each element whose indices are all equal."""
        steps = range(min(self._require_matrix("fill_diagonal_").shape))
        self[(steps,) * self.ndim] = fill_value
        return self

    abs_ = _in_place(Statistics.abs)
    neg_ = _in_place(Statistics.neg)
    sign_ = _in_place(Statistics.sign)
    reciprocal_ = _in_place(Statistics.reciprocal)
    square_ = _in_place(Statistics.square)
    rsqrt_ = _in_place(Statistics.rsqrt)
    log_ = _in_place(Statistics.log)
    log1p_ = _in_place(Statistics.log1p)
    log2_ = _in_place(Statistics.log2)
    expm1_ = _in_place(Statistics.expm1)
    sin_ = _in_place(Statistics.sin)
    cos_ = _in_place(Statistics.cos)
    erfinv_ = _in_place(Statistics.erfinv)
    floor_ = _in_place(Statistics.floor)
    ceil_ = _in_place(Statistics.ceil)
    round_ = _in_place(Statistics.round)
    trunc_ = _in_place(Statistics.trunc)
    clip_ = _in_place(Statistics.clip)
    clamp_min_ = _in_place(Statistics.clamp_min)
    clamp_max_ = _in_place(Statistics.clamp_max)
    nan_to_num_ = _in_place(Statistics.nan_to_num)
    fmod_ = _in_place(Statistics.fmod)
    lerp_ = _in_place(Statistics.lerp)
    addcmul_ = _in_place(Statistics.addcmul)
    addcdiv_ = _in_place(Statistics.addcdiv)
    addmm_ = _in_place(Statistics.addmm)
    cumsum_ = _in_place(Statistics.cumsum)
    tril_ = _in_place(Statistics.tril)
    triu_ = _in_place(Statistics.triu)
    eq_ = _in_place(Statistics.eq)
    ne_ = _in_place(Statistics.ne)
    lt_ = _in_place(Statistics.lt)
    le_ = _in_place(Statistics.le)
    gt_ = _in_place(Statistics.gt)
    ge_ = _in_place(Statistics.ge)
    logical_and_ = _in_place(Statistics.logical_and)
    logical_or_ = _in_place(Statistics.logical_or)
    logical_not_ = _in_place(Statistics.logical_not)
    scatter_add_ = _in_place(scatter_add)

    def __ifloordiv__(self, other: Operand) -> Self:
        return self.div_(other, rounding_mode="floor")

    def __iand__(self, other: Operand) -> Self:
        return update(self, Edits.__and__, other)

    def __ior__(self, other: Operand) -> Self:
        return update(self, Edits.__or__, other)

    def __ixor__(self, other: Operand) -> Self:
        return update(self, Edits.__xor__, other)

    __iadd__, __isub__, __imul__, __itruediv__ = add_, sub_, mul_, div_
    __ipow__, __imod__ = pow_, remainder_
