"""When each block of memory was last written to.

A rule keeps arrays from the forward pass. If one is edited before backward, the gradient would be
wrong. Nodes and writes take their times from one clock, so that backward can tell.
"""

import itertools
import weakref
from types import FunctionType
from typing import Any

import numpy as np

from ..kernels.registry import Array

tick = itertools.count(1).__next__
last_write = 0  # to any memory at all: a node that is newer than this needs no checking

_ARRAYS = (np.ndarray, np.generic)
_written: dict[int, int] = {}
_watchers: dict[int, object] = {}


def owner(array: Array) -> Array:
    """The array whose memory this one uses: itself, unless it is a view."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def note_writes(*arrays: Array) -> None:
    global last_write
    last_write = now = tick()
    for array in arrays:
        if array.base is not None:
            array = owner(array)
        key = id(array)
        if key not in _written:
            _watch(array, key)
        _written[key] = now


def _watch(array: Array, key: int) -> None:
    """Drop the entry when the array goes, since another may get its id."""
    _watchers[key] = weakref.KeyedRef(array, _forget, key)


def _forget(watcher: Any, tables: tuple[dict[int, Any], ...] = (_written, _watchers)) -> None:
    for table in tables:
        table.pop(watcher.key, None)


def snapshot(array: Array) -> Array:
    """A copy that remembers when the original was last written to."""
    copy, time = array.copy(), _written.get(id(owner(array)))
    if time is not None:
        _watch(copy, id(copy))
        _written[id(copy)] = time
    return copy


def changed(array: Any, since: int) -> bool:
    return isinstance(array, np.ndarray) and _written.get(id(owner(array)), 0) > since


def arrays_kept_by(*rules: Any) -> list[Array]:
    """The arrays that some rules remember, which are the variables that their closures captured."""
    things, arrays, opened = list(rules), [], []
    for thing in things:  # grows as it goes
        if isinstance(thing, _ARRAYS):
            arrays.append(thing)
        elif type(thing) is tuple:
            things += thing
        elif type(thing) is FunctionType and thing not in opened:
            opened.append(thing)
            for cell in thing.__closure__ or ():
                things.append(cell.cell_contents)
    return arrays
