"""One call of the loss function: what has been noted so far, and how to carry it out after all."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.seam import wrap
from ...engine.memory import note_writes, owner
from ...engine.modes import switched, this_thread
from ...engine.node import Node, tick
from ...kernels.registry import Array
from .operations import Operation, Slot, require_within
from .traced import Tape


class Tree:
    """What a step remembers from call to call."""

    def __init__(self) -> None:
        self.root, self.tape, self.size = Operation(), Tape(), 0
        self.first_level = tick() << 32  # apart from the levels of eager code and of other steps


class Call:
    def __init__(self, tree: Tree, rehearsal: bool = False) -> None:
        self.mode, self.tree, self.position = this_thread.mode, tree, tree.root
        self.rehearsal = rehearsal  # only to print the step: nothing may be carried out
        self.why_eager: str | None = None
        self.levels_begun = 0
        self.values: list[Any] = []  # the arrays and numbers from outside,
        self.nodes: list[Node | None] = []  # and the node of each
        self.known: dict[int, int] = {}  # by the id of a node or else an array: its place there
        self.made: list[Callable[[], Any]] = []  # weakly, the tensors that wait for their values
        self.written: dict[int, tuple[Callable[[], Any], Array, Slot]] = {}  # by block of memory

    def is_written(self, tensor: Any) -> bool:
        return any(ref() is tensor for ref, _, _ in self.written.values())

    def waiting(self, other_than: Any = None) -> list[Any]:
        """The tensors without values that something still holds."""
        return [
            x
            for ref in self.made
            if (x := ref()) is not None and x is not other_than and type(x._array) is Slot
        ]

    def abandon(self) -> None:
        """No step will run. Give values to whatever was kept, but write into nothing."""
        if self.why_eager is None:
            self.why_eager = "it was abandoned"
            self.restore_written()
            self.written = {}
            if self.waiting():
                self._carry_out_all(checks=False)

    def restore_written(self) -> None:
        for ref, array, _ in self.written.values():
            if (tensor := ref()) is not None:
                tensor._array, tensor._node = array, None

    def refuse(self, why: str) -> None:
        """Carry out what was noted, give each waiting tensor its values, and step aside."""
        if self.why_eager is None:
            if self.rehearsal:
                raise RuntimeError(f"This step cannot be printed, because {why}. Take that out.")
            self.why_eager, self.mode.tracer = why, None
            self._carry_out_all(checks=True)

    def _carry_out_all(self, checks: bool) -> None:
        self.done: dict[Slot, Any] = {}  # the real tensor for each slot
        done, failed = self.done, None
        for slot, x, node in zip(self.position.inputs, self.values, self.nodes, strict=False):
            if type(x) is np.ndarray:  # backward may need the values from before a write
                x = wrap(x.copy() if id(owner(x)) in self.written else x, node)
            done[slot] = x
        targets = {slot: array for _, array, slot in self.written.values()}
        for operation in self.position.path():
            with switched(**operation.mode):
                given = [done[x] if type(x) is Slot else x for x in operation.arguments]
                done.update(zip(operation.results, operation.carry_out(*given), strict=True))
            slot = operation.results[0]
            if operation.kernel is require_within and checks and not done[slot]:
                failed = failed or operation.options
            if slot in targets and not failed:
                targets[slot][...] = done[slot]._values()
                note_writes(targets[slot])
                done[slot] = wrap(targets[slot], done[slot]._node)
        if failed:
            self.restore_written()
        self._hand_out()
        if failed:
            raise ValueError(
                "The loss needs values from {low} to {high}, not others or NaN.".format(**failed)
            )

    def _hand_out(self) -> None:
        waiting = self.waiting()
        for tensor in waiting:
            real = self.done[tensor._array]
            tensor._array, tensor._node = real._array, real._node
            if real._node is not None and real._node.kernel is None:
                tensor._leaf, real._node.owner = real._node, weakref.ref(tensor)
        for tensor in waiting:
            if (base := tensor._base) is not None:
                tensor._seen = base._array, base._node
                if type(tensor._array) is np.ndarray and owner(tensor._array) is not owner(
                    base._array
                ):
                    tensor._base = None
