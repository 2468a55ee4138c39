"""Parameter: a tensor that a Module lists as one of its weights."""

from typing import Any, NoReturn, Self

import numpy as np

from ..core.operands import require_tensor
from ..core.tensor import Tensor


class Parameter(Tensor):
    """A leaf that shares the memory of `data`, and requires grad unless told otherwise."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if data is not None:
            require_tensor(data, "Parameter")
        self._array = np.zeros(0, np.float32) if data is None else data._values()
        self._node = self._grad = self._base = None
        self.requires_grad_(requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = super().__deepcopy__(memo)
        twin._grad = None  # a copied model starts without gradients, as in PyTorch
        return twin

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class UninitializedParameter(Parameter):
    """A lazy layer's weight, with 0 for each length not yet known. An optimizer can hold it."""

    def materialize(self, shape: tuple[int, ...]) -> None:
        """Become an ordinary Parameter of zeros."""
        self.__class__ = Parameter  # type: ignore[assignment]
        self.data = self.new_zeros(shape)

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise RuntimeError(
            "This weight of a LazyLinear has no shape yet. Run one batch through the model first, "
            "or use nn.Linear."
        )

    detach = numel = nelement = size = copy_ = _refuse
    shape = property(_refuse)

    def __repr__(self) -> str:
        return "<UninitializedParameter>"
