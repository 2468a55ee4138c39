"""Names for the printed source, taken from the user's model and function."""

import contextlib
import inspect
import keyword
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ..core.tensor import Tensor
from ..nn.module import Module
from .graph import Graph
from .operations import Operation
from .traced import Traced

_RESERVED = {"np", "io", "math", "zlib", "base64", "step", "unpack", "scattered", "normal_cdf"}


class Names:
    def __init__(
        self, graph: Graph, given: list[Any], function: Callable[..., Any], call: dict[str, Any]
    ) -> None:
        self.of: dict[Traced, str] = {}
        self.labels: dict[Operation, str] = {}  # such as "fc1", or "relu2" outside any layer
        self._taken = {*_RESERVED, *keyword.kwlist}
        self._known: dict[int, str] = {}  # tensors and layers, by id
        self._survey(graph, function, call)

        counts = Counter(operation.kernel for operation in graph.operations)
        seen = Counter[Any]()
        for operation in graph.operations:
            kernel = operation.options.get("function", operation.kernel)
            seen[kernel] += 1
            own = kernel.__name__ + (str(seen[kernel]) if counts[kernel] > 1 else "")
            self.labels[operation] = self._layer_of(operation) or own
            self._name_inputs(operation, given)
        self.give(graph.outputs[0], "loss")
        for operation in graph.operations:
            self.give(operation.value, f"{self.labels[operation]}_out")
        for x, grad in graph.raw_grads.items():
            self.give(grad, f"grad_{self.of[x.value]}")
        for x, grad in graph.grads.items():
            self.give(grad, f"clipped_grad_{self.of[x.value]}")
        for node, grad in graph.node_grads.items():
            self.give(grad, f"grad_{self.of[node.value]}")
        for value, (x, slot) in graph.state.items():
            self.give(value, f"{self.of[x.value]}_{slot}")
        for value, name in graph.settings.items():
            self.give(value, name)

    def give(self, value: Traced, wanted: str) -> None:
        if value in self.of:
            return
        stem = name = identifier(wanted)
        number = 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        self.of[value] = name

    def _survey(self, graph: Graph, function: Callable[..., Any], call: dict[str, Any]) -> None:
        variables = dict(call)
        with contextlib.suppress(TypeError, ValueError):  # not every callable has variables
            found = inspect.getclosurevars(function)
            variables = {**found.globals, **found.nonlocals, **call}
        models = [x for x in (*variables.values(), *_outermost(graph)) if isinstance(x, Module)]
        for model in models:
            self._learn(model)
        for name, value in [*call.items(), *variables.items()]:
            if isinstance(value, Tensor):
                self._known.setdefault(id(value), name)
            elif isinstance(value, list | tuple):
                for i, item in enumerate(value[:100]):
                    self._known.setdefault(id(item), f"{name}{i}")

    def _learn(self, model: Module) -> None:
        for path, module in model.named_modules():
            outer, _, last = path.rpartition(".")
            if last.isdigit():  # "0" says less than "linear0"
                path = f"{outer}.{type(module).__name__.lower()}{last}".lstrip(".")
            self._known.setdefault(id(module), path)
            for name, tensor in [*module._parameters.items(), *module._buffers.items()]:
                self._known.setdefault(id(tensor), f"{path}_{name}" if path else name)

    def _layer_of(self, operation: Operation) -> str | None:
        layer = operation.scope[0]() if operation.scope else None
        if layer is None or any(True for _ in layer.children()):
            return None
        return self._known.get(id(layer))

    def _name_inputs(self, operation: Operation, given: list[Any]) -> None:
        roles = list(inspect.signature(operation.kernel).parameters)
        for i, source in enumerate(operation.arguments):
            if hasattr(source, "position"):
                role = f"{self.labels[operation]}_{roles[min(i, len(roles) - 1)]}"
                self.give(source.value, self._known.get(id(given[source.position]), role))


def _outermost(graph: Graph) -> Iterator[Any]:
    scopes = {id(operation.scope): operation.scope for operation in graph.operations}
    for scope in scopes.values():
        while scope is not None and scope[1] is not None:
            scope = scope[1]
        if scope is not None:
            yield scope[0]()


def identifier(text: str) -> str:
    """ASCII only, so that the source can be saved in any encoding."""
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
    return name if name[:1].isalpha() else f"layer_{name}".rstrip("_")
