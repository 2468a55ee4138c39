"""A file is written whole or not at all, on every system."""

import errno
import io
import os
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tinygrad_mlp.files import check_writable, write_atomically, write_whole


@pytest.fixture
def old(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    return tmp_path / "file"


def test_all_the_data_is_on_the_disk_before_the_old_file_goes(old, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda d: seen.append((os.fstat(d).st_size, old.read_bytes())))
    write_atomically(old, b"new ", b"data")
    assert seen[0] == (8, b"old") and old.read_bytes() == b"new data"


def test_a_disk_that_fails_late_leaves_the_old_file(old, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*file"):
        write_atomically(old, b"new")
    assert old.read_bytes() == b"old" and os.listdir(old.parent) == ["file"]


def hold_open(monkeypatch, tries):
    """As on Windows, where a file that is open cannot be replaced."""
    replace, left = os.replace, iter(range(tries))

    def refuse(*paths):
        if next(left, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(*paths)

    monkeypatch.setattr(os, "replace", refuse)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def test_a_file_that_is_open_for_a_moment_is_replaced(old, monkeypatch):
    hold_open(monkeypatch, 3)
    write_atomically(old, b"new")
    assert old.read_bytes() == b"new"


def test_a_file_that_stays_open_is_named_and_kept(old, monkeypatch):
    hold_open(monkeypatch, 100)
    with pytest.raises(PermissionError, match=r"file: it is open.*Close it"):
        write_atomically(old, b"new")
    assert old.read_bytes() == b"old" and os.listdir(old.parent) == ["file"]


class Sips(io.RawIOBase):
    def __init__(self, room, when_full):
        self.taken, self.room, self.when_full = b"", room, when_full

    def write(self, data):
        sip = bytes(data[: min(3, self.room - len(self.taken))])
        self.taken += sip
        return len(sip) or self.when_full


def test_short_writes_are_completed():
    write_whole(file := Sips(100, 0), b"0123456789")
    assert file.taken == b"0123456789"


@pytest.mark.parametrize("when_full", [0, None])
def test_a_file_that_stops_taking_bytes_is_reported(when_full):
    with pytest.raises(OSError, match="only 7 of 10"):
        write_whole(Sips(7, when_full), b"0123456789")


def test_a_writer_that_counts_nothing_is_written_once():
    class Collector(list):
        write = list.append

    write_whole(file := Collector(), b"data")
    assert file == [b"data"]


def test_a_folder_is_tried_once_and_left_as_it_was(tmp_path, monkeypatch):
    check_writable(tmp_path)
    assert os.listdir(tmp_path) == []
    tries = []

    def refuse(path, mode):
        tries.append(path)
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr("tinygrad_mlp.files.open", refuse, raising=False)
    with pytest.raises(PermissionError) as error:
        check_writable(tmp_path)
    assert len(tries) == 1 and error.value.filename == str(tmp_path)


@pytest.mark.parametrize(
    ("system", "machine", "kernel", "pygraphviz", "new_numba"),
    [
        ("linux", "x86_64", "#1 SMP Debian", True, True),
        ("linux", "x86_64", "#1-Alpine SMP", False, True),
        ("win32", "AMD64", "10.0", True, True),
        ("win32", "ARM64", "10.0", False, True),
        ("darwin", "arm64", "Darwin Kernel", True, True),
        ("darwin", "x86_64", "Darwin Kernel", True, False),
        ("emscripten", "wasm32", "#1", False, True),
    ],
)
def test_compiled_packages_are_required_only_where_they_have_wheels(
    system, machine, kernel, pygraphviz, new_numba
):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    lines = project["project"]["dependencies"] + project["project"]["optional-dependencies"]["fast"]
    place = {"sys_platform": system, "platform_machine": machine, "platform_version": kernel}
    wanted = {
        needed.name: needed.specifier
        for needed in map(Requirement, lines)
        if not needed.marker or needed.marker.evaluate({**place, "python_version": "3.12"})
    }
    assert ("pygraphviz" in wanted) == pygraphviz
    assert "0.62.1" in wanted["numba"] and ("0.63" in wanted["numba"]) == new_numba
