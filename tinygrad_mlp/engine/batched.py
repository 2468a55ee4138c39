"""vmap: a function of one sample, run on many at once.

A `Batched` holds the whole batch and shows the shape of one sample. Each primitive is then made
once, on the batch, with its axes moved along by one.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..kernels import primitives as p
from ..kernels.registry import Array, Result, Shape, shape_only
from .box import BATCHED, Box, Options, crossing, through
from .modes import Level, this_thread

NO_SINGLE_VALUE = (
    "Inside vmap this tensor stands for a whole batch, so it has no single value to give to "
    "item(), tolist(), numpy() or an `if`. Choose between results with torch.where."
)


class Batched(Box):
    """An array whose first axis is hidden."""

    level: Level

    def __init__(self, value: Any, level: Level) -> None:
        self.value, self.level, self.rank = value, level, (BATCHED, level.number)
        self.shape, self.dtype = value.shape[1:], value.dtype

    def process(self, primitive: p.Primitive, operands: Sequence[Any], options: Options) -> Any:
        rule = _elementwise if primitive in p.ELEMENTWISE else RULES[primitive]
        return Batched(rule(self.level, primitive, *operands, **options), self.level)

    def __bool__(self) -> bool:
        raise RuntimeError(NO_SINGLE_VALUE)


@crossing
@shape_only
def hide(x: Array, *, level: Level) -> Result:
    """y = x

    ∂L/∂x = g

    The way into vmap: the first axis of x becomes the hidden one.
    """

    def rule(g: Array) -> Any:
        if level in this_thread.mode.levels:
            raise RuntimeError(
                "Inside vmap, a gradient cannot be taken with respect to a tensor from outside "
                "through vmap's own arguments. Use torch.func.grad on the argument."
            )
        return through(reveal, g, level=level)

    return _hidden(x, level), (rule,)


@crossing
@shape_only
def reveal(x: Array, *, level: Level) -> Result:
    """y = x

    ∂L/∂x = g

    The way out of vmap: the hidden axis becomes the first one.
    """
    return _revealed(x, level), (lambda g: through(hide, g, level=level),)


def _hidden(x: Any, level: Level) -> Any:
    if type(x) is Batched and x.level.number > level.number:  # the later level stays outside
        return Batched(_hidden(x.value.swapaxes(0, 1), level), x.level)
    return Batched(x, level)


def _revealed(x: Any, level: Level) -> Any:
    if type(x) is Batched and x.level.number > level.number:
        return Batched(_revealed(x.value, level).swapaxes(0, 1), x.level)
    return x.value if _is_at(x, level) else np.broadcast_to(x, (level.size or 0, *np.shape(x)))


def _is_at(x: Any, level: Level) -> bool:
    return type(x) is Batched and x.level == level


def _aligned(x: Any, level: Level, ndim: int) -> Any:
    """The whole batch, with axes added so that it broadcasts as a sample of `ndim` axes would."""
    if type(x) is not Batched or x.level != level:
        return x
    missing = ndim - len(x.shape)
    return x.value.reshape((level.size, *(1,) * missing, *x.shape)) if missing else x.value


# Each rule gets the level, the primitive and its arguments, and returns the whole batch.


def _elementwise(level: Level, primitive: p.Primitive, *operands: Any, **options: Any) -> Any:
    ndim = max([len(x.shape) for x in operands if hasattr(x, "shape")])
    return primitive(*[_aligned(x, level, ndim) for x in operands], **options)


def _along_axes(level: Level, primitive: p.Primitive, *operands: Any, **options: Any) -> Any:
    if "axes" in options:
        options["axes"] = (0,) * (primitive is p.transpose) + tuple(
            [a + 1 for a in options["axes"]]
        )
    else:
        options["axis"] += 1
    return primitive(*[_revealed(x, level) for x in operands], **options)


def _to_shape(level: Level, primitive: p.Primitive, x: Any, *, shape: Shape) -> Any:
    whole = _aligned(x, level, len(shape)) if primitive is p.broadcast else x.value
    return primitive(whole, shape=(level.size, *shape))


def _matmul(level: Level, _: p.Primitive, a: Any, b: Any) -> Any:
    if b.ndim == 2 and not _is_at(b, level):  # one tall product is far quicker than many short ones
        lead = a.value.shape[:-1]
        return (a.value.reshape((math.prod(lead), a.shape[-1])) @ b).reshape((*lead, b.shape[1]))
    if a.ndim == 2 and b.shape[-1] == 1 and not _is_at(a, level):
        return _matmul(level, _, b.mT, a.T).mT
    return _elementwise(level, _outer_products if a.shape[-1] == 1 else np.matmul, a, b)


def _outer_products(a: Any, b: Any) -> Any:
    """As in each sample's gradient of a weight. matmul takes five times as long over these."""
    return a * b if p.outermost((a, b)) is not None else np.einsum("...ik,...kj->...ij", a, b)


def _indexing(level: Level, primitive: p.Primitive, *operands: Any, key: p.Key, **rest: Any) -> Any:
    """Index with one more axis in front: a slice if the key has no arrays, or else an array too."""
    cut = len(operands) - key.count(p.ARRAY)
    data, shape = operands[:cut], rest.get("shape", operands[0].shape)
    key, arrays = without_masks(key, operands[cut:])
    ndim = max([x.ndim for x in arrays], default=0)
    picked = np.broadcast_to(False, shape)[
        p.fill_key(key, [np.broadcast_to(0, x.shape) for x in arrays])
    ].shape
    # With an array first, NumPy puts the axes of all arrays first, wherever they stood before.
    start = place_of_array_axes(key, len(shape))
    order = [*range(start, start + ndim), *range(start), *range(start + ndim, len(picked))]
    arrays = [_aligned(x, level, ndim) for x in arrays]
    if arrays:
        arrays.insert(0, np.arange(level.size or 0).reshape(-1, *(1,) * ndim))
    index = partial(primitive, key=(p.ARRAY if arrays else slice(None), *key))

    if primitive in (p.select, p.gathered):
        result = index(_revealed(data[0], level), *arrays)
        return result.transpose([0, *[order.index(axis) + 1 for axis in range(len(picked))]])
    values = _revealed(np.broadcast_to(data[-1], picked).transpose(order), level)
    if primitive is p.scattered:
        return index(values, *arrays, shape=(level.size, *shape))
    return index(_revealed(data[0], level), values, *arrays)


def without_masks(key: p.Key, arrays: Sequence[Any]) -> tuple[p.Key, list[Any]]:
    parts: list[Any] = []
    for part in p.fill_key(key, arrays):
        if getattr(part, "dtype", None) != np.bool_:
            parts.append(part)
        elif isinstance(part, Box):
            raise RuntimeError(
                "Inside vmap, a mask that differs from sample to sample cannot be an index, since "
                "the results would differ in shape. Use torch.where or masked_fill."
            )
        else:
            parts += part.nonzero()
    return p.split_key(tuple(parts))


def place_of_array_axes(key: p.Key, ndim: int) -> int:
    """Where NumPy puts them: in place if the arrays and integers stand together, or else first."""
    places = [i for i, part in enumerate(key) if part == p.ARRAY or type(part) is int]
    if p.ARRAY not in key or places[-1] - places[0] >= len(places):
        return 0
    spare = ndim - sum(part is not None and part is not ... for part in key)
    return sum(spare if part is ... else 1 for part in key[: places[0]])


RULES: dict[p.Primitive, Callable[..., Any]] = {
    np.matmul: _matmul,
    p.routine: _elementwise,  # stacks of matrices broadcast as elements do
    **dict.fromkeys((p.sum, p.extreme, p.position, p.argsort, p.cumsum), _along_axes),
    **dict.fromkeys((p.transpose, p.concatenate), _along_axes),
    **dict.fromkeys((p.reshape, p.broadcast), _to_shape),
    **dict.fromkeys((p.select, p.gathered, p.replaced, p.scattered), _indexing),
}
