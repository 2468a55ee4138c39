"""Comparing results, as `torch.testing` does."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .core.tensor import Tensor
from .kernels.registry import Array

__all__ = ["assert_close"]

_TOLERANCES = {"float16": (1e-3, 1e-5), "float32": (1.3e-6, 1e-5), "float64": (1e-7, 1e-7)}
_NUMBER = int | float | np.number | np.bool_


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless |actual - expected| <= atol + rtol * |expected| everywhere.

    It compares tensors, arrays or numbers, and lists and dicts of them. The default tolerances
    suit the dtype, and integers must be equal.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("Give both rtol and atol, or neither.")

    def problem(a: Any, b: Any, place: str) -> str | None:
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            if a.keys() != b.keys():
                return f"The keys{place} differ: only one side has {a.keys() ^ b.keys()}."
            keys: Any = a.keys()
        elif all(isinstance(x, Sequence) and not isinstance(x, str) for x in (a, b)):
            if len(a) != len(b):
                return f"The lengths{place} differ: {len(a)} and {len(b)}."
            keys = range(len(a))
        elif a is None or b is None:
            return None if a is b else f"Only one of the values{place} is None."
        else:
            x, y = _arrays(a, b)
            if x.shape != y.shape:
                return f"The shapes{place} differ: {x.shape} and {y.shape}."
            if check_dtype and x.dtype != y.dtype:
                return f"The dtypes{place} differ: {x.dtype} and {y.dtype}."
            return _mismatch(x, y, rtol, atol, equal_nan, place)
        inside = (problem(a[key], b[key], f"{place or ' at '}[{key!r}]") for key in keys)
        return next(filter(None, inside), None)

    if message := problem(actual, expected, ""):
        raise AssertionError(msg(message) if callable(msg) else msg or message)


def _arrays(a: Any, b: Any) -> tuple[Array, Array]:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return a.detach().numpy(), b.detach().numpy()
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return a, b
    if isinstance(a, _NUMBER) and isinstance(b, _NUMBER):
        x, y = (np.asarray(np.asarray(number).item()) for number in (a, b))  # as Python's numbers
        return x, y
    raise TypeError(
        "assert_close compares two tensors, two arrays or two numbers, but got "
        f"{type(a).__name__} and {type(b).__name__}."
    )


def _mismatch(
    x: Array, y: Array, rtol: float | None, atol: float | None, equal_nan: bool, place: str
) -> str | None:
    if rtol is None or atol is None:
        rtol, atol = max(_TOLERANCES.get(array.dtype.name, (0, 0)) for array in (x, y))
    exact = rtol == atol == 0 and x.dtype.kind != "f"  # float64 cannot hold every integer
    a, b = x.astype(np.float64), y.astype(np.float64)
    wrong = x != y if exact else ~np.isclose(a, b, rtol, atol, equal_nan)
    if not wrong.any():
        return None
    with np.errstate(invalid="ignore"):
        worst = np.unravel_index(np.where(wrong, abs(a - b), -1).argmax(), x.shape)
    return (
        f"The values{place} are not close: {wrong.sum()} of {x.size} differ, with rtol={rtol} and "
        f"atol={atol}. The worst, at index {tuple(map(int, worst))}, is {x[worst]} where "
        f"{y[worst]} was expected."
    )
