"""A yes or a no."""

import math
from collections.abc import Sequence
from typing import Any

from ..core.apply import apply
from ..core.tensor import Tensor
from ..kernels.losses import binary_cross_entropy_with_logits
from .distribution import Distribution, broadcast_all, clamp_probs, expanded, lazy


class Bernoulli(Distribution):
    """1 with probability probs, or sigmoid(logits), and else 0."""

    _shown = ("probs", "logits")

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if (probs is None) == (logits is None):
            raise ValueError("Bernoulli takes either probs or logits, and not both.")
        given: Any = logits if probs is None else probs
        (given,) = broadcast_all(given)
        super().__init__(given.shape, (), validate_args)
        if probs is None:
            self.logits = given
            self._require(given, "numbers as logits")
        else:
            self.probs = given
            self._require(given, "probs from 0 to 1. Pass scores as logits=", 0, 1)

    @lazy
    def logits(self) -> Tensor:
        """The logarithm of the odds."""
        probs = clamp_probs(self.probs)
        return probs.log() - (-probs).log1p()

    @lazy
    def probs(self) -> Tensor:
        """The probability of a 1."""
        return self.logits.sigmoid()

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).type_as(self.probs).masked_fill(self.probs.eq(0.5), math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return expanded(self.probs, self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        if self._validate_args:
            is_binary = value.eq(0) | value.eq(1)
            self._require(is_binary, "values of 0 or 1; for others, pass validate_args=False", 1, 1)
        return -_cross_entropy(*broadcast_all(self.logits, value))

    def entropy(self) -> Tensor:
        return _cross_entropy(self.logits, self.probs)


def _cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return apply(binary_cross_entropy_with_logits, logits, target.type_as(logits), reduction="none")
