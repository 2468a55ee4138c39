"""A schedule as loops for Numba.

Large matrix products, and whatever has no loop here, are left to NumPy between stretches of native
code.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...engine.memory import owner
from ...kernels import primitives as p
from ...kernels.registry import Array, Shape
from ..program import Program, Value
from .formulas import expression, template, type_name
from .numpy_code import Speller, literal
from .products import Place, in_tiles
from .schedule import ALIGNMENT, Job, Schedule, is_reduction

STRETCH = 150  # lines: Numba's time grows with the square of a function's length
LONG_SUM = 256  # terms: a float32 total of more would lose digits

Loop = tuple[str, int, list[int]]  # an index, its length, and each array's stride along it


class Loops:
    """The source of a function for each stretch, and of the Python that drives them."""

    def __init__(self, program: Program) -> None:
        self.schedule = Schedule(program)
        self.arguments = {value: f"a{i}" for i, value in enumerate(program.arguments)}
        self.speller = Speller(dict(self.arguments))
        self.speller.names.update({value: f"t{i}" for i, value in enumerate(self.schedule.offsets)})
        self.source: list[str] = []
        self.functions: dict[str, list[Value]] = {}  # each takes `work`, then these arguments
        self.driver: list[str] = []
        self._spare = 0  # bytes at the end of the workspace, for wide sums
        self._stretch: list[str] = []
        self._pointers: dict[str, str] = {}  # those of the stretch,
        self._used: dict[Value, None] = {}  # and its arguments
        self._count = 0
        for job in self.schedule.jobs:
            self._emit(job)
            if len(self._stretch) > STRETCH:
                self._end_stretch()
        self._end_stretch()

    def _name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def _pointer(self, source: str, dtype: np.dtype[Any]) -> str:
        pointer = f"{source}_{type_name(dtype)}"
        self._pointers[pointer] = f"pointer({source}, {type_name(dtype)})"
        return pointer

    def _place(self, value: Value, part: p.Key | None = None) -> Place:
        """Where the value is, or the part of it that a key selects."""
        base, array = value.base, np.asarray(value.sample())
        array = array if part is None else array[part]
        if base in self.arguments:
            self._used[base] = None
        start = array.ctypes.data - owner(array).ctypes.data + self.schedule.offsets.get(base, 0)
        pointer = self._pointer(self.arguments.get(base, "work"), value.dtype)
        strides = [
            0 if n == 1 else s // array.itemsize
            for n, s in zip(array.shape, array.strides, strict=True)
        ]
        return Place(pointer, start // array.itemsize, tuple(strides))

    def _emit(self, job: Job) -> None:
        if job.check is not None:
            pointer, offset, _ = self._place(job.check)
            self._stretch += [f"if not {pointer}[{offset}]:", "    return False"]
            return
        target, value = next(iter(job.fills.items()))
        if value is not target or template(value):
            self._stretch += self._elementwise(job)
        elif is_reduction(value):
            self._stretch += self._reduction(job, value)
        elif lines := self._small_product(value) or self._pieces(value):
            self._stretch += lines
        else:
            self._end_stretch()
            spell, out = self.speller.spell, self.speller.names[value]
            if value.primitive is np.matmul:
                self.driver.append(f"np.matmul({', '.join(map(spell, value.operands))}, out={out})")
            else:
                self.driver.append(f"{out}[...] = {self.speller.define(value)[0]}")

    def _end_stretch(self) -> None:
        if self._stretch:
            name = f"stretch{len(self.functions)}"
            self.functions[name] = list(self._used)
            call = f"{name}({', '.join(['work', *[self.arguments[x] for x in self._used]])})"
            pointers = [f"{name} = {made}" for name, made in self._pointers.items()]
            self.source += [
                f"def {call}:",
                *_within([], [*pointers, *self._stretch, "return True"], 1),
            ]
            self.driver += [f"if not {call}:", "    return None"]
        self._stretch, self._pointers, self._used = [], {}, {}

    def _small_product(self, value: Value) -> list[str] | None:
        if value.primitive is not np.matmul or value.dtype.kind != "f":
            return None
        a, b = value.sources
        if (len(a.shape), len(b.shape), a.dtype) != (2, 2, b.dtype):
            return None
        return in_tiles(a.shape[0], a.shape[1], b.shape[1], *map(self._place, (a, b, value)))

    def _pieces(self, value: Value) -> list[str] | None:
        """concatenate, or scattered with slices: each copies sources into parts of its result."""
        lines, keys = [], []
        if value.primitive is p.concatenate:
            start, axis = 0, value.options["axis"]
            for piece in value.sources:
                keys.append(
                    (*[slice(None)] * axis, slice(start, start := start + piece.shape[axis]))
                )
        elif value.primitive is p.scattered and len(value.operands) == 1:
            keys, lines = [value.options["key"]], self._fill(self._place(value), value.size, "0")
        if len(keys) > 16 or any(x.dtype != value.dtype or not x.size for x in value.sources):
            return None
        for key, piece in zip(keys, value.sources, strict=False):
            places = {piece: self._place(piece), None: self._place(value, key)}
            loops, known = self._nest(value.sample()[key].shape, places)
            lines += _within(loops, [f"{known[None]} = {known[piece]}"])
        return lines

    def _fill(self, place: Place, size: int, text: str) -> list[str]:
        """Set each element `i` of a stored array."""
        return list(_within([("i", size, [])], [f"{place.pointer}[i + {place.offset}] = {text}"]))

    def _nest(self, shape: Shape, places: dict[Any, Place]) -> tuple[list[Loop], dict[Any, str]]:
        """The fewest loops that cover a shape, and the element of each place within them."""
        columns = [(0,) * (len(shape) - len(x.strides)) + x.strides for x in places.values()]
        loops: list[Loop] = []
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

    def _nest_for(
        self, job: Job, shape: Shape, targets: dict[Any, Place]
    ) -> tuple[list[Loop], Any]:
        numbers = {x: self.arguments[x] for x in job.reads if x.is_number and x in self.arguments}
        self._used.update(dict.fromkeys(numbers))
        places = {x: self._place(x) for x in job.reads if x not in numbers}
        loops, known = self._nest(shape, places | targets)
        return loops, known | numbers

    def _formula(self, value: Value, known: dict[Any, str], lines: list[str]) -> str:
        """A variable or element that holds the value. Statements that it takes go into `lines`."""
        stack = [value]
        while stack:
            top = stack[-1]
            if top in known:
                stack.pop()
            elif missing := [x for x in top.sources if x not in known]:
                stack += missing
            else:
                lines.append(f"{(name := self._name())} = {expression(top, known)}")
                known[top] = name
        return known[value]

    def _elementwise(self, job: Job) -> list[str]:
        targets = {(target,): self._place(target) for target in job.fills}
        loops, known = self._nest_for(job, next(iter(job.fills)).shape, targets)
        body: list[str] = []
        stores = [f"{known[x,]} = {self._formula(v, known, body)}" for x, v in job.fills.items()]
        return list(_within(loops, body + stores))

    def _reduction(self, job: Job, value: Value) -> list[str]:
        (x,), axes, kind = value.sources, value.options["axes"], type_name(value.dtype)
        combine, start = "add", 0.0
        if value.primitive is p.extreme:
            combine, start = (
                ("minimum", math.inf) if value.options["lowest"] else ("maximum", -math.inf)
            )
        wide = "float64" if combine == "add" else kind
        first = literal(start if value.dtype.kind == "f" else start > 0)
        result = out = self._place(value)
        kept = np.zeros([1 if i in axes else n for i, n in enumerate(x.shape)], np.int8)
        if (
            kind != wide
            and value.size > 1
            and math.prod([x.shape[a] for a in axes if a < len(x.shape) - 1]) > LONG_SUM
        ):
            out, kind = (
                Place(self._pointer("work", np.dtype(wide)), self.schedule.size // 8, ()),
                wide,
            )
            self._spare = max(self._spare, 8 * value.size)
        strides = tuple(0 if i in axes else s for i, s in enumerate(kept.strides))
        loops, known = self._nest_for(job, x.shape, {None: out._replace(strides=strides)})
        body: list[str] = []
        term = f"{kind}({self._formula(x, known, body)})"

        inner: list[Loop] = []  # the innermost loops that run along the sum keep it in a variable
        while loops and loops[-1][2][-1] == 0:
            inner.insert(0, loops.pop())
        in_passes = any(strides[-1] == 0 for _, _, strides in loops) or not inner
        if inner:
            total = self._name()
            body.append(f"{total} = {combine}({total}, {wide}({term}))")
            body, term = [f"{total} = {wide}({first})", *_within(inner, body)], f"{kind}({total})"
        body.append(
            f"{known[None]} = " + (f"{combine}({known[None]}, {term})" if in_passes else term)
        )
        lines = self._fill(out, value.size, f"{kind}({first})") if in_passes else []
        lines += _within(loops, body)
        if out is not result:
            lines += self._fill(result, value.size, f"{out.pointer}[i + {out.offset}]")
        return lines

    def workspace(self) -> dict[str, Array]:
        """Fresh memory, as the variables that the driver uses."""
        raw = np.zeros(self.schedule.size + self._spare + ALIGNMENT, np.uint8)
        work = raw[-raw.ctypes.data % ALIGNMENT :]
        variables: dict[str, Array] = {"work": work}
        for value, offset in self.schedule.offsets.items():
            array = np.ndarray(value.shape, value.dtype, work, offset)
            if value.constant is not None:
                array[...] = value.constant
            variables[self.speller.names[value]] = array
        return variables


def _within(loops: list[Loop], body: list[str], indent: int = 0) -> Iterator[str]:
    for depth, (index, length, _) in enumerate(loops):
        yield "    " * depth + f"for {index} in range({length}):"
    for line in body:
        yield "    " * (len(loops) + indent) + line
