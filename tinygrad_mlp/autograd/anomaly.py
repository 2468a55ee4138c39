"""Finding the operation that first made a NaN or an inf."""

import linecache
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..core.errors import users_frame
from ..engine.box import innermost
from ..engine.modes import Observer, this_thread
from ..engine.node import Node
from ..kernels.registry import Array, Kernel

_made_at: WeakKeyDictionary[Node, tuple[str, int]] = WeakKeyDictionary()


def _worst(things: Iterable[Any]) -> int:
    """0 if all values are finite, 1 if there is an inf, and 2 if there is a NaN."""
    worst = 0
    for x in things:
        array = np.asarray(innermost(x.value if type(x) is Node else x))
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            worst = max(worst, 2 if np.isnan(array).any() else 1)
    return worst


_WORDS = ("", "inf", "nan")


def _quote(place: tuple[str, int] | None) -> str:
    if place is None:
        return (
            "That operation is part of a gradient, or ran before detection began. Include the "
            "forward pass to see where."
        )
    source = linecache.getline(*place).strip()
    return f'That operation comes from\n  File "{place[0]}", line {place[1]}\n    {source}'


class _Detector:
    """An inf that a step was given, such as a mask's, is no anomaly. One that it made is."""

    def __init__(self, outer: Observer | None) -> None:
        self.outer = outer

    def forward(self, kernel: Kernel, inputs: list[Array], value: Array, node: Any) -> None:
        if self.outer is not None:
            self.outer.forward(kernel, inputs, value, node)
        frame = users_frame()
        place = frame.f_code.co_filename, frame.f_lineno
        if node is not None:
            _made_at[node] = place
        made = _worst([value])
        if made and made > _worst(inputs):
            raise RuntimeError(
                f"{kernel.__name__} returned {_WORDS[made]} values in the forward pass. "
                + _quote(place)
            )

    def backward(self, node: Any, grad: Array, position: int, contribution: Array) -> None:
        if self.outer is not None:
            self.outer.backward(node, grad, position, contribution)
        made = _worst([contribution])
        if made and made > _worst([grad]):
            given = _worst(x for x in node.operands if not isinstance(x, float))
            hint = f"Its input already held {_WORDS[given]}: check the data and the weights. "
            raise RuntimeError(
                f"Function '{node.name()}' returned {_WORDS[made]} values in the backward pass of "
                f"{node.kernel.__name__}, for operand {position}. {hint if given else ''}"
                + _quote(_made_at.get(node))
            )


def is_anomaly_enabled() -> bool:
    """Whether this thread is looking for NaN and inf."""
    return isinstance(this_thread.mode.observer, _Detector)


def _switch(on: bool) -> bool:
    """Turn detection on or off for this thread, and say how it was."""
    mode = this_thread.mode
    observer = mode.observer
    if isinstance(observer, _Detector):
        mode.observer = observer if on else observer.outer
    elif on:
        mode.observer = _Detector(observer)
    return isinstance(observer, _Detector)


class detect_anomaly:
    """In this `with` block, the first operation to make a NaN or an inf raises. It is slow."""

    def __enter__(self) -> None:
        self._before = _switch(True)

    def __exit__(self, *exception: object) -> None:
        _switch(self._before)


class set_detect_anomaly(detect_anomaly):
    """Switch detection at once. In a `with` block, the old setting comes back at the end."""

    def __init__(self, mode: bool) -> None:
        self._before = _switch(mode)

    def __enter__(self) -> None:
        pass
