"""Derivatives of derivatives.

A rule is made of NumPy calls. Hand it a `Lifted` in place of an array, and each of those calls runs
the matching kernel and records a node. The gradient then has a graph of its own, and backward can
walk that like any other.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..kernels import (
    activations,
    arithmetic,
    decompositions,
    elementwise,
    indexing,
    linalg,
    primitives as p,
    reductions,
    shapes,
    special,
)
from ..kernels.registry import BUILT_IN, SHAPE_ONLY, Kernel, Rule
from . import memory
from .box import LIFTED, Box, Options
from .deferred import rules_on
from .guards import USED_UP
from .node import Node
from .running import evaluate, run

# What rules have computed from a node's value alone, such as tanh's 1 - y². A loss with several
# derivatives in it needs that again and again.
Memo = dict[Any, Callable[[], Node | None]]
_memos: weakref.WeakKeyDictionary[Node, Memo] = weakref.WeakKeyDictionary()


def _is_in(memo: Memo, x: Any) -> bool:
    return x.memo is memo if type(x) is Lifted else type(x) in (int, float)


class Lifted(Box):
    """An array, and its node if it needs a gradient."""

    rank = (LIFTED, 0)

    def __init__(self, value: Any, node: Node | None, memo: Memo | None = None) -> None:
        self.value, self.node, self.memo = value, node, memo
        self.shape, self.dtype = value.shape, value.dtype

    def process(self, primitive: p.Primitive, operands: Sequence[Any], options: Options) -> Any:
        if primitive in p.FLAT:
            return primitive(*[x.value if type(x) is Lifted else x for x in operands], **options)
        kernel, memo = kernel_for(primitive, operands), self.memo
        if memo is None or options or not all(_is_in(memo, x) for x in operands):
            return self.run(kernel, operands, options)
        key = kernel, *[x.node.time if type(x) is Lifted else repr(x) for x in operands]  # type: ignore[union-attr]
        node = memo[key]() if key in memo else None
        if node is None or node.value is None or not node.rules or node.time < memory.last_write:
            node = self.run(kernel, operands, options).node
            assert node is not None
            memo[key] = weakref.ref(node)
        return Lifted(node.value, node, memo)

    def run(self, kernel: Kernel, operands: Sequence[Any], options: Options) -> "Lifted":
        opened, boxed = [], False
        for x in operands:
            node = None
            if type(x) is Lifted:
                x, node = x.value, x.node
            if node is not None:
                node.value = x
            opened.append(node or x)
            boxed = boxed or isinstance(x, Box)
        result = run(kernel, opened, options, boxed)
        return Lifted(result.value, result) if type(result) is Node else Lifted(result, None)


def lifted_rules(node: Node) -> Sequence[Rule]:
    """The node's rules, in a form that records what they do.

    What the first rules kept, such as a sigmoid's output, depends on the inputs too, but as a plain
    array it does not know that. So the kernel runs again, on lifted inputs.
    """
    kernel, options = node.kernel, node.options or {}
    if kernel is None or kernel in SHAPE_ONLY:
        return node.rules
    inputs = []
    for x in node.operands:
        if type(x) is Node:
            if x.value is None:
                raise RuntimeError(USED_UP.format(name=x.name()))
            x = Lifted(x.value, x)
        inputs.append(x)
    value = node.value
    if node.time < memory.last_write and kernel in BUILT_IN and memory.changed(value, node.time):
        value = evaluate(kernel, *[x.value if type(x) is Lifted else x for x in inputs], **options)[
            0
        ]
    return rules_on(
        kernel, inputs, options, Lifted(value, node, _memos.setdefault(node, {})), node.rules
    )


def kernel_for(primitive: p.Primitive, operands: Sequence[Any]) -> Kernel:
    if primitive is np.power and isinstance(operands[1], int | float):
        return arithmetic.power
    return KERNEL_OF[primitive]


KERNEL_OF: dict[p.Primitive, Kernel] = {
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
    **{f: vars(elementwise)[f.__name__] for f in p.ELEMENTWISE if f.__name__ in vars(elementwise)},
    p.where: arithmetic.where,
    p.convert: elementwise.copy,
    p.logistic: activations.sigmoid,
    p.normal_cdf: elementwise.gaussian_cdf,
    p.erf: special.erf,
    p.erfinv: special.erfinv,
    p.log_gamma: special.log_gamma,
    p.sum: reductions.sum,
    p.extreme: reductions.extreme,
    p.cumsum: reductions.cumsum,
    p.reshape: shapes.reshape,
    p.transpose: shapes.transpose,
    p.broadcast: shapes.broadcast,
    p.concatenate: shapes.concatenate,
    p.select: indexing.select,
    p.gathered: indexing.take,
    p.replaced: indexing.assign,
    p.scattered: indexing.scatter,
    p.routine: decompositions.decompose,
}
