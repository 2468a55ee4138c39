"""The inverse and the determinant. The rest of linear algebra is in `torch.linalg`."""

from __future__ import annotations

from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from ...kernels import decompositions, primitives
from ..apply import apply
from ..basics import Basics
from ..errors import ShapeError
from ..operands import constant, require_tensor
from .sampling import Sampling

T = TypeVar("T", bound=Basics)


class SignAndLog(NamedTuple, Generic[T]):
    """What slogdet returns."""

    sign: T
    logabsdet: T


def require_matrices(name: str, x: T, square: bool = True) -> T:
    require_tensor(x, name)
    shape = x._array.shape
    if len(shape) < 2 or (square and shape[-1] != shape[-2]):
        raise ShapeError(
            f"{name} needs a {'square ' * square}matrix or a stack of them, but got shape {shape}."
        )
    if x._array.dtype not in (np.float32, np.float64):
        raise RuntimeError(
            f"{name} needs float32 or float64, but got {x.dtype}. Convert with `.float()`."
        )
    return x


class Matrices(Sampling):
    __slots__ = ()

    def inverse(self) -> Self:
        """The inverse of each matrix."""
        array = require_matrices("inv", self)._array
        return apply(decompositions.solve, self, np.eye(array.shape[-1], dtype=array.dtype))

    def det(self) -> Self:
        """The determinant of each matrix."""
        return apply(decompositions.determinant, require_matrices("det", self))

    def slogdet(self) -> SignAndLog[Self]:
        """The sign of each determinant, and the logarithm of its size, which cannot overflow."""
        sign = constant(primitives.routine, require_matrices("slogdet", self), name="sign")
        return SignAndLog(sign, apply(decompositions.log_determinant, self))

    def logdet(self) -> Self:
        """ln det, which is NaN where the determinant is negative."""
        sign, size = require_matrices("logdet", self).slogdet()
        return size + sign.log()
