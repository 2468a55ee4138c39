"""Views: tensors that look at the memory of another tensor, their base.

An edit to one shows in the other, so their histories have to be kept in step as well.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..engine.memory import owner
from ..engine.modes import this_thread
from ..engine.node import Node
from ..kernels import indexing, shapes
from ..kernels.registry import Array, Kernel

if TYPE_CHECKING:
    from .tensor import Tensor


def link(view: Tensor, source: Tensor) -> Tensor:
    """Remember where a result of reshape, transpose or slicing came from, unless it was copied."""
    if type(view._array) is np.ndarray and owner(view._array) is owner(source._array):
        base = source if source._base is None else source._base
        view._base, view._base_node = base, base._node
        view._follows_base = this_thread.mode.grad_enabled and source._follows_base
    return view


def base_of(view: Tensor) -> Tensor | None:
    """The base, unless it has since been given other memory through `.data`."""
    base = view._base
    return base if base is not None and owner(base._array) is owner(view._array) else None


def current_node(view: Tensor) -> Node | None:
    """The view's node. If the base was edited since the view was made, take the view afresh."""
    base = view._base
    if base is None or base._node is view._base_node:
        return view._node
    source = view._base_node = base._node
    if source is None or source.kernel is None or not view._follows_base or base_of(view) is None:
        return view._node
    arrays = positions(view, base) if base.ndim else []
    kernel: Kernel = indexing.take if arrays else shapes.broadcast
    options = {"key": (indexing.ARRAY,) * len(arrays)} if arrays else {"shape": view._array.shape}
    rules = kernel(base._array, *arrays, **options)[1]
    adopt(view, Node(view._array, kernel, [source, *arrays], options, rules))
    return view._node


def adopt(tensor: Tensor, node: Node | None) -> None:
    """Give the tensor a new history. If it retains its gradient, that is now the new node's."""
    if tensor._node is not None and node is not None:
        node.owner, tensor._node.owner = tensor._node.owner, None
    tensor._node = node


def positions(view: Tensor, base: Tensor) -> list[Array]:
    """Index arrays such that base[*positions] is the view, found by comparing addresses."""
    addresses = _addresses(base._array).reshape(-1)
    order = np.argsort(addresses, kind="stable")
    flat = order[np.searchsorted(addresses, _addresses(view._array), sorter=order)]
    return [np.asarray(index) for index in np.unravel_index(flat, base._array.shape)]


def _addresses(array: Array) -> Array:
    steps = zip(np.indices(array.shape, np.int64, sparse=True), array.strides, strict=True)
    return np.asarray(array.ctypes.data + sum(index * stride for index, stride in steps))
