"""The machinery around `send`: hooks, guards, pruning, observers, levels and freeing."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ..kernels import indexing
from ..kernels.registry import Array
from . import forward, memory
from .backward import Contributions, send, unbroadcast, walk
from .batched import hide, reveal
from .box import CROSSINGS, through
from .freeing import forget_previous_graph, keep_warm, release
from .guards import check_rules
from .lifted import lifted_rules
from .modes import Level, this_thread
from .node import Node, ancestors
from .patches import Patches

_INDEXING = (indexing.select, indexing.take)
_EXITS = (forward.primal, forward.tangent)
_NONE: frozenset[Level] = frozenset()


def backward(
    seeds: dict[Node, Array],
    wanted: Collection[Node] | None = None,
    retain_graph: bool = False,
    create_graph: bool = False,
) -> dict[Node, Array]:
    """The gradients of the wanted nodes; by default, of leaves and of retained gradients.

    With `create_graph`, gradients are `Lifted` arrays, so that this walk is itself recorded.
    """
    order = ancestors(seeds, 0 if wanted is None else min(node.time for node in wanted))
    sender = _Sender(order, wanted, retain_graph, create_graph)
    for node in seeds:
        if node.levels:
            seeds = {**seeds, node: sender.start(node, seeds[node])}
    results: dict[Node, Any] = walk(order, seeds, sender.send)
    for leaf, grad in results.items():
        if leaf.hooks or leaf.levels or type(grad) is Patches:
            sender.arrive(leaf, grad)
    results.update(sender.results)
    if sender.released:
        forget_previous_graph(sender.mode, sender.released)
    if sender.freed > 2**15:
        keep_warm(2 * (sender.freed + sum(x.size * x.dtype.itemsize for x in results.values())))
    return results


class _Sender:
    """One backward pass."""

    __slots__ = (
        *("wanted", "retain", "create_graph", "results", "released", "freed"),
        *("mode", "senders", "needed", "is_plain", "open"),
    )

    def __init__(
        self, order: list[Node], wanted: Collection[Node] | None, retain: bool, create_graph: bool
    ) -> None:
        self.wanted, self.retain, self.create_graph = wanted or (), retain, create_graph
        self.results: dict[Node, Array] = {}
        self.released: list[Node] = []
        self.freed = 0
        self.mode = mode = this_thread.mode
        self.senders = None if wanted is None else _leading_to(wanted, order)
        self.needed = None if self.senders is None else self.senders.union(self.wanted)
        self.is_plain = not (create_graph or mode.levels) and mode.observer is None
        # A level that is in progress stays in the gradients. One that this walk enters is undone.
        self.open: Collection[Level] = mode.levels
        if self.open:
            entered = {n.options["level"] for n in order if n.options and n.kernel in _EXITS}
            self.open = {*mode.levels} - entered

    def start(self, node: Node, seed: Array) -> Array:
        """The seed of a dual output is the gradient of its value, not of its tangent."""
        for level in (node.levels or _NONE).difference(self.open):
            if level.size is None:
                seed = forward.times_epsilon(seed, level)
        return seed

    def arrive(self, node: Node, grad: Any) -> Any:
        """The node's gradient is complete."""
        if type(grad) is Patches:
            grad = grad.filled()
        if node.hooks:
            if node.levels and node.levels.difference(self.open):
                raise RuntimeError("A hook on a tensor made inside vmap or jvp cannot be called.")
            for hook in list(node.hooks.values()):
                grad = hook(grad)
        if node.kernel is None or (node in self.wanted if self.wanted else node.owner):
            self.results[node] = self._leave(grad, node.levels) if node.levels else grad
        return grad

    def send(self, node: Node, grad: Any) -> Contributions:
        if node.hooks or node.owner or type(grad) is Patches or node in self.wanted:
            grad = self.arrive(node, grad)
        if self.senders is not None and node not in self.senders:
            return ()
        if not node.rules or node.time < memory.last_write:
            check_rules(node, self.needed, self.create_graph)
        if node.kernel in _INDEXING and self.is_plain and node.levels is None:
            grad = Patches(grad)
        if self.is_plain and node.levels is None and self.needed is None:
            contributions = send(node, grad)
        else:
            contributions = self._send_with_care(node, grad)
        if not self.retain:
            self.freed += release(node)
            self.released.append(node)
        return contributions

    def _send_with_care(self, node: Node, grad: Array) -> Contributions:
        rules = lifted_rules(node) if self.create_graph else node.rules
        contributions, observer = [], self.mode.observer
        for position, parent in enumerate(node.operands):
            if type(parent) is not Node or (self.needed and parent not in self.needed):
                continue
            contribution = rules[position](grad)
            if contribution is None:  # an autograd.Function may decline to give one
                continue
            contribution = unbroadcast(contribution, parent)
            if node.levels is not None and (
                node.levels != parent.levels or node.kernel in CROSSINGS
            ):
                contribution = self._cross(contribution, node, parent)
            if observer is not None:
                observer.backward(node, grad, position, contribution)
            contributions.append((parent, contribution))
        return contributions

    def _cross(self, contribution: Array, node: Node, parent: Node) -> Any:
        """Bring a contribution from the levels of a node to those of its operand."""
        here, there = node.levels or _NONE, parent.levels or _NONE
        if node.options and node.kernel in (hide, reveal):  # their rules have crossed one level
            here ^= {node.options["level"]}
        elif node.options and node.kernel in _EXITS:
            here |= {node.options["level"]}
        for level in (there - here).difference(self.open):
            if level.size:  # the samples all had this value, and will all be summed
                contribution = contribution / level.size
        return self._leave(contribution, here - there)

    def _leave(self, grad: Any, levels: frozenset[Level]) -> Any:
        """As for broadcasting: a value that all samples shared gets the sum over them."""
        for level in levels.difference(self.open):
            if level.size is None:
                grad = through(forward.tangent, grad, level=level)
            else:
                grad = np.sum(through(reveal, grad, level=level), axis=0)
        return grad


def _leading_to(wanted: Collection[Node], order: list[Node]) -> set[Node]:
    """The nodes that send a gradient on toward a wanted node. The rest can be skipped."""
    found: set[Node] = set()
    for node in order:
        for x in node.operands:
            if type(x) is Node and (x in found or x in wanted):
                found.add(node)
    return found
