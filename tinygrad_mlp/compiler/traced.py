"""Traced: an array that has no values, and instead remembers the NumPy call that would make it."""

import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..engine.memory import owner
from ..engine.modes import quiet
from ..kernels import primitives, shortcuts
from ..kernels.registry import Array, Shape

OPERATORS: dict[Any, tuple[str, Callable[..., Any]]] = {
    np.add: ("+", operator.add),
    np.subtract: ("-", operator.sub),
    np.multiply: ("*", operator.mul),
    np.divide: ("/", operator.truediv),
    np.floor_divide: ("//", operator.floordiv),
    np.remainder: ("%", operator.mod),
    np.power: ("**", operator.pow),
    np.matmul: ("@", operator.matmul),
    np.equal: ("==", operator.eq),
    np.not_equal: ("!=", operator.ne),
    np.less: ("<", operator.lt),
    np.less_equal: ("<=", operator.le),
    np.greater: (">", operator.gt),
    np.greater_equal: (">=", operator.ge),
    np.bitwise_and: ("&", operator.and_),
    np.bitwise_or: ("|", operator.or_),
    np.bitwise_xor: ("^", operator.xor),
    np.negative: ("-", operator.neg),
    np.invert: ("~", operator.invert),
}
REDUCTIONS = {np.add: np.sum, np.maximum: np.max, np.minimum: np.min}
_MAY_VIEW = (np.reshape, np.transpose, np.broadcast_to, operator.getitem)

tick = itertools.count().__next__


class Untraceable(TypeError):
    """Something needed the values of a traced array."""


class Traced(NDArrayOperatorsMixin):
    """function(*arguments, **options); or with no function, an input or a constant."""

    def __init__(
        self,
        sample: Array,
        function: Any = None,
        arguments: tuple[Any, ...] = (),
        options: dict[str, Any] | None = None,
    ) -> None:
        self.function, self.arguments, self.options = function, arguments, options or {}
        self.operands = list(_traced_in(arguments))
        # A Python number gives way to the dtype of any array that it meets.
        self.is_number = type(sample) in (bool, int, float)
        self.shape: Shape = np.shape(sample)
        self.dtype = np.asarray(sample).dtype
        self.ndim, self.size = len(self.shape), int(np.size(sample))
        self.is_view = False
        self.is_nonzero = False  # if that is known, a formula may branch on it
        self.constant: Array = None
        self.time = tick()
        self.hint: str | None = None  # the variable that held it in a kernel or formula
        self.stored_in: Traced | None = None  # the input that it overwrites
        self.writes: list[Traced] | None = None  # for an input that may be overwritten
        self._sample = sample if self.is_number else None

    def sample(self) -> Array:
        """Something of the same shape, dtype and layout, for NumPy to work out a result's."""
        return np.zeros(self.shape, self.dtype) if self._sample is None else self._sample

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> "Traced":
        (out,) = options.pop("out", (None,))
        if method == "reduce" and ufunc in REDUCTIONS:
            return trace(REDUCTIONS[ufunc], self, **{"axis": 0, **options})
        if method != "__call__":
            raise Untraceable(f"np.{ufunc.__name__}.{method} cannot be traced")
        if ufunc in (np.multiply, np.divide) and type(inputs[1]) is int and inputs[1] == 1:
            return self
        result = trace(ufunc, *inputs, **options)
        if isinstance(out, Traced):
            result = result.astype(out.dtype, copy=False)
            out.hint = None  # the variable has moved on
            target = out if out.stored_in is None else out.stored_in
            if target.writes is not None:
                result.stored_in = target
                target.writes.append(result)
        return result

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> "Traced":
        return trace(function, *arguments, **options)

    def _no_values(self, *arguments: Any, **options: Any) -> NoReturn:
        raise Untraceable("a kernel branches on values, or writes them into a plain array")

    def __bool__(self) -> bool:
        return self.is_nonzero or self._no_values()

    __array__ = __int__ = __float__ = __index__ = __setitem__ = _no_values
    __hash__ = object.__hash__

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> "Traced":
        if any(index.dtype.kind == "b" for index in _traced_in(key)):
            raise Untraceable("it indexes with a mask, so that a shape depends on values")
        return trace(operator.getitem, self, key)

    @property
    def T(self) -> "Traced":
        return self.transpose(range(self.ndim)[::-1])

    @property
    def mT(self) -> "Traced":
        return self.transpose([*range(self.ndim - 2), self.ndim - 1, self.ndim - 2])

    def transpose(self, axes: Iterable[int]) -> "Traced":
        axes = tuple(axes)
        return self if axes == tuple(range(self.ndim)) else trace(np.transpose, self, axes)

    def reshape(self, *shape: Any) -> "Traced":
        sizes = shape[0] if len(shape) == 1 else shape
        result = trace(np.reshape, self, tuple(sizes) if isinstance(sizes, Iterable) else (sizes,))
        if result.shape == self.shape:
            return self
        return result if result.is_view else trace(np.reshape, self.copy(), result.shape)

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        if dtype == self.dtype:
            return self.copy() if copy else self
        return trace(np.astype, self, np.dtype(dtype))

    def dot(self, other: "Traced") -> "Traced":
        return trace(np.matmul, self, other)

    def copy(self) -> "Traced":
        return trace(np.copy, self)


def constant(array: Array) -> Traced:
    value = Traced(np.asarray(array))
    value.constant = np.array(array, order="C")
    return value


def trace(function: Any, *arguments: Any, **options: Any) -> Traced:
    """Note a call. Its result's shape and dtype come from making the call on zeros."""
    _note_variable_names()
    arguments = nested_map(lambda x: constant(x) if isinstance(x, _PLAIN) else x, arguments)
    samples = nested_map(lambda x: x.sample() if isinstance(x, Traced) else x, arguments)
    if function in OPERATORS and all(type(x) in (bool, int, float) for x in samples):
        return Traced(type(function(*samples).item())(1), function, arguments)
    sample = quiet().run(function, *samples, **options)
    if isinstance(sample, tuple | list):
        raise Untraceable(f"np.{function.__name__} gives several arrays")
    result = Traced(np.asarray(sample), function, arguments, options)
    if function in _MAY_VIEW and type(sample) is np.ndarray and owner(sample) is owner(samples[0]):
        result.is_view, result._sample = True, sample
    return result


_HELPERS = (__name__, "numpy", primitives.__name__, shortcuts.__name__)
_PLAIN = (np.ndarray, np.generic)


def _note_variable_names() -> None:
    """Borrow the names that the calling kernel gave its variables, for the printed source."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__", "").startswith(_HELPERS):
        frame = frame.f_back
    module = frame.f_globals.get("__name__", "") if frame else ""
    if frame and (".kernels." in module or ".optim." in module):
        code = frame.f_code
        given = code.co_varnames[: code.co_argcount]
        for name, value in frame.f_locals.items():
            if isinstance(value, Traced) and value.hint is None and name not in given:
                value.hint = name


def nested_map(function: Callable[[Any], Any], thing: Any) -> Any:
    if isinstance(thing, tuple | list):
        return type(thing)(nested_map(function, part) for part in thing)
    return function(thing)


def _traced_in(thing: Any) -> Iterator[Traced]:
    if isinstance(thing, tuple | list):
        for part in thing:
            yield from _traced_in(part)
    elif isinstance(thing, Traced):
        yield thing


def needed_for(results: Iterable[Traced], since: int = 0) -> list[Traced]:
    """The results and all that they come from, oldest first, back to a given time."""
    found = set(results)
    stack = list(found)
    while stack:
        for operand in stack.pop().operands:
            if operand.time >= since and operand not in found:
                found.add(operand)
                stack.append(operand)
    return sorted(found, key=lambda value: value.time)
