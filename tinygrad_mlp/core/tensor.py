"""Tensor: the lesson's tensor, with the machinery and all of PyTorch's methods.

Each class builds on the one before it, and none knows of those after it:

    apply.MinimalTensor → seam.Tracked → views.Viewing → basics.Basics → in methods/: Shapes →
    Arithmetic → Comparisons → Elementwise → Picking → Reductions → Rearranging → Mathematics →
    Statistics → Edits → Sampling → Matrices → Differentiation → Making → Aliases → Tensor
"""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..engine.box import Box, innermost, primal_of
from ..engine.modes import this_thread
from ..kernels.registry import Array
from . import dtypes, from_data, printing, seam
from .methods.aliases import Aliases


class Tensor(Aliases):
    """An n-dimensional array that records what is done to it, so that it can run backward."""

    __slots__ = ()

    def __init__(self, *data: Any) -> None:
        """Floats from data, as in Tensor([1, 2]), or zeros of a size, as in Tensor(2, 3)."""
        self._node = self._grad = self._base = None
        if len(data) == 1 and isinstance(data[0], Tensor):  # a view, so the graph goes on
            view = data[0][...]
            view._values()
            self._array, self._node, self._base = view._array, view._node, view._base
            vars(self).update(vars(view))
        else:
            self._array = from_data.from_data_or_size(data, dtypes.get_default_dtype())

    def __repr__(self) -> str:
        if this_thread.mode.tracer is not None:
            this_thread.mode.tracer.reading(self)
        notes = [f"grad_fn={self.grad_fn}"] if self.grad_fn else []
        notes = notes or ["requires_grad=True"] * self.requires_grad
        if isinstance(innermost(self._array), Box):  # being exported
            return f"tensor(..., size={self._array.shape})"
        if isinstance(primal_of(self._array), Box):
            return printing.describe(innermost(self._array), [*notes, f"each={self._array.shape}"])
        return printing.describe(self._values(), notes)

    def __getstate__(self) -> Any:
        extras = {name: value for name, value in vars(self).items() if not hasattr(Tensor, name)}
        return self._values(), self.requires_grad, extras

    def __setstate__(self, state: Any) -> None:
        array, requires_grad, extras = state
        if not array.flags.writeable:  # joblib hands large arrays over as read-only memory maps
            array = array.copy()
        self._array = array.view(dtypes.BY_NUMPY[array.dtype].numpy, np.ndarray)
        self._node = self._grad = self._base = None
        self.requires_grad_(requires_grad)
        vars(self).update(extras)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if not self.is_leaf:
            raise RuntimeError("Only a leaf can be deep-copied. Use `.detach().clone()` here.")
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        twin._grad = None if self._grad is None else self._grad.detach().clone()
        return twin


seam.Tracked._full_class = Tensor
wrap: Callable[[Array], Tensor] = seam.wrap
