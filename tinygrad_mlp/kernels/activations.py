"""The nonlinear functions between layers."""

import math

import numpy as np

from .primitives import logistic, masked, normal_cdf, total
from .registry import Array, Result, kernel
from .shortcuts import peak, positive_part


@kernel
def relu(x: Array) -> Result:
    """y = max(x, 0)"""
    y = positive_part(x)
    return y, (lambda g: masked(g, y != 0),)


@kernel
def sigmoid(x: Array) -> Result:
    """y = 1 / (1 + e⁻ˣ)"""
    y = logistic(x)
    return y, (lambda g: g * (1 - y) * y,)


@kernel
def tanh(x: Array) -> Result:
    """y = tanh x"""
    y = np.tanh(x)
    return y, (lambda g: g * (1 - y * y),)


@kernel
def leaky_relu(x: Array, slope: Array) -> Result:
    """y = x above 0, and slope · x below."""
    above = (x > 0).astype(x.dtype)
    factor = (1 - above) * slope
    factor += above
    return x * factor, (lambda g: g * factor, lambda g: g * (x * (1 - above)))


@kernel
def elu(x: Array, alpha: float) -> Result:
    """y = x above 0, and α (eˣ - 1) below."""
    above = x > 0
    below = masked(x, ~(x >= 0))
    y = np.expm1(below)
    y *= alpha
    y += masked(x, above)
    return y, (lambda g: g * (masked(alpha * np.exp(below), ~above) + above),)


@kernel
def gelu(x: Array) -> Result:
    """y = x Φ(x), where Φ is the normal distribution function."""
    cdf = normal_cdf(x)
    return x * cdf, (lambda g: g * (cdf + x * np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)),)


@kernel
def silu(x: Array) -> Result:
    """y = x sigmoid(x)"""
    gate = logistic(x)
    return x * gate, (lambda g: g * gate * (1 + x * (1 - gate)),)


@kernel
def softplus(x: Array, beta: float, threshold: float) -> Result:
    """y = ln(1 + exp(β x)) / β, without overflow. Past the threshold it is simply x."""
    z = x * beta
    curved = ~(z > threshold)
    y = positive_part(z) + masked(np.log1p(np.exp(-np.abs(z))), curved)
    return y / beta, (lambda g: g * (masked(logistic(z), curved) + ~curved),)


@kernel
def softmax(x: Array, *, axis: int) -> Result:
    """yᵢ = exp(xᵢ) / Σ exp(x). Taking the largest x off first changes nothing but the overflow."""
    y = np.exp(x - peak(x, axis))
    y /= total(y, axis, keepdims=True)
    return y, (lambda g: y * (g - total(g * y, axis, keepdims=True)),)


@kernel
def log_softmax(x: Array, *, axis: int) -> Result:
    """yᵢ = xᵢ - ln Σ exp(x)"""
    y = x - peak(x, axis)
    y -= np.log(total(np.exp(y), axis, keepdims=True))
    return y, (lambda g: g - np.exp(y) * total(g, axis, keepdims=True),)


@kernel
def dropout(x: Array, keep: Array, scale: float) -> Result:
    """y = x · keep · scale, for a random mask and scale = 1 / (1 - p), which keeps the mean."""
    factor = keep.astype(x.dtype)
    factor *= scale
    return x * factor, (lambda g: g * factor,)
