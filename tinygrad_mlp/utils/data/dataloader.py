"""DataLoader: a dataset in batches, shuffled in the order that PyTorch would shuffle it."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from typing import Any, Generic

import numpy as np

from ...core.creation import as_tensor, tensor
from ...core.errors import warn_once
from ...core.functions import stack
from ...core.random import Generator, default_generator
from ...core.tensor import Tensor
from ...kernels.registry import Array
from .dataset import Item, gatherer
from .sampler import RandomSampler, SequentialSampler


def default_collate(batch: Sequence[Any]) -> Any:
    """A list of items as one item of batches: [(x, y), (x, y)] becomes [xs, ys]."""
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, np.ndarray | np.generic | int | float):
        return tensor(np.array(batch)) if np.ndim(first) == 0 else stack([*map(as_tensor, batch)])
    if isinstance(first, Mapping):
        return {key: default_collate([item[key] for item in batch]) for key in first}
    if not isinstance(first, Sequence):
        raise TypeError(
            f"Cannot put items of type {type(first).__name__} in a batch. Make the dataset give "
            "tensors, arrays or numbers, as with transform=ToTensor(), or pass a collate_fn."
        )
    if any(len(item) != len(first) for item in batch):
        raise RuntimeError("The items of a batch differ in length. Pad them in a collate_fn.")
    columns = [default_collate(column) for column in zip(*batch, strict=True)]
    return type(first)(*columns) if hasattr(first, "_fields") else columns


class DataLoader(Generic[Item]):
    """Each pass over it is one epoch. Batches are copies, so editing one is safe."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        *,
        num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        generator: Generator | None = None,
    ) -> None:
        if not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")):
            raise TypeError(
                f"DataLoader needs a dataset with a length and items, but got "
                f"{type(dataset).__name__}. Use TensorDataset(x, y), or a list."
            )
        if isinstance(batch_size, bool) or not hasattr(batch_size, "__index__") or batch_size < 1:
            raise ValueError(f"batch_size must be a whole number above 0, not {batch_size!r}.")
        self.dataset, self.batch_size = dataset, operator.index(batch_size)
        if sampler is None:
            sampler = (
                RandomSampler(dataset, generator=generator)
                if shuffle
                else SequentialSampler(dataset)
            )
        elif shuffle:
            raise ValueError("A sampler sets the order itself, so leave shuffle out.")
        elif not isinstance(sampler, Sized):
            raise TypeError(f"A sampler needs a length, and {type(sampler).__name__} has none.")
        self.sampler, self.drop_last, self.generator = sampler, drop_last, generator
        self.collate_fn = collate_fn or default_collate
        self.num_workers, self.pin_memory = num_workers, pin_memory

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)
        return whole + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        (self.generator or default_generator).pairs(1)  # PyTorch's seed for its workers
        if len(self) == 0:
            mend = "Lower batch_size, or turn drop_last off." if len(self.sampler) else ""
            warn_once(
                f"This DataLoader yields no batch: it draws from {len(self.sampler)} items, and "
                f"batch_size is {self.batch_size}. {mend or 'Check how the dataset was made.'}"
            )
        return self._batches()

    def _batches(self) -> Iterator[Any]:
        sampler, size = self.sampler, self.batch_size
        gather = gatherer(self.dataset) if self.collate_fn is default_collate else None
        if type(sampler) in (SequentialSampler, RandomSampler):
            order, run_out = sampler._order(), sampler._run_out
        else:
            order, run_out = np.array([*map(operator.index, sampler)], np.int64), lambda: None
        whole = len(order) - len(order) % size
        fetch = gather or self._fetch_one_by_one
        for start in range(0, whole, size):
            yield fetch(order[start : start + size])
        run_out()
        if whole < len(order) and not self.drop_last:
            yield fetch(order[whole:])

    def _fetch_one_by_one(self, indices: Array) -> Any:
        return self.collate_fn([self.dataset[i] for i in indices.tolist()])
