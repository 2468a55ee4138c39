"""The few array functions that kernels need and NumPy lacks."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from .registry import Array, Shape

Key = tuple[Any, ...]

# np.sum, np.max and np.min without their Python wrappers, which cost more than a small sum does.
total: Callable[..., Array] = np.add.reduce
largest: Callable[..., Array] = np.maximum.reduce
smallest: Callable[..., Array] = np.minimum.reduce

LONG = 2048  # elements: below this, starting a NumPy call costs more than its arithmetic

# Φ(x) = (1 + tanh(x P(x²))) / 2 to within 1e-7, for this minimax polynomial P, highest power first.
NORMAL_CDF_FIT = (
    1.7195953e-9,
    -1.3085737e-7,
    3.9453765e-6,
    -5.5186674e-5,
    -3.2932106e-5,
    0.036333477,
    0.7978848,
)

_PLAIN = (np.ndarray, np.generic)
_INTEGER_OF_SIZE = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


def primitive(function: Callable[..., Array]) -> Callable[..., Array]:
    """Let a box in first place take the call over, as it can for NumPy's own functions."""

    @wraps(function)
    def dispatch(*arguments: Any) -> Array:
        if isinstance(arguments[0], _PLAIN):
            return function(*arguments)
        return arguments[0].__array_function__(dispatch, (), arguments, {})

    return dispatch


@primitive
def masked(x: Array, keep: Array) -> Array:
    """np.where(keep, x, 0)"""
    # np.where is slow on a random mask, and x * keep turns inf into NaN. Bits do neither.
    bits = _INTEGER_OF_SIZE[x.itemsize]
    return (x.view(bits) * (keep.astype(bits) if keep.size < LONG else keep)).view(x.dtype)


@primitive
def logistic(x: Array) -> Array:
    """1 / (1 + np.exp(-x))"""
    y = np.exp(-x)
    y += 1
    return 1 / y


@primitive
def normal_cdf(x: Array) -> Array:
    """The probability that a standard normal draw falls below x."""
    if x.dtype != np.float32 or x.size < LONG:
        from scipy.special import ndtr

        return ndtr(x).astype(x.dtype, copy=False)
    square = np.square(x)  # SciPy takes one element at a time, and ten times as long
    y = square * NORMAL_CDF_FIT[0]
    for coefficient in NORMAL_CDF_FIT[1:-1]:
        y += coefficient
        y *= square
    y += NORMAL_CDF_FIT[-1]
    y *= x
    y = np.tanh(y, out=y)
    y += 1
    y *= 0.5
    return y


@primitive
def sum_of_squares(x: Array) -> Array:
    """np.sum(x * x)"""
    return np.vdot(x, x)


@primitive
def replaced(x: Array, key: Key, values: Array) -> Array:
    """A copy of x after x[key] = values."""
    y = np.array(x)
    y[key] = values
    return y


@primitive
def scattered(values: Array, key: Key, shape: Shape) -> Array:
    """Zeros of the given shape, with values added at key: the reverse of indexing."""
    return Patches([(key, values)], shape, values.dtype)


class Patches:
    """An array that is zero but for some patches, filled in only when its values are needed.

    A loop over the n rows of a matrix sends back n gradients of one row each. As full matrices
    they would cost n² rows to add up.
    """

    __array_ufunc__ = None  # makes `array + patches` call __radd__

    def __init__(self, patches: list[tuple[Key, Array]], shape: Shape, dtype: Any) -> None:
        self.patches, self.shape, self.dtype = patches, shape, dtype
        self.background: Array = None  # the sum of the full arrays that were added

    def __add__(self, other: Array) -> "Patches":
        if isinstance(other, Patches):
            self.patches += other.patches
            other = other.background
        if other is not None:
            self.background = other if self.background is None else self.background + other
        return self

    __radd__ = __add__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = np.zeros(self.shape, self.dtype)
        if self.background is not None:
            array += self.background
        for key, values in self.patches:
            if np.ndarray in map(type, key):
                _add_at(array, key, values)
            else:
                array[key] += values
        return array


def _add_at(array: Array, key: Key, values: Array) -> None:
    """array[key] += values, where a position that is named twice receives both."""
    rows = key[0]
    if len(key) == 1 and rows.dtype == np.int64 and array.size:
        # An embedding. np.add.at is many times faster on one axis than on whole rows.
        width = array.size // len(array)
        if array.size <= values.size:
            positions = np.arange(array.size).reshape(-1, width).take(rows, 0)
        else:
            positions = (rows * width)[..., None] + np.arange(width)
        np.add.at(array.ravel(), positions.ravel(), values.ravel())
    else:
        np.add.at(array, key, values)
