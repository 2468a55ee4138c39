from types import SimpleNamespace

import pytest

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import nn
from tinygrad_mlp.models import MLP


def classifier(model, batch):
    x, y = torch.rand(batch, model.sizes[0]), torch.randint(0, model.sizes[-1], (batch,))
    loss = F.cross_entropy(model(x), y)
    return loss, model, {"x": x, "loss": loss}


def diamond():
    x, w = torch.tensor(0.5, requires_grad=True), torch.tensor(3.0, requires_grad=True)
    h = x * w
    left, right = h.tanh(), h**2
    loss = left * right
    return loss, None, {"x": x, "w": w, "h": h, "left": left, "right": right, "loss": loss}


def xor():
    model = MLP([2, 3, 1], "tanh")
    x = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    first = model.fc1(x)
    hidden = model.tanh1(first)
    output = model.fc2(hidden)
    loss = nn.MSELoss()(output, torch.tensor([[0.0], [1], [1], [0]]))
    return loss, model, {"x": x, "first": first, "hidden": hidden, "output": output, "loss": loss}


GRAPHS = {
    "diamond": diamond,
    "xor": xor,
    "mnist": lambda: classifier(MLP([784, 100, 10], dropout=0.2), 256),
    "deep": lambda: classifier(MLP([16] * 21, "sigmoid", init="pytorch"), 32),
    "residual": lambda: classifier(MLP([4, 8, 8, 2], "gelu", norm="batch", residual=True), 16),
}


@pytest.fixture
def build():
    """A graph by name, with autograd's gradient for each tensor in it that has a name."""

    def make(name):
        loss, model, names = GRAPHS[name]()
        named = names | dict(model.named_parameters() if model else {})
        tracked = {name: tensor for name, tensor in named.items() if tensor.requires_grad}
        grads = torch.autograd.grad(loss, list(tracked.values()), retain_graph=True)
        grads = {name: grad.numpy() for name, grad in zip(tracked, grads, strict=True)}
        return SimpleNamespace(loss=loss, model=model, names=names, grads=grads)

    return make


@pytest.fixture(params=GRAPHS)
def case(request, build):
    return build(request.param)


@pytest.fixture
def awkward_names():
    return [
        *('say "hi"', "it's", "back\\slash", "ends\\", "\\N \\G \\l \\\\n", "<b>bold</b>", "a > b"),
        *("{x}", "a|b", "two\nlines", "</script><script>alert(1)</script>", "<!-- $title ${x}"),
        *("权重", "&amp; &#65;", "]]>", 'charset="latin1"'),
    ]
