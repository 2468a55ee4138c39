"""A graph as loops for Numba.

A run of elementwise calls becomes one loop, together with a sum that ends it. What has to be stored
gets a place in one workspace, and places are reused. Large matrix products, and whatever has no
loop here, are left to NumPy between stretches of native code.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..engine.memory import owner
from ..kernels import primitives
from ..kernels.registry import Array, Shape
from .graph import Graph
from .numpy_source import Speller, literal
from .products import Place, in_tiles
from .traced import OPERATORS, Traced

STRETCH = 150  # lines: Numba's time grows with the square of a function's length
_ALIGNMENT = 64

_ANY_DTYPE: dict[Any, str] = {
    **{
        ufunc: f"{{0}} {symbol} {{1}}"
        for ufunc, (symbol, _) in OPERATORS.items()
        if symbol in ("+", "-", "*", "==", "!=", "<", "<=", ">", ">=", "&", "|", "^")
    },
    np.negative: "-{0}",
    np.invert: "~{0}",
    np.square: "{0} * {0}",
    np.absolute: "abs({0})",
    np.maximum: "maximum({0}, {1})",
    np.minimum: "minimum({0}, {1})",
    np.copy: "{0}",
    np.astype: "{0}",
    np.zeros_like: "{type}(0)",
    np.where: "select({0}, {1}, {2})",
    primitives.masked: "select({1}, {0}, {type}(0))",
}
_FLOATS_ONLY: dict[Any, str] = {
    **{
        getattr(np, name): f"math.{name}({{0}})"
        for name in ("sqrt", "log10", "sin", "cos", "sinh", "cosh", "isnan", "isinf")
    },
    **{
        getattr(np, name): f"{name}_{{type}}({{0}})"
        for name in ("exp", "expm1", "log", "log1p", "tanh")
    },
    np.divide: "{0} / {1}",
    np.power: "{0} ** {1}",
    np.sign: "np.sign({0})",
    primitives.logistic: "{type}(1) / ({type}(1) + exp_{type}(-{0}))",
    primitives.normal_cdf: "normal_cdf_{type}({0})",
}
_REDUCTIONS: dict[Any, tuple[str, float]] = {
    np.sum: ("add", 0.0),
    primitives.sum_of_squares: ("add", 0.0),
    np.max: ("maximum", -math.inf),
    np.min: ("minimum", math.inf),
}


def _working_dtype(value: Traced) -> np.dtype[Any]:
    """The dtype that the operands are brought to."""
    if value.dtype.kind == "b" and isinstance(value.function, np.ufunc):
        return np.result_type(
            *[x.sample() if isinstance(x, Traced) else x for x in value.arguments]
        )
    return value.dtype


def _template(value: Traced) -> str | None:
    """The value as a formula on single elements, if it is one."""
    if value.options or value.function is None:
        return None
    exponent = value.arguments[-1]
    if value.function is np.power and not isinstance(exponent, Traced) and exponent in (1, 2, 3, 4):
        return " * ".join(["{0}"] * int(exponent))
    floats = _working_dtype(value).kind == "f"
    return _ANY_DTYPE.get(value.function) or (_FLOATS_ONLY.get(value.function) if floats else None)


def _is_reduction(value: Traced) -> bool:
    plain = value.options.keys() <= {"axis", "keepdims"} and len(value.arguments) == 1
    return (
        value.function in _REDUCTIONS
        and plain
        and value.dtype.kind in "fb"
        and value.operands[0].size > 0
    )


def _type(dtype: np.dtype[Any]) -> str:
    return "boolean" if dtype.kind == "b" else dtype.name


class Loops:
    """The source of a function for each stretch, and of the Python that drives them."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.arguments = {value: f"a{i}" for i, value in enumerate(graph.arguments)}
        # Each job fills some arrays: {where it is stored: the value}.
        self.jobs = self._plan_jobs()
        self.offsets, self.size = self._plan_memory()
        self.source: list[str] = []
        self.functions: dict[str, list[Traced]] = {}  # each takes `work`, then these arguments
        self._stretch: list[str] = []
        self.driver: list[str] = []
        self.speller = Speller(dict(self.arguments))
        self.speller.names.update({value: f"t{i}" for i, value in enumerate(self.offsets)})
        self._pointers: dict[str, str] = {}
        self._count = 0
        for job in self.jobs:
            if job is self._first_write:
                self._emit_checks()
            self._emit(job)
            if len(self._stretch) > STRETCH:
                self._end_stretch()
        if self._first_write is None:
            self._emit_checks()
        self._end_stretch()

    # Which values are stored, and where

    def _plan_jobs(self) -> list[dict[Traced, Traced]]:
        graph = self.graph
        writes = [
            {w.stored_in: w for w in group if w.stored_in is not None} for group in graph.writes
        ]
        needs: defaultdict[Traced, set[int | None]] = defaultdict(set)  # None: it must be stored
        for value in (*graph.results, *graph.checks, *graph.buffers.values()):
            needs[value].add(None)
        for job in writes:
            for value in job.values():
                needs[value].add(id(job))
        jobs: list[dict[Traced, Traced]] = []
        for value in reversed(graph.values):
            if value.function is None:
                continue
            looped = _template(value) is not None
            if looped and len(needs[value]) == 1 and None not in needs[value]:
                (home,) = needs[value]  # its only user's loop computes it on the way
            else:
                jobs += [] if value.is_view else [{value: value}]
                home = id(jobs[-1]) if looped or _is_reduction(value) else None
            for operand in value.operands:
                in_step = _is_reduction(value) or operand.shape == value.shape
                needs[operand].add(home if in_step else None)
        writes = [{target: value} for target, value in graph.buffers.items()] + writes
        self._first_write = writes[0] if writes else None
        self.stored = {target for job in jobs for target in job}
        return jobs[::-1] + writes

    def _reads(self, job: dict[Traced, Traced]) -> set[Traced]:
        """The stored arrays and views that a job reads."""
        found, seen = set(), set()
        stack = [x for target, v in job.items() for x in (v.operands if v is target else [v])]
        while stack:
            value = stack.pop()
            if value in self.stored or value.is_view or value.function is None:
                found.add(value)
            elif value not in seen:
                seen.add(value)
                stack += value.operands
        return found

    def _plan_memory(self) -> tuple[dict[Traced, int], int]:
        graph = self.graph
        last_use = {_base(x): i for i, job in enumerate(self.jobs) for x in self._reads(job)}
        lasting = {*graph.results, *graph.checks}
        offsets: dict[Traced, int] = {}
        free: defaultdict[int, list[int]] = defaultdict(list)
        size = 0

        def place(value: Traced) -> None:
            nonlocal size
            room = _room(value)
            if free[room]:
                offsets[value] = free[room].pop()
            else:
                offsets[value], size = size, size + room

        for value in graph.values:
            if value.constant is not None:
                place(value)
        for i, job in enumerate(self.jobs):
            reads = self._reads(job)
            spent = [
                value
                for value in sorted({_base(x) for x in reads}, key=lambda x: x.time)
                if last_use[value] == i and value in self.stored and value not in lasting
            ]
            for target in job.keys() & self.stored:
                if reusable := [x for x in spent if _can_overwrite(target, x, reads)]:
                    offsets[target] = offsets[reusable[0]]
                    spent = [x for x in spent if x is not reusable[0]]
                else:
                    place(target)
            for value in spent:
                free[_room(value)].append(offsets[value])
        return offsets, size

    def _place(self, value: Traced) -> Place:
        base, array = _base(value), np.asarray(value.sample())
        start = array.ctypes.data - owner(array).ctypes.data if value.is_view else 0
        source = self.arguments.get(base, "work")
        pointer = f"{source}_{_type(value.dtype)}"
        self._pointers[pointer] = f"pointer({source}, {_type(value.dtype)})"
        offset = (self.offsets.get(base, 0) + start) // array.itemsize
        return Place(pointer, offset, tuple(stride // array.itemsize for stride in array.strides))

    # Code

    def _name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def _emit(self, job: dict[Traced, Traced]) -> None:
        target, value = next(iter(job.items()))
        if value is not target or _template(value):
            self._stretch += self._elementwise(job)
        elif _is_reduction(value):
            self._stretch += self._reduction(value)
        elif calls := self._small_product(value):
            self._stretch += calls
        else:
            self._end_stretch()
            spell, out = self.speller.spell, self.speller.names[value]
            if value.function is np.matmul:
                a, b = map(spell, value.arguments)
                self.driver.append(f"np.matmul({a}, {b}, out={out})")
            else:
                self.driver.append(f"{out}[...] = {self.speller.define(value)}")

    def _emit_checks(self) -> None:
        for check in self.graph.checks:
            pointer, offset, _ = self._place(check)
            self._stretch += [f"if not {pointer}[{offset}]:", "    return False"]

    def _end_stretch(self) -> None:
        if not self._stretch:
            return
        words = set(re.findall(r"\w+", " ".join(self._stretch)))
        pointers = [f"{name} = {made}" for name, made in self._pointers.items() if name in words]
        words.update(re.findall(r"\w+", " ".join(pointers)))
        name = f"stretch{len(self.functions)}"
        self.functions[name] = [x for x, argument in self.arguments.items() if argument in words]
        call = f"{name}({', '.join(['work', *[self.arguments[x] for x in self.functions[name]]])})"
        body = [*pointers, *self._stretch, "return True"]
        self.source += [f"def {call}:", *[f"    {line}" for line in body]]
        self.driver += [f"if not {call}:", "    return None"]
        self._stretch = []

    def _small_product(self, value: Traced) -> list[str] | None:
        if value.function is not np.matmul or value.dtype.kind != "f":
            return None
        a, b = value.operands
        if (a.ndim, b.ndim) != (2, 2):
            return None
        return in_tiles(a.shape[0], a.shape[1], b.shape[1], *map(self._place, (a, b, value)))

    def _nest(self, shape: Shape, places: dict[Any, Place]) -> tuple[list[Any], dict[Any, str]]:
        """The fewest loops that cover a shape, as (index, length, strides), and each element."""
        columns = [_broadcast_strides(place, key, shape) for key, place in places.items()]
        loops: list[Any] = []
        # Follow the memory order of the most arrays, so that the inner loop takes short strides.
        order = sorted(range(len(shape)), key=lambda a: -sum(abs(c[a]) > 1 for c in columns))
        for axis in order:
            length, strides = shape[axis], [column[axis] for column in columns]
            if length == 1:
                continue
            if loops and loops[-1][2] == [stride * length for stride in strides]:
                loops[-1] = (loops[-1][0], loops[-1][1] * length, strides)
            else:
                loops.append((self._name(), length, strides))
        elements = {}
        for i, (key, place) in enumerate(places.items()):
            terms = [n if s[i] == 1 else f"{n} * {s[i]}" for n, _, s in loops if s[i]]
            terms += [str(place.offset)] * (place.offset != 0 or not terms)
            elements[key] = f"{place.pointer}[{' + '.join(terms)}]"
        return loops, elements

    def _read_places(self, job: dict[Traced, Traced]) -> dict[Any, Place]:
        reads = sorted(self._reads(job), key=lambda x: x.time)
        return {x: self._place(x) for x in reads if not (x.is_number and x in self.arguments)}

    def _formula(self, value: Traced, known: dict[Any, str], lines: list[str]) -> str:
        """A variable or element that holds the value. Statements that it takes go into `lines`."""
        stack = [value]
        while stack:
            top = stack[-1]
            if top in known or top in self.arguments:
                stack.pop()
            elif missing := [x for x in top.operands if x not in known and x not in self.arguments]:
                stack += missing
            else:
                known[top] = self._name()
                lines.append(f"{known[top]} = {self._expression(top, known)}")
        return known[value]

    def _expression(self, value: Traced, known: dict[Any, str]) -> str:
        dtype, parts = _working_dtype(value), []
        condition = {np.where: 0, primitives.masked: 1}.get(value.function)
        for i, x in enumerate(value.arguments):
            if isinstance(x, Traced):
                text = known.get(x) or self.arguments[x]
                ready = i == condition or (x.dtype == dtype and dtype.kind != "b")
                parts.append(text if ready else f"{_type(dtype)}({text})")
            elif not isinstance(x, np.dtype):
                parts.append(f"{_type(dtype)}({literal(x)})")
        text = (_template(value) or "").format(*parts, type=_type(dtype))
        # Numba widens small integers, and counts with bools.
        exact = value.dtype.kind == "f" or dtype.kind == "f"
        return text if exact else f"{_type(value.dtype)}({text})"

    def _elementwise(self, job: dict[Traced, Traced]) -> list[str]:
        places = {**self._read_places(job), **{(target,): self._place(target) for target in job}}
        loops, known = self._nest(next(iter(job)).shape, places)
        body: list[str] = []
        stores = [
            f"{known[target,]} = {self._formula(v, known, body)}" for target, v in job.items()
        ]
        return list(_within(loops, body + stores))

    def _reduction(self, value: Traced) -> list[str]:
        (x,) = value.operands
        axis = value.options.get("axis")
        axes = range(x.ndim) if axis is None else [a % x.ndim for a in np.atleast_1d(axis).tolist()]
        kept = np.zeros([1 if i in axes else n for i, n in enumerate(x.shape)], np.int8)
        pointer, offset, _ = self._place(value)
        strides = tuple(0 if i in axes else s for i, s in enumerate(kept.strides))
        places = {**self._read_places({value: value}), None: Place(pointer, offset, strides)}
        loops, known = self._nest(x.shape, places)
        body: list[str] = []
        term, out = self._formula(x, known, body), known[None]
        if value.function is primitives.sum_of_squares:
            term = f"{term} * {term}"
        combine, identity = _REDUCTIONS[value.function]
        kind = _type(value.dtype)
        start = f"{kind}({literal(identity if value.dtype.kind == 'f' else identity > 0)})"

        inner: list[Any] = []  # the innermost loops that run along the sum keep it in a variable
        while loops and loops[-1][2][-1] == 0:
            inner.insert(0, loops.pop())
        lines: list[str] = []
        if any(strides[-1] == 0 for _, _, strides in loops) or not inner:
            i = self._name()
            lines += _within([(i, value.size, None)], [f"{pointer}[{i} + {offset}] = {start}"])
        if inner:
            total, wide = self._name(), "float64" if combine == "add" else kind
            body.append(f"{total} = {combine}({total}, {wide}({term}))")
            body = [f"{total} = {wide}({start})", *_within(inner, body)]
            term = f"{kind}({total})"
        body.append(f"{out} = {combine}({out}, {term})" if lines else f"{out} = {term}")
        return [*lines, *_within(loops, body)]

    def workspace(self) -> dict[str, Array]:
        """Fresh memory, as the variables that the driver uses."""
        raw = np.zeros(self.size + _ALIGNMENT, np.uint8)
        work = raw[-raw.ctypes.data % _ALIGNMENT :]
        variables = {"work": work}
        for value, offset in self.offsets.items():
            array = np.ndarray(value.shape, value.dtype, work, offset)
            if value.constant is not None:
                array[...] = value.constant
            variables[self.speller.names[value]] = array
        return variables


def _base(value: Traced) -> Traced:
    while value.is_view:
        value = value.operands[0]
    return value


def _can_overwrite(target: Traced, old: Traced, reads: set[Traced]) -> bool:
    """Whether the target's loop reads each element of `old` only where it writes that element."""
    alike = (old.shape, old.dtype) == (target.shape, target.dtype)
    through_view = any(x is not old and _base(x) is old for x in reads)
    return alike and _template(target) is not None and not through_view


def _room(value: Traced) -> int:
    return int(-(-value.size * value.dtype.itemsize // _ALIGNMENT) * _ALIGNMENT)


def _broadcast_strides(place: Place, key: Any, shape: Shape) -> Shape:
    """The place's strides along each axis of the loop, with 0 where it is stretched."""
    if not isinstance(key, Traced):
        return place.strides
    own = [0 if length == 1 else s for length, s in zip(key.shape, place.strides, strict=True)]
    return (0,) * (len(shape) - len(own)) + tuple(own)


def _within(loops: list[Any], body: list[str]) -> Iterator[str]:
    for depth, (index, length, _) in enumerate(loops):
        yield "    " * depth + f"for {index} in range({length}):"
    for line in body:
        yield "    " * len(loops) + line
