"""When each block of memory was last written to, and whether NumPy code may write to it unseen.

A rule keeps arrays from the forward pass. If one is edited before backward, the gradient would be
wrong. Nodes and writes take their times from one clock, so that backward can tell.
"""

import weakref
from types import FunctionType
from typing import Any

import numpy as np

from ..kernels.registry import Array
from .box import Box
from .node import tick

last_write = 0  # to any memory at all: a node that is newer than this needs no checking

_written: dict[int, int] = {}
_watchers: dict[int, object] = {}
lent: dict[int, Any] = {}  # for a block: weakly, the arrays of it that the user has


def owner(array: Any) -> Any:
    """The array whose memory this one uses: itself, unless it is a view."""
    while True:
        base: Any = array.base if isinstance(array, np.ndarray) else None
        base = base.obj if type(base) is memoryview else base
        if not isinstance(base, np.ndarray):
            return array
        array = base


def note_writes(*arrays: Array) -> None:
    global last_write
    last_write = now = tick()
    for array in arrays:
        if array.base is not None:
            array = owner(array)
        key = id(array)
        if key not in _watchers:
            _watch(array)
        _written[key] = now


def _watch(array: Array) -> None:
    """Drop the entries when the array goes, since another may get its id."""
    _watchers[id(array)] = weakref.KeyedRef(array, _forget, id(array))


def _forget(watcher: Any, tables: tuple[dict[int, Any], ...] = (_written, _watchers, lent)) -> None:
    for table in tables:
        table.pop(watcher.key, None)


def snapshot(array: Array) -> Array:
    """A copy that remembers when the original was last written to."""
    copy, time = array.copy(), _written.get(id(owner(array)))
    if time is not None:
        _watch(copy)
        _written[id(copy)] = time
    return copy


def changed(array: Any, since: int) -> bool:
    if isinstance(array, Box):
        return any(changed(part, since) for part in array.parts())
    return last_write > since and _written.get(id(owner(array)), 0) > since


def lend(array: Array) -> Array:
    """The same memory, for the user. Every view of the result keeps the result itself alive."""
    handle = np.asarray(memoryview(array)) if array.size else array.view()  # type: ignore[arg-type]
    note_lent(array, handle)
    return handle


def note_lent(array: Array, handle: Array | None = None) -> None:
    """While the handle lives, or without one for good, the memory may change unnoted."""
    block = owner(array)
    if id(block) not in _watchers:
        _watch(block)
    if handle is None:
        lent[id(block)] = True
    elif (handles := lent.get(id(block))) is None:
        lent[id(block)] = weakref.WeakValueDictionary({id(handle): handle})
    elif handles is not True:
        handles[id(handle)] = handle


def is_lent(array: Array) -> bool:
    return bool(lent.get(id(array if array.base is None else owner(array))))


def arrays_kept_by(*rules: Any) -> list[Array]:
    """The arrays that some rules remember, which are the variables that their closures captured."""
    things, arrays, opened = list(rules), [], []
    for thing in things:  # grows as it goes
        if isinstance(thing, np.ndarray | np.generic | Box):
            arrays.append(thing)
        elif type(thing) is tuple:
            things += thing
        elif type(thing) is FunctionType and thing not in opened:
            opened.append(thing)
            things += [cell.cell_contents for cell in thing.__closure__ or ()]
    return arrays  # type: ignore[return-value]
