"""Where the machinery meets the lesson's tensor: `_operand` on the way in, `_forward` around it."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from ..engine import forward
from ..engine.box import Box, levels_of
from ..engine.modes import quiet, this_thread
from ..engine.node import Node
from ..engine.running import run
from ..kernels.registry import Array, Kernel
from .apply import MinimalTensor, apply
from .errors import ShapeError

_new = object.__new__


def run_forward(kernel: Kernel, operands: list[Any], options: dict[str, Any]) -> Any:
    """The lesson's `_forward`, under the switches of this thread."""
    mode = this_thread.mode
    if mode.tracer is not None:
        return mode.tracer.apply(kernel, operands, options)
    if not mode.grad_enabled:
        operands = _values(operands)
    try:
        value = quiet().run(run, kernel, operands, options, mode.levels)
    except ValueError as error:
        raise _explained(kernel, operands, options, error) from None
    node = None
    if type(value) is Node:
        node, value = value, value.value
        node.scope = mode.scope
    if mode.observer is not None:
        mode.observer.forward(kernel, _values(operands), value, node)
    tensor = wrap(value, node)
    return tensor if type(value) is np.ndarray else without_old_tangents(tensor)


class Tracked(MinimalTensor):
    """A tensor whose operations obey no_grad, layers, observers, vmap, jvp and the compiler."""

    __slots__ = ("__dict__", "_base")

    _full_class: ClassVar[type[Any]]  # Tensor, which tensor.py puts here once it is defined
    _base: Any  # for a view: the tensor whose memory it shares
    _refresh: Callable[[], Node | None]  # for a view: its node, in step with its base

    def _wrap(self, array: Array) -> Self:
        tensor: Self = wrap(array)
        return tensor

    def _operand(self) -> Node | Array:
        node = self._node if self._base is None else self._refresh()
        if node is None:
            return self._array
        node.value = self._array  # backward may have let go of it, or an edit moved it
        return node

    _forward = staticmethod(run_forward)


def wrap(array: Any, node: Node | None = None) -> Any:
    """A Tensor around this very array."""
    tensor = _new(Tracked._full_class)
    tensor._array = array
    tensor._node = node
    tensor._base = tensor._grad = None
    return tensor


def without_old_tangents(tensor: Tracked) -> Any:
    """A dual tensor may outlive its level. From then on it counts as its value."""
    if isinstance(tensor._array, Box):
        for level in levels_of(tensor._array).difference(this_thread.mode.levels):
            if level.size is None:
                return apply(forward.primal, tensor, level=level)
    return tensor


def _values(operands: list[Any]) -> list[Any]:
    return [x.value if type(x) is Node else x for x in operands]


def _explained(kernel: Kernel, operands: list[Any], options: Any, error: Exception) -> Exception:
    """NumPy's complaint, with the name of the operation and the shapes that it was given."""
    name = getattr(options.get("function", kernel), "__name__", "A kernel")
    shapes = " and ".join(str(x.shape) for x in operands if hasattr(x, "shape"))
    if "could not be broadcast together" in str(error):
        return ShapeError(
            f"{name} cannot broadcast shapes {shapes}. Counting from the right, two lengths must "
            "be equal or one of them 1; use reshape or unsqueeze to line them up."
        )
    return ShapeError(f"{name} cannot work on shape {shapes}: {str(error).strip(' .')}.")
