"""From tensors to a kernel and back: unwrap the arrays, run, record a node, wrap the result."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.modes import quiet, this_thread
from ..engine.node import Node
from ..kernels import elementwise
from ..kernels.primitives import largest, smallest
from ..kernels.registry import Array, Kernel
from . import (
    dtypes,
    tensor as _tensor,  # the two modules need each other
    views,
)
from .errors import ShapeError

if TYPE_CHECKING:
    from .tensor import Tensor

_new = object.__new__
_ndarray = np.ndarray

# Linux's allocator hands memory back to the system, and pays for every page again, until it has
# seen a block this large freed. That made large operations up to four times as slow.
np.empty(31 * 2**20, np.uint8)


def wrap(array: Array, node: Node | None = None) -> Tensor:
    """A tensor around this very array."""
    tensor: Tensor = _new(_tensor.Tensor)
    tensor._array = array
    tensor._node = node
    tensor._base = tensor._grad = None
    return tensor


def apply(kernel: Kernel, *arguments: Any, **options: Any) -> Tensor:
    """Every operation on tensors comes through here."""
    mode = this_thread.mode
    if mode.tracer is not None:
        return mode.tracer.apply(kernel, arguments, options)  # type: ignore[no-any-return]

    inputs, operands, needs_grad = [], [], False
    for x in arguments:
        if isinstance(x, _tensor.Tensor):
            node = x._node if x._base is None else views.current_node(x)
            x = x._array
            if node is not None:
                node.value = x  # backward may have let go of it, or an edit moved it
                inputs.append(x)
                operands.append(node)
                needs_grad = True
                continue
        inputs.append(x)
        operands.append(x)

    try:
        value, rules = quiet().run(kernel, *inputs, **options)
    except ValueError as error:
        raise explain(kernel, inputs, options, error) from None
    if type(value) is not _ndarray:
        value = np.asarray(value)  # NumPy turns 0-d results into scalars

    node = None
    if needs_grad and rules and mode.grad_enabled:
        node = Node(value, kernel, operands, options, rules, mode.scope)
    if mode.observer is not None:
        mode.observer.forward(kernel, inputs, value, node)
    return wrap(value, node)


def explain(kernel: Kernel, inputs: list[Array], options: Any, error: Exception) -> Exception:
    """NumPy's complaint, with the name of the operation and the shapes that it was given."""
    name = options.get("function", kernel).__name__
    shapes = " and ".join(str(x.shape) for x in inputs if hasattr(x, "shape"))
    if "could not be broadcast together" in str(error):
        return ShapeError(
            f"{name} cannot broadcast shapes {shapes}. Counting from the right, two lengths must "
            "be equal or one of them 1; use reshape or unsqueeze to line them up."
        )
    return ShapeError(f"{name} cannot work on shape {shapes}: {str(error).strip(' .')}.")


def constant(function: Callable[..., Array], *arguments: Any, **options: Any) -> Tensor:
    """Apply a NumPy function through which no gradient flows."""
    return apply(elementwise.no_gradient, *arguments, function=function, **options)


def packed(x: Tensor) -> Tensor:
    """Lay a fresh result out row by row where PyTorch does, so that the same views work on it."""
    if not x._array.flags.c_contiguous:
        x._array = np.ascontiguousarray(x._array)
    return x


def within(x: Tensor, low: float, high: float) -> bool:
    """Whether low <= x <= high throughout. Checks on values ask here, where the compiler hears."""
    array = x._array
    if type(array) is not _ndarray:
        return bool(this_thread.mode.tracer.assume_within(x, low, high))
    if array.size == 0:
        return True
    # argmin and argmax cost a fraction of min and max on the small arrays that are usual here.
    if array.size < 4096:
        return bool(low <= array.item(array.argmin()) and array.item(array.argmax()) <= high)
    return bool(low <= smallest(array, None) and largest(array, None) <= high)


def require_tensor(x: Any, name: str) -> None:
    if not isinstance(x, _tensor.Tensor):
        raise TypeError(
            f"{name} needs a Tensor, but got {type(x).__name__}. "
            "Make one with torch.tensor(data) or torch.from_numpy(array)."
        )


def cast(x: Tensor, dtype: np.dtype[Any]) -> Tensor:
    return x if x._array.dtype == dtype else copied(x, dtype)


def copied(x: Tensor, dtype: np.dtype[Any]) -> Tensor:
    if dtype.kind == "f":
        copy = apply(elementwise.copy, x, dtype=dtype)
    else:
        copy = constant(as_dtype, x, dtype=dtype)
    return copy if x._array.flags.writeable else packed(copy)  # expand() has no layout to keep


def as_dtype(x: Array, dtype: np.dtype[Any]) -> Array:
    return x.astype(dtype)


def floating(x: Tensor) -> Tensor:
    """x, or x as floats if it holds integers: for functions such as exp."""
    return x if x._array.dtype.kind == "f" else cast(x, dtypes.to_numpy(None))


def as_operand(x: Any) -> Any:
    """A Tensor or a Python number, from whatever may stand beside an operator."""
    if isinstance(x, np.generic):
        x = x.item()
    if isinstance(x, _tensor.Tensor | int | float):
        return x
    if isinstance(x, _ndarray) and x.dtype in dtypes.BY_NUMPY:
        return wrap(np.array(x))  # a copy, because edits to the original could not be seen
    raise TypeError(
        f"A Tensor cannot be combined with {type(x).__name__}. Use a number, or torch.tensor(data)."
    )


def promote(a: Any, b: Any, to_float: bool = False) -> tuple[Any, ...]:
    """Two operands in the dtype that PyTorch would compute in."""
    if isinstance(a, _tensor.Tensor):
        dtype = a._array.dtype
        if dtype.kind == "f":
            if isinstance(b, _tensor.Tensor):
                if b._array.dtype is dtype:
                    return a, b
            elif type(b) is float or type(b) is int:
                return a, b
        elif dtype.kind == "i" and type(b) is int and not to_float:
            return a, b
    return promote_all(a, b, to_float=to_float)


def promote_all(*arguments: Any, to_float: bool = False) -> tuple[Any, ...]:
    operands = [as_operand(x) for x in arguments]
    dtype = dtypes.result_type(getattr(x, "_array", x) for x in operands)
    if to_float and dtype.kind != "f":
        dtype = dtypes.to_numpy(None)
    if not any(isinstance(x, _tensor.Tensor) for x in operands):
        operands[0] = wrap(np.array(operands[0], dtype))
    number = {"f": float, "b": bool}.get(dtype.kind, int)
    return tuple([cast(x, dtype) if isinstance(x, _tensor.Tensor) else number(x) for x in operands])
