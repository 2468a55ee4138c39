"""Between tensors and the engine's backward: seeds go in, `.grad` comes out."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import memory
from ..engine.backward import backward as walk
from ..engine.lifted import Lifted
from ..engine.modes import this_thread
from ..engine.node import Node, forget_previous_graph
from ..kernels.registry import Array
from . import apply as ops, views
from .errors import ShapeError, warn_once
from .grad_mode import grad_mode

if TYPE_CHECKING:
    from .tensor import Tensor

Starts = Sequence[tuple["Tensor", "Tensor | None"]]  # each output, with the gradient to start from


def node_of(tensor: Tensor, purpose: str) -> Node:
    tensor._values()  # a compiled step must stop deferring, or there would be no node yet
    node = tensor._node if tensor._base is None else views.current_node(tensor)
    if node is None:
        raise RuntimeError(
            f"Cannot {purpose} a tensor that does not require grad and does not have a grad_fn. "
            "Was it computed under no_grad, or through detach(), item(), numpy(), argmax or "
            "torch.tensor(...)? A tensor of your own needs requires_grad=True."
        )
    return node


def to_tensor(grad: Array) -> Tensor:
    """A gradient from the engine, as a tensor. Under create_graph it keeps its history."""
    if type(grad) is Lifted:
        return ops.wrap(np.array(grad.value, order="C"), grad.node)
    return ops.wrap(np.array(grad, order="C"))


def to_engine(grad: Tensor, lifted: bool) -> Array:
    """A user's gradient, copied so that neither side can edit the other's."""
    array = grad._array.copy()
    return Lifted(array, views.current_node(grad)) if lifted else array


def _seed(node: Node, gradient: Tensor | None, create_graph: bool) -> Array:
    if gradient is None:
        if node.shape and any(length != 1 for length in node.shape):
            raise RuntimeError(
                f"backward() needs a single number, but this tensor has shape {node.shape}. "
                "Reduce it with `.mean()` or `.sum()`, or pass the gradient to start from."
            )
        one = np.ones(node.shape, node.dtype) if node.shape else node.dtype.type(1)
        return Lifted(np.asarray(one), None) if create_graph else one
    ops.require_tensor(gradient, "The gradient to start from")
    if gradient._array.shape != node.shape:
        raise ShapeError(
            f"The gradient to start from has shape {gradient._array.shape}, but the output has "
            f"shape {node.shape}. They must be the same."
        )
    return to_engine(ops.cast(gradient, node.dtype), create_graph)


def _leave_compiled_step() -> None:
    if this_thread.mode.tracer is not None:
        this_thread.mode.tracer.refuse("it calls backward() or autograd.grad()")


@np.errstate(all="ignore")
def differentiate(
    starts: Starts,
    wanted: Collection[Node] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Node, Tensor]:
    """Run the engine. Each tensor that comes back has memory of its own."""
    _leave_compiled_step()
    seeds: dict[Node, Array] = {}
    for output, gradient in starts:
        node = node_of(output, "differentiate")
        seed = _seed(node, gradient, create_graph)
        seeds[node] = seeds[node] + seed if node in seeds else seed
    retain_graph = create_graph if retain_graph is None else retain_graph
    grads = walk(seeds, wanted, retain_graph, create_graph)
    if not retain_graph:
        forget_previous_graph(node)

    # The rule of `a + b` gives both operands one array, and that of `a.T` gives a view.
    results, taken = {}, set()
    for node, grad in grads.items():
        fresh = type(grad) is np.ndarray and grad.base is None and id(grad) not in taken
        if fresh and grad.flags.c_contiguous:
            taken.add(id(grad))
            results[node] = ops.wrap(grad)
        else:
            results[node] = to_tensor(grad)
    return results


def backward(starts: Starts, retain_graph: bool | None, create_graph: bool, inputs: Any) -> None:
    """Differentiate, and add each gradient to the `.grad` of the tensor that it belongs to."""
    wanted = None
    if inputs is not None:
        _leave_compiled_step()
        inputs = [inputs] if hasattr(inputs, "_array") else list(inputs)
        if not inputs:
            raise RuntimeError("backward() got an empty list of inputs.")
        for tensor in inputs:
            tensor.retain_grad()
        wanted = {tensor._node for tensor in inputs}
    for node, grad in differentiate(starts, wanted, retain_graph, create_graph).items():
        tensor = node.owner and node.owner()
        if tensor is None or tensor._node is not node:  # dropped, or frozen since forward
            continue
        old = tensor._grad
        if old is None:
            tensor._grad = grad
        elif grad._node is not None or old._node is not None or node.kernel is not None:
            with grad_mode(grad._node is not None):
                tensor._grad = old + grad
        else:
            edit_gradients([old], np.add, grad._array)


def clear(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    """zero_grad, for modules and optimizers."""
    for parameter in parameters:
        if set_to_none:
            parameter._grad = None
        elif parameter._grad is not None:
            parameter._grad.detach_().zero_()


def private_copy(grad: Tensor) -> Tensor:
    copy, optimizer = ops.wrap(grad._array.copy()), already_stepped_by(grad)
    copy._stepped = None if optimizer is None else (optimizer, memory.last_write)
    return copy


def warn_not_kept() -> None:
    warn_once(
        "This tensor is the result of an operation, not a leaf, so backward() leaves its .grad "
        "None. Call `.retain_grad()` on it first. If it is meant to be a weight, put "
        "`.requires_grad_()` last, as in `(torch.randn(3) * 0.01).requires_grad_()`."
    )


@np.errstate(all="ignore")
def edit_gradients(grads: list[Tensor], function: Callable[..., Array], *operands: Array) -> None:
    """grad ← function(grad, *operands), remembering if an optimizer has already stepped on it."""
    stepped_by = [already_stepped_by(grad) for grad in grads]
    memory.note_writes(*[function(grad._array, *operands, out=grad._array) for grad in grads])
    for grad, optimizer in zip(grads, stepped_by, strict=True):
        grad._stepped = None if optimizer is None else (optimizer, memory.last_write)


def already_stepped_by(grad: Tensor) -> int | None:
    """The id of the optimizer that has used this gradient, unless it was reset since."""
    if grad._stepped is None:
        return None
    optimizer, time = grad._stepped
    return None if memory.changed(grad._array, time) or not grad._array.any() else optimizer


class RemovableHandle:
    """Puts a hook into a table, until `remove()` or the end of a `with` block."""

    _ids = itertools.count()

    def __init__(self, table: dict[int, Any], hook: Callable[..., Any]) -> None:
        self.id, self._table = next(self._ids), table
        table[self.id] = hook

    def remove(self) -> None:
        self._table.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def register_hook(tensor: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    def on_arrays(grad: Array) -> Array:
        shown, lifted = to_tensor(grad), type(grad) is Lifted
        with grad_mode(lifted):
            result = hook(shown)
        if result is None:
            result = shown
        ops.require_tensor(result, "What a hook returns")
        if (result._array.shape, result._array.dtype) != (grad.shape, grad.dtype):
            raise RuntimeError(
                f"A hook was given a {shown.dtype} gradient of shape {grad.shape} and returned a "
                f"{result.dtype} one of shape {result._array.shape}. It may change neither."
            )
        return to_engine(result, lifted)

    node = node_of(tensor, "register a hook on")
    if node.hooks is None:
        node.hooks = {}
    return RemovableHandle(node.hooks, on_arrays)
