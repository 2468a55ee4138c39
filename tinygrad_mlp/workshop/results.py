"""What a check found, as data and as text."""

import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from .slips import SLIPS
from .steps import STEPS


@dataclass
class Result:
    """How one step went. The fields after `status` are None where they do not apply."""

    step: int
    title: str
    status: Literal["passed", "failed", "unwritten", "skipped"]
    problem: str | None = None
    input: str | None = None
    expected: str | None = None
    got: str | None = None
    printed: str | None = None
    slip: str | None = None
    hint: str | None = None
    line: int | None = None
    excerpt: str | None = None
    edge: str | None = None
    picture: str | None = None

    def progress(self) -> str:
        """The step's line in the list of steps."""
        word = {"passed": "ok", "failed": "FAILED", "unwritten": "to do", "skipped": "skipped"}
        return f"{self.step:>2}. {self.title:<24}{word[self.status]}"

    def advice(self, file: Path) -> str:
        """All that a learner is told about a step that did not pass."""
        parts = [_wrapped(f"Step {self.step}: {self.problem}")]
        if self.input:
            smallest = "Smallest failing input" if self.expected or self.line else "Input"
            parts.append(_block(smallest, self.input))
        if self.expected is not None:
            parts.append(f"{_beside('Expected', self.expected)}\n{_beside('Got', self.got)}")
        if self.printed:
            parts.append(_block("Your code printed", self.printed))
        if self.edge:
            picture = f"\nYour graph, with that edge marked: {self.picture}" * bool(self.picture)
            parts.append(_wrapped(f"First wrong edge: {self.edge}") + picture)
        if self.excerpt:
            parts.append(f"{file}, line {self.line}:\n{self.excerpt}")
        if self.slip:
            parts.append(_wrapped(f"Likely slip: {SLIPS[self.slip].name}. {self.hint}"))
        parts.append(f"The course explains this step in docs/course/{STEPS[self.step - 1].page}.")
        return "\n\n".join(parts)


@dataclass(repr=False)
class Report:
    """The result of each step. It is true when all passed, and a notebook shows its picture."""

    file: Path
    steps: list[Result] = field(default_factory=list)

    @property
    def failure(self) -> Result | None:
        """The first step that did not pass."""
        return next((result for result in self.steps if result.status != "passed"), None)

    @property
    def passed(self) -> bool:
        """Whether every step passed."""
        return self.failure is None

    def to_dict(self) -> dict[str, Any]:
        """What `tinygrad-mlp check --json` prints."""
        steps = [asdict(result) for result in self.steps]
        return {"file": str(self.file), "passed": self.passed, "steps": steps}

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        done = sum(result.status == "passed" for result in self.steps)
        return f"{done} of {len(self.steps)} steps pass."

    def _repr_svg_(self) -> str | None:
        picture = self.failure and self.failure.picture
        return Path(picture).read_text("utf-8") if picture else None


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 88, break_long_words=False, break_on_hyphens=False)


def _block(title: str, text: str) -> str:
    return f"{title}:\n{textwrap.indent(text, '    ')}"


def _beside(title: str, text: str | None) -> str:
    return f"{title + ':':<10}" + str(text).replace("\n", "\n" + " " * 10)
