"""A program as NumPy code: what runs without Numba, and what `step.source()` prints."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from ...kernels import primitives as p
from ..program import Block, Program, Value

# How tightly each kind of expression binds, as in Python.
COMPARISON, UNARY, POWER, ATOM = 0, 6, 7, 8
OPERATORS: dict[Any, tuple[str, int]] = {
    **{np.equal: ("==", 0), np.not_equal: ("!=", 0), np.less: ("<", 0), np.greater: (">", 0)},
    **{np.less_equal: ("<=", 0), np.greater_equal: (">=", 0)},
    **{np.bitwise_or: ("|", 1), np.bitwise_xor: ("^", 2), np.bitwise_and: ("&", 3)},
    **{np.add: ("+", 4), np.subtract: ("-", 4), np.multiply: ("*", 5), np.divide: ("/", 5)},
    **{np.floor_divide: ("//", 5), np.remainder: ("%", 5), np.matmul: ("@", 5)},
    **{np.negative: ("-", UNARY), np.invert: ("~", UNARY), np.power: ("**", POWER)},
}

Text = tuple[str, int]


class Speller:
    """Spells values as expressions. Those with a name are spelled by it."""

    def __init__(self, names: dict[Value, str]) -> None:
        self.names = names
        self.namespace: dict[str, Any] = {"np": np}  # what the expressions refer to

    def spell(self, thing: Any, binding: int = COMPARISON) -> str:
        if type(thing) is Value and thing not in self.names:
            text, its_binding = self.define(thing)
        else:
            text = self.names[thing] if type(thing) is Value else literal(thing)
            its_binding = UNARY if text[0] == "-" else ATOM
        return text if its_binding >= binding else f"({text})"

    def define(self, value: Value) -> Text:
        """The expression for a value, even if it has a name."""
        primitive: Any = value.primitive
        operands = value.operands
        if primitive in OPERATORS:
            symbol, binding = OPERATORS[primitive]
            if len(operands) == 1:
                return symbol + self.spell(operands[0], UNARY), UNARY
            left = self.spell(operands[0], binding + (binding in (COMPARISON, POWER)))
            return f"{left} {symbol} {self.spell(operands[1], binding + 1)}", binding
        if vars(np).get(name := getattr(primitive, "__name__", ""), 0) is primitive:
            return f"np.{name}({', '.join(map(self.spell, operands))})", ATOM
        return self.call(value)

    def call(self, value: Value) -> Text:
        """Whatever is no operator or ufunc."""
        name = f"known{len(self.namespace)}"
        if value.primitive is None:
            self.namespace[name] = value.constant
            return name, ATOM
        self.namespace[name] = getattr(value.primitive, "__wrapped__", value.primitive)
        options = [f"{key}={literal(option)}" for key, option in value.options.items()]
        return f"{name}({', '.join([*map(self.spell, value.operands), *options])})", ATOM


def literal(thing: Any) -> str:
    if isinstance(thing, float) and not math.isfinite(thing):
        return "np.nan" if math.isnan(thing) else "-" * (thing < 0) + "np.inf"
    return f"np.{thing.name}" if isinstance(thing, np.dtype) else repr(thing)


def worth_a_line(program: Program, wanted: Collection[Value] = ()) -> list[Value]:
    """The values that get a statement of their own. The rest are written where they are used."""
    uses = Counter(source for value in program.values() for source in value.sources)
    marked = {*program.lasting(), *wanted, *[x for b in program.update for _, x in b.writes[1:]]}
    depth, lines = Counter[Value](), []
    for block in program.blocks:
        within = Counter(source for x in block.values for source in x.sources)
        for value in block.values:
            depth[value] = 1 + max((depth[source] for source in value.sources), default=0)
            is_cheap = value.primitive is p.transpose or value.is_number
            shared = uses[value] > 1 or uses[value] > within[value]
            if value in marked or (shared and not is_cheap) or depth[value] > 8:
                lines.append(value)
                depth[value] = 0
    return lines


def statements(block: Block, speller: Speller) -> Iterator[tuple[Value | None, str]]:
    """The lines of one block. A value gets a line if it has a name."""
    names = speller.names
    for value in block.values:
        if value in names:
            yield value, f"{names[value]} = {speller.define(value)[0]}"
    if block.check is not None:
        yield None, f"if not {speller.spell(block.check, ATOM)}:"
        yield None, "    return None  # a value is out of range, so nothing is changed"
    for target, value in block.writes:  # the first is the only one that may read the targets
        is_step = value not in names and value.primitive in (np.add, np.subtract, np.multiply)
        if is_step and value.operands[0] is target:
            symbol = OPERATORS[value.primitive][0]
            yield target, f"{names[target]} {symbol}= {speller.spell(value.operands[1])}"
        else:
            yield target, f"{names[target]}[...] = {speller.spell(value)}"


def build(program: Program) -> Callable[..., Any]:
    """A function from the program's arguments to its outputs and gradients."""
    named = [*program.arguments, *worth_a_line(program)]
    speller = Speller({value: f"v{i}" for i, value in enumerate(named)})
    body = [line for block in program.blocks for _, line in statements(block, speller)]
    results = [
        f"np.asarray({speller.spell(x)}, order='C')" for x in program.outputs + program.gradients
    ]
    header = f"def step({', '.join(map(speller.spell, program.arguments))}):"
    exec("\n    ".join([header, *body, f"return [{', '.join(results)}]"]), speller.namespace)
    return speller.namespace["step"]  # type: ignore[no-any-return]
