"""The graph. Every operation on something that needs a gradient leaves a Node behind.

A node points at its operands and never at its users. So the graph has no cycles, and Python frees
it the moment that its output is dropped.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from ..kernels.registry import Array, Kernel, Rule

tick = itertools.count(1).__next__  # a clock


class Node:
    """value = kernel(*operands, **options), with a rule for the gradient of each operand.

    An operand is another Node if it needs a gradient, and otherwise the array or number itself.
    A leaf, such as a weight, has no kernel and no operands.
    """

    __slots__ = (
        *("value", "kernel", "operands", "options", "rules", "shape", "dtype", "time"),
        *("owner", "hooks", "scope", "levels", "__weakref__"),
    )

    def __init__(
        self,
        value: Array,
        kernel: Kernel | None = None,
        operands: Sequence[Any] = (),
        options: dict[str, Any] | None = None,
        rules: Sequence[Rule] = (),
    ) -> None:
        self.value: Any = value
        self.kernel = kernel
        self.operands = operands
        self.options = options
        self.rules = rules
        self.shape, self.dtype = value.shape, value.dtype
        self.time = tick()  # a node is always newer than its operands
        self.owner: Callable[[], Any] | None = None  # weakly, the tensor that keeps its gradient
        self.hooks: dict[int, Rule] | None = None  # the user's functions that see the gradient
        self.scope: Any = None  # the layer that made it, for pictures
        self.levels: frozenset[Any] | None = None  # the calls of vmap and jvp that it is inside

    def name(self) -> str:
        """As in PyTorch: ReluBackward, say, or AccumulateGrad for a leaf."""
        if self.kernel is None:
            return "AccumulateGrad"
        return "".join(w[:1].upper() + w[1:] for w in self.kernel.__name__.split("_")) + "Backward"

    def __repr__(self) -> str:
        return f"<{self.name()}>"


def record(kernel: Kernel, operands: Sequence[Any], options: dict[str, Any]) -> Node | Array:
    """Run a kernel. If an operand needs a gradient, so does the result, and it gets a node."""
    inputs, needs_grad = [], False
    for x in operands:
        if type(x) is Node:
            x, needs_grad = x.value, True
        inputs.append(x)
    value, rules = kernel(*inputs, **options)
    return Node(value, kernel, operands, options, rules) if needs_grad and rules else value


N = TypeVar("N", bound=Any)


def ancestors(outputs: Iterable[N], since: int = 0) -> list[N]:
    """The outputs and all that they came from since a given time, in topological order.

    That is an order in which each node comes after its operands. Oldest first is one.
    """
    found = set(outputs)
    order = list(found)
    for node in order:  # it grows as we go: recursion would fail on a deep graph
        for x in node.operands:
            if type(x) is type(node) and x not in found and x.time >= since:
                found.add(x)
                order.append(x)
    order.sort(key=attrgetter("time"))
    return order
