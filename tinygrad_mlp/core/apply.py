"""A tensor, in as few lines as will train a network.

With engine/node.py, engine/backward.py and a few kernels, this is a whole framework. `Tensor` is a
subclass that adds PyTorch's methods and options, and its operations run through these same lines.
"""

import weakref
from typing import Any, Self, TypeVar

import numpy as np

from ..engine.backward import send, walk
from ..engine.node import Node, ancestors, record
from ..kernels.arithmetic import add, multiply, subtract
from ..kernels.linalg import matmul
from ..kernels.registry import Array, Kernel


class MinimalTensor:
    """An array, the node that made it, and its gradient."""

    __slots__ = ("__weakref__", "_array", "_grad", "_node")

    def __init__(self, array: Array, node: Node | None = None) -> None:
        self._array = array
        self._node = node  # None if no gradient is needed
        self._grad: Self | None = None

    def requires_grad_(self) -> Self:
        """Become a leaf, whose gradient backward() will find."""
        self._node = Node(self._array)
        self._node.owner = weakref.ref(self)
        return self

    @property
    def grad(self) -> Self | None:
        """The sum of the gradients that backward() has found for this tensor."""
        return self._grad

    def backward(self) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it came from."""
        assert self._node is not None, "This tensor came from nothing that needs a gradient."
        seeds = {self._node: np.ones_like(self._array)}
        for leaf, grad in walk(ancestors(seeds), seeds, send).items():
            if leaf.owner and (tensor := leaf.owner()) is not None:
                tensor._add_to_grad(type(self)(grad))

    def _add_to_grad(self, grad: Self) -> None:
        self._grad = grad if self._grad is None else self._grad + grad

    def __add__(self, other: Any) -> Self:
        return apply(add, self, other)

    def __sub__(self, other: Any) -> Self:
        return apply(subtract, self, other)

    def __mul__(self, other: Any) -> Self:
        return apply(multiply, self, other)

    def __matmul__(self, other: Any) -> Self:
        return apply(matmul, self, other)

    def _operand(self) -> Node | Array:
        """What the graph remembers of this tensor."""
        return self._node or self._array

    def _forward(self, kernel: Kernel, operands: list[Any], options: dict[str, Any]) -> Self:
        result = record(kernel, operands, options)
        return type(self)(result.value, result) if isinstance(result, Node) else type(self)(result)


T = TypeVar("T", bound=MinimalTensor)


def apply(kernel: Kernel, /, *arguments: T | Array | float | None, **options: Any) -> T:
    """Run a kernel on tensors and numbers, and record it. Every operation comes through here."""
    tensor = None
    operands: list[Any] = []
    for x in arguments:
        if isinstance(x, MinimalTensor):
            tensor = x
            operands.append(x._operand())
        else:
            operands.append(x)
    if tensor is None:
        raise TypeError("An operation needs a Tensor among its operands. Use torch.tensor(data).")
    return tensor._forward(kernel, operands, options)
