"""Arithmetic on two arrays, and choosing between them."""

import numpy as np

from .primitives import masked
from .registry import Array, Result, kernel, shape_only


@kernel
@shape_only
def add(a: Array, b: Array) -> Result:
    """y = a + b"""
    return a + b, (lambda g: g, lambda g: g)


@kernel
@shape_only
def subtract(a: Array, b: Array) -> Result:
    """y = a - b"""
    return a - b, (lambda g: g, lambda g: -g)


@kernel
def multiply(a: Array, b: Array) -> Result:
    """y = a · b"""
    return a * b, (lambda g: g * b, lambda g: g * a)


@kernel
def divide(a: Array, b: Array) -> Result:
    """y = a / b"""
    return a / b, (lambda g: g / b, lambda g: -g * (a / b / b))


@kernel
def remainder(a: Array, b: Array) -> Result:
    """y = a - b · floor(a / b)"""
    return a % b, (lambda g: g, lambda g: -g * (a // b))


@kernel
def power(x: Array, n: float) -> Result:
    """y = xⁿ, for a plain number n."""
    lowered = n - (n != 0)  # x⁰ is flat, but 0 · x⁻¹ would be NaN at x = 0
    return x**n, (lambda g: g * (n * x**lowered),)


@kernel
def general_power(a: Array, b: Array) -> Result:
    """y = aᵇ, where the exponent is an array too."""
    y = a**b
    # The comparisons step around 0 · inf at a = 0, where the limits are 0.
    return y, (
        lambda g: g * (b * a ** (b - ((a != 0) | (b != 0)))),
        lambda g: g * (y * np.log(a + ((a == 0) & (b >= 0)))),
    )


@kernel
def maximum(a: Array, b: Array) -> Result:
    """y = max(a, b). A tie shares the gradient equally."""
    return np.maximum(a, b), (
        lambda g: masked(np.where(a == b, g / 2, g), ~(a < b)),
        lambda g: masked(np.where(a == b, g / 2, g), ~(a > b)),
    )


@kernel
def minimum(a: Array, b: Array) -> Result:
    """y = min(a, b). A tie shares the gradient equally."""
    return np.minimum(a, b), (
        lambda g: masked(np.where(a == b, g / 2, g), ~(a > b)),
        lambda g: masked(np.where(a == b, g / 2, g), ~(a < b)),
    )


@kernel
def clamp(x: Array, low: Array, high: Array) -> Result:
    """y = min(max(x, low), high)"""
    return np.minimum(np.maximum(x, low), high), (
        lambda g: masked(g, (x >= low) & (x <= high)),
        lambda g: masked(g, (x < low) & (low < high)),
        lambda g: masked(g, (x > high) | (high < low)),
    )


@kernel
def where(a: Array, b: Array, condition: Array) -> Result:
    """y = a where the condition holds, and b elsewhere."""
    return np.where(condition, a, b), (
        lambda g: masked(g, condition),
        lambda g: masked(g, ~condition),
    )


@kernel
def mask(x: Array, keep: Array) -> Result:
    """y = x where keep holds, and 0 elsewhere."""
    return masked(x, keep), (lambda g: masked(g, keep),)
