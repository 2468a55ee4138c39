"""Reading what stands in square brackets."""

import operator
from typing import Any

import numpy as np

from ..kernels.primitives import ARRAY, Key
from .grad_mode import no_grad
from .operands import cast, levels_in
from .seam import Tracked, wrap

_LONG = np.dtype(np.int64)


def parse(key: Any) -> tuple[Key, tuple[Any, ...]]:
    """An index as the kernels take it: a key of plain values, and the index tensors apart."""
    if type(key) is list and len(key) < 32 and not all(map(np.isscalar, key)):
        key = tuple(key)  # PyTorch reads x[[rows, columns]] as x[rows, columns]
    parts, arrays = [], []
    for part in key if isinstance(key, tuple) else (key,):
        if type(part) is slice:
            part = _slice(part)
        elif type(part) is not int and part is not None and part is not ...:
            part = _index(part)
            if type(part) is not int:
                arrays.append(part)
                part = ARRAY
        parts.append(part)
    if not arrays and ... not in parts:
        parts.append(...)  # so that NumPy gives a view even of a single element
    return tuple(parts), tuple(arrays)


def resolve(x: Any, key: Any) -> tuple[Any, Key, tuple[Any, ...]]:
    """What to index, and with what, so that NumPy picks what PyTorch would.

    In x[0, :, columns] PyTorch applies the 0 first. NumPy would treat it as one more index array,
    and since a slice parts the two, move their axis to the front.
    """
    if type(key) is int:
        return x, (key, ...), ()
    key, arrays = parse(key)
    if not arrays or len(key) < 3:
        return x, key, arrays
    masks = (index.ndim if index._array.dtype.kind == "b" else 1 for index in arrays)
    spans = [next(masks) if part is ARRAY else int(part not in (None, ...)) for part in key]
    spare = x.ndim - sum(spans)
    if spare < 0 or key.count(...) > 1:
        return x, key, arrays  # NumPy will explain
    first: list[Any] = []
    rest: list[Any] = []
    for part, span in zip(key, spans, strict=True):
        first += [part] if type(part) is int else [slice(None)] * (spare if part is ... else span)
        if type(part) is not int:
            rest += [slice(None)] * spare if part is ... else [part]
    return x[tuple(first)] if int in map(type, key) else x, tuple(rest), arrays


def _slice(part: slice) -> slice:
    ends = part.start, part.stop, part.step
    for end in ends:
        if end is not None and type(end) is not int:
            return _slice(slice(*[x if x is None else int(operator.index(x)) for x in ends]))
    if part.step is not None and part.step <= 0:
        raise ValueError("A slice's step must be greater than zero. To reverse, use flip().")
    return part


def _index(part: Any) -> Any:
    """An int, or a tensor of int64 or bool."""
    if not isinstance(part, Tracked):
        with no_grad():
            array = np.array(part)
        part = wrap(array.astype(np.int64) if array.size == 0 else array)
    dtype = part._array.dtype
    if dtype is _LONG and part._array.ndim:
        return part
    if dtype.kind not in "iub":
        raise IndexError(
            f"Indices must be integers or a bool mask, not {dtype}. Convert them with `.long()`."
        )
    if dtype.kind == "b":
        return part
    if dtype == np.uint8:
        raise IndexError(
            "A uint8 index could mean positions or a mask. Say which, with `.long()` or `.bool()`."
        )
    is_number = part._array.ndim == 0 and not levels_in(part)
    return int(part) if is_number else cast(part, _LONG)
