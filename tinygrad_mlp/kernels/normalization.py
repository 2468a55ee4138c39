"""Batch and layer normalisation, which differ only in the axes that they average over."""

import numpy as np

from .registry import Array, Result, Shape, kernel
from .shortcuts import average, average_product


@kernel
def normalize(x: Array, weight: Array, bias: Array, eps: float, *, axes: Shape) -> Result:
    """y = weight · (x - mean) / √(variance + eps) + bias"""
    unit = x - average(x, axes)
    deviation = np.sqrt(average_product(unit, unit, axes) + eps)
    unit /= deviation
    y = unit * weight
    y += bias

    def rule(g: Array) -> Array:
        # Moving one x also moves the mean and the variance: those are the two terms taken off.
        g = g * weight
        through_variance = unit * average_product(g, unit, axes)
        g -= average(g, axes)
        g -= through_variance
        g /= deviation
        return g

    return y, (rule, lambda g: g * unit, lambda g: g)


@kernel
def running_mean(old: Array, x: Array, momentum: float, *, axes: Shape) -> Result:
    """y = old, moved a little toward the mean of x."""
    return old + momentum * (average(x, axes).reshape(-1) - old), ()


@kernel
def running_variance(old: Array, x: Array, momentum: float, *, axes: Shape) -> Result:
    """y = old, moved a little toward the unbiased variance of x."""
    centered = x - average(x, axes)
    n = x.size // old.size
    variance = average_product(centered, centered, axes).reshape(-1)
    return old * (1 - momentum) + variance * (momentum * n / (n - 1)), ()
