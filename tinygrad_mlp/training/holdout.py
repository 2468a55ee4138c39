"""Setting rows aside for validation, so that they are rows that the model has never trained on.

Which rows are held out depends on their positions alone, not on the random seed, so a model that
is trained again, even after being saved and loaded, holds out the same ones. For data that was
reordered or has grown, each model also has a record of the rows that it has trained on.
"""

import math
import zlib
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from ..kernels.registry import Array
from ..nn import Module

Split = tuple[Array, Array]  # the row numbers for training, and for validation

MOST_REMEMBERED = 2**23  # rows for each model, at 8 bytes each; beyond that the oldest calls go


def _scrambled(numbers: Array) -> Array:
    """Unsigned 64-bit numbers that look random, one for each given (the SplitMix64 hash)."""
    z = (numbers + 1) * 0x9E3779B97F4A7C15
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return np.asarray(z ^ z >> 31)


def fingerprints(*tables: Array) -> Array:
    """A 64-bit number for each row of the tables, side by side, that equal rows share."""
    total = np.zeros(len(tables[0]), np.uint64)
    for table in tables:
        with np.errstate(over="ignore"):
            bits = np.ascontiguousarray(table, np.float32).reshape(len(table), -1).view(np.uint32)
        factors = _scrambled(np.arange(bits.shape[1], dtype=np.uint64)) | 1
        total = _scrambled(total + np.einsum("ij,j->i", bits, factors))
    return total


def _checksum(model: Module) -> list[int]:
    return [zlib.crc32(p.detach().numpy().tobytes()) for p in model.parameters()]


@dataclass
class _Record:
    calls: dict[int, Array] = field(default_factory=dict)  # each set of rows once, by its sum
    weights: list[int] = field(default_factory=list)  # as the last call left them


_records: WeakKeyDictionary[Module, _Record] = WeakKeyDictionary()


def note_trained(model: Module, rows: Array) -> None:
    """Record that the model's present weights were trained on rows with these fingerprints."""
    record = _records.setdefault(model, _Record())
    record.calls[int(rows.sum())], record.weights = rows, _checksum(model)
    if len(record.calls) % 256 == 0 or len(rows) > 4096:  # a stream of tiny calls counts seldom
        excess = sum(map(len, record.calls.values())) - max(MOST_REMEMBERED, len(rows))
        while excess > 0:
            excess -= len(record.calls.pop(next(iter(record.calls))))


def hold_out(
    model: Module | None, rows: Array, fraction: float, labels: Array | None = None, seed: int = 0
) -> Split:
    """Set aside a fraction of the rows, given by their fingerprints, and of each class."""
    held = _chosen(len(rows), fraction, labels, seed, np.zeros(len(rows), bool))
    if model is not None and (record := _records.get(model)):
        _, kind, copies = np.unique(rows, return_inverse=True, return_counts=True)
        # A row that occurs several times, as in a truth table, may be a new observation.
        seen = np.isin(rows, np.concatenate([*record.calls.values()])) & (copies[kind] == 1)
        unseen = _chosen(len(rows), fraction, labels, seed, seen)
        if 4 * len(unseen) >= len(held):
            held = unseen
        elif record.weights == _checksum(model):  # otherwise they may have been reset
            raise ValueError(
                f"This model has already trained on {seen.sum()} of these {len(rows)} rows, so a "
                "score on a fraction of them would be too good. Validate on other data, or start "
                "from a new model and hold the fraction out from its first fit."
            )
    return np.delete(np.arange(len(rows)), held), held


def _chosen(n: int, fraction: float, labels: Array | None, seed: int, barred: Array) -> Array:
    if not 0 < fraction < 1:
        raise ValueError(f"A validation fraction lies between 0 and 1, but got {fraction:g}.")
    luck = _scrambled(np.arange(n, dtype=np.uint64) + (seed << 32))
    classes = np.zeros(n, int) if labels is None else np.unique(labels, return_inverse=True)[1]
    sizes = np.bincount(classes)
    spare = sizes - 1  # one of each class stays, or a rare class might never be trained on
    count = min(max(math.floor(n * fraction + 0.5), 1), spare.sum())
    if count < 1:
        raise ValueError(f"Of {n} samples, none can be spared for validation. Give more data.")
    # Seats go to the classes in proportion, in an order that a larger count only continues.
    order = np.lexsort((luck, barred, classes))
    rank = np.arange(n) - np.repeat(sizes.cumsum() - sizes, sizes)
    size = sizes[classes[order]]
    turn = np.where(rank < size - 1, (rank + 0.5) / size, np.inf)
    held = order[np.lexsort((luck[order], turn))[:count]]
    return np.sort(held[~barred[held]])
