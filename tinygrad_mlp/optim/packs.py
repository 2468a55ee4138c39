"""Running an optimizer's formula on arrays of a good size.

On a small array NumPy spends its time getting started, and on a large one it waits for memory. So
small parameters are packed into one flat array, and a large one is done a slice at a time.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..core.tensor import Tensor, wrap
from ..engine.memory import owner
from ..kernels.registry import Array

PACKED_UP_TO = 32768  # elements in a parameter
SLICE = 32768  # elements: the arrays of one slice fit in the cache together


class Pack:
    """Parameters of one dtype that have taken the same number of steps, with flat state."""

    def __init__(
        self, params: list[Any], state: Mapping[Tensor, Any], slots: dict[str, float], counts: bool
    ) -> None:
        self.params, self.arrays = params, [p._array for p in params]
        self.step = _steps_taken(state.get(params[0], {}), slots)
        self._size = sum(array.size for array in self.arrays)
        self._own: list[tuple[Tensor, str, Array]] = []  # what we put in the optimizer's state
        self.state, self.views = {}, {}
        for name, start in slots.items():
            self.state[name], self.views[name] = self._flat(start)
            self._take_over(state, name, self.views[name])
        self._counts = None
        if counts:
            self._counts = np.zeros(len(params), np.float32)
            self._take_over(state, "step", [self._counts[i, ...] for i in range(len(params))])
        self._shaped_state = {name: views[0] for name, views in self.views.items()}
        self._copies: list[tuple[Any, Array, Array]] = []
        if len(params) > 1:
            # The parameters stay in their own memory, since users hold views of it.
            (self._param, copies), (self._grad, grads) = self._flat(0), self._flat(0)
            self._copies = list(zip(params, copies, grads, strict=True))

    def _flat(self, start: float) -> tuple[Array, list[Array]]:
        """A flat array, and a view into it in the shape of each parameter."""
        flat = np.full(self._size, start, self.arrays[0].dtype)
        ends = pairwise(accumulate((array.size for array in self.arrays), initial=0))
        return flat, [
            flat[a:b].reshape(x.shape) for (a, b), x in zip(ends, self.arrays, strict=True)
        ]

    def _take_over(self, state: Mapping[Tensor, Any], name: str, views: list[Array]) -> None:
        for p, view in zip(self.params, views, strict=True):
            old = state[p].get(name)
            if old is not None:
                view[...] = getattr(old, "_array", old)
            if isinstance(old, Tensor):
                old._array = view
            else:
                state[p][name] = wrap(view)
            self._own.append((p, name, view))

    def is_current(self, state: Mapping[Tensor, Any]) -> bool:
        """False if the state was loaded, cleared or edited since the last step."""
        try:
            for p, name, view in self._own:
                if state[p][name]._array is not view:
                    return False
        except (KeyError, AttributeError):
            return False
        return self._counts is None or self._counts.tolist() == [self.step] * len(self.params)

    def next_step(self) -> int:
        self.step += 1
        if self._counts is not None:
            self._counts.fill(self.step)
        return self.step

    def update(self, formula: Callable[..., None], settings: Any, maximize: bool) -> None:
        for p, param, grad in self._copies:
            param[...] = p._array
            grad[...] = p._grad._array
        if self._copies:
            param, grad, state = self._param, self._grad, self.state
        else:
            param, grad, state = self.arrays[0], self.params[0]._grad._array, self._shaped_state
        if maximize:
            grad = -grad
        fits_cache = self._size * (2 + len(state)) < 8 * SLICE
        if fits_cache or not param.flags.c_contiguous:
            formula(param, grad, **state, **settings)
        else:
            param, grad = param.reshape(-1), grad.reshape(-1)
            for start in range(0, self._size, SLICE):
                part = slice(start, start + SLICE)
                state = {name: flat[part] for name, flat in self.state.items()}
                formula(param[part], grad[part], **state, **settings)
        for p, param, _ in self._copies:
            p._array[...] = param


def _steps_taken(state: dict[str, Any], slots: dict[str, float]) -> int:
    """SGD keeps no count, and needs to know only whether it has started."""
    return int(state.get("step", any(state.get(name) is not None for name in slots)))


def make_packs(
    params: list[Tensor], state: Mapping[Tensor, Any], slots: dict[str, float], counts: bool
) -> list[Pack]:
    users = Counter(id(owner(p._array)) for p in params)
    bundles = defaultdict(list)
    for p in params:
        if not p._array.flags.writeable:
            raise RuntimeError(
                "A parameter is read-only: it was made by expand() or from a read-only array. "
                "Make it from a `.clone()`."
            )
        # Parameters that share memory must each see the other's update, so neither is copied.
        alone = p._array.size > PACKED_UP_TO or users[id(owner(p._array))] > 1
        bundles[id(p) if alone else (p._array.dtype, _steps_taken(state.get(p, {}), slots))].append(
            p
        )
    return [Pack(bundle, state, slots, counts) for bundle in bundles.values()]
