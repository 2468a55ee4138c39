import pickle

import numpy as np
import pytest

pytest.importorskip("sklearn")
pytest.importorskip("pandas")

import pandas as pd
from sklearn import datasets, neural_network
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import tinygrad_mlp as torch
from tinygrad_mlp import estimators
from tinygrad_mlp.estimators import EXPECTED_FAILED_CHECKS, MLPClassifier, MLPRegressor

X, Y = datasets.load_wine(return_X_y=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_scikit_learns_checks_pass(kind):
    checks = check_estimator(kind(), expected_failed_checks=EXPECTED_FAILED_CHECKS, on_fail=None)
    assert [(c["check_name"], c["exception"]) for c in checks if c["status"] == "failed"] == []
    assert len(checks) > 50


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["wine", "breast_cancer", "diabetes"])
def test_defaults_beat_scikit_learns_on_unscaled_data(name):
    data = getattr(datasets, f"load_{name}")(return_X_y=True)
    kind = "MLPRegressor" if name == "diabetes" else "MLPClassifier"
    folds = KFold(3, shuffle=True, random_state=0)
    ours, theirs = (
        cross_val_score(getattr(library, kind)(random_state=0), *data, cv=folds).mean()
        for library in (estimators, neural_network)
    )
    assert ours > theirs


def test_a_grid_search_over_a_pipeline_takes_a_table_and_text_labels():
    table = pd.DataFrame({"kind": list("abcdefgh") * 10, "size": np.arange(80) * 1e5})
    labels = table.kind.map(lambda kind: "early" if kind < "e" else "late")
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    pipeline = make_pipeline(columns, MLPClassifier(max_iter=30, random_state=0))
    search = GridSearchCV(pipeline, {"mlpclassifier__dropout": [0, 0.1]}, cv=2).fit(table, labels)
    assert pickle.loads(pickle.dumps(search)).predict(table).tolist() == labels.tolist()


def test_large_targets_and_features_need_no_scaling():
    prices = 200_000 + 100 * X[:, -1] + 50_000 * X[:, 7]
    assert MLPRegressor(random_state=0).fit(X[::2], prices[::2]).score(X[1::2], prices[1::2]) > 0.97


def test_a_seed_repeats_the_fit_and_leaves_the_programs_stream_alone():
    a, b = (MLPClassifier(dropout=0.5, max_iter=3, random_state=1).fit(X, Y) for _ in range(2))
    assert np.array_equal(a.predict_proba(X), b.predict_proba(X))
    assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(0))


def test_class_weights_shift_the_odds():
    model = MLPClassifier(class_weight={"a": 3, "b": 1}, random_state=0)
    model.fit(np.ones((20, 1)), ["a", "b"] * 10)
    assert model.predict_proba([[1]])[0] == pytest.approx([0.75, 0.25], abs=0.05)


def test_alpha_means_what_it_does_in_scikit_learn():
    options = {"solver": "sgd", "alpha": 30.0, "learning_rate_init": 0.05, "random_state": 0}
    options |= {"hidden_layer_sizes": (), "tol": 0, "max_iter": 300, "n_iter_no_change": np.inf}
    x = (X - X.mean(0)) / X.std(0)
    ours = MLPClassifier(**options).fit(x, Y)
    with pytest.warns(UserWarning, match="Maximum iterations"):
        theirs = neural_network.MLPClassifier(**options).fit(x, Y)
    np.testing.assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-3)


def test_validation_data_gives_curves_and_early_stopping_keeps_the_best():
    held_out = {"X_val": X, "y_val": (Y + 1) % 3}
    model = MLPClassifier(max_iter=20, random_state=0).fit(X, Y, **held_out)
    assert len(model.validation_loss_curve_) == len(model.loss_curve_) == 20
    assert model.validation_scores_[-1] == model.score(*held_out.values())
    model.set_params(early_stopping=True).fit(X, Y, **held_out)
    assert model.n_iter_ < 20
    assert model.validation_scores_[model.history_.best_epoch - 1] == model.score(
        *held_out.values()
    )
    assert MLPRegressor(early_stopping=True, random_state=0).fit(X, Y).validation_scores_[-1] > 0.7


def test_partial_fits_add_up_to_a_fit_even_across_a_pickle():
    options = {"shuffle": False, "random_state": 0, "batch_size": 50, "alpha": 0.1}
    whole, parts = MLPClassifier(max_iter=4, **options).fit(X, Y), MLPClassifier(**options)
    for _ in range(4):
        parts = pickle.loads(pickle.dumps(parts.partial_fit(X, Y, classes=[0, 1, 2])))
    np.testing.assert_allclose(parts.predict_proba(X), whole.predict_proba(X), atol=1e-5)


def test_compiling_changes_no_result():
    eager, compiled = (
        MLPRegressor(max_iter=5, random_state=0, compile=flag).fit(X, Y, sample_weight=Y + 1)
        for flag in (False, True)
    )
    assert compiled.loss_curve_ == pytest.approx(eager.loss_curve_, rel=1e-4)
    restored = pickle.loads(pickle.dumps(compiled))
    np.testing.assert_allclose(restored.predict(X), eager.predict(X), atol=1e-4)


def test_a_diverged_fit_leaves_no_model():
    model = MLPRegressor(solver="sgd", learning_rate_init=1e4)
    with pytest.raises(torch.training.DivergenceError):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize(
    "bad", [{"solver": "newton"}, {"alpha": -1}, {"max_iter": 0}, {"batch_size": "all"}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        MLPClassifier(**bad).fit(X, Y)
