"""A recorded forward pass, made into a whole step by the engine and the optimizer themselves."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...engine import sending
from ...engine.editable import Editable
from ...engine.modes import quiet, switched
from ...engine.node import Node
from ...kernels import primitives
from ...nn.utils import clip_factor, total_norm
from ..program import Block, Program, Value
from .operations import Operation, Slot, ones_like, require_within, traced_form, values_in
from .traced import Tape, Traced, copy_of


class Update(NamedTuple):
    """Parameters that get the same settings, by their places among the gradients."""

    places: tuple[int, ...]
    slots: tuple[str, ...]


def is_passed(setting: Any) -> bool:
    """A formula may branch on a setting that is off, so only the others are passed on each call."""
    return bool(setting) and type(setting) is float


class Assembly:
    """Collects a program's phases, and what the printed source calls its values.

    The arguments are the recorded inputs; the arrays that the loss function edits; each parameter
    with its optimizer state; each update's settings; and the clipping norm.
    """

    def __init__(self, tape: Tape, inputs: Sequence[Slot]) -> None:
        self.tape, self.arguments = tape, [x.traced.value for x in inputs]
        self.phases: tuple[list[Block], ...] = [], [], []
        self.outputs: list[Value] = []
        self.gradients: list[Value] = []
        # For a value: the value that it is named after, and the pattern of its name.
        self.roles: dict[Value, tuple[Value | None, str]] = {}
        self._taken: set[Value] = set()

    def program(self) -> Program:
        return Program.of(self.arguments, self.phases, self.outputs, self.gradients)

    def _argument(self, like: Any, namesake: Value | None, pattern: str) -> Traced:
        traced = self.tape.argument(("more", len(self.arguments)), like)
        self.arguments.append(traced.value)
        self.roles[traced.value] = namesake, pattern
        return traced

    def _own(self, traced: Any) -> Value:
        """The value in memory that is nobody else's."""
        traced = traced_form(traced, self.tape)
        value: Value = traced.value
        if value.primitive is primitives.transpose and value.sources[0].primitive is np.matmul:
            a, b = [Traced(x, self.tape) for x in value.sources[0].sources]
            value = (b.T @ a.T).value if a.ndim == b.ndim == 2 else value  # cheaper than a copy
        if value.view is not None or value.primitive is None or value in self._taken:
            value = copy_of(value)
        self._taken.add(value)
        return value

    def add_forward(self, end: Operation, outputs: list[Slot], written: list[Slot]) -> None:
        owned = {slot: self._own(slot.traced) for slot in (*outputs, *written)}
        for operation in end.path():
            slots = [slot for slot in operation.results if slot is not None]
            results = [x for s in slots for x in ([owned[s]] if s in owned else s.values())]
            check = results[0] if operation.kernel is require_within else None
            self.phases[0].append(Block(operation, results, check))
        self.outputs = [owned[slot] for slot in outputs]
        for slot in written:
            target = self._argument(slot.traced, None, "edited").value
            self.phases[2].append(Block(None, writes=[(target, owned[slot])]))

    def add_backward(self, loss: Any, leaves: list[Any]) -> None:
        if not leaves:
            return
        seeds, wanted = {loss.node: ones_like(loss, self.tape)}, {x.node for x in leaves}
        with switched(observer=self):
            found = quiet().run(sending.backward, seeds, wanted, True)
        self.gradients = [self._own(found[x.node]) for x in leaves]
        self.phases[1].append(Block(None, self.gradients))
        for x, gradient in zip(leaves, self.gradients, strict=True):
            self.roles[gradient] = x.traced.value, "grad_{}"

    def take_gradients(self, grads: Sequence[Any]) -> None:
        """For an update alone: the gradients are arguments, in place of the two passes."""
        self.gradients = [self._argument(grad, None, "grad").value for grad in grads]

    def forward(self, *arguments: Any, **options: Any) -> None:
        """Nothing runs forward while this observes."""

    def backward(self, node: Node, grad: Any, position: int, contribution: Any) -> None:
        self.phases[1].append(Block(node, values_in(contribution)))
        if type(grad) is type(node.value) is Traced:
            self.roles[grad.value] = node.value.value, "grad_{}"

    def add_update(
        self,
        parameters: dict[int, Value],
        updates: Sequence[Update],
        settings: list[dict[str, Any]],
        formula: Callable[..., None],
        clips: bool,
    ) -> None:
        """`parameters` gives, for a place among the gradients, the value to name things after."""
        grads = {place: Traced(self.gradients[place], self.tape) for place in parameters}
        arrays: dict[int, dict[str, Traced]] = {}
        for update in updates:
            for place in update.places:
                like, namesake = grads[place], parameters[place]
                arrays[place] = {"param": self._argument(like, namesake, "{}")}
                arrays[place] |= {
                    s: self._argument(like, namesake, "{}_" + s) for s in update.slots
                }
        numbers = []
        for given in settings:
            passed = {
                name: self._argument(1.0, None, name) for name in given if is_passed(given[name])
            }
            for number in passed.values():
                number.is_nonzero = True
            numbers.append({**given, **passed})
        if clips:
            grads = self._clipped(grads, parameters)
        for update, given in zip(updates, numbers, strict=True):
            sign = given.pop("maximize")
            for place in update.places:
                boxes = {name: Editable(x) for name, x in arrays[place].items()}
                formula(**boxes, grad=-grads[place] if sign else grads[place], **given)
                writes = [(x.value, boxes[name].value.value) for name, x in arrays[place].items()]
                self.phases[2].append(Block(parameters[place], writes=writes))

    def _clipped(self, grads: dict[int, Any], parameters: dict[int, Value]) -> dict[int, Any]:
        norm: Any = total_norm(list(grads.values()))
        factor: Any = clip_factor(norm, self._argument(1.0, None, "max_norm"))
        self.roles |= {norm.value: (None, "grad_norm"), factor.value: (None, "clip_factor")}
        for place, grad in grads.items():
            self.gradients[place] = self._own((grad * factor).astype(grad.dtype, copy=False))
            self.roles[self.gradients[place]] = parameters[place], "clipped_grad_{}"
        self.phases[2].insert(0, Block(None, [self.gradients[place] for place in grads]))
        return {place: Traced(self.gradients[place], self.tape) for place in grads}
