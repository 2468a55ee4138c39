"""In-place edits. Each one is differentiated correctly, or refused.

An edit that no gradient passes through just writes, and notes the time for backward to check.
Any other runs the ordinary operation, copies the result into the tensor, and takes over its node.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.memory import note_writes, owner, snapshot
from ..engine.modes import quiet, this_thread
from ..kernels import indexing
from ..kernels.primitives import Key
from . import apply as ops, dtypes, views
from .errors import ShapeError

if TYPE_CHECKING:
    from .tensor import Tensor

EVERYTHING = (...,)


def update(target: Tensor, operation: Callable[..., Tensor], *operands: Any) -> Tensor:
    """target ← operation(target, *operands), as in `target += 1`."""
    if (tracer := this_thread.mode.tracer) is not None:
        return tracer.update(target, operation, operands)  # type: ignore[no-any-return]
    recorded = _must_record(target, *operands)
    arguments = [target, *operands]
    if recorded:
        # The operation's rules may keep its inputs, which the write is about to destroy.
        arguments = [_snapshot(x) if _shares_memory(x, target) else x for x in arguments]
    result = operation(*arguments)
    have, got = target._array, result._array
    if got.shape != have.shape:
        raise ShapeError(
            f"An in-place operation cannot turn shape {have.shape} into {got.shape}. "
            "Write `x = x + y` for `x += y`."
        )
    if got.dtype != have.dtype:
        if not dtypes.can_hold(have.dtype, got.dtype):
            raise RuntimeError(
                f"A {result.dtype} result can't be stored in a {target.dtype} tensor. "
                "Write `x = x * y` for `x *= y`, or convert first with `.float()`."
            )
        result = ops.cast(result, have.dtype)
    overwrite(target, result)
    if recorded:
        _take_history(target, result)
    return target


def assign(target: Tensor, key: Key, arrays: tuple[Tensor, ...], values: Any) -> Tensor:
    """target[key] = values, for a key that has been through `keys.parse`."""
    if (tracer := this_thread.mode.tracer) is not None:
        return tracer.at_once(assign, target, key, arrays, values)  # type: ignore[no-any-return]
    values, dtype = ops.as_operand(values), target._array.dtype
    if isinstance(values, int | float):
        if dtype.kind in "iu" and not np.iinfo(dtype).min <= values <= np.iinfo(dtype).max:
            raise RuntimeError(f"{values} does not fit into a {target.dtype} tensor.")
        values = ops.wrap(quiet().run(np.array(values).astype, dtype))
    values = ops.cast(values, dtype)
    if _must_record(target, values):
        result = ops.apply(indexing.assign, _as_before(target), values, *arrays, key=key)
        overwrite(target, result)
        _take_history(target, result)
    else:
        _write(target, key, arrays, values)
    return target


def continue_as(target: Tensor, result: Tensor) -> Tensor:
    """The target has been edited by a custom Function, whose result it now is."""
    note_writes(target._array)
    if _must_record(target, result):
        _take_history(target, result)
    return target


def overwrite(target: Tensor, values: Tensor) -> None:
    """Store values of the target's own shape and dtype, outside any graph."""
    if (tracer := this_thread.mode.tracer) is not None:
        return tracer.overwrite(target, values)  # type: ignore[no-any-return]
    _write(target, EVERYTHING, (), values)


def _write(target: Tensor, key: Key, arrays: tuple[Tensor, ...], values: Tensor) -> None:
    array = target._array
    if not array.flags.writeable:
        raise RuntimeError(
            "This tensor cannot be edited in place: it was made by expand() or from a read-only "
            "array. Edit a `.clone()` of it."
        )
    if arrays:
        key = indexing.fill_key(key, tuple([index._array for index in arrays]))
    try:
        array[key] = values._array
    except (ValueError, TypeError):
        raise ShapeError(
            f"Cannot assign values of shape {values._array.shape} to a place of shape "
            f"{array[key].shape}."
        ) from None
    note_writes(array)


def _must_record(target: Tensor, *operands: Any) -> bool:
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


def _shares_memory(x: Any, target: Tensor) -> bool:
    return hasattr(x, "_array") and owner(x._array) is owner(target._array)


def _snapshot(x: Tensor) -> Tensor:
    return ops.wrap(snapshot(x._array), views.current_node(x))


def _as_before(x: Tensor) -> Tensor:
    """x as an operand of an assignment into itself. Pictures replay it, so a constant is copied."""
    return x if x.requires_grad else _snapshot(x)


def _take_history(target: Tensor, result: Tensor) -> None:
    """The target now is the result. For a view, that amounts to an assignment into its base."""
    base = views.base_of(target)
    if base is not None:
        index = [ops.wrap(array) for array in views.positions(target, base)] if base.ndim else []
        key = (indexing.ARRAY,) * len(index) or EVERYTHING
        views.adopt(
            base, ops.apply(indexing.assign, _as_before(base), result, *index, key=key)._node
        )
    else:
        views.adopt(target, result._node)
