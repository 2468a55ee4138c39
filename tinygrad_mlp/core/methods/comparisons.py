"""Comparisons and logic. No gradient flows through them."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..basics import Basics
from ..operands import Operand, constant, promote
from .arithmetic import Arithmetic

_COMPARABLE = (Basics, int, float, np.ndarray, np.number, np.bool_)


class Comparisons(Arithmetic):
    __slots__ = ()
    __hash__ = object.__hash__

    def eq(self, other: Operand) -> Self:
        """self == other, element by element."""
        return constant(np.equal, *promote(self, other))

    def ne(self, other: Operand) -> Self:
        """self != other, element by element."""
        return constant(np.not_equal, *promote(self, other))

    def lt(self, other: Operand) -> Self:
        """self < other, element by element."""
        return constant(np.less, *promote(self, other))

    def le(self, other: Operand) -> Self:
        """self <= other, element by element."""
        return constant(np.less_equal, *promote(self, other))

    def gt(self, other: Operand) -> Self:
        """self > other, element by element."""
        return constant(np.greater, *promote(self, other))

    def ge(self, other: Operand) -> Self:
        """self >= other, element by element."""
        return constant(np.greater_equal, *promote(self, other))

    def __eq__(self, other: Any) -> Any:
        return self.eq(other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return self.ne(other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __and__(self, other: Operand) -> Self:
        """Bitwise and; for masks, both."""
        return constant(np.bitwise_and, *promote(self, other))

    def __or__(self, other: Operand) -> Self:
        """Bitwise or; for masks, either."""
        return constant(np.bitwise_or, *promote(self, other))

    def __xor__(self, other: Operand) -> Self:
        """Bitwise exclusive or."""
        return constant(np.bitwise_xor, *promote(self, other))

    def __invert__(self) -> Self:
        """Bitwise not; for a mask, its opposite."""
        return constant(np.invert, self)

    def __contains__(self, value: Operand) -> bool:
        return bool(constant(np.any, self == value))

    def logical_and(self, other: Basics) -> Self:
        """True where neither is 0."""
        return self.bool() & other.bool()

    def logical_or(self, other: Basics) -> Self:
        """True where either is not 0."""
        return self.bool() | other.bool()

    def logical_not(self) -> Self:
        """True where this is 0."""
        return ~self.bool()

    def isnan(self) -> Self:
        """True for each NaN."""
        return constant(np.isnan, self)

    def isinf(self) -> Self:
        """True for each inf or -inf."""
        return constant(np.isinf, self)

    def isfinite(self) -> Self:
        """True for each element that is neither NaN nor infinite."""
        return constant(np.isfinite, self)

    def isclose(
        self, other: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> Self:
        """|self - other| <= atol + rtol · |other|, element by element."""
        return constant(np.isclose, self, other, rtol=rtol, atol=atol, equal_nan=equal_nan)

    def allclose(
        self, other: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> bool:
        """Whether isclose holds throughout."""
        return bool(self.isclose(other, rtol, atol, equal_nan)._values().all())

    def equal(self, other: Basics) -> bool:
        """Whether the shapes and all the elements are equal."""
        return self.shape == other.shape and not np.count_nonzero(self.ne(other)._values())

    __lt__, __le__, __gt__, __ge__ = lt, le, gt, ge
    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
