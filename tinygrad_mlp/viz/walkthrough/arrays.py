"""The arrays of a page, as its script reads them. Each is stored once, however often it shows."""

import base64
import math
from typing import Any

import numpy as np

from ...kernels.registry import Array
from ..numbers import as_matrix, norm, number

MOST_CELLS = 60_000  # for the values of all large tensors; their gradients take as many again
LONGEST_SIDE = 64  # of a heat map


class Arrays:
    """Gives each array a number, and keeps a summary of it."""

    SMALL = 64  # an array up to this size is stored whole

    def __init__(self, large_tensors: int) -> None:
        self.side = min(LONGEST_SIDE, math.isqrt(MOST_CELLS // max(large_tensors, 1)))
        self.summaries: list[dict[str, Any]] = []
        self._places: dict[int, tuple[int, Array]] = {}  # holds the array, so that its id is kept

    def place_of(self, array: Array) -> int:
        if id(array) not in self._places:
            self._places[id(array)] = len(self.summaries), array
            self.summaries.append(self._summary(np.asarray(array)))
        return self._places[id(array)][0]

    def _summary(self, array: Array) -> dict[str, Any]:
        matrix = as_matrix(array).astype(np.float64)
        is_single = array.dtype.kind in "fb" and array.itemsize <= 4
        is_whole = matrix.size <= self.SMALL or max(matrix.shape) <= self.side
        planes = {"mean": matrix} if is_whole else blocks(matrix, self.side)
        summary = {
            "shape": array.shape,
            "cells": planes["mean"].shape,
            "single": is_single,
            "planes": {
                name: base64.b64encode(
                    plane.astype("<f4" if is_single else "<f8").tobytes()
                ).decode()
                for name, plane in planes.items()
            },
        }
        return summary | _statistics(matrix)


@np.errstate(all="ignore")
def blocks(matrix: Array, side: int) -> dict[str, Array]:
    """The smallest, mean and largest entry of each block. A nan shows only in the mean."""
    low = total = high = matrix
    counts = np.ones((1, 1))
    for axis, length in enumerate(matrix.shape):
        cells = min(length, side)
        edges = np.arange(cells + 1) * length // cells
        low, high = (
            np.fmin.reduceat(low, edges[:-1], axis),
            np.fmax.reduceat(high, edges[:-1], axis),
        )
        total = np.add.reduceat(total, edges[:-1], axis)
        counts = counts * np.expand_dims(np.diff(edges), 1 - axis)
    return {"min": low, "mean": total / counts, "max": high}


@np.errstate(all="ignore")
def _statistics(matrix: Array) -> dict[str, Any]:
    """Of the finite entries, with a count of the others."""
    finite, nans = matrix[np.isfinite(matrix)], int(np.isnan(matrix).sum())
    found = {}
    if finite.size:
        found = {"min": finite.min(), "mean": finite.mean(), "max": finite.max()}
        found["norm"] = norm(finite)
    return {
        "statistics": {name: number(float(x)) for name, x in found.items()},
        "broken": {"nan": nans, "infinite": matrix.size - finite.size - nans},
    }
