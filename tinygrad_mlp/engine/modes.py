"""The switches that change how operations run. Each thread has its own."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from ..kernels.registry import Array, Kernel
from .node import Node, tick

T = TypeVar("T")

# The module calls in progress, innermost first: (weak reference to the module, outer scope).
Scope: TypeAlias = "tuple[Callable[[], Any], Scope] | None"


class Level(NamedTuple):
    """One call of vmap or jvp. A box belongs to one level, so that nested calls stay apart."""

    number: int  # higher for a later call
    size: int | None = None  # of vmap's hidden axis; None for jvp
    randomness: str = "error"


class Observer(Protocol):
    """Is shown every step. Anomaly detection and the pictures are observers."""

    def forward(self, kernel: Kernel, inputs: list[Array], value: Array, node: Any) -> None:
        """A kernel ran on tensors. The node is None if nothing was recorded."""

    def backward(self, node: Node, grad: Array, position: int, contribution: Array) -> None:
        """A rule turned the node's gradient into a contribution to the operand at `position`."""


class Tracer(Protocol):
    """The compiler, while it notes operations down in place of running them.

    Tensors stand above the engine, so they have no type here.
    """

    def apply(self, kernel: Kernel, operands: list[Any], options: dict[str, Any]) -> Any:
        """Note a kernel's call, and give the tensor that waits for its result."""

    def gradients(self, starts: Sequence[Any], inputs: Sequence[Any], create_graph: bool) -> Any:
        """Note a call of autograd.grad, and give its results; or None, to have it run."""

    def requires_grad(self, tensor: Any, wanted: bool) -> bool:
        """Note that a tensor becomes a leaf, or stops being one. False leaves it to the caller."""

    def assume_within(self, tensor: Any, low: float, high: float) -> None:
        """Note a check on values that are still to come."""

    def edit(self, target: Any, compute: Callable[[], Any], operands: Sequence[Any]) -> bool:
        """Note that target ← compute(). False leaves it to the caller, inside `aside`."""

    def reading(self, tensor: Any, may_write: bool = False) -> None:
        """Make sure that the tensor holds its values."""

    def aside(self, function: Callable[[], T]) -> T:
        """Call the function with nothing noted."""

    def refuse(self, why: str) -> None:
        """Carry out what was noted, and leave the rest of this call to eager mode."""

    def next_level(self) -> int:
        """A level's number that is the same on every call of the step."""


class Mode:
    __slots__ = ("grad_enabled", "latest_graph", "levels", "observer", "scope", "tracer")

    def __init__(self) -> None:
        self.grad_enabled = True
        self.scope: Scope = None
        self.levels: tuple[Level, ...] = ()  # those in progress, outermost first
        self.observer: Observer | None = None
        self.tracer: Tracer | None = None
        self.latest_graph: list[Callable[[], Node | None]] = []  # see freeing.py


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.mode = Mode()


this_thread = _ThisThread()


def new_level(size: int | None = None, randomness: str = "error") -> Level:
    tracer = this_thread.mode.tracer
    return Level(tick() if tracer is None else tracer.next_level(), size, randomness)


@contextmanager
def switched(**settings: Any) -> Iterator[None]:
    """Give the mode these settings for the length of a `with` block."""
    mode = this_thread.mode
    before = {name: getattr(mode, name) for name in settings}
    try:
        for name, value in settings.items():
            setattr(mode, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(mode, name, value)


# As in PyTorch, log(0) is -inf without a warning. `quiet().run(f, x)` calls f(x) that way, at a
# tenth of the cost of np.errstate and without touching the program's own NumPy settings.
_quiet = Context()
_quiet.run(np.seterr, all="ignore")
quiet = _quiet.copy
