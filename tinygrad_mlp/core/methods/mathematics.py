"""The rarer functions of each element, and products with a sum attached."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from ...kernels import elementwise, special
from ..apply import apply
from ..errors import ShapeError
from ..operands import (
    Operand,
    constant,
    floating,
    packed,
    promote,
    promote_all,
    require_floats,
    widened,
)
from .rearranging import Rearranging


class Mathematics(Rearranging):
    __slots__ = ()

    def _number(self, x: Any) -> Self:
        return self._wrap(np.array(x, self._array.dtype))

    def asin(self) -> Self:
        """The angle that has this sine."""
        return apply(elementwise.arcsin, floating(self))

    def acos(self) -> Self:
        """The angle that has this cosine."""
        return apply(elementwise.arccos, floating(self))

    def atan(self) -> Self:
        """The angle that has this tangent."""
        return apply(elementwise.arctan, floating(self))

    def atan2(self, other: Operand) -> Self:
        """The angle of the point with x = other and y = self."""
        return apply(elementwise.arctan2, *promote(self, other, to_float=True))

    def asinh(self) -> Self:
        """The inverse of sinh."""
        return apply(elementwise.arcsinh, floating(self))

    def acosh(self) -> Self:
        """The inverse of cosh."""
        return apply(elementwise.arccosh, floating(self))

    def atanh(self) -> Self:
        """The inverse of tanh."""
        return apply(elementwise.arctanh, floating(self))

    def deg2rad(self) -> Self:
        """Degrees as radians."""
        return self * (math.pi / 180)

    def rad2deg(self) -> Self:
        """Radians as degrees."""
        return self * (180 / math.pi)

    def exp2(self) -> Self:
        """2ˣ"""
        return 2.0**self

    def logit(self, eps: float | None = None) -> Self:
        """ln(x / (1 - x)), the inverse of sigmoid. x is first kept eps away from 0 and 1."""
        x = widened(floating(self))
        x = x if eps is None else x.clamp(eps, 1 - eps)
        return (x.log() - (-x).log1p()).type_as(floating(self))

    def logaddexp(self, other: Operand) -> Self:
        """ln(exp(self) + exp(other)), without overflow."""
        return apply(special.logaddexp, *promote(self, other, to_float=True))

    def xlogy(self, other: Operand) -> Self:
        """self · ln(other), which is 0 where self is 0."""
        x, y = _tensors(self, other, to_float=True)
        result: Self = x * y.masked_fill((x == 0) & ((y <= 0) | y.isinf()), 1).log()
        return result

    def erf(self) -> Self:
        """The error function."""
        return apply(special.erf, floating(self))

    def erfc(self) -> Self:
        """1 - erf(x), accurate far out."""
        tail = apply(elementwise.gaussian_cdf, self.double() * -math.sqrt(2))
        return (2 * tail).type_as(floating(self))

    def erfinv(self) -> Self:
        """The inverse of erf."""
        return apply(special.erfinv, floating(self))

    def lgamma(self) -> Self:
        """ln |Γ(x)|"""
        return apply(special.log_gamma, floating(self), order=0)

    def digamma(self) -> Self:
        """The derivative of lgamma."""
        return apply(special.log_gamma, floating(self), order=1)

    def trunc(self) -> Self:
        """Rounded towards 0."""
        return self._to_whole(np.trunc)

    def frac(self) -> Self:
        """What trunc takes off."""
        return self - require_floats("frac", self).trunc()

    def floor_divide(self, other: Operand) -> Self:
        """self // other"""
        return Mathematics.div(self, other, rounding_mode="floor")

    def fmod(self, other: Operand) -> Self:
        """The remainder of self / other, with the sign of self."""
        a, b = _tensors(self, other)
        result: Self = a % b.where((a < 0) == (b < 0), -b)
        return result

    def nan_to_num(
        self, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
    ) -> Self:
        """With numbers for NaN and the infinities: by default 0, and the dtype's limits."""
        if not self.is_floating_point():
            return self.clone()
        largest = float(np.finfo(self._array.dtype).max)
        high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
        fills = constant(_stand_ins, self, float(nan or 0), float(high), float(low))
        return packed(self.where(self.isfinite(), fills))

    def logical_xor(self, other: Mathematics) -> Self:
        """True where exactly one is not 0."""
        return self.bool() ^ other.bool()

    def hypot(self, other: Mathematics) -> Self:
        """√(self² + other²)"""
        a, b = promote(self, other, to_float=True)
        return (a.double() ** 2 + b.double() ** 2).sqrt().type_as(a)

    def lerp(self, end: Mathematics, weight: Any) -> Self:
        """self + weight · (end - self), which is exact at both ends."""
        gap = end - require_floats("lerp", self)
        if not isinstance(weight, Mathematics):
            return self + weight * gap if weight < 0.5 else -((1 - weight) * gap) + end  # type: ignore[no-any-return]
        return (self + weight * gap).where(weight < 0.5, end - (1 - weight) * gap)

    def addcmul(self, tensor1: Mathematics, tensor2: Mathematics, *, value: float = 1) -> Self:
        """self + value · tensor1 · tensor2"""
        return self + value * tensor1 * tensor2

    def addcdiv(self, tensor1: Mathematics, tensor2: Mathematics, *, value: float = 1) -> Self:
        """self + value · tensor1 / tensor2"""
        return self + value * tensor1 / tensor2

    def addmm(self, mat1: Self, mat2: Self, *, beta: float = 1, alpha: float = 1) -> Self:
        """beta · self + alpha · mat1 @ mat2"""
        return self._plus_product("addmm", mat1.mm(mat2), beta, alpha)

    def baddbmm(self, batch1: Self, batch2: Self, *, beta: float = 1, alpha: float = 1) -> Self:
        """addmm, for stacks of matrices."""
        return self._plus_product("baddbmm", batch1.bmm(batch2), beta, alpha)

    def cross(self, other: Self, dim: int | None = None) -> Self:
        """The cross product of vectors of length 3: along dim, or the first of that length."""
        dim = (*self.shape, 3).index(3) % (self.ndim or 1) if dim is None else dim
        if self.ndim != other.ndim or (self.size(dim), other.size(dim)) != (3, 3):
            raise ShapeError(
                f"cross needs vectors of length 3, not {self.shape} and {other.shape}."
            )
        return (self * other.roll(-1, dim) - self.roll(-1, dim) * other).roll(-1, dim)

    def _plus_product(self, name: str, product: Self, beta: float, alpha: float) -> Self:
        start = self.nan_to_num() if beta == 0 else self  # which may then hold anything
        result = (start if beta == 1 else start * beta).add(product, alpha=alpha)
        if result.shape != product.shape:
            raise ShapeError(f"{name} cannot add {self.shape} to a product of {product.shape}.")
        return result


def _tensors(*operands: Any, to_float: bool = False) -> list[Any]:
    """The operands in one dtype, with numbers made tensors too."""
    promoted = promote_all(*operands, to_float=to_float)
    like = next(x for x in promoted if isinstance(x, Mathematics))
    return [x if isinstance(x, Mathematics) else like._number(x) for x in promoted]


def _stand_ins(x: Any, nan: float, high: float, low: float) -> Any:
    return np.where(x > 0, high, np.where(x < 0, low, nan)).astype(x.dtype)
