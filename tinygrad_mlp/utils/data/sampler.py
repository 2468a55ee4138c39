"""Samplers: the order in which a loader visits the items, drawn as PyTorch draws it."""

import operator
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any, Generic

import numpy as np

from ...core import dtypes
from ...core.creation import as_tensor
from ...core.random import Generator, default_generator
from ...kernels.registry import Array
from .dataset import Item


def positive(name: str, value: Any) -> int:
    """The value as an int, if it is a whole number above 0."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise ValueError(f"{name} must be a whole number above 0, not {value!r}.")
    return operator.index(value)


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


class Sampler(Generic[Item]):
    """Subclass it, and write `__len__` and an `__iter__` that yields indices."""

    def __iter__(self) -> Iterator[Item]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__() method.")


class SequentialSampler(Sampler[int]):
    """Every item once, from first to last."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __len__(self) -> int:
        return len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def _parts(self) -> Iterator[Array]:
        for start in range(0, len(self), 2**16):
            yield np.arange(start, min(start + 2**16, len(self)))


class RandomSampler(Sampler[int]):
    """`num_samples` items, by default all, in a new order at each pass.

    Without replacement, no item comes again before all have come. Indices are drawn as they are
    needed, so `num_samples` may be huge.
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.generator = data_source, generator
        self.replacement = _flag("replacement", replacement)
        self._num_samples = None if num_samples is None else positive("num_samples", num_samples)

    @property
    def num_samples(self) -> int:
        """How many indices a pass gives."""
        return self._num_samples or len(self.data_source)

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        for part in self._parts():
            yield from part.tolist()

    def _parts(self) -> Iterator[Array]:
        n, wanted = len(self.data_source), self.num_samples
        generator = self.generator or Generator().manual_seed(int(default_generator.pairs(1)[0]))
        if wanted and not n:
            raise ValueError(f"RandomSampler cannot draw {wanted} items from an empty dataset.")
        if self.replacement:
            # A generator that others draw from too must be read in PyTorch's portions.
            portion = 32 if self.generator else 4096
            for start in range(0, wanted, portion):
                yield generator.integers(min(portion, wanted - start), n)
        elif n:
            for start in range(0, wanted, n):
                yield generator.permutation(n)[: wanted - start]
            if self.generator and wanted % n == 0:
                generator.words(n - 1)  # PyTorch draws one more order, and throws it away


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a new order at each pass."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        for i in (self.generator or default_generator).permutation(len(self)).tolist():
            yield self.indices[i]


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each with a chance in proportion to that item's weight."""

    def __init__(
        self,
        weights: Any,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        self.weights = as_tensor(weights, dtype=dtypes.float64)
        if self.weights.ndim != 1:
            raise ValueError(
                f"Give one number for each item as weights, not shape {tuple(self.weights.shape)}."
            )
        self.num_samples, self.generator = positive("num_samples", num_samples), generator
        self.replacement = _flag("replacement", replacement)

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        drawn = self.weights.multinomial(len(self), self.replacement, generator=self.generator)
        yield from drawn.tolist()


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices, in lists of `batch_size`."""

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        self.sampler, self.batch_size = sampler, positive("batch_size", batch_size)
        self.drop_last = drop_last

    def __len__(self) -> int:
        return count_batches(len(self.sampler), self.batch_size, self.drop_last)

    def __iter__(self) -> Iterator[list[int]]:
        yield from batched(self.sampler, self.batch_size, self.drop_last)


def count_batches(items: int, size: int, drop_last: bool) -> int:
    """How many batches so many items make."""
    return items // size if drop_last else -(-items // size)


def batched(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    """The items in lists of this size, each read only when it is needed."""
    rest = iter(items)
    while len(batch := list(islice(rest, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


def index_batches(sampler: Any, size: int, drop_last: bool) -> Iterator[Any]:
    """Like `batched`, but as slices of arrays where the sampler has its indices in arrays."""
    if type(sampler) not in (SequentialSampler, RandomSampler):
        yield from batched(sampler, size, drop_last)
        return
    rest = np.empty(0, np.int64)
    for part in sampler._parts():
        order = np.concatenate([rest, part])
        whole = len(order) - len(order) % size
        yield from order[:whole].reshape(-1, size)
        rest = order[whole:]
    if len(rest) and not drop_last:
        yield rest
