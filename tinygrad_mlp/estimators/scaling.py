"""Bringing columns to about unit size, also when the rows come a few at a time."""

import copy
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from ..kernels.registry import Array

ALIKE = 5  # features whose spreads lie within this factor likely share a unit
SAMPLE = 256  # values kept of each column
WILD = 50  # a value this many times as far from the median as is usual does not affect the scaling


class Scaling:
    """A centre and a divisor for each column, in `scaler`.

    `kind` is "features", "targets", or "counts", which are divided but not centred. A Scaling is
    never edited once made, so that a failed call can go back to the one before.
    """

    def __init__(
        self, table: Array, weights: Array | None, kind: str, passes: int, rng: np.random.Generator
    ) -> None:
        """`passes` is how often the rows will be trained on, or 0 if they start a stream."""
        self.kind = kind
        self.scaler = self._measured(table if passes else _tamed(table), weights)
        self.varies = np.ptp(table, axis=0) > 0
        # Rows that were trained on many times count for more against those of a later stream.
        self.count = self.measured_at = len(table) * min(max(passes, 1), 10)
        rows = np.resize(rng.permutation(len(table)), min(self.count, SAMPLE))
        self.sample = rng.permuted(table[rows].astype(np.float64), axis=0)  # no row stays whole

    def _measured(self, table: Array, weights: Array | None = None) -> Any:
        scaler = StandardScaler(with_mean=self.kind != "counts").fit(table, sample_weight=weights)
        if self.kind == "features":
            scaler.scale_ = _divisors(table, weights, scaler)
        return scaler

    def after(self, table: Array, rng: np.random.Generator) -> "Scaling":
        """The scaling once these rows have come too. Only a column that is far off changes."""
        new, room = copy.copy(self), SAMPLE - len(self.sample)
        new.count += len(table)
        new.sample, rest = np.vstack([self.sample, table[:room]]), table[room:]
        # Reservoir sampling: every row so far has the same chance of being in the sample.
        places = rng.integers(new.count - np.arange(len(rest))[::-1])
        new.sample[places[places < SAMPLE]] = rest[places < SAMPLE]
        gaps = np.abs(table - self.sample[0])
        woken = np.flatnonzero(~self.varies & gaps.any(0))  # constant until now
        new.sample[-1, woken] = table[gaps[:, woken].argmax(0), woken]
        new.varies = self.varies | gaps.any(0)
        if woken.size or new.count > 1.1 * self.measured_at:
            new.sample, new.measured_at = rng.permuted(new.sample, axis=0), new.count
            old, now = self.scaler, self._measured(_tamed(new.sample))
            off = np.abs(np.log(now.scale_ / old.scale_)) > np.log(1.5)
            off = (off | (np.abs(now.mean_ - old.mean_) > now.scale_ / 2)) & (now.var_ > 0)
            new.scaler = copy.copy(old)
            for name in ("mean_", "var_", "scale_"):
                setattr(new.scaler, name, np.where(off, getattr(now, name), getattr(old, name)))
        return new

    def distances(self, table: Array) -> Array:
        """For each row, how many divisors its farthest value lies from the centre."""
        return np.asarray((np.abs(table - self.scaler.mean_) / self.scaler.scale_).max(1))


def _divisors(table: Array, weights: Array | None, scaler: Any) -> Array:
    """Standard deviations, but for flags and counts, whose rare values these would magnify."""
    low, high = table.min(0).astype(np.float64), table.max(0).astype(np.float64)
    mean, variance, varies = scaler.mean_, scaler.var_, high > low
    # Only a column with just two values has the largest variance that its range and mean allow.
    flags = varies & np.isclose(variance, (high - mean) * (mean - low), rtol=1e-6, atol=0)
    nonzero = np.average(table != 0, axis=0, weights=weights)
    sparse = varies & ~flags & (nonzero <= 0.5)
    dense, divisors = varies & ~flags & ~sparse, scaler.scale_.copy()
    if dense.any() and divisors[dense].max() <= ALIKE * divisors[dense].min():
        divisors[dense] = divisors[dense].mean()  # which keeps their proportions
    divisors[flags] = (high - low)[flags]
    divisors[sparse] = np.sqrt((variance + mean**2)[sparse] / nonzero[sparse])
    return np.asarray(divisors)


def _tamed(table: Array) -> Array:
    """The table with its wild values replaced by their column's median."""
    median = np.quantile(table, 0.5, axis=0, method="lower")
    gaps = np.abs(table - median)
    # The usual gap is the median of those that are not zero.
    middle = len(table) - 1 - np.count_nonzero(gaps, axis=0) // 2
    usual = np.take_along_axis(np.sort(gaps, axis=0), middle[None], axis=0)
    return np.where(gaps > WILD * usual, median, table)


def standardized(table: Array, scaler: Any) -> Array:
    """scaler.transform(table), without checking the table a second time."""
    if scaler.scale_ is None:
        return table
    centred = table - scaler.mean_ * scaler.with_mean
    return np.asarray(np.divide(centred, scaler.scale_, out=centred))


def change_between(old: Any, new: Any) -> tuple[Array, Array]:
    """For each column, (ratio, shift) such that old scaled = ratio · new scaled + shift.

    Where the old scaler was far off, what was learnt under it is not worth keeping: (1, 0).
    """
    ratio, shift = new.scale_ / old.scale_, (new.mean_ - old.mean_) * old.with_mean / old.scale_
    near = (ratio > 1 / 4) & (ratio < 4) & (np.abs(shift) < 4)
    return np.where(near, ratio, 1), np.where(near, shift, 0)
