"""The values that a user's rule can get at, so that a change in any of them can be noticed.

A rule may keep them in its closure, in default arguments, in a global, on `self` or in a cache.
"""

import dis
import inspect
import sys
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .box import Box, innermost

_LIBRARIES = {"numpy", "scipy", __name__.partition(".")[0], *sys.stdlib_module_names}
_VALUES = (np.ndarray, np.generic, Box, float, int)


def values_in_reach(rule: Any) -> list[Any]:
    """Its numbers and arrays as they are now, in a form that `==` compares."""
    return [_frozen(thing) for thing in _reach(rule)[0] if isinstance(thing, _VALUES)]


def may_draw(kernel: Any) -> bool:
    """Whether it has a random generator within reach."""
    things, names = _reach(kernel)
    generators = np.random.Generator | np.random.RandomState
    return "random" in names or any(isinstance(thing, generators) for thing in things)


def _reach(function: Any) -> tuple[list[Any], set[str]]:
    names, count = {"_array"}, 0  # of the attributes that are used; the first is a tensor's
    while count < len(names):  # a method that is found may use more of them
        count, things, opened = len(names), [function], set()
        for thing in things:  # grows as it goes
            if not isinstance(thing, _VALUES) and id(thing) not in opened:
                opened.add(id(thing))
                things += _held_by(thing, names)
    return things, names


def _held_by(thing: Any, names: set[str]) -> list[Any]:
    if isinstance(thing, FunctionType):
        if (thing.__module__ or "").partition(".")[0] in _LIBRARIES:
            return []
        names |= (used := _names_in(thing.__code__))
        held = [thing.__globals__.get(name) for name in sorted(used)]
        held += [_content(cell) for cell in thing.__closure__ or ()]
        return [*held, thing.__defaults__, thing.__kwdefaults__, vars(thing)]
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, staticmethod | classmethod):
        return [thing.__func__]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, dict):
        return [*thing.values()]
    if isinstance(thing, list) and "append" in names:  # a log, which may grow
        return []
    if isinstance(thing, list | tuple):
        return [*thing]
    if isinstance(thing, ModuleType):  # its settings, but not the whole library behind it
        return [x for name in sorted(names) if isinstance(x := vars(thing).get(name), _VALUES)]
    if thing is None:
        return []
    return [_attribute(thing, name) for name in sorted({*names, "__call__"})]


@lru_cache(maxsize=256)
def _names_in(code: CodeType) -> frozenset[str]:
    """The globals and attributes that the code reads, but for results that it stores first."""
    first_use = {
        x.argval: x.opname for x in [*dis.get_instructions(code)][::-1] if x.opcode in dis.hasname
    }
    inner = [_names_in(x) for x in code.co_consts if isinstance(x, CodeType)]
    return frozenset(name for name, use in first_use.items() if "STORE" not in use).union(*inner)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # a variable that was never assigned
        return None


def _attribute(thing: Any, name: str) -> Any:
    """Found without running any of the user's code."""
    found = inspect.getattr_static(thing, name, None)
    if inspect.ismemberdescriptor(found):  # in __slots__
        return getattr(thing, name, None)
    return found.fget if isinstance(found, property) else found


def _frozen(x: Any) -> Any:
    x = innermost(x)
    if isinstance(x, Box):  # the compiler's, which gives equal work the same value
        return x.value
    return x if isinstance(x, int) else (np.shape(x), np.asarray(x).tobytes())
