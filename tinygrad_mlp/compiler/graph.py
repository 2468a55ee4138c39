"""A recorded forward pass, made into a whole step by the engine and the optimizer themselves."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..engine.backward import backward
from ..engine.modes import this_thread
from ..engine.node import Node, ancestors
from ..kernels.registry import Array, Kernel
from ..nn.utils import clip_factor, total_norm
from .operations import Input, Operation, overwrite
from .recorder import require_within
from .traced import Traced, constant, needed_for, tick


class Update(NamedTuple):
    """Parameters that get the same settings, by their places among the inputs."""

    positions: tuple[int, ...]
    slots: tuple[str, ...]


def is_passed(setting: Any) -> bool:
    """A formula may branch on a setting that is off, so only the others are passed on each call."""
    return bool(setting) and type(setting) is float


def leaves_of(loss: Operation, inputs: list[Input]) -> list[Input]:
    """The inputs that get a gradient."""
    reached = set(ancestors([loss.node])) if loss.node else set()
    return [x for x in inputs if x.node in reached]


class Graph:
    """Everything that one step computes.

    Its `arguments` are the recorded inputs, then each parameter's optimizer state, then each
    update's settings, then the clipping norm.
    """

    def __init__(
        self,
        end: Operation,
        loss: Operation,
        kept: list[Operation],
        updates: list[Update],
        settings: list[dict[str, Any]],
        formula: Callable[..., None] | None,
        clips: bool,
    ) -> None:
        self.operations, self.inputs, self.loss = end.path(), end.inputs, loss
        self.arguments = [x.value for x in self.inputs]
        self.checks = [op.value for op in self.operations if op.kernel is require_within]
        self._taken: set[Traced] = set()
        self.outputs = [self._own(operation.value) for operation in (loss, *kept)]
        last_written = {op.target: op for op in self.operations if op.kernel is overwrite}
        self.buffers = {x.value: self._own(op.value) for x, op in last_written.items()}

        self.backward_began = tick()
        self.steps: list[tuple[int, Node]] = []  # when each node's rule ended
        self.node_grads: dict[Node, Traced] = {}
        self.grads = self._backward(loss)

        self.update_began = tick()
        self.raw_grads = dict(self.grads)
        self.state: dict[Traced, tuple[Input, str]] = {}
        self.settings: dict[Traced, str] = {}
        self.writes: list[list[Traced]] = []  # for each parameter, the formula's edits in order
        self._update(updates, settings, formula, clips)
        self.results = [*self.outputs, *self.grads.values()]
        edits = [write for writes in self.writes for write in writes]
        self.values = needed_for([*self.checks, *self.results, *self.buffers.values(), *edits])

    def _own(self, value: Traced) -> Traced:
        """The value in memory that is nobody else's."""
        source = value.operands[0] if value.function is np.transpose else value
        if source is not value and source.function is np.matmul and value.ndim == 2:
            value = source.operands[1].T @ source.operands[0].T  # cheaper than a transposed copy
        elif value.is_view or value.function is None or value in self._taken:
            value = value.copy()
        self._taken.add(value)
        return value

    def _backward(self, loss: Operation) -> dict[Input, Traced]:
        assert loss.node is not None
        leaves = leaves_of(loss, self.inputs)
        mode = this_thread.mode
        mode.observer = self
        try:
            seed = constant(np.ones(loss.shape, loss.dtype))
            found = backward({loss.node: seed}, {x.node for x in leaves if x.node}, True)
        finally:
            mode.observer = None
        return {x: self._own(found[x.node]) for x in leaves if x.node}

    def forward(self, kernel: Kernel, inputs: list[Array], value: Array, node: Any) -> None:
        """Nothing runs forward while this observes."""

    def backward(self, node: Any, grad: Array, position: int, share: Array) -> None:
        self.node_grads[node] = grad
        self.steps.append((tick(), node))

    def _argument(self, sample: Array) -> Traced:
        self.arguments.append(Traced(sample))
        return self.arguments[-1]

    def _update(self, updates: list[Update], settings: Any, formula: Any, clips: bool) -> None:
        trained = [(self.inputs[i], update) for update in updates for i in update.positions]
        states = [
            {slot: self._argument(x.value.sample()) for slot in update.slots}
            for x, update in trained
        ]
        numbers = {}
        for update, given in zip(updates, settings, strict=True):
            passed = {name: self._argument(1.0) for name in given if is_passed(given[name])}
            for name, value in passed.items():
                self.settings[value], value.is_nonzero = name, True
            numbers[update] = {**given, **passed}
        if clips and trained:
            limit = self._argument(1.0)
            norm = total_norm([self.grads[x] for x, _ in trained])
            factor = clip_factor(norm, limit)  # type: ignore[arg-type]
            self.settings[limit], norm.hint, factor.hint = "max_norm", "grad_norm", "clip_factor"
            for x, _ in trained:
                self.grads[x] = (self.grads[x] * factor).astype(x.value.dtype, copy=False)

        self.writes_began = tick()
        for (x, update), state in zip(trained, states, strict=True):
            self.state.update({value: (x, slot) for slot, value in state.items()})
            self.writes.append([])
            for target in (x.value, *state.values()):
                target.writes = self.writes[-1]
            given = dict(numbers[update])
            grad = -self.grads[x] if given.pop("maximize") else self.grads[x]
            formula(x.value, grad, **state, **given)
            x.value.writes = None
