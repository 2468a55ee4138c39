"""The nonlinear functions between layers."""

import math

import numpy as np

from .primitives import logistic, normal_cdf
from .registry import Array, Result, kernel
from .safeguards import masked, total


@kernel
def relu(x: Array) -> Result:
    """y = max(x, 0)

    ∂L/∂x = g · (x > 0)
    """
    y = np.maximum(x, 0)
    return y, (lambda g: masked(g, y != 0),)


@kernel
def sigmoid(x: Array) -> Result:
    """y = 1 / (1 + exp(-x))

    ∂L/∂x = g · (1 - y) · y
    """
    y = 1 / (1 + np.exp(-x))
    return y, (lambda g: g * (1 - y) * y,)


@kernel
def tanh(x: Array) -> Result:
    """y = tanh(x)

    ∂L/∂x = g · (1 - y²)
    """
    y = np.tanh(x)
    return y, (lambda g: g * (1 - y * y),)


@kernel
def leaky_relu(x: Array, slope: Array) -> Result:
    """y = x · factor

    where factor = 1 if x > 0 else slope
    ∂L/∂x = g · factor
    ∂L/∂slope = g · min(x, 0)
    """
    above = (x > 0).astype(x.dtype)
    factor = above + (1 - above) * slope
    return x * factor, (lambda g: g * factor, lambda g: g * (x * (1 - above)))


@kernel
def elu(x: Array, alpha: float) -> Result:
    """y = x if x > 0 else alpha · (exp(x) - 1)

    ∂L/∂x = g · (1 if x > 0 else alpha · exp(x))
    """
    above = x > 0
    below = masked(x, ~(x >= 0))
    y = masked(x, above) + alpha * np.expm1(below)
    return y, (lambda g: g * (masked(alpha * np.exp(below), ~above) + above),)


@kernel
def gelu(x: Array) -> Result:
    """y = x · cdf

    where cdf = Φ(x)
    ∂L/∂x = g · (cdf + x · exp(-x² / 2) / √(2π))

    Φ is the normal distribution function.
    """
    cdf = normal_cdf(x)
    return x * cdf, (lambda g: g * (cdf + x * np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)),)


@kernel
def silu(x: Array) -> Result:
    """y = x · gate

    where gate = sigmoid(x)
    ∂L/∂x = g · gate · (1 + x · (1 - gate))
    """
    gate = logistic(x)
    return x * gate, (lambda g: g * gate * (1 + x * (1 - gate)),)


@kernel
def softplus(x: Array, beta: float, threshold: float) -> Result:
    """y = ln(1 + exp(z)) / beta

    where z = beta · x
    ∂L/∂x = g · sigmoid(z)

    Once z passes the threshold, y is simply x.
    """
    z = x * beta
    curved = ~(z > threshold)
    y = np.maximum(z, 0) + masked(np.log1p(np.exp(-np.abs(z))), curved)
    return y / beta, (lambda g: g * (masked(logistic(z), curved) + ~curved),)


@kernel
def softmax(x: Array, *, axis: int) -> Result:
    """y = exp(x) / Σ exp(x)

    ∂L/∂x = y · (g - Σ (g · y))
    """
    y = np.exp(x - x.max(axis, keepdims=True))  # the shift changes nothing but the overflow
    y /= total(y, (axis,), keepdims=True)
    return y, (lambda g: y * (g - total(g * y, (axis,), keepdims=True)),)


@kernel
def log_softmax(x: Array, *, axis: int) -> Result:
    """y = x - ln(Σ exp(x))

    ∂L/∂x = g - exp(y) · Σ g
    """
    y = x - x.max(axis, keepdims=True)
    y -= np.log(total(np.exp(y), (axis,), keepdims=True))
    return y, (lambda g: g - np.exp(y) * total(g, (axis,), keepdims=True),)


@kernel
def dropout(x: Array, keep: Array, scale: float) -> Result:
    """y = x · keep · scale

    ∂L/∂x = g · keep · scale

    `keep` is a random mask, and scale = 1 / (1 - p) keeps the mean as it was.
    """
    factor = keep.astype(x.dtype)
    factor *= scale
    return x * factor, (lambda g: g * factor,)
