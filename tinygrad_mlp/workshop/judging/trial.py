"""A trial is a family of small programs, and a judge of what each leaves in its variables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from hypothesis.strategies import SearchStrategy

from ..handout import autodiff as solution


@dataclass
class Fault(Exception):
    """What a judge raises."""

    problem: str
    expected: str | None = None
    got: str | None = None
    slip: str | None = None
    line: int | None = None
    edge: str | None = None
    dot: str | None = None


class Run:
    """One program. `theirs` holds its variables on the learner's engine, and `ours` on ours."""

    def __init__(self, program: str, engine: Mapping[str, Any]) -> None:
        self.program = program
        self.theirs = self._on(engine)

    @cached_property
    def ours(self) -> dict[str, Any]:
        return self._on(vars(solution))

    def _on(self, engine: Mapping[str, Any]) -> dict[str, Any]:
        variables = {**engine, "np": np}
        exec(self.program, variables)
        return variables

    def got(self, expression: str) -> Any:
        return eval(expression, self.theirs)

    def expected(self, expression: str) -> Any:
        return eval(expression, self.ours)

    def compare(self, expression: str, slips: Mapping[str, str] | None = None) -> None:
        """Both engines must agree. `slips` maps expressions for wrong results to their slips."""
        got, expected = self.got(expression), self.expected(expression)
        if not close(got, expected):
            raise mismatch(expression, expected, got, self.recognise(got, slips))

    def recognise(self, got: Any, slips: Mapping[str, str] | None) -> str | None:
        """The slip that would give this very result."""
        wrong = (slips or {}).items()
        return next((slip for result, slip in wrong if close(got, self.expected(result))), None)


@dataclass
class Trial:
    programs: SearchStrategy[str]
    judge: Callable[[Run], None]
    suspects: str  # the functions to point at, the likeliest first
    slip: str | None = None  # what a wrong result means, given that the earlier trials passed
    errors: Mapping[type[BaseException], str] = field(default_factory=dict)  # and what these mean
    examples: int = 30


def is_numeric(x: Any) -> bool:
    try:
        return np.asarray(x).dtype.kind in "biuf"
    except ValueError:
        return False


def close(got: Any, expected: Any) -> bool:
    if not is_numeric(got) or np.shape(got) != np.shape(expected):
        return False
    return bool(np.allclose(got, expected, rtol=1e-5, atol=1e-6))


def mismatch(expression: str, expected: Any, got: Any, slip: str | None = None) -> Fault:
    problem = f"{expression} is wrong."
    if not is_numeric(got):
        problem = f"{expression} must be a number or an array of numbers."
    elif np.shape(got) != np.shape(expected):
        problem = f"{expression} has shape {np.shape(got)}, but must have {np.shape(expected)}."
    return Fault(problem, shown(expected), shown(got), slip)


def kind_of(x: Any) -> str:
    name = "array" if isinstance(x, np.ndarray) else type(x).__name__
    return f"an {name}" if name[0] in "aeiouAEIOU" else f"a {name}"


def shown(x: Any) -> str:
    if not is_numeric(x):
        return "None (is a `return` missing?)" if x is None else kind_of(x)
    number: Any = {"float_kind": lambda value: f"{value + 0:.7g}"}
    return np.array2string(np.asarray(x, float), separator=", ", formatter=number, threshold=60)
