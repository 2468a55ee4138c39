"""Reading and writing parts of an array.

Arrays are operands, never options. So `x[:, columns]` arrives as the operands `x, columns` and
the option `key=(slice(None), ARRAY)`.
"""

import numpy as np

from .primitives import Key, gathered, replaced, scattered
from .registry import Array, Result, Shape, kernel, shape_only
from .safeguards import masked


@kernel
@shape_only
def select(x: Array, *, key: Key) -> Result:
    """y = x[key]

    ∂L/∂x = zeros_with(g at key)

    For integers and slices. The result is a view of x.
    """
    shape = x.shape
    return x[key], (lambda g: scattered(g, key=key, shape=shape),)


@kernel
def take(x: Array, *arrays: Array, key: Key) -> Result:
    """y = x[key]

    ∂L/∂x = zeros_with(g at key)

    For index arrays and masks. An element that is taken twice gets both contributions.
    """
    shape = x.shape
    return gathered(x, *arrays, key=key), (lambda g: scattered(g, *arrays, key=key, shape=shape),)


@kernel
def assign(x: Array, values: Array, *arrays: Array, key: Key) -> Result:
    """y = x with values at key

    ∂L/∂x = g with 0 at key
    ∂L/∂values = g[key]
    """

    def to_values(g: Array) -> Array:
        if not arrays:
            return g[key]
        # Where the key names a position twice, only the value that was written last counts.
        picked = gathered(g, *arrays, key=key)
        order = np.arange(picked.size).reshape(picked.shape)
        written = replaced(np.zeros(g.shape, order.dtype), order, *arrays, key=key)
        return masked(picked, gathered(written, *arrays, key=key) == order)

    y = replaced(x, values, *arrays, key=key)
    return y, (lambda g: replaced(g, 0, *arrays, key=key), to_values)


@kernel
def scatter(values: Array, *arrays: Array, key: Key, shape: Shape) -> Result:
    """y = zeros_with(values at key)

    ∂L/∂values = g[key]
    """
    y = scattered(values, *arrays, key=key, shape=shape)
    return y, (lambda g: gathered(g, *arrays, key=key) if arrays else g[key],)
