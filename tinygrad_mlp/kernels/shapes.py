"""Operations that rearrange values without changing them. Each rule arranges g back."""

from itertools import accumulate, pairwise

import numpy as np

from .primitives import select
from .registry import Array, Result, Rule, Shape, kernel, shape_only


@kernel
@shape_only
def reshape(x: Array, *, shape: Shape) -> Result:
    """y = reshape(x)

    ∂L/∂x = reshape_back(g)
    """
    original = x.shape
    return x.reshape(shape), (lambda g: g.reshape(original),)


@kernel
@shape_only
def transpose(x: Array, *, axes: Shape) -> Result:
    """y = transpose(x)

    ∂L/∂x = transpose_back(g)
    """
    return x.transpose(axes), (lambda g: g.transpose([axes.index(i) for i in range(len(axes))]),)


@kernel
@shape_only
def broadcast(x: Array, *, shape: Shape) -> Result:
    """y = broadcast(x)

    ∂L/∂x = g
    """
    return np.broadcast_to(x, shape), (lambda g: g,)


@kernel
@shape_only
def diagonal(x: Array) -> Result:
    """y = diagonal(x)

    ∂L/∂x = zeros_with(g on the diagonal)

    For square matrices in the last two axes. The result is a view of x.
    """
    y = np.einsum("...ii->...i", x)  # unlike np.diagonal's, this view can be written to
    return y, (lambda g: np.where(np.eye(g.shape[-1], dtype=bool), g[..., None], 0),)


@kernel
@shape_only
def concatenate(*pieces: Array, axis: int) -> Result:
    """y = concatenate(pieces)

    ∂L/∂pieces = split(g)
    """

    def cut(start: int, stop: int) -> Rule:
        return lambda g: g[(slice(None),) * axis + (slice(start, stop),)]

    y = np.concatenate(pieces, axis)
    ends = accumulate([piece.shape[axis] for piece in pieces], initial=0)
    return y, [cut(start, stop) for start, stop in pairwise(ends)]


@kernel
@shape_only
def stack(*pieces: Array, axis: int) -> Result:
    """y = stack(pieces)

    ∂L/∂pieces = unstack(g)
    """

    def layer(i: int) -> Rule:
        return lambda g: select(g, key=(*(slice(None),) * axis, i, ...))

    return np.stack(pieces, axis), [layer(i) for i in range(len(pieces))]
