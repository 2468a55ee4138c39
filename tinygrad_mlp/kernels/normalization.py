"""Batch and layer normalisation, which differ only in the axes that they average over."""

import numpy as np

from .registry import Array, Result, Shape, kernel
from .safeguards import average, center


@kernel
def normalize(x: Array, weight: Array, bias: Array, eps: float, *, axes: Shape) -> Result:
    """y = weight · unit + bias

    where deviation = √(variance(x) + eps)
    where unit = (x - mean(x)) / deviation
    ∂L/∂x = (g · weight - mean(g · weight) - unit · mean(g · weight · unit)) / deviation
    ∂L/∂weight = g · unit
    ∂L/∂bias = g
    """
    unit = center(x, axes)
    deviation = np.sqrt(average(unit * unit, axes) + eps)
    unit /= deviation
    y = unit * weight
    y += bias

    def rule(g: Array) -> Array:
        # Moving one x also moves the mean and the variance: those are the two terms taken off.
        g = g * weight
        through_variance = unit * average(g * unit, axes)
        g -= average(g, axes)
        g -= through_variance
        g /= deviation
        return g

    return y, (rule, lambda g: g * unit, lambda g: g)


@kernel
def running_mean(old: Array, x: Array, momentum: float, *, axes: Shape) -> Result:
    """y = old + momentum · (mean(x) - old)"""
    return old + momentum * (average(x, axes).reshape(-1) - old), ()


@kernel
def running_variance(old: Array, x: Array, momentum: float, *, axes: Shape) -> Result:
    """y = old + momentum · (unbiased_variance(x) - old)"""
    centered, n = center(x, axes), x.size // old.size
    variance = average(centered * centered, axes).reshape(-1)
    return old * (1 - momentum) + variance * (momentum * n / (n - 1)), ()
