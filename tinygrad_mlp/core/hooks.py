"""Hooks: the user's functions, called when a gradient is complete."""

import itertools
from collections.abc import Callable
from typing import Any, Self

from ..engine.lifted import Lifted
from ..engine.modes import this_thread
from .basics import Basics
from .grad_mode import grad_mode
from .gradients import node_of, to_engine, to_tensor
from .operands import require_tensor


class RemovableHandle:
    """Puts a hook into a table, until `remove()` or the end of a `with` block."""

    _ids = itertools.count()

    def __init__(self, table: dict[int, Any], hook: Callable[..., Any]) -> None:
        self.id, self._table = next(self._ids), table
        table[self.id] = hook

    def remove(self) -> None:
        self._table.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def register_hook(tensor: Basics, hook: Callable[[Any], Any]) -> RemovableHandle:
    def on_arrays(grad: Any) -> Any:
        shown, lifted = to_tensor(grad), type(grad) is Lifted
        with grad_mode(lifted):
            result = hook(shown)
        if result is None:
            result = shown
        require_tensor(result, "What a hook returns")
        if (result._array.shape, result._array.dtype) != (grad.shape, grad.dtype):
            raise RuntimeError(
                f"A hook was given a {shown.dtype} gradient of shape {grad.shape} and returned a "
                f"{result.dtype} one of shape {result._array.shape}. It may change neither."
            )
        return to_engine(result, lifted)

    if this_thread.mode.tracer is not None:
        this_thread.mode.tracer.refuse("it registers a hook")
    node = node_of(tensor, "register a hook on")
    if node.hooks is None:
        node.hooks = {}
    return RemovableHandle(node.hooks, on_arrays)
