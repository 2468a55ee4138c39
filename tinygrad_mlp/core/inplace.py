"""In-place edits. Each one is differentiated correctly, or refused.

An edit that no gradient passes through just writes, and notes the time for backward to check.
Any other runs the ordinary operation, copies the result into the tensor, and takes over its node.
A box has no memory to write to, so under vmap and jvp the tensor takes over the result's box too.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..engine.batched import hide, reveal
from ..engine.box import Box, levels_of, primal_of
from ..engine.memory import note_writes, owner, snapshot
from ..engine.modes import quiet, this_thread
from ..kernels import arithmetic, indexing, shapes
from ..kernels.primitives import ARRAY, Key, fill_key
from ..kernels.registry import Kernel
from . import dtypes, views
from .apply import apply
from .basics import Basics
from .errors import ShapeError
from .operands import as_operand, cast, number_as, plain_arrays
from .seam import wrap

T = TypeVar("T", bound=Basics)

EVERYTHING = (...,)


def update(target: T, operation: Callable[..., Basics], *operands: Any) -> T:
    """target ← operation(target, *operands), as in `target += 1`."""
    if (tracer := this_thread.mode.tracer) is not None:
        if tracer.edit(target, lambda: _fitted(target, operation(target, *operands)), operands):
            return target
        return tracer.aside(lambda: update(target, operation, *operands))
    recorded = _must_record(target, *operands)
    arguments = [target, *operands]
    if recorded:
        # The operation's rules may keep its inputs, which the write is about to destroy.
        arguments = [_snapshot(x) if _shares_memory(x, target) else x for x in arguments]
    _become(target, _fitted(target, operation(*arguments)), recorded)
    return target


def updated_by_numpy(target: Basics, ufunc: np.ufunc, other: Any) -> bool:
    """ufunc(target, other, out=target), unless there is anything to record, promote or explain."""
    is_number = type(other) is float or type(other) is int
    if not (is_number or isinstance(other, Basics)):
        return False
    arrays = plain_arrays((target,) if is_number else (target, other))
    if not arrays or arrays[0].dtype is not arrays[-1].dtype or arrays[0].dtype.char not in "fd":
        return False
    try:
        quiet().run(ufunc, arrays[0], other if is_number else arrays[1], arrays[0])
    except ValueError:  # NumPy checks the shapes and the right to write before it starts
        return False
    note_writes(arrays[0])
    return True


def _fitted(target: Basics, result: Basics) -> Basics:
    have, got = target._array, result._array
    if got.shape != have.shape:
        raise ShapeError(
            f"An in-place operation cannot turn shape {have.shape} into {got.shape}. "
            "Write `x = x + y` for `x += y`."
        )
    if got.dtype != have.dtype and not dtypes.can_hold(have.dtype, got.dtype):
        raise RuntimeError(
            f"A {result.dtype} result can't be stored in a {target.dtype} tensor. "
            "Write `x = x * y` for `x *= y`, or convert first with `.float()`."
        )
    return cast(result, have.dtype)


def assign(target: T, key: Key, arrays: tuple[Basics, ...], values: Any) -> T:
    """target[key] = values, for a key that has been through `subscripts.parse`."""
    values, dtype = as_operand(values), target._array.dtype
    if not isinstance(values, Basics):
        if dtype.kind in "iu" and not dtypes.in_range(values, dtype):
            raise RuntimeError(f"{values} does not fit into a {target.dtype} tensor.")
        values = number_as(values, dtype)
    values = cast(values, dtype)
    if plain_arrays((target, values, *arrays)):
        _write(target, key, arrays, values)
        return target

    def result() -> Basics:
        source = values
        while source._array.shape[:1] == (1,):  # NumPy drops extra leading axes of length 1
            source = source[0]
        if _is_boxed_mask(target, key, arrays) and not source.ndim:
            mask: Any = arrays[0]
            mask = mask[(..., *[None] * (target.ndim - mask.ndim))]
            return apply(arithmetic.where, source, target, mask)
        return apply(indexing.assign, _as_before(target), source, *arrays, key=key)

    if (tracer := this_thread.mode.tracer) is not None:
        if tracer.edit(target, result, (values, *arrays)):
            return target
        return tracer.aside(lambda: assign(target, key, arrays, values))
    recorded = _must_record(target, values)
    if recorded or any(type(x._array) is not np.ndarray for x in (target, values, *arrays)):
        _become(target, result(), recorded)
    else:
        _write(target, key, arrays, values)
    return target


def _is_boxed_mask(target: Basics, key: Key, arrays: tuple[Basics, ...]) -> bool:
    """Such a mask cannot say how many elements it picks, but `x[mask] = 0` need not know."""
    if key != (ARRAY,) or not isinstance(mask := arrays[0]._array, Box):
        return False
    return mask.dtype.kind == "b" and mask.shape == target._array.shape[: mask.ndim]


def overwrite(target: Basics, values: Basics) -> None:
    """Store values of the target's own shape and dtype, outside any graph."""
    tracer = this_thread.mode.tracer
    if tracer is None or not tracer.edit(target, lambda: values, (values,)):
        _become(target, values, recorded=False)


def continue_as(target: T, result: Basics) -> T:
    """The target has been edited by a custom Function, whose result it now is."""
    if isinstance(target._array, Box):
        raise NotImplementedError("Inside vmap, an autograd.Function cannot use mark_dirty.")
    note_writes(target._array)
    if _must_record(target, result):
        _take_history(target, result)
    return target


def _become(target: Basics, result: Basics, recorded: bool) -> None:
    if type(target._array) is not np.ndarray or type(result._array) is not np.ndarray:
        _take_box(target, result, recorded)
        return
    _write(target, EVERYTHING, (), result)
    if recorded:
        _take_history(target, result)


def _write(target: Basics, key: Key, arrays: tuple[Basics, ...], values: Basics) -> None:
    array = target._array
    if not array.flags.writeable:
        raise RuntimeError(
            "This tensor cannot be edited in place: it was made by expand() or from a read-only "
            "array. Edit a `.clone()` of it."
        )
    if arrays:
        key = fill_key(key, [index._array for index in arrays])
    try:
        array[key] = values._array
    except (ValueError, TypeError):
        raise ShapeError(
            f"Cannot assign values of shape {values._array.shape} to a place of shape "
            f"{array[key].shape}."
        ) from None
    note_writes(array)


def _must_record(target: Basics, *operands: Any) -> bool:
    if not this_thread.mode.grad_enabled:
        return False
    if not any(getattr(x, "requires_grad", False) for x in (target, *operands)):
        return False
    base = views.base_of(target)
    root = target if base is None else base
    if root.requires_grad and root.is_leaf:
        raise RuntimeError(
            "A leaf tensor that requires grad, or a view of one, is being used in an in-place "
            "operation. To update a weight, do it inside `with torch.no_grad():`. To compute with "
            "it, write `y = x + 1` for `x += 1`, or edit a `.clone()`."
        )
    if base is not None and not target._follows_base:
        raise RuntimeError(
            "This view was made under no_grad, so an in-place edit of it cannot be recorded. "
            "Write `y = x + w` for `x += w`, or edit a `.clone()`."
        )
    return True


def _shares_memory(x: Any, target: Basics) -> bool:
    return isinstance(x, Basics) and owner(x._array) is owner(target._array)


def _snapshot(x: Basics) -> Basics:
    if type(x._array) is not np.ndarray or this_thread.mode.tracer is not None:
        return x  # nothing will be written to it
    copy: Basics = wrap(snapshot(x._array), x._refresh())
    return copy


def _as_before(x: Basics) -> Basics:
    """x as an operand of an assignment into itself. Pictures replay it, so a constant is copied."""
    return x if x.requires_grad else _snapshot(x)


def _place_in(base: Basics, view: Basics) -> tuple[Key, tuple[Basics, ...]]:
    index = tuple(map(wrap, views.positions(view, base)))
    return (ARRAY,) * len(index) or EVERYTHING, index


def _take_history(target: Basics, result: Basics) -> None:
    """The target now is the result. For a view, that amounts to an assignment into its base."""
    base = views.base_of(target)
    if base is not None:
        key, index = _place_in(base, target)
        result = apply(indexing.assign, _as_before(base), result, *index, key=key)
    views.adopt(target if base is None else base, result._node)


def _take_box(target: Basics, result: Basics, recorded: bool) -> None:
    if not levels_of(primal_of(result._array)) <= levels_of(primal_of(target._array)):
        raise RuntimeError(
            "Inside vmap, values that differ from sample to sample cannot be written into a tensor "
            "that all samples share. Write `x = x + y` for `x += y`, or build the result with "
            "torch.stack. Batch norm does this to its running statistics: call model.eval(), or "
            "make it with track_running_stats=False."
        )
    base = views.base_of(target)
    if base is not None and not isinstance(target._array, Box):
        assign(base, *_place_in(base, target), result)
    elif base is not None:
        _write_back(*target._source, result)
    target._array = result._array
    if recorded:
        views.adopt(target, result._node)
    if base is not None:
        target._seen = base._array, base._node


def _write_back(source: Any, kernel: Kernel, options: Any, result: Any) -> None:
    """Undo the kernel that took a view, and assign the result to what it was taken from."""
    if kernel is hide:
        result = apply(reveal, result, **options)
    elif kernel is shapes.reshape:
        result = result.reshape(source.shape)
    elif kernel is shapes.transpose:
        result = result.permute(np.argsort(options["axes"]).tolist())
    elif kernel is shapes.diagonal:
        result = result.diag_embed().where(wrap(np.eye(result.size(-1), dtype=bool)), source)
    elif kernel is not indexing.select:
        raise RuntimeError(
            "Inside vmap or forward mode, this tensor cannot be edited in place: it is a dual "
            "argument, or comes from expand() or detach(). Edit a `.clone()` of it."
        )
    assign(source, options.get("key", EVERYTHING), (), result)
