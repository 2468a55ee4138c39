"""What a step keeps between calls: its programs, and which tensors each one trains."""

from collections.abc import Callable
from typing import Any

from ..core.apply import wrap
from ..core.tensor import Tensor
from ..engine.memory import note_writes, tick
from ..engine.modes import quiet
from ..kernels.registry import Array
from ..optim.algorithm import Algorithm
from ..optim.optimizer import Optimizer
from ..optim.packs import Pack
from . import numpy_source
from .graph import Graph, Update, is_passed, leaves_of
from .operations import Operation

Function = Callable[..., list[Array] | None]
Packer = Callable[[int, list[Tensor]], list[Pack]]


class Program:
    """A graph that can be run. It starts as NumPy, and turns native after a number of calls."""

    def __init__(self, graph: Graph, calls_until_native: float) -> None:
        self.graph, self._calls_until_native = graph, calls_until_native
        self.backend = "numpy"
        self.native: Function | None = None
        self._numpy: Function | None = None
        self.grads: list[
            Tensor
        ] = []  # native code writes the gradients to the same place each time

    def run(self, arguments: list[Any]) -> list[Array] | None:
        """The graph's results; or None, with nothing changed, if a check on values fails."""
        if self._calls_until_native == 0:
            from . import native

            self.native = native.build(self.graph)
            self.backend = "numba" if self.native else "numpy"
        self._calls_until_native -= 1
        function = self.native or self._numpy
        if function is None:
            function = self._numpy = numpy_source.build(self.graph)
        return quiet().run(function, *arguments)


def has_formula(optimizer: Optimizer) -> bool:
    """False for an optimizer with a step() of the user's own, which has to be called as it is."""
    return getattr(optimizer.step, "__func__", None) is Algorithm.step


class Plan:
    """A recorded sequence, matched with the optimizer: who is trained, and with what state."""

    def __init__(
        self,
        end: Operation,
        loss: Operation,
        given: list[Any],
        optimizer: Any,
        packer: Packer | None,
    ) -> None:
        self.positions = [x.position for x in leaves_of(loss, end.inputs)]
        self.leaves: list[Any] = [given[i] for i in self.positions]
        self._members = [list(group["params"]) for group in optimizer.param_groups]
        self._ids = _ids(self.leaves, optimizer)
        self.groups: list[tuple[int, list[Tensor], list[Pack]]] = []
        self.updates: list[Update] = []
        self.state: list[Array] = []
        self.has_formula = packer is not None
        position = dict(zip(self.leaves, self.positions, strict=True))
        for index, members in enumerate(self._members):
            if packer is not None and (params := [p for p in members if p in position]):
                self.groups.append((index, params, packer(index, params)))
                for pack in self.groups[-1][2]:
                    places = tuple(position[p] for p in pack.params)
                    self.updates.append(Update(places, tuple(pack.views)))
                    self.state += [
                        view for views in zip(*pack.views.values(), strict=True) for view in views
                    ]
        trained = {p for _, params, _ in self.groups for p in params}
        self.is_trained = [p in trained for p in self.leaves]
        self.packs = [(index, pack) for index, _, packs in self.groups for pack in packs]
        self.arrays = [array for _, pack in self.packs for array in pack.arrays]
        self.layout = tuple(self.updates)

    def fits(self, given: list[Any], optimizer: Any) -> bool:
        """Whether the same tensors are in the same groups, with their state where it was."""
        if _ids([given[i] for i in self.positions], optimizer) != self._ids:
            return False
        for index, params, packs in self.groups:
            if optimizer.packs(index, params) is not packs:
                return False
        return self.has_formula == has_formula(optimizer)

    def settings(self, optimizer: Any) -> tuple[list[dict[str, Any]], list[float], tuple[Any, ...]]:
        """Each pack's settings; of those, the numbers to pass; and the rest, which are built in."""
        each, passed, fixed = [], [], []
        for index, pack in self.packs:
            group = optimizer.param_groups[index]
            each.append(optimizer.settings(group, pack.step + 1))
            each[-1]["maximize"] = group["maximize"]
            for setting in each[-1].values():
                if is_passed(setting):
                    passed.append(setting)
                    setting = ...
                fixed.append(setting)
        return each, passed, tuple(fixed)

    def finish(self, program: Program, grads: list[Array], optimizer: Any) -> None:
        """The bookkeeping that backward() and step() would have done."""
        for _, pack in self.packs:
            pack.next_step()
        note_writes(*self.arrays)
        tensors = program.grads or [wrap(grad) for grad in grads]
        if not program.grads:
            for tensor, is_trained in zip(tensors, self.is_trained, strict=True):
                tensor._stepped = (id(optimizer), tick()) if is_trained else None
                tensor._reused = program.native is not None
            program.grads = tensors if program.native else []
        for leaf, grad, is_trained in zip(self.leaves, tensors, self.is_trained):  # noqa: B905
            if is_trained:
                leaf._grad = grad
            else:
                leaf.backward(grad)


def _ids(leaves: list[Tensor], optimizer: Optimizer) -> list[Any]:
    ids: list[Any] = [*map(id, leaves)]
    for group in optimizer.param_groups:
        ids.append([*map(id, group["params"])])
    return ids
