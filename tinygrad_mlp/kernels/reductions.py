"""Sums and their relatives. `axes` is always a tuple of axes, counted from 0."""

import math
from functools import lru_cache

import numpy as np

from .primitives import largest, masked, smallest, total
from .registry import Array, Result, Shape, kernel, shape_only
from .shortcuts import spread

LONG = 8192  # a sum of more terms than this is kept in float64


@lru_cache(maxsize=256)
def _kept(shape: Shape, axes: Shape) -> Shape:
    """The shape with length 1 on each reduced axis, which broadcasts against the input."""
    return tuple([1 if axis in axes else length for axis, length in enumerate(shape)])


def _sum(x: Array, axes: Shape, keepdims: bool) -> Array:
    """NumPy adds rows one by one, and a float32 total loses digits to that as it grows."""
    if x.size > LONG and LONG < math.prod([x.shape[axis] for axis in axes]) < x.size:
        wide = np.float64 if x.dtype.kind == "f" else None
        return total(x, axes, dtype=wide, keepdims=keepdims).astype(x.dtype)
    return total(x, axes, keepdims=keepdims)


@kernel
@shape_only
def sum(x: Array, *, axes: Shape, keepdims: bool) -> Result:
    """y = Σ x"""
    shape = x.shape
    y = _sum(x, axes, keepdims)
    return y, (lambda g: spread(g.reshape(_kept(shape, axes)), shape),)


@kernel
@shape_only
def mean(x: Array, *, axes: Shape, keepdims: bool) -> Result:
    """y = Σ x / n"""
    shape = x.shape
    n = math.prod([shape[axis] for axis in axes])
    y = _sum(x, axes, keepdims) / n
    return y, (lambda g: spread(g.reshape(_kept(shape, axes)) / n, shape),)


@kernel
def extreme(x: Array, *, axes: Shape, keepdims: bool, lowest: bool) -> Result:
    """y = max x, or min x. Ties share the gradient equally."""
    kept = _kept(x.shape, axes)
    y = (smallest if lowest else largest)(x, axes, keepdims=keepdims)

    def rule(g: Array) -> Array:
        winners = (x == y.reshape(kept)) | np.isnan(x)
        count = total(winners.astype(g.dtype), axes, keepdims=True)
        return masked(g.reshape(kept) / count, winners)

    return y, (rule,)


@kernel
def norm(x: Array, *, axes: Shape, keepdims: bool) -> Result:
    """y = √(Σ x²), with slope 0 at the origin."""
    kept = _kept(x.shape, axes)
    squares = _sum(x * x, axes, keepdims)

    def rule(g: Array) -> Array:
        scale = masked(g / np.sqrt(squares + (squares == 0)), squares != 0)
        return x * scale.reshape(kept)

    return np.sqrt(squares), (rule,)


@kernel
def logsumexp(x: Array, *, axes: Shape, keepdims: bool) -> Result:
    """y = ln Σ eˣ, shifted by the largest x so that nothing overflows."""
    peak = largest(x, axes, keepdims=True)
    peak = masked(peak, np.isfinite(peak))
    exps = np.exp(x - peak)
    sums = total(exps, axes, keepdims=True)
    y = np.log(sums) + peak
    if not keepdims:
        y = y.reshape([length for axis, length in enumerate(x.shape) if axis not in axes])
    return y, (lambda g: g.reshape(sums.shape) * (exps / sums),)


@kernel
@shape_only
def cumsum(x: Array, *, axis: int) -> Result:
    """yᵢ = x₀ + … + xᵢ"""
    backwards = (slice(None),) * axis + (slice(None, None, -1),)
    return np.cumsum(x, axis), (lambda g: np.cumsum(g[backwards], axis)[backwards],)
