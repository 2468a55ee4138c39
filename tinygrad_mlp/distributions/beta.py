"""A distribution over the numbers from 0 to 1."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ..core.apply import apply
from ..core.operands import constant
from ..core.random import default_generator, drawn
from ..core.tensor import Tensor
from ..kernels.primitives import logistic
from ..kernels.registry import Array, Result, built_in
from .distribution import ABOVE_ZERO, Distribution, broadcast_all

# Each candidate for a gamma draw is accepted at least 95% of the time, so all fail once in 10¹⁰.
# A fixed number, unlike a loop until success, works under vmap and compile_step.
CANDIDATES = 8


class Beta(Distribution):
    """The density is in proportion to x^(concentration1 - 1) · (1 - x)^(concentration0 - 1)."""

    def __init__(
        self,
        concentration1: Tensor | float,
        concentration0: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self.concentration1, self.concentration0 = broadcast_all(concentration1, concentration0)
        super().__init__(self.concentration1.shape, (), validate_args)
        for concentration in (self.concentration1, self.concentration0):
            self._require(concentration, "concentrations above 0", ABOVE_ZERO)

    @property
    def mean(self) -> Tensor:
        return self.concentration1 / (self.concentration1 + self.concentration0)

    @property
    def mode(self) -> Tensor:
        a, b = (self.concentration1 - 1).clamp(min=0), (self.concentration0 - 1).clamp(min=0)
        return a / (a + b)  # NaN where there is no single peak

    @property
    def variance(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return a * b / ((a + b) ** 2 * (a + b + 1))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape, random = self._extended_shape(sample_shape), default_generator.quick()
        z = drawn((2, CANDIDATES, *shape), lambda size: random.standard_normal(size, np.float32))
        u = drawn((2, CANDIDATES + 1, *shape), lambda size: random.random(size, np.float32))
        return constant(_beta, self.concentration1, self.concentration0, z, u)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """`sample`, with a gradient to the concentrations refused."""
        return apply(beta_draw, self.concentration1, self.concentration0, self.sample(sample_shape))

    def _log_normalizer(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return a.lgamma() + b.lgamma() - (a + b).lgamma()

    def _expected_logs(self) -> tuple[Tensor, Tensor]:
        """The means of ln x and of ln(1 - x)."""
        a, b = self.concentration1, self.concentration0
        both = (a + b).digamma()
        return a.digamma() - both, b.digamma() - both

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        self._require(value, "values from 0 to 1", 0, 1)
        a, b = self.concentration1, self.concentration0
        return (a - 1).xlogy(value) + (b - 1).xlogy(1 - value) - self._log_normalizer()

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        log_x, log_rest = self._expected_logs()
        return self._log_normalizer() - (a - 1) * log_x - (b - 1) * log_rest


def _beta(a: Array, b: Array, z: Array, u: Array) -> Any:
    """X / (X + Y) for two gamma draws, kept off 0 and 1, where log_prob can be infinite."""
    limits = np.finfo(a.dtype)
    x = logistic(_log_gamma(a, z[0], u[0]) - _log_gamma(b, z[1], u[1]))
    return np.clip(x, limits.tiny, 1 - limits.epsneg).astype(a.dtype)


def _log_gamma(alpha: Array, z: Array, u: Array) -> Any:
    """The logarithm of a gamma draw, from normal z and uniform u, by Marsaglia and Tsang's method.

    That needs an alpha of at least 1, so it draws for 1 more and then corrects the draw.
    """
    d, log_u = alpha + 2 / 3, np.log(1 - u)
    log_v = 3 * np.log1p(z / np.sqrt(9 * d))
    accepted = log_u[1:] < z * z / 2 + d * (log_v - np.expm1(log_v))
    chosen = np.where(accepted[0], log_v[0], 0)
    for i in range(1, CANDIDATES):
        chosen = np.where(accepted[i], log_v[i], chosen)
    return chosen + np.log(d) + log_u[0] / alpha


@built_in
def beta_draw(a: Array, b: Array, draw: Array) -> Result:
    """y = draw"""

    def refuse(g: Array) -> NoReturn:
        raise NotImplementedError(
            "Beta.rsample has no gradient here. Use sample() and the gradient of its log_prob."
        )

    return draw.copy(), (refuse, refuse)
