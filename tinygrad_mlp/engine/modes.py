"""The switches that change how operations run. Each thread has its own."""

import threading
from collections.abc import Callable
from contextvars import Context
from typing import Any, Protocol, TypeAlias

import numpy as np

from ..kernels.registry import Array, Kernel

# The module calls in progress, innermost first: (weak reference to the module, outer scope).
Scope: TypeAlias = "tuple[Callable[[], Any], Scope] | None"


class Observer(Protocol):
    """Is shown every step. Anomaly detection and the pictures are observers."""

    def forward(self, kernel: Kernel, inputs: list[Array], value: Array, node: Any) -> None:
        """A kernel ran. The node is None if nothing was recorded."""

    def backward(self, node: Any, grad: Array, position: int, share: Array) -> None:
        """A rule turned the node's gradient into the share for its operand at `position`."""


class Mode:
    __slots__ = ("grad_enabled", "last_output", "observer", "scope", "tracer")

    def __init__(self) -> None:
        self.grad_enabled = True
        self.scope: Scope = None
        self.observer: Observer | None = None
        self.tracer: Any = None  # set by the compiler, which takes operations instead of NumPy
        self.last_output: Callable[[], Any] = lambda: None  # see node.forget_previous_graph


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.mode = Mode()


this_thread = _ThisThread()

# As in PyTorch, log(0) is -inf without a warning. `quiet().run(f, x)` calls f(x) that way, at a
# tenth of the cost of np.errstate and without touching the program's own NumPy settings.
_quiet = Context()
_quiet.run(np.seterr, all="ignore")
quiet = _quiet.copy
