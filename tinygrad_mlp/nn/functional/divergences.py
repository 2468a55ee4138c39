"""Losses between distributions, and between embeddings."""

import math

from ...core.errors import ShapeError, warn_once
from ...core.operands import require_tensor, within
from ...core.tensor import Tensor
from ...kernels import activations
from .losses import _check, _made_by, _pair, _reduce, choose_reduction
from .vectors import at_least, pairwise_distance


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """target · (ln target - input), for log-probabilities. "batchmean" gives a sample's KL."""
    reduction = choose_reduction(size_average, reduce, reduction)
    per_sample, reduction = reduction == "batchmean", reduction.replace("batchmean", "sum")
    log_q, p = _pair("kl_div", input, target, reduction)
    if _made_by(input) is activations.softmax:
        warn_once("kl_div needs log-probabilities first, but got probabilities. Use log_softmax.")
    loss = _reduce(p.exp() * (p - log_q) if log_target else p.xlogy(p) - p * log_q, reduction)
    return loss / len(input) if per_sample and input.ndim else loss


def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """(ln var + (input - target)² / var) / 2. `full` adds the constant ln(2π) / 2."""
    input, target = _pair("gaussian_nll_loss", input, target, reduction)
    var = input.new_full(input.shape, var) if isinstance(var, int | float) else var
    require_tensor(var, "The var of gaussian_nll_loss")
    if not within(var < 0, 0, 0):
        raise ValueError("gaussian_nll_loss got a negative variance. Pass it through softplus.")
    if var.shape != input.shape and var.shape == input.shape[:-1]:
        var = var.unsqueeze(-1)
    if var.ndim != input.ndim or any(n not in (1, input.size(i)) for i, n in enumerate(var.shape)):
        raise ShapeError(
            f"gaussian_nll_loss needs a variance for each element or each row of {input.shape}, "
            f"but got {var.shape}."
        )
    var = at_least(var, eps)
    each = (var.log() + (input - target) ** 2 / var) / 2
    return _reduce(each + math.log(2 * math.pi) / 2 if full else each, reduction)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """How far the negative falls short of being a margin further from the anchor."""
    reduction = choose_reduction(size_average, reduce, reduction)
    _check("triplet_margin_loss", anchor, positive, reduction)
    near, far = [pairwise_distance(anchor, x, p, eps) for x in (positive, negative)]
    if swap:
        far = far.minimum(pairwise_distance(positive, negative, p, eps))
    return _reduce((margin + near - far).clamp_min(0), reduction)
