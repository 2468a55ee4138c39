"""Running many independent trials, with results that do not depend on where each one runs.

No trial's fate costs another its result: not an exception, a worker's death or Ctrl-C.
"""

import copy
import math
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ..autograd import is_anomaly_enabled, set_detect_anomaly
from ..core import dtypes
from ..core.grad_mode import enable_grad
from ..core.random import private_stream
from .history import DivergenceError, Interrupted

Trial = tuple[Callable[[], Any], int]  # what to run, and its seed
Row = dict[str, Any]
Results = dict[int, Any]  # by the trial's number: what it returned, or a Failure

SUSPECTS = 8  # trials to run alone after a worker has died, before all the workers are used again


class _ThisThread(threading.local):
    in_trial = False


this_thread = _ThisThread()


@dataclass
class Failure:
    """Why a trial has no result."""

    reason: str
    error: BaseException

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(f"{type(error).__name__}: {error}", error)

    def __reduce__(self) -> tuple[Any, ...]:
        """On its way back from a worker, an exception that cannot be rebuilt gets a stand-in."""
        try:
            error = copy.deepcopy(self.error)
        except Exception:
            error = RuntimeError(self.reason)
        error.add_note("In the worker:\n" + "".join(traceback.format_exception(self.error)))
        return Failure, (self.reason, error)


def run_trials(
    trials: Sequence[Trial],
    tabulate: Callable[[Results], list[Row]],
    n_jobs: int | None,
    progress: bool,
) -> list[Row]:
    """The table that `tabulate` makes of the results, which it gets in the trials' order."""
    from threadpoolctl import threadpool_limits
    from tqdm import tqdm

    results: Results = {}
    bar = tqdm(total=len(trials), unit="run", disable=not progress, leave=False)
    try:
        with bar, threadpool_limits(1), closing(_outcomes(trials, n_jobs)) as outcomes:
            for number, result in outcomes:
                if isinstance(result, Failure) and isinstance(result.error, KeyboardInterrupt):
                    raise result.error
                results[number] = result
                bar.update()
    except KeyboardInterrupt:
        interrupted = Interrupted(
            f"Stopped after {len(results)} of {len(trials)} runs. They are in this exception's "
            "`rows`, which in a notebook is `sys.last_value.rows`."
        )
        interrupted.rows = tabulate(dict(sorted(results.items())))
        raise interrupted from None
    # If nothing worked, the function itself is wrong, and its traceback says where.
    errors = [r.error for r in results.values() if isinstance(r, Failure)]
    if len(errors) == len(trials) and not any(isinstance(e, DivergenceError) for e in errors):
        raise results[0].error
    return tabulate(dict(sorted(results.items())))


def _outcomes(trials: Sequence[Trial], n_jobs: int | None) -> Any:
    """A generator of each trial's number and result, as they finish."""
    from joblib import Parallel, delayed
    from joblib.parallel import MultiprocessingBackend, get_active_backend

    # That back end waits for ever for a dead worker. loky also uses this machine's processes.
    backend, usual_jobs = get_active_backend()
    options: dict[str, Any] = {"n_jobs": n_jobs, "mmap_mode": "c", "batch_size": 1}
    if isinstance(backend, MultiprocessingBackend):
        options.update(backend="loky", n_jobs=n_jobs or usual_jobs)
    waiting, dtype = dict(enumerate(trials)), dtypes.get_default_dtype()

    def run(numbers: list[int]) -> Iterator[tuple[int, Any]]:
        jobs = [delayed(_attempt)(number, *waiting[number], dtype) for number in numbers]
        running = Parallel(return_as="generator_unordered", **options)(jobs)
        for number, result in running:
            del waiting[number]
            try:
                yield number, result
            except GeneratorExit:  # joblib stops its workers quietly only for an exception
                running.throw(KeyboardInterrupt)

    # A worker that dies takes the others' running trials with it. To find the one to blame, the
    # trials are then run one at a time, until it dies again.
    while waiting:
        try:
            yield from run(list(waiting))
        except Exception as first_error:
            if len(waiting) == len(trials) and "pickle the task" in str(first_error):
                raise
            for number in list(waiting)[:SUSPECTS]:
                try:
                    yield from run([number])
                except Exception as error:
                    del waiting[number]
                    yield number, Failure.of(error)
                    break


def _attempt(number: int, run: Callable[[], Any], seed: int, dtype: dtypes.dtype) -> Any:
    from joblib import parallel_config
    from threadpoolctl import threadpool_limits

    outer, this_thread.in_trial = this_thread.in_trial, True
    try:
        with (
            private_stream(seed),
            dtypes.private_default(dtype),
            enable_grad(),
            set_detect_anomaly(is_anomaly_enabled()),
            threadpool_limits(1),  # workers would fight over more, and sums could round differently
            parallel_config(backend="sequential"),
        ):
            return number, run()
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        return number, Failure.of(error)
    finally:
        this_thread.in_trial = outer


def as_score(result: Any) -> float:
    try:
        score = float(result.item() if hasattr(result, "item") else result)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"The function must return its score, but gave {result!r:.60}.") from None
    if not math.isfinite(score):
        raise DivergenceError(f"The score is {score}, so training has probably diverged.")
    return score


def warn_of_failures(failures: list[str], total: int) -> None:
    if failures:
        message = f"{len(failures)} of {total} runs failed. The first was {failures[0]}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
