import math
import os
import sys
import threading
import time
from functools import partial

import joblib
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import training

sweep = partial(training.sweep, progress=False)


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
def test_ctrl_c_keeps_the_finished_trials(backend):
    def trial(n):
        if n == 4:
            time.sleep(0.3)
            raise KeyboardInterrupt
        return 1 / n

    with joblib.parallel_config(backend, n_jobs=2), pytest.raises(KeyboardInterrupt) as caught:
        sweep(trial, {"n": range(5)})
    done = {row["n"]: row for row in caught.value.rows}
    assert done[2] == {"n": 2, "seed": 0, "score": 0.5, "error": None}
    assert 4 not in done and (backend == "loky" or "ZeroDivision" in done[0]["error"])


def test_ctrl_c_keeps_the_finished_folds():
    def fold(x, y, x_val, y_val):
        if x_val == [2]:
            raise KeyboardInterrupt
        return y_val[0]

    with pytest.raises(training.Interrupted) as caught:
        training.cross_validate(fold, [0, 1, 2], [5, 6, 7], 3, shuffle=False, progress=False)
    assert [(row["fold"], row["score"]) for row in caught.value.rows] == [(1, 5), (2, 6)]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_whatever_happens_to_a_trial_the_others_are_kept(backend):
    class Awkward(Exception):
        def __init__(self, a, b):
            super().__init__(f"{a} {b}")

    def trial(n):
        if n == 1:
            raise Awkward("two", "parts")
        if n == 2:
            raise ValueError(threading.Lock())
        if n == 3:
            os._exit(1)
        if n == 4:
            sys.exit("gave up")
        return {"score": threading.Lock() if n == 6 else n, "pid": os.getpid()}

    with joblib.parallel_config(backend, n_jobs=2), pytest.warns(RuntimeWarning, match="5 of 9"):
        rows = sweep(trial, {"n": range(9)})
    assert [row["score"] for row in rows if not row["error"]] == [0, 5, 7, 8]
    assert rows[1]["error"] == "Awkward: two parts" and "Worker" in rows[3]["error"]
    assert math.isnan(rows[3]["score"]) and rows[0]["pid"] != os.getpid()


def test_a_result_never_replaces_a_setting():
    def trial(lr, width, seed):
        return {"lr": lr / 2, "width": width, "seed": 9, "error": 0.25}

    (row,) = sweep(trial, {"lr": [1], "width": [8]})
    settings = {"lr": 1, "width": 8, "seed": 0, "error": None}
    assert row == {**settings, "lr_result": 0.5, "seed_result": 9, "error_result": 0.25}


@pytest.mark.parametrize("backend", ["sequential", "threading"])
def test_a_trials_switches_reach_no_other_code(backend):
    def switches():
        return (
            torch.get_default_dtype(),
            torch.is_grad_enabled(),
            torch.autograd.is_anomaly_enabled(),
        )

    def trial(n):
        found = switches()
        torch.set_default_dtype(torch.float64)
        torch.set_grad_enabled(False)
        torch.autograd.set_detect_anomaly(True)
        time.sleep(0.01 * (n % 3))
        return {"found": found, "made": torch.ones(1).dtype}

    before = switches()
    with joblib.parallel_config(backend, n_jobs=2):
        rows = sweep(trial, {"n": range(6)})
    assert switches() == before
    assert {(row["found"], row["made"]) for row in rows} == {(before, torch.float64)}


def test_a_trials_seed_reaches_the_estimators():
    estimators = pytest.importorskip("tinygrad_mlp.estimators", exc_type=ImportError)

    def trial():
        return estimators.MLPClassifier(tol=1).fit([[0], [1]], [0, 1]).loss_

    scores = [row["score"] for row in sweep(trial, {}, [0, 1, 0])]
    assert scores[0] == scores[2] != scores[1]
