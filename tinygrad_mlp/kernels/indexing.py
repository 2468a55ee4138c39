"""Reading and writing parts of an array.

Arrays are operands, never options. So `x[:, columns]` arrives as the operands `x, columns` and
the option `key=(slice(None), ARRAY)`.
"""

import math

import numpy as np

from .primitives import Key, masked, replaced, scattered
from .registry import Array, Result, Shape, kernel, shape_only
from .shortcuts import gathered

ARRAY = "array"


def split_key(key: Key) -> tuple[Key, list[Array]]:
    """Take the arrays out of a key."""
    arrays = [part for part in key if type(part) is np.ndarray]
    return tuple([ARRAY if type(part) is np.ndarray else part for part in key]), arrays


def fill_key(key: Key, arrays: tuple[Array, ...]) -> Key:
    """Put the arrays in the places that the key keeps for them."""
    remaining = iter(arrays)
    return tuple([next(remaining) if part == ARRAY else part for part in key])


@kernel
@shape_only
def select(x: Array, *, key: Key) -> Result:
    """y = x[key], for integers and slices: a view of x."""
    shape = x.shape
    return x[key], (lambda g: scattered(g, key, shape),)


@kernel
def take(x: Array, *arrays: Array, key: Key) -> Result:
    """y = x[key], for index arrays and masks. An element taken twice gets both gradients."""
    shape, key = x.shape, fill_key(key, arrays)
    return gathered(x, key), (lambda g: scattered(g, key, shape),)


@kernel
def assign(x: Array, values: Array, *arrays: Array, key: Key) -> Result:
    """y = x after x[key] = values. What is overwritten gets no gradient."""
    key, may_repeat = fill_key(key, arrays), bool(arrays)
    return replaced(x, key, values), (
        lambda g: replaced(g, key, 0),
        lambda g: masked(g[key], _written_last(key, g.shape)) if may_repeat else g[key],
    )


def _written_last(key: Key, shape: Shape) -> Array:
    """Which values survive x[key] = values, when the key names a position more than once."""
    positions = np.zeros(shape, np.int64)
    picked = positions[key].shape
    order = np.arange(math.prod(picked)).reshape(picked)
    positions[key] = order
    return positions[key] == order


@kernel
def scatter(values: Array, *arrays: Array, key: Key, shape: Shape) -> Result:
    """y = zeros, with values added at key."""
    key = fill_key(key, arrays)
    return scattered(values, key, shape), (lambda g: g[key],)
