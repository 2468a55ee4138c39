"""The tree of all operation sequences that a step has seen. A call is one path from the root."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any, NoReturn

from ..engine.modes import Scope
from ..engine.node import Node
from ..kernels.registry import Array, Kernel, Result, Shape
from .traced import Traced, Untraceable, needed_for, tick


def detach(x: Array) -> Result:
    """Stands for Tensor.detach, which runs no kernel."""
    return x, ()


def overwrite(target: Array, values: Array) -> Result:
    """Stands for a write into a tensor from outside the step, such as a running mean."""
    return values, ()


class Input:
    """A tensor or number from outside, which each call passes anew."""

    def __init__(self, position: int, given: Any) -> None:
        self.position = position
        array = getattr(given, "_array", None)
        self.value = Traced(type(given)(1) if array is None else array)
        self.contiguous = array is None or array.flags.c_contiguous
        self.node: Node | None = None
        self.memory: object = self
        if array is not None and given.requires_grad:
            self.node = Node(self.value)


class Operation:
    """One kernel call. Until the step runs, it also stands in for its result's array."""

    base = None
    shape: Shape
    dtype: Any

    def __init__(self, parent: "Operation | None" = None) -> None:
        self.parent = parent
        self.next: dict[Any, Operation] = {}
        self.inputs: list[Input] = [] if parent is None else parent.inputs  # of the path so far
        self.at_once = False

    def trace(
        self, kernel: Kernel, arguments: list[Any], options: Any, records: bool, scope: Scope
    ) -> None:
        """Run the kernel on traced arrays. An argument is an Input, an Operation or a constant."""
        self.kernel, self.arguments, self.options = kernel, arguments, options
        self.records, self.scope = records, scope
        values = [getattr(x, "value", x) for x in arguments]
        self.began = tick()
        value, rules = kernel(*values, **options)
        self.ended = tick()
        if not isinstance(value, Traced):
            raise Untraceable(f"{kernel.__name__} does not depend on its operands")
        if _constants(value, self.began) != _constants(kernel(*values, **options)[0], self.began):
            raise Untraceable(f"{kernel.__name__} draws random numbers itself")

        self.value: Traced = value
        self.shape, self.dtype = value.shape, value.dtype
        self.ndim, self.size = value.ndim, value.size
        aliases = value.is_view or value.time < self.began
        self.memory: object = getattr(arguments[0], "memory", self) if aliases else self

        nodes = [getattr(x, "node", None) for x in arguments]
        self.node: Node | None = None
        if kernel is overwrite:
            self.node = nodes[1]
            self.target: Input = getattr(arguments[0], "target", arguments[0])
        elif records and rules and any(node is not None for node in nodes):
            operands = [v if node is None else node for node, v in zip(nodes, values, strict=True)]
            self.node = Node(value, kernel, operands, options, rules)

    def path(self) -> list["Operation"]:
        """The operations from the first to this one."""
        found, operation = [], self
        while operation.parent is not None:
            found.append(operation)
            operation = operation.parent
        return found[::-1]

    @cached_property
    def flags(self) -> SimpleNamespace:
        flags = self.value.sample().flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, writeable=flags.writeable)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise RuntimeError(
            "A tensor made inside a compiled step has no values until the step ends. Read it after "
            "the step, and use it only in the thread that called the step."
        )


def _constants(result: Traced, since: int) -> list[str | bytes]:
    """The numbers that a kernel built in. If two runs differ, it makes a random draw."""
    found: list[str | bytes] = []
    for value in needed_for([result], since):
        found += [repr(x) for x in value.arguments if isinstance(x, int | float)]
        if value.constant is not None:
            found.append(value.constant.tobytes())
    return found
