"""Reading the arguments that say where: what stands in square brackets, `dim`, and sizes."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..kernels.indexing import ARRAY
from ..kernels.primitives import Key
from ..kernels.registry import Shape
from . import apply as ops, tensor as _tensor
from .grad_mode import no_grad

if TYPE_CHECKING:
    from .tensor import Tensor


def parse(key: Any) -> tuple[Key, tuple[Tensor, ...]]:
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


def resolve(x: Tensor, key: Any) -> tuple[Tensor, Key, tuple[Tensor, ...]]:
    """What to index, and with what, so that NumPy picks what PyTorch would.

    In x[0, :, columns] PyTorch applies the 0 first. NumPy would treat it as one more index array,
    and since a slice parts the two, move their axis to the front.
    """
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
    start, stop, step = [
        None if end is None else operator.index(end) for end in (part.start, part.stop, part.step)
    ]
    if step is not None and step <= 0:
        raise ValueError("A slice's step must be greater than zero. To reverse, use flip().")
    return slice(start, stop, step)


def _index(part: Any) -> Any:
    """An int, or a tensor of int64 or bool."""
    if not isinstance(part, _tensor.Tensor):
        with no_grad():
            array = np.array(part)
        part = ops.wrap(array.astype(np.int64) if array.size == 0 else array)
    dtype = part._array.dtype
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
    return int(part._values()) if part._array.ndim == 0 else ops.cast(part, np.dtype(np.int64))


def axis(dim: Any, ndim: int) -> int:
    """`dim` counted from 0. As in PyTorch, a 0-d tensor answers to dim 0 and -1."""
    dim, count = operator.index(dim), ndim or 1
    if not -count <= dim < count:
        raise IndexError(
            f"Dimension out of range: a tensor with {ndim} dimensions takes dim from {-count} to "
            f"{count - 1}, but got {dim}."
        )
    return int(dim % count)


def up_to(dim: Any, ndim: int) -> Key:
    """The start of a key that takes everything on the axes before `dim`."""
    return (slice(None),) * axis(dim, ndim)


def axes(dim: Any, ndim: int) -> Shape:
    """The axes that a reduction over `dim` covers: one, several, or with None, all."""
    if dim is None:
        return tuple(range(ndim))
    found = [axis(d, ndim) for d in (dim if isinstance(dim, tuple | list) else (dim,))]
    if len(set(found)) < len(found):
        raise RuntimeError(f"dim={dim} names an axis twice.")
    return tuple(sorted(found)) if found and ndim else tuple(range(ndim))


def shape(sizes: tuple[Any, ...], by_name: Any = None, least: int | None = None) -> Shape:
    """A shape given as `f(2, 3)`, as `f((2, 3))` or as `f(size=(2, 3))`."""
    if by_name is not None:
        sizes = (by_name,)
    if len(sizes) == 1 and isinstance(sizes[0], tuple | list):
        sizes = tuple(sizes[0])
    try:
        sizes = tuple(map(operator.index, sizes))
    except TypeError:
        raise TypeError(f"Sizes must be integers, but got {sizes}. Divide with `//`.") from None
    if least is not None and sizes and min(sizes) < least:
        raise RuntimeError(f"A size cannot be below {least}, but got {sizes}.")
    return sizes
