"""Sums and their relatives. `axes` is always a tuple of axes, counted from 0."""

import math

import numpy as np

from .registry import Array, Result, Shape, kernel, shape_only
from .safeguards import masked, total


def _kept(shape: Shape, axes: Shape) -> Shape:
    """The shape with length 1 on each reduced axis, which broadcasts against the input."""
    return tuple([1 if axis in axes else length for axis, length in enumerate(shape)])


@kernel
@shape_only
def sum(x: Array, *, axes: Shape, keepdims: bool) -> Result:
    """y = Σ x

    ∂L/∂x = broadcast(g)
    """
    shape = x.shape
    y = total(x, axes, keepdims)
    return y, (lambda g: np.broadcast_to(g.reshape(_kept(shape, axes)), shape),)


@kernel
@shape_only
def mean(x: Array, *, axes: Shape, keepdims: bool) -> Result:
    """y = Σ x / n

    where n = the number of terms
    ∂L/∂x = broadcast(g) / n
    """
    shape = x.shape
    n = math.prod([shape[axis] for axis in axes])
    y = total(x, axes, keepdims) / n
    return y, (lambda g: np.broadcast_to(g.reshape(_kept(shape, axes)) / n, shape),)


@kernel
def extreme(x: Array, *, axes: Shape, keepdims: bool, lowest: bool) -> Result:
    """y = min(x) if lowest else max(x)

    ∂L/∂x = g · (x == y) / Σ (x == y)
    """
    y = x.min(axes, keepdims=keepdims) if lowest else x.max(axes, keepdims=keepdims)

    def rule(g: Array) -> Array:
        kept = _kept(x.shape, axes)
        winners = (x == y.reshape(kept)) | np.isnan(x)
        return masked(g.reshape(kept) / total(winners.astype(g.dtype), axes, True), winners)

    return y, (rule,)


@kernel
def norm(x: Array, *, axes: Shape, keepdims: bool) -> Result:
    """y = √(Σ x²)

    ∂L/∂x = g · x / y

    At the origin the slope is taken to be 0.
    """
    squares = total(x * x, axes, keepdims)

    def rule(g: Array) -> Array:
        scale = masked(g / np.sqrt(squares + (squares == 0)), squares != 0)
        return x * scale.reshape(_kept(x.shape, axes))

    return np.sqrt(squares), (rule,)


@kernel
def logsumexp(x: Array, *, axes: Shape, keepdims: bool) -> Result:
    """y = ln(Σ exp(x))

    ∂L/∂x = g · exp(x) / Σ exp(x)
    """
    peak = x.max(axes, keepdims=True)  # shifting by it changes nothing but the overflow
    peak = masked(peak, np.isfinite(peak))
    exps = np.exp(x - peak)
    sums = total(exps, axes, keepdims=True)
    y = np.log(sums) + peak
    return y if keepdims else y.squeeze(axes), (lambda g: g.reshape(sums.shape) * (exps / sums),)


@kernel
@shape_only
def cumsum(x: Array, *, axis: int) -> Result:
    """y = cumsum(x)

    ∂L/∂x = flip(cumsum(flip(g)))
    """
    return np.cumsum(x, axis), (lambda g: np.flip(np.cumsum(np.flip(g, axis), axis), axis),)
