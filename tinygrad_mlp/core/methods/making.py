"""Methods that make a new tensor in this one's dtype."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from .. import dims, dtypes, from_data
from ..devices import check_device
from ..dims import Sizes
from .differentiation import Differentiation


class Making(Differentiation):
    __slots__ = ()

    def new_tensor(
        self, data: Any, dtype: Any = None, device: Any = None, requires_grad: bool = False
    ) -> Self:
        """A copy of the data."""
        return self._made(from_data.from_data(data, dtype or self.dtype), device, requires_grad)

    def new_full(
        self,
        size: Sizes,
        fill_value: Any,
        *,
        dtype: Any = None,
        device: Any = None,
        requires_grad: bool = False,
    ) -> Self:
        """One value throughout."""
        value = fill_value.item() if isinstance(fill_value, Making) else fill_value
        shape, kind = dims.shape((size,), least=0), dtypes.to_numpy(dtype, self._array.dtype)
        return self._made(np.full(shape, value, kind), device, requires_grad)

    def new_zeros(self, *sizes: Sizes, size: Sizes | None = None, **options: Any) -> Self:
        """Zeros of the given size."""
        return self.new_full(dims.shape(sizes, size), 0, **options)

    def new_ones(self, *sizes: Sizes, size: Sizes | None = None, **options: Any) -> Self:
        """Ones of the given size."""
        return self.new_full(dims.shape(sizes, size), 1, **options)

    new_empty = new_zeros

    def new(self, *data: Any) -> Self:
        """The older spelling: new_tensor of data, or new_empty of a size."""
        return self._wrap(from_data.from_data_or_size(data, self.dtype))

    def _made(self, array: Any, device: Any, requires_grad: bool) -> Self:
        check_device(device)
        return self._wrap(array).requires_grad_() if requires_grad else self._wrap(array)
