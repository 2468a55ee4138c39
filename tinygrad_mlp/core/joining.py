"""The functions that make one tensor out of several."""

from collections.abc import Callable, Sequence

import numpy as np

from ..kernels import shapes
from ..kernels.registry import Array
from . import dims
from .apply import apply
from .creation import meshgrid
from .dims import read_aliases
from .errors import ShapeError
from .operands import packed, plain_arrays, promote_all, require_tensor
from .out import takes_out
from .tensor import Tensor, wrap


def _tensors(name: str, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    if not isinstance(tensors, list | tuple) or not tensors:
        raise TypeError(f"{name} needs a list of one or more tensors, as in {name}([a, b]).")
    for tensor in tensors:
        require_tensor(tensor, name)
    return tuple(tensors) if len({x._array.dtype for x in tensors}) == 1 else promote_all(*tensors)


def _joined_by_numpy(join: Callable[..., Array], tensors: Sequence[Tensor]) -> Tensor | None:
    """None if there is anything to record, promote or explain."""
    try:
        if isinstance(tensors, (list, tuple)) and (arrays := plain_arrays(tensors)):
            array = join(arrays)
            if array.dtype is arrays[0].dtype:
                return packed(wrap(array))
    except (AttributeError, TypeError, ValueError):
        pass
    return None


@takes_out
def cat(tensors: Sequence[Tensor], dim: int = 0, **aliases: int) -> Tensor:
    """Join tensors end to end along an axis that they have."""
    dim = read_aliases(dim, False, aliases)[0] if aliases else dim
    if type(dim) is int:
        joined = _joined_by_numpy(lambda arrays: np.concatenate(arrays, dim), tensors)
        if joined is not None:
            return joined
    pieces = _tensors("cat", tensors)
    pieces = tuple([x for x in pieces if x._array.shape != (0,)]) or pieces  # tensor([]) fits any
    return packed(apply(shapes.concatenate, *pieces, axis=dims.axis(dim, pieces[0].ndim)))


@takes_out
def stack(tensors: Sequence[Tensor], dim: int = 0, **aliases: int) -> Tensor:
    """Join tensors of one shape along a new axis."""
    dim = read_aliases(dim, False, aliases)[0] if aliases else dim
    if dim == 0 and (joined := _joined_by_numpy(np.array, tensors)) is not None:
        return joined
    pieces = _tensors("stack", tensors)
    first = pieces[0]._array.shape
    if odd := [x._array.shape for x in pieces if x._array.shape != first]:
        raise ShapeError(f"stack needs tensors of one shape, but got {first} and {odd[0]}.")
    return packed(apply(shapes.stack, *pieces, axis=dims.axis(dim, len(first) + 1)))


@takes_out
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join matrices side by side, or vectors end to end."""
    pieces = [x if x.ndim else x.reshape(1) for x in _tensors("hstack", tensors)]
    return cat(pieces, int(pieces[0].ndim > 1))


@takes_out
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join matrices one below the other. A vector counts as a row."""
    return cat([x if x.ndim > 1 else x.reshape(1, -1) for x in _tensors("vstack", tensors)])


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join matrices side by side. A vector counts as a column."""
    return cat(
        [x if x.ndim > 1 else x.reshape(x.numel(), 1) for x in _tensors("column_stack", tensors)], 1
    )


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element from each vector."""
    grids = [grid.reshape(-1) for grid in meshgrid(*tensors)]
    return stack(grids, 1) if len(grids) > 1 else grids[0]


concat = concatenate = cat

__all__ = [
    "cartesian_prod", "cat", "column_stack", "concat", "concatenate", "hstack", "stack", "vstack",
]  # fmt: skip
