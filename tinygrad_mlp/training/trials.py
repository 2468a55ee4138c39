"""Running many independent trials, with results that do not depend on where each one runs."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ..core import dtypes
from ..core.random import private_stream
from .history import DivergenceError

Trial = tuple[Callable[[], Any], int]  # what to run, and its seed


def run_trials(trials: Sequence[Trial], n_jobs: int | None, progress: bool) -> list[Any]:
    """Each trial's result, in order, or the exception that it raised."""
    from joblib import Parallel, delayed
    from threadpoolctl import threadpool_limits
    from tqdm import tqdm

    jobs = [delayed(_attempt)(run, seed, dtypes.get_default_dtype()) for run, seed in trials]
    with threadpool_limits(1):
        running = Parallel(n_jobs, return_as="generator", mmap_mode="c")(jobs)
        results = list(
            tqdm(running, total=len(jobs), unit="run", disable=not progress, leave=False)
        )
    # If nothing worked, the function itself is wrong, and its traceback says where.
    if all(isinstance(r, Exception) and not isinstance(r, DivergenceError) for r in results):
        raise results[0]
    return results


def _attempt(run: Callable[[], Any], seed: int, dtype: dtypes.dtype) -> Any:
    from joblib import parallel_config
    from threadpoolctl import threadpool_limits

    dtypes.set_default_dtype(dtype)
    # One BLAS thread: workers would fight over more, and sums could round differently.
    with private_stream(seed), threadpool_limits(1), parallel_config(backend="sequential"):
        try:
            return run()
        except Exception as error:
            return error


def as_score(result: Any) -> float:
    try:
        score = float(result.item() if hasattr(result, "item") else result)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"The function must return its score, but gave {result!r:.60}.") from None
    if not math.isfinite(score):
        raise DivergenceError(f"The score is {score}, so training has probably diverged.")
    return score


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def warn_of_failures(failures: list[str], total: int) -> None:
    if failures:
        message = f"{len(failures)} of {total} runs failed. The first was {failures[0]}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
