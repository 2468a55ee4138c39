"""Forward mode: each value carries its tangent along, and nothing is kept for later.

A `Dual` is the number x + ε·t, where ε² = 0, so that f(x + ε·t) = f(x) + ε·(J t). No kernel has a
second rule for J t. Its one rule is the linear map g ↦ Jᵀ g, and the derivative of that with
respect to g is J again. So backward, run on the rule alone, turns it around.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..kernels import (
    activations,
    arithmetic,
    elementwise,
    indexing,
    linalg,
    losses,
    primitives,
    reductions,
)
from ..kernels.registry import BUILT_IN, SHAPE_ONLY, Array, Kernel, Result, Rule, shape_only
from .backward import send, unbroadcast, walk
from .batched import hide, reveal
from .box import DUAL, Box, Options, crossing, innermost, through
from .custom import named
from .deferred import rules_on
from .lifted import KERNEL_OF, Lifted, kernel_for
from .modes import Level, quiet
from .node import Node, ancestors
from .running import VIEWS, evaluate


class Dual(Box):
    """A value and its tangent, which have one shape and one dtype."""

    level: Level

    def __init__(self, value: Any, tangent: Any, level: Level) -> None:
        self.value, self.tangent, self.level = value, tangent, level
        self.rank, self.shape, self.dtype = (DUAL, level.number), value.shape, value.dtype

    def parts(self) -> tuple[Any, ...]:
        return self.value, self.tangent

    def process(self, primitive: Any, operands: Sequence[Any], options: Options) -> Any:
        if primitive in primitives.FLAT:
            return primitive(*[split(x, self.level)[0] for x in operands], **options)
        return self.evaluate(kernel_for(primitive, operands), operands, options)[0]

    def evaluate(self, kernel: Kernel, inputs: Sequence[Any], options: Options) -> Result:
        if kernel in _TAKEN_APART:
            return kernel(*inputs, **options)
        primals, tangents = zip(*[split(x, self.level) for x in inputs], strict=True)
        value, rules = evaluate(kernel, *primals, **options)
        tangent = _push(kernel, primals, tangents, options, value, rules)
        result: Any = value if tangent is None else Dual(value, tangent, self.level)
        if kernel in SHAPE_ONLY:
            return result, rules

        def dual_rule(position: int) -> Rule:
            return lambda g: rules_on(kernel, inputs, options, result, rules)[position](g)

        return result, [dual_rule(position) for position in range(len(rules))]


def jvp(kernel: Kernel, inputs: Sequence[Any], tangents: Sequence[Any], options: Options) -> Any:
    """The Jacobian-vector product of one kernel. A tangent of None, given or returned, is zero."""
    value, rules = quiet().run(evaluate, kernel, *inputs, **options)
    return quiet().run(_push, kernel, inputs, tangents, options, value, rules)


def _push(
    kernel: Kernel,
    inputs: Sequence[Any],
    tangents: Sequence[Any],
    options: Options,
    value: Array,
    rules: Sequence[Rule],
) -> Any:
    result = None
    for position, (rule, tangent) in enumerate(zip(rules, tangents, strict=False)):
        if tangent is None:
            continue
        if kernel in _DIAGONAL:  # J is its own transpose
            term = rule(tangent)
        elif kernel in _LINEAR:  # J is the kernel itself
            given = [tangent if i == position else x for i, x in enumerate(inputs)]
            term = evaluate(kernel, *given, **options)[0]
        else:
            term = _transposed(kernel, rule, value, tangent)
        if term is not None:
            result = term if result is None else result + term
    if result is not None and result.shape != value.shape:
        result = np.broadcast_to(result, value.shape)
    return result if result is None or result.dtype == value.dtype else result.astype(value.dtype)


def _transposed(kernel: Kernel, rule: Rule, value: Array, tangent: Array) -> Any:
    g = Node(np.zeros(value.shape, value.dtype))  # the rule is linear, so any g will do
    grad: Any = rule(Lifted(g.value, g))  # type: ignore[arg-type]
    grad = None if grad is None else unbroadcast(grad, Node(tangent))
    node = grad.node if type(grad) is Lifted else None
    order = ancestors([node], since=g.time) if node else []
    if kernel not in BUILT_IN and not (_is_zero(grad) and all(map(_is_linear, order))):
        raise RuntimeError(
            f"A rule of {named(kernel).__name__} is not linear in g, so it is no derivative, and "
            "forward mode cannot use it. Use reverse mode."
        )
    return node and walk(order, {node: tangent}, send).get(g)


def _is_zero(grad: Any) -> bool:
    grad = innermost(grad)
    return not (isinstance(grad, np.ndarray | np.generic) and (np.abs(grad) > 0).any())


def _is_linear(node: Node) -> bool:
    moving = [type(x) is Node for x in node.operands]
    if node.kernel in (arithmetic.multiply, linalg.matmul):
        return not all(moving)
    if node.kernel is arithmetic.divide:
        return not moving[1]
    if node.kernel is arithmetic.where:  # np.clip(g, ...) comes to this, with a bound in g's place
        return all(type(x) is Node or (not np.ndim(x) and x == 0) for x in node.operands[:2])
    return node.kernel in (None, indexing.assign, *_LINEAR, *SHAPE_ONLY)


def split(x: Any, level: Level) -> tuple[Any, Any]:
    """The value of x, and its tangent at this level or None."""
    if type(x) is not Dual or x.level.number < level.number:
        return x, None
    if x.level == level:
        return x.value, x.tangent
    (a, a_dot), (b, b_dot) = split(x.value, level), split(x.tangent, level)
    if a_dot is None:
        return Dual(a, b, x.level), None if b_dot is None else _join(_zeros(a), b_dot, x.level)
    return Dual(a, b, x.level), a_dot if b_dot is None else Dual(a_dot, b_dot, x.level)


def _join(value: Any, tangent: Any, level: Level) -> Any:
    later = [x.level for x in (value, tangent) if type(x) is Dual and x.level.number > level.number]
    if not later:
        return Dual(value, tangent, level)
    (a, a_dot), (b, b_dot) = split(value, max(later)), split(tangent, max(later))
    dots = [_zeros(value) if x is None else x for x in (a_dot, b_dot)]
    return Dual(_join(a, b, level), _join(dots[0], dots[1], level), max(later))


def _zeros(like: Any) -> Array:
    return np.zeros(like.shape, like.dtype)


# Backward can pass through a whole forward-mode computation. A dual value has two gradients then,
# and they travel as the dual number (the tangent's gradient) + ε·(the value's gradient). With
# that order, the ordinary rules on dual operands give both. These kernels start and end it.


@crossing
@shape_only
def make_dual(x: Array, t: Array, *, level: Level) -> Result:
    """y = x + ε · t

    ∂L/∂x = g
    ∂L/∂t = g · ε
    """
    return _join(x, t, level), (lambda g: g, lambda g: times_epsilon(g, level))


@crossing
@shape_only
def primal(x: Array, *, level: Level) -> Result:
    """y = x without its tangent

    ∂L/∂x = g · ε
    """
    return split(x, level)[0], (lambda g: times_epsilon(g, level),)


@crossing
@shape_only
def tangent(x: Array, *, level: Level) -> Result:
    """y = the tangent of x

    ∂L/∂x = g
    """
    found = split(x, level)[1]
    return _zeros(x) if found is None else found, (lambda g: g,)


def times_epsilon(g: Any, level: Level) -> Any:
    return through(make_dual, _zeros(g), through(primal, g, level=level), level=level)


_TAKEN_APART = {
    make_dual,
    primal,
    tangent,
    linalg.linear,
    linalg.linear_of_vector,
    losses.mse,
}  # none has a kink
_LINEAR = {  # in each operand on its own
    *(*VIEWS, hide, reveal, linalg.matmul, indexing.take, indexing.scatter),
    *(reductions.sum, reductions.mean, reductions.cumsum),
}
_DIAGONAL = {
    *[kernel for f, kernel in KERNEL_OF.items() if f in primitives.ELEMENTWISE],
    *(arithmetic.power, arithmetic.clamp, elementwise.staircase, activations.relu),
    *(activations.leaky_relu, activations.elu, activations.gelu, activations.silu),
    *(activations.softplus, activations.dropout),
}
