"""The primitives that ONNX lacks, written with those that it has; and those that are refused."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.batched import place_of_array_axes, without_masks
from ..kernels import primitives as p
from ..kernels.registry import Shape

REFUSED: dict[p.Primitive, str] = {
    p.routine: "linear algebra (solve, inv, det or a decomposition)",
    p.erfinv: "erfinv",
    p.log_gamma: "lgamma or digamma",
}


# Three more primitives, in the form that ONNX has them. They are kept out of the engine's list.


def rows_at(x: Any, index: Any) -> Any:
    """x[index], where the last axis of index runs over the first axes of x."""
    return x[tuple(np.moveaxis(index, -1, 0))]


def put(x: Any, index: Any, values: Any, *, add: bool) -> Any:
    """A copy of the vector x, with the values written or added at the index."""
    y = np.array(x)
    np.add.at(y, index, values) if add else y.put(index, values)
    return y


def counted(*, shape: Shape) -> Any:
    """0, 1, 2 and so on, row by row."""
    return np.arange(math.prod(shape), dtype=np.int64).reshape(shape)


def _call(function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    return p.outermost(operands).process(function, operands, options)


def _gathered(x: Any, *arrays: Any, key: p.Key) -> Any:
    """Take the slices, bring the axes with arrays to the front, and pick rows there."""
    traced = p.outermost((x, *arrays)).tape.traced
    key, indices = without_masks(key, arrays)
    start, remaining = place_of_array_axes(key, x.ndim), iter(indices)
    spare = x.ndim - sum(part is not None and part is not ... for part in key)
    slices: list[Any] = []
    picked = {}
    for part in key:
        if part == p.ARRAY or type(part) is int:
            picked[len(slices)] = next(remaining) if part == p.ARRAY else np.array(part)
            part = slice(None)
        slices += [slice(None)] * spare if part is ... else [part]
    x = traced(x)[tuple(slices)]
    x = x.transpose([*picked, *[axis for axis in range(x.ndim) if axis not in picked]])
    shape = np.broadcast_shapes(*[index.shape for index in picked.values()])
    columns = [np.broadcast_to(traced(index), shape)[..., None] for index in picked.values()]
    rows = _call(rows_at, x, np.concatenate(columns, -1))
    n = len(shape)
    return rows.transpose([*range(n, n + start), *range(n), *range(n + start, rows.ndim)])


def _written(x: Any, values: Any, arrays: Any, key: p.Key, add: bool) -> Any:
    """Index the elements' own numbers with the key, to learn where each value goes."""
    traced = p.outermost((x, values, *arrays)).tape.traced
    places = traced(counted(shape=x.shape))[p.fill_key(key, arrays)]
    values = np.broadcast_to(traced(values).astype(x.dtype), places.shape)
    flat = [each.reshape(-1) for each in (traced(x), places, values)]
    return _call(put, *flat, add=add).reshape(x.shape)


def _log1p(x: Any) -> Any:
    """Near 0, the second factor undoes the rounding of 1 + x."""
    u = 1 + x
    return np.where(u == 1, x, np.log(u) * np.where(u > 2, 1, x / (u - 1)))


def _remainder(a: Any, b: Any) -> Any:
    rest = _call(np.fmod, a, b)
    return np.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


def _arctan2(a: Any, b: Any) -> Any:
    angle = np.where((a == 0) & (b == 0), 0, np.arctan(a / b))
    return np.where(b < 0, np.where(a < 0, angle - math.pi, angle + math.pi), angle)


REWRITES: dict[p.Primitive, Callable[..., Any]] = {
    np.not_equal: lambda a, b: ~(a == b),
    np.less_equal: lambda a, b: (a < b) | (a == b),
    np.greater_equal: lambda a, b: (a > b) | (a == b),
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: np.abs(x) == math.inf,
    np.isfinite: lambda x: np.abs(x) < math.inf,
    np.trunc: lambda x: np.where(x < 0, np.ceil(x), np.floor(x)),
    np.remainder: _remainder,
    np.floor_divide: lambda a, b: np.where(b == 0, a / b, np.rint((a - a % b) / b)),
    np.expm1: lambda x: np.tanh(x / 2) * (np.exp(x) + 1),  # exp(x) - 1 would cancel near 0
    np.log1p: _log1p,
    np.log10: lambda x: np.log(x) / math.log(10),
    np.arctan2: _arctan2,
    p.normal_cdf: lambda x: (1 + p.erf(x / math.sqrt(2))) / 2,
    p.gathered: _gathered,
    p.replaced: lambda x, values, *arrays, key: _written(x, values, arrays, key, add=False),
    p.scattered: lambda values, *arrays, key, shape: _written(
        np.zeros(shape, values.dtype), values, arrays, key, add=True
    ),
}
