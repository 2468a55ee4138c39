"""Special functions, which probability distributions are made of."""

import math

import numpy as np

from . import primitives
from .registry import Array, Result, kernel


@kernel
def erf(x: Array) -> Result:
    """y = erf(x)

    ∂L/∂x = g · exp(-x²) · 2 / √π
    """
    return primitives.erf(x), (lambda g: g * np.exp(-x * x) * (2 / math.sqrt(math.pi)),)


@kernel
def erfinv(x: Array) -> Result:
    """y = erfinv(x)

    ∂L/∂x = g · exp(y²) · √π / 2
    """
    y = primitives.erfinv(x)
    return y, (lambda g: g * np.exp(y * y) * (math.sqrt(math.pi) / 2),)


@kernel
def log_gamma(x: Array, *, order: int) -> Result:
    """y = log_gamma(x, order)

    ∂L/∂x = g · log_gamma(x, order + 1)

    Order 0 is ln |Γ(x)|, and each higher order is the derivative of the one before.
    """
    y = primitives.log_gamma(x, order=order)
    return y, (lambda g: g * primitives.log_gamma(x, order=order + 1),)


@kernel
def logaddexp(a: Array, b: Array) -> Result:
    """y = ln(exp(a) + exp(b))

    ∂L/∂a = g · sigmoid(a - b)
    ∂L/∂b = g · sigmoid(b - a)
    """
    return np.logaddexp(a, b), (
        lambda g: g * primitives.logistic(a - b),
        lambda g: g * primitives.logistic(b - a),
    )
