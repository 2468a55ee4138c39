"""Linear maps, embeddings, dropout and normalisation."""

import math
from collections.abc import Sequence

import numpy as np

from ...core import dims
from ...core.apply import apply
from ...core.creation import arange
from ...core.errors import ShapeError
from ...core.inplace import overwrite, update
from ...core.operands import require_floats, require_same_dtype, require_tensor, within
from ...core.random import default_generator, drawn
from ...core.tensor import Tensor
from ...kernels import activations, linalg, normalization

LONG_BATCH = 256  # rows: past this the bias's gradient needs the engine's more careful sum


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x Wᵀ + b, for x of shape (..., in), W of shape (out, in) and b of shape (out,)."""
    try:
        x, w = input._array, weight._array
    except AttributeError:
        require_tensor(input, "linear")
        require_tensor(weight, "The weight of linear")
        raise
    shape, dtype = x.shape, w.dtype
    if x.dtype is not dtype:
        require_same_dtype("linear", input, weight)
    if not shape or not w.ndim or shape[-1] != w.shape[-1]:
        raise ShapeError(
            f"linear got an input of shape {shape}, but its weight of shape {w.shape} needs the "
            "last lengths to be equal. Does in_features match the layer before, and are images "
            "flattened?"
        )
    if w.ndim != 2 or (bias is not None and bias._array.ndim != 1):
        product = input @ weight.t()
        return product if bias is None else product + bias
    if len(shape) > 2:
        rows = input.reshape(math.prod(shape[:-1]), shape[-1])
        return linear(rows, weight, bias).reshape(*shape[:-1], w.shape[0])
    kernel = linalg.linear if len(shape) == 2 else linalg.linear_of_vector
    if bias is None:
        return apply(kernel, input, weight)
    if bias._array.dtype is not dtype:
        require_same_dtype("linear", weight, bias)
    if shape[0] > LONG_BATCH and len(shape) == 2:
        return apply(kernel, input, weight) + bias
    return apply(kernel, input, weight, bias)


def require_indices(name: str, indices: Tensor, count: int) -> None:
    require_tensor(indices, name)
    if indices._array.dtype.kind != "i":
        raise RuntimeError(f"{name} needs integers, but got {indices.dtype}. Use `.long()`.")
    if not within(indices, 0, count - 1):
        raise IndexError(
            f"{name} takes indices from 0 to {count - 1}, but got some from {int(indices.min())} "
            f"to {int(indices.max())}."
        )


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of weight that the input names. The padding row gets no gradient."""
    require_indices("embedding", input, len(weight))
    rows = weight[input] if input.ndim else weight[input].clone()
    if padding_idx is None:
        return rows
    return rows.where((input != range(len(weight))[padding_idx]).unsqueeze(-1), rows.detach())


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """For each index, a row of zeros with a 1 in that place."""
    require_tensor(tensor, "one_hot")
    count = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    require_indices("one_hot", tensor, count)
    return tensor.unsqueeze(-1).eq(arange(count)).long()


def check_dropout_rate(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"A dropout probability lies between 0 and 1, but got {p}.")


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability p, and scale the rest so that the mean stays."""
    check_dropout_rate(p)
    require_tensor(input, "dropout")
    if not training or p == 0:
        return input
    shape = require_floats("dropout", input)._array.shape
    keep = drawn(shape, lambda size: np.asarray(default_generator.keep_mask(size, p)))
    scale = 1 / (1 - float(p)) if p < 1 else 0.0
    if inplace:
        return update(input, lambda x: apply(activations.dropout, x, keep, scale))
    return apply(activations.dropout, input, keep, scale)


def _check_features(name: str, x: Tensor, shape: tuple[int, ...], *given: Tensor | None) -> None:
    for tensor in given:
        if tensor is not None:
            require_same_dtype(name, x, tensor)
            if tensor._array.shape != shape:
                raise ShapeError(
                    f"{name} was made for features of shape {tensor._array.shape}, but an input of "
                    f"shape {x._array.shape} has {shape}."
                )


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each feature (dim 1): by the batch in training, else by the running values."""
    require_tensor(input, "batch_norm")
    shape = require_floats("batch_norm", input)._array.shape
    if len(shape) < 2:
        raise ShapeError(f"batch_norm needs (batch, features), not {shape}. Use `.unsqueeze(0)`.")
    _check_features("batch_norm", input, shape[1:2], running_mean, running_var, weight, bias)
    axes = (0, *range(2, len(shape)))

    def per_feature(tensor: Tensor | None, otherwise: float) -> Tensor | float:
        if tensor is None:
            return otherwise
        return tensor if len(shape) == 2 else tensor.reshape(-1, *[1] * (len(shape) - 2))

    scale, shift = per_feature(weight, 1.0), per_feature(bias, 0.0)
    if not training:
        if running_mean is None or running_var is None:
            raise RuntimeError("batch_norm needs running_mean and running_var outside training.")
        spread = (running_var + eps).sqrt()
        return (input - per_feature(running_mean, 0)) / per_feature(spread, 1) * scale + shift
    if input._array.size <= shape[1]:
        raise ValueError(
            f"Batch norm cannot train on one sample (shape {shape}), which has no variance. Call "
            "model.eval() to predict, or give the DataLoader drop_last=True."
        )
    if running_mean is not None and running_var is not None:
        for old, kernel in (
            (running_mean, normalization.running_mean),
            (running_var, normalization.running_variance),
        ):
            overwrite(old, apply(kernel, old, input, float(momentum), axes=axes))
    return apply(normalization.normalize, input, scale, shift, float(eps), axes=axes)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each sample over its last dimensions."""
    require_tensor(input, "layer_norm")
    shape, last = require_floats("layer_norm", input)._array.shape, dims.shape((normalized_shape,))
    if shape[-len(last) :] != last:
        raise ShapeError(f"layer_norm needs a shape that ends in {last}, but got {shape}.")
    _check_features("layer_norm", input, last, weight, bias)
    scale, shift = 1.0 if weight is None else weight, 0.0 if bias is None else bias
    axes = tuple(range(len(shape) - len(last), len(shape)))
    return apply(normalization.normalize, input, scale, shift, float(eps), axes=axes)
