"""Losses. Each computes one loss for each sample, then takes their "mean", "sum" or "none"."""

import numpy as np

from .primitives import logistic, scattered, total
from .registry import Array, Result, kernel
from .shortcuts import clipped, one_hot, peak, pick, positive_part, sum_rows


def _reduce(losses: Array, reduction: str) -> tuple[Array, int]:
    """The reduced loss, and the number that each sample's loss was divided by."""
    if reduction == "none":
        return losses, 1
    n = losses.size if reduction == "mean" else 1
    return total(losses, None) / n, n


def _column(g: Array) -> Array:
    """One gradient for all samples, or one for each, in a shape that multiplies their rows."""
    return g[:, None] if g.ndim else g


@kernel
def cross_entropy(logits: Array, labels: Array, *, reduction: str) -> Result:
    """y = -ln softmax(logits)[label], for logits of shape (batch, classes)."""
    z = logits - peak(logits, 1)  # changes nothing, but that exp cannot overflow
    exps = np.exp(z)
    sums = sum_rows(exps.T)
    y, n = _reduce(np.log(sums) - pick(z, labels), reduction)
    return y, (lambda g: (exps / sums[:, None] - one_hot(exps, labels)) * _column(g / n),)


@kernel
def soft_cross_entropy(logits: Array, target: Array, *, reduction: str) -> Result:
    """y = -Σ target · ln softmax(logits), for two arrays of shape (batch, classes)."""
    z = logits - peak(logits, 1)
    exps = np.exp(z)
    sums = sum_rows(exps.T)
    surprise = np.log(sums)[:, None] - z
    y, n = _reduce(sum_rows((target * surprise).T), reduction)
    return y, (
        lambda g: (exps * (sum_rows(target.T) / sums)[:, None] - target) * _column(g / n),
        lambda g: surprise * _column(g / n),
    )


@kernel
def nll(log_probabilities: Array, labels: Array, *, reduction: str) -> Result:
    """y = -log_probabilities[label], for an input of shape (batch, classes)."""
    shape = log_probabilities.shape
    y, n = _reduce(-pick(log_probabilities, labels), reduction)
    return y, (lambda g: scattered(-g / n, (np.arange(shape[0]), labels), shape),)


@kernel
def mse(x: Array, target: Array, *, reduction: str) -> Result:
    """y = (x - target)²"""
    error = x - target
    y, n = _reduce(error * error, reduction)
    return y, (lambda g: error * (g * 2 / n), lambda g: error * (g * -2 / n))


@kernel
def l1(x: Array, target: Array, *, reduction: str) -> Result:
    """y = |x - target|"""
    error = x - target
    y, n = _reduce(np.abs(error), reduction)
    return y, (lambda g: np.sign(error) * (g / n), lambda g: np.sign(error) * (-g / n))


@kernel
def huber(x: Array, target: Array, delta: float, scale: float, *, reduction: str) -> Result:
    """y = scale · (x - target)² / 2 within delta of the target, and a straight line beyond."""
    error = x - target
    slope = clipped(error, delta)
    y, n = _reduce(slope * (error - 0.5 * slope), reduction)
    return y * scale, (lambda g: slope * (g * scale / n), lambda g: slope * (-g * scale / n))


@kernel
def binary_cross_entropy(p: Array, target: Array, *, reduction: str) -> Result:
    """y = -target ln p - (1 - target) ln(1 - p), with each logarithm kept above -100."""
    log_p, log_q = np.maximum(np.log(p), -100), np.maximum(np.log1p(-p), -100)
    y, n = _reduce((target - 1) * log_q - target * log_p, reduction)
    return y, (
        lambda g: (p - target) / np.maximum(p * (1 - p), 1e-12) * (g / n),
        lambda g: (log_q - log_p) * (g / n),
    )


@kernel
def binary_cross_entropy_with_logits(x: Array, target: Array, *, reduction: str) -> Result:
    """y = ln(1 + eˣ) - target · x: binary cross-entropy of sigmoid(x), without overflow."""
    losses = positive_part(x) - target * x + np.log1p(np.exp(-np.abs(x)))
    y, n = _reduce(losses, reduction)
    return y, (lambda g: (logistic(x) - target) * (g / n), lambda g: x * (-g / n))
