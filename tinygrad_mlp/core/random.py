"""Random numbers. The same seed gives the same numbers as PyTorch does on a CPU.

Both use the Mersenne Twister. A "word" is one of its 32-bit outputs, and a "pair" is two of them.
"""

import math
import operator
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..kernels.registry import Array, Shape
from .devices import check_device


class _Stream:
    """Where a generator has got to."""

    def __init__(self, seed: int) -> None:
        self.restart(seed)

    def restart(self, seed: int) -> None:
        vars(self).clear()
        self.seed = operator.index(seed) % 2**64
        self.spare_normal: float | None = None

    @cached_property
    def twister(self) -> "np.random.MT19937":
        twister = np.random.MT19937(0)
        classic: Any = np.random.RandomState(self.seed % 2**32).get_state(legacy=False)
        twister.state = classic
        return twister

    @cached_property
    def fast(self) -> "np.random.SFC64":
        """For dropout, where PyTorch's two words an element would cost more than the layer."""
        return np.random.SFC64(self.seed)


class _Private(threading.local):
    stream: _Stream | None = None


_private = _Private()


class Generator:
    """A stream of random numbers, for the `generator=` argument."""

    def __init__(self, device: Any = "cpu") -> None:
        check_device(device)
        self._own = _Stream(67280421310721)  # where a new PyTorch generator starts

    @property
    def _stream(self) -> _Stream:
        return (_private.stream if self is default_generator else None) or self._own

    def manual_seed(self, seed: int) -> Self:
        self._stream.restart(seed)
        return self

    def seed(self) -> int:
        """Start from an unpredictable seed, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        return self._stream.seed

    def words(self, n: int) -> Array:
        return self._stream.twister.random_raw(n)

    def pairs(self, n: int) -> Array:
        words = self.words(2 * n)
        return words[::2] << 32 | words[1::2]

    def uniform(self, n: int, dtype: Any) -> Array:
        """n values in [0, 1)."""
        digits = np.finfo(dtype).nmant + 1
        bits = self.pairs(n) if digits > 32 else self.words(n)
        return ((bits & (2**digits - 1)).view(np.int64) * 2.0**-digits).astype(dtype)

    def normal(self, n: int, dtype: Any) -> Array:
        """n standard normal values, by the Box-Muller transform."""
        if n < 16:
            return np.array([self._one_normal() for _ in range(n)], dtype)
        values = self.uniform(n, dtype)
        whole = n - n % 16
        values[:whole] = _box_muller(values[:whole])
        if whole < n:
            values[-16:] = _box_muller(self.uniform(16, dtype))
        return values

    def _one_normal(self) -> float:
        spare, self._stream.spare_normal = self._stream.spare_normal, None
        if spare is not None:
            return spare
        turn, u = self.uniform(2, np.float64).tolist()
        radius, angle = math.sqrt(-2 * math.log1p(-u)), 2 * math.pi * turn
        self._stream.spare_normal = radius * math.sin(angle)
        return radius * math.cos(angle)

    def integers(self, n: int, span: int) -> Array:
        """n values from 0 to span - 1."""
        bits = self.pairs(n) if span >= 2**28 else self.words(n)
        return (bits % span).astype(np.int64)

    def permutation(self, n: int) -> Array:
        """0 to n - 1, shuffled by Fisher and Yates's method."""
        order = list(range(n))
        jumps = self.words(max(n - 1, 0)).astype(np.int64) % np.arange(n, 1, -1)
        for i, j in enumerate((jumps + np.arange(n - 1)).tolist()):
            order[i], order[j] = order[j], order[i]
        return np.array(order, np.int64)

    def keep_mask(self, shape: Shape, p: float) -> Array:
        """Each element is False with probability p."""
        bits = 8 if p * 256 % 1 == 0 else 16 if 0.01 <= p <= 0.99 else 32  # as few as will do
        n = math.prod(shape)
        draws = self._stream.fast.random_raw(n * bits // 64 + 1).view(f"u{bits // 8}")[:n]
        return (draws >= round(p * 2**bits)).reshape(shape)


def _box_muller(uniforms: Array) -> Array:
    blocks = uniforms.reshape(-1, 2, 8)
    radius, angle = np.sqrt(-2 * np.log(1 - blocks[:, 0])), 2 * math.pi * blocks[:, 1]
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).reshape(-1)


default_generator = Generator()
default_generator.seed()


def manual_seed(seed: int) -> Generator:
    """Make every later draw repeatable: initial weights, shuffling and dropout."""
    return default_generator.manual_seed(int(seed))


def initial_seed() -> int:
    return default_generator.initial_seed()


@contextmanager
def private_stream(seed: int) -> Iterator[None]:
    """Inside, this thread draws from a stream of its own, and leaves the shared one alone."""
    outer, _private.stream = _private.stream, _Stream(seed)
    try:
        yield
    finally:
        _private.stream = outer
