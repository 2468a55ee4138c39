"""Methods that draw random numbers."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from ..operands import Operand, constant, floating, require_floats, widened, within
from ..random import Generator, default_generator, drawn
from .edits import Edits


def uniform(shape: tuple[int, ...], dtype: Any, generator: Generator | None) -> Any:
    """A tensor of values in [0, 1)."""
    source = generator or default_generator
    return drawn(shape, lambda size: source.uniform(math.prod(size), dtype).reshape(size))


def normal(shape: tuple[int, ...], dtype: Any, generator: Generator | None) -> Any:
    """A tensor of standard normal values."""
    source = generator or default_generator
    return drawn(shape, lambda size: source.normal(math.prod(size), dtype).reshape(size))


def integers(shape: tuple[int, ...], low: int, high: int, generator: Generator | None) -> Any:
    """A tensor of whole numbers from low to high - 1."""
    draw = (generator or default_generator).integers
    return drawn(shape, lambda size: (draw(math.prod(size), high - low) + low).reshape(size))


class Sampling(Edits):
    __slots__ = ()

    def uniform_(
        self, start: float = 0, to: float = 1, *, generator: Generator | None = None
    ) -> Self:
        """Fill with uniform draws from start up to `to`."""
        if start > to:
            raise RuntimeError(f"uniform_ needs a range from low to high, but got {start} to {to}.")
        dtype, source = (
            require_floats("uniform_", self)._array.dtype,
            generator or default_generator,
        )
        low, high = dtype.type(start), dtype.type(to)

        def draw(size: tuple[int, ...]) -> Any:  # one rounding, not two, gives PyTorch's last bit
            draws = source.uniform(math.prod(size), dtype).astype(np.float64)
            return (draws * (high - low) + low).astype(dtype).reshape(size)

        return self.copy_(drawn(self._array.shape, draw))

    def normal_(
        self, mean: float = 0, std: float = 1, *, generator: Generator | None = None
    ) -> Self:
        """Fill with normal draws."""
        if std < 0:
            raise RuntimeError(f"normal_ needs a std of at least 0, but got {std}.")
        dtype, source = require_floats("normal_", self)._array.dtype, generator or default_generator

        def draw(size: tuple[int, ...]) -> Any:
            return (source.normal(math.prod(size), dtype) * float(std) + float(mean)).reshape(size)

        return self.copy_(drawn(self._array.shape, draw))

    def exponential_(self, lambd: float = 1, *, generator: Generator | None = None) -> Self:
        """Fill with waiting times, of mean 1 / lambd."""
        if not lambd > 0:
            raise RuntimeError(f"exponential_ needs a rate above 0, but got {lambd}.")
        draws = uniform(require_floats("exponential_", self)._array.shape, np.float64, generator)
        return self.copy_((-draws).log1p() / -lambd)

    def random_(
        self, start: int, to: int | None = None, *, generator: Generator | None = None
    ) -> Self:
        """Fill with whole numbers: random_(to) from 0, or random_(start, to), and below `to`."""
        start, to = (0, start) if to is None else (start, to)
        if to <= start:
            raise RuntimeError(f"random_ needs a range from low to high, but got {start} to {to}.")
        return self.copy_(integers(self._array.shape, start, to, generator))

    def bernoulli_(self, p: Operand = 0.5, *, generator: Generator | None = None) -> Self:
        """Fill with 1 at probability p, and else 0."""
        return self.copy_(self.bernoulli(p, generator=generator))

    def bernoulli(self, p: Any = None, *, generator: Generator | None = None) -> Self:
        """1 with the probability in each element (or p), else 0."""
        chances = (
            self if p is None else p if isinstance(p, Edits) else self._wrap(np.array(float(p)))
        )
        if not within(chances, 0, 1):
            raise RuntimeError("bernoulli needs probabilities between 0 and 1.")
        wide = chances._array.dtype == np.float64
        draws: Self = uniform(self._array.shape, np.float64 if wide else np.float32, generator)
        return (draws < chances).type_as(self)

    def multinomial(
        self, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
    ) -> Self:
        """Indices drawn in proportion to the weights in each row."""
        if self.ndim not in (1, 2) or num_samples < 1:
            raise RuntimeError("multinomial needs a vector or matrix, and num_samples >= 1.")
        weights, needed = floating(self), 1 if replacement else num_samples
        above_zero, largest = constant(_above_zero, weights), np.finfo(weights._array.dtype).max
        if not (within(weights, 0, float(largest)) and within(above_zero, 1, math.inf)):
            raise RuntimeError(
                "multinomial needs finite weights of at least 0, and not all 0. For logits, take "
                "softmax first."
            )
        if needed > 1 and not within(above_zero, needed, math.inf):
            raise RuntimeError(
                f"There are not {num_samples} weights above 0. Use replacement=True."
            )
        if replacement and num_samples > 1:
            draws = uniform((*self.shape[:-1], num_samples), np.float64, generator)
            return constant(_bins_of, widened(self), draws)
        draws = uniform(self._array.shape, np.float64, generator)
        speeds: Self = constant(race_speeds, weights, draws)
        return speeds.argmax(-1, True) if num_samples == 1 else speeds.topk(num_samples).indices


def _above_zero(weights: Any) -> Any:
    return (weights > 0).sum(-1)


def race_speeds(weights: Any, draws: Any) -> Any:
    """Each index arrives after an exponential wait, sooner the larger its weight."""
    return weights / -np.log1p(-draws)


def _bins_of(weights: Any, draws: Any) -> Any:
    """For each draw from 0 to 1, the weight that it falls on when they are laid end to end."""
    ends = weights.cumsum(-1)
    ends = ends / ends[..., -1:]
    if type(ends) is not np.ndarray or type(draws) is not np.ndarray:  # a box cannot search
        return (ends[..., None, :] <= draws[..., None]).sum(-1)
    pairs = zip(np.atleast_2d(ends), np.atleast_2d(draws), strict=True)
    return np.array([np.searchsorted(*pair, "right") for pair in pairs], np.int64).reshape(
        draws.shape
    )
