"""Plain NumPy expressions, in forms that do not lose digits or make NaN.

To read a kernel, the first line of each docstring is enough.
"""

import math
from typing import Any

import numpy as np

from .registry import Array, Shape

PLAIN = (np.ndarray, np.generic)
RUN = 64  # terms that are added one after another
SHORT_ROW = 512  # terms: a product keeps a running sum in each of several lanes

_ONES = {np.dtype(kind): np.ones(SHORT_ROW, kind) for kind in ("float32", "float64")}
_INTEGER_OF_SIZE = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


def masked(x: Array, keep: Array) -> Array:
    """np.where(keep, x, 0)

    `x * keep` would turn inf into NaN, and np.where is slow on a random mask. So multiply the bits.
    """
    if type(x) is not np.ndarray or type(keep) is not np.ndarray or keep.size <= 256:
        return np.where(keep, x, 0)
    bits = _INTEGER_OF_SIZE[x.itemsize]
    return (x.view(bits) * (keep.astype(bits) if keep.size < 2048 else keep)).view(x.dtype)  # type: ignore[no-any-return]


def total(x: Array, axes: Shape, keepdims: Any = False) -> Array:
    """x.sum(axes, keepdims=keepdims)

    Down a column, NumPy adds one row at a time, and a long float32 sum loses digits that way.
    A short sum is quicker as a product with ones, and as accurate.
    """
    if not isinstance(x, PLAIN):
        return x.sum(axes, keepdims=keepdims)
    y: Any = x
    if x.size <= RUN or x.dtype.kind != "f" or (len(axes) == x.ndim and x.flags.forc):
        y = np.add.reduce(y, axes, keepdims=keepdims)
    elif axes == (0,):
        y = _sum_in_runs(y) if len(y) > 2 * RUN else _sum_of_rows(y)
        y = y[None] if keepdims else y
    elif axes == (x.ndim - 1,) and x.shape[-1] <= SHORT_ROW and x.strides[-1] == x.itemsize > 2:
        y = np.vecdot(y, _ONES[x.dtype][: x.shape[-1]])
        y = y[..., None] if keepdims else y
    else:
        for axis in reversed(axes):
            y = _sum_in_runs(y.swapaxes(0, axis))[None].swapaxes(0, axis)
        y = y if keepdims else y.squeeze(axes)
    return y  # type: ignore[no-any-return]


def _sum_in_runs(x: Array) -> Any:
    """x.sum(axis=0), as sums of sums. Along adjacent memory, NumPy does that itself."""
    while len(x) > 2 * RUN and x.strides[0] != x.itemsize:
        rows, spare = divmod(len(x), RUN)
        sums = _sum_of_rows(x[spare:].reshape(RUN, rows, *x.shape[1:]))
        if spare:
            sums[0] += _sum_of_rows(x[:spare])
        x = sums
    return _sum_of_rows(x)


def _sum_of_rows(x: Array) -> Any:
    n, ones = len(x), _ONES.get(x.dtype)
    if ones is None or n > 2 * RUN or not x.flags.c_contiguous:
        return np.add.reduce(x, 0)
    return ones[:n].dot(x) if x.ndim <= 2 else ones[:n].dot(x.reshape(n, -1)).reshape(x.shape[1:])


def average(x: Array, axes: Shape) -> Array:
    """x.mean(axes, keepdims=True)"""
    n = x.shape[axes[0]] if len(axes) == 1 else math.prod([x.shape[axis] for axis in axes])
    return total(x, axes, keepdims=True) / n


def center(x: Array, axes: Shape) -> Array:
    """x - x.mean(axes, keepdims=True)

    Far from 0, the mean's rounding error can exceed the spread. A second mean takes that off.
    """
    centered = x - average(x, axes)
    centered -= average(centered, axes)
    return centered
