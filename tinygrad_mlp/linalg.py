"""Linear algebra, on matrices and on stacks of them."""

from typing import Any, NamedTuple

import numpy as np

from .core import dims
from .core.apply import apply
from .core.errors import OutOfScope, ShapeError
from .core.methods.matrices import SignAndLog, require_matrices
from .core.operands import require_same_dtype, require_tensor
from .core.tensor import Tensor, wrap
from .kernels import decompositions
from .kernels.routines import LinAlgError

__all__ = [
    "LinAlgError", "cholesky", "det", "eigh", "eigvalsh", "inv", "lstsq", "matrix_rank", "norm",
    "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd", "svdvals", "vector_norm",
]  # fmt: skip


class Eigen(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class LeastSquares(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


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


def inv(A: Tensor) -> Tensor:
    """The inverse. To multiply by it, `solve` is faster and more accurate."""
    return require_matrices("inv", A).inverse()


def det(A: Tensor) -> Tensor:
    """The determinant."""
    return require_matrices("det", A).det()


def slogdet(A: Tensor) -> SignAndLog[Tensor]:
    """The sign of the determinant, and the logarithm of its size."""
    return require_matrices("slogdet", A).slogdet()


def _as_columns(name: str, A: Tensor, B: Tensor) -> Tensor:
    """The right-hand side as matrices. It may be one vector, or a vector for each matrix."""
    require_tensor(B, name)
    require_same_dtype(name, A, B)
    columns = B.unsqueeze(-1) if B.ndim == 1 or B.shape == A.shape[:-1] else B
    if columns.shape[-2:-1] != A.shape[-2:-1]:
        raise ShapeError(
            f"{name} needs as many rows in B as in A, but got shapes {A._array.shape} and "
            f"{B._array.shape}. For a batch of vectors, pass B.unsqueeze(-1)."
        )
    return columns


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X with A @ X = B; or with left=False, X @ A = B."""
    require_matrices("solve", A)
    if not left:
        return apply(decompositions.solve, A.mT, _transposed_side(A, B)).mT
    columns = _as_columns("solve", A, B)
    X = apply(decompositions.solve, A, columns)
    return X if columns is B else X.squeeze(-1)


def _transposed_side(A: Tensor, B: Tensor) -> Tensor:
    require_same_dtype("solve", A, require_matrices("solve with left=False", B, square=False))
    return B.mT


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """`solve` for matrices B, with one triangle of A; and ones on its diagonal, if asked."""
    require_matrices("solve_triangular", B, square=False)
    n = require_matrices("solve_triangular", A).shape[-1]
    lower = np.tri(n, k=-unitriangular, dtype=bool)
    A = A.where(wrap(lower.T if upper else lower), wrap(np.eye(n, dtype=A._array.dtype)))
    B = B[(None,) * (A.ndim - B.ndim)]  # so that it cannot pass for a batch of vectors
    return solve(A, B, left=left)


def _mirrored(name: str, A: Tensor, triangle: str) -> Tensor:
    """The symmetric matrix that one triangle of A stands for.

    As in PyTorch, A is taken to be that matrix, so it gets the whole symmetric gradient.
    """
    if triangle.upper() not in ("L", "U"):
        raise RuntimeError(f"{name} takes 'L' or 'U' for UPLO, not {triangle!r}.")
    values = require_matrices(name, A).detach()
    lower = np.tri(A.shape[-1], dtype=bool)
    mirrored = values.where(wrap(lower if triangle.upper() == "L" else lower.T), values.mT)
    return mirrored + (A - values).where(values.isfinite(), 0)


def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L with L @ Lᵀ = A, for a positive-definite A; or with upper, Lᵀ."""
    L = apply(decompositions.cholesky, _mirrored("cholesky", A, "U" if upper else "L"))
    return L.mT if upper else L


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of a symmetric matrix, in ascending order. UPLO is the triangle to read."""
    return apply(decompositions.eigenvalues, _mirrored("eigvalsh", A, UPLO))


def eigh(A: Tensor, UPLO: str = "L") -> Eigen:
    """`eigvalsh`, and a matrix with a unit eigenvector in each column."""
    A = _mirrored("eigh", A, UPLO)
    return Eigen(apply(decompositions.eigenvalues, A), apply(decompositions.eigenvectors, A))


def _factor(A: Tensor, name: str, full: bool) -> Tensor:
    return apply(decompositions.decompose, A, name=f"full {name}" if full else name)


def svdvals(A: Tensor) -> Tensor:
    """The singular values, in descending order."""
    return apply(decompositions.singular_values, require_matrices("svdvals", A, square=False))


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """A = U @ diag(S) @ Vh. Only S has a gradient."""
    require_matrices("svd", A, square=False)
    return SVD(_factor(A, "U", full_matrices), svdvals(A), _factor(A, "Vh", full_matrices))


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """A = Q @ R, with orthonormal columns in Q and R upper triangular. A gradient is refused."""
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"qr's mode is 'reduced', 'complete' or 'r', not {mode!r}.")
    R = _factor(require_matrices("qr", A, square=False), "R", mode == "complete")
    return QR(A.new_zeros(0) if mode == "r" else _factor(A, "Q", mode == "complete"), R)


def _significant(A: Tensor, S: Tensor, atol: float | None, rtol: float | None) -> Tensor:
    """Which singular values do not count as 0."""
    if rtol is None:
        rtol = 0 if atol else float(np.finfo(A._array.dtype).eps) * max(A.shape[-2:])
    return (S[..., :1] * rtol).clamp(min=atol or 0).lt(S)


def matrix_rank(A: Tensor, *, atol: float | None = None, rtol: float | None = None) -> Tensor:
    """The number of singular values above both atol, and rtol times the largest."""
    return _significant(A, svdvals(A), atol, rtol).sum(-1)


def pinv(
    A: Tensor,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> Tensor:
    """The pseudoinverse, with matrix_rank's cut; rcond is rtol. A gradient is refused."""
    A = _mirrored("pinv", A, "L") if hermitian else require_matrices("pinv", A, square=False)
    U, S, Vh = svd(A, full_matrices=False)
    kept = _significant(A, S, atol, rtol if rcond is None else rcond)
    return (Vh.mT / S.where(kept, np.inf).unsqueeze(-2)) @ U.mT


def lstsq(
    A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> LeastSquares:
    """The shortest X that minimises |A @ X - B|. Only B has a gradient.

    Every driver solves by the SVD. As in PyTorch, the driver says which results are left empty.
    """
    if driver not in (None, "gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(f"lstsq's driver is gels, gelsy, gelsd or gelss, not {driver!r}.")
    columns = _as_columns("lstsq", require_matrices("lstsq", A, square=False), B)
    X, S, empty = pinv(A, rcond) @ columns, svdvals(A), A.new_zeros(0)
    rank, (m, n) = _significant(A, S, None, rcond).sum(-1), A.shape[-2:]
    has_residuals = driver not in (None, "gelsy") and m > n and bool((rank == n).all())
    return LeastSquares(
        X if columns is B else X.squeeze(-1),
        (A @ X - columns).square().sum(-2) if has_residuals else empty,
        empty.long() if driver == "gels" else rank,
        S if driver in ("gelsd", "gelss") else empty,
    )
