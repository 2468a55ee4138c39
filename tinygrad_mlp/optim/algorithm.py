"""What the built-in optimizers share. Each of them is three small methods:

- `slots`: the arrays that it keeps for each parameter, and their starting values;
- `settings`: the numbers for this step, worked out in Python;
- `update`: the formula, on arrays.

The formula is written once. Eager steps run it on packs, and the compiler traces it, for a compiled
step or for `fused=True`.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from ..core.errors import warn_once
from ..core.grad_mode import enable_grad
from ..core.gradients import already_stepped_by
from ..core.tensor import Tensor
from ..engine import memory
from ..engine.modes import quiet, this_thread
from .optimizer import Group, Optimizer, Params
from .packs import Pack, make_packs

Settings = dict[str, Any]

_FRACTIONS = ("rho", "alpha")
_NO_GRADIENTS = (
    "optimizer.step() found no gradients, so it changed nothing. Call zero_grad(), then "
    "loss.backward(), then step(); and check that the optimizer was given the parameters of this "
    "very model."
)
_REUSED_GRADIENT = (
    "optimizer.step() is using a gradient that it has used before: backward() adds to .grad. Call "
    "optimizer.zero_grad() before each loss.backward()."
)


class Algorithm(Optimizer):
    counts_steps = True  # whether the state has a "step", as in PyTorch
    update: Callable[..., None]
    fused = False  # whether the formula runs as native code, where that is installed

    # The compiler stands above the optimizers, so the package's __init__ says how to load its part.
    _load_fused: ClassVar[Callable[[], Any]]
    _native: Any = None  # after the first fused step: a FusedUpdate, or False without Numba

    def __init__(self, params: Params, *, fused: bool | None = None, **defaults: Any) -> None:
        self.fused = bool(fused)
        self._packs: dict[int, tuple[Any, list[Pack]]] = {}
        super().__init__(params, defaults)

    def slots(self, group: Group) -> dict[str, float]:
        """The arrays to keep for each parameter, with their starting values."""
        raise NotImplementedError

    def settings(self, group: Group, step: int) -> Settings:
        """The numbers that `update` gets on this step."""
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient."""
        if this_thread.mode.tracer is not None:
            this_thread.mode.tracer.refuse("it calls optimizer.step()")
        loss = None if closure is None else enable_grad(closure)()
        work, arrays, grads, me = [], [], [], id(self)
        for index, group in enumerate(self.param_groups):
            params = []
            for p in group["params"]:
                if (grad := p._grad) is not None:
                    if grad._stepped is not None and already_stepped_by(grad) == me:
                        warn_once(_REUSED_GRADIENT)
                    params.append(p)
                    grads.append(grad)
            if params:
                work.append((group, self.packs(index, params)))
        if not work:
            warn_once(_NO_GRADIENTS)
        is_done = self.fused and work and self._step_natively([packs for _, packs in work])
        for group, packs in work:
            for pack in packs:
                if not is_done:
                    settings = self.settings(group, pack.next_step())
                    quiet().run(pack.update, self.update, settings, group["maximize"])
                arrays += pack.arrays
        memory.note_writes(*arrays)
        mark = me, memory.last_write
        for grad in grads:
            grad._stepped = mark
        return loss

    def _step_natively(self, groups: list[list[Pack]]) -> bool:
        if self._native is None:
            fused = Algorithm._load_fused()
            self._native = fused.is_available() and fused.FusedUpdate()
        return bool(self._native and self._native(self, [x for packs in groups for x in packs]))

    def packs(self, index: int, params: list[Tensor]) -> list[Pack]:
        """These parameters of group `index`, bundled. Bundles are reused while they still fit."""
        slots = self.slots(self.param_groups[index])
        key: list[Any] = [slots]
        for p in params:
            key += id(p), id(p._array)
        known, packs = self._packs.get(index, (None, []))
        for pack in packs if slots and key == known else ():
            if not pack.is_current(self.state):
                known = None
        if key != known:
            packs = make_packs(params, self.state, slots, self.counts_steps)
            self._packs[index] = key, packs
        return packs

    def _check_options(self, group: Group) -> None:
        for name in self.defaults:
            value = group[name]
            if name == "betas":
                if len(value) != 2 or not all(0 <= beta < 1 for beta in value):
                    raise ValueError(f"betas must be two numbers from 0 to below 1, not {value}.")
            elif isinstance(value, str):
                raise TypeError(f"{name} must be a number, but got the text {value!r}.")
            elif value is not None and not value >= 0:
                raise ValueError(f"Invalid {name}: it must be at least 0, but got {value}.")
            elif name in _FRACTIONS and value > 1:
                raise ValueError(f"Invalid {name}: it must be at most 1, but got {value}.")

    def _check_saved(self, saved_group: Group, group: Group, state: dict[int, Any]) -> None:
        if missing := [name for name in self.defaults if name not in saved_group]:
            raise ValueError(
                f"This state was not saved by {type(self).__name__}: it has no {missing[0]!r}. "
                "Use the optimizer that saved it."
            )
        for p, number in zip(group["params"], saved_group["params"], strict=True):
            for name, value in state.get(number, {}).items():
                if name in self.slots(saved_group) and value is not None and value.shape != p.shape:
                    raise ValueError(
                        f"The saved {name} has shape {tuple(value.shape)}, but its parameter has "
                        f"{tuple(p.shape)}. Build the model as it was when saved."
                    )

    def __getstate__(self) -> dict[str, Any]:
        # A copy's arrays would no longer be views, and machine code cannot be copied.
        return {**vars(self), "_packs": {}, "_native": None}
