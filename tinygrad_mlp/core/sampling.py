"""Tensor methods that draw random numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..kernels.registry import Array
from .apply import within, wrap
from .composite import require_floats
from .random import Generator, default_generator

if TYPE_CHECKING:
    from .tensor import Tensor


def _like(x: Tensor, flat: Array) -> Tensor:
    return wrap(flat.astype(x._array.dtype).reshape(x._array.shape))


def uniform(x: Tensor, start: float, end: float, generator: Generator | None) -> Tensor:
    if start > end:
        raise RuntimeError(f"uniform_ needs a range from low to high, but got {start} to {end}.")
    dtype = require_floats("uniform_", x)._array.dtype
    low, high = dtype.type(start), dtype.type(end)
    draws = (generator or default_generator).uniform(x.numel(), dtype)
    # One rounding, not two, gives PyTorch's last bit.
    return _like(x, draws.astype(np.float64) * (high - low) + low)


def normal(x: Tensor, mean: float, std: float, generator: Generator | None) -> Tensor:
    if std < 0:
        raise RuntimeError(f"normal_ needs a std of at least 0, but got {std}.")
    dtype = require_floats("normal_", x)._array.dtype
    draws = (generator or default_generator).normal(x.numel(), dtype)
    return _like(x, draws * float(std) + float(mean))


def bernoulli(x: Tensor, p: Any, generator: Generator | None) -> Tensor:
    chances = p if hasattr(p, "_array") else wrap(np.array(float(p)))
    if not within(chances, 0, 1):
        raise RuntimeError("bernoulli needs probabilities between 0 and 1.")
    draws = (generator or default_generator).uniform(x.numel(), np.float32)
    return (wrap(draws.reshape(x._array.shape)) < chances).type_as(x)


def multinomial(
    input: Tensor, num_samples: int, replacement: bool, generator: Generator | None
) -> Tensor:
    weights, generator = input._values().astype(np.float64), generator or default_generator
    if weights.ndim not in (1, 2) or num_samples < 1:
        raise RuntimeError("multinomial needs a vector or matrix of weights, and num_samples >= 1.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any(-1).all()):
        raise RuntimeError(
            "multinomial needs finite weights of at least 0, and not all 0. For logits, take "
            "softmax first."
        )
    if replacement and num_samples > 1:
        rows = np.atleast_2d(weights).cumsum(-1)
        picks = [
            np.searchsorted(row / row[-1], generator.uniform(num_samples, np.float64), "right")
            for row in rows
        ]
        return wrap(np.array(picks, np.int64).reshape(*weights.shape[:-1], num_samples))
    if (np.count_nonzero(weights, -1) < num_samples).any():
        raise RuntimeError(f"There are not {num_samples} weights above 0. Use replacement=True.")
    # A race: each index arrives after an exponential wait, sooner the larger its weight.
    waits = -np.log1p(-generator.uniform(weights.size, np.float64)).reshape(weights.shape)
    return wrap(weights / waits).topk(num_samples).indices
