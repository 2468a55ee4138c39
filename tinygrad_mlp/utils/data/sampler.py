"""Samplers: the order in which a loader visits the items, drawn as PyTorch draws it."""

from collections.abc import Iterator, Sequence, Sized
from typing import Generic

import numpy as np

from ...core.random import Generator, default_generator
from ...kernels.registry import Array
from .dataset import Item


class Sampler(Generic[Item]):
    """Subclass it, and write `__len__` and an `__iter__` that yields indices."""


class SequentialSampler(Sampler[int]):
    """Every item once, from first to last."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __len__(self) -> int:
        return len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        yield from self._order().tolist()
        self._run_out()

    def _order(self) -> Array:
        return np.arange(len(self))

    def _run_out(self) -> None:
        """Called on asking for an index after the last."""


class RandomSampler(SequentialSampler):
    """Every item once, in a new order at each pass."""

    def __init__(self, data_source: Sized, *, generator: Generator | None = None) -> None:
        self.data_source, self.generator = data_source, generator

    def _order(self) -> Array:
        generator = self.generator or Generator().manual_seed(int(default_generator.pairs(1)[0]))
        return generator.permutation(len(self))

    def _run_out(self) -> None:
        if self.generator:  # PyTorch draws a second order here, and throws it away
            self.generator.words(max(len(self) - 1, 0))


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a new order at each pass."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        for i in (self.generator or default_generator).permutation(len(self)).tolist():
            yield self.indices[i]
