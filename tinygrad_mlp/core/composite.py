"""Arithmetic that takes more than a line: argument checks, then kernels put together."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..kernels import arithmetic, elementwise, linalg
from ..kernels.registry import Array, Kernel
from . import apply as ops
from .errors import ShapeError

if TYPE_CHECKING:
    from .tensor import Tensor


def require_same_dtype(name: str, a: Tensor, b: Tensor) -> None:
    if a._array.dtype != b._array.dtype:
        raise RuntimeError(
            f"{name} needs one dtype, but got {a.dtype} and {b.dtype}. Data from NumPy is often "
            "float64 or integer where weights are float32: convert it with `.float()`."
        )


def require_floats(name: str, x: Tensor) -> Tensor:
    if x._array.dtype.kind != "f":
        raise RuntimeError(f"{name} needs floats, but got {x.dtype}. Convert with `.float()`.")
    return x


def require_mask(name: str, mask: Tensor) -> Tensor:
    ops.require_tensor(mask, name)
    if mask._array.dtype.kind != "b":
        raise RuntimeError(f"{name} needs a bool mask, but got {mask.dtype}. Compare, as in x > 0.")
    return mask


def matmul(a: Tensor, b: Tensor) -> Tensor:
    require_same_dtype("matmul", a, b)
    left, right = a._array.shape, b._array.shape
    if not left or not right or left[-1] != right[-2 if len(right) > 1 else 0]:
        raise ShapeError(
            f"matmul cannot multiply shapes {left} and {right}: the first needs as many columns "
            "as the second has rows. Is one transposed? For an elementwise product, use `*`."
        )
    # A vector is a matrix with one row on the left, and with one column on the right.
    if len(right) == 1:
        return matmul(a, b.unsqueeze(1)).squeeze(-1)
    if len(left) == 1:
        return matmul(a.unsqueeze(0), b).squeeze(-2)
    return ops.packed(ops.apply(linalg.matmul, a, b))


def matmul_of_ranks(name: str, a: Tensor, b: Tensor, ranks: tuple[int, int]) -> Tensor:
    if (a.ndim, b.ndim) != ranks:
        raise ShapeError(
            f"{name} needs tensors of {ranks[0]} and {ranks[1]} dimensions, but got shapes "
            f"{a._array.shape} and {b._array.shape}. `@` takes any."
        )
    return matmul(a, b)


def power(base: Any, exponent: Any) -> Tensor:
    base, exponent = ops.promote(base, exponent)
    if isinstance(exponent, int | float):
        return ops.apply(arithmetic.power, base, exponent)
    if isinstance(base, int | float):
        base = ops.wrap(np.array(base, exponent._array.dtype))
    return ops.apply(arithmetic.general_power, base, exponent)


def whole_division(a: Any, b: Any, kernel: Kernel, **options: Any) -> Tensor:
    """// and %, for which integers have no inf or NaN to give."""
    a, b = ops.promote(a, b)
    tensor = b if isinstance(a, int | float) else a
    if not tensor.is_floating_point() and not np.all(b._values() if hasattr(b, "_array") else b):
        raise ZeroDivisionError("Integer division by zero.")
    return ops.apply(kernel, a, b, **options)


def divide(a: Any, b: Any, rounding_mode: str | None) -> Tensor:
    if rounding_mode is None:
        return ops.apply(arithmetic.divide, *ops.promote(a, b, to_float=True))
    if rounding_mode not in ("floor", "trunc"):
        raise ValueError(f"rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}.")
    function = np.floor_divide if rounding_mode == "floor" else _truncated_quotient
    return whole_division(a, b, elementwise.staircase, function=function)


def _truncated_quotient(a: Array, b: Array) -> Array:
    return np.trunc(a / b) if np.result_type(a, b).kind == "f" else (a - np.fmod(a, b)) // b


def sign(x: Array) -> Array:
    """Unlike NumPy's, this takes bools and gives 0 for NaN."""
    return x.copy() if x.dtype.kind == "b" else (x > 0).astype(x.dtype) - (x < 0)


def clamp(x: Tensor, low: Any, high: Any) -> Tensor:
    if low is None and high is None:
        raise RuntimeError("clamp needs min, max or both.")
    x, *given = ops.promote_all(x, *[bound for bound in (low, high) if bound is not None])
    dtype = x._array.dtype
    widest = (
        (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    low = widest[0] if low is None else given[0]
    return ops.apply(arithmetic.clamp, x, low, widest[1] if high is None else given[-1])
