"""Losses. Most compute one for each sample, and then take their "mean", "sum" or "none"."""

import numpy as np

from .primitives import logistic
from .registry import Array, Result, kernel
from .safeguards import masked


@kernel
def cross_entropy(logits: Array, labels: Array) -> Result:
    """y = mean(-ln(p[labels]))

    where p = softmax(logits)
    where one_hot = 1 in each label's column, and 0 elsewhere
    where n = the number of samples
    ∂L/∂logits = g · (p - one_hot) / n
    """
    n, classes = logits.shape
    one_hot = labels[:, None] == np.arange(classes)
    z = logits - logits.max(axis=1, keepdims=True)  # changes nothing, but exp cannot overflow
    log_p = z - np.log(np.exp(z).sum(axis=1, keepdims=True))
    p = np.exp(log_p)
    y = -masked(log_p, one_hot).sum() / n
    return y, (lambda g: (p - one_hot) * (g / n),)


@kernel
def soft_cross_entropy(logits: Array, target: Array) -> Result:
    """y = mean(-Σ (target · ln(p)))

    where p = softmax(logits)
    where n = the number of samples
    ∂L/∂logits = g · (p · Σ target - target) / n
    ∂L/∂target = -g · ln(p) / n
    """
    n = len(logits)
    z = logits - logits.max(axis=1, keepdims=True)
    exps = np.exp(z)
    sums = exps.sum(axis=1, keepdims=True)
    p, surprise = exps / sums, np.log(sums) - z
    return (target * surprise).sum() / n, (
        lambda g: (p * target.sum(axis=1, keepdims=True) - target) * (g / n),
        lambda g: surprise * (g / n),
    )


def _reduce(losses: Array, reduction: str) -> tuple[Array, int]:
    """The reduced loss, and the number that each sample's loss was divided by."""
    if reduction == "none":
        return losses, 1
    n = losses.size if reduction == "mean" else 1
    return losses.sum() / n, n


@kernel
def nll(log_p: Array, labels: Array, *, reduction: str) -> Result:
    """y = Σ -log_p[labels] / n

    where one_hot = 1 in each label's column, and 0 elsewhere
    where n = the number of samples for a mean, and else 1
    ∂L/∂log_p = -g · one_hot / n
    """
    one_hot = labels[:, None] == np.arange(log_p.shape[1])
    y, n = _reduce(-masked(log_p, one_hot).sum(axis=1), reduction)
    return y, (lambda g: masked(-g[..., None] / n, one_hot),)


@kernel
def mse(x: Array, target: Array, *, reduction: str) -> Result:
    """y = Σ error² / n

    where error = x - target
    where n = the number of terms for a mean, and else 1
    ∂L/∂x = g · 2 · error / n
    ∂L/∂target = -g · 2 · error / n
    """
    error = x - target
    y, n = _reduce(error * error, reduction)
    return y, (lambda g: error * (g * 2 / n), lambda g: error * (g * -2 / n))


@kernel
def l1(x: Array, target: Array, *, reduction: str) -> Result:
    """y = Σ |error| / n

    where error = x - target
    where n = the number of terms for a mean, and else 1
    ∂L/∂x = g · sign(error) / n
    ∂L/∂target = -g · sign(error) / n
    """
    error = x - target
    y, n = _reduce(np.abs(error), reduction)
    return y, (lambda g: np.sign(error) * (g / n), lambda g: np.sign(error) * (-g / n))


@kernel
def huber(x: Array, target: Array, delta: float, scale: float, *, reduction: str) -> Result:
    """y = scale · Σ (slope · (error - slope / 2)) / n

    where error = x - target
    where slope = clip(error, -delta, delta)
    where n = the number of terms for a mean, and else 1
    ∂L/∂x = g · scale · slope / n
    ∂L/∂target = -g · scale · slope / n

    That is half the squared error within delta of the target, and a straight line beyond.
    """
    error = x - target
    slope = error.clip(-delta, delta)
    y, n = _reduce(slope * (error - 0.5 * slope), reduction)
    return y * scale, (lambda g: slope * (g * scale / n), lambda g: slope * (-g * scale / n))


@kernel
def binary_cross_entropy(p: Array, target: Array, *, reduction: str) -> Result:
    """y = -Σ (target · ln(p) + (1 - target) · ln(1 - p)) / n

    where n = the number of terms for a mean, and else 1
    ∂L/∂p = g · (p - target) / (p · (1 - p)) / n
    ∂L/∂target = g · (ln(1 - p) - ln(p)) / n

    Each logarithm is kept above -100.
    """
    log_p, log_q = np.maximum(np.log(p), -100), np.maximum(np.log1p(-p), -100)
    y, n = _reduce((target - 1) * log_q - target * log_p, reduction)
    return y, (
        lambda g: (p - target) / np.maximum(p * (1 - p), 1e-12) * (g / n),
        lambda g: (log_q - log_p) * (g / n),
    )


@kernel
def binary_cross_entropy_with_logits(x: Array, target: Array, *, reduction: str) -> Result:
    """y = Σ (ln(1 + exp(x)) - target · x) / n

    where n = the number of terms for a mean, and else 1
    ∂L/∂x = g · (sigmoid(x) - target) / n
    ∂L/∂target = -g · x / n

    That is the binary cross-entropy of sigmoid(x), without overflow.
    """
    losses = np.maximum(x, 0) - target * x + np.log1p(np.exp(-np.abs(x)))
    y, n = _reduce(losses, reduction)
    return y, (lambda g: (logistic(x) - target) * (g / n), lambda g: x * (-g / n))
