"""Every reduction, norm and loss is as accurate as PyTorch's, at any length, offset and scale.

Both libraries get the same rounded numbers, and both are measured against float64.
"""

import itertools

import numpy as np
import pytest
from compiled_twins import BACKENDS

import tinygrad_mlp
from tinygrad_mlp.compiler import step as compiling

torch = pytest.importorskip("torch")

ROUNDINGS = 24  # an error of so many times the dtype's eps always passes,
MARGIN = 4  # and so does one of so many times PyTorch's


def labels(t, x):
    return t.arange(len(x)) % x.shape[1]


def chances(t, x):
    return (t.arange(x.numel()) % 8 / 8).to(x.dtype).reshape(x.shape)


def weights(t, x):
    return chances(t, x) + 0.5


def running(t, x):
    mean, variance = x.new_zeros(3), x.new_ones(3)
    t.nn.functional.batch_norm(x, mean, variance, training=True, momentum=1.0)
    return mean, variance


# Each takes the library, its nn.functional, and x of shape (length, 3).
REDUCTIONS = {
    "sum": lambda t, F, x: x.sum(0),
    "sum of all": lambda t, F, x: x.sum(),
    "mean": lambda t, F, x: x.mean(0),
    "mean of all": lambda t, F, x: x.mean(),
    "mean of outer dims": lambda t, F, x: x.reshape(-1, 3, 2).mean((0, 2)),
    "var": lambda t, F, x: x.var(0),
    "var of all": lambda t, F, x: x.var(correction=0),
    "std": lambda t, F, x: x.std(0),
    "cumsum": lambda t, F, x: x.cumsum(0),
    "logsumexp": lambda t, F, x: x.logsumexp(0),
    "softmax": lambda t, F, x: x.softmax(0),
    "log_softmax": lambda t, F, x: x.log_softmax(0),
    "broadcast": lambda t, F, x: x[0] + x.detach(),
    "expand": lambda t, F, x: x[:1].expand(len(x), 3),
    "bias": lambda t, F, x: F.linear(x.detach(), t.eye(3).to(x.dtype), x[0]),
    "bias of a sum": lambda t, F, x: F.linear(x.detach(), t.eye(3).to(x.dtype), x[0]).sum() / 10,
    "embedding": lambda t, F, x: F.embedding(t.arange(len(x)) % 2, x),
    "dot": lambda t, F, x: x[:, 0] @ weights(t, x)[:, 0],
}
NORMS = {
    "norm": lambda t, F, x: x.norm(dim=0),
    "norm of all": lambda t, F, x: x.norm(),
    "norm 1": lambda t, F, x: x.norm(1, 0),
    "norm 3": lambda t, F, x: x.norm(3, 0),
    "layer norm": lambda t, F, x: F.layer_norm(x.T, [len(x)]).T,
    "layer norm's weight": lambda t, F, x: F.layer_norm(chances(t, x), [3], x[0], x[1]),
    "batch norm": lambda t, F, x: F.batch_norm(x, None, None, training=True),
    "running mean": lambda t, F, x: running(t, x)[0] + 0 * x[0],
    "running variance": lambda t, F, x: running(t, x)[1] + 0 * x[0],
}
LOSSES = {
    "mse": lambda t, F, x: F.mse_loss(x, chances(t, x)),
    "l1": lambda t, F, x: F.l1_loss(x, chances(t, x)),
    "huber": lambda t, F, x: F.huber_loss(x, chances(t, x)),
    "smooth l1": lambda t, F, x: F.smooth_l1_loss(x, chances(t, x), beta=0.5),
    "cross-entropy": lambda t, F, x: F.cross_entropy(x, labels(t, x)),
    "many classes": lambda t, F, x: F.cross_entropy(x.T, labels(t, x.T)),
    "many chances": lambda t, F, x: F.cross_entropy(x.T, chances(t, x.T) / 1024),
    "chances": lambda t, F, x: F.cross_entropy(x, chances(t, x)),
    "chances, 3-d": lambda t, F, x: F.cross_entropy(x.T[None], chances(t, x.T[None])),
    "smoothed": lambda t, F, x: F.cross_entropy(x, labels(t, x), label_smoothing=0.125),
    "weighted": lambda t, F, x: F.cross_entropy(x, labels(t, x), weights(t, x)[0], ignore_index=1),
    "nll": lambda t, F, x: F.nll_loss(x, labels(t, x)),
    "bce": lambda t, F, x: F.binary_cross_entropy(x.clamp(0.125, 0.875), chances(t, x)),
    "logits": lambda t, F, x: F.binary_cross_entropy_with_logits(x, chances(t, x)),
    "logits, weighted": lambda t, F, x: F.binary_cross_entropy_with_logits(
        x, chances(t, x), weights(t, x), pos_weight=weights(t, x)[0]
    ),
}
FUNCTIONS = REDUCTIONS | NORMS | LOSSES
LAYOUTS = {
    "by rows": np.ascontiguousarray,
    "by columns": np.asfortranarray,
    "with gaps": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
}
SPREADS = {  # offset and scale
    "float32": [(0, 1), (0.1, 0), (1e3, 1), (1e6, 1), (-1e4, 30), (0, 1e-12), (0, 1e12)],
    "float16": [(0, 1), (0.1, 0), (200, 1), (0, 1e-3), (0, 100)],
}


def sample(length, offset, scale, dtype):
    return (offset + scale * np.random.default_rng(length).normal(size=(length, 3))).astype(dtype)


def seed_for(t, y):
    """A gradient to start from, which is the same in every dtype and has a mean to add up."""
    seed = np.float16(0.1 * (np.arange(y.numel()) % 7 + 1)).astype(float)
    return t.from_numpy(seed.reshape(tuple(y.shape))).to(y.dtype)


def measured(t, name, array):
    x = t.from_numpy(array).requires_grad_()
    y = FUNCTIONS[name](t, t.nn.functional, x)
    assert y.dtype == x.dtype
    y.backward(seed_for(t, y))
    return y.detach().numpy(), x.grad.numpy()


def faults(name, array, results):
    """A line for each value and gradient that is less accurate than it should be."""
    exact, peer = measured(torch, name, array.astype(float)), measured(torch, name, array)
    limits = np.finfo(array.dtype)
    for case, found in results.items():
        for what, *both, true in zip(("value", "gradient"), found, peer, exact, strict=True):
            size = max(np.abs(true).max(), float(limits.smallest_normal))
            ours, theirs = (np.abs(x - true).max() / size / float(limits.eps) for x in both)
            if np.isfinite(theirs) and not ours <= max(ROUNDINGS, MARGIN * theirs):
                yield f"{name}, {what}, {case}: {ours:.3g} eps, where PyTorch has {theirs:.3g}"


@pytest.mark.parametrize("dtype", SPREADS)
@pytest.mark.parametrize(
    "lengths", [(2, 130, 1000), pytest.param([40_002], marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_eager(name, lengths, dtype):
    found = []
    for length, spread in itertools.product(lengths, SPREADS[dtype]):
        array = sample(length, *spread, dtype)
        results = {
            (length, spread, layout): measured(tinygrad_mlp, name, arrange(array))
            for layout, arrange in LAYOUTS.items()
        }
        found += faults(name, array, results)
    assert not found, "\n".join(found)


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("length", "dtype"), [(250, "float32"), (20_002, "float32"), (20_002, "float16")]
)
@pytest.mark.parametrize("names", [REDUCTIONS, NORMS, LOSSES], ids=["sums", "norms", "losses"])
def test_compiled(names, length, dtype, backend, monkeypatch):
    monkeypatch.setattr(compiling, "CALLS_UNTIL_NATIVE", 0)
    t, found, values = tinygrad_mlp, [], {}
    inputs = {name: t.from_numpy(sample(length, 0, 1, dtype)).requires_grad_() for name in names}

    def loss():
        for name, x in inputs.items():
            values[name] = FUNCTIONS[name](t, t.nn.functional, x).clone()
        return sum((y * seed_for(t, y)).sum() for y in values.values())

    step = t.compile_step(loss, t.optim.SGD(inputs.values(), lr=0), backend=backend)
    for spread in SPREADS[dtype]:
        array = sample(length, *spread, dtype)
        for x in inputs.values():
            x.detach().copy_(t.from_numpy(array))
        step()
        assert step.ran_as == (backend if dtype == "float32" else "numpy")
        for name, x in inputs.items():
            found += faults(name, array, {spread: (values[name].detach().numpy(), x.grad.numpy())})
    assert not found, "\n".join(found)


@pytest.mark.parametrize("how", ["eager", *BACKENDS])
@pytest.mark.parametrize(
    ("algorithm", "options"),
    [("Adam", {}), ("Adam", {"eps": 1e-30}), ("AdamW", {"amsgrad": True}), ("RMSprop", {})],
)
def test_tiny_gradients_give_pytorchs_steps(algorithm, options, how):
    sizes = np.float32([1, 1e-8, 1e-15, 1e-18, 1e-19, 1e-20, 1e-25, 1e-36])

    def trained(t, compiled):
        w, slope = t.zeros(len(sizes), requires_grad=True), t.from_numpy(sizes.copy())
        optimizer = getattr(t.optim, algorithm)([w], lr=0.01, **options)
        step = compiled and t.compile_step(lambda: (w * slope).sum(), optimizer, backend=how)
        for count in range(200):
            if count == 150:
                slope.zero_()  # the means now decay towards the subnormal numbers
            if compiled:
                step()
            else:
                w.grad = slope.clone()
                optimizer.step()
        return w.detach().numpy()

    np.testing.assert_allclose(trained(tinygrad_mlp, how != "eager"), trained(torch, False), 1e-3)
