"""vmap, on tensors. engine/batched.py does the work."""

import functools
from collections.abc import Callable
from typing import Any

from ..core import dims
from ..core.apply import apply
from ..core.joining import cat
from ..core.operands import levels_in
from ..core.random import default_generator
from ..core.tensor import Tensor
from ..engine.batched import hide, reveal
from ..engine.modes import new_level, switched, this_thread
from . import trees
from .checks import require_function


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Turn a function of one sample into a function of a batch, without a loop.

    `in_dims` says which dimension of each argument holds the samples, or None if all share the
    argument, and `out_dims` where each result gets them. `randomness` is "error", "same" or
    "different". With `chunk_size`, only so many samples are in memory at once.
    """
    require_function(func, "vmap")
    if randomness not in ("error", "same", "different"):
        raise RuntimeError(f"randomness is 'error', 'same' or 'different', not {randomness!r}.")
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"chunk_size must be at least 1, or None, but got {chunk_size}.")

    def call(given: list[Any], axes: list[Any], arguments: Any, options: Any) -> Any:
        size = next(len(x) for x, axis in zip(given, axes, strict=True) if axis is not None)
        level = new_level(size, randomness)
        with switched(levels=(*this_thread.mode.levels, level)):
            pairs = zip(given, axes, strict=True)
            samples = [x if axis is None else x._view(hide, level=level) for x, axis in pairs]
            result = func(*trees.filled(arguments, samples), **options)
            outputs = zip(
                trees.leaves(result), _for_each(out_dims, result, "out_dims"), strict=True
            )
            return trees.filled(result, [_gathered(y, axis, level) for y, axis in outputs])

    @functools.wraps(func, updated=())
    def batched(*arguments: Any, **options: Any) -> Any:
        axes = _for_each(in_dims, arguments, "in_dims")
        given = list(map(_samples_first, trees.leaves(arguments), axes))
        sizes = {len(x) for x, axis in zip(given, axes, strict=True) if axis is not None}
        if len(sizes) != 1:
            found = f"batches of {sorted(sizes)} samples" if sizes else "no tensor to map over"
            raise ValueError(f"vmap needs one number of samples, but got {found}. Check in_dims.")
        if chunk_size is None or chunk_size >= min(sizes):
            return call(given, axes, arguments, options)
        results, stream = [], default_generator.get_state() if randomness == "same" else None
        for start in range(0, min(sizes), chunk_size):
            if stream is not None:
                default_generator.set_state(stream)
            part = slice(start, start + chunk_size)
            chunk = [x if axis is None else x[part] for x, axis in zip(given, axes, strict=True)]
            results.append(call(chunk, axes, arguments, options))
        places = _for_each(out_dims, results[0], "out_dims")
        columns = zip(zip(*map(trees.leaves, results), strict=True), places, strict=True)
        return trees.filled(
            results[0], [ys[0] if at is None else cat(ys, at) for ys, at in columns]
        )

    return batched


def _for_each(axes: Any, tree: Any, name: str) -> list[Any]:
    if isinstance(tree, Tensor) and isinstance(axes, tuple) and len(axes) == 1:
        axes = axes[0]
    found = trees.matched(axes, tree, f"vmap's {name} and the tensors", may_stop_early=True)
    if not all(axis is None or isinstance(axis, int) for axis in found):
        raise ValueError(f"vmap's {name} holds integers and None, but got {axes!r}.")
    return found


def _samples_first(x: Any, axis: int | None) -> Any:
    if axis is None:
        return x
    if not isinstance(x, Tensor) or not -x.ndim <= axis < x.ndim:
        got = f"a tensor of shape {tuple(x.shape)}" if isinstance(x, Tensor) else type(x).__name__
        raise ValueError(
            f"vmap cannot map over dimension {axis} of {got}. For an argument that all samples "
            "share, put None in in_dims."
        )
    return _moved(x, axis % x.ndim, 0)


def _gathered(y: Any, axis: int | None, level: Any) -> Any:
    if axis is None:
        if isinstance(y, Tensor) and level in levels_in(y):
            raise ValueError("out_dims is None for a result that differs from sample to sample.")
        return y
    if not isinstance(y, Tensor):
        raise ValueError(f"A function given to vmap must return tensors, not {type(y).__name__}.")
    return _moved(apply(reveal, y, level=level), 0, dims.axis(axis, y.ndim + 1))


def _moved(x: Tensor, source: int, destination: int) -> Tensor:
    if source == destination:
        return x
    order = list(range(x.ndim))
    order.insert(destination, order.pop(source))
    return x.permute(order)
