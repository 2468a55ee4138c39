"""The small set of array functions that every kernel comes down to.

A box is an object that stands in for an array, and reads these calls in a way of its own: see
engine/box.py. Operands are positional and options are keywords, as for kernels.
"""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from .registry import Array, Shape
from .routines import FAILURES, NO_RESULT, LinAlgError, run_routine
from .safeguards import PLAIN, masked, total

Key = tuple[Any, ...]
Primitive = Callable[..., Any]
P = TypeVar("P", bound=Primitive)

ARRAY = "array"  # in a key, the place of an index array: x[:, columns] has (slice(None), ARRAY)

# Φ(x) = (1 + tanh(x P(x²))) / 2 to within 1e-7, for this minimax polynomial P, highest power first.
NORMAL_CDF_FIT = (
    *(1.7195953e-9, -1.3085737e-7, 3.9453765e-6, -5.5186674e-5),
    *(-3.2932106e-5, 0.036333477, 0.7978848),
)

# These have no slope anywhere.
FLAT: set[Primitive] = {
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.isnan, np.isinf, np.isfinite),
    *(np.sign, np.floor, np.ceil, np.rint, np.trunc, np.floor_divide),
}
ELEMENTWISE: set[Primitive] = FLAT | {
    *(np.add, np.subtract, np.multiply, np.divide, np.remainder, np.power, np.maximum, np.minimum),
    *(np.negative, np.absolute, np.sqrt, np.exp, np.expm1, np.log, np.log1p, np.log10),
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.arctan2),
    *(np.sinh, np.cosh, np.tanh, np.arcsinh, np.arccosh, np.arctanh),
}
PRIMITIVES: set[Primitive] = {*ELEMENTWISE, np.matmul}


def outermost(operands: Iterable[Any]) -> Any:
    """The box that gets a call on these operands, or None if there is none among them."""
    found = None
    for x in operands:
        if hasattr(x, "rank") and (found is None or x.rank > found.rank):
            found = x
    return found


def primitive(function: P) -> P:
    """Let a box among the operands take the call over, as NumPy does for its own functions."""

    @wraps(function)
    def bind(*operands: Any, **options: Any) -> Any:
        box = outermost(operands)
        if box is None:
            return function(*operands, **options)
        return box.process(bind, operands, options)

    PRIMITIVES.add(bind)
    return cast(P, bind)


@primitive
def where(a: Any, b: Any, condition: Array) -> Any:
    if type(b) is int and b == 0 and isinstance(a, PLAIN) and a.dtype.kind == "f":
        return masked(cast(Array, a), condition)
    return np.where(condition, a, b)


@primitive
def convert(x: Array, *, dtype: Any) -> Array:
    return np.array(x, dtype) if isinstance(x, int | float) else x.astype(dtype)


@primitive
def logistic(x: Array) -> Any:
    """1 / (1 + np.exp(-x)), whose derivative would be NaN far left if taken piece by piece."""
    return 1 / (1 + np.exp(-x))


@primitive
def normal_cdf(x: Array) -> Any:
    """The probability that a standard normal draw falls below x."""
    if x.dtype != np.float32 or x.size < 2048:
        from scipy.special import ndtr

        return ndtr(x).astype(x.dtype, copy=False)
    square = np.square(x)  # SciPy takes one element at a time, and ten times as long
    y = square * NORMAL_CDF_FIT[0]
    for coefficient in NORMAL_CDF_FIT[1:-1]:
        y += coefficient
        y *= square
    y += NORMAL_CDF_FIT[-1]
    y *= x
    y = np.tanh(y, out=y)
    y += 1
    y *= 0.5
    return y


@primitive
def erf(x: Array) -> Any:
    from scipy import special

    return special.erf(x).astype(x.dtype, copy=False)


@primitive
def erfinv(x: Array) -> Any:
    from scipy import special

    return special.erfinv(x).astype(x.dtype, copy=False)


@primitive
def log_gamma(x: Array, *, order: int) -> Any:
    """ln |Γ(x)|, differentiated `order` times."""
    from scipy import special

    if order > 1:
        return special.polygamma(order - 1, x).astype(x.dtype)
    return (special.digamma(x) if order else special.gammaln(x)).astype(x.dtype, copy=False)


@primitive
def sum(x: Array, *, axes: Shape, keepdims: bool) -> Array:
    return total(x, axes, keepdims)


@primitive
def extreme(x: Array, *, axes: Shape, keepdims: Any, lowest: bool) -> Any:
    reduce = (np.minimum if lowest else np.maximum).reduce
    if axes == (x.ndim - 1,) and x.shape[-1] <= 16 and x.size > 256:
        # NumPy is slow along short rows, so turn them into columns.
        y = reduce(np.ascontiguousarray(x.transpose(-1, *range(x.ndim - 1))), 0)
        return y[..., None] if keepdims else y
    return reduce(x, axes, keepdims=keepdims)


@primitive
def position(x: Array, *, axis: int, keepdims: bool, lowest: bool) -> Any:
    """argmax, or argmin."""
    found = x.argmin(axis, keepdims=keepdims) if lowest else x.argmax(axis, keepdims=keepdims)
    return found.astype(np.int64, copy=False)


@primitive
def argsort(x: Array, *, axis: int) -> Array:
    return x.argsort(axis, "stable").astype(np.int64, copy=False)


@primitive
def cumsum(x: Array, *, axis: int) -> Array:
    return np.cumsum(x, axis)


@primitive
def reshape(x: Array, *, shape: Shape) -> Array:
    return x.reshape(shape)


@primitive
def transpose(x: Array, *, axes: Shape) -> Array:
    return x.transpose(axes)


@primitive
def broadcast(x: Array, *, shape: Shape) -> Array:
    return np.broadcast_to(x, shape)


@primitive
def concatenate(*pieces: Array, axis: int) -> Array:
    return np.concatenate(pieces, axis)


@primitive
def select(x: Array, *, key: Key) -> Any:
    """x[key], for integers and slices."""
    return x[key]


@primitive
def gathered(x: Array, *arrays: Array, key: Key) -> Any:
    """x[key], for index arrays and masks."""
    whole_rows = key == (ARRAY,) and x.flags.c_contiguous and arrays[0].dtype.kind == "i"
    return (
        x.take(arrays[0].astype(np.intp, copy=False), 0) if whole_rows else x[fill_key(key, arrays)]
    )


@primitive
def replaced(x: Array, values: Any, *arrays: Array, key: Key) -> Array:
    """A copy of x after x[key] = values."""
    y = np.array(x)
    y[fill_key(key, arrays)] = values
    return y


@primitive
def scattered(values: Array, *arrays: Array, key: Key, shape: Shape) -> Array:
    """Zeros of the given shape, with values added at key: the reverse of indexing."""
    y = np.zeros(shape, values.dtype)
    add_at(y, values, arrays, key)
    return y


@primitive
def routine(*matrices: Array, name: str) -> Any:
    """A linear system's solution, a determinant or a factor of a decomposition: see routines.py."""
    try:
        return np.asarray(run_routine(name, *matrices), order="C")
    except np.linalg.LinAlgError:
        raise LinAlgError(FAILURES.get(name, NO_RESULT)) from None


def add_at(x: Array, values: Array, arrays: tuple[Array, ...], key: Key) -> None:
    """x[key] += values, where a position that is named twice receives both."""
    if not arrays:
        x[key] += values
    elif key == (ARRAY,) and arrays[0].dtype == np.int64 and x.size:
        # An embedding. np.add.at is many times faster on one axis than on whole rows.
        width = x.size // len(x)
        positions = (arrays[0] * width)[..., None] + np.arange(width)
        np.add.at(x.ravel(), positions.ravel(), values.ravel())
    else:
        np.add.at(x, fill_key(key, arrays), values)


def split_key(key: Any) -> tuple[Key, list[Array]]:
    """Take the arrays out of what stands in square brackets."""
    given = key if isinstance(key, tuple) else (key,)
    parts = [np.array(part) if isinstance(part, list | range) else part for part in given]
    is_array = [isinstance(part, np.ndarray) or hasattr(part, "rank") for part in parts]
    if not any(is_array) and ... not in parts:
        return (*parts, ...), []  # so that even one element comes as an array
    pairs = list(zip(parts, is_array, strict=True))
    return tuple([ARRAY if out else part for part, out in pairs]), [x for x, out in pairs if out]


def fill_key(key: Key, arrays: Iterable[Any]) -> Key:
    """Put the arrays in the places that the key keeps for them."""
    if key.count(ARRAY) == len(key):
        return tuple(arrays)
    remaining = iter(arrays)
    return tuple([next(remaining) if part == ARRAY else part for part in key])


ELEMENTWISE |= {where, convert, logistic, normal_cdf, erf, erfinv, log_gamma}
FLAT |= {position, argsort}
