"""The tree of all operation sequences that a step has seen. A call is one path from the root."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ...core import gradients
from ...core.apply import apply
from ...core.basics import detach
from ...engine import sending
from ...engine.box import Box, innermost, levels_of
from ...engine.lifted import Lifted
from ...engine.modes import quiet, this_thread
from ...engine.node import Node
from ...engine.running import VIEWS, run
from ...kernels.arithmetic import add
from ...kernels.registry import Kernel, Result, built_in
from ..program import Value
from .traced import Tape, Traced


@built_in
def require_within(x: Any, *, low: float, high: float) -> Result:
    """y = whether low ≤ x ≤ high throughout"""
    x = innermost(x)
    return np.min((x >= low) & (x <= high)), ()


class Slot:
    """An input or a result. Until the step runs, it stands in for a tensor's array."""

    def __init__(self, traced: Any, node: Node | None, position: int | None = None) -> None:
        self.traced, self.node = traced, node  # the node's graph is of traced values
        self.position = position  # among the inputs
        self.shape, self.dtype = traced.shape, traced.dtype
        self.ndim, self.size = traced.ndim, traced.size
        self.memory = self  # the slot that it is a view of,
        self.view: Callable[[Any], Any] = lambda array: array  # and how to take that view
        self.stand_in: Node | None = None  # the node that its tensor shows

    def stand_in_for(self, kernel: Kernel | None, operands: Sequence[Any], options: Any) -> None:
        if self.node is not None:
            shown = [x.stand_in if isinstance(x, Slot) and x.stand_in else x for x in operands]
            self.stand_in = Node(self, kernel, shown, options)  # type: ignore[arg-type]
            self.stand_in.owner = None if kernel else lambda: None

    def operand(self) -> Any:
        if self.node is None:
            return self.traced
        self.node.value = self.traced
        return self.node

    def values(self) -> list[Value]:
        return values_in(self.traced)

    @property
    def flags(self) -> Any:
        return innermost(self.traced).flags

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise RuntimeError(
            "A tensor made inside a compiled step has no values until the step ends. Read it after "
            "the step, and use it only in the thread that called the step."
        )


def values_in(x: Any) -> list[Value]:
    if type(x) is Traced:
        return [x.value]
    return [value for part in x.parts() for value in values_in(part)] if isinstance(x, Box) else []


class Operation:
    """One noted call. Each kind can be traced when it is new, and carried out on real tensors."""

    kernel: Kernel | None = None
    options: dict[str, Any]
    at_once = False  # whether it is always carried out on the spot
    changes = False  # whether a user's kernel has done something else than the time before

    def __init__(self, parent: "Operation | None" = None, inputs: Sequence[Slot] = ()) -> None:
        self.parent, self.inputs = parent, inputs  # those of the whole path so far
        self.next: dict[Any, Operation] = {}
        self.arguments: list[Any] = []  # slots and constants
        self.results: list[Any] = []  # slots
        mode = this_thread.mode
        self.mode: Any = {
            "grad_enabled": mode.grad_enabled,
            "levels": mode.levels,
            "scope": mode.scope,
        }

    def trace(self, tape: Tape) -> None:
        raise NotImplementedError

    def carry_out(self, *arguments: Any) -> Sequence[Any]:
        raise NotImplementedError

    def path(self) -> list["Operation"]:
        """The operations from the first to this one."""
        found, operation = [], self
        while operation.parent is not None:
            found.append(operation)
            operation = operation.parent
        return found[::-1]


class KernelCall(Operation):
    kernel: Kernel
    work: list[Value]  # for a user's kernel: its fingerprint

    def trace(self, tape: Tape) -> None:
        get: Any = Slot.operand if self.mode["grad_enabled"] else lambda x: x.traced
        operands = [get(x) if isinstance(x, Slot) else x for x in self.arguments]
        result = quiet().run(run, self.kernel, operands, self.options, True)
        node, value = (result, result.value) if type(result) is Node else (None, result)
        self.results = [slot := Slot(traced_form(value, tape), node)]
        slot.stand_in_for(self.kernel, self.arguments, self.options)
        if self.kernel in (*VIEWS, detach):
            source, take = self.arguments[0], partial(self.kernel, **self.options)
            slot.memory, slot.view = source.memory, lambda array: take(source.view(array))[0]
        # Labels, indices and masks are worked out at once, so that checks on them see values.
        waits = any(isinstance(x, Slot) and x.position is None for x in self.arguments)
        is_index = slot.dtype.kind != "f" and slot.ndim > 0 and type(slot.traced) is Traced
        self.at_once = is_index and not waits

    def fingerprint(self, tape: Tape) -> list[Value]:
        """All that the kernel and its rules compute. The tape makes equal work the same values."""
        (slot,) = self.results
        found, g = slot.values(), tape.argument("g", slot.traced)
        for rule, x in zip(slot.node.rules, slot.node.operands) if slot.node else ():  # noqa: B905
            found += values_in(traced_form(rule(g), tape)) if type(x) is Node else []
        return found  # type: ignore[no-any-return]

    def carry_out(self, *arguments: Any) -> Sequence[Any]:
        return [apply(self.kernel, *arguments, **self.options)]


class NewLeaf(Operation):
    """x.requires_grad_(), for an x that the step has computed."""

    def trace(self, tape: Tape) -> None:
        (x,) = self.arguments
        self.results = [slot := Slot(x.traced, Node(x.traced))]
        slot.memory, slot.node.levels = x.memory, levels_of(x.traced)  # type: ignore[union-attr]
        slot.view = x.view
        slot.stand_in_for(None, (), None)

    def carry_out(self, *arguments: Any) -> Sequence[Any]:
        return [arguments[0]._wrap(arguments[0]._array).requires_grad_()]


class Gradients(Operation):
    """autograd.grad. The arguments are each output with its seed, then the inputs."""

    def _parted(self, arguments: Sequence[Any]) -> tuple[list[Any], Sequence[Any]]:
        cut = 2 * self.options["outputs"]
        return list(zip(arguments[:cut:2], arguments[1:cut:2], strict=True)), arguments[cut:]

    def trace(self, tape: Tape) -> None:
        (starts, inputs), lifts = self._parted(self.arguments), self.options["create_graph"]
        seeds: dict[Node, Any] = {}
        for output, given in starts:
            seed = given.traced if given else ones_like(output, tape)
            seed = Lifted(seed, given and given.node) if lifts else seed
            seeds[output.node] = seeds[output.node] + seed if output.node in seeds else seed
        found = quiet().run(sending.backward, seeds, {x.node for x in inputs}, True, lifts)
        for x in inputs:
            grad: Any = found.get(x.node)
            slot = None
            if grad is not None:
                value, node = (grad.value, grad.node) if type(grad) is Lifted else (grad, None)
                slot = Slot(traced_form(value, tape), node)
                slot.stand_in_for(add, self.arguments, None)  # any kernel that has no warning
            self.results.append(slot)

    def carry_out(self, *arguments: Any) -> Sequence[Any]:
        return gradients.gradients(*self._parted(arguments), True, self.options["create_graph"])


def ones_like(slot: Slot, tape: Tape) -> Any:
    return np.broadcast_to(traced_form(slot.dtype.type(1), tape), slot.shape)


def traced_form(x: Any, tape: Tape) -> Any:
    """A result that depends on no input comes out as a plain array."""
    return x if isinstance(x, Box) else Traced(tape.value_of(x), tape)
