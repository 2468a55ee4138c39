"""The gradient of indexing, kept as the few values that are not zero.

A loop over the n rows of a matrix sends back n gradients of one row each. As full matrices they
would cost n² rows to add up.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..kernels.primitives import Primitive, add_at
from ..kernels.registry import Array
from .box import WRAPPER, Options


class Patches:
    """Given to an indexing rule as `g`, it takes the call of `scattered`, and waits."""

    rank = (WRAPPER, 0)
    __array_ufunc__ = None  # makes `array + patches` call __radd__

    def __init__(self, values: Array) -> None:
        self.values, self.dtype = values, values.dtype
        self.background: Any = None  # the sum of the full arrays that were added

    def process(self, _: Primitive, operands: Sequence[Any], options: Options) -> "Patches":
        self.shape = options["shape"]
        self.patches = [(self.values, tuple(operands[1:]), options["key"])]
        return self

    def __add__(self, other: Any) -> "Patches":
        if type(other) is Patches:
            self.patches += other.patches
            other = other.background
        if other is not None:
            self.background = other if self.background is None else self.background + other
        return self

    __radd__ = __add__

    def filled(self) -> Array:
        array = np.zeros(self.shape, self.dtype)
        for values, arrays, key in self.patches:
            add_at(array, values, arrays, key)
        return array if self.background is None else array + self.background
