"""Every operation gives the eager value and gradient, in float32, at usual and wild inputs."""

import math
from functools import partial

import numpy as np
import pytest
from compiled_twins import BACKENDS, assert_agree, needs_numba

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import nn
from tinygrad_mlp.compiler.capture.operations import KernelCall
from tinygrad_mlp.core.apply import apply
from tinygrad_mlp.kernels.registry import KERNELS

ROWS = [2, 0, 2, 1]
ELEMENTWISE = [
    *(torch.exp, torch.expm1, torch.log, torch.log1p, torch.log10, torch.sqrt, torch.abs),
    *(torch.sin, torch.cos, torch.sinh, torch.cosh, torch.tanh, torch.sigmoid, torch.relu),
    *(torch.sign, torch.round, torch.neg, F.leaky_relu, F.elu, F.gelu, F.silu, F.softplus),
    *(torch.tan, torch.asinh, torch.acosh, torch.erf, torch.erfinv, torch.lgamma),
    *[partial(apply, KERNELS[name]) for name in ("arcsin", "arccos", "arctan", "arctanh")],
    lambda x: apply(KERNELS["gaussian_cdf"], x),
    lambda x: x.clamp(-0.5, 1),
    lambda x: x**2 + x**3 - x**0.5,
    lambda x: x**1.7 + 2**x,
    lambda x: 1 / x - x % 0.7 + x // 0.3,
]
ARRANGING = [
    lambda x: torch.maximum(x, x[0]) + torch.minimum(x, x[:, :1]),
    lambda x: torch.where(x > 0, x, x * x).masked_fill((x < -1) | ~(x < 1), 0.5),
    lambda x: x.T.reshape(2, 6) @ x.view(6, 2),
    lambda x: x.view(2, 2, 3) @ x.view(3, 4),
    lambda x: x[0] @ x.T + x[:, ::2].sum(1),
    lambda x: x.expand(2, 3, 4).sum(0) * x.repeat(2, 1)[1:4],
    lambda x: torch.cat([x, x.flip(1)]).cumsum(0),
    lambda x: torch.stack(x.unbind(1))[ROWS],
    lambda x: x[torch.tensor(ROWS), torch.tensor([0, 1, 0, 3])],
    lambda x: x.max(1).values + x.amin(1),
    lambda x: x.var(0) + x.std() + x.norm(dim=0) + x.logsumexp(0) + x.mean((0, 1)),
    lambda x: x.softmax(0) + x.log_softmax(1),
    lambda x: x.double().mul(3).float() * x.detach() + (x * 3).long(),
    lambda x: F.linear(x[0], x, x[:, 1]),
    lambda x: F.linear(x, x) + F.layer_norm(x, (4,)).sum(1, keepdim=True),
    lambda x: apply(KERNELS["arctan2"], x, x[0]),
    lambda x: x.clone().index_add_(0, torch.tensor([2, 0, 2]), x * x),
    lambda x: x.scatter(1, torch.tensor([[3], [0], [0]]), x * 2),
    lambda x: F.embedding(torch.tensor([ROWS]), x, padding_idx=0),
    lambda x: (a := x @ x.T + torch.eye(3)).inverse() * a.det() + a.logdet(),
    lambda x: torch.linalg.cholesky(x @ x.T + torch.eye(3)) * torch.linalg.svdvals(x),
    lambda x: (e := torch.linalg.eigh(x[:, :3] + torch.arange(3.0).diag()))[0] * e[1] ** 2,
    lambda x: x.prod(1) + x.cumprod(1).diagonal() + x.logaddexp(x[0])[:, 0],
]
LOSSES = [
    lambda x: F.cross_entropy(x, torch.tensor([3, 0, 0]), reduction="none"),
    lambda x: F.cross_entropy(x, torch.tensor([3, 0, 0])),
    lambda x: F.cross_entropy(x, torch.rand(3, 4)),
    lambda x: F.nll_loss(x, torch.tensor([3, 0, 0])),
    lambda x: F.mse_loss(x, x * x) + F.l1_loss(x, x * x) + F.huber_loss(x, x * x),
    lambda x: F.binary_cross_entropy(x.sigmoid(), torch.rand(3, 4)),
    lambda x: F.binary_cross_entropy_with_logits(x, torch.rand(3, 4)),
    lambda x: F.dropout(nn.BatchNorm1d(4, affine=False)(x)),
]
WILD = [math.nan, math.inf, -math.inf, 0.0, 1e-20, -1e-3, 30.0, -30.0, 88.0, -95.0, 1e20, 2.0]


def through(functions, values):
    def program(make_step):
        leaves = [torch.tensor(values).view(3, 4).clone().requires_grad_() for _ in functions]
        outputs = []

        def loss_fn():
            outputs.extend(function(x) for function, x in zip(functions, leaves, strict=True))
            return sum((out * torch.rand(out.shape)).sum() for out in outputs)

        make_step(loss_fn, torch.optim.SGD(leaves, lr=0.0))()
        return outputs, [x.grad for x in leaves]

    return program


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("functions", [ELEMENTWISE, ARRANGING, LOSSES], ids=["a", "b", "c"])
def test_values_and_gradients_agree(functions, backend):
    assert_agree(through(functions, torch.randn(12).tolist()), backend, tolerance=2e-5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_nan_and_inf_behave_as_in_eager_mode(backend):
    assert_agree(through(ELEMENTWISE, WILD), backend, tolerance=2e-5)
    assert_agree(through([*ARRANGING[:2], *ARRANGING[9:12], *LOSSES[:3]], WILD), backend)


@needs_numba
@pytest.mark.parametrize("sizes", [(70, 330, 61), (1, 3000, 200), (5, 40_000, 7), (700, 3, 500)])
def test_products_taken_in_tiles_agree(sizes):
    rows, inner, columns = sizes

    def program(make_step):
        a, b = torch.randn(rows, inner + 2), torch.randn(columns, inner) / inner**0.5
        a, b, mix = a.requires_grad_(), b.requires_grad_(), torch.rand(rows, columns) / rows
        outputs = []

        def loss_fn():
            outputs.append(a[:, 1:-1] @ b.T)
            return (outputs[0] * mix).sum()

        make_step(loss_fn, torch.optim.SGD([a, b], lr=0.1))()
        return outputs, a.grad, b.grad

    assert_agree(program, "numba")


@needs_numba
def test_a_loop_does_not_overwrite_what_it_reads_through_a_view():
    def program(make_step):
        w, outputs = torch.randn(5, 5, requires_grad=True), []

        def loss_fn():
            square, row = w @ w, w.T @ w
            outputs.extend([(square + square.T) @ w, (row - row[0]) @ w])
            return outputs[0].sum() + outputs[1].sum()

        make_step(loss_fn, torch.optim.SGD([w], lr=0.1))()
        return outputs, w.grad

    assert_agree(program, "numba")


def test_the_cases_reach_every_kernel(monkeypatch):
    traced, trace = set(), KernelCall.trace
    monkeypatch.setattr(
        KernelCall, "trace", lambda *a: traced.add(a[0].kernel.__name__) or trace(*a)
    )
    assert_agree(through([*ELEMENTWISE, *ARRANGING, *LOSSES], [0.5] * 12), "numpy")
    ours = {name for name, kernel in KERNELS.items() if "tinygrad_mlp" in kernel.__module__}
    assert ours <= traced


def assert_accurate_natively(names, x):
    """Each named function, compiled for float32, is close to NumPy's in float64."""
    outputs = []

    def loss_fn():
        outputs.extend(getattr(x, name)() for name in names)
        return x.sum()

    with np.errstate(all="ignore"):
        expected = [getattr(np, name)(x.double().numpy()) for name in names]
    torch.compile_step(loss_fn, torch.optim.SGD([x.requires_grad_()], lr=0.0), backend="numba")()
    np.testing.assert_allclose([output.numpy() for output in outputs], expected, 5e-7)


@needs_numba
def test_native_float32_functions_are_accurate():
    x = torch.cat([torch.linspace(-87, 88, 5001), torch.linspace(-1, 1, 5001) ** 5])
    assert_accurate_natively(["exp", "expm1", "tanh"], x)


@needs_numba
def test_native_float32_logarithms_are_accurate():
    sizes = np.concatenate([np.geomspace(1e-45, 3.4e38, 9001), np.linspace(0, 2, 4001), [np.inf]])
    x = torch.tensor([*sizes, *-sizes, np.nan], dtype=torch.float32)
    assert_accurate_natively(["log", "log1p"], x)
