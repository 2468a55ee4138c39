"""Trying every combination of some settings, each under several seeds."""

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import Any

from ..arguments import check_count
from .trials import Failure, Results, Row, as_score, run_trials, warn_of_failures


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
    Ctrl-C raises `Interrupted`, with the finished trials in its `rows`.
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
    table = run_trials(trials, partial(_tabulate, rows), n_jobs, progress)
    pairs = zip(rows, table, strict=True)
    warn_of_failures([f"{row}: {full['error']}" for row, full in pairs if full["error"]], len(rows))
    return table


def _tabulate(settings: list[Row], results: Results) -> list[Row]:
    """A row for each result. One named like a setting or "error" gets "_result" added."""
    returned = {i: result for i, result in results.items() if not isinstance(result, Failure)}
    names = dict.fromkeys(name for result in returned.values() for name in result)
    columns: dict[Any, Any] = {}
    for name in names if returned else ["score"]:
        if name in settings[0] and all(
            name not in result or _repeats(result[name], settings[i][name])
            for i, result in returned.items()
        ):
            continue
        column = name
        while column in (*settings[0], "error", *columns) or (column != name and column in names):
            column = f"{column}_result"
        columns[column] = name
    return [
        {
            **settings[i],
            **{column: returned.get(i, {}).get(name, math.nan) for column, name in columns.items()},
            "error": None if i in returned else result.reason,
        }
        for i, result in results.items()
    ]


def _repeats(result: Any, setting: Any) -> bool:
    """Whether a result only hands the setting back."""
    try:
        return result is setting or bool(result == setting)
    except (ValueError, RuntimeError):  # arrays
        return False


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
    return {k: v.item() if getattr(v, "ndim", None) == 0 else v for k, v in result.items()}
