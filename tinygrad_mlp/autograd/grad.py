"""Gradients of several outputs, or with respect to chosen inputs."""

from collections.abc import Iterable
from typing import Any

from ..core import gradients
from ..core.creation import zeros_like
from ..core.operands import require_tensor
from ..core.tensor import Tensor
from ..func import vmap

Tensors = Tensor | Iterable[Tensor]


def as_tuple(tensors: Any) -> tuple[Any, ...]:
    return (tensors,) if isinstance(tensors, Tensor) else tuple(tensors)


def _with_seeds(outputs: Tensors, seeds: Any) -> gradients.Starts:
    outputs = as_tuple(outputs)
    seeds = (None,) * len(outputs) if seeds is None else as_tuple(seeds)
    if not outputs or len(seeds) != len(outputs):
        raise RuntimeError(f"Got {len(seeds)} gradients to start from for {len(outputs)} outputs.")
    for output in outputs:
        require_tensor(output, "Differentiation")
    return list(zip(outputs, seeds, strict=True))


def backward(
    tensors: Tensors,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Tensor.backward for several outputs at once."""
    gradients.backward(_with_seeds(tensors, grad_tensors), retain_graph, create_graph, inputs)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient for each input, leaving `.grad` alone.

    With `create_graph=True` the gradients can be differentiated in turn.
    """
    inputs = as_tuple(inputs)
    if is_grads_batched:  # each gradient to start from has a leading axis of several
        options = retain_graph, create_graph, only_inputs, allow_unused, False, materialize_grads
        unused: set[int] = set()

        def one(*seeds: Tensor) -> list[Tensor]:
            found = grad(outputs, inputs, seeds, *options)
            unused.update(i for i, g in enumerate(found) if g is None)
            return [x if g is None else g for x, g in zip(inputs, found, strict=True)]

        return tuple(
            None if i in unused else g for i, g in enumerate(vmap(one)(*as_tuple(grad_outputs)))
        )
    if not inputs or not only_inputs:
        raise ValueError("grad() needs at least one input, and computes for its inputs only.")
    for x in inputs:
        require_tensor(x, "grad")
    found = gradients.gradients(
        _with_seeds(outputs, grad_outputs), inputs, retain_graph, create_graph
    )
    for position, x in enumerate(inputs):
        if found[position] is None and materialize_grads:
            found[position] = zeros_like(x, requires_grad=create_graph)
        elif found[position] is None and not allow_unused:
            raise RuntimeError(
                f"Input {position} was not used to compute the outputs. Was it sliced or reshaped "
                "after they were computed? If this is expected, pass allow_unused=True."
            )
    return tuple(found)


def Variable(data: Tensor, requires_grad: bool = False) -> Tensor:
    """The old spelling of `data.detach().requires_grad_(...)`, which many tutorials still use."""
    require_tensor(data, "Variable")
    return data.detach().requires_grad_(requires_grad)
