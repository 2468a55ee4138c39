"""Derivatives of derivatives.

A rule is made of NumPy calls. Hand it a `Lifted` in place of an array, and each of those calls runs
the matching kernel and records a node. The gradient then has a graph of its own, and backward can
walk that like any other.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..kernels import (
    activations,
    arithmetic,
    elementwise,
    indexing,
    linalg,
    primitives as primitive,
    reductions,
    shapes,
)
from ..kernels.registry import SHAPE_ONLY, Array, Kernel, Rule, Shape
from .guards import USED_UP
from .modes import this_thread
from .node import Node


def lifted_rules(node: Node) -> Sequence[Rule]:
    """The node's rules, in a form that records what they do.

    What the first rules kept, such as a sigmoid's output, depends on the inputs too, but as a plain
    array it does not know that. So the kernel runs again, on lifted inputs.
    """
    assert node.kernel is not None and node.rules is not None
    if node.kernel in SHAPE_ONLY:
        return node.rules
    inputs = []
    for operand in node.operands:
        if type(operand) is Node:
            if operand.value is None:
                raise RuntimeError(USED_UP.format(name=operand.name()))
            operand = Lifted(operand.value, operand)
        elif type(operand) is np.ndarray and operand.dtype.kind == "f":
            operand = Lifted(operand, None)
        inputs.append(operand)
    return node.kernel(*inputs, **(node.options or {}))[1]


def record(kernel: Kernel, *arguments: Any, **options: Any) -> "Lifted":
    """Run a kernel on the arrays inside the boxes, and box the result with a new node."""
    inputs, operands, node, needs_grad = [], [], None, False
    for x in arguments:
        if type(x) is Lifted:
            inputs.append(x.value)
            operands.append(x.value if x.node is None else x.node)
            needs_grad = needs_grad or x.node is not None
        else:
            inputs.append(x)
            operands.append(x)
    value, rules = kernel(*inputs, **options)
    value, mode = np.asarray(value), this_thread.mode
    if needs_grad:
        node = Node(value, kernel, operands, options, rules)
    if mode.observer is not None:
        mode.observer.forward(kernel, inputs, value, node)
    return Lifted(value, node)


def _operator(kernel: Kernel) -> Callable[[Any, Any], "Lifted"]:
    return lambda a, b: record(kernel, a, b)


class Lifted(NDArrayOperatorsMixin):
    """An array and its node, behind NumPy's spelling. `y += 1` makes a new one, as for numbers."""

    __slots__ = ("dtype", "node", "shape", "value")

    def __init__(self, value: Array, node: Node | None) -> None:
        self.value, self.node = value, node
        self.shape: Shape = value.shape
        self.dtype = value.dtype

    # The mixin would reach the same kernels through __array_ufunc__, more slowly.
    __add__ = __iadd__ = _operator(arithmetic.add)
    __sub__ = __isub__ = _operator(arithmetic.subtract)
    __mul__ = __imul__ = _operator(arithmetic.multiply)
    __matmul__ = dot = _operator(linalg.matmul)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "reduce":
            kernel, extra = _REDUCTIONS[ufunc]
            axis, keepdims = options.get("axis", 0), options.get("keepdims", False)
            chosen = range(self.ndim) if axis is None else np.atleast_1d(axis).tolist()
            axes = tuple(axis % self.ndim for axis in chosen)
            return record(kernel, self, axes=axes, keepdims=keepdims, **extra)
        if ufunc in _FLAT:
            return ufunc(*[x.value if type(x) is Lifted else x for x in inputs])
        if ufunc is np.power and isinstance(inputs[1], int | float):
            return record(arithmetic.power, *inputs)
        return record(_UFUNCS[ufunc], *inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return _FUNCTIONS[function](*arguments, **options)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> "Lifted":
        key, arrays = indexing.split_key(key if isinstance(key, tuple) else (key,))
        return record(indexing.take if arrays else indexing.select, self, *arrays, key=key)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(self.value.size)

    @property
    def T(self) -> "Lifted":
        return self.transpose(range(self.ndim)[::-1])

    @property
    def mT(self) -> "Lifted":
        return self.transpose([*range(self.ndim - 2), self.ndim - 1, self.ndim - 2])

    def transpose(self, axes: Sequence[int]) -> "Lifted":
        return record(shapes.transpose, self, axes=tuple(axes))

    def reshape(self, *shape: Any) -> "Lifted":
        return record(shapes.reshape, self, shape=shape[0] if len(shape) == 1 else shape)

    def astype(self, dtype: Any) -> "Lifted":
        return record(elementwise.copy, self, dtype=dtype)

    def copy(self) -> "Lifted":
        return self.astype(self.dtype)


def _replaced(x: Lifted, key: Any, values: Any) -> Lifted:
    key, arrays = indexing.split_key(key)
    return record(indexing.assign, x, values, *arrays, key=key)


def _scattered(values: Lifted, key: Any, shape: Shape) -> Lifted:
    key, arrays = indexing.split_key(key)
    return record(indexing.scatter, values, *arrays, key=key, shape=shape)


_UFUNCS: dict[Any, Kernel] = {
    np.add: arithmetic.add,
    np.subtract: arithmetic.subtract,
    np.multiply: arithmetic.multiply,
    np.divide: arithmetic.divide,
    np.remainder: arithmetic.remainder,
    np.power: arithmetic.general_power,
    np.maximum: arithmetic.maximum,
    np.minimum: arithmetic.minimum,
    np.matmul: linalg.matmul,
    np.tanh: activations.tanh,
    np.negative: elementwise.negative,
    np.absolute: elementwise.absolute,
    np.exp: elementwise.exp,
    np.expm1: elementwise.expm1,
    np.log: elementwise.log,
    np.log1p: elementwise.log1p,
    np.log10: elementwise.log10,
    np.sqrt: elementwise.sqrt,
    np.sin: elementwise.sin,
    np.cos: elementwise.cos,
    np.sinh: elementwise.sinh,
    np.cosh: elementwise.cosh,
}
_REDUCTIONS: dict[Any, tuple[Kernel, dict[str, bool]]] = {
    np.add: (reductions.sum, {}),
    np.maximum: (reductions.extreme, {"lowest": False}),
    np.minimum: (reductions.extreme, {"lowest": True}),
}
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: lambda condition, a, b: record(arithmetic.where, a, b, condition),
    np.broadcast_to: lambda x, shape: record(shapes.broadcast, x, shape=shape),
    np.cumsum: lambda x, axis: record(reductions.cumsum, x, axis=axis),
    np.zeros_like: lambda x: record(elementwise.staircase, x, function=np.zeros_like),
    primitive.masked: lambda x, keep: record(arithmetic.mask, x, keep),
    primitive.logistic: lambda x: record(activations.sigmoid, x),
    primitive.normal_cdf: lambda x: record(elementwise.gaussian_cdf, x),
    primitive.replaced: _replaced,
    primitive.scattered: _scattered,
}
# These have no slope, so their results are plain arrays.
_FLAT: set[Any] = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_FLAT |= {np.sign, np.floor_divide, np.isnan, np.isfinite}
