"""Splitting rows into those that train and those that validate."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..arguments import check_count, numpy_generator
from ..kernels.registry import Array
from .samples import as_array
from .trials import as_score, describe, run_trials, warn_of_failures

Split = tuple[Array, Array]  # the row numbers for training, and for validation


def _by_class(order: Array, labels: Any) -> Array:
    """The same rows with each class together, so that dealing them out shares the classes."""
    labels = as_array(labels)
    if labels.shape not in ((len(order),), (len(order), 1)):
        raise ValueError(
            f"Stratifying needs a class label for each of the {len(order)} rows, but got shape "
            f"{labels.shape}."
        )
    return order[np.argsort(labels.ravel()[order], kind="stable")]


def _without(n: int, held: Array) -> Split:
    return np.delete(np.arange(n), held), np.sort(held)


def hold_out(n: int, fraction: float, rng: np.random.Generator, labels: Any = None) -> Split:
    """Set a random fraction aside, with the same share of each class if there are labels."""
    if not 0 < fraction < 1:
        raise ValueError(f"A validation fraction lies between 0 and 1, but got {fraction:g}.")
    order = rng.permutation(n)
    if labels is not None:
        order = _by_class(order, labels)
        # The first of each class stays, or a rare class might never be trained on.
        order = np.delete(order, np.unique(as_array(labels)[order], return_index=True)[1])
    count = min(max(round(n * fraction), 1), len(order), n - 1)
    if count < 1:
        raise ValueError(f"Of {n} samples, none can be spared for validation. Give more data.")
    return _without(n, order[(2 * np.arange(count) + 1) * len(order) // (2 * count)])


def k_fold(
    data: Any, k: int = 5, *, shuffle: bool = True, seed: int | None = 0, stratify: Any = None
) -> list[Split]:
    """k pairs of row numbers, (training, validation), in which each row is validated just once.

    `data` is the rows or their number. Unshuffled folds are consecutive blocks. With labels as
    `stratify`, each fold has the same share of each class.
    """
    n = int(data) if isinstance(data, Integral) else len(data)
    check_count("k", k, least=2)
    if k > n:
        raise ValueError(
            f"{n} rows cannot fill {k} folds. Choose a k from 2 to the number of rows."
        )
    order = numpy_generator(seed).permutation(n) if shuffle else np.arange(n)
    if stratify is None:
        return [_without(n, fold) for fold in np.array_split(order, k)]
    order = _by_class(order, stratify)
    return [_without(n, order[i::k]) for i in range(k)]


class CrossValidation(NamedTuple):
    scores: list[float]  # NaN for a fold that failed
    mean: float
    std: float
    errors: list[str | None]


def cross_validate(
    function: Callable[[Any, Any, Any, Any], Any],
    x: Any,
    y: Any,
    k: int = 5,
    *,
    shuffle: bool = True,
    seed: int = 0,
    stratify: bool = False,
    n_jobs: int | None = None,
    progress: bool = True,
) -> CrossValidation:
    """Score `function(x_train, y_train, x_val, y_val)` on each fold.

    The function builds, trains and scores a new model, and fits any preprocessing on its training
    rows alone. x and y may be tensors, arrays, lists or pandas objects. Fold i runs under the seed
    `seed + i`. The spread is the sample standard deviation.
    """
    if len(x) != len(y):
        raise ValueError(f"x has {len(x)} rows, but y has {len(y)}. Give one target for each row.")
    if not isinstance(stratify, bool):
        raise TypeError("stratify is True or False here: the labels are taken from y.")
    folds = k_fold(x, k, shuffle=shuffle, seed=seed, stratify=y if stratify else None)
    trials = [(partial(_run_fold, function, x, y, f), seed + i) for i, f in enumerate(folds)]
    results = run_trials(trials, n_jobs, progress)
    errors = [describe(r) if isinstance(r, Exception) else None for r in results]
    warn_of_failures([f"fold {i + 1}: {e}" for i, e in enumerate(errors) if e], k)
    scores = [math.nan if error else r for r, error in zip(results, errors, strict=True)]
    return CrossValidation(scores, float(np.mean(scores)), float(np.std(scores, ddof=1)), errors)


def _run_fold(function: Callable[..., Any], x: Any, y: Any, split: Split) -> float:
    return as_score(function(*[_take(data, rows) for rows in split for data in (x, y)]))


def _take(data: Any, rows: Array) -> Any:
    if isinstance(data, list | tuple):
        return [data[i] for i in rows]
    return getattr(data, "iloc", data)[rows]
