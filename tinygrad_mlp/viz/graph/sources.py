"""The text of kernels and rules, read from the very functions that ran."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from functools import lru_cache
from types import CodeType
from typing import Any

from ...kernels.registry import Kernel, Rule

UNAVAILABLE = "# Python keeps no source for this function."


def kernel_source(kernel: Kernel) -> str:
    """A kernel, or for a user's autograd.Function its forward."""
    function = custom_function(kernel)
    return _source(kernel if function is None else function.forward)


def rule_source(kernel: Kernel, rule: Rule) -> str:
    """One rule out of its kernel, or for a user's autograd.Function its backward."""
    function = custom_function(kernel)
    if function is not None:
        return _source(function.backward)
    return _lambda_source(rule.__code__) if rule.__name__ == "<lambda>" else _source(rule)


def operand_name(kernel: Kernel, position: int) -> str:
    """What the source calls an operand."""
    if function := custom_function(kernel):
        # Its operands are the tensors among forward's arguments, which mostly follow a ctx.
        position = vars(kernel)["positions"][position]
        kernel, position = function.forward, position + (not hasattr(function, "setup_context"))
    names, rest = _parameters(kernel)
    return names[position] if position < len(names) else f"{rest}[{position - len(names)}]"


@lru_cache(maxsize=256)
def _parameters(function: Callable[..., Any]) -> tuple[list[str], str | None]:
    specification = inspect.getfullargspec(function)
    return specification.args, specification.varargs


def custom_function(kernel: Kernel) -> Any:
    """The autograd.Function that the kernel stands for, or None."""
    return getattr(kernel, "function", None)


def _source(function: Callable[..., Any]) -> str:
    try:
        lines = textwrap.dedent(inspect.getsource(function)).splitlines()
    except (OSError, TypeError):  # typed at a prompt
        return UNAVAILABLE
    return "\n".join(line for line in lines if not line.startswith("@"))


@lru_cache(maxsize=256)
def _lambda_source(code: CodeType) -> str:
    """`inspect` gives whole lines, and a line may hold several rules. Columns tell them apart."""
    try:
        text = "".join(inspect.findsource(code)[0])
    except OSError:
        return UNAVAILABLE
    ends = [(line, column) for _, line, _, column in code.co_positions() if line and column]
    for node in ast.walk(ast.parse(text)):
        if (
            isinstance(node, ast.Lambda)
            and (node.body.end_lineno, node.body.end_col_offset) in ends
        ):
            return ast.get_source_segment(text, node) or UNAVAILABLE
    return UNAVAILABLE
