"""From the same first weights, and unscaled, the estimators take scikit-learn's steps."""

import copy
import inspect

import numpy as np
import pytest
from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning

from tinygrad_mlp import estimators, training
from tinygrad_mlp.estimators import MLPClassifier, MLPRegressor

X = np.random.default_rng(0).normal(size=(70, 3))
TARGETS = {
    "two classes": X[:, 0] * X[:, 1] > 0,
    "three classes": X.argmax(1),
    "several labels": (X > 0).astype(int),
    "one target": np.sin(X).sum(1),
    "several targets": X**2,
    "counts": np.floor(np.exp(X[:, 0])),
}
ATTRIBUTES = ["n_iter_", "t_", "n_layers_", "n_outputs_", "loss_", "best_loss_"]


def twins(target, weights=None, **options):
    """Ours and scikit-learn's, both fitted from the same weights."""
    name = "MLPClassifier" if "class" in target or "label" in target else "MLPRegressor"
    if target == "counts":
        options["loss"] = "poisson"
    if (weights is not None or "loss" in options) and "loss" not in inspect.signature(
        neural_network.MLPRegressor
    ).parameters:
        pytest.skip("needs scikit-learn 1.7")
    options = {"hidden_layer_sizes": (5,), "activation": "tanh", "alpha": 0.5, **options}
    options = {"learning_rate_init": 0.02, "shuffle": False, "random_state": 0, **options}
    data = (X, TARGETS[target], *([] if weights is None else [weights]))
    start = getattr(neural_network, name)(**{**options, "max_iter": 1, "solver": "lbfgs"}).fit(
        *data
    )
    ours = getattr(estimators, name)(standardize=False, **options)
    theirs = getattr(neural_network, name)(**options)
    for model in (ours, theirs):
        # One epoch on other data builds the network and leaves a record that any fit beats.
        model.set_params(max_iter=1, warm_start=True).fit(X[::-1] * 3, *data[1:])
        model.coefs_, model.intercepts_ = copy.deepcopy((start.coefs_, start.intercepts_))
        model.loss_curve_, model.best_loss_ = [], np.inf
        model.set_params(max_iter=options.get("max_iter", 8)).fit(*data)
    return ours, theirs


def assert_alike(ours, theirs):
    assert ours.loss_curve_ == pytest.approx(theirs.loss_curve_, rel=1e-4)
    for name in ATTRIBUTES:
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=1e-4), name
    for a, b in zip(
        ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True
    ):
        np.testing.assert_allclose(a, b, atol=1e-4)
    method = "predict_proba" if hasattr(ours, "classes_") else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-3)
    assert ours.out_activation_ == theirs.out_activation_
    assert ours.validation_scores_ is ours.best_validation_score_ is None


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 32, "epsilon": 1e-3},
        {"solver": "sgd", "batch_size": 32},
        {"solver": "sgd", "learning_rate": "invscaling", "nesterovs_momentum": False},
        {"tol": 0.01, "n_iter_no_change": 3, "max_iter": 200},
        {"weights": np.arange(70) % 4 + 0.5},
    ],
    ids=["adam", "sgd", "invscaling", "stopping", "weighted"],
)
def test_the_steps_and_attributes_are_scikit_learns(target, options):
    assert_alike(*twins(target, **options))


def test_an_adaptive_rate_and_the_printed_lines_are_scikit_learns(capsys):
    options = {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.01, "n_iter_no_change": 2}
    assert_alike(*twins("one target", max_iter=200, **options))
    printed = []
    for library in (estimators, neural_network):
        library.MLPRegressor(verbose=True, learning_rate_init=0.01, **{**options, "tol": 9.0}).fit(
            X, X[:, 0]
        )
        printed.append([line.split(" = ")[0] for line in capsys.readouterr().out.splitlines()])
    assert printed[0] == printed[1]


@pytest.mark.parametrize("target", ["two classes", "three classes", "one target", "counts"])
def test_lbfgs_finds_scikit_learns_minimum(target):
    name = "MLPClassifier" if "class" in target else "MLPRegressor"
    options = {"hidden_layer_sizes": (), "solver": "lbfgs", "alpha": 3.0, "tol": 1e-7}
    ours = getattr(estimators, name)(standardize=False, **options).fit(X, TARGETS[target])
    theirs = getattr(neural_network, name)(**options).fit(X, TARGETS[target])
    np.testing.assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-3)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-6) and not hasattr(ours, "partial_fit")


def test_lbfgs_learns_under_the_defaults_and_says_when_it_is_cut_short():
    y = TARGETS["one target"]
    assert MLPRegressor(solver="lbfgs", random_state=0).fit(X, y).score(X, y) > 0.9
    with pytest.warns(ConvergenceWarning):
        assert MLPRegressor(solver="lbfgs", max_iter=3).fit(X, y).n_iter_ == 3
    with pytest.warns(ConvergenceWarning):
        assert MLPRegressor(solver="lbfgs", max_fun=5).fit(X, y).n_iter_ <= 5
    with pytest.raises(ValueError, match="dropout"):
        MLPRegressor(solver="lbfgs", dropout=0.1).fit(X, y)


def test_only_a_fit_that_runs_out_of_epochs_warns(recwarn):
    with pytest.warns(ConvergenceWarning, match=r"Maximum iterations \(2\)") as caught:
        MLPRegressor(max_iter=2).fit(X, X[:, 0])
    assert caught[0].filename == __file__
    with np.testing.assert_no_warnings():
        MLPRegressor(tol=1).fit(X, X[:, 0]).partial_fit(X, X[:, 0])


def test_ctrl_c_keeps_the_model_but_stops_a_sweep():
    def fit():
        calls = iter(range(5))

        def activation(x):
            if next(calls, 0) == 4:
                raise KeyboardInterrupt
            return x.relu()

        return MLPRegressor(activation=activation).fit(X, X[:, 0])

    with pytest.warns(UserWarning, match="interrupted by user"):
        model = fit()
    assert model.n_iter_ == 4 and model.predict(X).shape == (70,)
    with pytest.raises(training.Interrupted):
        training.sweep(lambda: fit().loss_, {}, progress=False)


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_early_stopping_keeps_the_best_score(kind):
    x, y = datasets.load_iris(return_X_y=True)
    model = kind(early_stopping=True, random_state=0).fit(x[::2], y[::2], X_val=x, y_val=y)
    assert model.best_validation_score_ == max(model.validation_scores_) > 0.9
    assert model.score(x, y) == pytest.approx(model.best_validation_score_)
    assert model.best_loss_ is None


def test_warm_starts_validate_on_unseen_rows_in_any_order():
    rng = np.random.default_rng(0)
    x, coin_tosses = rng.normal(size=(300, 40)), rng.integers(2, size=300)
    model = MLPClassifier(max_iter=5, warm_start=True, early_stopping=True, validation_fraction=0.3)
    for _ in range(15):
        order = rng.permutation(300)
        model.fit(x[order], coin_tosses[order])
    assert max(model.validation_scores_) < 0.75


def test_a_warm_start_on_new_data_is_not_held_to_the_old_loss():
    model = MLPRegressor(warm_start=True, random_state=0).fit(X, X[:, 0])
    assert model.fit(X, -X[:, 1]).score(X, -X[:, 1]) > 0.9
    with pytest.raises(ValueError, match="warm_start=False"):
        model.set_params(hidden_layer_sizes=(3,)).fit(X, X[:, 0])


@pytest.mark.parametrize(
    ("hidden", "activation"), [((8,) * 6, "relu"), ((32,) * 12, "gelu"), ((32,) * 6, "logistic")]
)
def test_deep_classifiers_learn(hidden, activation):
    x, y = datasets.load_wine(return_X_y=True)
    assert MLPClassifier(hidden, activation, random_state=1).fit(x, y).score(x, y) > 0.95
