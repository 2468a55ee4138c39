"""Reverse mode, or backpropagation: the chain rule, applied to one node after another."""

from collections.abc import Callable, Iterable

from ..kernels.registry import Array
from ..kernels.safeguards import total
from .node import Node

Contributions = Iterable[tuple[Node, Array]]


def walk(
    order: list[Node], seeds: dict[Node, Array], send: Callable[[Node, Array], Contributions]
) -> dict[Node, Array]:
    """From the gradients of the outputs, find those of the leaves.

    A node's gradient is the sum of a contribution from each of its users. In reverse topological
    order, all of them have had their turn before it.
    """
    grads = dict(seeds)
    for node in reversed(order):
        if node.kernel is not None and node in grads:
            for parent, contribution in send(node, grads.pop(node)):
                grads[parent] = grads[parent] + contribution if parent in grads else contribution
    return grads


def send(node: Node, grad: Array) -> Contributions:
    """What the node's gradient contributes to each operand: a vector-Jacobian product."""
    contributions = []
    for position, operand in enumerate(node.operands):
        if type(operand) is Node:
            contributions.append((operand, unbroadcast(node.rules[position](grad), operand)))
    return contributions


def unbroadcast(grad: Array, node: Node) -> Array:
    """Give a gradient the node's shape and dtype. A value that was copied gets the sum of them."""
    if grad.shape != node.shape:
        added = grad.ndim - len(node.shape)
        stretched = [added + axis for axis, length in enumerate(node.shape) if length == 1]
        grad = total(grad, (*range(added), *stretched)).reshape(node.shape)
    return grad if grad.dtype is node.dtype else grad.astype(node.dtype, copy=False)
