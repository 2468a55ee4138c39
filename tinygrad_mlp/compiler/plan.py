"""A recorded sequence, matched with the optimizer: who is trained, and with what state."""

from collections.abc import Callable
from typing import Any

from ..core.gradients import accumulate
from ..core.tensor import Tensor, wrap
from ..engine.memory import note_writes
from ..engine.node import Node, tick
from ..kernels.registry import Array
from ..optim.algorithm import Algorithm
from ..optim.optimizer import Optimizer
from ..optim.packs import Pack
from .capture.assembly import Update, is_passed

Packer = Callable[[int, list[Tensor]], list[Pack]]


def has_formula(optimizer: Optimizer) -> bool:
    """False for an optimizer with a step() of its own, which has to be called as it is."""
    return getattr(optimizer.step, "__func__", None) is Algorithm.step


def owners_of(nodes: list[Any], positions: list[int]) -> list[Any]:
    """For each of these leaves, the tensor that gets its gradient: None if gone or frozen since."""
    owners = []
    for position in positions:
        node: Node = nodes[position]
        tensor = node.owner and node.owner()
        owners.append(tensor if tensor is not None and tensor._node is node else None)
    return owners


class Plan:
    def __init__(self, owners: list[Any], optimizer: Any, packer: Packer | None) -> None:
        self._members = [list(group["params"]) for group in optimizer.param_groups]  # keeps the ids
        self._member_ids = {id(p) for members in self._members for p in members}
        self._roles, self.has_formula = self._roles_of(owners, optimizer), packer is not None
        self.wanted = [i for i, x in enumerate(owners) if x is not None]  # they get the gradients
        place = {owners[i]: place for place, i in enumerate(self.wanted)}
        self.groups = [
            (index, params, packer(index, params))
            for index, members in enumerate(self._members)
            if packer is not None and (params := [p for p in members if p in place])
        ]
        self.packs = [(index, pack) for index, _, packs in self.groups for pack in packs]
        self.updates = [
            Update(tuple(place[p] for p in pack.params), tuple(pack.views))
            for _, pack in self.packs
        ]
        self.trained = [place for update in self.updates for place in update.places]
        self.others = [place for place in range(len(self.wanted)) if place not in self.trained]
        self.arrays = [array for _, pack in self.packs for array in pack.arrays]
        self.state = [  # each parameter, then its state
            array
            for _, pack in self.packs
            for arrays in zip(pack.arrays, *pack.views.values(), strict=True)
            for array in arrays
        ]
        layout = [x.flags.c_contiguous for x in self.arrays]
        self.layout = repr((self.wanted, self.updates, layout))  # text is hashed only once
        self._shown: tuple[object, list[Tensor]] = None, []

    def _roles_of(self, owners: list[Any], optimizer: Optimizer) -> list[Any]:
        members = self._member_ids
        roles: list[Any] = [*map(id, owners)]
        if not members.issuperset(roles):  # any other leaf may be a new one on each call
            roles = [id(x) if id(x) in members else x is None for x in owners]
        for group in optimizer.param_groups:
            roles.append([*map(id, group["params"])])
        return roles

    def fits(self, owners: list[Any], optimizer: Any) -> bool:
        """Whether the same tensors are in the same groups, with their state where it was."""
        if self._roles_of(owners, optimizer) != self._roles:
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
                if setting and is_passed(setting):
                    passed.append(setting)
                    setting = ...
                fixed.append(setting)
        return each, passed, tuple(fixed)

    def finish(self, owners: list[Any], grads: list[Array], reused: object, optimizer: Any) -> None:
        """The bookkeeping that backward() and step() would have done.

        Native code writes the gradients to the same place each time. `reused` then says whose.
        """
        for _, pack in self.packs:
            pack.next_step()
        note_writes(*self.arrays)
        if reused is None or reused is not self._shown[0]:
            self._shown = reused, [wrap(grads[place]) for place in self.trained]
            for tensor in self._shown[1]:
                tensor._stepped, tensor._reused = (id(optimizer), tick()), reused is not None
        for place, grad in zip(self.trained, self._shown[1]):  # noqa: B905
            owners[self.wanted[place]]._grad = grad
        for place in self.others:
            accumulate(owners[self.wanted[place]], wrap(grads[place].copy()))
