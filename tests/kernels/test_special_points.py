"""Exact derivatives at zeros, ties and infinities, where random points never land."""

import math

import pytest

import tinygrad_mlp as torch
from tinygrad_mlp.nn import functional as F


def masked(x):
    """The logits x, 0 and -inf."""
    return torch.stack([x, x * 0, x.detach() - math.inf])


def zero(x):
    return torch.zeros_like(x)


POINTS = {  # name: function, x, first derivative, second derivative
    "softplus": (F.softplus, 0, 0.5, 0.25),
    "softplus far left": (F.softplus, -800, 0, 0),
    "softplus far right": (F.softplus, 800, 1, 0),
    "logsigmoid": (F.logsigmoid, 0, 0.5, -0.25),
    "sigmoid far left": (torch.sigmoid, -800, 0, 0),
    "silu": (F.silu, 0, 0.5, 0.5),
    "gelu": (F.gelu, 0, 0.5, math.sqrt(2 / math.pi)),
    "elu": (F.elu, 0, 1, 0),
    "elu far right": (F.elu, 800, 1, 0),
    "relu": (torch.relu, 0, 0, 0),
    "abs": (torch.abs, 0, 0, 0),
    "norm": (torch.norm, 0, 0, 0),
    "std of equal values": (lambda x: torch.stack([x, zero(x)]).std(), 0, 0, 0),
    "var of equal values": (lambda x: torch.stack([x, zero(x)]).var(), 0, 0, 1),
    "x**0": (lambda x: x**0, 0, 0, 0),
    "x**1": (lambda x: x**1, 0, 1, 0),
    "x**2": (lambda x: x**2, 0, 0, 2),
    "x**tensor(1)": (lambda x: x ** (zero(x) + 1), 0, 1, 0),
    "x**tensor(2)": (lambda x: x ** (zero(x) + 2), 0, 0, 2),
    "0**x": (lambda x: zero(x) ** x, 2, 0, 0),
    "(x + 2)**x": (lambda x: (x + 2) ** x, 0, math.log(2), 1 + math.log(2) ** 2),
    "tied maximum": (lambda x: torch.maximum(x, x) ** 2, 1, 2, 2),
    "tied max": (lambda x: torch.stack([x, x]).max() ** 2, 1, 2, 2),
    "huber": (lambda x: F.huber_loss(x, zero(x)), 0, 0, 1),
    "huber at delta": (lambda x: F.huber_loss(x, zero(x)), 1, 1, 0),
    "bce": (lambda x: F.binary_cross_entropy(x, zero(x)), 0.5, 2, 4),
    "bce with logits": (lambda x: F.binary_cross_entropy_with_logits(x, zero(x)), 0, 0.5, 0.25),
    "bce with huge logits": (lambda x: F.binary_cross_entropy_with_logits(x, zero(x)), 800, 1, 0),
    "cross entropy": (lambda x: F.cross_entropy(masked(x), torch.tensor(0)), 0, -0.5, 0.25),
    "logsumexp": (lambda x: masked(x).logsumexp(0), 0, 0.5, 0.25),
    "log_softmax": (lambda x: masked(x).log_softmax(0)[0], 0, 0.5, -0.25),
    "softmax": (lambda x: masked(x).softmax(0)[0], 0, 0.25, 0),
}


@pytest.mark.parametrize("name", POINTS)
def test_first_and_second_derivative(name):
    function, at, first, second = POINTS[name]
    x = torch.tensor(at, dtype=torch.float64)
    assert torch.autograd.functional.jacobian(function, x).item() == pytest.approx(first)
    assert torch.autograd.functional.hessian(function, x).item() == pytest.approx(second)
