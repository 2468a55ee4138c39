"""Errors and warnings that speak of the user's program, not of ours."""

import contextlib
import os
import sys
import warnings
from collections.abc import Mapping
from types import FrameType

import numpy as np

_LIBRARIES = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    np.__path__[0] + os.sep,
    contextlib.__file__,
)


class ShapeError(RuntimeError):
    """Shapes do not fit. On its way out through a model, it learns the name of the layer."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.path: list[str] = []
        self.layer: object = None  # the innermost module
        self.outermost: object = None

    def __str__(self) -> str:
        if self.layer is None:
            return super().__str__()
        name = f"layer '{'.'.join(self.path)}', " if self.path else ""
        return f"In {name}{self.layer}: {super().__str__()}"


class OutOfScope(NotImplementedError, AttributeError):
    """PyTorch has it and this package does not."""

    def __init__(self, name: str = "This") -> None:
        super().__init__(name)

    def __str__(self) -> str:
        return (
            f"{self.args[0]} is out of scope: tinygrad_mlp trains MLPs on a CPU. Convolution, "
            "recurrence, attention, sparse and complex tensors and GPUs need PyTorch itself."
        )


def refuse_out(options: Mapping[str, object]) -> None:
    if "out" in options:
        raise TypeError("A method takes no `out=`. Use the function, as in `torch.sum(x, out=y)`.")


class MistakeWarning(UserWarning):
    """The program runs, but almost surely does not do what was meant."""


_warned: set[tuple[str, int, str]] = set()


def is_users_file(path: str) -> bool:
    return not path.startswith(_LIBRARIES)


def users_frame() -> FrameType:
    """The innermost call that is outside this package and NumPy."""
    frame = sys._getframe(1)
    while frame.f_back is not None and not is_users_file(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def warn_once(message: str) -> None:
    """Warn at the user's line, and only once for it, however often a training loop comes by."""
    frame = users_frame()
    place = frame.f_code.co_filename, frame.f_lineno
    if (*place, message) not in _warned:
        warnings.warn_explicit(message, MistakeWarning, *place, frame.f_globals.get("__name__"))
        _warned.add((*place, message))
