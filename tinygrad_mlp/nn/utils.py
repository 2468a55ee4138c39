"""Work on all parameters at once: clipping their gradients, and laying them out as one vector."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core.errors import ShapeError
from ..core.gradients import edit_gradients
from ..core.joining import cat
from ..core.operands import require_tensor
from ..core.tensor import Tensor, wrap
from ..engine.modes import quiet
from ..kernels.registry import Array
from .containers import ParameterList

__all__ = [
    "clip_grad_norm", "clip_grad_norm_", "clip_grad_value_", "parameters_to_vector",
    "vector_to_parameters",
]  # fmt: skip


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    if hasattr(parameters, "forward") and not isinstance(parameters, ParameterList):
        raise TypeError("Clipping needs parameters, not a model. Pass `model.parameters()`.")
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return [p._grad for p in listed if p._grad is not None]


def total_norm(arrays: list[Array]) -> Array:
    """The length of all the arrays, taken as one vector."""
    squares = [_sum_of_squares(x) for x in arrays]
    return np.sqrt(sum(squares[1:], squares[0]))  # type: ignore[no-any-return]


def _sum_of_squares(x: Array) -> Any:
    x = x.astype(np.float32) if x.dtype == np.float16 else x
    # BLAS is quickest, but adds in long runs, which lose digits.
    if not isinstance(x, np.ndarray) or x.size <= 2**16:
        return np.vdot(x, x)
    return np.sum([np.vdot(part, part) for part in np.array_split(x.ravel(), x.size >> 16)])


def clip_factor(norm: Array, max_norm: Any) -> Any:
    return np.minimum(max_norm / (norm + 1e-6), 1)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Shrink all gradients by one factor, so that their joint norm is at most max_norm.

    Returns the norm from before.
    """
    if not max_norm >= 0:
        raise ValueError(f"max_norm must be at least 0, but got {max_norm}.")
    grads = _gradients(parameters)
    if not grads:
        return wrap(np.zeros((), np.float32))
    if norm_type == 2:
        norm = quiet().run(total_norm, [grad._array for grad in grads])
    else:
        each = [grad.detach().norm(float(norm_type))._array for grad in grads]
        norm = np.asarray(np.linalg.norm(each, float(norm_type)))
    if error_if_nonfinite and not math.isfinite(norm):
        raise RuntimeError(
            f"The gradients' norm is {norm}, so it cannot be clipped. "
            "torch.autograd.detect_anomaly() finds the operation at fault."
        )
    factor = quiet().run(clip_factor, norm, float(max_norm))
    if factor != 1:
        edit_gradients(grads, np.multiply, factor)
    return wrap(np.asarray(norm))


clip_grad_norm = clip_grad_norm_  # as older programs have it


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Cut each element of each gradient back to between -clip_value and clip_value."""
    if not clip_value >= 0:
        raise ValueError(f"clip_value must be at least 0, but got {clip_value}.")
    edit_gradients(_gradients(parameters), np.ndarray.clip, -float(clip_value), float(clip_value))


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All the parameters, end to end. Gradients flow back to them."""
    return cat([p.reshape(-1) for p in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Copy a vector's values into the parameters: the reverse of parameters_to_vector."""
    require_tensor(vec, "vector_to_parameters")
    listed = list(parameters)
    sizes = [p.numel() for p in listed]
    if vec.shape != (sum(sizes),):
        raise ShapeError(f"The parameters need a vector of {sum(sizes)}, but got {vec.shape}.")
    for p, values in zip(listed, vec.detach().split(sizes), strict=True):
        p.data.copy_(values.reshape(p.shape))
