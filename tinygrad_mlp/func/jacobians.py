"""Whole Jacobians: a product for each row or column of the identity, all at once by vmap."""

import functools
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from ..core.operands import require_tensor
from ..core.tensor import Tensor, wrap
from . import trees
from .batching import vmap
from .checks import require_function
from .derivatives import Argnums, Pullback, jvp, of_chosen


def basis(tensors: list[Tensor]) -> list[Tensor]:
    """The identity matrix over all their elements, with its columns cut up in their shapes."""
    total = sum(x.numel() for x in tensors)
    ends = accumulate(x.numel() for x in tensors)
    return [
        wrap(np.eye(total, x.numel(), x.numel() - end, x._array.dtype).reshape(total, *x.shape))
        for x, end in zip(tensors, ends, strict=True)
    ]


def jacrev(
    func: Callable[..., Any],
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """The function that gives func's Jacobian by reverse mode: best for few outputs."""
    require_function(func, "jacrev")

    @functools.wraps(func, updated=())
    def jacobian(*arguments: Any, **options: Any) -> Any:
        function, chosen = of_chosen(func, arguments, options, argnums)
        pullback = Pullback("jacrev", function, chosen, has_aux)

        def block(y: Tensor) -> Any:
            rows = vmap(lambda g: pullback([(y, g)], True, None), chunk_size=chunk_size)(
                *basis([y])
            )
            return trees.filled(chosen, [x.reshape((*y.shape, *x.shape[1:])) for x in rows])

        blocks = trees.mapped(block, pullback.result)
        return (blocks, pullback.shown(pullback.aux)) if has_aux else blocks

    return jacobian


def jacfwd(
    func: Callable[..., Any],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    randomness: str = "error",
) -> Callable[..., Any]:
    """The function that gives func's Jacobian by forward mode: best for few inputs."""
    require_function(func, "jacfwd")

    @functools.wraps(func, updated=())
    def jacobian(*arguments: Any, **options: Any) -> Any:
        function, chosen = of_chosen(func, arguments, options, argnums)
        inputs = trees.leaves(chosen)
        for x in inputs:
            require_tensor(x, "jacfwd")

        def column(*tangents: Tensor) -> Any:
            found = jvp(function, (chosen,), (trees.filled(chosen, tangents),), has_aux=has_aux)
            return found[1], found[2:]

        aux_axis = 0 if randomness == "different" else None
        columns, aux = vmap(column, 0, (-1, aux_axis), randomness)(*basis(inputs))

        def block(y: Tensor) -> Any:
            pieces = zip(y.split([x.numel() for x in inputs], -1), inputs, strict=True)
            return trees.filled(chosen, [p.reshape((*y.shape[:-1], *x.shape)) for p, x in pieces])

        blocks = trees.mapped(block, columns)
        aux = aux if aux_axis is None else trees.mapped(lambda x: x[0], aux)
        return (blocks, *aux) if has_aux else blocks

    return jacobian


def hessian(func: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """The function that gives func's second derivatives: forward mode over reverse mode."""
    require_function(func, "hessian")
    return jacfwd(jacrev(func, argnums), argnums)
