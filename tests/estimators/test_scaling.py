import numpy as np
import pytest

from tinygrad_mlp import training
from tinygrad_mlp.estimators import MLPClassifier, MLPRegressor

X = np.random.default_rng(1).normal(size=(1300, 6))
Y = X[:, :4].sum(1)


def streamed(x, y, first, size=10, **options):
    """The score on the last 300 rows, after one pass over the rest."""
    model = MLPRegressor(random_state=0, **options).partial_fit(x[:first], y[:first])
    for i in range(first, 1000, size):
        model.partial_fit(x[i : i + size], y[i : i + size])
    return model.score(x[1000:], y[1000:])


def test_flags_and_rare_counts_are_not_magnified():
    rare = np.arange(1300) % 100 == 0
    columns = [rare, ~rare, 1 + 4 * rare, rare * (1 + np.arange(1300) % 3), 50 * X[:, 0], 0 * Y]
    model = MLPRegressor(max_iter=1).fit(np.stack(columns, 1), Y)
    assert model.scaler_.scale_ == pytest.approx([1, 1, 4, 2.1, 50, 1], rel=0.05)


@pytest.mark.parametrize("first", [1, 2])
def test_a_tiny_first_chunk_does_no_lasting_harm(first):
    assert streamed(X * [1, 1e5, 1e-4, 1, 1, 1] + 7, Y * 1e5, first) > 0.95


@pytest.mark.filterwarnings("ignore:partial_fit left out")
@pytest.mark.parametrize("factor", [0, 1e-4, 1e6])
def test_an_unusual_first_chunk_does_no_lasting_harm(factor):
    x, y = X.copy() * 1000, Y.copy()
    x[:50] *= factor
    y[:50] *= factor
    assert streamed(x, y, 50) > 0.9


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("row", [3, 500])
@pytest.mark.parametrize("value", [1e4, 1e30])
def test_a_wild_value_is_left_out(standardize, row, value):
    x, y = X.copy(), Y.copy()
    x[row, 0], y[row + 1] = value, -value
    with pytest.warns(RuntimeWarning, match="left out 2 of"):
        assert streamed(x, y, 40, standardize=standardize) > 0.95


def test_a_whole_wild_chunk_leaves_a_fitted_model_alone():
    model = MLPRegressor(max_iter=30, random_state=0).fit(X[:300], Y[:300])
    before = model.predict(X)
    with pytest.warns(RuntimeWarning, match="300 of 300"):
        model.partial_fit(X[:300] * 1e6, Y[:300])
    np.testing.assert_allclose(model.predict(X), before, atol=1e-9)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_following_the_stream_does_not_move_the_predictions(loss):
    y = np.abs(Y)
    model = MLPRegressor(loss=loss, random_state=0).partial_fit(X[:50], y[:50])
    before, scale = model.predict(X), model.target_scaler_.scale_
    model.set_params(learning_rate_init=0).partial_fit(X * 2 + 1, y * 2)
    assert model.target_scaler_.scale_ > 1.5 * scale and model.scaler_.scale_.min() > 1.5
    np.testing.assert_allclose(model.predict(X), before, rtol=1e-4)


def test_a_failed_call_changes_nothing():
    model, twin = (MLPRegressor(solver="sgd", random_state=0).partial_fit(X, Y) for _ in range(2))
    for method in (model.partial_fit, model.fit):
        model.set_params(learning_rate_init=1e9)
        with pytest.raises(training.DivergenceError):
            method(X * 3, Y)
    for each in (model, twin):
        each.set_params(learning_rate_init=0.01, shuffle=False).partial_fit(X[:20], Y[:20])
    assert model.loss_curve_ == twin.loss_curve_
    np.testing.assert_array_equal(model.predict(X), twin.predict(X))


@pytest.mark.parametrize("by_class", [True, False])
def test_weights_count_when_rows_come_singly(by_class):
    y = np.arange(200) % 5 == 0
    model = MLPClassifier(random_state=0, class_weight={False: 1, True: 12} if by_class else None)
    for i in range(200):
        weight = None if by_class else [1 + 11 * y[i]]
        model.partial_fit(X[i : i + 1], y[i : i + 1], [False, True], weight)
    assert model.predict_proba(X)[:, 1].mean() > 0.55
