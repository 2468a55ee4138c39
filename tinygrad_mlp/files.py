"""Writing a file whole or not at all."""

import contextlib
import os
import stat


def write_atomically(path: str | os.PathLike[str], *parts: bytes | memoryview) -> None:
    """Write beside the file, then swap. A kill or a full disk leaves the old file as it was."""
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
    draft = os.path.join(folder, f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, stat.S_IMODE(mode))
            file.writelines(parts)
        os.replace(draft, target)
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
