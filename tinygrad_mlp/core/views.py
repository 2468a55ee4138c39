"""Views: tensors that look at the memory of another tensor, their base.

An edit to one shows in the other, so their histories have to be kept in step as well.
"""

from typing import Any, Self

import numpy as np

from ..engine.memory import owner
from ..engine.modes import this_thread
from ..engine.node import Node
from ..engine.running import VIEWS
from ..kernels import indexing, shapes
from ..kernels.primitives import ARRAY
from ..kernels.registry import Array, Kernel
from .apply import apply
from .operands import is_waiting, plain_arrays
from .seam import Tracked, wrap


class Viewing(Tracked):
    __slots__ = ()

    # The base's array and node, when last in step. The default stands for plain data.
    _seen: tuple[Any, Node | None] = (None, None)
    _follows_base = True  # whether the view was taken with recording on
    _source: Any = None  # for a box, which has no addresses: (tensor, kernel, options) of the view
    _is_viewed = False  # whether a view of its real memory was ever taken

    def _view(self, kernel: Kernel, *others: Any, **options: Any) -> Self:
        """Apply a kernel that may share this tensor's memory, and remember if it does."""
        try:
            is_plain = kernel in VIEWS and plain_arrays((self,))
            view: Self | None = wrap(kernel(self._array, **options)[0]) if is_plain else None
        except ValueError:  # apply will explain
            view = None
        if view is None:
            view = apply(kernel, self, *others, **options)
        array, mine = view._array, self._array
        if type(array) is not np.ndarray:
            view._source = self, kernel, options
        elif array.base is not mine and owner(array) is not owner(mine):
            return view
        base = self._share_with(view)._base
        if base._node is not None or not (type(base._array) is type(array) is np.ndarray):
            view._seen = base._array, base._node
        return view

    def _share_with(self, view: Self) -> Self:
        view._base = base = self if self._base is None else self._base
        if type(view._array) is np.ndarray:
            base._is_viewed = True
        if not (self._follows_base and this_thread.mode.grad_enabled):
            view._follows_base = False
        return view

    def _refresh(self) -> Node | None:
        """This tensor's node. If its base was edited in the meantime, take the view afresh."""
        base = self._base
        if base is None:
            return self._node
        array, node = self._seen
        if base._node is node and (
            type(base._array) is np.ndarray if array is None else base._array is array
        ):
            return self._node
        if type(self._array) is np.ndarray and base._node is node and is_waiting(base):
            return self._node  # a compiled step has put off an edit, and will see this use
        edited = base._node is not node and base._node is not None and base._node.kernel is not None
        if type(base._array) is not np.ndarray or type(self._array) is not np.ndarray:
            if edited or base._array is not array:
                raise RuntimeError(
                    "Inside vmap or forward mode, a view cannot follow an in-place edit of its "
                    "base. Take the view after the edit, or `.clone()` it before."
                )
        elif edited and self._follows_base and base_of(self) is not None:
            arrays = positions(self, base)
            kernel: Kernel = indexing.take if arrays else shapes.broadcast
            options = {"key": (ARRAY,) * len(arrays)} if arrays else {"shape": self._array.shape}
            rules = kernel(base._array, *arrays, **options)[1]
            adopt(self, Node(self._array, kernel, [base._node, *arrays], options, rules))
        self._seen = base._array, base._node
        return self._node


def base_of(view: Viewing) -> Any:
    """The base, unless it has since been given other memory through `.data`."""
    base = view._base
    if base is None or type(view._array) is not np.ndarray:
        return base
    return base if owner(base._array) is owner(view._array) else None


def adopt(tensor: Viewing, node: Node | None) -> None:
    """Give the tensor a new history. If it retains its gradient, that is now the new node's."""
    if tensor._node is not None and node is not None:
        node.owner, tensor._node.owner = tensor._node.owner, None
    tensor._node = node


def positions(view: Viewing, base: Viewing) -> list[Array]:
    """Index arrays such that base[*positions] is the view, found by comparing addresses."""
    if not base._array.ndim:
        return []
    if base._array.flags.c_contiguous:
        flat = (_addresses(view._array) - base._array.ctypes.data) // base._array.itemsize
    else:
        addresses = _addresses(base._array).reshape(-1)
        order = np.argsort(addresses, kind="stable")
        flat = order[np.searchsorted(addresses, _addresses(view._array), sorter=order)]
    return [np.asarray(index, np.int64) for index in np.unravel_index(flat, base._array.shape)]


def _addresses(array: Array) -> Array:
    steps: Any = zip(np.indices(array.shape, np.int64, sparse=True), array.strides, strict=True)
    return np.asarray(array.ctypes.data + sum(index * stride for index, stride in steps))
