import copy
from functools import partial

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, nn, optim, training
from tinygrad_mlp.models import MLP
from tinygrad_mlp.nn import functional as F
from tinygrad_mlp.utils.data import DataLoader, TensorDataset

fit = partial(training.fit, progress=False)
X, Y = datasets.moons(100, noise=0.3, seed=0)


def sgd(model, lr=0.1):
    return optim.SGD(model.parameters(), lr=lr)


def assert_same_weights(a, b):
    for p, q in zip(a.parameters(), b.parameters(), strict=True):
        np.testing.assert_allclose(p.detach(), q.detach(), atol=1e-5)


@pytest.mark.parametrize("compile", [False, True])
def test_it_takes_the_steps_of_a_hand_written_loop(compile):
    model = MLP([2, 8, 2])
    twin, losses = copy.deepcopy(model), []
    optimizer = sgd(twin)
    for lr in (0.1, 0.05):
        optimizer.param_groups[0]["lr"], total = lr, 0
        for x, y in zip(X.split(60), Y.split(60), strict=True):
            optimizer.zero_grad()
            (loss := F.cross_entropy(twin(x), y)).backward()
            nn.utils.clip_grad_norm_(twin.parameters(), 0.1)
            optimizer.step()
            total += loss.item() * len(x)
        losses.append(total / 100)
    schedule = optim.lr_scheduler.ExponentialLR(sgd(model), 0.5)
    options = {"epochs": 2, "batch_size": 60, "shuffle": False, "clip_norm": 0.1}
    history = fit(model, X, Y, scheduler=schedule, compile=compile, **options)
    assert_same_weights(model, twin)
    assert history.train_loss == pytest.approx(losses, rel=1e-5) and history.lr == [0.1, 0.05]


def test_data_in_any_form_gives_the_same_model():
    forms = [(X, Y), (X.double().numpy(), Y.int().numpy()), (X.tolist(), Y.tolist())]
    forms += [(X, Y[:, None]), (TensorDataset(X, Y),), (list(zip(X, Y, strict=True)),)]
    models = []
    for data in forms:
        torch.manual_seed(0)
        models.append(MLP([2, 4, 2]))
        fit(models[-1], *data, epochs=2, validation=0.2)
        assert_same_weights(models[0], models[-1])


def test_float_targets_are_regressed_and_one_output_can_classify():
    model = MLP([2, 1])
    fit(model, X, X @ torch.tensor([2.0, -1.0]), optimizer=sgd(model), epochs=100)
    assert model.fc1.weight.tolist() == [pytest.approx([2, -1], abs=0.01)]
    fit(model, X, Y, optimizer=sgd(model, 1), epochs=50)
    score = training.evaluate(model, X, Y).accuracy
    assert score == training.accuracy(training.predict(model, X), Y) > 0.75


def test_a_weight_counts_as_repeating_the_row():
    a, weights = MLP([2, 4, 2]), np.arange(100) % 3
    b, rows = copy.deepcopy(a), np.repeat(np.arange(100), weights)
    fit(a, X, Y, sample_weight=weights, batch_size=100, optimizer=sgd(a))
    fit(b, X[rows], Y[rows], batch_size=100, optimizer=sgd(b))
    assert_same_weights(a, b)


def test_early_stopping_restores_the_best_weights_and_buffers():
    model, held_out = MLP([2, 16, 2], norm="batch"), (X, 1 - Y)
    history = fit(model, X, Y, optimizer=sgd(model), validation=held_out, patience=3, epochs=99)
    assert history.stopped_early and history.epochs == history.best_epoch + 3
    assert training.evaluate(model, *held_out).loss == min(history.val_loss) < history.val_loss[-1]
    assert history.rows()[0]["val_loss"] == history.val_loss[0]


def test_validation_rows_are_never_trained_on():
    model, seen = MLP([1, 2]), set()
    model.register_forward_hook(
        lambda m, inputs, _: seen.update(inputs[0].flatten().tolist()) if m.training else None
    )
    fit(model, torch.arange(100) / 100, Y, validation=0.25, epochs=3)
    assert len(seen) == 75


def test_batch_norm_survives_a_last_batch_of_one_row():
    model = MLP([2, 4, 2], norm="batch")
    fit(model, X, Y, batch_size=33, epochs=1)
    assert model.norm1.num_batches_tracked == 3


def test_a_plateau_schedule_watches_the_validation_loss():
    model = MLP([2, 2])
    schedule = optim.lr_scheduler.ReduceLROnPlateau(sgd(model), patience=0)
    history = fit(model, X, Y, scheduler=schedule, validation=(X, 1 - Y), epochs=5)
    assert schedule.best == min(history.val_loss) and history.lr[-1] < 0.1


def test_ctrl_c_keeps_the_best_weights_and_still_stops_the_program():
    def interrupt(history):
        if history.epochs == 9:
            raise KeyboardInterrupt

    model = MLP([2, 8, 2])
    with pytest.raises(KeyboardInterrupt) as stop:
        fit(model, X, Y, optimizer=sgd(model), validation=(X, 1 - Y), on_epoch=interrupt)
    losses = stop.value.history.val_loss
    assert training.evaluate(model, X, 1 - Y).loss == min(losses) < losses[8]


@pytest.mark.parametrize("y", [Y, Y * 1000.0])
def test_divergence_names_the_epoch_and_the_cause(y):
    model = MLP([2, 8, 8, 1])
    with pytest.raises(training.DivergenceError, match=r"in epoch \d.*learning rate, 1000,"):
        fit(model, X, y, optimizer=sgd(model, 1000))


def test_weights_decay_and_biases_do_not():
    groups = training.make_optimizer(MLP([2, 4, 2], "prelu"), "adamw", 0.5).param_groups
    assert [(len(g["params"]), g["weight_decay"]) for g in groups] == [(2, 0.5), (3, 0)]


def test_predicting_has_no_dropout_and_puts_each_mode_back():
    model = MLP([2, 8, 2], dropout=0.5, norm="batch")
    model.norm1.eval()
    assert torch.equal(training.predict(model, X), training.predict(model, X))
    assert model.dropout1.training and not model.norm1.training


def test_confusion_has_a_row_for_each_true_class():
    assert training.confusion_matrix([1, 1, 0], [0, 1, 0]).tolist() == [[1, 1], [0, 1]]
    assert training.accuracy([[0.1, 0.9], [0.2, 0.8]], [[0.0, 1.0], [1.0, 0.0]]) == 0.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"x": X.masked_fill(torch.arange(200).view(100, 2) == 15, torch.nan)},
            "NaN in row 7, column 1",
        ),
        ({"x": X.double() * 1e60}, "too large for float32"),
        ({"x": X[:0], "y": Y[:0]}, "no rows"),
        ({"x": DataLoader(TensorDataset(X, Y)), "y": None}, "loader.dataset"),
        ({"x": torch.utils.data.IterableDataset(), "y": None}, r"list\(dataset\)"),
        ({"y": Y[:99]}, "100 rows, but y has 99"),
        ({"y": Y + 1}, "label 2 in row 1 is out of range"),
        ({"y": Y.float()}, "labels must be integers"),
        ({"y": ["a"] * 100}, "must hold numbers"),
        ({"y": None}, "targets are missing"),
        ({"validation": (X, Y - 1)}, "label -1"),
        ({"validation": 10}, "fraction"),
        ({"sample_weight": -np.ones(100)}, "negative"),
        ({"monitor": "accuracy"}, "validation data"),
        ({"optimizer": sgd(MLP([2, 2]))}, "none of this model's"),
        ({"epochs": 0}, "epochs"),
    ],
)
def test_bad_input_is_refused_before_any_step(changes, message):
    model = MLP([2, 2])
    before = copy.deepcopy(model)
    with pytest.raises((ValueError, TypeError), match=message):
        fit(model, **{"x": X, "y": Y, **changes})
    assert_same_weights(model, before)


def test_integer_inputs_stay_indices_only_for_a_model_that_looks_them_up():
    for first in (nn.Embedding(2, 4), nn.Linear(1, 4)):
        model = nn.Sequential(first, nn.Flatten(), nn.Linear(4, 2))
        fit(model, Y, Y, optimizer=sgd(model, 1))
        assert training.evaluate(model, Y, Y).accuracy == 1


def test_lbfgs_is_stepped_with_a_closure():
    model = MLP([2, 8, 2], "tanh")
    optimizer = optim.LBFGS(model.parameters(), line_search_fn="strong_wolfe")
    fit(model, X, Y, optimizer=optimizer, batch_size=100, epochs=3)
    assert training.evaluate(model, X, Y).accuracy > 0.9


def test_one_cycle_steps_after_every_batch():
    model = MLP([2, 2])
    schedule = optim.lr_scheduler.OneCycleLR(sgd(model), 0.1, epochs=3, steps_per_epoch=2)
    with pytest.raises(ValueError, match="steps_per_epoch=4"):
        fit(model, X, Y, scheduler=schedule, epochs=3, batch_size=25)
    fit(model, X, Y, scheduler=schedule, epochs=3)
    assert schedule.last_epoch == 6
