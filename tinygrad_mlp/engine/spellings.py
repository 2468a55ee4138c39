"""NumPy's many ways to say a thing, each brought down to the few primitives.

Every function here has the name and the arguments of the NumPy function that it stands for. A box
also offers it as a method, so `np.sum(x, axis=0)` and `x.sum(0)` both end up in `sum`.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..kernels import primitives as p
from ..kernels.contraction import contract
from ..kernels.products import delayed, doublings
from ..kernels.registry import Array, Shape


def _axes(x: Array, axis: Any, added: int = 0) -> Shape:
    ndim = x.ndim + added
    if axis is None:
        return tuple(range(ndim))
    given = axis if isinstance(axis, tuple | list | range) else (axis,)
    return tuple([np.lib.array_utils.normalize_axis_index(each, ndim) for each in given])


def _count(x: Array, axis: Any) -> int:
    return math.prod([x.shape[each] for each in _axes(x, axis)])


def _numeric(x: Array, dtype: Any = None) -> Array:
    return astype(x, dtype or (np.int64 if x.dtype.kind == "b" else x.dtype), copy=False)


def sum(x: Array, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    return p.sum(_numeric(x, dtype), axes=tuple(sorted(_axes(x, axis))), keepdims=keepdims)


def mean(x: Array, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    return sum(x, axis, dtype, keepdims=keepdims) / _count(x, axis)


def var(x: Array, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Array:
    squares = (x - mean(x, axis, keepdims=True)) ** 2
    return sum(squares, axis, keepdims=keepdims) / (_count(x, axis) - ddof)


def _extreme(lowest: bool) -> Callable[..., Array]:
    def extreme(x: Array, axis: Any = None, *, keepdims: bool = False) -> Any:
        return p.extreme(x, axes=_axes(x, axis), keepdims=keepdims, lowest=lowest)

    return extreme


def _position(lowest: bool) -> Callable[..., Array]:
    def position(x: Array, axis: int | None = None, *, keepdims: bool = False) -> Any:
        if axis is None:
            return position(x.reshape(-1), 0).reshape((1,) * x.ndim if keepdims else ())
        return p.position(x, axis=_axes(x, axis)[0], keepdims=keepdims, lowest=lowest)

    return position


def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, "fro") and (ord not in (1, 2, np.inf) or len(_axes(x, axis)) != 1):
        raise TypeError(f"ord={ord!r}")
    if ord in (1, np.inf):
        return (np.sum if ord == 1 else np.max)(abs(x), axis, keepdims=keepdims)
    return np.sqrt(sum(x * x, axis, keepdims=keepdims))


def cumsum(x: Array, axis: int | None = None) -> Array:
    x = _numeric(x.reshape(-1) if axis is None else x)
    return p.cumsum(x, axis=_axes(x, axis)[0])


def prod(x: Array, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    x, axes = _numeric(x, dtype), _axes(x, axis)
    for each in axes:
        x = swapaxes(x, each, -1)
        x = x if x.shape[-1] else sum(x, -1, keepdims=True) + 1
        while (half := x.shape[-1] // 2) > 0:
            pairs = x[..., :half] * x[..., half : 2 * half]
            x = concatenate([pairs, x[..., -1:]], -1) if x.shape[-1] % 2 else pairs
        x = swapaxes(x, each, -1)
    return x if keepdims else squeeze(x, axes)


def cumprod(x: Array, axis: int | None = None, dtype: Any = None) -> Array:
    x = swapaxes(_numeric(x.reshape(-1) if axis is None else x, dtype), axis or 0, -1)
    for reach in doublings(x.shape[-1]):
        x = x * delayed(x, reach, 1)
    return swapaxes(x, axis or 0, -1)


def astype(x: Array, dtype: Any, *, copy: bool = True) -> Array:
    return x if x.dtype == dtype and not copy else p.convert(x, dtype=np.dtype(dtype))


def reshape(x: Array, *shape: Any) -> Array:
    sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], Iterable) else shape
    sizes = tuple(map(operator.index, sizes))
    if -1 in sizes:
        sizes = np.broadcast_to(0, x.shape).reshape(sizes).shape
    return x if sizes == x.shape else p.reshape(x, shape=sizes)


def transpose(x: Array, *order: Any, axes: Any = None) -> Array:
    axes = order if len(order) > 1 else order[0] if order else axes
    axes = tuple(range(x.ndim)[::-1]) if axes is None else _axes(x, axes)
    return x if axes == tuple(range(x.ndim)) else p.transpose(x, axes=axes)


def swapaxes(x: Array, axis1: int, axis2: int) -> Array:
    a, b = _axes(x, (axis1, axis2))
    return transpose(x, [b if i == a else a if i == b else i for i in range(x.ndim)])


def moveaxis(x: Array, source: Any, destination: Any) -> Array:
    moved = dict(zip(_axes(x, destination), _axes(x, source), strict=True))
    rest = (axis for axis in range(x.ndim) if axis not in moved.values())
    return transpose(x, [moved[i] if i in moved else next(rest) for i in range(x.ndim)])


def expand_dims(x: Array, axis: Any) -> Array:
    added = _axes(x, axis, len(axis) if isinstance(axis, tuple) else 1)
    lengths = iter(x.shape)
    return reshape(x, [1 if i in added else next(lengths) for i in range(x.ndim + len(added))])


def squeeze(x: Array, axis: Any = None) -> Array:
    return reshape(x, np.broadcast_to(0, x.shape).squeeze(axis).shape)


def flip(x: Array, axis: Any = None) -> Any:
    return x[tuple([slice(None, None, -1 if i in _axes(x, axis) else 1) for i in range(x.ndim)])]


def broadcast_to(x: Array, shape: Any) -> Array:
    shape = tuple(shape) if isinstance(shape, Iterable) else (shape,)
    return x if x.shape == shape else p.broadcast(x, shape=shape)


def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Array:
    pieces = [x if hasattr(x, "shape") else np.asarray(x) for x in arrays]
    pieces = [x.reshape(-1) for x in pieces] if axis is None else pieces
    return p.concatenate(*pieces, axis=_axes(pieces[0], axis)[0])


def stack(arrays: Sequence[Any], axis: int = 0) -> Array:
    return concatenate([np.expand_dims(x, axis) for x in arrays], axis)


def where(condition: Any, a: Any, b: Any) -> Any:
    condition = condition if hasattr(condition, "dtype") else np.asarray(condition)
    return p.where(a, b, condition if condition.dtype.kind == "b" else condition != 0)


def clip(
    x: Array, min: Any = None, max: Any = None, *, a_min: Any = None, a_max: Any = None
) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    x = x if low is None else np.where(x <= low, low, x)
    return x if high is None else np.where(x >= high, high, x)


def full_like(x: Array, fill_value: Any, dtype: Any = None) -> Array:
    return astype(p.where(x, fill_value, np.False_), dtype or x.dtype, copy=False)  # type: ignore[arg-type]


def matmul(a: Array, b: Array) -> Any:
    """The primitive takes only matrices and stacks of them, so a vector is made one."""
    if b.ndim == 1:
        return (a @ b[:, None])[..., 0]
    return (a[None] @ b)[..., 0, :]


def dot(a: Any, b: Any) -> Any:
    if np.ndim(b) > 2:
        raise TypeError("more than a matrix second; use `@`")
    return a @ b if np.ndim(a) and np.ndim(b) else a * b


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    close = (a == b) | ((np.abs(a - b) <= atol + rtol * np.abs(b)) & np.isfinite(b))
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


def logaddexp(a: Any, b: Any) -> Any:
    peak = np.maximum(a, b)
    peak = np.where(np.isfinite(peak), peak, 0)
    return peak + np.log(np.exp(a - peak) + np.exp(b - peak))


def take_along_axis(x: Array, indices: Array, axis: int) -> Any:
    key: list[Any] = list(np.indices(x.shape, sparse=True))
    key[axis] = indices
    return p.gathered(x, *key, key=(p.ARRAY,) * x.ndim)


def argsort(x: Array, axis: int | None = -1, kind: Any = None) -> Array:
    x = x.reshape(-1) if axis is None else x
    return p.argsort(x, axis=_axes(x, axis)[0])


def take(x: Array, indices: Any, axis: int | None = None) -> Any:
    x = x.reshape(-1) if axis is None else x
    return x[(*[slice(None)] * _axes(x, axis)[0], indices)]


def trace(x: Array, offset: int = 0) -> Array:
    return sum(x[np.eye(x.shape[0], x.shape[1], offset).nonzero()], 0)


def atleast_1d(x: Array) -> Array:
    return x if x.ndim else x[None]


def atleast_2d(x: Array) -> Array:
    return x if x.ndim > 1 else x.reshape(1, x.size)


def repeat(x: Array, repeats: Any, axis: int | None = None) -> Any:
    x = x.reshape(-1) if axis is None else x
    (along,) = _axes(x, axis)
    index = np.arange(x.shape[along]).repeat(repeats)
    return p.gathered(x, index, key=(*[slice(None)] * along, p.ARRAY))


def tile(x: Array, reps: Any) -> Any:
    return x.reshape(-1)[np.tile(np.arange(x.size).reshape(x.shape), reps)]


def roll(x: Array, shift: Any, axis: Any = None) -> Any:
    return x.reshape(-1)[np.roll(np.arange(x.size).reshape(x.shape), shift, axis)]


def diag(x: Array, k: int = 0) -> Any:
    places = np.diag(np.arange(1, x.size + 1).reshape(x.shape), k)  # 0 where nothing goes
    return where(places > 0, x.reshape(-1)[places - 1], x.dtype.type(0))


def _dtype_of(x: Any) -> Any:
    return x.dtype if hasattr(x, "rank") else x


SPELLINGS: dict[Any, Callable[..., Any]] = {
    **{
        getattr(np, function.__name__): function
        for function in (
            *(sum, mean, var, cumsum, astype, reshape, transpose, swapaxes, moveaxis, expand_dims),
            *(squeeze, flip, broadcast_to, concatenate, stack, where, clip, full_like, matmul, dot),
            *(argsort, take, trace, atleast_1d, atleast_2d),
            *(isclose, logaddexp, take_along_axis, prod, cumprod, repeat, tile, roll, diag),
        )
    },
    **dict.fromkeys((np.max, np.amax), _extreme(lowest=False)),
    **dict.fromkeys((np.min, np.amin), _extreme(lowest=True)),
    np.all: lambda x, axis=None, **options: sum(x == 0, axis, **options) == 0,
    np.any: lambda x, axis=None, **options: sum(x != 0, axis, **options) != 0,
    np.argmax: _position(lowest=False),
    np.argmin: _position(lowest=True),
    np.sort: lambda x, axis=-1, kind=None: take_along_axis(x, argsort(x, axis), axis),
    np.linalg.norm: norm,
    np.std: lambda x, *arguments, **options: np.sqrt(var(x, *arguments, **options)),
    np.copy: lambda x: astype(x, x.dtype),
    np.ravel: lambda x: reshape(x, -1),
    np.hstack: lambda arrays: concatenate(
        [*map(np.atleast_1d, arrays)], int(np.ndim(arrays[0]) > 1)
    ),
    np.vstack: lambda arrays: concatenate([*map(np.atleast_2d, arrays)]),
    **dict.fromkeys((np.zeros_like, np.empty_like), lambda x, dtype=None: full_like(x, 0, dtype)),
    np.ones_like: lambda x, dtype=None: full_like(x, 1, dtype),
    np.outer: lambda a, b: np.reshape(a, (-1, 1)) * np.ravel(b),
    np.vdot: lambda a, b: sum(np.ravel(a) * np.ravel(b)),
    np.einsum: lambda equation, *operands, optimize=False: contract(equation, operands),
    np.tril: lambda x, k=0: where(np.tri(x.shape[-2], x.shape[-1], k), x, x.dtype.type(0)),
    np.triu: lambda x, k=0: where(np.tri(x.shape[-2], x.shape[-1], k - 1), x.dtype.type(0), x),
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / x,
    np.positive: np.copy,
    np.fabs: np.absolute,
    np.round: lambda x, decimals=0: (np.rint(x * 10**decimals) / 10**decimals).astype(
        x.dtype, copy=False
    ),
    np.exp2: lambda x: np.exp(x * math.log(2)),
    np.log2: lambda x: np.log(x) / math.log(2),
    np.hypot: lambda a, b: np.sqrt(a * a + b * b),
    np.logical_and: lambda a, b: (a != 0) & (b != 0),
    np.logical_or: lambda a, b: (a != 0) | (b != 0),
    np.logical_not: lambda x: x == 0,
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.size: lambda x, axis=None: _count(x, axis),
    np.result_type: lambda *things: np.result_type(*map(_dtype_of, things)),
}
REDUCTIONS: dict[Any, Any] = {np.add: np.sum, np.maximum: np.max, np.minimum: np.min}
