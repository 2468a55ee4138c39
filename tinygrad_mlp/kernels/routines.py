"""The work on whole matrices that NumPy hands to LAPACK. The primitive `routine` calls it."""

from typing import Any

import numpy as np


class LinAlgError(RuntimeError):
    """A matrix lacks a property that the operation needs."""


# A printed step carries this text as it is, so it may name nothing but NumPy.
def run_routine(name: str, a: "Any", b: "Any" = None) -> "Any":
    """One result for each matrix in a stack."""
    if name in ("cholesky", "eigenvalues", "eigenvectors"):
        a = a / 2 + a.mT / 2
    match name:
        case "solve":
            return np.linalg.solve(a, b)
        case "determinant":
            return np.linalg.det(a)
        case "sign" | "log_determinant":
            return np.linalg.slogdet(a)[name != "sign"]
        case "cofactors":  # det(a) · inv(a)ᵀ, in a form that holds for singular matrices too
            finite = np.isfinite(a).all((-2, -1), keepdims=True)
            u, s, vh = np.linalg.svd(np.where(finite, a, 0).astype(float))
            others = np.where(np.eye(a.shape[-1], dtype=bool), 1, s[..., None, :]).prod(-1)
            others *= np.linalg.det(u @ vh)[..., None]
            return np.where(finite, (u * others[..., None, :]) @ vh, np.nan).astype(a.dtype)
        case "cholesky":
            if not np.isfinite(a).all():
                raise np.linalg.LinAlgError
            return np.linalg.cholesky(a)
        case "eigenvalues":
            return np.linalg.eigvalsh(a)
        case "eigenvectors":
            return np.linalg.eigh(a).eigenvectors
        case "no_ties":  # a marks the pairs of eigenvalues that are equal
            if np.triu(a, 1).any():
                raise np.linalg.LinAlgError
            return a.copy()
        case "singular_values":
            return np.linalg.svdvals(a)
        case "U" | "Vh" | "full U" | "full Vh":
            return getattr(np.linalg.svd(a, "full" in name), name.removeprefix("full "))
        case "Q" | "R" | "full Q" | "full R":
            return getattr(np.linalg.qr(a, "complete" if "full" in name else "reduced"), name[-1])


FAILURES = {
    "solve": "The matrix is singular, so it has no inverse. solve and inv need one, as do the "
    "gradient of a log-determinant and the second derivative of det. Add a little to the "
    "diagonal, as in A + 1e-6 * torch.eye(n), or use lstsq or pinv.",
    "cholesky": "cholesky needs a matrix that is finite and positive-definite, and this one is "
    "not. If only rounding spoils it, add a little to the diagonal: A + 1e-6 * torch.eye(n).",
    "no_ties": "Eigenvectors have no derivative where eigenvalues are repeated, and the second "
    "derivative of eigenvalues needs it. Add a small diagonal of distinct values to the matrix.",
}
NO_RESULT = "The decomposition did not converge. Does the matrix hold NaN or inf?"
