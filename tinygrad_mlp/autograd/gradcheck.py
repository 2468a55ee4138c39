"""Checking backward against the definition: f'(x) ≈ (f(x + ε) - f(x - ε)) / 2ε."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.creation import randn_like
from ..core.errors import warn_once
from ..core.grad_mode import enable_grad
from ..core.random import Generator
from ..core.tensor import Tensor
from ..func import jvp
from ..func.jacobians import basis
from ..kernels.registry import Array
from .functional import derivatives
from .grad import as_tuple, grad


class GradcheckError(RuntimeError):
    """Backward and finite differences disagree."""


def _floats(result: Any) -> list[Tensor]:
    parts = result if isinstance(result, tuple | list) else (result,)
    return [x for x in parts if isinstance(x, Tensor) and x.is_floating_point()]


def _variables(inputs: tuple[Any, ...]) -> dict[int, Tensor]:
    variables = {i: x for i, x in enumerate(inputs) if isinstance(x, Tensor) and x.requires_grad}
    if not variables:
        raise ValueError("gradcheck needs at least one input with requires_grad=True.")
    if any(x.dtype is not dtypes.float64 for x in variables.values()):
        warn_once("Finite differences need float64 to be accurate. Give gradcheck `x.double()`.")
    return variables


def _by_forward_mode(func: Callable[..., Any], inputs: tuple[Any, ...], position: int) -> Any:
    """For each float output, its Jacobian by one input, a column at a time."""
    x, columns = inputs[position].detach(), []

    def of_one(moved: Tensor) -> list[Tensor]:
        return _floats(func(*inputs[:position], moved, *inputs[position + 1 :]))

    for tangent in basis([x])[0]:
        columns.append([t._values() for t in jvp(of_one, (x,), (tangent,))[1]])
    return [np.stack(ts, -1).reshape(ts[0].shape + x.shape) for ts in zip(*columns, strict=True)]


def _finite_differences(evaluate: Callable[[], list[Tensor]], x: Tensor, eps: float) -> list[Array]:
    """Nudges x in its own memory, so that a model which holds x as a weight feels it too."""
    array = x._values()
    slopes = [np.zeros(y.shape + array.shape) for y in evaluate()]
    for index in np.ndindex(array.shape):
        original = array[index]
        try:
            for step in (eps, -eps):
                array[index] = original + step
                for slope, y in zip(slopes, evaluate(), strict=True):
                    slope[(..., *index)] += np.sign(step) * y._values()
        finally:
            array[index] = original
    return [slope / (2 * eps) for slope in slopes]


@enable_grad()
@np.errstate(all="ignore")
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
) -> bool:
    """Whether backward matches finite differences, for every input that requires grad.

    With `check_forward_ad`, forward mode must match them too.
    """
    inputs = as_tuple(inputs)
    variables, outputs = _variables(inputs), _floats(func(*inputs))
    if not outputs:
        raise ValueError("gradcheck needs a function that returns a tensor of floats.")
    # An output outside the graph is skipped. If all are, the function must really be flat.
    checked = [i for i, y in enumerate(outputs) if y.requires_grad] or range(len(outputs))
    analytical = {
        i: derivatives(outputs[i], [*variables.values()]) for i in checked if check_backward_ad
    }
    for column, (position, x) in enumerate(variables.items()):
        numerical = _finite_differences(lambda: _floats(func(*inputs)), x, eps)
        found = [("backward", i, rows[column]._values()) for i, rows in analytical.items()]
        if check_forward_ad and x.numel():
            jacobians = _by_forward_mode(func, inputs, position)
            found += [("forward mode", i, jacobians[i]) for i in checked]
        for mode, i, got in found:
            want = numerical[i]
            wrong = ~np.isclose(got, want, rtol, atol)
            if wrong.any() and raise_exception:
                at, split = tuple(np.argwhere(wrong)[0].tolist()), outputs[i].ndim
                raise GradcheckError(
                    f"Jacobian mismatch for output {i} with respect to input {position}: "
                    f"{wrong.sum()} of {wrong.size} derivatives differ. For output element "
                    f"{list(at[:split])} and input element {list(at[split:])}, {mode} gives "
                    f"{got[at]:.6g} and finite differences give {want[at]:.6g}."
                )
            if wrong.any():
                return False
    return True


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **options: Any
) -> bool:
    """gradcheck of the gradient itself, as a function of the inputs and of `grad_outputs`."""
    inputs = as_tuple(inputs)
    variables = list(_variables(inputs).values())

    def outputs() -> list[Tensor]:
        return [y for y in _floats(func(*inputs)) if y.requires_grad]

    if grad_outputs is None:
        generator = Generator()  # leaves the program's own random stream alone
        grad_outputs = [randn_like(y, generator=generator, requires_grad=True) for y in outputs()]
    seeds = as_tuple(grad_outputs)

    def gradient(*_: Any) -> tuple[Any, ...]:
        return grad(outputs(), variables, seeds, create_graph=True, allow_unused=True)

    return bool(gradcheck(gradient, (*inputs, *seeds), **options))
