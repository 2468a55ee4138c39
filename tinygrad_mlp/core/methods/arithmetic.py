"""Arithmetic and matrix products, with PyTorch's rules for mixing dtypes."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ...kernels import arithmetic, elementwise
from ...kernels.registry import Array, Kernel
from ..apply import MinimalTensor, apply
from ..errors import ShapeError
from ..operands import (
    Operand,
    as_operand,
    packed,
    plain_arrays,
    promote,
    require_same_dtype,
    require_tensor,
    within,
)
from .shapes import Shapes


class Arithmetic(Shapes):
    __slots__ = ()

    def __add__(self, other: Operand) -> Self:
        a, b = promote(self, other)
        return MinimalTensor.__add__(a, b)

    def __sub__(self, other: Operand) -> Self:
        a, b = promote(self, other)
        return MinimalTensor.__sub__(a, b)

    def __mul__(self, other: Operand) -> Self:
        a, b = promote(self, other)
        return MinimalTensor.__mul__(a, b)

    def __truediv__(self, other: Operand) -> Self:
        return apply(arithmetic.divide, *promote(self, other, to_float=True))

    def __floordiv__(self, other: Operand) -> Self:
        return Arithmetic.div(self, other, rounding_mode="floor")

    def __rsub__(self, other: Operand) -> Self:
        return apply(arithmetic.subtract, *promote(self, other)[::-1])

    def __rtruediv__(self, other: Operand) -> Self:
        return apply(arithmetic.divide, *promote(self, other, to_float=True)[::-1])

    def __rfloordiv__(self, other: Any) -> Self:
        return Arithmetic.__floordiv__(other, self)  # type: ignore[no-any-return]

    def __rmod__(self, other: Any) -> Self:
        return Arithmetic.remainder(other, self)  # type: ignore[no-any-return]

    def __rpow__(self, other: Any) -> Self:
        return Arithmetic.pow(other, self)  # type: ignore[no-any-return]

    def __rmatmul__(self, other: Operand) -> Self:
        return Arithmetic.matmul(as_operand(other), self)  # type: ignore[no-any-return]

    def __pos__(self) -> Self:
        return self

    def add(self, other: Operand, *, alpha: Any = 1) -> Self:
        """self + alpha · other"""
        return Arithmetic.__add__(self, other if alpha == 1 else as_operand(other) * alpha)

    def sub(self, other: Operand, *, alpha: Any = 1) -> Self:
        """self - alpha · other"""
        return Arithmetic.__sub__(self, other if alpha == 1 else as_operand(other) * alpha)

    def mul(self, other: Operand) -> Self:
        """self · other, element by element."""
        return Arithmetic.__mul__(self, other)

    def div(self, other: Operand, *, rounding_mode: str | None = None) -> Self:
        """self / other, rounded to a whole number by "floor" or "trunc" if asked."""
        if rounding_mode is None:
            return Arithmetic.__truediv__(self, other)
        if rounding_mode not in ("floor", "trunc"):
            raise ValueError(f"rounding_mode is None, 'floor' or 'trunc', not {rounding_mode!r}.")
        function = np.floor_divide if rounding_mode == "floor" else truncated_quotient
        return Arithmetic._whole_division(self, other, elementwise.staircase, function=function)

    def remainder(self, other: Operand) -> Self:
        """self % other, with the sign of other."""
        return Arithmetic._whole_division(self, other, arithmetic.remainder)

    def _whole_division(self, other: Operand, kernel: Kernel, **options: Any) -> Self:
        a, b = promote(self, other)
        is_whole = not (a if isinstance(a, Shapes) else b).is_floating_point()
        if is_whole and not (within(b.bool(), 1, 1) if isinstance(b, Shapes) else b):
            raise ZeroDivisionError("Integer division by zero.")  # there is no inf or NaN to give
        return apply(kernel, a, b, **options)

    def pow(self, exponent: Operand) -> Self:
        """self ** exponent"""
        base, n = promote(self, exponent)
        if isinstance(n, (int, float)):
            return apply(arithmetic.power, base, n)
        if isinstance(base, int | float):
            base = n._wrap(np.array(base, n._array.dtype))
        return apply(arithmetic.general_power, base, n)

    def neg(self) -> Self:
        """-self"""
        return apply(elementwise.negative, self)

    def matmul(self, other: Operand) -> Self:
        """self @ other, for vectors, matrices or stacks of matrices."""
        b = other if isinstance(other, Shapes) else as_operand(other)
        require_tensor(self, "matmul")
        require_tensor(b, "matmul")
        require_same_dtype("matmul", self, b)
        left, right = self._array.shape, b._array.shape
        if not left or not right or left[-1] != right[-2 if len(right) > 1 else 0]:
            raise ShapeError(
                f"matmul cannot multiply shapes {left} and {right}: the first needs as many "
                "columns as the second has rows. Is one transposed? For an elementwise product, "
                "use `*`."
            )
        if (len(left) == 1 or len(right) == 1) and not plain_arrays((self, b)):
            # The rules take matrices: a vector is one row on the left, and one column on the right.
            rows = self if len(left) > 1 else self.unsqueeze(0)
            product = rows.matmul(b if len(right) > 1 else b.unsqueeze(1))
            *stack, n, m = product._array.shape
            return product.reshape(stack + [n] * (len(left) > 1) + [m] * (len(right) > 1))
        return packed(super().__matmul__(b))

    def mm(self, mat2: Shapes) -> Self:
        """The product of two matrices."""
        return self._matmul_of_ranks("mm", mat2, (2, 2))

    def bmm(self, mat2: Shapes) -> Self:
        """The products of two stacks of matrices."""
        return self._matmul_of_ranks("bmm", mat2, (3, 3))

    def mv(self, vec: Shapes) -> Self:
        """The product of a matrix and a vector."""
        return self._matmul_of_ranks("mv", vec, (2, 1))

    def dot(self, tensor: Shapes) -> Self:
        """The inner product of two vectors."""
        return self._matmul_of_ranks("dot", tensor, (1, 1))

    def _matmul_of_ranks(self, name: str, other: Shapes, ranks: tuple[int, int]) -> Self:
        if (self._array.ndim, other._array.ndim) != ranks:
            raise ShapeError(
                f"{name} needs tensors of {ranks[0]} and {ranks[1]} dimensions, but got shapes "
                f"{self._array.shape} and {other._array.shape}. `@` takes any."
            )
        return self.matmul(other)

    def outer(self, vec2: Shapes) -> Self:
        """The matrix of all products of two vectors' elements."""
        if (self.ndim, vec2.ndim) != (1, 1):
            raise ShapeError(f"outer needs two vectors, but got {self.shape} and {vec2.shape}.")
        return self.unsqueeze(1) * vec2

    __radd__ = __add__
    __rmul__ = __mul__
    __mod__ = remainder
    __pow__ = pow
    __neg__ = neg
    __matmul__ = matmul


def truncated_quotient(a: Array, b: Array) -> Any:
    if np.result_type(a, b).kind == "f":
        return np.trunc(a / b)
    return a // b + ((a % b != 0) & ((a < 0) != (b < 0)))
