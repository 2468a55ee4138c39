"""Traced: an array that has no values, and writes down the primitives that would make them."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ...engine.box import TRACED, Box, Options
from ...engine.memory import owner
from ...engine.modes import quiet
from ...kernels import primitives as p
from ..program import Value

_ON_NUMBERS: dict[Any, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.negative: operator.neg,
    np.power: operator.pow,
}
_KEEP_NUMBERS: set[Any] = {
    np.divide,
    np.floor_divide,
    np.remainder,
    np.equal,
    np.not_equal,
    np.less,
}
_KEEP_NUMBERS |= {np.less_equal, np.greater, np.greater_equal, np.bitwise_and, np.bitwise_or}
_MAY_VIEW = (p.reshape, p.transpose, p.broadcast, p.select)


class Untraceable(TypeError):
    """Something needed the values of a traced array."""


class Tape:
    """The values written down so far. A call that is made twice gives the same value twice."""

    def __init__(self) -> None:
        self.values: dict[Hashable, Value] = {}

    def argument(self, name: Hashable, like: Any) -> "Traced":
        shape, dtype, is_number = np.shape(like), np.result_type(like), not hasattr(like, "shape")
        key = name, shape, dtype, is_number
        return Traced(self.values.setdefault(key, Value(shape, dtype, is_number=is_number)), self)

    def value_of(self, x: Any) -> Any:
        """A plain array becomes a constant. A number stays a number."""
        if not isinstance(x, np.ndarray | np.generic):
            return x.value if type(x) is Traced else x
        array = np.array(x, order="C")
        made = Value(array.shape, array.dtype, constant=array)
        return self.values.setdefault((array.shape, array.dtype, array.tobytes()), made)

    def call(self, primitive: p.Primitive, operands: tuple[Any, ...], options: Options) -> Value:
        key = primitive, repr(options), *[x if type(x) is Value else repr(x) for x in operands]
        if key not in self.values:
            simpler = self._simpler(primitive, operands, options)
            self.values[key] = simpler or made_by(primitive, operands, options)
        return self.values[key]

    def _simpler(self, primitive: Any, operands: tuple[Any, ...], options: Options) -> Value | None:
        x = operands[0]
        if primitive in (np.multiply, np.divide, np.power):
            for a, b in [operands, operands[::-1]][: 1 + (primitive is np.multiply)]:
                if type(a) is Value and a.dtype.kind == "f" and _is_one(b, a):
                    return a
        if primitive in (np.add, np.multiply) and type(x) is type(operands[1]) is Value:
            return self.values.get((primitive, repr(options), *operands[::-1]))
        if primitive is p.transpose and x.primitive is p.transpose:
            axes = tuple([x.options["axes"][axis] for axis in options["axes"]])
            return Traced(x.sources[0], self).transpose(axes).value  # type: ignore[attr-defined, no-any-return]
        if primitive is p.reshape and made_by(primitive, operands, options).view is None:
            return self.call(primitive, (copy_of(x),), options) if x.size else None
        return None


def _is_one(x: Any, beside: Value) -> bool:
    if type(x) is not Value:
        return bool(x == 1)
    fits = x.dtype == beside.dtype and x.shape in ((), beside.shape) and not beside.is_number
    return fits and x.base.constant is not None and bool((x.base.constant == 1).all())


def made_by(primitive: p.Primitive, operands: tuple[Any, ...], options: Options) -> Value:
    """The result's shape and dtype come from making the call on zeros."""
    samples = [x.sample() if type(x) is Value else x for x in operands]
    if primitive is p.routine:  # zeros would be singular
        samples[0] = samples[0] + np.eye(*samples[0].shape[-2:], dtype=samples[0].dtype)
    on_numbers = not any(hasattr(x, "shape") for x in samples)
    if on_numbers and (primitive in _ON_NUMBERS or primitive in _KEEP_NUMBERS):
        dtype = np.result_type(quiet().run(_ON_NUMBERS.get(primitive, primitive), *samples))
        return Value((), dtype, primitive, operands, options, is_number=True)
    result = quiet().run(primitive, *samples, **options)
    is_view = primitive in _MAY_VIEW and owner(result) is owner(samples[0])
    view = result if is_view else None
    return Value(result.shape, result.dtype, primitive, operands, options, view=view)


def copy_of(x: Value) -> Value:
    """The value in memory that is nobody else's."""
    return made_by(p.convert, (x,), {"dtype": x.dtype})


class Traced(Box):
    rank = (TRACED, 0)
    value: Value
    is_nonzero = False  # if that is known, a formula may branch on it

    def __init__(self, value: Value, tape: Tape) -> None:
        self.value, self.tape, self.shape, self.dtype = value, tape, value.shape, value.dtype

    def process(self, primitive: p.Primitive, operands: Sequence[Any], options: Options) -> Any:
        indices = operands[len(operands) - options.get("key", ()).count(p.ARRAY) :]
        if any(type(x) is Traced and x.dtype.kind == "b" for x in indices):
            raise Untraceable("it indexes with a mask, so that a shape depends on values")
        values = tuple(map(self.tape.value_of, operands))
        return Traced(self.tape.call(primitive, values, options), self.tape)

    def __bool__(self) -> bool:
        if not self.is_nonzero:
            raise Untraceable("a kernel branches on values")
        return True

    @property
    def flags(self) -> Any:
        return self.value.sample().flags
