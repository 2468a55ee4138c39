"""Products with the Jacobian: from the left by reverse mode, from the right by forward mode."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..core.apply import apply
from ..core.creation import zeros_like
from ..core.errors import ShapeError, warn_once
from ..core.grad_mode import grad_mode
from ..core.gradients import gradients
from ..core.operands import levels_in, require_floats, require_tensor
from ..core.tensor import Tensor
from ..engine import forward
from ..engine.modes import Level, new_level, switched, this_thread
from ..engine.node import Node, ancestors
from ..kernels.shapes import reshape
from ..nn.module import Module
from . import trees
from .checks import require_function

Argnums = int | tuple[int, ...]


def _tensors(tree: Any, what: str) -> list[Tensor]:
    found = trees.leaves(tree)
    for x in found:
        if isinstance(x, Iterator | Module):
            raise TypeError(
                f"{what} needs tensors, but got {type(x).__name__}. For a model's parameters, pass "
                "dict(model.named_parameters()), and run it with functional_call."
            )
        require_tensor(x, what)
    return found


def _alias(x: Tensor) -> Tensor:
    """The same values, with a node of their own if they are being recorded."""
    return x._view(reshape, shape=x._array.shape)


def _cut_off(x: Any) -> Any:
    """The same values. Not as a view, which would keep its base and so the whole graph."""
    return apply(reshape, x, shape=x._array.shape) if isinstance(x, Tensor) else x


def of_chosen(
    func: Callable[..., Any], arguments: Any, options: Any, argnums: Argnums
) -> tuple[Callable[[Any], Any], Any]:
    """The function of just the arguments that argnums names, and those arguments."""
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    count = len(arguments)
    places = [n % count for n in numbers if isinstance(n, int) and -count <= n < count]
    if not numbers or len(set(places)) < len(numbers):
        raise RuntimeError(f"argnums={argnums} must name different ones of the {count} arguments.")

    def function(chosen: Any) -> Any:
        given = dict(zip(places, chosen if isinstance(argnums, tuple) else [chosen], strict=True))
        return func(*[given.get(i, x) for i, x in enumerate(arguments)], **options)

    chosen = tuple([arguments[place] for place in places])
    return function, chosen if isinstance(argnums, tuple) else chosen[0]


def _with_aux(result: Any, has_aux: bool, name: str) -> tuple[Any, Any]:
    if has_aux and not (isinstance(result, tuple) and len(result) == 2):
        raise RuntimeError(
            f"With has_aux=True, the function given to {name} returns (output, aux)."
        )
    return result if has_aux else (result, None)


@contextmanager
def warning_if_unused(points: Sequence[Tensor], name: str) -> Iterator[None]:
    """Warn if no operation in this block takes any of the points as an operand."""
    nodes: list[Any] = [x._node for x in points]
    for node in nodes:
        node.value = None  # an operation fills this in again
    try:
        yield
        is_unused = bool(nodes) and all(node.value is None for node in nodes)
    finally:
        for x in points:
            x._operand()
    if is_unused:
        warn_once(
            f"The function given to {name} does not use its argument, so every derivative is 0. "
            "A model uses its own parameters, whatever the function is given. To run it on the "
            "argument, write torch.func.functional_call(model, parameters, x)."
        )


class Pullback:
    """A function's forward pass, recorded so that gradients can be sent back to its argument."""

    def __init__(self, name: str, func: Callable[[Any], Any], primal: Any, has_aux: bool) -> None:
        self.primal, mode = primal, this_thread.mode
        # New nodes, so that an enclosing derivative by the same tensors is not mixed up with this.
        self.points = [_alias(require_floats(name, x)) for x in _tensors(primal, name)]
        for x in self.points:
            if not x.requires_grad:
                x.requires_grad_()._node.owner = None  # type: ignore[union-attr]
        with grad_mode(True), warning_if_unused(self.points, name):
            self.result, self.aux = _with_aux(
                func(trees.filled(primal, self.points)), has_aux, name
            )
            self.outputs = _tensors(self.result, f"What the function returns to {name}")
            for x in self.outputs:
                if any(x is point for point in self.points):
                    x._operand()
        self.keeps_graph = mode.grad_enabled and (bool(mode.tracer) or self._reaches_outside())

    def _reaches_outside(self) -> bool:
        """Whether a later backward() could come through here, to a tensor of the caller's."""
        given = [*self.outputs, *trees.leaves(self.aux)]
        nodes = [node for x in given if isinstance(x, Tensor) and (node := x._refresh())]
        start = min([x._node.time for x in self.points if x._node], default=0)
        return any(
            node.time < start
            or (node.kernel is None and node.owner is not None)
            or any(type(x) is Node and x.time < start for x in node.operands)
            for node in ancestors(nodes, start)
        )

    def shown(self, tree: Any) -> Any:
        """Results for the caller: without a graph, unless it leads somewhere."""
        if self.keeps_graph:
            return tree
        with grad_mode(False):
            return trees.mapped(_cut_off, tree)

    def __call__(
        self, starts: Sequence[tuple[Tensor, Tensor | None]], retain: bool, create: bool | None
    ) -> list[Tensor]:
        """The gradient of each point, from those of some outputs."""
        starts = [(y, seed) for y, seed in starts if y.requires_grad]
        if create is None:
            moving = self.keeps_graph or any(g is not None and g.requires_grad for _, g in starts)
            create = moving and this_thread.mode.grad_enabled
        found = (
            gradients(starts, self.points, retain or create, create)
            if starts and self.points
            else []
        )
        found = found or [None] * len(self.points)
        return [zeros_like(x) if g is None else g for x, g in zip(self.points, found, strict=True)]


def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> Any:
    """func(*primals), and a function from a cotangent v to the vector-Jacobian products vᵀ J."""
    require_function(func, "vjp")
    pullback = Pullback("vjp", lambda given: func(*given), primals, has_aux)

    def vjp_fn(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        seeds = trees.matched(cotangents, pullback.result, "vjp's cotangents and the results")
        starts = list(zip(pullback.outputs, seeds, strict=True))
        return trees.filled(primals, pullback(starts, retain_graph, create_graph))

    return (pullback.shown(pullback.result), vjp_fn, pullback.shown(pullback.aux))[: 2 + has_aux]


def _gradient(func: Callable[..., Any], argnums: Argnums, has_aux: bool, with_value: bool) -> Any:
    require_function(func, "func.grad")

    @functools.wraps(func, updated=())
    def gradient(*arguments: Any, **options: Any) -> Any:
        function, chosen = of_chosen(func, arguments, options, argnums)
        pullback = Pullback("func.grad", function, chosen, has_aux)
        value = pullback.result
        if not isinstance(value, Tensor) or value.ndim:
            got = (
                f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
            )
            raise RuntimeError(
                f"func.grad needs a function that returns one number, but got {got}. Use `.sum()`, "
                "has_aux=True for a second result, or jacrev for a whole Jacobian."
            )
        grads = trees.filled(chosen, pullback([(value, None)], True, None))
        if with_value:
            return grads, pullback.shown((value, pullback.aux) if has_aux else value)
        return (grads, pullback.shown(pullback.aux)) if has_aux else grads

    return gradient


def grad(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Any:
    """The function that gives func's gradient by the arguments that argnums names."""
    return _gradient(func, argnums, has_aux, with_value=False)


def grad_and_value(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Any:
    """As `grad`, but the new function returns (gradient, func's own result)."""
    return _gradient(func, argnums, has_aux, with_value=True)


def dual(primal: Tensor, tangent: Tensor, level: Level) -> Tensor:
    """primal + ε · tangent"""
    require_tensor(primal, "Forward mode")
    require_tensor(tangent, "Forward mode, as a tangent,")
    if require_floats("Forward mode", primal).shape != tangent.shape:
        raise ShapeError(
            f"A tangent has the shape of its tensor, but got {tuple(tangent.shape)} for "
            f"{tuple(primal.shape)}."
        )
    if level in levels_in(primal) | levels_in(tangent):
        raise RuntimeError("This tensor has a tangent already. Take it apart with unpack_dual.")
    return primal._view(forward.make_dual, tangent.type_as(primal), level=level)


def primal_at(x: Any, level: Level) -> Any:
    """x without its tangent at this level."""
    has_one = isinstance(x, Tensor) and level in levels_in(x)
    return apply(forward.primal, x, level=level) if has_one else x


def tangent_at(x: Tensor, level: Level) -> Tensor | None:
    if level not in levels_in(x):
        return None
    tangent = apply(forward.tangent, x, level=level)
    return tangent.clone() if type(tangent._array) is np.ndarray else tangent  # rules may hold it


def jvp(
    func: Callable[..., Any],
    primals: Any,
    tangents: Any,
    *,
    strict: bool = False,
    has_aux: bool = False,
) -> Any:
    """func(*primals), and the Jacobian-vector product J · tangents, in one forward pass."""
    require_function(func, "jvp")
    if not isinstance(primals, tuple):
        raise RuntimeError("jvp needs its primals and tangents as tuples: jvp(f, (x,), (t,)).")
    directions = trees.matched(tangents, primals, "jvp's tangents and primals")
    level = new_level()
    with switched(levels=(*this_thread.mode.levels, level)):
        duals = [dual(x, t, level) for x, t in zip(trees.leaves(primals), directions, strict=True)]
        result, aux = _with_aux(func(*trees.filled(primals, duals)), has_aux, "jvp")
        outputs = _tensors(result, "What the function returns to jvp")
        found = [tangent_at(y, level) for y in outputs]
        result, aux = trees.mapped(lambda x: primal_at(x, level), (result, aux))
    if strict and any(t is None for t in found):
        raise RuntimeError("With strict=True, every result must depend on the primals.")
    zeros = map(zeros_like, trees.leaves(result))
    found = [zero if t is None else t for t, zero in zip(found, zeros, strict=True)]
    return (result, trees.filled(result, found), aux)[: 2 + has_aux]
