"""Parameter: a tensor that a Module lists as one of its weights."""

import numpy as np

from ..core.apply import require_tensor
from ..core.tensor import Tensor


class Parameter(Tensor):
    """A leaf that shares the memory of `data`, and requires grad unless told otherwise."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if data is not None:
            require_tensor(data, "Parameter")
        self._array = np.zeros(0, np.float32) if data is None else data._values()
        self._node = self._grad = self._base = None
        self.requires_grad_(requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
