"""Letting go of what backward has used. A graph's outline stays, for pictures."""

import weakref
from typing import Any, NamedTuple

import numpy as np

from ..kernels.registry import SHAPE_ONLY, Shape
from .box import Box, innermost
from .memory import owner
from .modes import Mode
from .node import Node

SMALL = 64  # arrays up to this size outlive backward, so that pictures can print them
MOST_KEPT_WARM = 31 * 2**20  # bytes: glibc takes no notice of a larger block

_kept_warm = 2**17  # where glibc starts


class Forgotten(NamedTuple):
    """Stands where a large operand, such as a batch of images, was let go."""

    shape: Shape
    dtype: Any


def _bytes_if_large(x: Any) -> int:
    x = innermost(x) if isinstance(x, Box) else x
    if type(x) is not np.ndarray:
        return 0
    block = x if x.base is None else owner(x)
    return block.nbytes if block.size > SMALL else 0


def release(node: Node) -> int:
    """Free what the forward pass kept for this node, and say how large its value was."""
    if node.kernel not in SHAPE_ONLY:
        node.rules = ()
    value = node.value
    if type(value) is np.ndarray and value.size > SMALL:  # the usual case, without a call
        size = value.nbytes
    elif not (size := _bytes_if_large(value)):
        return 0
    node.value = None
    return size


def forget_previous_graph(mode: Mode, released: list[Node]) -> None:
    """Let go of the data in the graph that was used up before this one.

    The latest graph keeps its data, so that it can be drawn with gradients after backward. If all
    graphs did, a list of losses would hold on to every batch.
    """
    previous, mode.latest_graph = mode.latest_graph, [*map(weakref.ref, released)]
    for ref in previous:
        if (node := ref()) is not None and (not node.rules or node.value is None):
            node.operands = [_outline(x) for x in node.operands]


def _outline(x: Any) -> Any:
    is_orphan = type(x) is Node and x.kernel is None and x.owner is not None and x.owner() is None
    return Forgotten(x.shape, x.dtype) if _bytes_if_large(x.value if is_orphan else x) else x


def keep_warm(size: int) -> None:
    """Have the allocator keep enough memory between steps that each use `size` bytes.

    glibc hands freed memory back to the system, and pays for every page again, which makes large
    steps up to twice as slow. It keeps twice the largest block that it has seen freed, so show it
    one. On other systems this does nothing.
    """
    global _kept_warm
    if _kept_warm < size and _kept_warm < MOST_KEPT_WARM:
        _kept_warm = min(size, MOST_KEPT_WARM)
        np.empty(_kept_warm, np.uint8)
