"""Between tensors and the engine's backward: seeds go in, `.grad` comes out."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from ..engine import memory, sending
from ..engine.box import Box, primal_of
from ..engine.lifted import Lifted
from ..engine.modes import quiet, this_thread
from ..engine.node import Node
from ..kernels.registry import Array
from .basics import Basics
from .errors import ShapeError, warn_once
from .grad_mode import grad_mode
from .inplace import EVERYTHING, assign
from .operands import cast, require_tensor
from .seam import wrap

Starts = Sequence[tuple[Basics, Basics | None]]  # each output, with the gradient to start from


def node_of(tensor: Basics, purpose: str) -> Node:
    if this_thread.mode.tracer is not None:  # there is no real node while a step is deferred
        this_thread.mode.tracer.reading(tensor)
    return _required(tensor, purpose)


def _required(tensor: Basics, purpose: str) -> Node:
    node = tensor._node if tensor._base is None else tensor._refresh()
    if node is None:
        raise RuntimeError(
            f"Cannot {purpose} a tensor that does not require grad and does not have a grad_fn. "
            "Was it computed under no_grad, or through detach(), item(), numpy(), argmax or "
            "torch.tensor(...)? A tensor of your own needs requires_grad=True."
        )
    return node


def _own(array: Any) -> Any:
    return array if isinstance(array, Box) else np.array(array, order="C")  # a box never changes


def to_tensor(grad: Any) -> Any:
    """A gradient from the engine, as a tensor. Under create_graph it keeps its history."""
    return wrap(_own(grad.value), grad.node) if type(grad) is Lifted else wrap(_own(grad))


def to_engine(grad: Basics, lifted: bool) -> Any:
    """A user's gradient, copied so that neither side can edit the other's."""
    return Lifted(_own(grad._array), grad._refresh()) if lifted else _own(grad._array)


def _checked(output: Basics, gradient: Basics | None) -> Basics | None:
    shape = output._array.shape
    if gradient is None:
        if shape and any(length != 1 for length in shape):
            raise RuntimeError(
                f"backward() needs a single number, but this tensor has shape {shape}. "
                "Reduce it with `.mean()` or `.sum()`, or pass the gradient to start from."
            )
        return None
    require_tensor(gradient, "The gradient to start from")
    if gradient._array.shape != shape:
        raise ShapeError(
            f"The gradient to start from has shape {gradient._array.shape}, but the output has "
            f"shape {shape}. They must be the same."
        )
    return cast(gradient, output._array.dtype)


def _differentiate(
    starts: Starts, wanted: Collection[Node] | None, retain_graph: bool | None, create_graph: bool
) -> dict[Node, Any]:
    """Run the engine. Each tensor that comes back has memory of its own."""
    seeds: dict[Node, Any] = {}
    for output, gradient in starts:
        node = _required(output, "differentiate")
        gradient = _checked(output, gradient) if node.shape or gradient is not None else None
        if gradient is not None:
            seed = to_engine(gradient, create_graph)
        else:
            seed = np.ones(node.shape, node.dtype) if node.shape else node.dtype.type(1)
            seed = Lifted(np.asarray(seed), None) if create_graph else seed
        seeds[node] = seeds[node] + seed if node in seeds else seed
    retain = create_graph if retain_graph is None else retain_graph
    grads = quiet().run(sending.backward, seeds, wanted, retain, create_graph)

    # The rule of `a + b` gives both operands one array, and that of `a.T` gives a view.
    results, taken = {}, set()
    for node, grad in grads.items():
        fresh = type(grad) is np.ndarray and grad.base is None and id(grad) not in taken
        if fresh and grad.flags.c_contiguous:
            taken.add(id(grad))
            results[node] = wrap(grad)
        else:
            results[node] = to_tensor(grad)
    return results


def gradients(
    starts: Starts, inputs: Sequence[Basics], retain_graph: bool | None, create_graph: bool
) -> list[Any]:
    """The gradient for each input, or None if the outputs do not depend on it."""
    for x in inputs:
        _required(x, "differentiate with respect to")
    if (tracer := this_thread.mode.tracer) is not None:
        starts = [(y, _checked(y, g)) for y, g in starts if _required(y, "differentiate")]
        if this_thread.mode.tracer and (noted := tracer.gradients(starts, inputs, create_graph)):
            return list(noted)
    nodes = [_required(x, "differentiate with respect to") for x in inputs]
    found = _differentiate(starts, set(nodes), retain_graph, create_graph)
    return [found.get(node) for node in nodes]


def backward(starts: Starts, retain_graph: bool | None, create_graph: bool, inputs: Any) -> None:
    """Differentiate, and add each gradient to the `.grad` of the tensor that it belongs to."""
    mode, wanted = this_thread.mode, None
    if mode.tracer is not None:
        mode.tracer.refuse("it calls backward()")
    if mode.levels and any(level.size is not None for level in mode.levels):
        raise RuntimeError(
            "backward() cannot be called inside vmap. Call it on vmap's result, or for a gradient "
            "of each sample use vmap(torch.func.grad(f))."
        )
    if inputs is not None:
        inputs = [inputs] if isinstance(inputs, Basics) else list(inputs)
        if not inputs:
            raise RuntimeError("backward() got an empty list of inputs.")
        for tensor in inputs:
            tensor.retain_grad()
        wanted = {tensor._node for tensor in inputs}
    for node, grad in _differentiate(starts, wanted, retain_graph, create_graph).items():
        tensor = node.owner and node.owner()
        if tensor is not None and tensor._node is node:  # else dropped, or frozen since forward
            if tensor._grad is None and not mode.levels:
                tensor._grad = grad
            else:
                accumulate(tensor, grad)


def accumulate(tensor: Basics, grad: Any) -> None:
    """`.grad += grad`: in place, as in PyTorch, unless either has a graph."""
    if isinstance(grad._array, Box):
        with grad_mode(grad._node is not None):
            grad = grad._without_tangents() if grad._node else wrap(_own(primal_of(grad._array)))
    old = tensor._grad
    if old is None or grad._node or old._node or (tensor._node and tensor._node.kernel):
        with grad_mode(grad._node is not None):
            tensor._add_to_grad(grad)
    else:
        edit_gradients([old], np.add, grad._array)


def clear(parameters: Iterable[Basics], set_to_none: bool) -> None:
    """zero_grad, for modules and optimizers."""
    for parameter in parameters:
        if set_to_none:
            parameter._grad = None
        elif parameter._grad is not None:
            parameter._grad._node = parameter._grad._base = None
            assign(parameter._grad, EVERYTHING, (), 0)


def private_copy(grad: Basics) -> Any:
    copy, optimizer = wrap(grad._array.copy()), already_stepped_by(grad)
    copy._stepped = None if optimizer is None else (optimizer, memory.last_write)
    return copy


def warn_not_kept() -> None:
    warn_once(
        "This tensor is the result of an operation, not a leaf, so backward() leaves its .grad "
        "None. Call `.retain_grad()` on it first. If it is meant to be a weight, put "
        "`.requires_grad_()` last, as in `(torch.randn(3) * 0.01).requires_grad_()`."
    )


@np.errstate(all="ignore")
def edit_gradients(grads: Sequence[Basics], function: Callable[..., Array], *operands: Any) -> None:
    """grad ← function(grad, *operands), remembering if an optimizer has already stepped on it."""
    stepped_by = [already_stepped_by(grad) for grad in grads]
    memory.note_writes(*[function(grad._array, *operands, out=grad._array) for grad in grads])
    for grad, optimizer in zip(grads, stepped_by, strict=True):
        grad._stepped = None if optimizer is None else (optimizer, memory.last_write)


def already_stepped_by(grad: Basics) -> int | None:
    """The id of the optimizer that has used this gradient, unless it was reset since."""
    if grad._stepped is None:
        return None
    optimizer, time = grad._stepped
    return None if memory.changed(grad._array, time) or not grad._array.any() else optimizer
