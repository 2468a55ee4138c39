"""Element types, under PyTorch's names, and PyTorch's rule for mixing them."""

import builtins
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..kernels.registry import Array


class dtype:
    """A type of element, such as torch.float32."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.numpy = np.dtype(name)
        self.is_floating_point = self.numpy.kind == "f"

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name  # copies and pickles are this same object


float16, float32, float64 = dtype("float16"), dtype("float32"), dtype("float64")
int8, int16, int32, int64 = dtype("int8"), dtype("int16"), dtype("int32"), dtype("int64")
uint8, bool = dtype("uint8"), dtype("bool")

BY_NUMPY = {d.numpy: d for d in (float16, float32, float64, int8, int16, int32, int64, uint8, bool)}
_NICKNAMES = ("Half", "Float", "Double", "Char", "Short", "Int", "Long", "Byte", "Bool")
TYPE_NAMES = {d: f"torch.{n}Tensor" for d, n in zip(BY_NUMPY.values(), _NICKNAMES, strict=True)}
_BY_PYTHON_TYPE: dict[Any, dtype] = {float: float64, int: int64, builtins.bool: bool}
_KIND_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}


class _Default(threading.local):
    """All threads share the class's value, but for one that has set a value of its own."""

    value = float32


_default = _Default()


def get_default_dtype() -> dtype:
    """The dtype that Python floats and new layers get."""
    return _default.value


def set_default_dtype(d: dtype) -> None:
    """Choose the dtype that Python floats and new layers get."""
    if d not in (float32, float64):
        raise TypeError(f"The default dtype must be torch.float32 or torch.float64, not {d!r}.")
    (_default if vars(_default) else _Default).value = d


@contextmanager
def private_default(d: dtype) -> Iterator[None]:
    """Inside, this thread has a default dtype of its own, and leaves the shared one alone."""
    outer = dict(vars(_default))
    _default.value = d
    try:
        yield
    finally:
        vars(_default).clear()
        vars(_default).update(outer)


def finfo(type: dtype | None = None) -> SimpleNamespace:
    """The limits of a float dtype, as Python floats."""
    limits = np.finfo(to_numpy(type))
    return SimpleNamespace(**{n: float(getattr(limits, n)) for n in ("eps", "tiny", "min", "max")})


def iinfo(type: dtype) -> SimpleNamespace:
    """The limits of an integer dtype."""
    limits = np.iinfo(to_numpy(type))
    return SimpleNamespace(min=limits.min, max=limits.max, bits=limits.bits)


def to_numpy(d: Any, otherwise: Any = None) -> np.dtype[Any]:
    """The NumPy dtype for a `dtype=` argument. None means `otherwise`, or else the default."""
    if d is None:
        return _default.value.numpy if otherwise is None else np.dtype(otherwise)
    found = d if isinstance(d, dtype) else _BY_PYTHON_TYPE.get(d)
    if found is None:
        raise TypeError(f"dtype must be a torch dtype, such as torch.float32, not {d!r}.")
    return found.numpy


def of_number(number: float) -> np.dtype[Any]:
    if isinstance(number, float):
        return _default.value.numpy
    return bool.numpy if isinstance(number, builtins.bool) else int64.numpy


def can_hold(target: np.dtype[Any], source: np.dtype[Any]) -> builtins.bool:
    """Whether a result may be stored in the target: no floats into integers, for example."""
    return _KIND_RANK[source.kind] <= _KIND_RANK[target.kind]


def in_range(number: float, integer: np.dtype[Any]) -> builtins.bool:
    """Whether a dtype of integers reaches as far as this number."""
    count = 1 << 8 * integer.itemsize
    return (
        0 <= number <= count - 1 if integer.kind == "u" else -count // 2 <= number <= count // 2 - 1
    )


def result_type(operands: Iterable[Array]) -> np.dtype[Any]:
    """The highest kind wins: bool, then integer, then float. Within that kind, arrays set the
    width, and failing those, 0-d arrays, and failing those, Python numbers.

    So int64 with float32 is float32, where NumPy would say float64.
    """
    top, result = -1, bool.numpy
    for x in operands:
        own, standing = (x.dtype, 2 if x.ndim else 1) if hasattr(x, "dtype") else (of_number(x), 0)  # type: ignore[arg-type]
        rank = 3 * _KIND_RANK[own.kind] + standing
        if rank > top:
            top, result = rank, own
        elif rank == top and own is not result:
            result = np.promote_types(result, own)
    return result
