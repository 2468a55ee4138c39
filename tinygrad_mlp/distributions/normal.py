"""The bell curve."""

import math
from collections.abc import Sequence

from ..core.methods.sampling import normal
from ..core.tensor import Tensor
from .distribution import ABOVE_ZERO, LOG_ROOT_TAU, Distribution, broadcast_all


class Normal(Distribution):
    """The normal distribution with mean loc and standard deviation scale."""

    has_rsample = True
    _shown = ("loc", "scale")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc._array.shape, (), validate_args)
        self._require(self.loc, "numbers as loc")
        self._require(self.scale, "a scale above 0, as exp or softplus gives", ABOVE_ZERO)

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale**2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise: Tensor = normal(self._extended_shape(sample_shape), self.loc._array.dtype, None)
        return self.loc + noise * self.scale

    def _standardized(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        self._require(value, "numbers as values")
        return (value - self.loc) / self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standardized(value)
        return z * z * -0.5 - self.scale.log() - LOG_ROOT_TAU

    def cdf(self, value: Tensor) -> Tensor:
        return (1 + (self._standardized(value) / math.sqrt(2)).erf()) / 2

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (2 * value - 1).erfinv() * math.sqrt(2)

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + LOG_ROOT_TAU)
