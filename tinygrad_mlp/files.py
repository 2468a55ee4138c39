"""Writing a file whole or not at all."""

import contextlib
import errno
import io
import os
import stat
import sys
import time
from typing import IO

Place = str | os.PathLike[str]

_PAUSES = (0.01, 0.05, 0.1, 0.25, 0.5, 1.0)  # seconds between tries to replace a file


def write_atomically(path: Place, *parts: bytes | memoryview) -> None:
    """Write beside the file, then swap. A kill, a full disk or a power cut leaves a whole file."""
    target = os.path.realpath(path) if os.path.islink(path) else os.fspath(path)
    mode = os.stat(path).st_mode if os.path.exists(path) else None
    if mode is not None and stat.S_ISDIR(mode):
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Add a file name.")
    if mode is not None and not os.access(path, os.W_OK):
        raise PermissionError(f"Cannot write {path}: it is read-only.")
    if mode is not None and not stat.S_ISREG(mode):  # a pipe or a device must not be swapped out
        with open(path, "wb") as file:
            return file.writelines(parts)
    folder = os.path.dirname(target)
    draft = _draft_in(folder)
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, stat.S_IMODE(mode))
            file.writelines(parts)
            file.flush()
            _sync(file.fileno())
        _replace(draft, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.remove(draft)
        if isinstance(error, FileNotFoundError):
            raise FileNotFoundError(
                f"Cannot write {path}: create the folder {folder} first."
            ) from None
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not the draft
        raise
    # The new name is part of the folder, so sync that too. Windows cannot open a folder.
    with contextlib.suppress(OSError):
        descriptor = os.open(folder or ".", os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _draft_in(folder: Place) -> str:
    return os.path.join(folder, f".{os.urandom(8).hex()}.tmp")


def _sync(descriptor: int) -> None:
    """Wait until the data is on the disk."""
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, fsync stops at the drive's cache
        import fcntl

        with contextlib.suppress(OSError):  # network drives lack it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _replace(draft: str, target: str) -> None:
    """Windows refuses while either file is open, as it is for a moment in a virus scanner."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(pause)
    try:
        os.replace(draft, target)
    except PermissionError:
        raise PermissionError(
            f"Cannot replace {target}: it is open in a program, or protected. Close it, or choose "
            "another name. The file is as it was."
        ) from None


def write_whole(file: Place | IO[bytes], data: bytes) -> None:
    """Write to a path atomically, or to a file object until it has taken every byte."""
    if isinstance(file, str | os.PathLike):
        return write_atomically(file, data)
    rest: bytes | memoryview = data
    while rest:
        count: int | None = file.write(rest)
        if count is None and not isinstance(file, io.RawIOBase):
            break  # a simple writer, which takes everything and counts nothing
        if not count or count < 0:
            raise OSError(
                errno.EIO, f"The file took only {len(data) - len(rest):,} of {len(data):,} bytes"
            )
        rest = memoryview(rest)[count:]
    if hasattr(file, "flush"):
        file.flush()


def check_writable(folder: Place) -> None:
    """Raise OSError unless a file can be made in the folder.

    On Windows `os.access` passes every folder, and `tempfile` tries billions of names in one that
    is read-only.
    """
    draft = _draft_in(folder)
    try:
        open(draft, "xb").close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(folder)) from None
    with contextlib.suppress(OSError):
        os.remove(draft)
