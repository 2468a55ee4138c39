"""The compiler's one intermediate form. Nothing here changes once it is made."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..engine.node import ancestors, tick
from ..kernels.primitives import Primitive
from ..kernels.registry import Array, Shape


@dataclass(frozen=True, eq=False)
class Value:
    """primitive(*operands, **options); or with no primitive, an argument or a constant."""

    shape: Shape
    dtype: np.dtype[Any]
    primitive: Primitive | None = None
    operands: tuple[Any, ...] = ()  # values and Python numbers
    options: dict[str, Any] = field(default_factory=dict)
    is_number: bool = False  # a Python number, which gives way to the dtype of any array
    view: Array | None = None  # for a view: an array with its offset and strides
    constant: Array | None = None
    time: int = field(default_factory=tick)  # operands are always older

    @cached_property
    def sources(self) -> list["Value"]:
        return [x for x in self.operands if type(x) is Value]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def base(self) -> "Value":
        """The value whose memory this one uses."""
        return self if self.view is None else self.sources[0].base

    def sample(self) -> Any:
        """Something of the same shape, dtype and layout, for NumPy to work out a result's."""
        if self.is_number:
            return self.dtype.type(1).item()
        if self.constant is not None and self.dtype.kind == "b":  # as an index, it sets a shape
            return self.constant
        return np.zeros(self.shape, self.dtype) if self.view is None else self.view


class Block(NamedTuple):
    """The work of one operation, one rule, or one parameter's update."""

    source: Any  # what it is the work of
    results: Sequence[Value] = ()
    check: Value | None = None  # if this is false, the step stops with nothing changed
    writes: Sequence[tuple[Value, Value]] = ()  # an argument and its new value, all at once
    values: Sequence[Value] = ()  # all that it computes, in order; `Program.of` fills this in


@dataclass(frozen=True)
class Program:
    """Everything that one step computes. Only the update phase writes."""

    arguments: tuple[Value, ...]
    forward: tuple[Block, ...]
    backward: tuple[Block, ...]
    update: tuple[Block, ...]
    outputs: tuple[Value, ...]  # the loss, then whatever else the loss function kept
    gradients: tuple[Value, ...]

    @staticmethod
    def of(
        arguments: Sequence[Value],
        phases: Sequence[Sequence[Block]],
        outputs: Sequence[Value],
        gradients: Sequence[Value],
    ) -> "Program":
        """Drop what nothing needs, and give each value to the first block that needs it."""
        blocks = [block for phase in phases for block in phase]
        effects = [[b.check] * (b.check is not None) + [x for _, x in b.writes] for b in blocks]
        needed: list[Any] = ancestors([*outputs, *gradients, *[x for e in effects for x in e]])
        home: dict[Any, int] = {}
        for i, block in reversed(list(enumerate(blocks))):
            home.update(dict.fromkeys([*block.results, *effects[i]], i))
        for value in reversed(needed):
            for source in value.sources:
                home[source] = min(home.get(source, len(blocks)), home[value])
        contents: list[list[Value]] = [[] for _ in blocks]
        for value in needed:
            if value.primitive is not None or value.constant is not None:
                contents[home[value]].append(value)
        filled = iter([b._replace(values=tuple(v)) for b, v in zip(blocks, contents, strict=True)])
        forward, backward, update = [tuple([next(filled) for _ in phase]) for phase in phases]
        return Program(tuple(arguments), forward, backward, update, (*outputs,), (*gradients,))

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (*self.forward, *self.backward, *self.update)

    def values(self) -> Iterator[Value]:
        return (value for block in self.blocks for value in block.values)

    def lasting(self) -> set[Value]:
        """What is read after the writes have begun, and so must be stored before them."""
        early = {x for block in (*self.forward, *self.backward) for x in block.values}
        written = {x for block in self.update for _, x in block.writes} & early
        return {*self.outputs, *self.gradients, *written}
