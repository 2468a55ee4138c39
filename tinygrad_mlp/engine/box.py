"""Boxes: objects that stand in for arrays, so that one kernel can be read in several ways.

NumPy asks an unknown operand to handle a call itself, through `__array_ufunc__` and
`__array_function__`. `Box` brings each such call down to a primitive, and a subclass says in
`process` what the primitives mean to it:

- `Lifted` records them, for derivatives of derivatives;
- `Dual` carries a tangent along, for forward mode;
- `Batched` hides a leading axis, for vmap;
- the compiler's `Traced` writes them down.

A box may hold another box. They always nest in the order of this list, which `rank` states: the
box with the highest rank gets a call, opens itself, and makes the call again on what is inside.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..kernels import primitives
from ..kernels.primitives import PRIMITIVES, Primitive, outermost, split_key
from ..kernels.registry import Kernel, Result, Shape
from .modes import Level
from .spellings import REDUCTIONS, SPELLINGS

TRACED, BATCHED, DUAL, LIFTED, WRAPPER = range(5)

Options = dict[str, Any]

# The kernels that enter and leave a level. They take boxes as they are.
CROSSINGS: set[Kernel] = set()

_METHODS = {
    name: getattr(np, name)
    for name in dir(np.ndarray)
    if vars(np).get(name) in SPELLINGS and name != "sort"  # that method works in place
}


class Unsupported(NotImplementedError, AttributeError):
    """A kernel did something that only a plain array can do."""


def refuse(name: str) -> NoReturn:
    works = sorted({f.__name__ for f in (*SPELLINGS, *PRIMITIVES) if f.__name__ in dir(np)})
    raise Unsupported(
        f"A kernel uses {name}, which works only on plain arrays: not under create_graph, forward "
        "mode, vmap or compile_step. Write it with operators, indexing, np.linalg.norm and these, "
        f"as NumPy functions or as methods: {', '.join(works)}."
    )


def _is_matrix(x: Any) -> bool:
    return len(x.shape if hasattr(x, "shape") else np.shape(x)) > 1


def _spell(function: Any, *arguments: Any, **options: Any) -> Any:
    """function(*arguments, **options), by way of the primitives."""
    if function not in SPELLINGS:
        refuse(f"np.{function.__name__}")
    if options and (unknown := options.keys() & {"out", "where", "initial", "order"}):
        refuse(f"np.{function.__name__} with {unknown.pop()}=")
    if function is np.reshape and options:
        arguments, options = (*arguments, *options.values()), {}
    try:
        return SPELLINGS[function](*arguments, **options)
    except TypeError as error:
        if type(error) is not TypeError:  # the compiler's own refusal
            raise
        refuse(f"np.{function.__name__} with such arguments ({error})")


def _operator(ufunc: Primitive, flipped: bool = False) -> Callable[[Any, Any], Any]:
    """The mixin would get to `process` too, but by way of NumPy and more slowly."""

    def method(self: "Box", other: Any) -> Any:
        if type(other) in (list, tuple):
            other = np.array(other)
        box = other if isinstance(other, Box) and other.rank > self.rank else self
        return box.process(ufunc, (other, self) if flipped else (self, other), {})

    return method


class Box(NDArrayOperatorsMixin):
    """An array in all but its type. It never changes: `y += 1` makes a new one, as for numbers."""

    rank: tuple[int, int]
    value: Any  # what is inside
    shape: Shape
    dtype: np.dtype[Any]
    level: Level | None = None

    def process(self, primitive: Primitive, operands: Sequence[Any], options: Options) -> Any:
        """Carry out a primitive. This box is among the operands, and none outranks it."""
        raise NotImplementedError

    def evaluate(self, kernel: Kernel, inputs: Sequence[Any], options: Options) -> Result | None:
        """Carry out a whole kernel, or with None, let it run and take its primitives singly."""
        return None

    def run(self, kernel: Kernel, operands: Sequence[Any], options: Options) -> Any:
        """The value of a kernel that another one's rule calls."""
        return (self.evaluate(kernel, operands, options) or kernel(*operands, **options))[0]

    def parts(self) -> tuple[Any, ...]:
        return (self.value,)

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__ = _operator(np.divide)
    __hash__ = object.__hash__

    def __matmul__(self, other: Any) -> Any:
        if not (_is_matrix(self) and _is_matrix(other)):
            return np.matmul(self, other)
        box = other if isinstance(other, Box) and other.rank > self.rank else self
        return box.process(np.matmul, (self, other), {})

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        inputs = tuple([np.array(x) if type(x) in (list, tuple) else x for x in inputs])
        if method == "reduce" and ufunc in REDUCTIONS:
            result = REDUCTIONS[ufunc](*inputs, **{"axis": 0, **options})
        elif method != "__call__" or options:
            refuse(f"np.{ufunc.__name__}" + (f" with {min(options)}=" if options else f".{method}"))
        elif ufunc in PRIMITIVES and (ufunc is not np.matmul or all(map(_is_matrix, inputs))):
            result = outermost(inputs).process(ufunc, inputs, {})
        else:
            result = self.__array_function__(ufunc, (), inputs, {})
        if out is None:
            return result
        if not isinstance(out, Box) and out is not inputs[0]:
            refuse("out= with a plain array")
        return out.store(result) if isinstance(out, Box) else result

    def store(self, result: Any) -> Any:
        """What `self += ...` leaves in the variable."""
        return result

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return _spell(function, *arguments, **options)

    def flatten(self) -> Any:
        return self.ravel().copy()  # type: ignore[attr-defined]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _METHODS:
                return partial(_spell, _METHODS[name], self)
            if name.startswith("_") or not hasattr(np.ndarray, name):
                raise AttributeError(f"An array has no {name!r}.")
            refuse(f"the array's .{name}")

    def __getitem__(self, key: Any) -> Any:
        key, arrays = split_key(key)
        pick: Primitive = primitives.gathered if arrays else primitives.select
        return pick(self, *arrays, key=key)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __array__(self, *arguments: Any, **options: Any) -> Any:
        refuse("np.array, np.asarray, float(), int(), or an operand to index or fill a plain array")

    __float__ = __int__ = __array__

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Any:
        return SPELLINGS[np.transpose](self) if len(self.shape) != 2 else self.mT

    @property
    def mT(self) -> Any:
        n = len(self.shape)
        if n < 2:
            raise ValueError("mT needs at least two dimensions")
        return self.process(primitives.transpose, (self,), {"axes": (*range(n - 2), n - 1, n - 2)})


def through(kernel: Kernel, *operands: Any, **options: Any) -> Any:
    """The value of a kernel, on operands that may be boxes."""
    box = outermost(operands)
    return kernel(*operands, **options)[0] if box is None else box.run(kernel, operands, options)


def crossing(kernel: Kernel) -> Kernel:
    CROSSINGS.add(kernel)
    return kernel


def levels_of(x: Any) -> frozenset[Level]:
    found = []
    parts = [x]
    for part in parts:  # grows as it goes
        if isinstance(part, Box) and part.rank[0] > TRACED:
            parts += part.parts()
            if part.level:
                found.append(part.level)
    return frozenset(found)


def primal_of(x: Any) -> Any:
    """x without its derivatives."""
    while isinstance(x, Box) and x.rank[0] > BATCHED:
        x = x.value
    return x


def innermost(x: Any) -> Any:
    """The plain array inside all boxes, hidden axes and all; or the Traced in its place."""
    while isinstance(x, Box) and x.rank[0] > TRACED:
        x = x.value
    return x
