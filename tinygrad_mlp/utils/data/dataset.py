"""Datasets: anything with a length and numbered items, or a stream of items."""

import math
import operator
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from ...core.creation import randperm
from ...core.errors import warn_once
from ...core.operands import require_tensor
from ...core.random import Generator
from ...core.tensor import Tensor, wrap
from ...kernels.registry import Array

Item = TypeVar("Item", covariant=True)
Gather = Callable[[Array], Any]  # from an array of indices to the collated batch


class Dataset(Generic[Item]):
    """Subclass it, and write `__len__` and `__getitem__`."""

    def __getitem__(self, index: Any) -> Item:
        raise NotImplementedError(f"{type(self).__name__} has no __getitem__() method.")

    def __add__(self, other: Any) -> "Dataset[Any]":
        return ConcatDataset([self, other])

    def _gatherer(self) -> Gather | None:
        """A way to fetch a whole batch at once, if there is one."""
        return None


def gatherer(dataset: Any) -> Gather | None:
    """The dataset's shortcut, unless a subclass has changed what its items are."""
    for cls in type(dataset).__mro__:
        if "__getitem__" in vars(cls):
            return dataset._gatherer() if "_gatherer" in vars(cls) else None
    return None


def items_at(dataset: Any, keys: Iterable[Any]) -> Any:
    """The items of one batch, all at once if the dataset has a `__getitems__`."""
    if several := getattr(dataset, "__getitems__", None):
        return several(keys)
    return [dataset[key] for key in keys]


class IterableDataset(Dataset[Item]):
    """Subclass it, and write an `__iter__` that yields the items. There may be no last one."""

    def __iter__(self) -> Iterator[Item]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__() method.")

    def __add__(self, other: Any) -> "Dataset[Any]":
        return ChainDataset([self, other])


class ChainDataset(IterableDataset[Any]):
    """Several IterableDatasets, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = datasets

    def __len__(self) -> int:
        return sum(map(len, self.datasets))

    def __iter__(self) -> Iterator[Any]:
        for dataset in self.datasets:
            yield from dataset


class ConcatDataset(Dataset[Any]):
    """Several datasets, one after another. `a + b` makes one."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(part, IterableDataset) for part in self.datasets):
            raise ValueError(
                "ConcatDataset needs one or more datasets with numbered items. Join "
                "IterableDatasets with ChainDataset."
            )
        self.cumulative_sizes = list(accumulate(map(len, self.datasets)))

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def __getitem__(self, index: Any) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no item {index} among {len(self)}.")
        index = operator.index(index) % len(self)
        part = bisect_right(self.cumulative_sizes, index)
        return self.datasets[part][index - self.cumulative_sizes[part - 1] if part else index]


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Item i is row i of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            require_tensor(tensor, "TensorDataset")
        if len({len(tensor) for tensor in tensors}) != 1:
            raise ValueError(
                "TensorDataset needs tensors with the same number of rows, but got shapes "
                f"{[tuple(tensor.shape) for tensor in tensors]}."
            )
        self.tensors = tensors

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def _gatherer(self) -> Gather | None:
        return lambda indices: [rows(tensor, indices) for tensor in self.tensors]


def rows(tensor: Tensor, indices: Array) -> Tensor:
    """tensor[indices], by the shortest way."""
    if tensor.requires_grad or not tensor._array.flags.c_contiguous:
        return tensor[indices]
    return wrap(tensor._array.take(indices, 0))


class Subset(Dataset[Any]):
    """The items of another dataset at the given indices."""

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset, self.indices = dataset, indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __getitems__(self, indices: Iterable[Any]) -> Any:
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[i] for i in indices]
        return items_at(self.dataset, [self.indices[i] for i in indices])

    def _gatherer(self) -> Gather | None:
        inner, chosen = gatherer(self.dataset), np.asarray(self.indices)
        if inner is None or chosen.dtype.kind != "i" or chosen.ndim != 1:
            return None
        return lambda indices: inner(chosen[indices])


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset]:
    """Deal the items into parts, whose lengths are given as counts or as fractions of 1."""
    total = len(dataset)
    if math.isclose(sum(lengths), 1) and min(lengths) >= 0:
        lengths = [math.floor(total * fraction) for fraction in lengths]
        for i in range(total - int(sum(lengths))):
            lengths[i % len(lengths)] += 1
        if 0 in lengths:
            warn_once(f"Splitting {total} items into {lengths} leaves a part empty.")
    if sum(lengths) != total or any(length < 0 or length % 1 for length in lengths):
        raise ValueError(
            f"The lengths {list(lengths)} must be counts that add up to the dataset's {total} "
            "items, or fractions that add up to 1."
        )
    order = randperm(total, generator=generator).tolist()
    ends = pairwise(accumulate(map(int, lengths), initial=0))
    return [Subset(dataset, order[start:stop]) for start, stop in ends]
