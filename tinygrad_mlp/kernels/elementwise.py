"""Functions that are applied to each element."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .primitives import normal_cdf
from .registry import Array, Result, kernel, shape_only


@kernel
@shape_only
def negative(x: Array) -> Result:
    """y = -x

    ∂L/∂x = -g
    """
    return -x, (lambda g: -g,)


@kernel
def exp(x: Array) -> Result:
    """y = exp(x)

    ∂L/∂x = g · y
    """
    y = np.exp(x)
    return y, (lambda g: g * y,)


@kernel
def expm1(x: Array) -> Result:
    """y = exp(x) - 1

    ∂L/∂x = g · exp(x)
    """
    return np.expm1(x), (lambda g: g * np.exp(x),)


@kernel
def log(x: Array) -> Result:
    """y = ln(x)

    ∂L/∂x = g / x
    """
    return np.log(x), (lambda g: g / x,)


@kernel
def log1p(x: Array) -> Result:
    """y = ln(1 + x)

    ∂L/∂x = g / (1 + x)
    """
    return np.log1p(x), (lambda g: g / (1 + x),)


@kernel
def log10(x: Array) -> Result:
    """y = log10(x)

    ∂L/∂x = g / (x · ln(10))
    """
    return np.log10(x), (lambda g: g / (x * math.log(10)),)


@kernel
def sqrt(x: Array) -> Result:
    """y = √x

    ∂L/∂x = g / (2 · y)
    """
    y = np.sqrt(x)
    return y, (lambda g: g / (2 * y),)


@kernel
def absolute(x: Array) -> Result:
    """y = |x|

    ∂L/∂x = g · sign(x)
    """
    return np.abs(x), (lambda g: g * np.sign(x),)


@kernel
def sin(x: Array) -> Result:
    """y = sin(x)

    ∂L/∂x = g · cos(x)
    """
    return np.sin(x), (lambda g: g * np.cos(x),)


@kernel
def cos(x: Array) -> Result:
    """y = cos(x)

    ∂L/∂x = -g · sin(x)
    """
    return np.cos(x), (lambda g: -g * np.sin(x),)


@kernel
def tan(x: Array) -> Result:
    """y = tan(x)

    ∂L/∂x = g · (1 + y²)
    """
    y = np.tan(x)
    return y, (lambda g: g * (1 + y * y),)


@kernel
def arcsin(x: Array) -> Result:
    """y = arcsin(x)

    ∂L/∂x = g / √(1 - x²)
    """
    return np.arcsin(x), (lambda g: g / np.sqrt(1 - x * x),)


@kernel
def arccos(x: Array) -> Result:
    """y = arccos(x)

    ∂L/∂x = -g / √(1 - x²)
    """
    return np.arccos(x), (lambda g: -g / np.sqrt(1 - x * x),)


@kernel
def arctan(x: Array) -> Result:
    """y = arctan(x)

    ∂L/∂x = g / (1 + x²)
    """
    return np.arctan(x), (lambda g: g / (1 + x * x),)


@kernel
def sinh(x: Array) -> Result:
    """y = sinh(x)

    ∂L/∂x = g · cosh(x)
    """
    return np.sinh(x), (lambda g: g * np.cosh(x),)


@kernel
def cosh(x: Array) -> Result:
    """y = cosh(x)

    ∂L/∂x = g · sinh(x)
    """
    return np.cosh(x), (lambda g: g * np.sinh(x),)


@kernel
def arcsinh(x: Array) -> Result:
    """y = arcsinh(x)

    ∂L/∂x = g / √(x² + 1)
    """
    return np.arcsinh(x), (lambda g: g / np.sqrt(x * x + 1),)


@kernel
def arccosh(x: Array) -> Result:
    """y = arccosh(x)

    ∂L/∂x = g / √(x² - 1)
    """
    return np.arccosh(x), (lambda g: g / np.sqrt(x * x - 1),)


@kernel
def arctanh(x: Array) -> Result:
    """y = arctanh(x)

    ∂L/∂x = g / (1 - x²)
    """
    return np.arctanh(x), (lambda g: g / (1 - x * x),)


@kernel
def gaussian_cdf(x: Array) -> Result:
    """y = Φ(x)

    ∂L/∂x = g · exp(-x² / 2) / √(2π)
    """
    return normal_cdf(x), (lambda g: g * np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi),)


@kernel
def arctan2(a: Array, b: Array) -> Result:
    """y = arctan2(a, b)

    ∂L/∂a = g · b / (a² + b²)
    ∂L/∂b = -g · a / (a² + b²)
    """
    square = a * a + b * b + ((a == 0) & (b == 0))  # the origin gets slope 0
    return np.arctan2(a, b), (lambda g: g * b / square, lambda g: -g * a / square)


@kernel
@shape_only
def copy(x: Array, *, dtype: Any) -> Result:
    """y = x

    ∂L/∂x = g

    The result has new memory, of the given dtype. The engine casts the gradient back.
    """
    return x.astype(dtype), (lambda g: g,)


@kernel
@shape_only
def staircase(*x: Array, function: Callable[..., Array]) -> Result:
    """y = function(x)

    ∂L/∂x = 0

    For a function that is flat between its steps, such as round.
    """
    return function(*x), [lambda g: np.zeros_like(g)] * len(x)


@kernel
def no_gradient(*x: Array, function: Callable[..., Array], **options: Any) -> Result:
    """y = function(x)

    For a function that ends the graph, such as a comparison or argmax.
    """
    return function(*x, **options), ()
