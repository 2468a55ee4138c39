"""Derivatives of a function at a point: whole matrices, or their products with a vector."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import func as transforms
from ..core.creation import ones_like, zeros_like
from ..core.grad_mode import enable_grad, grad_mode
from ..core.joining import cat
from ..core.operands import require_tensor
from ..core.tensor import Tensor, wrap
from ..engine.box import CROSSINGS
from ..engine.modes import this_thread
from ..engine.node import ancestors
from ..func import trees
from ..func.derivatives import warning_if_unused
from ..kernels.registry import BUILT_IN
from .grad import as_tuple, grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

MOST_AT_ONCE = 2**22  # elements in the graph, times the rows that vmap sends through it together

Function = Callable[..., Any]


def derivatives(
    output: Tensor,
    inputs: Sequence[Tensor],
    create_graph: bool = False,
    strict: bool = False,
    at_once: int = 1,
) -> list[Tensor]:
    """For each input, d output / d input, of shape output.shape + input.shape."""

    def row(seed: Tensor) -> Any:
        return grad(output, inputs, seed, True, create_graph, materialize_grads=not strict)

    count, blocks = output.numel() if output.requires_grad or strict else 0, []
    for start in range(0, count, at_once):
        seeds = np.eye(min(at_once, count - start), count, start, output._array.dtype)
        given = wrap(seeds.reshape(len(seeds), *output.shape))
        blocks.append(
            transforms.vmap(row)(given) if at_once > 1 else [x[None] for x in row(given[0])]
        )
    if not blocks:
        return [x.new_zeros(*output.shape, *x.shape) for x in inputs]
    columns = zip(zip(*blocks, strict=True), inputs, strict=True)
    return [cat(column).reshape((*output.shape, *x.shape)) for column, x in columns]


def _rows_at_once(output: Tensor, inputs: Sequence[Tensor]) -> int:
    """1 if the user's own code runs in backward: it may expect one gradient at a time."""
    if this_thread.mode.tracer is not None or output._node is None:
        return max(output.numel(), 1)
    nodes = ancestors([output._node], min(x._node.time for x in inputs if x._node))
    if any(
        x.hooks or not (x.kernel is None or x.kernel in BUILT_IN or x.kernel in CROSSINGS)
        for x in nodes
    ):
        return 1
    return max(min(MOST_AT_ONCE // (1 + sum(math.prod(x.shape) for x in nodes)), output.numel()), 1)


def _evaluate(name: str, func: Function, inputs: Any, create_graph: bool) -> tuple[Any, Any]:
    """Points that need gradients, and the function's result at them."""
    for x in as_tuple(inputs):
        require_tensor(x, name)
    points = [
        x.clone() if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in as_tuple(inputs)
    ]
    with warning_if_unused(points, name):
        result = func(*points)
        for y in result if isinstance(result, tuple) else (result,):
            require_tensor(y, f"What the function returns to {name}")
            y._operand()
    return points, result


def _like(model: Any, parts: Sequence[Any]) -> Any:
    """A tuple, or its one part if the model is a lone tensor."""
    return parts[0] if isinstance(model, Tensor) else tuple(parts)


def _jacobian(name: str, func: Function, inputs: Any, create_graph: bool, strict: bool) -> Any:
    with enable_grad():
        points, result = _evaluate(name, func, inputs, create_graph)
        with grad_mode(create_graph):
            rows = [
                derivatives(y, points, create_graph, strict, _rows_at_once(y, points))
                for y in as_tuple(result)
            ]
    return _like(result, [_like(inputs, row) for row in rows])


def _check_strategy(strategy: str) -> None:
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f"The strategy is 'reverse-mode' or 'forward-mode', not {strategy!r}.")


def jacobian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """J[i][j] = d output i / d input j, without the level for a lone input or output.

    `strict` refuses an output that does not depend on an input.
    It is vectorised wherever it can be, whatever `vectorize` says.
    """
    _check_strategy(strategy)
    if strategy == "reverse-mode" or strict:
        return _jacobian("jacobian", func, inputs, create_graph, strict)
    points = as_tuple(inputs)
    found = transforms.jacfwd(func, _like(inputs, range(len(points))), randomness="same")(*points)
    return found if create_graph else trees.mapped(Tensor.detach, found)


def _number(func: Function, name: str) -> Function:
    def number(*points: Tensor) -> Tensor:
        value = func(*points)
        if not isinstance(value, Tensor) or value.numel() != 1:
            raise RuntimeError(f"{name} needs a function that returns a tensor of one element.")
        return value.reshape(())

    return number


def hessian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a function that returns one number: its gradient's Jacobian."""

    def gradient(*points: Tensor) -> Any:
        return _jacobian("hessian", _number(func, "hessian"), _like(inputs, points), True, strict)

    if outer_jacobian_strategy == "forward-mode" and not strict:
        gradient = transforms.grad(
            _number(func, "hessian"), _like(inputs, range(len(as_tuple(inputs))))
        )
    return jacobian(gradient, inputs, create_graph, strict, strategy=outer_jacobian_strategy)


def _pulled(outputs: Any, points: Any, vectors: Any, create_graph: bool, strict: bool) -> Any:
    """The sum over the outputs of vectorᵀ J."""
    pairs = [(y, v) for y, v in zip(outputs, vectors, strict=True) if y.requires_grad or strict]
    if not pairs:
        return [zeros_like(x) for x in points]
    ys, vs = zip(*pairs, strict=True)
    return grad(ys, points, vs, True, create_graph, materialize_grads=not strict)


def _pushed(outputs: Any, points: Any, vectors: Any, create_graph: bool, strict: bool) -> Any:
    """J · vectors, as the derivative of uᵀ J by u. Unlike func.jvp, this goes through Functions."""
    us = [zeros_like(y, requires_grad=True) for y in outputs]
    return _pulled(_pulled(outputs, points, us, True, strict), us, vectors, create_graph, strict)


@enable_grad()
def _product(
    name: str, func: Function, inputs: Any, v: Any, create_graph: bool, strict: bool
) -> Any:
    is_second, is_from_left = "h" in name, name[0] == "v"
    points, result = _evaluate(
        name, _number(func, name) if is_second else func, inputs, create_graph
    )
    outputs = as_tuple(result)
    if is_second:
        outputs = _pulled(outputs, points, [None], True, strict)
    like = outputs if is_from_left else points
    if v is None and (len(like) > 1 or like[0].numel() != 1):
        raise RuntimeError(f"{name} needs its vector v, unless that would be a single number.")
    vectors = [ones_like(like[0])] if v is None else as_tuple(v)
    if [x.shape for x in vectors] != [x.shape for x in like]:
        raise RuntimeError(f"{name} needs a v of the shapes {[tuple(x.shape) for x in like]}.")
    found = (_pulled if is_from_left else _pushed)(outputs, points, vectors, create_graph, strict)
    both = result, _like(result if name == "jvp" else inputs, found)
    return both if create_graph else trees.mapped(Tensor.detach, both)


def vjp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """(func(inputs), vᵀ J)"""
    return _product("vjp", func, inputs, v, create_graph, strict)


def jvp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """(func(inputs), J v), by forward mode."""
    points = as_tuple(inputs)
    if strict or v is None:
        return _product("jvp", func, inputs, v, create_graph, strict)
    try:
        with grad_mode(create_graph):
            return transforms.jvp(enable_grad(func) if create_graph else func, points, as_tuple(v))
    except NotImplementedError:  # an autograd.Function has only its backward
        return _product("jvp", func, inputs, v, create_graph, strict)


def vhp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """(func(inputs), vᵀ H), for the Hessian H of a function that returns one number."""
    return _product("vhp", func, inputs, v, create_graph, strict)


def hvp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> Any:
    """(func(inputs), H v), for the Hessian H of a function that returns one number."""
    return _product("hvp", func, inputs, v, create_graph, strict)
