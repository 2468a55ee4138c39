import faulthandler
import io
import sys
from pathlib import Path

import pytest

from tinygrad_mlp.workshop.folder import ENGINE, HANDOUT
from tinygrad_mlp.workshop.judging.worker import Examiner


@pytest.fixture
def engine(tmp_path):
    """Write a solution into the folder, with each text in `edits` replaced by the next."""

    def write(*edits, style=None):
        file = Path(__file__).parent / "styles" / f"{style}.py" if style else HANDOUT / ENGINE
        source = file.read_text("utf-8")
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in source
            source = source.replace(old, new, 1)
        (tmp_path / ENGINE).write_text(source, "utf-8")
        return tmp_path / ENGINE

    return write


@pytest.fixture
def first_failure(monkeypatch):
    """The first step that fails, and what was found. It saves the time of starting a process."""
    monkeypatch.setattr(faulthandler, "dump_traceback_later", lambda *_, **__: None)
    monkeypatch.setitem(sys.modules, "autodiff", None)

    def examine(file, steps=range(1, 14)):
        examiner = Examiner(file, io.StringIO())
        results = ((step, examiner.examine(step)) for step in steps)
        return next((pair for pair in results if pair[1]["status"] != "passed"), (None, None))

    return examine
