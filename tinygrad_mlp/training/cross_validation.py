"""Splitting rows into those that train and those that validate."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..arguments import check_count, numpy_generator
from ..kernels.registry import Array
from .holdout import Split
from .samples import as_array
from .trials import Failure, Results, Row, as_score, run_trials, warn_of_failures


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
    `seed + i`. The spread is the sample standard deviation. Ctrl-C raises `Interrupted`, with
    the "fold" (from 1), "score" and "error" of each finished fold in its `rows`.
    """
    if len(x) != len(y):
        raise ValueError(f"x has {len(x)} rows, but y has {len(y)}. Give one target for each row.")
    if not isinstance(stratify, bool):
        raise TypeError("stratify is True or False here: the labels are taken from y.")
    folds = k_fold(x, k, shuffle=shuffle, seed=seed, stratify=y if stratify else None)
    trials = [(partial(_run_fold, function, x, y, f), seed + i) for i, f in enumerate(folds)]
    rows = run_trials(trials, _tabulate, n_jobs, progress)
    scores, errors = [row["score"] for row in rows], [row["error"] for row in rows]
    warn_of_failures([f"fold {row['fold']}: {row['error']}" for row in rows if row["error"]], k)
    return CrossValidation(scores, float(np.mean(scores)), float(np.std(scores, ddof=1)), errors)


def _tabulate(results: Results) -> list[Row]:
    return [
        {"fold": i + 1, "score": math.nan, "error": result.reason}
        if isinstance(result, Failure)
        else {"fold": i + 1, "score": result, "error": None}
        for i, result in results.items()
    ]


def _run_fold(function: Callable[..., Any], x: Any, y: Any, split: Split) -> float:
    return as_score(function(*[_take(data, rows) for rows in split for data in (x, y)]))


def _take(data: Any, rows: Array) -> Any:
    if isinstance(data, list | tuple):
        return [data[i] for i in rows]
    return getattr(data, "iloc", data)[rows]
