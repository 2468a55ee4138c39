import math
from functools import partial

import joblib
import numpy as np
import pytest
import threadpoolctl
from hypothesis import given, strategies as st

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, training
from tinygrad_mlp.training.holdout import hold_out

sweep = partial(training.sweep, progress=False)
cross_validate = partial(training.cross_validate, progress=False)


@given(st.lists(st.integers(0, 3), min_size=7), st.integers(2, 7), st.booleans(), st.booleans())
def test_each_row_is_validated_once_in_even_folds(labels, k, shuffle, stratified):
    labels = np.array(labels)
    folds = training.k_fold(labels, k, shuffle=shuffle, stratify=labels if stratified else None)
    everything = list(range(len(labels)))
    assert sorted(np.concatenate([val for _, val in folds])) == everything
    assert all(sorted([*train, *val]) == everything for train, val in folds)
    assert np.ptp([len(val) for _, val in folds]) <= 1
    if stratified:
        assert np.ptp([np.bincount(labels[val], minlength=4) for _, val in folds], 0).max() <= 1


def test_unshuffled_folds_are_blocks_and_shuffled_ones_follow_the_seed():
    def folds(**options):
        return [val.tolist() for _, val in training.k_fold(7, 3, **options)]

    assert folds(shuffle=False) == [[0, 1, 2], [3, 4], [5, 6]]
    assert folds(seed=1) == folds(seed=1) != folds(seed=2)


@pytest.mark.parametrize("k", [1, 0, 2.5, 11])
def test_a_bad_k_is_refused(k):
    with pytest.raises(ValueError, match=r"\bk\b"):
        training.k_fold(10, k)


def test_holding_out_shares_the_classes_and_spares_a_lone_sample():
    labels = np.array([0] * 80 + [1] * 20 + [2])
    _, held = hold_out(None, np.arange(101), 0.2, labels)
    assert np.bincount(labels[held]).tolist() == [16, 4]


def test_cross_validation_takes_a_table_by_position():
    pd = pytest.importorskip("pandas")
    x = pd.DataFrame({"a": range(6)}, index=range(6, 0, -1))
    result = cross_validate(lambda x, y, xv, yv: xv.a.sum() + yv.sum(), x, x.a, 3, shuffle=False)
    assert result == ([2, 10, 18], 10, 8, [None] * 3)


def test_a_diverged_fold_keeps_the_others_and_spoils_the_mean():
    with pytest.warns(RuntimeWarning, match="fold 2"):
        result = cross_validate(lambda *d: d[3][0], [0, 0], [1, math.nan], 2, shuffle=False)
    assert result.scores[0] == 1 and math.isnan(result.mean) and "diverged" in result.errors[1]


def dropout_sweep(n_jobs):
    def trial(lr, size):  # local, so that workers get its code and need not import this file
        model = torch.models.MLP([2, 16, 16, 2], dropout=0.2)
        optimizer = training.make_optimizer(model, "sgd", lr=lr)
        history = training.fit(model, *datasets.moons(size), optimizer=optimizer, progress=False)
        threads = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        return {"loss": history.train_loss[-1], "threads": max(threads, default=1)}

    with pytest.warns(RuntimeWarning, match="4 of 8 runs failed"):
        return sweep(trial, {"lr": [0.1, 1e9], "size": [64, 128]}, 2, n_jobs=n_jobs)


def test_a_diverged_trial_is_reported_beside_the_others():
    rows = dropout_sweep(1)
    assert list(rows[0]) == list(rows[7]) == ["lr", "size", "seed", "loss", "threads", "error"]
    assert len({row["loss"] for row in rows[:4]}) == 4 and rows[0]["error"] is None
    assert all(math.isnan(row["loss"]) and "diverged in epoch" in row["error"] for row in rows[4:])


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_results_do_not_depend_on_the_workers(backend):
    with joblib.parallel_config(backend):
        rows = dropout_sweep(2)
    assert repr(rows) == repr(dropout_sweep(1)) and rows[0]["threads"] == 1


def test_a_dask_cluster_gives_the_same_results():
    distributed = pytest.importorskip("distributed")
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, **places) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config("dask"),
    ):
        rows = dropout_sweep(None)
    assert repr(rows) == repr(dropout_sweep(1))


def test_trials_get_their_seed_and_leave_the_programs_stream_alone():
    rows = sweep(lambda seed: torch.rand(1) + seed, {}, [5])
    after = torch.rand(1)
    assert after == torch.rand(1, generator=torch.Generator().manual_seed(0))
    assert rows[0]["score"] == torch.rand(1, generator=torch.Generator().manual_seed(5)) + 5


def test_a_function_that_never_works_raises():
    with pytest.raises(TypeError, match="must return its score"):
        sweep(lambda a: None, {"a": [1, 2]})


@pytest.mark.parametrize("grid", [{"a": 1}, {"a": "relu"}, {"a": []}, {"seed": [1]}])
def test_a_bad_grid_is_named(grid):
    with pytest.raises(ValueError, match=repr(next(iter(grid)))):
        sweep(lambda **settings: 0, grid)


def test_data_large_enough_to_be_memory_mapped_reaches_workers_writable():
    x, array = torch.ones(600, 784), np.ones(200_000)
    rows = sweep(lambda: x.sum() * np.abs(array, out=array)[0], {}, 2, n_jobs=2)
    assert [row["score"] for row in rows] == [600 * 784] * 2
