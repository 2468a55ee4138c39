"""Exported models give the same in onnxruntime for any batch size, or are refused by name."""

import io
import math

import numpy as np
import pytest
from compiled_twins import assert_same

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import nn
from tinygrad_mlp.func import trees
from tinygrad_mlp.kernels.primitives import PRIMITIVES
from tinygrad_mlp.onnx import OnnxExporterError, export
from tinygrad_mlp.onnx.rewrites import REFUSED, REWRITES

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


class Net(nn.Module):
    """Any function of the inputs, with weights to use."""

    def __init__(self, function):
        self.function, self.fc, self.token = (
            function,
            nn.Linear(4, 4),
            nn.Parameter(torch.randn(1, 4)),
        )

    def forward(self, *inputs, **options):
        return self.function(self, *inputs, **options)


def exported(model, example, **options):
    file = io.BytesIO()
    export(model, example, file, **options)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(file.getvalue(), settings, ["CPUExecutionProvider"])


def assert_runs_alike(session, model, *inputs, tolerance=1e-4):
    feed = {port.name: x.numpy() for port, x in zip(session.get_inputs(), inputs, strict=True)}
    expected = trees.leaves(model.eval()(*[x.clone() for x in inputs]))
    assert_same(session.run(None, feed), expected, tolerance)


def check(model, make=lambda n: torch.randn(n, 4), example=1, sizes=(1, 3, 40), **options):
    session = exported(model, make(example), **options)
    for n in sizes:
        assert_runs_alike(session, model, make(n))


def test_every_primitive_is_written_rewritten_or_refused():
    from tinygrad_mlp.onnx.graph import OPERATORS

    assert {f: sum(f in table for table in (OPERATORS, REWRITES, REFUSED)) for f in PRIMITIVES} == (
        dict.fromkeys(PRIMITIVES, 1)
    )


ARGUMENTS = {
    **dict.fromkeys(("BatchNorm1d", "LayerNorm", "RMSNorm", "PReLU", "LazyLinear"), (4,)),
    **dict.fromkeys(("Softmax", "LogSoftmax"), (-1,)),
    "Linear": (4, 3),
    "Unflatten": (1, (2, 2)),
    "Threshold": (0.1, 2.0),
}
NO_LAYERS = (
    "Loss",
    "Module",
    "Parameter",
    "Sequential",
    "Embedding",
    "Buffer",
    "Cosine",
    "Pairwise",
)
LAYERS = [n for n in nn.__all__ if n[0].isupper() and not any(word in n for word in NO_LAYERS)]


@pytest.mark.parametrize("middle", [(), (4,)], ids=["rows", "grids"])
@pytest.mark.parametrize("name", LAYERS)
def test_every_layer(name, middle):
    model = nn.Sequential(nn.Linear(4, 4), getattr(nn, name)(*ARGUMENTS.get(name, ())))
    model(torch.randn(8, *middle, 4) + 1)  # running statistics, and lazy weights
    if hasattr(model[1], "inplace"):
        model[1].inplace = True
    check(model, lambda n: 5 * torch.randn(n, *middle, 4))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16])
def test_other_floats(dtype):
    layers = [nn.GELU(), nn.ELU(), nn.Softplus(), nn.SiLU(), nn.Tanh(), nn.ReLU(), nn.LayerNorm(4)]
    model = nn.Sequential(nn.Linear(4, 4), *layers, nn.LogSoftmax(1)).to(dtype)
    x = torch.randn(5, 4).to(dtype)
    tolerance = 1e-5 if dtype is torch.float64 else 5e-2
    assert_runs_alike(exported(model, x[:2]), model, x, tolerance=tolerance)


def test_embeddings():
    model = nn.Sequential(nn.Embedding(7, 4, padding_idx=0), nn.Flatten(), nn.Linear(12, 2))
    check(model, lambda n: torch.randint(7, (n, 3)), example=3)
    check(Net(lambda m, x: m.fc(F.one_hot(x, 4).float())), lambda n: torch.randint(4, (n,)))


def filled_in(m, x):
    out = torch.zeros(len(x), 6)
    out[:, :4] = m.fc(x)
    out[:, [5, 0]] += x[:, 1:3]
    out[out > 0.5] = 7
    return out


def force(m, x):
    with torch.enable_grad():
        x = x.requires_grad_()
        return torch.autograd.grad(m.fc(x[:, [0, 0, 1, 2]]).tanh().sum(), x)


UNARY = """exp expm1 log log1p log2 log10 sqrt rsqrt abs sign round floor ceil trunc sin cos tan
asin acos atan sinh cosh tanh atanh sigmoid erf isnan isinf isfinite neg logit nan_to_num""".split()  # noqa: SIM905
CODE = {
    "residual": lambda m, x: x + m.fc(F.gelu(m.fc(x), approximate="tanh")),
    "view": lambda m, x: m.fc(x.view(x.size(0), 2, 2).mT.reshape(len(x), -1)).view(-1, 2),
    "batch statistics": lambda m, x: (x - x.mean(0), x.mean(), x.sum(0) / len(x), x.std()),
    "formulas": lambda m, x: (x * (1 / len(x)), x / -math.sqrt(len(x) + 1), x[len(x) - 1]),
    "pairs": lambda m, x: ((x @ x.T).softmax(1) @ x, (x[:, None] - x).abs().mean(), x[:20]),
    "made to size": lambda m, x: (
        torch.cat([x, torch.ones(len(x), 1), m.fc(m.token.expand(len(x), -1))], 1),
        torch.zeros_like(x) + torch.arange(len(x))[:, None] + torch.arange(len(x)).float()[:, None],
        x.repeat(2, 1),
        m.token,
    ),
    "unary": lambda m, x: [getattr(x, name)() for name in UNARY],
    "small": lambda m, x: ((x * 1e-9).expm1() * 1e9, (x * 1e-9).log1p() * 1e9),
    "binary": lambda m, x: (
        *(x % 0.7, x // -0.3, 2**x, x**3, x.atan2(x.flip(1)), x.clamp(-0.5, 1)),
        *(x.minimum(m.token), x.logaddexp(m.token), x.where((x >= 0) ^ (x <= 1) | (x != 2), 3)),
    ),
    "integers": lambda m, x: ((k := (x * 9).long()) % -4, k // 3, k & 5, k.byte() + 1, k.max(1)),
    "masks": lambda m, x: ((b := x > 0).any(1), b.all(0), b.sum(), b.where(x < 1, ~b), b.mT, b[0]),
    "reductions": lambda m, x: (
        *(x.max(1), x.amin(0), x.argmin(), x.logsumexp(1), x.norm(dim=1), x.var(1), x.cumsum(1)),
        *(x.prod(1), x.cumprod(1), x.median(1)),
    ),
    "order": lambda m, x: (x.sort(1), x.topk(2), x.argsort(0, descending=True)),
    "order of NaN": lambda m, x: (x.log().sort(1), x.log().max(1), x.log().argmin(1)),
    "printing": lambda m, x: print(x) or x,
    "slices": lambda m, x: (
        x[:, 1],
        x[..., None, ::2],
        x[-1, None, 1:-1],
        x.chunk(2, 1),
        x.flip(0),
    ),
    "indices": lambda m, x: (
        *(x[:, [3, -1, 0]], x[torch.arange(len(x)), x.argmax(1)], m.fc.weight[x.argmax(1)]),
        *(x[:, torch.tensor([True, False, True, True])], x.view(-1, 2, 2)[:, [0, 1], [1, 1]]),
        x.view(-1, 2, 1, 2)[:, [[0], [1]], :, [1, 0]],
    ),
    "arranging": lambda m, x: (
        *(torch.stack([x, x.roll(1, 1)], -1), x.diag_embed(), (x[:, None] * x[..., None]).tril()),
        *(torch.einsum("bi,ij->bj", x, m.fc.weight), x.scatter(1, x.argmax(1, True), 2.0)),
    ),
    "in place": lambda m, x: m.fc(x.div_(3)).relu_().add_(x),
    "filled in": filled_in,
    "gradient": force,
    "nested": lambda m, x: {"a": x, "b": [m.fc(x).detach(), x.data]},
    "distribution": lambda m, x: torch.distributions.Normal(m.fc(x), x.exp()).log_prob(x),
}


@pytest.mark.parametrize("example", [1, 4])
@pytest.mark.parametrize("name", CODE)
def test_tensor_code(name, example):
    check(Net(CODE[name]), example=example)


def test_squeeze_keeps_the_batch_axis_of_one_row():
    session = exported(Net(lambda m, x: x[:, :1].squeeze()), torch.ones(1, 4))
    shapes = [session.run(None, {"input": np.ones((n, 4), "f")})[0].shape for n in (1, 3)]
    assert shapes == [(1,), (3,)]


@pytest.mark.parametrize("opset", [9, 11, 12, 13, 17, 20, 23])
def test_pytorchs_usual_call(opset, tmp_path):
    model = nn.Sequential(
        nn.Flatten(),
        nn.Linear(4, 11),
        nn.BatchNorm1d(11),
        nn.ReLU(),
        nn.Linear(11, 3),
        nn.Softmax(1),
    )
    torch.onnx.export(
        model, torch.randn(1, 2, 2, requires_grad=True), path := tmp_path / "model.onnx",
        export_params=True, opset_version=opset, do_constant_folding=True, input_names=["x"],
        output_names=["y"], dynamic_axes={"x": {0: "n"}, "y": {0: "n"}},
    )  # fmt: skip
    session, file = onnxruntime.InferenceSession(path), onnx.load(path)
    ports = [(x.name, x.shape) for x in (*session.get_inputs(), *session.get_outputs())]
    assert ports == [("x", ["n", 2, 2]), ("y", ["n", 3])]
    assert file.opset_import[0].version == opset
    assert {"1.weight.T", "1.bias"} <= {x.name for x in file.graph.initializer}
    assert_runs_alike(session, model, torch.randn(6, 2, 2))


def test_several_inputs():
    model = Net(lambda m, x, t, scale, k=1: (m.fc(x) + t[:, None]) * scale * k)
    session = exported(model, (torch.randn(2, 4), torch.randn(2), torch.randn(4)), kwargs={"k": 1})
    assert_runs_alike(session, model, torch.randn(5, 4), torch.randn(5), torch.randn(4))


def test_dynamic_axes_can_move_or_fix_the_batch():
    check(Net(lambda m, x: m.fc(x.T)), lambda n: torch.randn(4, n), dynamic_axes={"input": [1]})
    check(nn.Linear(4, 2), lambda n: torch.randn(4), dynamic_axes={"input": []})


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_and_the_random_stream_are_left_as_they_were(fails):
    def forward(m, x):
        m.calls += 1
        m.last = y = m.drop(m.norm(x))
        m.mean += y.mean(0).detach()
        m.log.append(y)
        return y * y.sum().item() if fails else y

    model, x = Net(forward), torch.randn(3, 4)
    model.norm, model.drop, model.log = nn.BatchNorm1d(4), nn.Dropout().eval(), []
    model.register_buffer("calls", torch.zeros(1))
    model.register_buffer("mean", torch.zeros(4))
    before = {name: value.clone() for name, value in model.state_dict().items()}
    stream = torch.get_rng_state()
    if fails:
        with pytest.raises(OnnxExporterError):
            exported(model, x)
    else:
        assert_same(exported(model, x).run(None, {"input": x.numpy()}), [x])
    assert [part.training for part in model.modules()] == [True, True, True, False]
    assert_same(model.state_dict(), before, 0)
    assert stream.equal(torch.get_rng_state()) and model.log == [] and not hasattr(model, "last")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda m, x: x if x.sum() > 0 else -x,
            r"test_export.py, line \d+: .*x.sum\(\) > 0.*values",
        ),
        (lambda m, x: torch.from_numpy(x.numpy() * 2), "values"),
        (lambda m, x: torch.tensor(x.tolist()), "values"),
        (lambda m, x: x[x > 0], "mask"),
        (lambda m, x: x.lgamma(), r"test_export.py, line \d+.*lgamma"),
        (lambda m, x: x.diag_embed().add(torch.eye(4) * 9).det(), "det"),
        (lambda m, x: x + torch.randn_like(x), "random"),
        (lambda m, x: F.dropout(x), "random"),
        (lambda m, x: x + torch.randn(4, generator=OWN), "batch"),
        (lambda m, x: m.fc(x.view(2, 4)), "batch size"),
        (lambda m, x: torch.stack([m.fc(row) for row in x]), "batch size"),
        (lambda m, x: x[: len(x) // 2], "batch size"),
        (lambda m, x: x * math.log(len(x)), "batch size"),
        (lambda m, x: x + torch.linspace(0, 1, len(x))[:, None], "batch size"),
        (lambda m, x: x if len(x) == 1 else x + 1, "batch of 1"),
        (lambda m, x: x if len(x) < 100 else x + 1, "batch of 257"),
        (lambda m, x: x if len(x) < 10_000 else x + 1, "batch of 20011"),
        (lambda m, x: (x, len(x)), "must return tensors"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(function, message, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(b"older")
    with pytest.raises(OnnxExporterError, match=message):
        export(Net(function), torch.randn(2, 4), path)
    assert [*tmp_path.iterdir()] == [path] and path.read_bytes() == b"older"


OWN = torch.Generator()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"export_params": False}, "always has the weights"),
        ({"opset_version": 7}, "from 9"),
        ({"opset_version": 11}, "opset 11.*BitwiseAnd"),
        ({"input_names": ["a", "b"]}, "up to 1"),
        ({"input_names": ["a"], "output_names": ["a"]}, "of its own"),
        ({"dynamic_axes": {"typo": [0]}}, "typo"),
        ({"dynamic_axes": {"input": {0: "batch", 1: "width"}}}, "Only the batch"),
    ],
)
def test_arguments_that_cannot_be_honoured(options, message):
    with pytest.raises((ValueError, OnnxExporterError), match=message):
        exported(Net(lambda m, x: x.long() & 3), torch.ones(2, 4), **options)


def test_batch_statistics_with_an_example_of_zeros():
    model = nn.Sequential(
        nn.Linear(4, 64), nn.BatchNorm1d(64, track_running_stats=False), nn.ReLU()
    )
    check(
        Net(lambda m, x: (x - x.mean(0)) / x.std(0)),
        lambda n: torch.randn(n, 4) * (n > 1),
        sizes=[9],
    )
    assert_runs_alike(exported(model, torch.zeros(2, 4)), model, torch.randn(9, 4), tolerance=1e-3)


def test_a_lazy_layer_without_weights_is_refused_and_still_works():
    model, x = nn.LazyLinear(3), torch.ones(2, 4)
    with pytest.raises(RuntimeError):
        exported(model, x)
    assert model(x).shape == (2, 3)
