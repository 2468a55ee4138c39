"""The graph. Every operation on something that needs a gradient leaves a Node behind.

A node points at its operands and never at its users. So the graph has no cycles, and Python frees
it the moment that its output is dropped.
"""

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.registry import SHAPE_ONLY, Array, Kernel, Rule, Shape
from .memory import tick
from .modes import Scope, this_thread

SMALL = 64  # arrays up to this size outlive backward, so that pictures can print them


class Node:
    """value = kernel(*operands, **options), with a rule for the gradient of each operand.

    An operand is another Node if it needs a gradient, and otherwise the array or number itself.
    A leaf, such as a weight, has no kernel and no operands.
    """

    __slots__ = (
        *("value", "kernel", "operands", "options", "rules"),
        *("shape", "dtype", "time", "scope", "hooks", "owner", "__weakref__"),
    )

    def __init__(
        self,
        value: Array,
        kernel: Kernel | None = None,
        operands: Sequence[Any] = (),
        options: dict[str, Any] | None = None,
        rules: Sequence[Rule] = (),
        scope: Scope = None,
    ) -> None:
        self.value = value
        self.kernel = kernel
        self.operands = operands
        self.options = options
        self.rules: Sequence[Rule] | None = rules
        self.shape: Shape = value.shape
        self.dtype = value.dtype
        self.time = tick()  # a node is always newer than its operands
        self.scope = scope  # which layer made it
        self.hooks: dict[int, Rule] | None = None  # may look at its gradient, or replace it
        self.owner: Callable[[], Any] | None = None  # weakly, whoever keeps its gradient

    def __repr__(self) -> str:
        return f"<{self.name()}>"

    def name(self) -> str:
        """The name under which a printed tensor shows this node, such as ReluBackward."""
        if self.kernel is None:
            return "AccumulateGrad"
        return "".join(w[:1].upper() + w[1:] for w in self.kernel.__name__.split("_")) + "Backward"

    def parents(self) -> list["Node"]:
        return [operand for operand in self.operands if type(operand) is Node]

    def release(self) -> None:
        """Free what the forward pass kept for backward. The outline stays, for pictures."""
        if self.kernel not in SHAPE_ONLY:
            self.rules = None
        if self.value is not None and self.value.size > SMALL:
            self.value = None


def ancestors(outputs: Iterable[Node], since: int = 0) -> list[Node]:
    """The outputs and all that they came from, oldest first, back to a given time."""
    found = set(outputs)
    stack = list(found)  # not recursion: a graph may be a million operations deep
    while stack:
        for parent in stack.pop().operands:
            if type(parent) is Node and parent.time >= since and parent not in found:
                found.add(parent)
                stack.append(parent)
    return sorted(found, key=lambda node: node.time)


class Forgotten(NamedTuple):
    """Stands where a large constant operand, such as a batch of images, was let go."""

    shape: Shape
    dtype: Any


def forget_previous_graph(output: Node) -> None:
    """Let go of the data in the graph that was used up before this one.

    The latest graph keeps its data, so that it can be drawn with gradients after backward. If all
    graphs did, a list of losses would hold on to every batch.
    """
    mode = this_thread.mode
    previous, mode.last_output = mode.last_output(), weakref.ref(output)
    if previous is None or previous is output:
        return
    for node in ancestors([previous]):
        if node.rules is None or node.value is None:
            node.operands = [
                Forgotten(x.shape, x.dtype) if type(x) is np.ndarray and x.size > SMALL else x
                for x in node.operands
            ]
