"""A choice among classes, such as a policy's actions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.apply import apply
from ..core.methods.sampling import race_speeds, uniform
from ..core.operands import constant, floating, require_tensor, within
from ..core.tensor import Tensor
from ..kernels import activations, indexing, primitives
from ..kernels.registry import Array
from .distribution import Distribution, clamp_probs, lazy


class Categorical(Distribution):
    """0 to K - 1, given K probs or logits along the last dim. Either kind is normalised."""

    _shown = ("probs", "logits")

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if (probs is None) == (logits is None):
            raise ValueError("Categorical takes either probs or logits, and not both.")
        given: Any = logits if probs is None else probs
        require_tensor(given, "Categorical")
        shape = given._array.shape
        if not shape or not shape[-1]:
            raise ValueError(f"Categorical needs a last dim for the classes, but got {shape}.")
        super().__init__(shape[:-1], (), validate_args)
        self._classes, self._by_logits = shape[-1], probs is None
        if probs is None:
            self.logits = apply(activations.log_softmax, floating(given), axis=len(shape) - 1)
            self._require(self.logits, "logits that are finite, or -inf for some of a row")
        else:
            self.probs = probs / probs.sum(-1, keepdim=True)
            self._require(self.probs, "probs of at least 0, not all 0. Pass scores as logits=", 0)

    @lazy
    def logits(self) -> Tensor:
        """The logarithms of the probabilities."""
        return clamp_probs(self.probs).log()

    @lazy
    def probs(self) -> Tensor:
        """The probability of each class."""
        return self.logits.exp()

    @property
    def mean(self) -> Tensor:
        """NaN, since classes are no quantities."""
        return self.probs.new_ones(self._batch_shape) * math.nan

    variance = mean

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape, count = self._extended_shape(sample_shape), math.prod(sample_shape)
        if not self._validate_args and not within(self.probs, 0, math.inf):
            raise RuntimeError("Categorical cannot draw: some probabilities are negative or NaN.")
        if count == 1:  # multinomial's draws, in one operation
            weights = self.logits if self._by_logits else self.probs
            draws = uniform(weights._array.shape, np.float64, None)
            picks = constant(_race, weights, draws, logs=self._by_logits)
            return picks.reshape(shape) if sample_shape else picks
        rows = self.probs.detach().reshape(-1, self._classes)
        if type(rows._array) is np.ndarray:
            return rows.multinomial(count, replacement=True).T.reshape(shape)
        # Under vmap or compile_step there are no values to search, so compare with them all.
        edges = rows.cumsum(-1).unsqueeze(1)
        draws = uniform((len(rows), count, 1), np.float64, None)
        return (edges / edges[..., -1:]).le(draws).sum(-1).T.reshape(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        if value.is_floating_point():
            self._require(value % 1, "whole numbers as values", 0, 0)
        value = value.long()
        if not within(value, 0, self._classes - 1):
            raise ValueError(f"This Categorical takes values from 0 to {self._classes - 1}.")
        rows = np.indices(self._batch_shape, np.int64, sparse=True) if self._batch_shape else ()
        key = (primitives.ARRAY,) * (len(rows) + 1)
        return apply(indexing.take, self.logits, *rows, value, key=key)

    def entropy(self) -> Tensor:
        possible = self.logits > -math.inf  # a masked class would give 0 · -inf
        return -(self.logits.where(possible, 0) * self.probs).sum(-1)


def _race(weights: Array, draws: Array, logs: bool) -> Any:
    """The class that arrives first."""
    speeds = race_speeds(np.exp(weights) if logs else weights, draws)
    return speeds.argmax(-1).astype(np.int64, copy=False)
