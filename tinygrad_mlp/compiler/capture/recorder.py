"""Running the user's function with its operations noted down but not carried out.

The function runs on every call, so a branch, a changed number or a swapped layer is always seen.
If it does something that cannot wait, such as reading a value, the recorder carries out what it has
noted and steps aside. The rest of that call is then ordinary eager code.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ...core.apply import apply
from ...core.operands import is_waiting
from ...core.seam import run_forward, wrap
from ...core.tensor import Tensor
from ...engine.box import CROSSINGS, Box, levels_of, primal_of
from ...engine.memory import is_lent, lent, owner
from ...engine.node import Node
from ...engine.running import VIEWS
from ...kernels import arithmetic, indexing
from ...kernels.registry import BUILT_IN, Array
from .call import Call
from .operations import Gradients, KernelCall, NewLeaf, Operation, Slot, require_within
from .traced import Untraceable

T = TypeVar("T")

MAX_OPERATIONS = 2000  # in one call

_PICKING = {*VIEWS, indexing.take}
_FIXED_EXPONENTS = (-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4)  # x * x is far quicker than pow
_SPECIAL, _KINDS, _NUMBERS = {*_PICKING, arithmetic.power}, {Gradients, NewLeaf}, (int, float)
_SHARES_MEMORY = "it edits a tensor that shares memory with another"
_HAS_A_GRAPH = "a tensor from outside has a hook, or a graph of its own"
_ndarray, _ref = np.ndarray, weakref.ref


class Recorder(Call):
    """While it is `mode.tracer`, the core hands it every operation."""

    def record(self, function: Callable[..., Tensor], arguments: Any, options: Any) -> Tensor:
        """Call the function. Afterwards, `why_eager` is None if its loss is still waiting."""
        mode = self.mode
        if mode.tracer is not None:
            mode.tracer.refuse("it calls another compiled step")
        if mode.observer is not None or mode.levels:
            self.refuse("anomaly detection, vmap or forward mode is on")
            return function(*arguments, **options)
        mode.tracer = self
        try:
            loss = function(*arguments, **options)
        except BaseException:
            mode.tracer = None
            self.abandon() if self.rehearsal else self.refuse("it failed")
            raise
        mode.tracer = None
        slot = getattr(loss, "_array", None)
        if type(slot) is not Slot or slot.node is None or slot.size != 1 or slot.node.levels:
            self.refuse("it does not return one number that it has computed from the weights")
        return loss

    # Noting operations

    def apply(self, kernel: Any, operands: list[Any], options: dict[str, Any]) -> Any:
        """Go one step along the tree. In place of a kernel there may be a kind of Operation."""
        values, nodes, known = self.values, self.nodes, self.known
        is_ours, name = True, kernel
        if kernel in _SPECIAL or kernel not in BUILT_IN:
            if kernel in _PICKING and all(type(x) is _ndarray for x in operands):
                return self._run_now(kernel, operands, options)  # a batch is picked out of data
            if kernel is arithmetic.power and operands[1] in _FIXED_EXPONENTS:
                operands = [operands[0], _Fixed((operands[1], type(operands[1])))]
            is_ours = kernel in BUILT_IN or kernel in CROSSINGS or kernel in _KINDS
            name = kernel if is_ours else getattr(kernel, "__code__", type(kernel))
        if options and is_ours:
            name = name, repr(options) if "key" in options else tuple(options.items())
        key, careful = [name, self.mode.grad_enabled], self.written or lent
        for x in operands:
            array = x.value if type(x) is Node else x
            if type(array) is not _ndarray:
                if type(array) is Slot or array is None or type(array) is _Fixed:
                    key.append(array)
                elif isinstance(array, _NUMBERS):
                    key.append(type(array))
                    values.append(array)
                    nodes.append(None)
                else:
                    return self._run_now(kernel, operands, options, "an operand is not plain")
                continue
            if careful:
                if id(owner(array)) in self.written:
                    return self._run_now(kernel, operands, options, _SHARES_MEMORY)
                if is_lent(array) and not self.rehearsal:  # NumPy may write to it at any time
                    array = array.copy()
            place = known.get(id(x))
            if place is not None and values[place] is array:
                key.append(place)
                continue
            node = x if type(x) is Node else None
            if node and (node.kernel or node.hooks):
                return self._run_now(kernel, operands, options, _HAS_A_GRAPH)
            known[id(x)] = len(values)
            key.append((array.shape, array.strides, array.dtype, node and place, node is None))
            values.append(array)
            nodes.append(node)

        operation = self.position.next.get(whole := tuple(key))
        if operation is None or not is_ours:
            operation = self._trace(kernel, whole, options, is_ours)
        if operation is None or operation.at_once:
            return self._run_now(kernel, operands, options)
        self.position = operation
        if kernel in _KINDS:
            return operation.results
        return self._tensor_for(operation.results[0])

    def _trace(self, kernel: Any, key: Any, options: Any, is_ours: bool) -> Operation | None:
        """Trace an operation that has not come at this point before, or a user's own kernel."""
        tape, inputs, before = self.tree.tape, [*self.position.inputs], self.position.next.get(key)
        operation: Operation = (kernel if kernel in _KINDS else KernelCall)(self.position, inputs)
        operation.kernel, operation.options = None if kernel in _KINDS else kernel, options
        for part in key[2:]:
            if type(part) in (tuple, type):
                inputs.append(part := self._new_input(inputs))
            elif type(part) in (int, _Fixed):
                part = inputs[part] if type(part) is int else part[0]
            operation.arguments.append(part)
        try:
            if len(self.made) >= MAX_OPERATIONS:
                raise Untraceable(f"it has more than {MAX_OPERATIONS} operations")
            if before is not None and before.changes:
                raise Untraceable(
                    f"the kernel {kernel.__name__} draws random numbers, or reads something that "
                    "changes. Pass that to it as an operand"
                )
            self.aside(lambda: operation.trace(tape))
            if not is_ours and isinstance(operation, KernelCall):
                operation.work = operation.fingerprint(tape)
                if isinstance(before, KernelCall) and before.work == operation.work:
                    return before
                operation.changes = before is not None
        except Exception as error:  # if the user is at fault, the eager run will say so properly
            self.refuse(str(error) if isinstance(error, Untraceable) else f"of {error!r}")
            return None
        self.position.next[key] = operation
        self.tree.size += 1
        return operation

    def _new_input(self, inputs: list[Slot]) -> Slot:
        position = len(inputs)
        traced: Any = self.tree.tape.argument(position, self.values[position])
        node = self.nodes[position]
        earlier = [x.node for x, real in zip(inputs, self.nodes, strict=False) if real is node]
        slot = Slot(traced, node and (earlier[0] if earlier else Node(traced)), position)
        slot.stand_in_for(None, (), None)
        return slot

    def _run_now(self, kernel: Any, operands: list[Any], options: Any, why: str = "") -> Any:
        """Carry out a call that is not noted after all; with a reason, and everything before it."""
        count = len(self.position.inputs)
        if len(self.values) > count:
            self.known = {key: place for key, place in self.known.items() if place < count}
            del self.values[count:], self.nodes[count:]
        if why or (self.written and any(id(owner(x)) in self.written for x in operands)):
            self.refuse(why or _SHARES_MEMORY)
        if kernel in _KINDS:
            return None
        operands = [x[0] if type(x) is _Fixed else x for x in operands]
        if self.why_eager is not None:
            slots = [x.value if type(x) is Node else x for x in operands]
            real = [self.done[x]._operand() if type(x) is Slot else None for x in slots]
            operands = [x if it is None else it for x, it in zip(operands, real, strict=True)]
        return self.aside(lambda: run_forward(kernel, operands, options))

    def aside(self, function: Callable[[], T]) -> T:
        outer, self.mode.tracer = self.mode.tracer, None
        try:
            return function()
        finally:
            self.mode.tracer = outer if self.why_eager is None else None

    def _tensor_for(self, slot: Slot) -> Any:
        tensor = wrap(slot, slot.stand_in)
        self.made.append(_ref(tensor))
        return tensor

    # What else the core asks

    def gradients(self, starts: Sequence[Any], inputs: Sequence[Any], create_graph: bool) -> Any:
        given = [*[x for pair in starts for x in pair], *inputs]
        operands = [None if x is None else x._operand() for x in given]
        options = {"outputs": len(starts), "create_graph": create_graph, "in": self.mode.levels}
        slots = self.apply(Gradients, operands, options)
        return slots and [slot and self._tensor_for(slot) for slot in slots]

    def requires_grad(self, tensor: Any, wanted: bool) -> bool:
        if not is_waiting(tensor):
            return False
        if not wanted or self.is_written(tensor):
            self.refuse("it switches requires_grad of a tensor that it has computed")
        elif slots := self.apply(NewLeaf, [tensor._array], {}):
            (slot,) = slots
            tensor._array, tensor._node, tensor._base = slot, slot.stand_in, None
        return self.why_eager is None

    def next_level(self) -> int:
        self.levels_begun += 1
        return self.tree.first_level + self.levels_begun

    def reading(self, tensor: Any, may_write: bool = False) -> None:
        if is_waiting(tensor) or id(owner(tensor._array)) in self.written:
            self.refuse("it needs a tensor's values, as item(), `if` or a hook on it does")
        elif may_write:  # the operations that have used it keep the values that they saw
            for place in self._places_of(tensor._array):
                if any(x._array.memory.position == place for x in self.waiting()):
                    return self.refuse("it hands NumPy a tensor that it has a view of")
                self.values[place] = self.values[place].copy()

    def assume_within(self, tensor: Any, low: float, high: float) -> None:
        if tensor._array.size:
            apply(require_within, tensor, low=low, high=high)

    def edit(self, target: Any, compute: Callable[[], Any], operands: Sequence[Any]) -> bool:
        """`x += y` is noted as `x = x + y`, where nobody could tell the difference."""
        tensors, array = [x for x in (target, *operands) if isinstance(x, Tensor)], target._array
        if not any(is_waiting(x) or (self.mode.grad_enabled and x.requires_grad) for x in tensors):
            reads_written = any(id(owner(x._array)) in self.written for x in tensors)
            if reads_written or self._places_of(array):
                self.refuse("it edits a tensor in place that it has used")
            return False
        if self._may_rebind(target):
            result = compute()
            slot, is_outside = result._array, not is_waiting(target) or self.is_written(target)
            fits = type(slot) is Slot and slot.memory is slot and _levels(slot) <= _levels(array)
            if result._node is not None and target._is_viewed:
                fits = False  # an older view would need the new history
            if fits and not (is_outside and levels_of(slot.traced)):
                if not is_waiting(target):
                    self.made.append(_ref(target))
                    self.written[id(owner(array))] = _ref(target), array, slot
                for block, (ref, memory, _) in self.written.items():
                    if ref() is target:
                        self.written[block] = ref, memory, slot
                target._array, target._node = slot, result._node
                return True
        self.refuse("it edits a tensor in place that it has a view of, or that needs a gradient")
        return False

    def _may_rebind(self, target: Any) -> bool:
        """Whether the tensor is the only one that shows its memory, and may be edited at all."""
        array, node = target._array, target._node
        shown = {x._array.memory for x in self.waiting(other_than=target)}
        if target._base is not None or isinstance(array, Box):
            return False
        if is_waiting(target):
            is_recorded = node is None or (self.mode.grad_enabled and node.kernel is not None)
            return is_recorded and array.memory is array and array not in shown
        places = {slot.position for slot in shown}
        is_ours = node is None and array.flags.writeable and not is_lent(array)
        return is_ours and places.isdisjoint(self._places_of(array))

    def _places_of(self, array: Array) -> list[int]:
        """The inputs that share the array's memory."""
        block = owner(array)
        return [place for place, x in enumerate(self.values) if owner(x) is block]


class _Fixed(tuple[Any, type]):
    """A number that is built into the program, where others are passed on each call."""


def _levels(x: Any) -> Any:
    return levels_of(primal_of(x.traced)) if type(x) is Slot else frozenset()
