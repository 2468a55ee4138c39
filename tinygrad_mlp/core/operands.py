"""Getting operands ready for a kernel: checking them, and bringing them to one dtype."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ..engine.box import Box, innermost, levels_of
from ..engine.modes import Level, quiet, this_thread
from ..kernels import elementwise
from ..kernels.registry import Array
from . import dtypes
from .apply import apply
from .seam import Tracked, wrap

T = TypeVar("T", bound=Tracked)
Operand: TypeAlias = "Tracked | float | Array | np.generic"

_ndarray = np.ndarray
_NUMBER_OF_KIND = {"f": float, "i": int, "u": int, "b": bool}


def constant(function: Callable[..., Any], *arguments: T | float, **options: Any) -> T:
    """Apply a NumPy function through which no gradient flows."""
    return apply(elementwise.no_gradient, *arguments, function=function, **options)


def plain_arrays(tensors: Iterable[Tracked]) -> list[Array] | None:
    """The arrays, if there is nothing to record, trace or observe, so that NumPy alone will do."""
    mode, arrays = this_thread.mode, []
    if mode.tracer is not None or mode.observer is not None:
        return None
    records = mode.grad_enabled
    for x in tensors:
        array, base = x._array, x._base  # a view follows the edits to its base
        if type(array) is not _ndarray or (x._node and records):
            return None
        if base is not None and (type(base._array) is not _ndarray or (base._node and records)):
            return None
        arrays.append(array)
    return arrays


def packed(x: T) -> T:
    """Lay a fresh result out row by row where PyTorch does, so that the same views work on it."""
    if type(x._array) is np.ndarray and not x._array.flags.c_contiguous:
        x._array = np.ascontiguousarray(x._array)
    return x


def is_waiting(x: Tracked) -> bool:
    """Whether x is a result inside a compiled step, and so has no values yet."""
    return not isinstance(x._array, (np.ndarray, Box))


def levels_in(x: Tracked) -> frozenset[Level]:
    """The calls of vmap and jvp that x belongs to."""
    return levels_of(getattr(x._array, "traced", x._array))


def within(x: Tracked, low: float, high: float) -> bool:
    """Whether low <= x <= high throughout, for a caller that raises an error if not."""
    array = x._array
    if type(array) is not np.ndarray:
        if is_waiting(x) and (tracer := this_thread.mode.tracer) is not None:
            tracer.assume_within(x, low, high)
            return True
        if isinstance(array := innermost(array), Box):  # being exported, without values
            return True
        array = np.asarray(array)
    if array.size == 0:
        return True
    # argmin and argmax cost a fraction of min and max on the small arrays that are usual here.
    if array.size < 4096:
        return bool(low <= array.item(array.argmin()) and array.item(array.argmax()) <= high)
    return bool(low <= array.min() and array.max() <= high)


def require_tensor(x: Any, name: str) -> None:
    if not isinstance(x, Tracked):
        raise TypeError(
            f"{name} needs a Tensor, but got {type(x).__name__}. "
            "Make one with torch.tensor(data) or torch.from_numpy(array)."
        )


def _dtype_of(x: Tracked) -> dtypes.dtype:
    return dtypes.BY_NUMPY[x._array.dtype]


def require_same_dtype(name: str, a: Tracked, b: Tracked) -> None:
    if a._array.dtype != b._array.dtype:
        raise RuntimeError(
            f"{name} needs one dtype, but got {_dtype_of(a)} and {_dtype_of(b)}. Data from NumPy "
            "is often float64 or integer where weights are float32: convert it with `.float()`."
        )


def require_floats(name: str, x: T) -> T:
    if x._array.dtype.kind != "f":
        raise RuntimeError(f"{name} needs floats, but got {_dtype_of(x)}. Convert with `.float()`.")
    return x


def require_mask(name: str, mask: Tracked) -> Any:
    require_tensor(mask, name)
    if mask._array.dtype.kind != "b":
        got = _dtype_of(mask)
        raise RuntimeError(f"{name} needs a bool mask, but got {got}. Compare, as in x > 0.")
    return mask


def cast(x: T, dtype: np.dtype[Any]) -> T:
    return x if x._array.dtype == dtype else copied(x, dtype)


def copied(x: T, dtype: np.dtype[Any]) -> T:
    if dtype.kind == "f":
        copy = apply(elementwise.copy, x, dtype=dtype)
    else:
        copy = constant(as_dtype, x, dtype=dtype)
    repeats = type(x._array) is np.ndarray and not x._array.flags.writeable
    return packed(copy) if repeats else copy  # expand() has no layout to keep


def as_dtype(x: Array, dtype: np.dtype[Any]) -> Array:
    return x.astype(dtype)


def floating(x: T) -> T:
    """x, or x as floats if it holds integers: for functions such as exp."""
    return x if x._array.dtype.kind == "f" else cast(x, dtypes.to_numpy(None))


def widened(x: T) -> T:
    """x, in float32 if it is float16: for a sum that takes several operations."""
    return cast(x, dtypes.float32.numpy) if x._array.dtype == np.float16 else x


def number_as(number: float, dtype: np.dtype[Any]) -> Any:
    """A 0-d tensor. A float that is too large for the dtype becomes inf."""
    return wrap(quiet().run(np.array(number).astype, dtype))


def as_operand(x: Any) -> Any:
    """A Tensor or a Python number, from whatever may stand beside an operator."""
    if type(x) is float or type(x) is int or isinstance(x, Tracked):
        return x
    if isinstance(x, np.generic):
        x = x.item()
    if isinstance(x, int | float):
        return x
    if isinstance(x, np.ndarray) and x.dtype in dtypes.BY_NUMPY:
        return wrap(np.array(x))  # a copy, because edits to the original could not be seen
    raise TypeError(
        f"A Tensor cannot be combined with {type(x).__name__}. Use a number, or torch.tensor(data)."
    )


def promote(a: T, b: Any, to_float: bool = False) -> tuple[T, T]:
    """Two operands in the dtype that PyTorch would compute in. Either may stay a number."""
    if isinstance(a, Tracked):
        dtype = a._array.dtype
        if isinstance(b, Tracked):
            fits = b._array.dtype is dtype
        elif type(b) is float:
            fits = dtype.kind == "f"
        else:
            fits = type(b) is int and dtype.kind != "b"
        if fits and (not to_float or dtype.kind == "f"):
            return a, b
    return promote_all(a, b, to_float=to_float)


def promote_all(*arguments: Any, to_float: bool = False) -> tuple[Any, ...]:
    operands = [*map(as_operand, arguments)]
    values = [x._array if isinstance(x, Tracked) else x for x in operands]
    dtype = dtypes.result_type(values)
    if to_float and dtype.kind != "f":
        dtype = dtypes.to_numpy(None)
    if all(map(operator.is_, values, operands)):  # only numbers
        operands[0] = wrap(np.array(operands[0], dtype))
    number = _NUMBER_OF_KIND[dtype.kind]
    return tuple([cast(x, dtype) if isinstance(x, Tracked) else number(x) for x in operands])
