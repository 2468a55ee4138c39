"""Users' data as an array, in the dtype that PyTorch would choose."""

from itertools import chain
from typing import Any

import numpy as np

from ..engine.modes import quiet
from ..kernels.registry import Array
from . import dtypes
from .grad_mode import no_grad

_NUMBERS = {float, int, bool}
_LISTS = {list, tuple}
_MOST_DIMENSIONS = 64  # NumPy's limit
_CHOSEN = (np.dtype(np.float64), np.dtype(np.int32))


def from_data(data: Any, dtype: Any = None) -> Array:
    """A new array from a number, nested lists, an array or a tensor."""
    only_numbers = _holds_only_numbers(data)
    try:
        if only_numbers or type(data) is np.ndarray:
            array = np.array(data, order="C")
        else:
            with no_grad():
                array = np.array(_with_scalars(data), order="C")
    except ValueError:
        raise ValueError("Cannot make a tensor from rows of different lengths.") from None
    found = array.dtype
    if found.kind == "O" and isinstance(data, np.ndarray):
        raise TypeError(
            "Cannot make a tensor from an array of Python objects, which a table with mixed "
            "columns gives. Convert it first, as in `array.astype('float32')`."
        )
    if found.kind not in "biuf":
        raise TypeError(f"A tensor holds real numbers only, but the data begins {data!r:.60}.")
    # Python's numbers have no width. NumPy's choice for them is float64, and at times int32.
    if dtype is None and found in _CHOSEN and (only_numbers or not _asks_for(found, data)):
        dtype = dtypes.get_default_dtype() if found.kind == "f" else dtypes.int64
    if dtype is None:
        dtype = dtypes.BY_NUMPY.get(found)
    wanted = np.dtype(found.name) if dtype is None else dtypes.to_numpy(dtype)
    if wanted is found:
        return supported(array)
    result = supported(quiet().run(array.astype, wanted))
    typed_in = wanted.kind in "iu" and isinstance(data, list | tuple | int | float)
    if typed_in and not np.array_equal(result, np.trunc(array)):
        raise RuntimeError(f"Some of the data is NaN, inf or out of range for {result.dtype}.")
    return result


def _holds_only_numbers(data: Any) -> bool:
    """Whether the data is a Python number, or lists of them to any depth."""
    if type(data) not in _LISTS:
        return type(data) in _NUMBERS
    for _ in range(_MOST_DIMENSIONS):
        kinds = set(map(type, data))
        if not kinds or not kinds <= _LISTS:
            return kinds <= _NUMBERS
        data = [*chain.from_iterable(data)]
    return False


def from_data_or_size(arguments: tuple[Any, ...], dtype: dtypes.dtype) -> Array:
    """What Tensor(...) means: zeros for integers or a shape, and otherwise the data."""
    if len(arguments) == 1 and not isinstance(arguments[0], int | np.integer):
        if type(arguments[0]).__name__ != "Size":
            return from_data(arguments[0], dtype)
        return np.zeros(arguments[0], dtype.numpy)
    return np.zeros(arguments or 0, dtype.numpy)


def _with_scalars(data: Any) -> Any:
    """In a list, a tensor of one element counts as a number, whatever its shape."""
    if not isinstance(data, list | tuple) or set(map(type, data)) <= _NUMBERS:
        return data
    return [
        x._values().reshape(()) if hasattr(x, "_array") and x.numel() == 1 else _with_scalars(x)
        for x in data
    ]


def _asks_for(dtype: np.dtype[Any], data: Any) -> bool:
    """Whether any of the data has this dtype of its own."""
    if isinstance(data, list | tuple):
        return not set(map(type, data)) <= _NUMBERS and any(_asks_for(dtype, x) for x in data)
    if type(data) in _NUMBERS or type(data) is range:
        return False
    return bool(np.asarray(data._values() if hasattr(data, "_array") else data).dtype == dtype)


def supported(array: Array) -> Array:
    if array.dtype not in dtypes.BY_NUMPY:
        raise TypeError(
            f"A tensor cannot hold {array.dtype}. Convert the array first, as in "
            "`array.astype('float32')` or `array.astype('int64')`."
        )
    return array
