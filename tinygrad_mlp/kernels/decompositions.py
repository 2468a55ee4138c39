"""Linear systems, determinants and decompositions, for matrices or stacks of them.

cholesky and the eigen kernels work on the symmetric part of a, sym(a) = (a + aᵀ) / 2.
"""

from typing import Any, NoReturn

import numpy as np

from .primitives import routine
from .registry import Array, Kernel, Result, built_in, kernel


def _identity(like: Array) -> Array:
    return np.eye(like.shape[-1], dtype=like.dtype)


def _solved(a: Array, b: Array) -> Any:
    return routine(a, b, name="solve")


def _symmetric(a: Array) -> Any:
    return (a + a.mT) / 2


@kernel
def solve(a: Array, b: Array) -> Result:
    """y = inv(a) @ b

    ∂L/∂a = -inv(a)ᵀ @ g @ yᵀ
    ∂L/∂b = inv(a)ᵀ @ g
    """
    y = _solved(a, b)
    return y, (lambda g: -_solved(a.mT, g) @ y.mT, lambda g: _solved(a.mT, g))


@kernel
def determinant(a: Array) -> Result:
    """y = det(a)

    ∂L/∂a = g · cofactors(a)
    """
    y = routine(a, name="determinant")
    return y, (lambda g: g[..., None, None] * routine(a, name="cofactors"),)


@built_in
def cofactors(a: Array) -> Result:
    """y = det(a) · inv(a)ᵀ

    ∂L/∂a = inv(a)ᵀ @ (Σ (g · y) · I - gᵀ @ y)
    """
    y = routine(a, name="cofactors")

    def rule(g: Array) -> Any:
        return _solved(a.mT, (g * y).sum((-2, -1), keepdims=True) * _identity(a) - g.mT @ y)

    return y, (rule,)


@kernel
def log_determinant(a: Array) -> Result:
    """y = ln(|det(a)|)

    ∂L/∂a = g · inv(a)ᵀ
    """
    y = routine(a, name="log_determinant")
    return y, (lambda g: g[..., None, None] * _solved(a.mT, _identity(a)),)


@kernel
def cholesky(a: Array) -> Result:
    """y = cholesky(a)

    ∂L/∂a = sym(inv(y)ᵀ @ lower(yᵀ @ g) @ inv(y))

    y is lower triangular, and y @ yᵀ = a. `lower` keeps the lower triangle and half the diagonal.
    """
    y = routine(a, name="cholesky")

    def rule(g: Array) -> Any:
        lower = (y.mT @ g) * (np.tri(a.shape[-1], dtype=a.dtype) - _identity(a) / 2)
        return _symmetric(_solved(y.mT, _solved(y.mT, lower).mT))

    return y, (rule,)


@kernel
def eigenvalues(a: Array) -> Result:
    """y = eigenvalues(a)

    ∂L/∂a = eigenvectors(a) @ diag(g) @ eigenvectors(a)ᵀ
    """

    def rule(g: Array) -> Any:
        vectors = routine(a, name="eigenvectors")
        return (vectors * g[..., None, :]) @ vectors.mT

    return routine(a, name="eigenvalues"), (rule,)


@kernel
def eigenvectors(a: Array) -> Result:
    """y = eigenvectors(a)

    ∂L/∂a = sym(y @ ((yᵀ @ g) / gaps(a)) @ yᵀ)

    gaps(a)[i, j] is eigenvalue j less eigenvalue i, and infinite for i = j.
    """
    y = routine(a, name="eigenvectors")

    def rule(g: Array) -> Any:
        values = routine(a, name="eigenvalues")
        gaps = values[..., None, :] - values[..., None]
        # A gap of rounding error is a tie too, unless the loss is seen to use neither vector.
        noise = 4 * np.finfo(a.dtype).eps * np.abs(values).max(-1, keepdims=True)[..., None]
        unused = (g == 0).all(-2, keepdims=True) & (g != 0).any()
        tied = (gaps == 0) | ((np.abs(gaps) <= noise) & ~(unused & unused.mT))
        diagonal = routine(tied, name="no_ties")
        return _symmetric(y @ ((y.mT @ g) * ~diagonal / (gaps + diagonal)) @ y.mT)

    return y, (rule,)


@built_in
def singular_values(a: Array) -> Result:
    """y = singular_values(a)

    ∂L/∂a = U(a) @ diag(g) @ Vh(a)
    """
    y = routine(a, name="singular_values")
    return y, (lambda g: (routine(a, name="U") * g[..., None, :]) @ routine(a, name="Vh"),)


@built_in
def decompose(*matrices: Array, name: str) -> Result:
    """y = routine(matrices)

    The kernel of any routine. Those without a kernel of their own refuse a gradient.
    """
    if name in _KERNELS:
        return _KERNELS[name](*matrices)
    return routine(*matrices, name=name), (_refuse,)


def _refuse(g: Array) -> NoReturn:
    raise NotImplementedError(
        "There is no derivative here for qr, for svd's U and Vh, or for the matrix of pinv and "
        "lstsq, and so no second one for singular values. Detach the matrix if it needs no "
        "gradient, or use solve, cholesky or eigh."
    )


_KERNELS: dict[str, Kernel] = {
    f.__name__: f
    for f in (
        *(solve, determinant, cofactors, log_determinant, cholesky),
        *(eigenvalues, eigenvectors, singular_values),
    )
}
