"""Losses. Each computes one loss for each sample, then takes their "mean", "sum" or "none"."""

import numpy as np

from .primitives import largest, logistic, masked, positive_part, sum_rows, total
from .registry import Array, Result, kernel


def _reduce(losses: Array, reduction: str) -> tuple[Array, int]:
    """The reduced loss, and the number that each sample's loss was divided by."""
    if reduction == "none":
        return losses, 1
    n = losses.size if reduction == "mean" else 1
    return total(losses, None) / n, n


@kernel
def cross_entropy(logits: Array, labels: Array, *, reduction: str) -> Result:
    """y = -ln softmax(logits)[label], for logits of shape (batch, classes)."""
    z = logits.T.copy()  # one row a class: NumPy is quick along long rows and slow along short
    z -= largest(z, 0)
    exps = np.exp(z)
    sums = sum_rows(exps)
    one_hot = np.arange(len(z))[:, None] == labels
    y, n = _reduce(np.log(sums) - sum_rows(masked(z, one_hot)), reduction)
    return y, (lambda g: ((exps / sums - one_hot) * (g / n)).T,)


@kernel
def nll(log_probabilities: Array, labels: Array, *, reduction: str) -> Result:
    """y = -log_probabilities[label], for an input of shape (batch, classes)."""
    one_hot = labels[:, None] == np.arange(log_probabilities.shape[1])
    y, n = _reduce(-total(masked(log_probabilities, one_hot), 1), reduction)
    return y, (lambda g: masked((-g / n).reshape(-1, 1), one_hot),)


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
    slope = np.where(np.abs(error) < delta, error, np.sign(error) * delta)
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
