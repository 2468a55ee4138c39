"""Functions of one array, applied to each element."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .primitives import normal_cdf
from .registry import Array, Result, kernel, shape_only


@kernel
@shape_only
def negative(x: Array) -> Result:
    """y = -x"""
    return -x, (lambda g: -g,)


@kernel
def exp(x: Array) -> Result:
    """y = eˣ"""
    y = np.exp(x)
    return y, (lambda g: g * y,)


@kernel
def expm1(x: Array) -> Result:
    """y = eˣ - 1"""
    return np.expm1(x), (lambda g: g * np.exp(x),)


@kernel
def log(x: Array) -> Result:
    """y = ln x"""
    return np.log(x), (lambda g: g / x,)


@kernel
def log1p(x: Array) -> Result:
    """y = ln(1 + x)"""
    return np.log1p(x), (lambda g: g / (1 + x),)


@kernel
def log10(x: Array) -> Result:
    """y = log₁₀ x"""
    return np.log10(x), (lambda g: g / (x * math.log(10)),)


@kernel
def sqrt(x: Array) -> Result:
    """y = √x"""
    y = np.sqrt(x)
    return y, (lambda g: g / (2 * y),)


@kernel
def absolute(x: Array) -> Result:
    """y = |x|"""
    return np.abs(x), (lambda g: g * np.sign(x),)


@kernel
def sin(x: Array) -> Result:
    """y = sin x"""
    return np.sin(x), (lambda g: g * np.cos(x),)


@kernel
def cos(x: Array) -> Result:
    """y = cos x"""
    return np.cos(x), (lambda g: -g * np.sin(x),)


@kernel
def sinh(x: Array) -> Result:
    """y = sinh x"""
    return np.sinh(x), (lambda g: g * np.cosh(x),)


@kernel
def cosh(x: Array) -> Result:
    """y = cosh x"""
    return np.cosh(x), (lambda g: g * np.sinh(x),)


@kernel
def gaussian_cdf(x: Array) -> Result:
    """y = Φ(x), whose slope is the bell curve."""
    return normal_cdf(x), (lambda g: g * np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi),)


@kernel
@shape_only
def copy(x: Array, *, dtype: Any) -> Result:
    """y = x, in new memory of the given dtype. The engine casts the gradient back."""
    return x.astype(dtype), (lambda g: g,)


@kernel
@shape_only
def staircase(*operands: Array, function: Callable[..., Array]) -> Result:
    """y = function(x) for a function that is flat between its steps, such as round."""
    return function(*operands), [lambda g: np.zeros_like(g)] * len(operands)


@kernel
def no_gradient(*operands: Array, function: Callable[..., Array], **options: Any) -> Result:
    """y = function(x) for a function that ends the graph, such as a comparison or argmax."""
    return function(*operands, **options), ()
