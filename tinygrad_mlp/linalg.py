"""Linear algebra, on matrices and on stacks of them."""

from typing import Any

from .core import dims
from .core.errors import OutOfScope
from .core.operands import require_tensor
from .core.tensor import Tensor

__all__ = ["norm", "vector_norm"]


def vector_norm(x: Tensor, ord: Any = 2, dim: Any = None, keepdim: bool = False) -> Tensor:
    """(Σ |x|ᵖ)^(1/p) for p = ord, over dim or everything."""
    require_tensor(x, "vector_norm")
    return x.norm(ord, dim, keepdim)


def norm(A: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The norm of vectors, or the Frobenius norm of matrices."""
    require_tensor(A, "norm")
    lengths = [A.shape[axis] for axis in dims.axes(dim, A.ndim)]
    one_line = ord == 2 and len(lengths) == 2 and 1 in lengths  # a row or a column
    if ord not in (None, "fro") and len(lengths) > 1 and not one_line:
        raise OutOfScope(f"The matrix norm of order {ord}")
    return A.norm(ord, dim, keepdim)
