"""The function transforms give torch.func's results on every layer and loss, and on odd inputs."""

import numpy as np
import pytest

import tinygrad_mlp

pytorch = pytest.importorskip("torch")

# `t` is the library. Each is a layer for inputs of shape (5, 4).
LAYERS = [
    *[f"nn.{name}()" for name in ("ReLU", "Sigmoid", "Tanh", "LeakyReLU", "PReLU", "ELU", "GELU")],
    *[f"nn.{name}()" for name in ("SiLU", "Softplus", "LogSigmoid", "Identity", "Flatten")],
    *[f"nn.{name}()" for name in ("CELU", "SELU", "Mish", "Hardtanh", "ReLU6", "Softsign")],
    *("nn.ReLU(inplace=True)", "nn.ELU(inplace=True)", "nn.GELU('tanh')", "nn.PReLU(4)"),
    *("nn.Softmax(1)", "nn.LogSoftmax(-1)", "nn.LayerNorm(4)", "nn.Linear(4, 4, bias=False)"),
    *("nn.BatchNorm1d(4).eval()", "nn.BatchNorm1d(4, track_running_stats=False)"),
    *("nn.Dropout().eval()", "nn.RMSNorm(4)", "nn.LayerNorm([5, 4], elementwise_affine=False)"),
]
LOSSES = [
    "F.cross_entropy(out, y)",
    "F.cross_entropy(out, y, t.arange(1.0, 5).double(), ignore_index=1, label_smoothing=0.1)",
    "F.cross_entropy(out, y, label_smoothing=0.1)",
    "F.cross_entropy(out, x.softmax(1))",
    "F.nll_loss(out.log_softmax(1), y, reduction='sum')",
    *[f"F.{name}_loss(out, x)" for name in ("mse", "l1", "huber", "smooth_l1")],
    "F.binary_cross_entropy(out.sigmoid(), x.sigmoid())",
    "F.binary_cross_entropy_with_logits(out, x.sigmoid(), pos_weight=x[0].exp())",
    "(F.embedding(y, out) * x).square().sum()",
    "(out.std(0).sum() + out.norm() + out.max(1).values.sum() + out.logsumexp(1).mean())",
    "out.gather(1, y[:, None]).cumsum(0).square().sum() + out.sort(1).values[:, 1].sum()",
]
ON_MODELS = [
    "vmap(grad(loss), (None, 0, 0))(params, xs, ys)",
    "vmap(grad_and_value(loss), (0, None, None))(many, xs[0], ys[0])",
    "jvp(lambda p: loss(p, xs[0], ys[0]), (params,), (params,))",
    "jacfwd(loss, 1)(params, xs[0], ys[0])",
    "jacrev(grad(loss))(params, xs[0], ys[0])['0.bias']",
    "hessian(lambda b: loss({**params, '0.bias': b}, xs[0], ys[0]))(params['0.bias'])",
]
ODD = """
vmap(t.sin)(x[:, :0]); vmap(t.sum)(x[:, :0]); vmap(t.sin)(v); vmap(lambda a: a.sum(0))(v)
vmap(lambda a: a.softmax(0))(v); vmap(lambda a: a.max(0))(v); vmap(lambda a: a[None].T)(v)
vmap(lambda a: a.argmax())(x); vmap(lambda i: x[i])(n); vmap(lambda a, i: a[i])(x, n)
vmap(lambda i: i * 2 + 1)(n); vmap(lambda i: i / 2)(n); vmap(lambda i: F.one_hot(i, 4))(n)
vmap(lambda a: x)(x); vmap(lambda a: (a, a))(x); vmap(lambda a: a, 1, -1)(x); vmap(t.dot)(x, x)
vmap(vmap(t.mul, (0, None)), (None, 0))(v, v); vmap(lambda a: a > 0)(x); vmap(t.zeros_like)(x)
vmap(lambda a: t.cat([a, v]))(x); vmap(lambda a: t.stack([a, v], 1))(x)
vmap(lambda a: a.topk(2))(x); vmap(lambda a: a.clone().mul_(2).add_(v))(x)
vmap(lambda a: a.float().sum())(x); vmap(lambda a: a.masked_fill(a > 0, 1.0))(x)
vmap(lambda a: a.new_ones(2) * a[0])(x); vmap(lambda a: a.to(t.float16).mean())(x)
vmap(lambda a: a.flip(0).repeat(2))(x); vmap(lambda a: a.expand(2, 4).contiguous().view(-1))(x)
vmap(lambda a: a.split(3))(x); vmap(t.sin, chunk_size=2)(x); vmap(lambda a, k=1: a * k)(x, k=v)
vmap(lambda a: a.var())(x); vmap(lambda a: assigned(a.clone(), 0, a[1]))(x)
vmap(lambda a: assigned(t.zeros_like(a), 0, a[1]))(x); vmap(lambda a: a.mul_(2))(y := x.clone()), y
vmap(lambda a: assigned(a, 0, 1.0))(y := x.clone()), y; grad(t.sin)(s); grad(t.sum)(x[:0])
grad(lambda a: a)(s); grad(grad(grad(t.tanh)))(s); grad(grad(lambda a: 2 * a))(s)
grad(lambda a, i: a[i].sum())(v, n); grad(lambda a: a.detach() * a)(s)
grad(lambda a: (a * 1).mul_(a).sum())(v)
grad(lambda a: assigned(t.zeros(3).double(), 1, a[0] ** 2).sum())(v)
grad(lambda a: a * a.item())(s); grad(lambda a: a * a if a > 0 else -a)(s)
grad(lambda a: a[a > 0].sum())(v); grad(lambda a: (a.sum(), a.argmax()), has_aux=True)(v)
grad(lambda a, b: a * b, (0, 1))(s, s); grad(lambda a: t.no_grad()(t.sin)(a) * a)(s)
t.no_grad()(grad(t.sin))(s); t.no_grad()(hessian(t.sin))(s); t.no_grad()(grad(grad(t.sin)))(s)
t.no_grad()(jacrev(jacrev(t.sin)))(v); t.no_grad()(vmap(grad(t.sin)))(v); jvp(t.sin, (s,), (s,))
jvp(t.sum, (x[:0],), (x[:0],)); jvp(lambda a: a, (v,), (v * 2,))
jvp(lambda a: a.max(0).values, (x,), (x,)); jvp(lambda a: (a * 1).mul_(a), (v,), (v,))
jvp(lambda a: assigned(t.zeros(3).double(), 1, a[0] ** 2), (v,), (v,))
jvp(lambda a: a.detach() * a, (v,), (v,)); jvp(lambda a: t.no_grad()(t.sin)(a), (v,), (v,))
jvp(lambda a: a.float() * 2, (v,), (v,)); jvp(lambda a: a[a > 0], (v,), (v,))
jvp(lambda a: a * a if a > 0 else -a, (s,), (s,)); jvp(lambda a: v, (v,), (v,))
jvp(lambda a: (a, a.sum()), (v,), (v,), has_aux=True); jvp(lambda a: a.sqrt(), (v.abs(),), (v,))
jvp(lambda a: t.cat([a, v]).clamp(0, 1), (v,), (v,)); jvp(lambda a: a.abs() ** a, (v,), (v,))
jacrev(t.sin)(s); jacfwd(t.sin)(s); hessian(t.sum)(v); hessian(t.sin)(v); jacrev(t.sum)(v[:0])
jacrev(lambda a: (a, a.sum()))(v); jacfwd(lambda a, b: a * b, (0, 1))(v, s)
jacrev(t.sin, chunk_size=3)(x); jacfwd(lambda a: a[a > 0])(v); jacrev(lambda a: a[a > 0])(v)
jacfwd(lambda a, i: a[i])(v, n); jacfwd(lambda a: assigned(t.zeros(3).double(), 1, a[0] ** 2))(v)
hessian(lambda a: (a * 1).mul_(a).sum())(v)
hessian(lambda a: assigned(t.zeros(3).double(), 1, a[0] ** 3).sum())(v)
hessian(lambda a: a.norm())(v); jacfwd(lambda a: a.float())(v); jacrev(lambda a: a.float())(v)
vjp(t.sin, v)[1](v); vjp(t.mul, v, s)[1](v)
grad(lambda a: t.autograd.grad(a.sin().sum(), a, create_graph=True)[0].sum())(v)
vmap(jacfwd(t.sin))(v); jacfwd(vmap(t.sin))(v); jacfwd(jacfwd(t.exp))(v); vmap(hessian(t.norm))(x)
"""


def assigned(x, key, value):
    x[key] = value
    return x


def names_for(t):
    rng = np.random.default_rng(0)
    xs, ys = t.tensor(rng.normal(size=(2, 5, 4))), t.tensor(rng.integers(4, size=(2, 5)))
    transforms = ("vmap", "grad", "grad_and_value", "jvp", "vjp", "jacrev", "jacfwd", "hessian")
    return {
        **{name: getattr(t.func, name) for name in transforms},
        **{"t": t, "nn": t.nn, "F": t.nn.functional, "assigned": assigned, "xs": xs, "ys": ys},
        **{"x": xs[0], "v": xs[1, 0], "s": xs[1, 1, 0], "n": ys[0]},
    }


def on_model(t, layer, loss):
    names = names_for(t)
    t.manual_seed(0)
    model = t.nn.Sequential(t.nn.Linear(4, 4), eval(layer, names)).double()
    params = {name: p.detach() for name, p in model.named_parameters()}
    names.update(params=params, many={name: t.stack([p, -p]) for name, p in params.items()})
    names["loss"] = lambda params, x, y: eval(
        loss, {**names, "out": t.func.functional_call(model, params, x), "x": x, "y": y}
    )
    return [eval(expression, names) for expression in ON_MODELS]


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        found, expected = ours.detach().numpy(), np.array(theirs.tolist()).reshape(theirs.shape)
        assert (found.shape, str(ours.dtype)) == (expected.shape, str(theirs.dtype))
        np.testing.assert_allclose(found * 1.0, expected * 1.0, 1e-6, 1e-7)


@pytest.mark.parametrize(
    ("layer", "loss"),
    [(layer, "(out * x).sin().sum()") for layer in LAYERS] + [(LAYERS[2], loss) for loss in LOSSES],
)
def test_layers_and_losses(layer, loss):
    assert_same(on_model(tinygrad_mlp, layer, loss), on_model(pytorch, layer, loss))


@pytest.mark.parametrize(
    "expression", [x for line in ODD.split("\n") for x in line.split("; ") if x]
)
def test_odd_inputs_and_functions(expression):
    expected = eval(expression, names_for(pytorch))
    assert_same(eval(expression, names_for(tinygrad_mlp)), expected)


@pytest.mark.parametrize("empty", ["[]", "()"])
@pytest.mark.parametrize(
    "call",
    [
        *[f"x.{name}(%s)" for name in ("flip", "sum", "mean", "amax", "amin", "all", "any", "var")],
        *[f"x.{name}(%s)" for name in ("std", "squeeze", "count_nonzero", "nansum", "tile")],
        *("x.norm(dim=%s)", "t.flip(x, %s)", "x.flip(dims=%s)", "s.permute(%s)", "s.flip(%s)"),
        *("x.movedim(%s, ())", "x.sum(%s, keepdim=True)", "t.linalg.vector_norm(x, dim=%s)"),
    ],
)
def test_an_empty_list_of_dims(call, empty):
    test_odd_inputs_and_functions("(x := x[None]), " + call % empty)
