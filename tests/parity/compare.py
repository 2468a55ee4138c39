"""Runs a case under torch and under tinygrad_mlp, and says where the two differ."""

import re
import warnings
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
import pytest

# (relative, absolute); other dtypes are exact. A Python float may come from a float32 item().
TOLERANCES = {"float32": (1e-4, 1e-6), "float64": (1e-9, 1e-12), "float": (1e-5, 1e-9)}
MISSING = (AttributeError, ImportError, NotImplementedError)
MISSING_TYPE_ERRORS = ("unexpected keyword argument", "unsupported operand", "does not support")
NUMBER = re.compile(r"[-+]?\d+\.?\d*(?:e[-+]?\d+)?")

Leaf = tuple[str, str, np.ndarray]  # place in the result, type and dtype, values


def leaves(value: Any, module: ModuleType, path: str = "result") -> Iterator[Leaf]:
    """Flatten a result. Lists and tuples count as the same thing."""
    if isinstance(value, module.Tensor):
        dtype = str(value.dtype).rpartition(".")[2]
        yield path, f"tensor {dtype}", np.array(value.detach().numpy())
    elif isinstance(value, np.ndarray | np.generic):
        yield path, f"numpy {value.dtype}", np.array(value)
    elif isinstance(value, dict):
        yield path, f"dict of {sorted(value)}", np.array(0)
        for key in sorted(value):
            yield from leaves(value[key], module, f"{path}[{key!r}]")
    elif isinstance(value, list | tuple):
        yield path, f"sequence of {len(value)}", np.array(0)
        for index, item in enumerate(value):
            yield from leaves(item, module, f"{path}[{index}]")
    else:
        yield path, type(value).__name__, np.array(value)


def run(case: Callable[..., Any], module: ModuleType) -> list[Leaf] | Exception:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(leaves(case(module), module))
    except Exception as error:
        return error


def difference(expected: list[Leaf], actual: list[Leaf]) -> str | None:
    for (path, kind, want), (_, got_kind, got) in zip(expected, actual, strict=True):
        if (kind, want.shape) != (got_kind, got.shape):
            return f"{path}: expected {kind} {want.shape}, got {got_kind} {got.shape}"
        tolerance = TOLERANCES.get(kind.split()[-1])
        same = np.isclose(got, want, *tolerance, equal_nan=True) if tolerance else got == want
        if not np.all(same):
            at = tuple(np.argwhere(~same)[0].tolist())
            return f"{path}{list(at) or ''}: expected {want.item(at)!r}, got {got.item(at)!r}"
    return None


def failure(
    case: Callable[..., Any], reference: ModuleType, module: ModuleType, must_raise: bool = False
) -> str | None:
    expected, actual = run(case, reference), run(case, module)
    if isinstance(expected, Exception) != must_raise:
        return "bad case: torch " + ("did not raise" if must_raise else f"raised {expected!r}")
    no_such_call = isinstance(actual, TypeError) and any(
        text in str(actual) for text in MISSING_TYPE_ERRORS
    )
    if isinstance(actual, MISSING) or no_such_call:
        return f"missing: {actual!r}"
    if isinstance(actual, Exception):
        return None if must_raise else f"raised {actual!r}"
    return "did not raise" if isinstance(expected, Exception) else difference(expected, actual)


def assert_same_output(ours: str, theirs: str) -> None:
    """The same words, and the same numbers but for rounding."""
    ours, theirs = (re.sub(r"grad_fn=<\w+>", "grad_fn", text) for text in (ours, theirs))
    assert NUMBER.sub(" # ", ours).split() == NUMBER.sub(" # ", theirs).split(), (ours, theirs)
    got, want = ([float(x) for x in NUMBER.findall(text)] for text in (ours, theirs))
    assert len(want) > 3
    assert got == pytest.approx(want, rel=2e-4, abs=1.5e-4), (ours, theirs)
