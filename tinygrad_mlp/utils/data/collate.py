"""From a dataset's items to the tensors of a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.creation import as_tensor, from_numpy
from ...core.errors import ShapeError
from ...core.joining import stack
from ...core.tensor import Tensor


def default_collate(batch: Sequence[Any]) -> Any:
    """A list of items as one item of batches: [(x, y), (x, y)] becomes [xs, ys]."""
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, np.ndarray | np.generic | int | float):
        try:
            array = np.array(batch, order="C")
        except ValueError:
            shapes = sorted({np.shape(item) for item in batch})
            raise ShapeError(
                f"The items of a batch must have one shape, but have {shapes[0]} and "
                f"{shapes[-1]}. Pad them in a collate_fn."
            ) from None
        whole = type(first) is int and array.dtype.kind == "i"  # NumPy's may have 32 bits
        return from_numpy(array.astype(np.int64, copy=False) if whole else array)
    if isinstance(first, Mapping):
        return {key: default_collate([item[key] for item in batch]) for key in first}
    if not isinstance(first, Sequence):
        raise TypeError(
            f"Cannot put items of type {type(first).__name__} in a batch. Make the dataset give "
            "tensors, arrays or numbers, as with transform=ToTensor(), or pass a collate_fn."
        )
    if len(set(map(len, batch))) > 1:
        raise RuntimeError("The items of a batch differ in length. Pad them in a collate_fn.")
    return _like(first, [*map(default_collate, zip(*batch, strict=True))])


def default_convert(data: Any) -> Any:
    """One item with its NumPy arrays as tensors, for a loader that makes no batches."""
    if isinstance(data, np.ndarray | np.generic) and data.dtype.kind in "biuf":
        return as_tensor(data)
    if isinstance(data, Mapping):
        return {key: default_convert(value) for key, value in data.items()}
    return _like(data, [*map(default_convert, data)]) if isinstance(data, list | tuple) else data


def _like(item: Any, parts: list[Any]) -> Any:
    """A named tuple stays one, and any other sequence becomes a list."""
    return type(item)(*parts) if hasattr(item, "_fields") else parts
