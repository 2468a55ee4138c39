"""Quicker ways to some plain NumPy expressions, which stand above each function.

To understand a kernel, read only that line. It is also what higher derivatives and the compiler
use, since the tricks below it suit ordinary arrays alone.
"""

import math
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

import numpy as np

from .primitives import LONG, Key, largest, masked, total
from .registry import Array, Shape

Function = Callable[..., Array]

FEW = 64  # columns: NumPy is slow along rows this short
SHARED_OUT = 2**18  # elements: BLAS would split a sum this long between cores, and be slower for it


def same_as(plain: Function) -> Callable[[Function], Function]:
    def decorate(quick: Function) -> Function:
        @wraps(quick)
        def choose(*arguments: Any) -> Array:
            return quick(*arguments) if type(arguments[0]) is np.ndarray else plain(*arguments)

        vars(choose)["plain"] = plain
        return choose

    return decorate


@same_as(lambda x: np.maximum(x, 0))
def positive_part(x: Array) -> Array:
    # Against a row of zeros NumPy uses vector instructions, and against one zero it does not.
    return np.maximum(x, 0 if x.size < LONG else np.zeros(x.shape[-1], x.dtype))


@same_as(lambda x, limit: np.where(np.abs(x) < limit, x, np.sign(x) * limit))
def clipped(x: Array, limit: float) -> Array:
    return x.clip(-limit, limit)


@same_as(lambda matrix: total(matrix, 0))
def sum_rows(matrix: Array) -> Array:
    if matrix.size < SHARED_OUT:
        return _filled(len(matrix), 1, matrix.dtype).dot(matrix)  # BLAS is four times as fast
    if matrix.flags.f_contiguous and matrix.shape[1] > 1:
        return np.concatenate([sum_rows(half) for half in np.array_split(matrix, 2, 1)])
    return sum(sum_rows(half) for half in np.array_split(matrix, 2))


@same_as(lambda x, shape: np.broadcast_to(x, shape))
def spread(x: Array, shape: Shape) -> Array:
    if math.prod(shape) >= LONG:
        return np.broadcast_to(x, shape)
    result = np.empty(shape, x.dtype)  # a short array is filled sooner than a view is set up
    result[...] = x
    return result


def _mean(x: Array, axes: Shape) -> Array:
    sums = total(x, axes, keepdims=True)
    return sums / (x.size // max(sums.size, 1))


@same_as(_mean)
def average(x: Array, axes: Shape) -> Array:
    if x.ndim != 2 or len(axes) != 1 or not x.size:
        return _mean(x, axes)
    n = x.shape[axes[0]]
    if x.size >= SHARED_OUT:
        return np.expand_dims(sum_rows(x.T if axes[0] else x) / n, axes)
    if axes[0]:
        return x.dot(_filled((n, 1), 1 / n, x.dtype))
    return _filled((1, n), 1 / n, x.dtype).dot(x)


@same_as(lambda a, b, axes: _mean(a * b, axes))
def average_product(a: Array, b: Array, axes: Shape) -> Array:
    if a.size >= LONG and axes == (a.ndim - 1,):
        return np.vecdot(a, b)[..., None] / a.shape[-1]
    return average(a * b, axes)


@same_as(lambda x, key: x[key])
def gathered(x: Array, key: Key) -> Array:
    rows = key[0]
    whole_rows = len(key) == 1 and x.flags.c_contiguous and rows.dtype.kind == "i"
    return x.take(rows, 0) if whole_rows else x[key]


@same_as(lambda x, axis: largest(x, axis, keepdims=True))
def peak(x: Array, axis: int) -> Array:
    if x.ndim == 2 and axis == 1 and x.shape[1] < FEW:
        return largest(x.T.copy(), 0)[:, None]
    return largest(x, axis, keepdims=True)


def _is_label(like: Array, labels: Array) -> Array:
    return labels[:, None] == np.arange(like.shape[1])


@same_as(lambda like, labels: _is_label(like, labels).astype(like.dtype))
def one_hot(like: Array, labels: Array) -> Array:
    rows, columns = like.shape
    if columns < FEW:
        return _identity(columns, like.dtype).take(labels, 0)
    result = np.zeros(like.shape, like.dtype)
    result[_counting(rows), labels] = 1
    return result


@same_as(lambda matrix, labels: total(masked(matrix, _is_label(matrix, labels)), 1))
def pick(matrix: Array, labels: Array) -> Array:
    return matrix[_counting(len(labels)), labels]


_filled = lru_cache(maxsize=16)(np.full)
_identity = lru_cache(maxsize=16)(np.identity)
_counting = lru_cache(maxsize=16)(np.arange)
