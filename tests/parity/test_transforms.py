"""Random compositions of transforms, beside PyTorch. Set COMPOSITIONS for a longer run."""

import os
import random

import numpy as np
import pytest

import tinygrad_mlp

pytorch = pytest.importorskip("torch")

pytestmark = pytest.mark.filterwarnings("ignore")


# PyTorch's own third derivative of layer_norm is wrong, and the other two fail when nested.
def layer_norm(t, x):
    if t is tinygrad_mlp:
        return t.nn.functional.layer_norm(x, (3,))
    return (x - x.mean()) / ((x - x.mean()).square().mean() + 1e-5).sqrt()


def mse(t, x, y):
    return t.nn.functional.mse_loss(x, y) if t is tinygrad_mlp else (x - y).square().mean()


def norm(t, x):
    return x.norm() if t is tinygrad_mlp else (x * x).sum().sqrt()


# Each maps a vector of three to an array, and may use the captured weight w.
BODIES = [
    lambda t, x, w: (w @ x).tanh() * x,
    lambda t, x, w: t.nn.functional.linear(x.sin(), w, w[0]).softmax(-1),
    lambda t, x, w: (x * x).sum() * w[1].sigmoid(),
    lambda t, x, w: t.stack([x[0] * x[1], x[2].exp(), norm(t, x * w[2])]),
    lambda t, x, w: layer_norm(t, x * w[0]) + x.relu() ** 2,
    lambda t, x, w: t.nn.functional.cross_entropy(w * x, t.tensor([2, 0, 1])) * x.flip(0),
    lambda t, x, w: t.cat([x, w[0]])[t.tensor([5, 0, 0])].cumsum(0) * x.detach() * x,
    lambda t, x, w: t.where(x > 0, t.nn.functional.gelu(x), x.max() * w.mean(0)).logsumexp(0),
    lambda t, x, w: mse(t, x.outer(x), w) + (x * x.sigmoid()).var(),
]


def squeezed(t, y):
    """Any array, mixed down to a vector of three."""
    flat = y.reshape(-1)
    return flat @ t.arange(3 * len(flat), dtype=t.float64).reshape(-1, 3).cos()


def by_autograd(t, f, x):
    y, pull = t.func.vjp(f, x)
    return pull(y.cos())[0]


TRANSFORMS = {
    "grad": lambda t, f, x: t.func.grad(lambda x: f(x).sin().sum())(x),
    "grad_and_value": lambda t, f, x: t.mul(*t.func.grad_and_value(lambda x: f(x).sum())(x)),
    "grad of a closure": lambda t, f, x: t.func.grad(lambda y: (f(x * y) * x.sum()).sum())(x),
    "vjp": by_autograd,
    "jvp": lambda t, f, x: t.mul(*t.func.jvp(f, (x,), (x.cos(),))),
    "jvp of a closure": lambda t, f, x: t.func.jvp(lambda y: f(x + y) * x[0], (x,), (x,))[1],
    "jacrev": lambda t, f, x: t.func.jacrev(f)(x),
    "jacfwd": lambda t, f, x: t.func.jacfwd(f)(x),
    "jacfwd with aux": lambda t, f, x: t.mul(
        *map(t.sum, t.func.jacfwd(lambda x: (f(x),) * 2, has_aux=True)(x))
    ),
    "hessian": lambda t, f, x: t.func.hessian(lambda x: f(x).sum())(x),
    "vmap": lambda t, f, x: t.vmap(f)(t.stack([x, x * x])),
    "vmap of a closure": lambda t, f, x: t.vmap(lambda y: f(x) * f(y), 1, -1)(x.outer(x.cos())),
    "vmap of a constant": lambda t, f, x: t.vmap(lambda y: f(x))(t.ones(2)),
}


def run(t, seed):
    draw = random.Random(seed)
    body, names = draw.choice(BODIES), draw.choices(list(TRANSFORMS), k=3)
    values = np.random.default_rng(seed).normal(size=(4, 3)) / 2
    x, w = t.tensor(values[0], requires_grad=draw.random() < 0.5), t.tensor(values[1:])
    w.requires_grad_(draw.random() < 0.7)

    def wrapped(f, name):
        return lambda x: squeezed(t, TRANSFORMS[name](t, f, x)) / 4

    def f(x):
        return body(t, x, w)

    for name in names:
        f = wrapped(f, name)
    y = f(x)
    if y.requires_grad:
        y.square().sum().backward()
    found = [y, *[t.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in (x, w)]]
    return names, [z.detach().numpy() for z in found]


@pytest.mark.parametrize("seed", range(int(os.environ.get("COMPOSITIONS", 40))))
def test_three_transforms_and_backward_agree_with_pytorch(seed):
    (names, got), (_, expected) = run(tinygrad_mlp, seed), run(pytorch, seed)
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(a, b, 1e-7, 1e-9, err_msg=str(names))
