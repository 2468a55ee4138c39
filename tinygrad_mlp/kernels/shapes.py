"""Operations that rearrange values without changing them. Each rule arranges g back."""

from itertools import accumulate, pairwise

import numpy as np

from .registry import Array, Result, Rule, Shape, kernel, shape_only


@kernel
@shape_only
def reshape(x: Array, *, shape: Shape) -> Result:
    """y = the values of x, in order, in another shape."""
    original = x.shape
    return x.reshape(shape), (lambda g: g.reshape(original),)


@kernel
@shape_only
def transpose(x: Array, *, axes: Shape) -> Result:
    """y = x with its axes in another order."""
    return x.transpose(axes), (lambda g: g.transpose([axes.index(i) for i in range(len(axes))]),)


@kernel
@shape_only
def broadcast(x: Array, *, shape: Shape) -> Result:
    """y = x, repeated along new axes and axes of length 1."""
    return np.broadcast_to(x, shape), (lambda g: g,)


@kernel
@shape_only
def concatenate(*pieces: Array, axis: int) -> Result:
    """y = the pieces, end to end along an axis."""

    def cut(start: int, stop: int) -> Rule:
        return lambda g: g[(slice(None),) * axis + (slice(start, stop),)]

    y = np.concatenate(pieces, axis)
    ends = accumulate((piece.shape[axis] for piece in pieces), initial=0)
    return y, [cut(start, stop) for start, stop in pairwise(ends)]
