"""Losses, and the checks that catch the usual mistakes with them."""

import math
from itertools import zip_longest
from typing import Any

import numpy as np

from ...core.apply import apply
from ...core.errors import ShapeError, warn_once
from ...core.operands import (
    constant,
    is_waiting,
    promote,
    require_floats,
    require_tensor,
    widened,
    within,
)
from ...core.tensor import Tensor
from ...engine.node import Node
from ...kernels import activations, elementwise, indexing, losses, shapes
from ...kernels.registry import Array, Kernel, Shape
from .activations import logsigmoid

FLAT_BELOW = 1e-12  # a probability from which binary cross-entropy's gradient is lost
_REARRANGING = {shapes.reshape, shapes.transpose, indexing.select, elementwise.copy}
MANY_CLASSES = 1024  # past this, a sum over them needs the more careful one of log_softmax


def _check(name: str, input: Tensor, target: Tensor, reduction: str) -> None:
    if not (isinstance(input, Tensor) and isinstance(target, Tensor)):
        require_tensor(input, name)
        require_tensor(target, f"The target of {name}")
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")


def choose_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """Older programs say "sum" with size_average=False, and "none" with reduce=False."""
    if size_average is None and reduce is None:
        return reduction
    if not (isinstance(size_average, int | None) and isinstance(reduce, int | None)):
        raise TypeError(
            "size_average and reduce take True or False. Give a loss its options by name, as in "
            "`criterion = nn.MSELoss(reduction='sum')`, then call `criterion(output, target)`."
        )
    return "none" if reduce == 0 else "sum" if size_average == 0 else "mean"


def _reduce(each: Tensor, reduction: str) -> Tensor:
    return each.mean() if reduction == "mean" else each.sum() if reduction == "sum" else each


def _made_by(x: Tensor) -> Kernel | None:
    """The operation that gave x its values, looking past reshapes."""
    node: Any = x._node
    while type(node) is Node and node.kernel in _REARRANGING:
        node = node.operands[0]
    return node.kernel if type(node) is Node else None


def _class_rows(name: str, input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The input as (samples, classes), with one label for each row."""
    shape, given = input._array.shape, target._array.shape
    if target._array.dtype.kind not in "iu":
        raise RuntimeError(
            f"{name} needs integer class labels, but got {target.dtype} of shape {given}. Convert "
            "them with `.long()`."
        )
    if len(shape) == 2 and given == (shape[0],):
        return input, target
    if len(shape) == 1 and given in ((), (1,)):
        return input.unsqueeze(0), target.reshape(1)
    if len(shape) > 2 and given == (shape[0], *shape[2:]):
        rows = input.permute(0, *range(2, len(shape)), 1).reshape(-1, shape[1])
        return rows, target.reshape(-1)
    fix = "Make one-hot targets floats." if given == shape else "Flatten a column of labels."
    raise ShapeError(
        f"{name} needs one label for each row of its input, but the input has shape {shape} and "
        f"the labels {given}. {fix}"
    )


def _check_classes(name: str, input: Tensor, weight: Tensor | None) -> int:
    shape = require_floats(name, input)._array.shape
    classes = shape[len(shape) > 1] if shape else 1
    if classes < 2:
        raise ShapeError(
            f"{name} needs a column for each class, but got shape {shape}. Over one column the "
            "loss is always 0. For two classes, use two outputs, or BCEWithLogitsLoss."
        )
    if weight is not None:
        require_tensor(weight, f"The weight of {name}")
        if weight.shape != (classes,):
            raise ShapeError(f"{name} needs {classes} class weights, not {tuple(weight.shape)}.")
    return classes


def _smoothed(rows: Array, labels: Array, smoothing: float) -> Array:
    one_hot = (labels[:, None] == np.arange(rows.shape[1])).astype(rows.dtype)
    return one_hot * (1 - smoothing) + smoothing / rows.shape[1]  # type: ignore[no-any-return]


def _label_loss(
    name: str,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float = 0.0,
) -> Tensor:
    classes = _check_classes(name, input, weight)
    rows, labels = _class_rows(name, input, target)
    takes_logits = name == "cross_entropy"
    may_ignore = 0 <= ignore_index < classes or is_waiting(labels)
    plain = weight is None and not may_ignore and within(labels, 0, classes - 1)
    if plain and takes_logits and reduction == "mean" and classes <= MANY_CLASSES:
        if smoothing:
            return apply(
                losses.soft_cross_entropy, rows, constant(_smoothed, rows, labels, smoothing)
            )
        return apply(losses.cross_entropy, rows, labels)
    rows = widened(rows).log_softmax(1) if takes_logits else widened(rows)
    if plain and not smoothing:
        loss = apply(losses.nll, rows, labels, reduction=reduction).type_as(input)
        return loss.reshape(target.shape) if reduction == "none" and input.ndim != 2 else loss

    labels = labels.long()
    ignored = labels == ignore_index
    labels = labels.masked_fill(ignored, 0)
    if not within(labels, 0, classes - 1):
        bad = labels[(labels < 0) | (labels >= classes)][0]
        raise IndexError(
            f"Target {int(bad)} is out of bounds: with {classes} outputs, labels run from 0 to "
            f"{classes - 1}. Count labels from 0, and give the last layer an output for each class."
        )
    weight = rows.new_ones(classes) if weight is None else weight.type_as(rows)
    weights = weight[labels].masked_fill(ignored, 0)
    each = apply(losses.nll, rows, labels, reduction="none") * weights
    if smoothing:
        each = (1 - smoothing) * each - smoothing * (rows * weight).mean(1)
    each = each.masked_fill(ignored, 0)
    if reduction == "none":
        return each.reshape(target.shape).type_as(input)
    return (each.sum() / weights.sum() if reduction == "mean" else each.sum()).type_as(input)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """-ln softmax(input)[target], for raw scores and either class labels or probabilities."""
    name = "cross_entropy"
    if size_average is not None or reduce is not None:
        reduction = choose_reduction(size_average, reduce, reduction)
    _check(name, input, target, reduction)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing lies between 0 and 1, but got {label_smoothing}.")
    if _made_by(input) is activations.softmax:
        warn_once(
            "cross_entropy applies softmax itself, and its input has been through softmax already, "
            "so the model will learn slowly. Remove the model's last softmax."
        )
    if target._array.dtype.kind != "f" or target._array.shape != input._array.shape:
        return _label_loss(
            name, input, target, weight, ignore_index, reduction, float(label_smoothing)
        )

    classes, dim = _check_classes(name, input, weight), int(input.ndim > 1)
    if ignore_index >= 0:
        raise RuntimeError("ignore_index works with class labels, not with probabilities.")
    if not within(target, 0, math.inf):
        raise ValueError(
            "cross_entropy takes float targets as class probabilities, but some are negative or "
            "NaN. Pass class labels as integers, or for regression use mse_loss."
        )
    if label_smoothing:
        target = target * (1 - label_smoothing) + label_smoothing / classes
    if weight is not None:
        target = target * weight.reshape(-1, *[1] * (input.ndim - 2))
    if input.ndim == 2 and reduction == "mean" and classes <= MANY_CLASSES:
        return apply(losses.soft_cross_entropy, *promote(input, target))
    input, target = promote(input, target)
    return -_reduce((widened(input).log_softmax(dim) * target).sum(dim), reduction).type_as(input)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-input[target], for log-probabilities and class labels."""
    reduction = choose_reduction(size_average, reduce, reduction)
    _check("nll_loss", input, target, reduction)
    if _made_by(input) in (activations.softmax, activations.sigmoid):
        warn_once(
            "nll_loss needs log-probabilities, but its input is probabilities. End the model with "
            "log_softmax, or give raw scores to cross_entropy."
        )
    return _label_loss("nll_loss", input, target, weight, ignore_index, reduction)


def _pair(name: str, input: Tensor, target: Tensor, reduction: str) -> tuple[Tensor, ...]:
    """A prediction and its target, in one dtype and with one target for each prediction."""
    _check(name, input, target, reduction)
    if input._array.shape != target._array.shape:
        _check_broadcast(name, input._array.shape, target._array.shape)
    return promote(input, target, to_float=True)


def _check_broadcast(name: str, input: Shape, target: Shape) -> None:
    """Stretching both sides, as (n, 1) against (n,), compares every sample with every target."""
    pairs = list(zip_longest(input[::-1], target[::-1], fillvalue=1))[::-1]
    stretches_input = any(a != b and b != 1 for a, b in pairs)
    stretches_target = any(a != b and a != 1 for a, b in pairs)
    found = f"{name} got an input of shape {input} and a target of shape {target}."
    fix = "Give both one shape, as with `target.view_as(input)` or `input.squeeze(1)`."
    if (stretches_input and stretches_target) or name.startswith("binary"):
        raise ShapeError(f"{found} Each prediction needs a target of its own. {fix}")
    # One number or one row for all samples is surely meant, unless the row could be a column.
    one_for_all = math.prod(target) == 1 or (
        all(a == b for a, b in pairs[1:]) and (len(target) == len(input) or target[:1] != input[:1])
    )
    if stretches_input or (stretches_target and not one_for_all):
        warn_once(
            f"{found} The smaller is repeated to fit. If that is meant, say so with expand_as."
        )


def _regression_loss(
    name: str,
    kernel: Kernel,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: str,
    *numbers: float,
) -> Tensor:
    pair = _pair(name, input, target, reduction)
    if weight is None:
        return apply(kernel, *pair, *numbers, reduction=reduction)
    each = _weighted(apply(kernel, *map(widened, pair), *numbers, reduction="none"), weight)
    if reduction == "mean" and kernel is not losses.huber:  # as PyTorch has it
        return (each.sum() / weight.type_as(each).expand_as(each).sum()).type_as(pair[0])
    return _reduce(each, reduction).type_as(pair[0])


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """(input - target)²"""
    reduction = choose_reduction(size_average, reduce, reduction)
    return _regression_loss("mse_loss", losses.mse, input, target, weight, reduction)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """|input - target|"""
    reduction = choose_reduction(size_average, reduce, reduction)
    return _regression_loss("l1_loss", losses.l1, input, target, weight, reduction)


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared error up to delta, and a straight line beyond."""
    if delta <= 0:
        raise ValueError(f"huber_loss needs a delta above 0, but got {delta}.")
    numbers = float(delta), 1.0
    return _regression_loss("huber_loss", losses.huber, input, target, weight, reduction, *numbers)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """huber_loss divided by beta, so that its far slope is 1."""
    if beta < 0:
        raise ValueError(f"smooth_l1_loss needs a beta of at least 0, but got {beta}.")
    reduction = choose_reduction(size_average, reduce, reduction)
    pair = _pair("smooth_l1_loss", input, target, reduction)
    if beta == 0:
        return apply(losses.l1, *pair, reduction=reduction)
    return apply(losses.huber, *pair, float(beta), 1 / float(beta), reduction=reduction)


def _binary_pair(name: str, input: Tensor, target: Tensor, reduction: str) -> tuple[Tensor, ...]:
    input, target = _pair(name, input, target, reduction)
    if not within(target, 0, 1):
        raise ValueError(
            f"{name} needs targets between 0 and 1, but they run from {float(target.min()):g} to "
            f"{float(target.max()):g}. Map labels of -1 and 1 with (y + 1) / 2; for more than two "
            "classes use cross_entropy."
        )
    return input, target


def _weighted(each: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return each
    require_tensor(weight, "The weight of a loss")
    weighted = each * weight.type_as(each)
    if weighted._array.shape != each._array.shape:
        raise ShapeError(
            f"Weights of shape {weight._array.shape} would stretch losses of shape "
            f"{each._array.shape}. Reshape the weights to match."
        )
    return weighted


def _check_probabilities(p: Tensor, target: Tensor) -> None:
    if not within(p, 0, 1):
        raise RuntimeError(
            "binary_cross_entropy needs probabilities between 0 and 1, but got values outside, or "
            "NaN. For raw scores use BCEWithLogitsLoss."
        )
    if _made_by(p) is activations.sigmoid and not is_waiting(p):
        stuck = ((p == 1) & (target < 1)) | ((p < FLAT_BELOW) & (target > 0))
        if not within(stuck, 0, 0):
            warn_once(
                "A sigmoid has saturated on a wrong prediction, so BCELoss gives that sample no "
                "gradient, and it cannot be corrected. Remove the model's last sigmoid, and use "
                "BCEWithLogitsLoss."
            )


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-target ln p - (1 - target) ln(1 - p), for probabilities p."""
    reduction = choose_reduction(size_average, reduce, reduction)
    input, target = _binary_pair("binary_cross_entropy", input, target, reduction)
    if is_waiting(input) or not within(input, FLAT_BELOW, 1 - 2**-53):
        _check_probabilities(input, target)
    if weight is None:
        return apply(losses.binary_cross_entropy, input, target, reduction=reduction)
    each = apply(losses.binary_cross_entropy, input, target, reduction="none")
    return _reduce(_weighted(each, weight), reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """binary_cross_entropy of sigmoid(input). pos_weight scales the positives' part."""
    kernel = losses.binary_cross_entropy_with_logits
    reduction = choose_reduction(size_average, reduce, reduction)
    logits, target = _binary_pair(kernel.__name__, input, target, reduction)
    if _made_by(input) is activations.sigmoid:
        warn_once(
            "BCEWithLogitsLoss applies sigmoid itself, and its input has been through sigmoid "
            "already, so it can never predict below 0.5. Remove the model's last sigmoid."
        )
    if weight is None and pos_weight is None:
        return apply(kernel, logits, target, reduction=reduction)
    if pos_weight is None:
        each = apply(kernel, logits, target, reduction="none")
    else:
        positives = _weighted(target * logsigmoid(logits), pos_weight)
        each = (target - 1) * logsigmoid(-logits) - positives
    return _reduce(_weighted(each, weight), reduction)
