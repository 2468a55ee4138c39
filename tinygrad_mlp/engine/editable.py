"""Editable: a box that can be written to as an array can, by `y *= 2` or `y[mask] = 0`.

Other boxes never change. This one holds any of them, and takes a write by swapping what it holds.
A user's kernel and an optimizer's formula get their operands in it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..kernels.primitives import ARRAY, Primitive, replaced, reshape, select, split_key, transpose
from ..kernels.registry import Shape
from .box import WRAPPER, Box, Options, refuse


class Editable(Box):
    rank = (WRAPPER, 1)

    def __init__(self, held: Any, view: tuple[Primitive, Options] | None = None) -> None:
        """With a view, `held` is the Editable that this is a view of."""
        self._held, self._view = held, view
        value = self.value
        self.shape: Shape = value.shape
        self.dtype = value.dtype

    @property
    def value(self) -> Any:
        return self._view[0](self._held.value, **self._view[1]) if self._view else self._held

    def process(self, primitive: Primitive, operands: Sequence[Any], options: Options) -> Any:
        result = primitive(*map(opened, operands), **options)
        copies = primitive is reshape and self._view and self._view[0] is transpose
        if not result.shape:  # NumPy gives a scalar, which cannot be edited
            return _Scalar(result) if isinstance(result, Box) else result[()]
        if primitive in (select, reshape, transpose) and not copies:
            return Editable(self, (primitive, options))
        return editable(result)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if isinstance(options.get("out", [None])[0], np.ndarray):  # its views would not see it
            refuse("`+=` or out= on an array that is not made from an operand, as by np.zeros_like")
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def store(self, result: Any) -> Any:
        result = np.broadcast_to(opened(result), self.shape).astype(self.dtype, copy=False)
        if self._view is None:
            self._held = result
        elif self._view[0] is select:
            self._held[self._view[1]["key"]] = result
        elif self._view[0] is reshape:
            self._held.store(result.reshape(self._held.shape))
        else:
            self._held.store(result.transpose(np.argsort(self._view[1]["axes"]).tolist()))
        return self

    def __setitem__(self, key: Any, values: Any) -> None:
        (key, arrays), values = split_key(key), opened(values)
        mask = arrays[0] if key == (ARRAY,) and arrays[0].dtype.kind == "b" else None
        if mask is not None and mask.shape == self.shape and not np.ndim(values):
            self.store(np.where(mask, values, self))  # no shape depends on the mask this way
        else:
            self.store(replaced(self.value, values, *map(opened, arrays), key=key))


class _Scalar(Editable):
    def store(self, result: Any) -> Any:
        return result


def editable(x: Any) -> Any:
    """Plain integers and masks stay as they are, so that they can index a plain array."""
    wanted = isinstance(x, Box) or (isinstance(x, np.ndarray) and x.dtype.kind == "f")
    return Editable(x) if wanted else x


def opened(x: Any) -> Any:
    return x.value if isinstance(x, Editable) else x
