import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import nn
from tinygrad_mlp.models import ACTIVATIONS, MLP, SoftmaxRegression


def test_layers_are_named_and_each_has_its_own_dropout_rate():
    model = MLP([4, 8, 8, 3], "tanh", [0, 0.5], norm="layer")
    names = ["fc1", "norm1", "tanh1", "fc2", "norm2", "tanh2", "dropout2", "fc3"]
    assert [name for name, _ in model.named_children()] == names and model.dropout2.p == 0.5


@pytest.mark.parametrize("activation", [*ACTIVATIONS, "ReLU", nn.ELU, nn.PReLU(), torch.sin])
@pytest.mark.parametrize("norm", [None, "batch"])
def test_every_parameter_gets_a_gradient(activation, norm):
    model = MLP([4, 8, 8, 3], activation, 0.1, norm=norm, residual=True)
    model(torch.randn(5, 2, 2)).square().sum().backward()
    assert all(p.grad.shape == p.shape for p in model.parameters())


def test_layers_do_not_share_a_prelu():
    model = MLP([2, 4, 4, 2], nn.PReLU())
    assert model.prelu1.weight is not model.prelu2.weight


@pytest.mark.parametrize(
    ("activation", "residual"),
    [("relu", False), ("prelu", False), ("tanh", False), ("relu", True), ("sigmoid", True)],
)
def test_a_deep_net_starts_with_signals_and_gradients_of_a_sound_size(activation, residual):
    x = torch.randn(64, 128, requires_grad=True)
    output = MLP([128] * 31, activation, residual=residual)(x)
    output.backward(torch.randn(64, 128))
    assert 0.05 < output.std() < 10 and 0.05 < x.grad.std() < 10


def test_a_residual_block_adds_its_input():
    block, x = MLP([2, 4, 4, 2], residual=True).block1, torch.randn(3, 4)
    assert torch.equal(block(x), x + block.fc2(x.relu()))


@pytest.mark.parametrize(
    ("init", "std"),
    [
        ("he", 0.1),
        ("xavier", 0.0707),
        ("pytorch", 0.0408),
        ("randn", 1),
        ("zeros", 0),
        (nn.init.normal_, 1),
    ],
)
def test_each_initialisation_has_its_spread(init, std):
    assert MLP([200, 200, 2], init=init).fc1.weight.std().item() == pytest.approx(std, rel=0.03)


def test_softmax_regression_is_one_linear_layer():
    model, x = SoftmaxRegression(4, 3), torch.randn(5, 4)
    assert torch.allclose(model(x), x @ model.fc1.weight.T + model.fc1.bias, atol=1e-6)


@pytest.mark.parametrize(
    "bad",
    [
        *({"sizes": sizes} for sizes in (3, [3], [3, 0], [3, 2.5])),
        *({"dropout": rates} for rates in (1, [0.1, 0.2])),
        *({name: "what"} for name in ("activation", "norm", "init")),
        {"residual": True},
    ],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        MLP(**{"sizes": [2, 4, 2], **bad})
