"""Trying every combination of some settings, each under several seeds."""

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import Any

from ..arguments import check_count
from .trials import as_score, describe, run_trials, warn_of_failures

Row = dict[str, Any]


def sweep(
    function: Callable[..., Any],
    grid: Mapping[str, Iterable[Any]],
    seeds: int | Iterable[int] = 1,
    *,
    n_jobs: int | None = None,
    progress: bool = True,
) -> list[Row]:
    """Call `function(**settings)` for each combination in the grid, under each seed.

    `seeds` lists them, or says how many. The function also gets `seed` if it has such a parameter.
    It returns a score, or a dict of results. Each row holds the settings, "seed", the "score" or
    the results, and "error": None, or why that trial failed, in which case its results are NaN.
    """
    if not isinstance(seeds, Iterable):
        check_count("seeds", seeds)
        seeds = range(seeds)
    if taken := {"seed", "error", "score"} & set(grid):
        raise ValueError(
            f"Rows have their own {taken.pop()!r}. Rename it, or for seeds use seeds=."
        )
    axes = {name: _values(name, values) for name, values in {**grid, "seed": seeds}.items()}
    rows = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    trials = [(partial(_run_trial, function, row), row["seed"]) for row in rows]
    results = run_trials(trials, n_jobs, progress)

    columns = [name for result in results if isinstance(result, dict) for name in result]
    blank = dict.fromkeys(columns or ["score"], math.nan)
    failures, table = [], []
    for row, result in zip(rows, results, strict=True):
        if isinstance(result, Exception):
            failures.append(f"{row}: {describe(result)}")
            table.append({**row, **blank, **row, "error": describe(result)})
        else:
            table.append({**row, **blank, **row, **result, "error": None})
    warn_of_failures(failures, len(rows))
    return table


def _values(name: str, values: Any) -> list[Any]:
    listed = [] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
    if not listed:
        raise ValueError(f"{name!r} needs a list of values to try, but got {values!r}.")
    return listed


def _run_trial(function: Callable[..., Any], row: Row) -> Row:
    settings = copy.deepcopy(row)  # as a worker would get them: no trial sees another's edits
    if "seed" not in inspect.signature(function).parameters:
        del settings["seed"]
    result = function(**settings)
    if hasattr(result, "_asdict"):
        result = result._asdict()
    if not isinstance(result, Mapping):
        return {"score": as_score(result)}
    if "error" in result:
        raise ValueError("Rows keep 'error' for failures. Call the result 'error_rate' or 'rmse'.")
    return {k: v.item() if getattr(v, "ndim", None) == 0 else v for k, v in result.items()}
