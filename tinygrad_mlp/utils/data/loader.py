"""DataLoader: a dataset in batches, shuffled in the order that PyTorch would shuffle it."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic

import numpy as np

from ...core.creation import as_tensor, tensor
from ...core.errors import warn_once
from ...core.functions import stack
from ...core.random import Generator, default_generator
from ...core.tensor import Tensor
from .dataset import Item, gatherer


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
        shuffle: bool | None = False,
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
        self.shuffle, self.drop_last, self.generator = shuffle, drop_last, generator
        self.collate_fn = collate_fn or default_collate
        self.num_workers, self.pin_memory = num_workers, pin_memory

    def __len__(self) -> int:
        whole, rest = divmod(len(self.dataset), self.batch_size)
        return whole + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        (self.generator or default_generator).pairs(1)  # PyTorch's seed for its workers
        if len(self) == 0:
            mend = "Lower batch_size, or turn drop_last off." if len(self.dataset) else ""
            warn_once(
                f"This DataLoader yields no batch: its dataset has {len(self.dataset)} items, and "
                f"batch_size is {self.batch_size}. {mend or 'Check how the dataset was made.'}"
            )
        return self._batches()

    def _batches(self) -> Iterator[Any]:
        n, size = len(self.dataset), self.batch_size
        order = np.arange(n)
        if self.shuffle:
            seed = None if self.generator else int(default_generator.pairs(1)[0])
            order = (self.generator or Generator().manual_seed(seed or 0)).permutation(n)
        gather = gatherer(self.dataset) if self.collate_fn is default_collate else None
        for start in range(0, len(self) * size, size):
            if start + size > n:
                self._finish_epoch()
            indices = order[start : start + size]
            if gather is None:
                yield self.collate_fn([self.dataset[i] for i in indices.tolist()])
            else:
                yield gather(indices)
        if self.drop_last or n % size == 0:
            self._finish_epoch()

    def _finish_epoch(self) -> None:
        """On running out of indices, PyTorch's sampler draws a second order and throws it away."""
        if self.shuffle and self.generator:
            self.generator.words(max(len(self.dataset) - 1, 0))
