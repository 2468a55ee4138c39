"""The process that runs the learner's code. It reads step numbers, and writes lines of JSON."""

import faulthandler
import io
import json
import os
import re
import statistics
import sys
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import asdict
from pathlib import Path
from random import Random
from types import FrameType, ModuleType
from typing import Any, TextIO

import hypothesis
import numpy as np

from ..listing import Listing
from ..slips import SLIPS
from . import engine_trials, kernel_trials, network_trials
from .gradients import rule_of
from .trial import Fault, Run, Trial

TRIALS = engine_trials.TRIALS | kernel_trials.TRIALS | network_trials.TRIALS
SECONDS_TO_RUN, SECONDS_TO_LOAD = 5, 15  # the solution needs milliseconds for either
ADDS_TO_AN_ENTRY = re.compile(r"\s*(\w+\[[^]]+\])\s*(\+=|=.*\1)")  # d[k] += x, or d[k] = d[k] + x

Found = dict[str, Any]  # the fields of a Result


class Examiner:
    """Loads the learner's file, and searches it for the smallest program that goes wrong."""

    def __init__(self, file: Path, channel: TextIO) -> None:
        self.file, self.listing, self.channel = str(file), Listing(file), channel
        self.engine: ModuleType | None = None

    def send(self, message: Found) -> None:
        print(json.dumps(message), file=self.channel, flush=True)

    def examine(self, step: int) -> Found:
        if found := self.engine is None and self._load():
            return found
        found = next(filter(None, map(self._smallest_failure, TRIALS[step])), None)
        return found or {"status": "passed"}

    def _load(self) -> Found | None:
        engine = sys.modules["autodiff"] = ModuleType("autodiff")
        engine.__file__ = self.file
        try:
            with self._watched(None, SECONDS_TO_LOAD):
                exec(compile(self.listing.source, self.file, "exec"), vars(engine))
        except BaseException as error:
            return self._found(self._fault_of(error, "Loading your file"))
        self.engine = engine
        return None

    @contextmanager
    def _watched(self, program: str | None, seconds: int) -> Iterator[io.StringIO]:
        """Catch what is printed. When time is up, write the stack to the log and exit."""
        self.send({"running": program})
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)
        printed = io.StringIO()
        try:
            with redirect_stdout(printed), redirect_stderr(printed), np.errstate(all="ignore"):
                yield printed
        finally:
            faulthandler.cancel_dump_traceback_later()

    def _smallest_failure(self, trial: Trial) -> Found | None:
        failures: list[Found] = []

        def fails(program: str) -> bool:
            found = self._attempt(trial, program)
            failures.extend([found] if found else [])
            return bool(found)

        settings = hypothesis.settings(
            max_examples=trial.examples,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        )
        # Dropout may fail by chance on one run and not on the next. That is a failure too.
        with suppress(hypothesis.errors.NoSuchExample, hypothesis.errors.Flaky):
            hypothesis.find(trial.programs, fails, settings=settings, random=Random(0))
        return failures[-1] if failures else None

    def _attempt(self, trial: Trial, program: str) -> Found | None:
        ran: list[int] = []
        with self._watched(program, SECONDS_TO_RUN) as printed:
            try:
                with self._traced(ran):
                    run = Run(program, vars(self.engine))
                trial.judge(run)
                return None
            except Fault as fault:
                fault.slip = fault.slip or trial.slip
                failure = fault
            except BaseException as error:
                failure = self._fault_of(error, "Your code")
                if isinstance(error, NotImplementedError) and failure.line:
                    return self._unwritten(failure.line)
                self._explain(failure, error, trial)
        if failure.line is None or (failure.edge and failure.slip in ("overflow", "overwritten")):
            failure.line = self._suspect(trial, failure.slip, ran)
        last_printed = "\n".join(printed.getvalue()[-2000:].splitlines()[-20:])
        return self._found(failure) | {"input": program, "printed": last_printed or None}

    def _explain(self, fault: Fault, error: BaseException, trial: Trial) -> None:
        """Name the slip behind an exception, where one is likely."""
        if fault.line is None:
            return
        line = self.listing.lines[fault.line - 1]
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        y = next((f.f_globals.get("y") for f in frames if f.f_code.co_name == "<module>"), None)
        if (
            hasattr(y, "rules")
            and ".rules" in self.listing.excerpt(fault.line)
            and not rule_of(y, 0)
        ):
            kernel = self.listing.span(getattr(getattr(y, "kernel", None), "__name__", ""))
            fault.slip, fault.line = "not-rules", kernel[-1] if kernel else fault.line
        elif "unpack" in str(error) and "kernel(" in line:
            fault.slip, fault.line = "value-alone", None  # the kernel is to blame, not apply
        elif isinstance(error, KeyError) and ADDS_TO_AN_ENTRY.match(line):
            fault.slip = "sum-not-begun"
        else:
            fault.slip = trial.errors.get(type(error))

    @contextmanager
    def _traced(self, ran: list[int]) -> Iterator[None]:
        """Note which of the learner's lines run, each where it ran last."""
        lines: dict[int, None] = {}
        # faulthandler reads the stack from another thread, so it must not find `note` mid-call.
        stop = time.monotonic() + SECONDS_TO_RUN - 1

        def note(frame: FrameType, event: str, argument: Any) -> Any:
            if time.monotonic() > stop:
                sys.settrace(None)
            if frame.f_code.co_filename != self.file:
                return None
            if event == "line":
                lines.pop(frame.f_lineno, None)
                lines[frame.f_lineno] = None
            return note

        sys.settrace(note)
        try:
            yield
        finally:
            sys.settrace(None)
            ran.extend(lines)

    def _suspect(self, trial: Trial, slip: str | None, ran: list[int]) -> int | None:
        """The line that looks most like the slip, or else the head of the step's function."""
        spans = [span for name in trial.suspects.split() if (span := self.listing.span(name))]
        spans.sort(key=lambda span: not any(line in span for line in ran))
        if slip == "overwritten":  # any operation may do its own adding
            lines = [n for n in reversed(ran) if n not in self.listing.span("Tensor.__init__")]
        else:
            order = 1 if slip == "overflow" else -1  # the first exp is the one that overflows
            lines = [n for span in spans[:1] for n in span[::order] if n in ran]
        if clue := slip and SLIPS[slip].clue:
            for line in lines:
                if re.search(clue, self.listing.lines[line - 1].partition("#")[0]):
                    return line
        if not spans:
            return None
        body = [line for line in ran if line in spans[0]]
        return body[0] if len(body) == 1 else spans[0][0]

    def _fault_of(self, error: BaseException, what: str) -> Fault:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == self.file]
        if isinstance(error, SyntaxError) and error.filename == self.file and error.lineno:
            lines.append(error.lineno)
        said = f"{type(error).__name__}: {error}".strip(": ")[:300]
        if lines and isinstance(error, RecursionError):
            return Fault(f"{what} calls itself without end: {said}", line=statistics.mode(lines))
        if lines:
            return Fault(f"{what} raised {said}", line=lines[-1])
        return Fault(f"The checker could not use your code through the names that it needs. {said}")

    def _unwritten(self, line: int) -> Found:
        return {
            "status": "unwritten",
            "problem": "This is yours to write next. Put your code in place of the marked line, "
            "save the file, and check again.",
            "line": line,
            "excerpt": self.listing.excerpt(line, docstring=True),
        }

    def _found(self, fault: Fault) -> Found:
        return asdict(fault) | {
            "status": "failed",
            "hint": SLIPS[fault.slip].think if fault.slip else None,
            "excerpt": self.listing.excerpt(fault.line) if fault.line else None,
        }


def main(file: Path) -> None:
    # The learner's code must not read our requests, or write into our answers.
    requests, channel = sys.stdin, os.fdopen(os.dup(1), "w")
    sys.stdin = io.StringIO()
    os.dup2(2, 1)
    faulthandler.enable()
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True
    sys.path.append(str(file.parent))
    examiner = Examiner(file, channel)
    for request in requests:
        examiner.send(examiner.examine(int(request)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
