import math
from functools import partial

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, nn, training
from tinygrad_mlp.models import MLP
from tinygrad_mlp.nn import functional as F

X, Y = datasets.moons(200, seed=0)


def fit(model, x, y, **options):
    optimizer = training.make_optimizer(model, lr=0.03)
    return training.fit(model, x, y, optimizer=optimizer, progress=False, **options)


class Ending(nn.Module):
    def __init__(self, outputs, function):
        self.layers, self.function = MLP([2, 16, outputs]), function

    def forward(self, x):
        return self.function(self.layers(x))


def hinge(outputs, y):
    return (1 - outputs * y).relu().mean()


@pytest.mark.parametrize(
    ("ending", "y", "loss", "threshold"),
    [
        (torch.sigmoid, Y, None, 0.5),
        (lambda z: z.sigmoid().squeeze(1), Y.bool(), nn.BCELoss(), 0.5),
        (lambda z: z.sigmoid().clamp(0.01, 0.99), Y, None, 0.5),
        (lambda z: 1 / (1 + (-z).exp()), Y.float(), F.binary_cross_entropy, 0.5),
        (nn.Identity(), Y.float(), nn.BCEWithLogitsLoss(pos_weight=torch.tensor(3.0)), 0),
        (nn.Identity(), Y, nn.MSELoss(), 0.5),
        (nn.Identity(), Y.float(), None, 0.5),
        (nn.Identity(), 2 * Y - 1, hinge, 0),
    ],
)
def test_one_output_is_read_as_its_loss_means_it(ending, y, loss, threshold):
    model = Ending(1, ending)
    history = fit(model, X, y, loss=loss, validation=(X, y), keep_best=False, epochs=8)
    right = ((model(X).flatten() > threshold) == Y).float().mean().item()
    assert history.val_accuracy[-1] == pytest.approx(right) and right > 0.75
    assert training.evaluate(model, X, Y).accuracy == pytest.approx(right)


@pytest.mark.parametrize(("outputs", "ending"), [(1, nn.Sigmoid()), (2, nn.Softmax(1))])
def test_probabilities_score_as_their_logits_do_even_when_frozen(outputs, ending):
    model = Ending(outputs, ending).requires_grad_(False)
    assert training.evaluate(model, X, Y) == pytest.approx(training.evaluate(model.layers, X, Y))


def test_a_softmax_that_is_used_only_in_eval_mode():
    model = Ending(2, lambda z: z if model.training else z.softmax(1))
    assert fit(model, X, Y, validation=0.2).val_accuracy[-1] > 0.9


@pytest.mark.parametrize(
    ("y", "loss"),
    [
        (F.one_hot(Y), None),
        (F.one_hot(Y).bool(), nn.MSELoss()),
        (F.one_hot(Y).float(), None),
        (F.one_hot(Y) * 0.8 + 0.1, F.cross_entropy),
        (Y.float(), lambda outputs, y: F.cross_entropy(outputs, y.long())),
    ],
)
def test_classes_have_an_accuracy_whatever_their_form_and_loss(y, loss):
    model = MLP([2, 16, 2])
    history = fit(model, X, y, loss=loss, validation=(X, y), keep_best=False, epochs=3)
    assert history.val_accuracy[-1] == training.accuracy(model(X), Y)


def test_integer_one_hot_rows_get_cross_entropy_and_other_flags_its_binary_form():
    model, flags = MLP([2, 2]), (X > 0).long()
    assert training.evaluate(model, X, F.one_hot(Y)) == training.evaluate(model, X, Y)
    loss, accuracy = training.evaluate(model, X, flags)
    assert loss == pytest.approx(F.binary_cross_entropy_with_logits(model(X), flags.float()).item())
    assert accuracy == training.accuracy(model(X), flags)
    assert accuracy == pytest.approx(((model(X) > 0) == flags).all(1).float().mean().item())


def test_numbers_have_no_accuracy():
    assert math.isnan(training.evaluate(MLP([2, 2]), X, X).accuracy)
    assert math.isnan(training.evaluate(MLP([2, 1]), X, Y * 5, loss=F.mse_loss).accuracy)


@pytest.mark.parametrize(
    "loss",
    [
        nn.CrossEntropyLoss(weight=torch.tensor([1.0, 9.0])),
        nn.CrossEntropyLoss(ignore_index=0),
        partial(F.cross_entropy, reduction="sum"),
        lambda outputs, y: F.cross_entropy(outputs, y).sqrt(),
    ],
)
def test_a_loss_is_taken_of_all_the_rows_at_once(loss):
    model, y = MLP([2, 2]), (torch.arange(5000) >= 4500).long()
    x = torch.randn(5000, 2) + 3 * y[:, None]
    assert training.evaluate(model, x, y, loss=loss).loss == pytest.approx(loss(model(x), y).item())


def test_ignored_rows_do_not_count_as_wrong():
    model, y = MLP([2, 2]), torch.cat([Y[:50], torch.full((150,), -100)])
    scores = training.evaluate(model, X, y, loss=F.cross_entropy)
    assert scores == pytest.approx(training.evaluate(model, X[:50], Y[:50]))


def test_a_dataset_that_draws_its_items_keeps_its_pairs():
    class Simulator(torch.utils.data.Dataset):
        def __len__(self):
            return 200

        def __getitem__(self, index):
            x = torch.randn(2)
            return x, int(x[0] > 0)

    model = MLP([2, 2])
    assert fit(model, Simulator(), None, validation=0.2, epochs=15).val_accuracy[-1] > 0.8
    assert training.evaluate(model, Simulator()).accuracy > 0.8


def test_columns_are_matched_by_name():
    pd = pytest.importorskip("pandas")
    x, y = pd.DataFrame(X.numpy(), columns=["a", "b"]), pd.DataFrame({"u": Y * 2.0, "v": X[:, 0]})
    model, swapped = MLP([2, 2]), (x[["b", "a"]], y[["v", "u"]])
    history = fit(model, x, y, validation=swapped, epochs=1)
    assert history.val_loss == [training.evaluate(model, x.to_numpy(), y.to_numpy()).loss]
    fit(model, *swapped, epochs=1)
    assert training.evaluate(model, *swapped).loss == training.evaluate(model, X, y.values).loss
    assert torch.equal(training.predict(model, swapped[0]), model(X))
    with pytest.raises(ValueError, match=r"lacks \['b'\] and also has \['c'\]"):
        training.predict(model, x.rename(columns={"b": "c"}))


def test_metrics_take_text_probabilities_and_columns_of_labels():
    names = ["dog", "cat", "cat"]
    assert training.accuracy(np.array(["dog", "cat", "eel"], object), names) == 2 / 3
    assert training.confusion_matrix(["dog", "cat", "dog"], names).tolist() == [[1, 1], [0, 1]]
    assert training.accuracy([[0.0, 1.5], [2.0, 0.5], [1.0, 0.0]], names) == 1
    for outputs in ([0.2, 0.7, 0.4], [[-2.0], [3.0], [-1.0]], [[0.0], [1.0], [0.0]]):
        assert training.accuracy(outputs, [0, 1, 0]) == 1
    assert training.accuracy([[2.0], [1.0]], [2, 1]) == training.accuracy([0.3, -2], [1, -1]) == 1


@pytest.mark.parametrize(
    ("predictions", "labels", "message"),
    [
        ([0, 1], ["a", "b"], "both as text"),
        (["a", "b"], ["a", None], "missing"),
        ([[math.nan, 0.0]], [0], "NaN"),
        ([0.5, 2.5], [0, 2], "only two classes"),
    ],
)
def test_what_cannot_be_scored_is_refused(predictions, labels, message):
    with pytest.raises(ValueError, match=message):
        training.accuracy(predictions, labels)


@pytest.mark.parametrize("labels", [[0, 1, 1, 0], ["no", "yes", "yes", "no"]])
def test_outputs_of_squared_error_are_not_taken_for_logits(labels):
    outputs = np.array([[0.01], [1.01], [0.99], [0.02]])
    for metric in (training.accuracy, training.confusion_matrix):
        with pytest.raises(ValueError, match=r"outputs > 0\.5"):
            metric(outputs, labels)
    assert training.accuracy(outputs - 0.5, labels) == 1  # logits


@pytest.mark.parametrize("scale", [0.05, 0.3, 0.5, 1, 5])
def test_logits_are_scored_at_every_stage_of_training(scale):
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    logits = scale * (2 * labels - 1 + rng.normal(size=400))
    assert training.accuracy(logits, labels) == np.mean((logits > 0) == labels)
