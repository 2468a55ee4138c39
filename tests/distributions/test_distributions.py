"""Every distribution against PyTorch, under every transform, and on bad input."""

import math
import subprocess
import sys

import numpy as np
import pytest
from compiled_twins import BACKENDS, assert_agree, assert_same
from scipy import stats

import tinygrad_mlp as torch
from tinygrad_mlp import distributions as D
from tinygrad_mlp.autograd import gradgradcheck


def covariance(x):
    rows = x[..., None] * x[..., None, :].cos()
    return rows @ rows.mT + (x.exp() + 0.5).diag_embed()


def factor(x):
    return (x[..., None] * x[..., None, :]).tril(-1) + x.exp().diag_embed()


# Each makes a distribution from the library's module and a tensor of shape (..., 3).
MAKERS = {
    "logits": lambda D, x: D.Categorical(logits=x),
    "probs": lambda D, x: D.Categorical(x.exp()),
    "coin logits": lambda D, x: D.Bernoulli(logits=x),
    "coin": lambda D, x: D.Bernoulli(x.sigmoid()),
    "normal": lambda D, x: D.Normal(x, x[..., :1].exp()),
    "number scale": lambda D, x: D.Normal(x, 2),
    "uniform": lambda D, x: D.Uniform(x.tanh() - 2, x.exp()),
    "beta": lambda D, x: D.Beta(x.exp() + 1, x.cos() + 1.5),
    "covariance": lambda D, x: D.MultivariateNormal(x, covariance(x)),
    "precision": lambda D, x: D.MultivariateNormal(x, precision_matrix=covariance(x)),
    "shared factor": lambda D, x: D.MultivariateNormal(x, scale_tril=factor(x.reshape(-1)[:3])),
    "independent": lambda D, x: D.Independent(D.Normal(x, x.exp()), 1),
    "mixture": lambda D, x: D.MixtureSameFamily(D.Categorical(logits=x), D.Normal(x, x.exp())),
    "vector mixture": lambda D, x: D.MixtureSameFamily(
        D.Categorical(logits=x), D.Independent(D.Normal(covariance(x), 0.5), 1)
    ),
}
PROPERTIES = """mean variance stddev mode probs logits scale_tril covariance_matrix precision_matrix
""".split()  # noqa: SIM905


@pytest.fixture
def pytorch():
    return pytest.importorskip("torch")


def parameters(*batch, dtype=np.float64):
    return np.random.default_rng(1).normal(size=(*batch, 3)).astype(dtype)


def if_any(function, *arguments):
    try:
        return function(*arguments)
    except (NotImplementedError, AttributeError):
        return None


def quantities(D, name, x, value):
    d, other = MAKERS[name](D, x), MAKERS[name](D, x * 0.5 + 0.1)
    found = [if_any(getattr, d, key) for key in PROPERTIES]
    found += [d.log_prob(value), if_any(d.entropy), if_any(d.cdf, value)]
    return [*found, if_any(d.icdf, x.sigmoid()), if_any(D.kl_divergence, other, d)]


def total(found):
    return sum(y.where(y.isfinite(), 0).sin().sum() for y in found if y is not None)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("batch", [(), (4, 2)])
@pytest.mark.parametrize("name", MAKERS)
def test_values_and_gradients_are_pytorchs(pytorch, name, batch, dtype):
    value = MAKERS[name](D, torch.tensor(parameters(*batch, dtype=dtype))).sample((2,)).numpy()

    def results(T):
        x = T.tensor(parameters(*batch, dtype=dtype), requires_grad=True)
        d, found = (
            MAKERS[name](T.distributions, x),
            quantities(T.distributions, name, x, T.tensor(value)),
        )
        total(y for y in found if y is not None and not y.isnan().any()).backward()
        found = [None if y is None else y.detach().numpy() for y in [*found, x.grad]]
        return found, (d.batch_shape, d.event_shape, repr(d))

    (ours, our_form), (theirs, their_form) = results(torch), results(pytorch)
    assert our_form == their_form
    assert_same(ours, theirs, 2e-3 if dtype is np.float32 else 1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("batch", [(), (4, 2)])
@pytest.mark.parametrize("name", sorted(MAKERS.keys() - {"beta"}))
def test_seeded_draws_are_pytorchs(pytorch, name, batch, dtype):
    def draws(T):
        x = T.tensor(parameters(*batch, dtype=dtype), requires_grad=True)
        d = MAKERS[name](T.distributions, x)
        T.manual_seed(5)
        found = [d.sample(shape) for shape in [(), (1,), (7,), T.Size([2, 9]), *[()] * 9]]
        assert not any(y.requires_grad for y in found)
        if d.has_rsample:
            found += [y := d.rsample([2]), *T.autograd.grad(y.sin().sum(), x)]
        return [y.detach().numpy() for y in found]

    assert_same(draws(torch), draws(pytorch))


def test_edges_are_pytorchs(pytorch):
    def results(T):
        D, t = T.distributions, T.tensor
        x = t([[0.3, -math.inf, 1.0], [0.0, 0.0, 2.0]], requires_grad=True)
        masked, sure = D.Categorical(logits=x), D.Categorical(t([0, 0, 1]))
        (masked.entropy() + masked.log_prob(t(2.0))).sum().backward()
        found = [x.grad, masked.entropy(), sure.log_prob(t([0, 2])), sure.entropy()]
        found += [D.kl_divergence(sure, masked), D.kl_divergence(masked, sure)]
        coins = D.Bernoulli(t([0, 0.5, 1]))
        found += [coins.entropy(), coins.mode, coins.log_prob(t(1.0))]
        found += [D.kl_divergence(coins, D.Bernoulli(0.0)), D.Bernoulli(logits=99.0).entropy()]
        found += [D.Uniform(0, 1, validate_args=False).log_prob(t([-1, 0, 1, 2.0]))]
        found += [D.Beta(1, 2).log_prob(t([0, 1.0])), D.Normal(0, 1, False).log_prob(0.5)]
        found += [D.Beta(t([0.5, 2, 0.5]), t([2, 0.5, 0.7])).mode[:2]]
        found += [D.kl_divergence(p, D.Normal(1, 2)) for p in (D.Beta(2, 3), D.Uniform(0, 3))]
        return [y.detach().numpy() for y in found]

    assert_same(results(torch), results(pytorch))


@pytest.mark.parametrize("name", MAKERS)
def test_higher_derivatives_forward_mode_and_vmap(name):
    x = torch.tensor(parameters(2))
    value = (
        MAKERS[name](D, x * 0 - 5 if name == "uniform" else x).sample()[0] * 0
        + (name == "beta") / 2
    )

    def f(x):
        d, other = MAKERS[name](D, x), MAKERS[name](D, x * 0.5)
        return total([d.log_prob(value), if_any(d.entropy), if_any(D.kl_divergence, other, d)])

    slope = torch.func.grad(f)
    assert gradgradcheck(f, x[0].clone().requires_grad_())
    assert_same(torch.func.jacfwd(f)(x), slope(x), 1e-8)
    assert_same(torch.func.vmap(slope)(x), torch.stack([slope(row) for row in x]), 1e-8)
    for shape in [(), (5,)]:
        draw = torch.func.vmap(
            lambda x, s=shape: MAKERS[name](D, x).sample(s), randomness="different"
        )
        draws = draw(x[:1].expand(50, 3))
        assert draws.shape[1:] == MAKERS[name](D, x[0]).sample(shape).shape
        assert draws.ne(draws[0]).any()


@pytest.mark.parametrize(
    "backend", ["numpy", pytest.param("numba", marks=[*BACKENDS[1].marks, pytest.mark.slow])]
)
@pytest.mark.parametrize("third", [0, 1, 2])  # all at once would be too long to go native
def test_compiled_steps(backend, third):
    batch = () if third == 0 else (2,)

    def program(make_step):
        x = torch.tensor(parameters(*batch), requires_grad=True)

        def loss():
            made = [make(D, x * 1) for make in [*MAKERS.values()][third::3]]
            found = [d.log_prob(d.sample(shape)) for d in made for shape in [(), (2,)]]
            return total(found + [d.rsample() for d in made if d.has_rsample])

        step = make_step(loss, torch.optim.SGD([x], lr=1e-3))
        return step(), step(), x

    assert_agree(program, backend, tolerance=1e-6)


@pytest.mark.parametrize(("a", "b"), [(2, 5), (0.3, 0.4), (1, 1), (400, 0.9)])
def test_beta_draws_follow_the_distribution(a, b):
    torch.manual_seed(0)
    draws = D.Beta(torch.tensor(a).double(), b).sample((20_000,)).numpy()
    assert stats.kstest(draws, stats.beta(a, b).cdf).pvalue > 0.01


def test_beta_stays_inside_and_refuses_the_gradient_of_a_draw():
    d = D.Beta(torch.tensor(1e-3, requires_grad=True), 1e-3)
    assert d.log_prob(d.sample((100,))).isfinite().all()
    with pytest.raises(NotImplementedError, match="no gradient"):
        d.rsample().backward()


def test_a_mixture_with_shared_weights_chooses_for_each_of_the_batch():
    components = D.Normal(torch.tensor([0.0, 100]).expand(200, 2), 1)
    draws = D.MixtureSameFamily(D.Categorical(torch.ones(2)), components).sample()
    assert 60 < (draws > 50).sum() < 140


def test_what_is_first_read_under_no_grad_keeps_its_graph():
    d = D.Categorical(torch.ones(3, requires_grad=True))
    with torch.no_grad():
        d.log_prob(d.sample())
    assert d.log_prob(torch.tensor(0)).requires_grad


t = torch.tensor


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: D.Categorical(t([-1.0, 2.0])), "logits="),
        (lambda: D.Categorical(logits=t([math.nan, 2.0])), "diverged"),
        (lambda: D.Categorical(t([1.0]), t([1.0])), "not both"),
        (lambda: D.Categorical(t([1.0, 2]), validate_args=False).log_prob(t(-1)), "from 0 to 1"),
        (lambda: D.Categorical(t([1.0, 2])).log_prob(t(0.5)), "whole"),
        (lambda: D.Bernoulli(1.5), "from 0 to 1"),
        (lambda: D.Bernoulli(0.5).log_prob(t(0.5)), "0 or 1"),
        (lambda: D.Normal(0, t([1.0, 0])), "above 0"),
        (lambda: D.Normal(torch.zeros(3), 1).log_prob(torch.zeros(2)), "batch_shape"),
        (lambda: D.Uniform(1, 1), "low < high"),
        (lambda: D.Uniform(0, 1).log_prob(t(2.0)), "from low to high"),
        (lambda: D.Beta(0, 1), "above 0"),
        (lambda: D.MultivariateNormal(torch.zeros(2), torch.ones(2, 2)), "positive-definite"),
        (lambda: D.MultivariateNormal(torch.zeros(2), torch.ones(2, 2).tril()), "symmetric"),
        (lambda: D.MultivariateNormal(torch.zeros(2), scale_tril=torch.ones(2, 2)), "triangular"),
        (lambda: D.MultivariateNormal(torch.zeros(2), torch.ones(2)), "shape"),
        (lambda: D.Independent(D.Normal(0, 1), 1), "cannot take"),
        (lambda: D.MixtureSameFamily(D.Categorical(t([1.0, 2])), D.Normal(0, 1)), "2 classes"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_pytorchs_paths_work_in_an_unedited_script(tmp_path):
    script = tmp_path / "paths.py"
    script.write_text(
        "from torch.distributions.categorical import Categorical\n"
        "from torch.distributions.multivariate_normal import MultivariateNormal\n"
        "from torch.distributions.kl import kl_divergence\n"
        "from torch.linalg import det\n"
        "import torch, torch.onnx\n"
        "assert torch.distributions.normal.Normal is torch.distributions.Normal\n"
        "print(kl_divergence(*[Categorical(torch.ones(2))] * 2).item(), det(torch.eye(2)).item())"
    )
    command = [sys.executable, "-m", "tinygrad_mlp", "run", str(script)]
    assert subprocess.check_output(command, text=True).split() == ["0.0", "1.0"]
