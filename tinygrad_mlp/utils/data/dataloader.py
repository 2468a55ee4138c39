"""DataLoader: a dataset in batches, shuffled in the order that PyTorch would shuffle it."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, Generic

import numpy as np

from ...core.errors import warn_once
from ...core.random import Generator, default_generator
from .collate import default_collate, default_convert
from .dataset import Item, IterableDataset, gatherer, items_at
from .sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    batched,
    count_batches,
    index_batches,
    positive,
)


def get_worker_info() -> None:
    """None, which means that loading happens in the main process."""


class DataLoader(Generic[Item]):
    """Each pass over it is one epoch. Batches are copies, so editing one is safe.

    Loading stays in this process, so the options for workers and pinned memory do nothing.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        in_order: bool = True,
    ) -> None:
        if worker_init_fn is not None:
            raise TypeError("There are no workers, so worker_init_fn would not run. Leave it out.")
        if batch_sampler is not None:
            if batch_size != 1 or shuffle or sampler is not None or drop_last:
                raise ValueError(
                    "A batch_sampler makes the batches itself, so leave out batch_size, shuffle, "
                    "sampler and drop_last."
                )
            batch_size = None
        elif batch_size is None and drop_last:
            raise ValueError("With batch_size=None there are no batches, so leave drop_last out.")
        self.batch_size = None if batch_size is None else positive("batch_size", batch_size)
        self.sampler = _sampler_for(dataset, shuffle, sampler, batch_sampler, generator)
        self.dataset, self.drop_last, self.generator = dataset, drop_last, generator
        singly = batch_size is None and batch_sampler is None
        self.collate_fn = collate_fn or (default_convert if singly else default_collate)
        self.num_workers, self.pin_memory = num_workers, pin_memory
        self.persistent_workers = persistent_workers
        self._batch_sampler, self._started = batch_sampler, False

    @property
    def batch_sampler(self) -> Any:
        """What gives each batch's indices."""
        if self.batch_size is None:
            return self._batch_sampler
        return BatchSampler(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        if self._batch_sampler is not None:
            return len(self._batch_sampler)
        items = self.dataset if isinstance(self.dataset, IterableDataset) else self.sampler
        return count_batches(len(items), self.batch_size or 1, self.drop_last)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        # The steps are in PyTorch's order, since any of them may draw random numbers.
        dataset, size, streams = self.dataset, self.batch_size, self.sampler is None
        keys: Iterator[Any]
        if size is not None:
            keys = index_batches(self.sampler, size, self.drop_last)
        elif not streams:
            keys = iter(self.sampler if self._batch_sampler is None else self._batch_sampler)
        if not (self.persistent_workers and self._started):
            (self.generator or default_generator).pairs(1)  # the seed for PyTorch's workers
        self._started = True
        if streams:
            items = iter(dataset)
            parts = items if size is None else batched(items, size, self.drop_last)
            return (self.collate_fn(part) for part in parts)
        if size is None and self._batch_sampler is None:
            return (self.collate_fn(dataset[key]) for key in keys)
        if size is not None and isinstance(self.sampler, Sized) and len(self) == 0:
            fix = "Lower batch_size, or turn drop_last off." if len(self.sampler) else ""
            warn_once(
                f"This DataLoader yields no batch: it draws from {len(self.sampler)} items, and "
                f"batch_size is {size}. {fix or 'Check how the dataset was made.'}"
            )
        return self._batches(keys)

    def _batches(self, batches_of_keys: Iterable[Any]) -> Iterator[Any]:
        gather = gatherer(self.dataset) if self.collate_fn is default_collate else None
        for keys in batches_of_keys:
            if gather and (indices := _as_indices(keys)) is not None:
                yield gather(indices)
            else:
                listed = keys.tolist() if isinstance(keys, np.ndarray) else keys
                yield self.collate_fn(items_at(self.dataset, listed))


def _as_indices(keys: Any) -> Any:
    """The keys as an array of integers, or None if they are of another kind, such as slices."""
    if isinstance(keys, np.ndarray) and keys.dtype == np.int64:
        return keys
    try:
        return np.array([*map(operator.index, keys)], np.int64) if len(keys) else None
    except TypeError:
        return None


def _sampler_for(
    dataset: Any,
    shuffle: bool | None,
    sampler: Any,
    batch_sampler: Any,
    generator: Generator | None,
) -> Any:
    """What sets the order of the items: None for an IterableDataset, which sets its own."""
    if isinstance(dataset, IterableDataset):
        if shuffle or sampler is not None or batch_sampler is not None:
            raise ValueError(
                "An IterableDataset sets the order itself, so leave out shuffle, sampler and "
                "batch_sampler."
            )
        return None
    needs_length = sampler is None and batch_sampler is None
    if not hasattr(dataset, "__getitem__") or (needs_length and not isinstance(dataset, Sized)):
        raise TypeError(
            f"DataLoader needs a dataset with a length and items, but got {type(dataset).__name__}."
            " Use TensorDataset(x, y), a list, or a subclass of IterableDataset."
        )
    if sampler is None:
        return (
            RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
        )
    if shuffle:
        raise ValueError("A sampler sets the order itself, so leave shuffle out.")
    return sampler
