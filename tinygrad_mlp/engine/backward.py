"""Backpropagation: the chain rule, applied to one node after another.

A node may be used by several others, and its gradient is the sum of a share from each. So it must
wait for all its users. They are all newer than it, which makes the order simple: newest first.
"""

from collections.abc import Collection
from heapq import heappop, heappush

import numpy as np

from ..kernels.primitives import Patches, total
from ..kernels.registry import Array
from ..kernels.shortcuts import sum_rows
from . import memory
from .guards import check_rules
from .lifted import lifted_rules
from .modes import this_thread
from .node import Node, ancestors


def backward(
    seeds: dict[Node, Array],
    wanted: Collection[Node] | None = None,
    retain_graph: bool = False,
    create_graph: bool = False,
) -> dict[Node, Array]:
    """From the gradients of the outputs, find those of the wanted nodes (by default, the leaves).

    With `create_graph`, gradients are `Lifted` arrays, so that this walk is itself recorded.
    """
    needed = None if wanted is None else leading_to(wanted, seeds)
    observer = this_thread.mode.observer
    grads, results = dict(seeds), {}
    waiting = sorted([(-node.time, node) for node in seeds])

    while waiting:
        node = heappop(waiting)[1]
        grad = grads.pop(node)  # complete, since every newer node has had its turn
        if type(grad) is Patches:
            grad = np.asarray(grad)
        if node.hooks:
            for hook in list(node.hooks.values()):
                grad = hook(grad)
        if node.owner is not None if wanted is None else node in wanted:
            results[node] = grad
        if node.kernel is None or (needed is not None and needed.isdisjoint(node.parents())):
            continue

        rules = node.rules
        if rules is None or node.time < memory.last_write:
            rules = check_rules(node, needed, create_graph)
        if create_graph:
            rules = lifted_rules(node)

        for position, parent in enumerate(node.operands):
            if type(parent) is not Node or (needed is not None and parent not in needed):
                continue
            share = rules[position](grad)
            if share is None:  # a custom Function may decline to give one
                continue
            if share.shape != parent.shape or share.dtype is not parent.dtype:
                share = fit(share, parent)
            if observer is not None:
                observer.backward(node, grad, position, share)
            if parent in grads:
                grads[parent] = grads[parent] + share
            else:
                grads[parent] = share
                heappush(waiting, (-parent.time, parent))

        if not retain_graph:
            node.release()
    return results


def fit(grad: Array, node: Node) -> Array:
    """Undo broadcasting and casts. A value that was copied gets the sum over its copies."""
    if grad.shape != node.shape:
        added = grad.ndim - len(node.shape)
        if added < 0:  # x[0] = values accepts extra leading axes of length 1
            return fit(grad.reshape((1,) * -added + grad.shape), node)
        if added == 1 == len(node.shape) and grad.shape[1:] == node.shape:  # as for a bias
            return fit(sum_rows(grad), node)
        stretched = [added + axis for axis, length in enumerate(node.shape) if length == 1]
        grad = total(grad, (*range(added), *stretched))
        if grad.shape != node.shape:
            grad = grad.reshape(node.shape)
    return grad if grad.dtype == node.dtype else grad.astype(node.dtype)


def leading_to(wanted: Collection[Node], outputs: Collection[Node]) -> set[Node]:
    """The nodes through which a gradient can reach a wanted node. The rest can be skipped."""
    needed = set(wanted)
    for node in ancestors(outputs, since=min(node.time for node in wanted)):
        if not needed.isdisjoint(node.parents()):
            needed.add(node)
    return needed
