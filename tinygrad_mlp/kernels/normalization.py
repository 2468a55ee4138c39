"""Batch and layer normalisation, which differ only in the axes that they average over."""

import math

import numpy as np

from .primitives import total
from .registry import Array, Result, Shape, kernel


def _mean(x: Array, axes: Shape) -> Array:
    return total(x, axes, keepdims=True) / math.prod([x.shape[axis] for axis in axes])


@kernel
def normalize(x: Array, weight: Array, bias: Array, eps: float, *, axes: Shape) -> Result:
    """y = weight · (x - mean) / √(variance + eps) + bias"""
    centered = x - _mean(x, axes)
    scale = 1 / np.sqrt(_mean(centered * centered, axes) + eps)
    unit = centered * scale
    y = unit * weight
    y += bias

    def rule(g: Array) -> Array:
        # Moving one x also moves the mean and the variance: those are the two terms taken off.
        g = g * weight
        through_variance = unit * _mean(g * unit, axes)
        g -= _mean(g, axes)
        g -= through_variance
        g *= scale
        return g

    return y, (rule, lambda g: g * unit, lambda g: g)


@kernel
def running_mean(old: Array, x: Array, momentum: float, *, axes: Shape) -> Result:
    """y = old, moved a little toward the mean of x."""
    return old + momentum * (_mean(x, axes).reshape(-1) - old), ()


@kernel
def running_variance(old: Array, x: Array, momentum: float, *, axes: Shape) -> Result:
    """y = old, moved a little toward the unbiased variance of x."""
    centered = x - _mean(x, axes)
    variance = total(centered * centered, axes) / (x.size // old.size - 1)
    return old + momentum * (variance - old), ()
