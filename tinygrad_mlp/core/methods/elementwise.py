"""Functions that are applied to each element."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from ...kernels import activations, arithmetic, elementwise
from ...kernels.registry import Array
from ..apply import apply
from ..basics import Basics
from ..operands import (
    Operand,
    as_operand,
    floating,
    number_as,
    packed,
    promote,
    promote_all,
    require_mask,
)
from .comparisons import Comparisons


class Elementwise(Comparisons):
    __slots__ = ()

    def exp(self) -> Self:
        """eˣ"""
        return apply(elementwise.exp, floating(self))

    def expm1(self) -> Self:
        """eˣ - 1, accurate near 0."""
        return apply(elementwise.expm1, floating(self))

    def log(self) -> Self:
        """The natural logarithm."""
        return apply(elementwise.log, floating(self))

    def log1p(self) -> Self:
        """ln(1 + x), accurate near 0."""
        return apply(elementwise.log1p, floating(self))

    def log10(self) -> Self:
        """The logarithm to base 10."""
        return apply(elementwise.log10, floating(self))

    def sqrt(self) -> Self:
        """The square root."""
        return apply(elementwise.sqrt, floating(self))

    def sin(self) -> Self:
        """The sine, of radians."""
        return apply(elementwise.sin, floating(self))

    def cos(self) -> Self:
        """The cosine, of radians."""
        return apply(elementwise.cos, floating(self))

    def tan(self) -> Self:
        """The tangent, of radians."""
        return apply(elementwise.tan, floating(self))

    def sinh(self) -> Self:
        """The hyperbolic sine."""
        return apply(elementwise.sinh, floating(self))

    def cosh(self) -> Self:
        """The hyperbolic cosine."""
        return apply(elementwise.cosh, floating(self))

    def tanh(self) -> Self:
        """The hyperbolic tangent."""
        return apply(activations.tanh, floating(self))

    def sigmoid(self) -> Self:
        """1 / (1 + e⁻ˣ)"""
        return apply(activations.sigmoid, floating(self))

    def relu(self) -> Self:
        """max(x, 0)"""
        return apply(activations.relu, self)

    def log2(self) -> Self:
        """The logarithm to base 2."""
        return (self.double().log() / math.log(2)).type_as(floating(self))

    def rsqrt(self) -> Self:
        """1 / √x"""
        return 1 / self.sqrt()

    def reciprocal(self) -> Self:
        """1 / x"""
        return 1 / self

    def square(self) -> Self:
        """x²"""
        return self**2

    def abs(self) -> Self:
        """|x|"""
        return apply(elementwise.absolute, self)

    def sign(self) -> Self:
        """-1, 0 or 1."""
        return apply(elementwise.staircase, self, function=sign)

    def round(self, *, decimals: int = 0) -> Self:
        """To the nearest whole number, or so many decimals. A half goes to the even side."""
        if decimals:
            return (self * 10.0**decimals).round() / 10.0**decimals
        return self._to_whole(np.rint)

    def floor(self) -> Self:
        """Rounded down."""
        return self._to_whole(np.floor)

    def ceil(self) -> Self:
        """Rounded up."""
        return self._to_whole(np.ceil)

    def _to_whole(self, function: np.ufunc) -> Self:
        if not self.is_floating_point():
            return self.clone()
        return apply(elementwise.staircase, self, function=function)

    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> Self:
        """Each element, brought to between min and max."""
        if min is None and max is None:
            raise RuntimeError("clamp needs min, max or both.")
        x, low, high = self, min, max
        if x._array.dtype.kind != "f" or not {type(min), type(max)} <= {int, float, type(None)}:
            x, *given = promote_all(self, *[bound for bound in (min, max) if bound is not None])
            low, high = given[0], given[-1]
        limits = None if x.is_floating_point() else np.iinfo(x._array.dtype)
        widest = (limits.min, limits.max) if limits else (-math.inf, math.inf)
        bounds: Any = widest[0] if min is None else low, widest[1] if max is None else high
        return apply(arithmetic.clamp, x, *bounds)

    def clamp_min(self, min: Operand) -> Self:
        """Each element, raised to at least min."""
        return self.clamp(min=min)

    def clamp_max(self, max: Operand) -> Self:
        """Each element, lowered to at most max."""
        return self.clamp(max=max)

    def maximum(self, other: Operand) -> Self:
        """The larger of each pair."""
        return apply(arithmetic.maximum, *promote(self, other))

    def minimum(self, other: Operand) -> Self:
        """The smaller of each pair."""
        return apply(arithmetic.minimum, *promote(self, other))

    def where(self, condition: Basics, other: Operand) -> Self:
        """This tensor where the condition holds, and other elsewhere."""
        mask: Self = require_mask("where", condition)
        return apply(arithmetic.where, *promote(self, other), mask)

    def masked_fill(self, mask: Basics, value: Operand) -> Self:
        """A copy, with the value where the mask holds."""
        fill = as_operand(value)
        values: Any = fill if isinstance(fill, Basics) else number_as(fill, self._array.dtype)
        chosen: Self = require_mask("masked_fill", mask)
        filled: Self = apply(arithmetic.where, values.type_as(self), self, chosen)
        return packed(filled)

    __abs__ = abs

    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Self:
        """Another name for clamp."""
        return self.clamp(min, max)


def sign(x: Array) -> Array:
    """Unlike NumPy's, this takes bools and gives 0 for NaN."""
    return x.copy() if x.dtype.kind == "b" else (x > 0).astype(x.dtype) - (x < 0)
