"""A graph as NumPy code. This is both what `step.source()` prints and what runs without Numba."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..kernels import primitives
from .graph import Graph
from .traced import OPERATORS, Traced

# How tightly each kind of expression binds, as in Python.
_COMPARISON, _UNARY, _POWER, _ATOM = 0, 6, 7, 8
_BINDING = {
    "|": 1,
    "^": 2,
    "&": 3,
    "+": 4,
    "-": 4,
    "*": 5,
    "/": 5,
    "//": 5,
    "%": 5,
    "@": 5,
    "**": 7,
}
_METHODS = (np.sum, np.max, np.min, np.reshape, np.transpose, np.astype, np.copy)

Text = tuple[str, int]


class Speller:
    """Spells traced values as expressions. Those with a name are spelled by it."""

    def __init__(self, names: dict[Traced, str], plain: bool = False) -> None:
        self.names = names
        self.plain = plain  # NumPy alone, without the package's quicker primitives
        self.namespace: dict[str, Any] = {"np": np}  # what the expressions refer to

    def spell(self, thing: Any, binding: int = _COMPARISON) -> str:
        text, its_binding = self._text(thing)
        return text if its_binding >= binding else f"({text})"

    def define(self, value: Traced) -> str:
        """The expression for a value, even if it has a name."""
        return self._call(value)[0]

    def _text(self, thing: Any) -> Text:
        if isinstance(thing, Traced):
            if thing in self.names:
                return self.names[thing], _UNARY if self.names[thing][0] == "-" else _ATOM
            return self._call(thing)
        if isinstance(thing, tuple | list):
            parts = ", ".join(map(self.spell, thing))
            if isinstance(thing, list):
                return f"[{parts}]", _ATOM
            return f"({parts}{',' * (len(thing) == 1)})", _ATOM
        text = f"np.{thing.name}" if isinstance(thing, np.dtype) else literal(thing)
        return text, _UNARY if text[0] == "-" else _ATOM

    def _call(self, value: Traced) -> Text:
        function, arguments = value.function, value.arguments
        if function is None:
            return self._constant(value.constant), _ATOM
        if function in OPERATORS and not value.options:
            symbol = OPERATORS[function][0]
            if len(arguments) == 1:
                return symbol + self.spell(arguments[0], _UNARY), _UNARY
            binding = _BINDING.get(symbol, _COMPARISON)
            left = self.spell(arguments[0], binding + (binding in (_COMPARISON, _POWER)))
            return f"{left} {symbol} {self.spell(arguments[1], binding + 1)}", binding
        if function is operator.getitem:
            return f"{self.spell(arguments[0], _ATOM)}[{self._key(arguments[1])}]", _ATOM
        if function is np.transpose and arguments[1] == (1, 0):
            return f"{self.spell(arguments[0], _ATOM)}.T", _ATOM
        if self.plain and function in _IN_PLAIN_NUMPY:
            return _IN_PLAIN_NUMPY[function](self, *arguments)

        name = f"np.{function.__name__}"
        if function in _METHODS:
            name, arguments = (
                f"{self.spell(arguments[0], _ATOM)}.{function.__name__}",
                arguments[1:],
            )
        elif getattr(np, function.__name__, None) is not function:
            name = function.__name__
            self.namespace[name] = function
        options = {k: v for k, v in value.options.items() if (k, v) not in _DEFAULTS}
        parts = [*map(self.spell, arguments), *[f"{k}={self.spell(v)}" for k, v in options.items()]]
        text = f"{name}({', '.join(parts)})"
        lazy = function is primitives.scattered and not self.plain
        return f"np.asarray({text})" if lazy else text, _ATOM

    def _key(self, key: Any) -> str:
        parts = []
        for part in key if isinstance(key, tuple) else (key,):
            if isinstance(part, slice):
                ends = (part.start, part.stop, part.step)[: 2 + (part.step is not None)]
                parts.append(":".join("" if end is None else str(end) for end in ends))
            else:
                parts.append(self.spell(part))
        return ", ".join(parts) or "()"

    def _constant(self, array: np.ndarray[Any, Any]) -> str:
        if not self.plain:
            name = f"constant_{len(self.namespace)}"
            self.namespace[name] = array
            return name
        counting = array.dtype == np.int64 and array.ndim in (1, 2) and len(array) == array.size
        if counting and np.array_equal(array.reshape(-1), np.arange(array.size)):
            return f"np.arange({array.size})" + "[:, None]" * (array.ndim - 1)
        return array_literal(array)


_DEFAULTS = (("axis", None), ("keepdims", False))
_IN_PLAIN_NUMPY: dict[Any, Callable[..., Text]] = {
    primitives.masked: lambda s, x, keep: (f"np.where({s.spell(keep)}, {s.spell(x)}, 0)", _ATOM),
    primitives.logistic: lambda s, x: (f"1 / (1 + np.exp(-{s.spell(x, _UNARY)}))", 5),
    primitives.sum_of_squares: lambda s, x: (f"np.square({s.spell(x)}).sum()", _ATOM),
}


def literal(thing: Any) -> str:
    if isinstance(thing, float) and not math.isfinite(thing):
        return "np.nan" if math.isnan(thing) else "-" * (thing < 0) + "np.inf"
    return "..." if thing is ... else repr(thing)


def array_literal(array: Any) -> str:
    """An expression for exactly this array."""
    if array.size == 0:
        return f"np.zeros({array.shape}, np.{array.dtype.name})"
    spell = {"all": lambda x: str(x) if np.isfinite(x) else literal(float(x))}
    text = np.array2string(array, 96, separator=", ", threshold=array.size, formatter=spell)  # type: ignore[arg-type]
    if array.ndim == 0:
        return f"np.{array.dtype.name}({text})"
    return f"np.array({text}, np.{array.dtype.name})".replace("\n", "\n    ")


def worth_a_line(graph: Graph) -> list[Traced]:
    """The values that get a statement of their own. The rest are written where they are used."""
    uses = Counter(operand for value in graph.values for operand in value.operands)
    marked = {
        *graph.results,
        *graph.raw_grads.values(),
        *graph.buffers.values(),
        *graph.node_grads.values(),
        *[operation.value for operation in graph.operations],
    } - set(graph.checks)
    arguments, depth, lines = set(graph.arguments), Counter[Traced](), []
    for value in graph.values:
        if value in arguments:
            continue
        depth[value] = 1 + max((depth[operand] for operand in value.operands), default=0)
        shared = uses[value] > 1 and value.function is not np.transpose and not value.is_number
        if (
            value in marked
            or shared
            or value.hint
            or value.stored_in is not None
            or depth[value] > 8
        ):
            lines.append(value)
            depth[value] = 0
    return lines


def statements(graph: Graph, speller: Speller) -> Iterator[tuple[Traced | None, str]]:
    """The body of the step. Every value that is worth a line must have a name."""
    lines, names = worth_a_line(graph), speller.names
    for value in lines:
        if value.time < graph.writes_began:
            yield value, f"{names[value]} = {speller.define(value)}"
    for check in graph.checks:
        yield None, f"if not {speller.spell(check, _ATOM)}:"
        yield None, "    return None  # a value is out of the loss's range, so nothing is changed"
    for target, value in graph.buffers.items():
        yield None, f"{names[target]}[...] = {names[value]}"
    for value in lines:
        if value.time < graph.writes_began:
            continue
        if value.stored_in is None:
            yield value, f"{names[value]} = {speller.define(value)}"
            continue
        name = names[value] = names[value.stored_in]
        if value.function in OPERATORS and speller.spell(value.arguments[0]) == name:
            symbol = OPERATORS[value.function][0]
            yield value, f"{name} {symbol}= {speller.spell(value.arguments[1])}"
        else:
            yield value, f"{name}[...] = {speller.define(value)}"


def build(graph: Graph) -> Callable[..., Any]:
    """A function from the graph's arguments to its results."""
    named = [*graph.arguments, *worth_a_line(graph)]
    speller = Speller({value: f"v{i}" for i, value in enumerate(named)})
    body = [line for _, line in statements(graph, speller)]
    results = ", ".join(f"np.asarray({speller.spell(x)}, order='C')" for x in graph.results)
    header = f"def step({', '.join(map(speller.spell, graph.arguments))}):"
    exec("\n    ".join([header, *body, f"return [{results}]"]), speller.namespace)
    return speller.namespace["step"]  # type: ignore[no-any-return]
