import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, nn, training
from tinygrad_mlp.models import MLP, SoftmaxRegression

GUESSING = "no better than guessing"


def trained(model, data, held_out, optimizer="adam", lr=0.01, decay=0.0, epochs=25):
    optimizer = training.make_optimizer(model, optimizer, decay, lr=lr)
    options = {"epochs": epochs, "optimizer": optimizer, "validation": held_out}
    return training.fit(model, *data, **options, progress=False)


def findings(model, data=None, held_out=None, **options):
    data, held_out = data or datasets.spirals(1000), held_out or datasets.spirals(500)
    history = trained(model, data, held_out, **options)
    return training.diagnose(history, model, *data, validation=held_out)


def spiral_net(*hidden, **options):
    return MLP([2, *(hidden or (64, 64)), 5], **options)


@pytest.mark.parametrize(
    ("model", "options", "names", "change"),
    [
        (spiral_net, {}, [], None),
        (spiral_net, {"lr": 1}, ["learning rate too high", "dead units"], ("lr", "lower")),
        (spiral_net, {"lr": 1e-5}, ["learning rate too low"], ("lr", "higher")),
        (spiral_net, {"epochs": 4}, ["still improving"], ("epochs", "more")),
        (spiral_net, {"decay": 0.1}, ["underfitting"], ("weight_decay", "lower")),
        (lambda: spiral_net(3), {"epochs": 60}, ["underfitting"], ("width", "more")),
        (lambda: spiral_net(dropout=0.9), {}, ["underfitting"], ("dropout", "lower")),
        (lambda: spiral_net(activation="identity"), {}, ["underfitting"], ("activation", "relu")),
        (lambda: spiral_net(*[2] * 12), {"epochs": 3}, ["dead units"], ("width", "more")),
        (
            lambda: spiral_net(*[8] * 10, activation="sigmoid", init="pytorch"),
            {"optimizer": "sgd", "epochs": 3},
            ["vanishing gradients"],
            ("activation", "relu"),
        ),
    ],
)
def test_the_cause_is_named_with_the_change_that_cures_it(model, options, names, change):
    causes = [finding for finding in findings(model(), **options) if finding.name != GUESSING]
    assert [finding.name for finding in causes] == names
    assert not causes or causes[0].changes[0] == change


def test_a_run_that_learnt_nothing_says_so_first_with_the_chance_level():
    first = findings(spiral_net(), lr=1e-6, epochs=3)[0]
    assert first.name == GUESSING and "20.0% accuracy" in str(first)


def test_few_rows_are_learnt_by_heart():
    (finding,) = findings(spiral_net(), datasets.spirals(40), epochs=200)
    assert finding.name == "overfitting" and "100.0% accuracy on the training" in str(finding)


def test_weights_that_start_from_zero_are_named():
    assert findings(spiral_net(init="zeros"), epochs=2)[-1].advice == "Start from random weights."


def test_unscaled_inputs_saturate_tanh():
    data, held_out = ((1000 * x, y) for x, y in (datasets.spirals(500), datasets.spirals(200)))
    (*_, finding) = findings(spiral_net(activation="tanh"), data, held_out, lr=1e-3, epochs=5)
    assert finding.name == "saturated units" and "scale the inputs" in finding.advice


def test_coin_tosses_blame_the_data_and_noisy_classes_blame_nothing():
    tosses = [(torch.randn(1000, 2), torch.randint(0, 2, (1000,))) for _ in range(2)]
    (finding,) = findings(MLP([2, 8, 2]), *tosses)
    assert finding.name == GUESSING and "belong to their targets" in finding.advice
    noisy = [datasets.moons(1000, noise=0.4) for _ in range(2)]
    assert findings(MLP([2, 16, 2]), *noisy) == []


def test_the_linear_model_is_compared():
    data, held_out, model = datasets.blobs(), datasets.blobs(), MLP([2, 1, 3])
    linear = trained(SoftmaxRegression(2, 3), data, held_out)
    found = training.diagnose(trained(model, data, held_out), model, *data, linear=linear)
    assert found[0].name == "behind the linear model"


@pytest.mark.parametrize(("lr", "names"), [(0.01, []), (1e-6, [GUESSING, "learning rate too low"])])
def test_regression_without_validation(lr, names):
    x, model = torch.randn(500, 2), MLP([2, 32, 1])
    y = x[:, 0] * x[:, 1] + 3
    history = trained(model, (x, y), None, lr=lr, epochs=60)
    assert [finding.name for finding in training.diagnose(history, model, x, y)] == names


def test_the_model_and_the_random_stream_are_left_alone():
    data, model = datasets.spirals(200), spiral_net(16, dropout=0.1, norm="batch")
    history = trained(model, data, None, lr=1e-5, epochs=3)
    model.train().zero_grad()
    before, state = {k: v.clone() for k, v in model.state_dict().items()}, torch.get_rng_state()
    with torch.no_grad():
        found = training.diagnose(history, model, *data)
    assert found and found == training.diagnose(history, model, *data)
    assert all(before[name].equal(value) for name, value in model.state_dict().items())
    assert model.training and model.fc1.weight.grad is None and state.equal(torch.get_rng_state())


def test_wrong_arguments_are_named():
    with pytest.raises(TypeError, match=r"diagnose\(history, model"):
        training.diagnose(nn.Linear(2, 5), training.History(), *datasets.spirals(10))
    with pytest.raises(ValueError, match="no finished epoch"):
        training.diagnose(training.History(), nn.Linear(2, 5), *datasets.spirals(10))
