"""The normal distribution over vectors."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import linalg
from ..core.apply import apply
from ..core.methods.matrices import require_matrices
from ..core.methods.sampling import normal
from ..core.operands import constant, require_tensor
from ..core.tensor import Tensor
from ..kernels import decompositions
from ..kernels.registry import Array
from .distribution import ABOVE_ZERO, LOG_ROOT_TAU, Distribution, common_shape, expanded, lazy


class MultivariateNormal(Distribution):
    """loc + L @ noise. Give the covariance L @ Lᵀ, its inverse the precision, or L itself."""

    has_rsample = True
    _shown = ("loc", "covariance_matrix", "precision_matrix", "scale_tril")

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        offered = zip(
            self._shown[1:], (covariance_matrix, precision_matrix, scale_tril), strict=True
        )
        given = {name: matrix for name, matrix in offered if matrix is not None}
        if len(given) != 1:
            raise ValueError(f"MultivariateNormal takes exactly one of {self._shown[1:]}.")
        name, matrix = given.popitem()
        require_tensor(loc, "MultivariateNormal")
        require_tensor(matrix, "MultivariateNormal")
        if not loc.ndim or matrix.shape[-2:] != (loc.shape[-1],) * 2:
            raise ValueError(
                f"MultivariateNormal needs a loc of shape (..., n) and a {name} of shape "
                f"(..., n, n), but got {loc._array.shape} and {matrix._array.shape}."
            )
        batch = common_shape(loc.shape[:-1], matrix.shape[:-2])
        super().__init__(batch, loc.shape[-1:], validate_args)
        self.loc = expanded(loc, self._extended_shape())
        self._require(loc, "numbers as loc")
        self._factor = self._factored(name, require_matrices("MultivariateNormal", matrix))
        setattr(self, name, self._for_each(matrix))

    def _factored(self, name: str, matrix: Tensor) -> Tensor:
        """L, not broadcast: a batch often has one covariance for all."""
        if name == "scale_tril":
            self._require(matrix.triu(1), "a lower triangular scale_tril", 0, 0)
            self._require(matrix.diagonal(0, -2, -1), "scale_tril's diagonal above 0", ABOVE_ZERO)
            return matrix
        cholesky: Any = linalg.cholesky
        if self._validate_args:
            self._require(constant(_asymmetry, matrix), f"a finite, symmetric {name}", high=1e-6)
            cholesky = partial(apply, decompositions.cholesky)  # no triangle needs mirroring
        try:
            if name == "covariance_matrix":
                return cholesky(matrix)  # type: ignore[no-any-return]
            # Flipped, the lower factor of the precision is an upper one, whose inverse is Lᵀ.
            return cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT.inverse().tril()  # type: ignore[no-any-return]
        except linalg.LinAlgError:
            raise ValueError(
                f"MultivariateNormal needs a positive-definite {name}. If only rounding spoils "
                "it, add a little to the diagonal."
            ) from None

    def _for_each(self, matrix: Tensor) -> Tensor:
        return expanded(matrix, self._extended_shape() + self._event_shape)

    @lazy
    def scale_tril(self) -> Tensor:
        """The lower triangular L."""
        return self._for_each(self._factor)

    @lazy
    def covariance_matrix(self) -> Tensor:
        """L @ Lᵀ"""
        return self._for_each(self._factor @ self._factor.mT)

    @lazy
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        whitening = self._factor.tril().inverse()
        return self._for_each(whitening.mT @ whitening)

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def variance(self) -> Tensor:
        return self._factor.square().sum(-1).expand(self._extended_shape())

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = normal(self._extended_shape(sample_shape), self.loc._array.dtype, None)
        return self.loc + _times(self._factor, noise)

    def _log_volume(self) -> Tensor:
        """ln of what the bell exp(-|z|² / 2) is divided by."""
        log_det = self._factor.diagonal(0, -2, -1).log().sum(-1)
        return log_det + self._event_shape[0] * LOG_ROOT_TAU

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        self._require(value, "numbers as values")
        z = _times(self._factor.tril().inverse(), value - self.loc)
        return (z * z).sum(-1) * -0.5 - self._log_volume()

    def entropy(self) -> Tensor:
        return (self._log_volume() + self._event_shape[0] / 2).expand(self._batch_shape)


def _asymmetry(a: Array) -> Any:
    return np.abs(a - a.mT) - 1e-5 * np.abs(a)


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    matrices = matrices.type_as(vectors)
    if matrices.ndim == 2:
        return vectors @ matrices.T
    return (matrices @ vectors.unsqueeze(-1)).squeeze(-1)
