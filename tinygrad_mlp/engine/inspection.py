"""What a kernel says about itself: its formulas, and the values of its variables."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple


class Formulas(NamedTuple):
    value: str  # such as "y = a · b"
    definitions: dict[str, str]  # for each variable that the formulas use
    gradients: dict[str, str]  # for each operand, in terms of the incoming gradient g


def formulas(kernel: Callable[..., Any]) -> Formulas:
    """Read a docstring of the form that kernels/registry.py describes."""
    first, *lines = (inspect.getdoc(kernel) or "").splitlines() or [""]

    def starting(prefix: str) -> dict[str, str]:
        parts = [line[len(prefix) :].partition(" = ") for line in lines if line.startswith(prefix)]
        return {name: formula for name, _, formula in parts if formula}

    return Formulas(first, starting("where "), starting("∂L/∂"))


def local_values(
    kernel: Callable[..., Any], inputs: Sequence[Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """Run the kernel again, and give its arguments and variables as they are when it returns."""
    found: dict[str, Any] = {}
    code = getattr(kernel, "__code__", None)

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event == "return" and frame.f_code is code:
            found.update(frame.f_locals)

    outer = sys.getprofile()
    sys.setprofile(watch)
    try:
        kernel(*inputs, **options)
    finally:
        sys.setprofile(outer)
    return found
