"""PyTorch's second names for methods, most of them NumPy's."""

from __future__ import annotations

from typing import Self

from .making import Making


class Aliases(Making):
    __slots__ = ()

    multiply, subtract, negative, absolute = Making.mul, Making.sub, Making.neg, Making.abs
    divide = true_divide = Making.div
    greater, greater_equal, not_equal = Making.gt, Making.ge, Making.ne
    less, less_equal = Making.lt, Making.le
    bitwise_and, bitwise_or, bitwise_xor = Making.__and__, Making.__or__, Making.__xor__
    bitwise_not = Making.__invert__
    arcsin, arccos, arctan, arctan2 = Making.asin, Making.acos, Making.atan, Making.atan2
    arctanh, moveaxis = Making.atanh, Making.movedim

    def flipud(self) -> Self:
        """flip along dim 0."""
        return self.flip(0)

    def fliplr(self) -> Self:
        """flip along dim 1."""
        return self.flip(1)
