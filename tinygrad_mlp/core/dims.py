"""Reading the arguments that name axes and sizes."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from ..kernels.primitives import Key
from ..kernels.registry import Shape
from .errors import refuse_out

Dims: TypeAlias = int | Sequence[int] | None
Sizes: TypeAlias = int | Sequence[int]


def axis(dim: Any, ndim: int) -> int:
    """`dim` counted from 0. As in PyTorch, a 0-d tensor answers to dim 0 and -1."""
    if type(dim) is int and -ndim <= dim < ndim:
        return dim % ndim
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
    if type(dim) is int and ndim:
        return (axis(dim, ndim),)
    found = [axis(d, ndim) for d in (dim if isinstance(dim, tuple | list) else (dim,))]
    if len(set(found)) < len(found):
        raise RuntimeError(f"dim={dim} names an axis twice.")
    return tuple(sorted(found)) if found and ndim else tuple(range(ndim))


def shape(sizes: tuple[Any, ...], by_name: Any = None, least: int | None = None) -> Shape:
    """A shape given as `f(2, 3)`, as `f((2, 3))` or as `f(size=(2, 3))`."""
    if by_name is not None:
        sizes = (by_name,)
    if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)):
        sizes = tuple(sizes[0])
    for size in sizes:
        if type(size) is not int:
            return shape(_as_integers(sizes), None, least)
        if least is not None and size < least:
            raise RuntimeError(f"A size cannot be below {least}, but got {sizes}.")
    return sizes


def _as_integers(sizes: tuple[Any, ...]) -> Shape:
    try:
        return tuple([int(operator.index(size)) for size in sizes])
    except TypeError:
        raise TypeError(f"Sizes must be integers, but got {sizes}. Divide with `//`.") from None


def read_aliases(dim: Any, keepdim: bool, aliases: dict[str, Any]) -> tuple[Any, bool]:
    """dim and keepdim, which may also be given under NumPy's names."""
    if not aliases:
        return dim, bool(keepdim)
    if unknown := aliases.keys() - {"axis", "keepdims"}:
        refuse_out(aliases)
        raise TypeError(f"Got an unexpected keyword argument {unknown.pop()!r}.")
    return aliases.get("axis", dim), bool(aliases.get("keepdims", keepdim))
