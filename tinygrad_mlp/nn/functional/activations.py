"""Activation functions."""

import math
from collections.abc import Callable
from typing import Any

from ...core import functions
from ...core.apply import apply
from ...core.creation import zeros_like
from ...core.errors import ShapeError
from ...core.inplace import update
from ...core.operands import require_floats, require_same_dtype, require_tensor
from ...core.tensor import Tensor
from ...kernels import activations
from ...kernels.registry import Kernel

sigmoid, tanh = functions.sigmoid, functions.tanh

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def _activate(kernel: Kernel, x: Tensor, inplace: bool, *numbers: float) -> Tensor:
    require_tensor(x, kernel.__name__)
    require_floats(kernel.__name__, x)
    if inplace:
        return update(x, lambda x: apply(kernel, x, *numbers))
    return apply(kernel, x, *numbers)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)"""
    if not isinstance(input, Tensor):
        require_tensor(input, "relu")
    return input.relu_() if inplace else apply(activations.relu, input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x above 0, and negative_slope · x below."""
    return _activate(activations.leaky_relu, input, inplace, float(negative_slope))


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """leaky_relu with slopes that are learnt: one in all, or one for each feature along dim 1."""
    require_tensor(input, "prelu")
    require_same_dtype("prelu", input, weight)
    shape, count = input._array.shape, weight._array.size
    if count != 1 and shape[1:2] != (count,):
        raise ShapeError(f"prelu has {count} slopes, which does not match dim 1 of shape {shape}.")
    if len(shape) > 2 or not shape:
        weight = weight.reshape((count, *[1] * (len(shape) - 2)) if shape else ())
    return apply(activations.leaky_relu, input, weight)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x above 0, and alpha · (eˣ - 1) below."""
    return _activate(activations.elu, input, inplace, float(alpha))


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x Φ(x), or with approximate="tanh", the cheaper curve that GPT-2 uses."""
    if approximate == "tanh":
        inner = input * (1 + 0.044715 * input * input)
        return input * (inner * (2 * math.sqrt(2 / math.pi))).sigmoid()
    if approximate != "none":
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}.")
    return _activate(activations.gelu, input, False)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x sigmoid(x)"""
    return _activate(activations.silu, input, inplace)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """ln(1 + exp(beta · x)) / beta, which is taken to be x once beta · x passes the threshold."""
    return _activate(activations.softplus, input, False, float(beta), float(threshold))


def logsigmoid(input: Tensor) -> Tensor:
    """ln sigmoid(x)"""
    return -softplus(-input, threshold=math.inf)


def _composed(formula: Callable[[Tensor], Tensor], x: Tensor, inplace: bool) -> Tensor:
    require_tensor(x, "An activation")
    return update(x, formula) if inplace else formula(x)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x above 0, and alpha · (exp(x / alpha) - 1) below."""
    if alpha == 0:
        raise ValueError("celu divides by alpha, which cannot be 0.")

    def formula(x: Tensor) -> Tensor:
        return x.where(x >= 0, alpha * (x.clamp_max(0) / alpha).expm1())

    return _composed(formula, input, inplace)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """elu, scaled so that a mean of 0 and a variance of 1 last from layer to layer."""
    return _composed(lambda x: SELU_SCALE * elu(x, SELU_ALPHA), input, inplace)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x tanh(softplus(x))"""
    return _composed(lambda x: x * softplus(x).tanh(), input, inplace)


def softsign(input: Tensor) -> Tensor:
    """x / (1 + |x|)"""
    return _composed(lambda x: x / (1 + x.abs()), input, False)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """clamp, but with slope 0 at the two corners."""
    if min_val > max_val:
        raise ValueError(f"hardtanh needs min_val <= max_val, but got {min_val} and {max_val}.")

    def formula(x: Tensor) -> Tensor:
        limited = x.detach().clamp(min_val, max_val).type_as(x)
        return x.where((x > min_val) & (x < max_val), limited)

    return _composed(formula, input, inplace)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """min(max(x, 0), 6)"""
    return hardtanh(input, 0, 6, inplace)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """relu6(x + 3) / 6"""
    return _composed(lambda x: relu6(x + 3) / 6, input, inplace)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """x hardsigmoid(x)"""
    return _composed(lambda x: x * hardsigmoid(x), input, inplace)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along dim, times the sigmoid of the second."""
    require_tensor(input, "glu")
    if input.size(dim) % 2:
        raise ShapeError(f"glu cannot halve dim {dim} of shape {input._array.shape}.")
    values, gates = input.chunk(2, dim)
    return values * gates.sigmoid()


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A soft draw of a class. With `hard` it is one-hot, but has the soft one's gradient."""
    require_tensor(logits, "gumbel_softmax")
    noise = -zeros_like(logits).exponential_().log()
    soft = ((logits + noise) / tau).softmax(dim)
    if not hard:
        return soft
    return zeros_like(soft).scatter(dim, soft.argmax(dim, True), 1) - soft.detach() + soft


def _over_classes(method: Callable[..., Tensor], x: Tensor, dim: int | None, dtype: Any) -> Tensor:
    require_tensor(x, method.__name__)
    if dim is None:  # PyTorch's old guess, which old tutorials rely on
        dim = 0 if x.ndim in (0, 1, 3) else 1
    return method(x, dim, dtype)


def softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """Scores turned into probabilities that sum to 1 along dim."""
    return _over_classes(Tensor.softmax, input, dim, dtype)


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """ln softmax(x), without underflow."""
    return _over_classes(Tensor.log_softmax, input, dim, dtype)
