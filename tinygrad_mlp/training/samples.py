"""Users' data, checked once and then served in batches at the least cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.tensor import Tensor, wrap
from ..kernels.registry import Array
from ..nn import BatchNorm1d, LayerNorm, Linear, Module, PReLU
from ..utils.data import DataLoader, IterableDataset, default_collate
from ..utils.data.dataset import gatherer
from .columns import in_order, known_to, names_of
from .holdout import fingerprints

Convert = Callable[[Array], Array]

CHUNK = 2048  # rows at a time, where there is no gradient to take


@dataclass
class Samples:
    """Some rows of the data. The inputs stay where they are until a batch is needed."""

    inputs: Callable[[Array], Tensor]  # from row numbers to a batch
    targets: Array
    weights: Array | None
    rows: Array
    # A dataset may draw new items each time, so its inputs and targets are read together.
    pairs: Callable[[Array], tuple[Tensor, Array]] | None = None
    convert: Convert = np.asarray  # targets as read, into what the loss takes
    fingerprints: Callable[[], Any] = tuple  # of every row
    columns: dict[str, list[Any] | None] = field(default_factory=dict)  # the names in "x" and "y"

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, positions: Any) -> "Samples":
        return replace(self, rows=self.rows[positions])

    def batch(self, rows: Array) -> tuple[Tensor, ...]:
        if self.pairs is None:
            x, y = self.inputs(rows), wrap(self.targets.take(rows, 0))
        else:
            x, targets = self.pairs(rows)
            y = wrap(self.convert(targets))
        return (x, y) if self.weights is None else (x, y, wrap(self.weights.take(rows)))

    def chunks(self) -> Iterator[Array]:
        return (self.rows[start : start + CHUNK] for start in range(0, len(self), CHUNK))


def as_array(data: Any) -> Array:
    return data.detach().numpy() if isinstance(data, Tensor) else np.asarray(data)


def is_dataset(data: Any) -> bool:
    if isinstance(data, list):
        return bool(data) and isinstance(data[0], tuple) and np.ndim(data[0][0]) > 0
    return hasattr(data, "__getitem__") and not hasattr(data, "shape") and type(data) is not tuple


def samples_of(
    model: Module, x: Any, y: Any = None, weights: Any = None, *, like: Samples | None = None
) -> Samples:
    """Inputs and targets, or a dataset of such pairs, in the dtype that the model computes in.

    Tables get the order of columns that the model was trained on, or else that of `like`.
    """
    if isinstance(x, DataLoader):
        raise TypeError("Batches are made here, so pass `loader.dataset` in place of the loader.")
    if isinstance(x, IterableDataset):
        raise TypeError(
            "An IterableDataset has no numbered items to shuffle or hold out. Pass `list(dataset)` "
            "or, if it never ends, `list(itertools.islice(dataset, n))`."
        )
    floats = next((p._array.dtype for p in model.parameters()), dtypes.to_numpy(None))
    takes_indices = _may_take_indices(model)

    def as_inputs(array: Array) -> Array:
        if takes_indices and array.dtype.kind in "iu":
            return array.astype(np.int64, copy=False)
        return array.astype(floats, copy=False)

    def as_targets(array: Array) -> Array:
        return array.astype(floats if array.dtype.kind == "f" else np.int64)

    known = known_to(model) if like is None else like.columns
    x, y = in_order(x, known.get("x"), "x"), in_order(y, known.get("y"), "y")
    columns = {"x": known.get("x") or names_of(x), "y": known.get("y") or names_of(y)}
    if y is None and is_dataset(x):
        samples = _from_dataset(x, as_inputs, as_targets)
    else:
        samples = _from_tables(x, y, as_inputs, as_targets)
    if (weights := checked_weights(weights, len(samples))) is not None:
        weights = (weights / weights.mean()).astype(floats)
    return replace(samples, weights=weights, columns=columns)


def _from_tables(x: Any, y: Any, as_inputs: Convert, as_targets: Convert) -> Samples:
    table = _numbers("x", x, as_inputs)
    table, n = (table[:, None] if table.ndim == 1 else table), len(table)
    if n == 0:
        raise ValueError("The data has no rows.")
    if y is not None and len(y := _numbers("y", y, as_targets)) != n:
        raise ValueError(f"x has {n} rows, but y has {len(y)}. Give one target for each row.")

    def inputs(rows: Array) -> Tensor:
        return wrap(table.take(rows, 0))

    return Samples(inputs, y, None, np.arange(n), fingerprints=lambda: fingerprints(table, y))


def _from_dataset(dataset: Any, as_inputs: Convert, as_targets: Convert) -> Samples:
    """Read the dataset once, to check it and to see what its targets are."""
    n, gather = len(dataset), gatherer(dataset)
    fetch = gather or (lambda rows: default_collate([dataset[i] for i in rows.tolist()]))
    if n == 0:
        raise ValueError("The data has no rows.")

    def pairs(rows: Array) -> tuple[Tensor, Array]:
        x, y = fetch(rows)
        return wrap(as_inputs(as_array(x))), as_targets(as_array(y))

    targets, marks = [], []
    for start in range(0, n, CHUNK):
        batch = fetch(np.arange(start, min(start + CHUNK, n)))
        if isinstance(batch, Tensor | dict) or len(batch) != 2:
            raise TypeError("Each item of the dataset must be a pair: an input and its target.")
        _check_finite("The dataset", as_array(batch[0]), start)
        targets.append(_numbers("y", batch[1], as_targets, start))
        marks.append(fingerprints(as_array(batch[0]), targets[-1]))
    samples = Samples(lambda rows: pairs(rows)[0], np.concatenate(targets), None, np.arange(n))
    return replace(samples, pairs=pairs, fingerprints=lambda: np.concatenate(marks))


def _may_take_indices(model: Module) -> bool:
    """Whether it has an Embedding, or a parameter of its own that could serve as one."""
    owners = [module for module in model.modules() if module._parameters]
    return not all(isinstance(m, Linear | BatchNorm1d | LayerNorm | PReLU) for m in owners)


def checked_weights(weights: Any, n: int) -> Array | None:
    if weights is None:
        return None
    weights = _numbers("sample_weight", weights, lambda a: a.astype(np.float64))
    if weights.shape != (n,):
        raise ValueError(f"sample_weight needs shape ({n},), a weight a row, not {weights.shape}.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must have no negative weight, and cannot be all zero.")
    return np.asarray(weights)


def _numbers(name: str, data: Any, convert: Convert, first_row: int = 0) -> Array:
    array = as_array(data)
    if (
        array.ndim
        and array.dtype.kind == "O"
        and not any(isinstance(item, str) for item in array.flat)
    ):
        array = array.astype(np.float64)  # a table whose columns differ in type
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise TypeError(
            f"{name} must hold numbers, a row for each sample, but begins {data!r:.50}. Number "
            "text labels from 0, and one-hot encode text columns."
        )
    with np.errstate(over="ignore"):
        array = np.ascontiguousarray(convert(array))
    _check_finite(name, array, first_row)
    return array


def _check_finite(name: str, array: Array, first_row: int = 0) -> None:
    if array.size and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        row, *place = np.argwhere(~np.isfinite(array))[0].tolist()
        what = "NaN" if np.isnan(array[row, *place]) else f"a value too large for {array.dtype}"
        column = f", column {place[0]}" if len(place) == 1 else ""
        raise ValueError(
            f"{name} has {what} in row {first_row + row}{column}, counting from 0. Drop such "
            "rows, or fill in the missing and infinite values."
        )
