"""Arithmetic on two arrays, and choosing between them."""

import numpy as np

from .registry import Array, Result, kernel, shape_only
from .safeguards import masked


@kernel
@shape_only
def add(a: Array, b: Array) -> Result:
    """y = a + b

    ∂L/∂a = g
    ∂L/∂b = g
    """
    return a + b, (lambda g: g, lambda g: g)


@kernel
@shape_only
def subtract(a: Array, b: Array) -> Result:
    """y = a - b

    ∂L/∂a = g
    ∂L/∂b = -g
    """
    return a - b, (lambda g: g, lambda g: -g)


@kernel
def multiply(a: Array, b: Array) -> Result:
    """y = a · b

    ∂L/∂a = g · b
    ∂L/∂b = g · a
    """
    return a * b, (lambda g: g * b, lambda g: g * a)


@kernel
def divide(a: Array, b: Array) -> Result:
    """y = a / b

    ∂L/∂a = g / b
    ∂L/∂b = -g · a / b²
    """
    return a / b, (lambda g: g / b, lambda g: -g * (a / b / b))


@kernel
def remainder(a: Array, b: Array) -> Result:
    """y = a - b · floor(a / b)

    ∂L/∂a = g
    ∂L/∂b = -g · floor(a / b)
    """
    return a % b, (lambda g: g, lambda g: -g * (a // b))


@kernel
def power(x: Array, n: float) -> Result:
    """y = x^n

    ∂L/∂x = g · n · x^(n - 1)
    """
    lowered = n - (n != 0)  # x⁰ is flat, but 0 · x⁻¹ would be NaN at x = 0
    return x**n, (lambda g: g * (n * x**lowered),)


@kernel
def general_power(a: Array, b: Array) -> Result:
    """y = a^b

    ∂L/∂a = g · b · a^(b - 1)
    ∂L/∂b = g · y · ln(a)
    """
    y = a**b
    # The comparisons step around 0 · inf at a = 0, where the limits are 0.
    return y, (
        lambda g: g * (b * a ** (b - ((a != 0) | (b != 0)))),
        lambda g: g * (y * np.log(a + ((a == 0) & (b >= 0)))),
    )


@kernel
def maximum(a: Array, b: Array) -> Result:
    """y = max(a, b)

    ∂L/∂a = g · ((a > b) + (a == b) / 2)
    ∂L/∂b = g · ((b > a) + (a == b) / 2)
    """
    return np.maximum(a, b), (
        lambda g: masked(np.where(a == b, g / 2, g), ~(a < b)),
        lambda g: masked(np.where(a == b, g / 2, g), ~(a > b)),
    )


@kernel
def minimum(a: Array, b: Array) -> Result:
    """y = min(a, b)

    ∂L/∂a = g · ((a < b) + (a == b) / 2)
    ∂L/∂b = g · ((b < a) + (a == b) / 2)
    """
    return np.minimum(a, b), (
        lambda g: masked(np.where(a == b, g / 2, g), ~(a > b)),
        lambda g: masked(np.where(a == b, g / 2, g), ~(a < b)),
    )


@kernel
def clamp(x: Array, low: Array, high: Array) -> Result:
    """y = min(max(x, low), high)

    ∂L/∂x = g · (low ≤ x ≤ high)
    ∂L/∂low = g · (x < low)
    ∂L/∂high = g · (x > high)
    """
    return np.minimum(np.maximum(x, low), high), (
        lambda g: masked(g, (x >= low) & (x <= high)),
        lambda g: masked(g, (x < low) & (low < high)),
        lambda g: masked(g, (x > high) | (high < low)),
    )


@kernel
def where(a: Array, b: Array | float, condition: Array) -> Result:
    """y = a if condition else b

    ∂L/∂a = g · condition
    ∂L/∂b = g · (1 - condition)
    """
    y = masked(a, condition) if type(b) is int and b == 0 else np.where(condition, a, b)
    return y, (lambda g: masked(g, condition), lambda g: masked(g, ~condition))
