"""Freeing the batch size.

To Python, `len(x)` is a number like any other. So the model is captured at several batch sizes, and
whatever differs between the captures has to be a simple formula of the size.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from ..compiler.program import Value
from ..engine.modes import quiet
from ..engine.node import ancestors
from ..kernels import primitives as p
from ..kernels.registry import Array
from .rewrites import counted


class Irregular(Exception):
    """The captures differ in a way that no formula explains. The argument is a value from there."""


@dataclass(frozen=True)
class Formula:
    """sign · (c₀ + c₁ n + c₂ n²)^power for a batch of n: enough for n, n - 1, 1 / n or √n."""

    coefficients: tuple[float, ...]
    power: float = 1
    sign: int = 1

    @property
    def is_whole(self) -> bool:
        return self.power == 1 and all(c == round(c) for c in self.coefficients)

    def __call__(self, n: int) -> Any:
        value = self.sign * polynomial.polyval(n, self.coefficients) ** self.power
        return round(value) if self.is_whole else float(value)


def fitted(things: Sequence[Any], sizes: Sequence[int]) -> Any:
    """What was `things[i]` at `sizes[i]`, with a formula for each number in it that varies."""
    first = things[0]
    if all(repr(x) == repr(first) for x in things):
        return first
    if type(first) is slice and all(type(x) is slice for x in things):
        return slice(*fitted([(x.start, x.stop, x.step) for x in things], sizes))
    if all(type(x) is tuple and len(x) == len(first) for x in things):
        return tuple([fitted(parts, sizes) for parts in zip(*things, strict=True)])
    if all(type(x) in (int, float) and np.isfinite(x) for x in things):
        for power, degree in ((1, 1), (1, 2), (-1, 1), (-1, 2), (0.5, 1), (-0.5, 1)):
            sign = -1 if first < 0 and power != 1 else 1
            targets = (sign * np.array(things, float)) ** (1 / power)
            if not np.isfinite(targets).all():
                continue
            found, noise = polynomial.polyfit(sizes, targets, degree), 1e-10 * abs(targets).max()
            found = np.where(abs(found - found.round()) < noise, found.round(), found)
            formula = Formula(tuple(found.tolist()), power, sign)
            fits = np.allclose([formula(n) for n in sizes], things, rtol=1e-9, atol=0)
            if fits and (formula.is_whole or type(first) is not int):
                return formula
    raise Irregular


def generalized(
    inputs: Sequence[Sequence[Value]], outputs: Sequence[Sequence[Value]], sizes: Sequence[int]
) -> list[Value]:
    """One graph from the captures, each with its inputs and outputs. It has the first's inputs."""
    if len(set(map(len, outputs))) > 1:
        raise Irregular(outputs[0][0])
    ends = list(zip(*outputs, strict=True))
    merged = {twins: twins[0] for twins in zip(*inputs, strict=True)}
    stack = ends[::-1]
    while stack:  # twins are the values at one place in all the captures
        twins = stack[-1]
        if twins in merged:
            stack.pop()
        elif len({(x.primitive, x.dtype, len(x.shape), len(x.sources)) for x in twins}) > 1:
            raise Irregular(twins[0])
        elif missing := [x for x in zip(*[x.sources for x in twins]) if x not in merged]:  # noqa: B905
            stack += missing
        else:
            try:
                merged[twins] = quiet().run(_merged, twins, merged, sizes)
            except Irregular:
                raise Irregular(twins[0]) from None
    return [merged[twins] for twins in ends]


def _merged(twins: Sequence[Value], merged: dict[Any, Value], sizes: Sequence[int]) -> Value:
    first = twins[0]
    if first.primitive is None:
        return first if len(set(twins)) == 1 else _constant([x.constant for x in twins], sizes)
    operands = [
        merged[each] if each in merged else fitted(each, sizes)
        for each in zip(*[x.operands for x in twins], strict=True)
    ]
    options = {name: fitted([x.options[name] for x in twins], sizes) for name in first.options}
    return Value(first.shape, first.dtype, first.primitive, tuple(operands), options)


def _constant(arrays: list[Any], sizes: Sequence[int]) -> Value:
    """What is made from the batch size alone: repeats, as by zeros or expand, or an arange."""
    if any(x is None or not x.size for x in arrays):
        raise Irregular
    shape, dtype = fitted([x.shape for x in arrays], sizes), arrays[0].dtype
    free = [type(n) is Formula for n in shape]

    def made(primitive: Any, *operands: Any, **options: Any) -> Value:
        operands = tuple([_fixed(x) if type(x) is np.ndarray else x for x in operands])
        kind = np.dtype(np.int64) if primitive is counted else dtype
        return Value(arrays[0].shape, kind, primitive, operands, options)

    def rows(x: Array, start: int) -> Array:
        return x[(*[slice(start, start + 1) if varies else slice(None) for varies in free], ...)]

    def steps(shape: Any) -> tuple[Any, ...]:
        return tuple([n if varies else 1 for n, varies in zip(shape, free, strict=True)])

    row = rows(arrays[0], 0)
    if all(_is_close(x, row) for x in arrays):
        return made(p.broadcast, row, shape=shape)
    if dtype.kind == "b":
        raise Irregular
    if all(x.min() == x.max() for x in arrays):
        return made(p.broadcast, fitted([x.item(0) for x in arrays], sizes), shape=shape)
    if all(np.array_equal(x, counted(shape=x.shape)) for x in arrays):
        return made(p.convert, made(counted, shape=shape), dtype=dtype)
    step = rows(arrays[0], 1) - row
    if step.size and all(_is_close(x, row + step * counted(shape=steps(x.shape))) for x in arrays):
        count = made(p.convert, made(counted, shape=steps(shape)), dtype=dtype)
        return made(np.add, row, made(np.multiply, step, count))
    raise Irregular


def _fixed(array: Array) -> Value:
    return Value(array.shape, array.dtype, constant=array)


def _is_close(a: Array, b: Array) -> bool:
    """Equal rows may come out of a matrix product with different rounding."""
    if a.dtype.kind != "f":
        return bool((a == b).all())
    noise = 8 * float(np.finfo(a.dtype).eps)
    return np.allclose(a, b, noise, noise * typical_size(b), equal_nan=True)


def typical_size(x: Array) -> float:
    """That of the usual element, whatever zeros and masks of -1e9 stand beside it."""
    sizes = np.abs(x[np.isfinite(x) & (x != 0) & (np.abs(x) < 1e9)])
    return float(np.median(sizes)) if sizes.size else 0.0


def _at(thing: Any, n: int, known: Callable[[Value], Any]) -> Any:
    if type(thing) is tuple:
        return tuple([_at(part, n, known) for part in thing])
    if type(thing) is slice:
        return slice(*_at((thing.start, thing.stop, thing.step), n, known))
    return thing(n) if type(thing) is Formula else known(thing) if type(thing) is Value else thing


def evaluated(outputs: Sequence[Value], given: dict[Value, Array], n: int) -> list[Array]:
    """Run a general graph in NumPy, on a batch of n."""
    known: dict[Value, Any] = dict(given)
    for value in ancestors(outputs):
        if value.primitive is not None:
            operands = _at(value.operands, n, known.get)
            options = {name: _at(x, n, known.get) for name, x in value.options.items()}
            result = quiet().run(value.primitive, *operands, **options)
            known[value] = np.asarray(result).astype(value.dtype, copy=False)
        elif value.constant is not None:
            known[value] = value.constant
    return [known[value] for value in outputs]
