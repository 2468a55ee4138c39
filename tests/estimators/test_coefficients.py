import copy

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp.estimators import MLPClassifier, MLPRegressor

X = np.random.default_rng(0).normal(size=(50, 3))


def test_every_way_of_assigning_takes_effect_and_can_be_undone():
    model = MLPRegressor(max_iter=2, random_state=0).fit(X, X.sum(1))
    before, saved, last = model.predict(X), copy.deepcopy(model.coefs_), model.coefs_[1]
    model.coefs_[1] = last * 0
    assert np.ptp(model.predict(X)) == 0
    model.coefs_[1] = last
    assert np.array_equal(model.predict(X), before)
    model.coefs_[0][:] = 0
    assert np.ptp(model.predict(X)) < 1e-12
    model.coefs_ = saved
    model.intercepts_[-1] += 1
    assert model.predict(X) == pytest.approx(before + X.sum(1).std())
    with pytest.raises(ValueError, match=r"shapes \[\(3, 100\)\]"):
        model.coefs_[0] = saved[0].T


def test_two_classes_have_one_column_of_weights_and_two_scores():
    model = MLPClassifier(max_iter=5, random_state=0).fit(X, np.where(X[:, 0] > 0, "yes", "no"))
    scores = model.network_(torch.tensor(model.scaler_.transform(X)))
    assert model.coefs_[-1].shape == (100, 1)
    assert model.classes_[scores.argmax(1).numpy()].tolist() == model.predict(X).tolist()
