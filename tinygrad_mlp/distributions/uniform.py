"""Every value of a range alike."""

import math
from collections.abc import Sequence

from ..core.methods.sampling import uniform
from ..core.tensor import Tensor
from .distribution import ABOVE_ZERO, Distribution, broadcast_all


class Uniform(Distribution):
    """From low up to but without high."""

    has_rsample = True
    _shown = ("low", "high")

    def __init__(
        self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, (), validate_args)
        self._require(self.high - self.low, "low < high", ABOVE_ZERO)

    @property
    def mean(self) -> Tensor:
        return (self.high + self.low) / 2

    @property
    def mode(self) -> Tensor:
        return self.high * math.nan

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low) ** 2 / 12

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(uniform(self._extended_shape(sample_shape), self.low._array.dtype, None))

    def _validate_sample(self, value: Tensor) -> None:
        super()._validate_sample(value)
        if self._validate_args:
            inside = (self.low <= value) & (self.high >= value)
            self._require(inside, "values from low to high, or else validate_args=False", 1, 1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (-self.entropy()).where((self.low <= value) & (self.high > value), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()
