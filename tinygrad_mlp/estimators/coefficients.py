"""`coefs_` and `intercepts_`: the network's parameters as arrays that can be assigned to."""

from typing import Any

import numpy as np

from ..core.creation import tensor
from ..core.tensor import Tensor
from ..kernels.registry import Array


class Coefficients(list[Array]):
    """A view of each parameter, transposed as in scikit-learn. Assigning changes the network."""

    def __init__(self, params: list[Tensor]) -> None:
        super().__init__(p.detach().numpy().T for p in params)
        self._params = params

    def __setitem__(self, index: Any, value: Any) -> None:
        params = self._params[index] if isinstance(index, slice) else [self._params[index]]
        arrays = [np.array(a, np.float64) for a in (value if isinstance(index, slice) else [value])]
        shapes = [tuple(p.shape)[::-1] for p in params]
        if [array.shape for array in arrays] != shapes:
            raise ValueError(
                f"The network needs arrays of shapes {shapes}, but got {[a.shape for a in arrays]}."
            )
        for p, array in zip(params, arrays, strict=True):
            # New memory, so that an array that was taken out before keeps its values.
            p.data = tensor(np.ascontiguousarray(array.T))
        super().__setitem__(slice(None), Coefficients(self._params))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # a copy is not tied to the network
