"""The engine's graph as a reader wants it: with names, roles, modules and values."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from ...core.operands import require_tensor
from ...core.tensor import Tensor
from ...engine import memory
from ...engine.freeing import Forgotten
from ...engine.modes import Scope
from ...engine.node import Node
from ...kernels.indexing import assign, select, take
from ...kernels.primitives import ARRAY
from ...kernels.registry import Shape
from ...nn import Module, Parameter
from ..numbers import number
from .sources import operand_name

MAX_TENSORS = 10_000
SMALLER_GRAPH = (
    "Draw an earlier tensor, run fewer steps of a loop, or `.detach()` what need not be shown."
)

Kind = Literal["input", "constant", "parameter", "frozen parameter", "leaf", "operation"]


@dataclass(eq=False)
class Call:
    """One call of a module. A layer that is used twice has two."""

    name: str
    layer: str  # its class


@dataclass(eq=False)
class Vertex:
    """A tensor, and the operation that made it, if any."""

    source: Any  # a Node, or for what needs no gradient an array or Forgotten
    kind: Kind
    name: str = ""  # from the user or the model
    label: str = ""  # what to call it, with or without a name
    operands: list[Any] = field(default_factory=list)  # a Vertex or a plain number each
    uses: list["Use"] = field(default_factory=list)
    calls: tuple[Call, ...] = ()  # outermost first
    value: Any = None  # as the forward pass saw it; None if freed or edited since
    is_output: bool = False

    @property
    def shape(self) -> Shape:
        return tuple(self.source.shape)

    @property
    def needs_grad(self) -> bool:
        return type(self.source) is Node

    @property
    def operation(self) -> str:
        return str((self.source.options or {}).get("function", self.source.kernel).__name__)

    def inputs(self) -> Iterator[tuple["Use", "Vertex"]]:
        for position, operand in enumerate(self.operands):
            if isinstance(operand, Vertex):
                yield Use(self, position), operand


class Use(NamedTuple):
    """An edge: the operation that uses a tensor, and as which of its operands."""

    user: Vertex
    position: int

    @property
    def operand(self) -> Vertex:
        operand: Vertex = self.user.operands[self.position]
        return operand

    @property
    def is_target(self) -> bool:
        return self.role in ("labels", "target")

    @property
    def role(self) -> str:
        """The kernel's own name for this operand."""
        return operand_name(self.user.source.kernel, self.position)


def capture(
    outputs: Sequence[Tensor], model: Module | None, names: Mapping[str, Tensor] | None
) -> list[Vertex]:
    """All that the outputs came from, in topological order: each vertex follows its operands."""
    for output in outputs:
        _check_output(output)
    if model is not None and not isinstance(model, Module):
        advice = "Name tensors with names=..., and give several results as one list."
        raise TypeError(
            f"model must be an nn.Module, but got {type(model).__name__}. "
            f"{advice if isinstance(model, Tensor) else 'To write a file, say path=...'}"
        )
    vertices = _connect(_operations(outputs))
    modules = _find_modules(vertices, model)
    _name_tensors(vertices, modules, {} if names is None else names)
    for vertex in vertices:
        if vertex.kind != "operation":
            _place(vertex)
        vertex.value = _value_at_the_time(vertex)
    for output in outputs:
        vertex = vertex_of(output, vertices)
        vertex.is_output = True
        if vertex.value is None and not memory.changed(output._array, vertex.source.time):
            vertex.value = output._array
    _label(vertices)
    return vertices


def vertex_of(tensor: Tensor, vertices: list[Vertex]) -> Vertex:
    """The vertex that stands for a tensor."""
    if vertex := _find(tensor, {id(vertex.source): vertex for vertex in vertices}):
        return vertex
    raise LookupError("The result was not computed from this tensor.")


def _find(tensor: Tensor, by_source: dict[int, Vertex]) -> Vertex | None:
    sources = tensor._refresh(), tensor._leaf, tensor._array
    return next((by_source[id(s)] for s in sources if id(s) in by_source), None)


def _check_output(output: Tensor) -> None:
    if callable(output):
        raise TypeError(
            f"A picture shows how a result was computed, but got the {type(output).__name__} "
            "itself. Call it, and pass the result first: viz.draw(model(x), model)."
        )
    require_tensor(output, "A picture")
    if output.grad_fn is None:
        raise ValueError(
            "This tensor has no graph to show: no recorded operation made it. Pass a result, such "
            "as the loss, computed outside no_grad from tensors with requires_grad=True, and "
            "without detach() or item(). A gradient has a graph only with create_graph=True."
        )


def _operations(outputs: Sequence[Tensor]) -> list[Node]:
    """Like the engine's `ancestors`, but gives up early on a graph that is too large."""
    found = {output.grad_fn for output in outputs if output.grad_fn}
    stack, constants = list(found), 0
    while stack:
        node = stack.pop()
        if node.levels:
            raise ValueError(
                "A picture cannot show what ran inside vmap, jvp or jacfwd, whose values carry a "
                "hidden axis or a tangent. Call the function itself on one example, and show that."
            )
        constants += sum(isinstance(x, np.ndarray | Forgotten) for x in node.operands)
        parents = {x for x in node.operands if type(x) is Node} - found
        found |= parents
        stack += parents
        if len(found) + constants > MAX_TENSORS:
            raise ValueError(
                f"This graph has more than {MAX_TENSORS:,} nodes, too many to show. {SMALLER_GRAPH}"
            )
    return sorted((node for node in found if node.kernel), key=lambda node: node.time)


def _connect(operations: list[Node]) -> list[Vertex]:
    vertices: dict[int, Vertex] = {}
    for node in operations:
        vertex = Vertex(node, "operation")
        for position, operand in enumerate(node.operands):
            if isinstance(operand, Node | np.ndarray | Forgotten):
                kind: Kind = "leaf" if type(operand) is Node else "input"
                operand = vertices.setdefault(id(operand), Vertex(operand, kind))
                operand.uses.append(Use(vertex, position))
            vertex.operands.append(operand)
        vertices[id(node)] = vertex
    return list(vertices.values())


def _find_modules(vertices: list[Vertex], model: Module | None) -> list[tuple[str, Module]]:
    """Tell each operation which module calls it ran in. Returns every module with its path."""
    paths: dict[int, tuple[str, Module]] = {}
    calls: dict[int, tuple[Call, ...]] = {id(None): ()}

    def learn(root: Module) -> None:
        for path, module in root.named_modules():
            paths.setdefault(id(module), (path, module))

    def calls_of(scope: Scope) -> tuple[Call, ...]:
        if scope is not None and id(scope) not in calls:
            outer, module = calls_of(scope[1]), scope[0]()
            if module is None:  # such as the loss in `nn.MSELoss()(a, b)`: nothing to call a box
                calls[id(scope)] = outer
            else:
                if id(module) not in paths:
                    learn(module)
                call = Call(paths[id(module)][0], type(module).__name__)
                calls[id(scope)] = (*outer, call)
        return calls[id(scope)]

    if model is not None:
        learn(model)
    for vertex in vertices:
        if vertex.kind == "operation":
            vertex.calls = calls_of(vertex.source.scope)
    return list(paths.values())


def _name_tensors(
    vertices: list[Vertex], modules: list[tuple[str, Module]], names: Mapping[str, Tensor]
) -> None:
    if not isinstance(names, Mapping) or not all(
        isinstance(name, str) and isinstance(tensor, Tensor) for name, tensor in names.items()
    ):
        raise TypeError('names maps each name to its Tensor, as in names={"x": x, "loss": loss}.')
    by_source = {id(vertex.source): vertex for vertex in vertices}

    for vertex in vertices:
        if vertex.kind == "leaf" and isinstance(vertex.source.owner(), Parameter):
            vertex.kind = "parameter"
    for path, module in modules:
        for name, tensor in itertools.chain(module._parameters.items(), module._buffers.items()):
            if (found := _find(tensor, by_source)) and not found.name:
                found.name = f"{path}.{name}" if path else name
                if found.kind == "input":
                    found.kind = "frozen parameter" if isinstance(tensor, Parameter) else "constant"

    # Reshaping a batch records nothing, so the graph holds only a view of the user's tensor.
    wholes = {(id(memory.owner(t._array)), t.numel()): name for name, t in names.items()}
    for vertex in vertices:
        if type(array := vertex.source) is np.ndarray and not vertex.name:
            vertex.name = wholes.get((id(memory.owner(array)), array.size), "")
    for name, tensor in names.items():
        if found := _find(tensor, by_source):
            found.name = name


def _place(vertex: Vertex) -> None:
    """Put a weight or a dropout mask inside the module that uses it. Data stays outside."""
    if vertex.kind == "input" and not vertex.name and all(map(_is_internal, vertex.uses)):
        vertex.kind = "constant"
    if vertex.kind not in ("input", "leaf"):
        vertex.calls = next((use.user.calls for use in vertex.uses if use.user.calls), ())


def _is_internal(use: Use) -> bool:
    if use.is_target or use.role == "keep":  # dropout's mask
        return not use.is_target
    if not use.operand.shape:
        return True
    return bool(use.user.calls) and any(x.kind == "operation" for _, x in use.user.inputs())


def _value_at_the_time(vertex: Vertex) -> Any:
    array = vertex.source.value if vertex.needs_grad else vertex.source
    first_seen = (vertex.uses[0].user if vertex.uses else vertex).source.time
    if isinstance(array, Forgotten) or memory.changed(array, since=first_seen):
        return None
    return array


def _label(vertices: list[Vertex]) -> None:
    """What has no name is called after its operation or role, and numbered if that is not clear."""
    for vertex in vertices:
        if vertex.kind == "operation":
            fallback = vertex.operation
        else:
            role = vertex.uses[0].role
            telling = role in ("weight", "bias", "labels", "target", "keep")
            unnamed = "index" if role.startswith("arrays[") else "data"
            fallback = role if telling else "tensor" if vertex.needs_grad else unnamed
        vertex.label = vertex.name or fallback
    totals, seen = Counter(vertex.label for vertex in vertices), Counter[str]()
    names = Counter(vertex.name for vertex in vertices if vertex.name)
    for vertex in vertices:
        if totals[vertex.label] > 1 and names[vertex.name] != 1:
            seen[vertex.label] += 1
            vertex.label += f" #{seen[vertex.label]}"
    for vertex in vertices:  # "x[0]" says more than "select", while it is short and unique
        written = indexing(vertex)
        if 0 < len(written) <= 24 and not (vertex.name or totals[written] or "=" in written):
            vertex.label, totals[written] = written, 1


def indexing(vertex: Vertex) -> str:
    """An operation with square brackets as it was typed, such as x[0, 1:]. Otherwise ""."""
    if vertex.kind != "operation" or vertex.source.kernel not in (select, take, assign):
        return ""
    whole, *rest = vertex.operands
    assigned = f" = {operand_text(rest[0])}" if vertex.source.kernel is assign else ""
    return f"{operand_text(whole)}[{key_text(vertex)}]{assigned}"


def key_text(vertex: Vertex) -> str:
    """What stands in an operation's square brackets. Index arrays are its last operands."""
    key = list(vertex.source.options["key"])
    arrays = iter(vertex.operands[-key.count(ARRAY) :])

    def typed(part: Any) -> str:
        if isinstance(part, slice):
            bounds = [part.start, part.stop] + [part.step] * (part.step not in (None, 1))
            return ":".join("" if bound is None else str(bound) for bound in bounds)
        return operand_text(next(arrays)) if part == ARRAY else "..." if part is ... else str(part)

    if len(key) > 1 and key[-1] is ...:
        key.pop()
    return ", ".join(map(typed, key))


def operand_text(operand: Any) -> str:
    """A tensor's label, or a plain number."""
    return operand.label if isinstance(operand, Vertex) else number(float(operand))
