"""Whole matrices of derivatives. Each row costs one backward pass."""

from collections.abc import Callable, Sequence
from typing import Any

from ..core.creation import zeros_like
from ..core.functions import stack
from ..core.grad_mode import enable_grad
from ..core.operands import require_tensor
from ..core.tensor import Tensor
from .grad import as_tuple, grad

__all__ = ["hessian", "jacobian"]


def derivatives(
    output: Tensor, inputs: Sequence[Tensor], create_graph: bool = False, strict: bool = False
) -> list[Tensor]:
    """For each input, d output / d input, of shape output.shape + input.shape."""
    rows = []
    for i in range(output.numel() if output.requires_grad or strict else 0):
        seed = zeros_like(output)
        seed.view(-1)[i] = 1
        rows.append(grad(output, inputs, seed, True, create_graph, materialize_grads=not strict))
    if not rows:
        return [x.new_zeros(*output.shape, *x.shape) for x in inputs]
    columns = zip(*rows, strict=True)
    return [stack(column).reshape(*output.shape, *column[0].shape) for column in columns]


@enable_grad()
def jacobian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
) -> Any:
    """J[i][j] = d output i / d input j, without the level for a lone input or output.

    `strict` refuses an output that does not depend on an input. `vectorize` changes nothing.
    """
    for x in as_tuple(inputs):
        require_tensor(x, "jacobian")
    points = [
        x.clone() if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in as_tuple(inputs)
    ]
    result, blocks = func(*points), []
    for output in result if isinstance(result, tuple) else (result,):
        require_tensor(output, "What the function returns to jacobian")
        row = derivatives(output, points, create_graph, strict)
        blocks.append(row[0] if isinstance(inputs, Tensor) else tuple(row))
    return tuple(blocks) if isinstance(result, tuple) else blocks[0]


def hessian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
) -> Any:
    """The second derivatives of a function that returns one number: its gradient's Jacobian."""

    def number(*points: Tensor) -> Tensor:
        value = func(*points)
        if not isinstance(value, Tensor) or value.numel() != 1:
            raise RuntimeError("hessian needs a function that returns a tensor of one element.")
        return value.reshape(())

    def gradient(*points: Tensor) -> Any:
        slopes = derivatives(number(*points), points, True, strict)
        return slopes[0] if isinstance(inputs, Tensor) else tuple(slopes)

    return jacobian(gradient, inputs, create_graph, strict)
