"""Run the steps in order, in another process, so that no loop or crash there can reach us."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .folder import ENGINE, EXPERIMENT, PICTURE
from .listing import Listing, numbered
from .results import Report, Result
from .steps import STEPS, Step

MOST_BYTES = 1_000_000


def check(folder: str | os.PathLike[str] = ".", *, grade: bool = False) -> Report:
    """Check the folder's `autodiff.py`, and print progress and advice up to the first failure.

    With `grade`, print nothing, and go on to each later step that needs no failed one.
    """
    report = Report(_engine_in(Path(folder).expanduser()))
    for result in _results(report.file, grade):
        report.steps.append(result)
        if not grade and result.status != "skipped":
            print(result.progress(), flush=True)
    if not grade and report.failure:
        print(f"\n{report.failure.advice(report.file)}")
    elif not grade:
        script = report.file.with_name(EXPERIMENT)
        print("\nYour engine works." + f' Train with it: python "{script}"' * script.exists())
    return report


def _engine_in(folder: Path) -> Path:
    file = folder if folder.is_file() else folder / ENGINE
    if not file.is_file():
        raise FileNotFoundError(
            f"There is no {file}. Name your workshop's folder, or make one with: "
            "tinygrad-mlp workshop FOLDER"
        )
    if file.stat().st_size > MOST_BYTES:
        raise ValueError(f"{file} has over {MOST_BYTES:,} bytes. Is it the workshop's file?")
    return file


def _results(file: Path, grade: bool) -> Iterator[Result]:
    picture = file.with_name(PICTURE)
    with contextlib.suppress(OSError):
        picture.unlink()  # it shows an earlier version of the file
    passed: set[int] = set()
    stopped = False
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        worker = _Worker(file, Path(scratch))
        try:
            for step in STEPS:
                if stopped or not passed.issuperset(step.needs):
                    yield Result(step.number, step.title, "skipped")
                    continue
                found = worker.run(step)
                if (dot := found.pop("dot", None)) and len(passed) == step.number - 1:
                    found["picture"] = _draw(dot, picture)
                if found["status"] == "passed":
                    passed.add(step.number)
                else:
                    stopped = not grade or not worker.loaded
                yield Result(step.number, step.title, **found)
        finally:
            worker.stop()


def _draw(dot: str, path: Path) -> str | None:
    """The advice names the edge in words too, so a picture that cannot be made is left out."""
    from ..viz.graph.rendering import GraphvizMissing, save

    try:
        save(dot, path)
    except (GraphvizMissing, OSError):
        return None
    return str(path)


class _Worker:
    """The process that runs the learner's code. It reads step numbers, and writes lines of JSON."""

    def __init__(self, file: Path, scratch: Path) -> None:
        self.file, self.scratch, self.log = file, scratch, scratch / "log"
        self.process: subprocess.Popen[bytes] | None = None
        self.loaded = False

    def run(self, step: Step) -> dict[str, Any]:
        """The fields of the step's result."""
        try:
            listing = Listing(self.file)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return _unreadable(error)
        process = self.process = self.process or self._start()
        assert process.stdin and process.stdout
        with contextlib.suppress(OSError):  # if it has died, its log says why
            process.stdin.write(b"%d\n" % step.number)
        running = None
        for line in process.stdout:
            message: dict[str, Any] = json.loads(line)
            if "status" in message:
                return message
            running, self.loaded = message["running"], message["running"] is not None
        self.stop()
        return self._last_words(listing, running)

    def _start(self) -> "subprocess.Popen[bytes]":
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "PYTHONBREAKPOINT": "0",
            "MPLBACKEND": "Agg",
            "HYPOTHESIS_STORAGE_DIRECTORY": str(self.scratch),
        }
        command = [sys.executable, "-m", f"{__package__}.judging.worker", str(self.file.absolute())]
        with self.log.open("wb") as log:
            pipe = subprocess.PIPE
            return subprocess.Popen(
                command, 0, stdin=pipe, stdout=pipe, stderr=log, env=environment
            )

    def stop(self) -> None:
        if self.process:
            with self.process:
                self.process.kill()
            self.process = None

    def _last_words(self, listing: Listing, running: str | None) -> dict[str, Any]:
        """Read the stack that faulthandler wrote when time ran out, or when Python crashed."""
        log = self.log.read_text("utf-8", errors="replace")
        if "Traceback (most recent call last)" in log:
            raise OSError(f"The checker could not run: {log.splitlines()[-1]}")
        if "Timeout (" not in log:
            problem = "Your code ended Python itself, by an exit, a crash or a lack of memory."
        elif running:
            problem = "Your code did not finish in time. Is there an endless loop?"
        else:
            problem = (
                "Loading your file did not finish in time. Is there an endless loop? Put code "
                'that trains or experiments under `if __name__ == "__main__":`.'
            )
        found = {"status": "failed", "problem": problem, "input": running}
        name = re.escape(self.file.name)
        if place := re.search(rf'File "(?!.*workshop.handout).*{name}", line (\d+)', log):
            return found | {"line": int(place[1]), "excerpt": listing.excerpt(int(place[1]))}
        return found


def _unreadable(error: Exception) -> dict[str, Any]:
    if isinstance(error, SyntaxError) and error.lineno:
        return {
            "status": "failed",
            "problem": f"Python cannot read your file. {type(error).__name__}: {error.msg}.",
            "line": error.lineno,
            "excerpt": numbered(error.lineno, error.text or "", marked=True),
        }
    problem = f"Python cannot read your file ({error}). Save it as plain text, in UTF-8."
    return {"status": "failed", "problem": problem}
