"""`fused=True`: an optimizer's update alone, as a program.

NumPy makes a pass over memory for each operation in the formula. The native program makes one.
"""

import importlib
from typing import Any

import numpy as np

from ..kernels.registry import Array
from ..optim.algorithm import Algorithm
from ..optim.packs import Pack
from . import step
from .backends.runner import Runner
from .capture.assembly import Assembly
from .capture.traced import Tape
from .plan import Plan


def is_available() -> bool:
    return step.has_numba() and not importlib.import_module("numba").config.DISABLE_JIT


class FusedUpdate:
    """The programs of one optimizer. As in a compiled step, rates and state are arguments."""

    def __init__(self) -> None:
        self._packs: list[Pack] = []  # those that the plan was made for
        self._programs: dict[Any, Runner | None] = {}
        self._is_first = True

    def __call__(self, optimizer: Algorithm, packs: list[Pack]) -> bool:
        """Update the parameters. False, with nothing changed, if the formula cannot be traced."""
        params = [p for pack in packs for p in pack.params]
        if packs != self._packs:
            self._plan, self._packs = Plan(params, optimizer, optimizer.packs), packs
            self._layout = (*self._plan.layout, *[(x.shape, x.dtype) for x in self._plan.state])
        settings, numbers, fixed = self._plan.settings(optimizer)
        grads = [np.asarray(p._grad._array, order="C") for p in params]
        key = self._layout, fixed
        if key not in self._programs:
            if len(self._programs) >= step.MAX_PROGRAMS:
                self._programs.clear()
            self._programs[key] = self._runner(optimizer, grads, settings)
        runner = self._programs[key]
        if runner is None:
            return False
        runner([*grads, *self._plan.state, *numbers])
        for pack in packs:
            pack.next_step()
        return True

    def _runner(self, optimizer: Algorithm, grads: list[Array], settings: Any) -> Runner | None:
        assembly = Assembly(Tape(), [])
        assembly.take_gradients(grads)
        namesakes = {place: assembly.gradients[place] for place in self._plan.trained}
        try:
            assembly.add_update(namesakes, self._plan.updates, settings, optimizer.update, False)
        except Exception:  # a subclass's own formula, which the ordinary update runs or reports
            return None
        wait, self._is_first = 0 if self._is_first else step.CALLS_UNTIL_NATIVE, False
        return Runner(assembly.program(), wait)
