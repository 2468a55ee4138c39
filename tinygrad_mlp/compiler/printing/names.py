"""Names for the printed source, taken from the user's model and function."""

import contextlib
import inspect
import keyword
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ...core.operands import is_waiting
from ...core.tensor import Tensor
from ...engine.inspection import local_values
from ...engine.node import ancestors
from ...kernels.registry import BUILT_IN
from ...nn.module import Module
from ..capture.operations import Operation, Slot
from ..capture.recorder import Recorder
from ..capture.traced import Traced
from ..program import Block, Program, Value

_RESERVED = {"np", "io", "math", "zlib", "base64", "step", "unpack", "gradients"}
_RESERVED |= {"scattered", "replaced", "normal_cdf"}


class Names:
    def __init__(
        self,
        program: Program,
        roles: dict[Value, tuple[Value | None, str]],
        recorder: Recorder,
        edited: list[Any],
        function: Callable[..., Any],
        call: dict[str, Any],
    ) -> None:
        self.of: dict[Value, str] = {}
        self._labels: dict[Any, str] = {}  # of blocks, such as "fc1", or "relu2" outside any layer
        self._taken = {*_RESERVED, *keyword.kwlist}
        self._known: dict[Any, str] = {}  # layers by id, and tensors by their memory
        operations = recorder.position.path()
        self._survey(operations, function, call)

        kinds = {op: op.options.get("function", op.kernel or type(op)) for op in operations}
        counts, seen = Counter(kinds.values()), Counter[Any]()
        for operation, kind in kinds.items():
            seen[kind] += 1
            own = kind.__name__.lower() + (str(seen[kind]) if counts[kind] > 1 else "")
            label = self._labels[operation] = self._layer_of(operation) or own
            self._labels.update(
                {slot.node: label for slot in operation.results if slot and slot.node}
            )
            if operation.kernel is None:  # a derivative is many nodes, all of them its own
                made = [slot.node for slot in operation.results if slot and slot.node]
                self._labels = dict.fromkeys(ancestors(made), label) | self._labels
            self._name_inputs(operation, recorder)
        for target, array in zip(program.arguments[len(recorder.values) :], edited, strict=False):
            same = [
                x for x, y in zip(program.arguments, recorder.values, strict=False) if y is array
            ]
            self.give(target, "edited", same[0] if same else None)
        self.give(program.outputs[0], "loss")
        for block in program.forward:
            for value in block.results if block.check is None else ():
                self.give(value, f"{self.label(block)}_out")
        ordered = [*[x for x in program.gradients if x in roles], *roles]
        for value, (namesake, pattern) in [(x, roles[x]) for x in ordered]:
            if namesake is None or namesake in self.of:
                name = pattern.format(self.of.get(namesake))  # type: ignore[arg-type]
                self.give(value, name, namesake if pattern == "{}" else None)
        for operation in operations:
            self._name_variables(operation)

    def label(self, block: Block) -> str:
        """The layer or parameter whose work the block is."""
        return self.of.get(block.source) or self._labels.get(block.source, "")

    def give(self, value: Value, wanted: str, same_as: Value | None = None) -> None:
        if value in self.of:
            return
        stem = name = identifier(wanted)
        number = 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self.of[value] = name if same_as is None else self.of[same_as]
        self._taken.add(self.of[value])

    def _survey(self, operations: list[Operation], function: Any, call: dict[str, Any]) -> None:
        variables = dict(call)
        with contextlib.suppress(TypeError, ValueError):  # not every callable has variables
            found = inspect.getclosurevars(function)
            variables = {**found.globals, **found.nonlocals, **call}
        for model in (*variables.values(), *_outermost(operations)):
            if isinstance(model, Module):
                self._learn(model)
        for name, value in [*call.items(), *variables.items()]:
            self._know(value, name)
            for i, item in enumerate(value[:100] if isinstance(value, list | tuple) else ()):
                self._know(item, f"{name}{i}")

    def _know(self, tensor: Any, name: str) -> None:
        if isinstance(tensor, Tensor) and not is_waiting(tensor):
            self._known.setdefault(tensor._node or _identity(tensor._array), name)

    def _learn(self, model: Module) -> None:
        for path, module in model.named_modules():
            outer, _, last = path.rpartition(".")
            if last.isdigit():  # "0" says less than "linear0"
                path = f"{outer}.{type(module).__name__.lower()}{last}".lstrip(".")
            self._known.setdefault(id(module), path)
            for name, tensor in [*module._parameters.items(), *module._buffers.items()]:
                self._know(tensor, f"{path}_{name}" if path else name)

    def _layer_of(self, operation: Operation) -> str | None:
        layer = scope[0]() if (scope := operation.mode["scope"]) else None
        if layer is None or any(True for _ in layer.children()):
            return None
        return self._known.get(id(layer))

    def _name_inputs(self, operation: Operation, recorder: Recorder) -> None:
        roles = list(inspect.signature(operation.kernel or operation.carry_out).parameters)
        for i, x in enumerate(operation.arguments):
            if type(x) is Slot and x.position is not None:
                role = f"{self._labels[operation]}_{roles[min(i, len(roles) - 1)]}"
                given = recorder.values[x.position]
                key = recorder.nodes[x.position] or _identity(given)
                self.give(x.traced.value, self._known.get(key, role))

    def _name_variables(self, operation: Operation) -> None:
        """Borrow the kernel's own names. Run again, it gives the very same values."""
        inputs = [x.traced if type(x) is Slot else x for x in operation.arguments]
        if operation.kernel in BUILT_IN and not operation.mode["levels"]:
            for name, x in local_values(operation.kernel, inputs, operation.options).items():
                if type(x) is Traced and x.value.primitive is not None:
                    self.give(x.value, f"{self._labels[operation]}_{name}")


def _identity(array: Any) -> Any:
    """The same for a batch and for a reshaped view of it."""
    return (array.ctypes.data, array.size) if hasattr(array, "ctypes") else None


def _outermost(operations: list[Operation]) -> Iterator[Any]:
    for operation in operations:
        scope: Any = operation.mode["scope"]
        while scope is not None and scope[1] is not None:
            scope = scope[1]
        if scope is not None:
            yield scope[0]()


def identifier(text: str) -> str:
    """ASCII only, so that the source can be saved in any encoding."""
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
    return name if name[:1].isalpha() else f"layer_{name}".rstrip("_")
