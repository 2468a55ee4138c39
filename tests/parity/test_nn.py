"""Layers, losses and modules against PyTorch: each case is one function, run under both."""

import inspect
import warnings
from collections import OrderedDict

import numpy as np
import pytest

import tinygrad_mlp

torch = pytest.importorskip("torch")


def same(case, rtol=1e-9):
    """Run the case from one seed under each library. It returns a list of tensors and values."""
    results = []
    for T in (tinygrad_mlp, torch):
        T.manual_seed(7)
        results.append(list(case(T)))
    for got, want in zip(*results, strict=True):
        if isinstance(want, torch.Tensor):
            got, want = got.detach().numpy(), want.detach().numpy()
            np.testing.assert_allclose(got, want, rtol, rtol / 10, strict=True)
        else:
            assert got == want


def two_orders(T, y, inputs):
    """y, its gradients by both of the engine's routes, and the gradients of those."""
    total = (y * T.rand(y.shape, dtype=y.dtype) + 0.1 * y * y).sum()
    plain = T.autograd.grad(total, inputs, retain_graph=True)
    first = T.autograd.grad(total, inputs, create_graph=True)
    second = T.autograd.grad(sum((g * g).sum() for g in first), inputs, allow_unused=True)
    second = [T.zeros_like(x) if g is None else g for g, x in zip(second, inputs, strict=True)]
    return [y, *plain, *first, *second]


def floats(T, *shape):
    return (3 * T.randn(shape, dtype=T.float64)).requires_grad_()


LAYERS = [
    *[(name, ()) for name in ("Sigmoid", "Tanh", "ReLU", "LeakyReLU", "PReLU", "ELU", "GELU")],
    *[(name, ()) for name in ("SiLU", "Softplus", "Identity", "Flatten")],
    ("ReLU", (True,)),
    ("SiLU", (True,)),
    ("LeakyReLU", (0.3, True)),
    ("LeakyReLU", (2,)),
    ("PReLU", (4, 0.5)),
    ("ELU", (0.7, True)),
    ("GELU", ("tanh",)),
    ("Softplus", (2, 3)),
    ("Softmax", (1,)),
    ("Softmax", (0,)),
    ("LogSoftmax", (-1,)),
    ("Flatten", (0, 1)),
    ("Unflatten", (-1, (2, -1))),
    ("Dropout", (0.0,)),
    ("Linear", (4, 3)),
    ("Linear", (4, 20, False)),
    ("LazyLinear", (3,)),
    ("LazyLinear", (3, False)),
    ("BatchNorm1d", (4,)),
    ("BatchNorm1d", (4, 0.1, None)),
    ("BatchNorm1d", (4, 1e-3, 0.5, False)),
    ("BatchNorm1d", (4, 1e-3, 0.5, True, False)),
    ("LayerNorm", (4,)),
    ("LayerNorm", ([4], 0.1, False)),
    ("LayerNorm", (4, 0.1, True, False)),
]


@pytest.mark.parametrize("shape", [(5, 4), (3, 4, 4)])
@pytest.mark.parametrize(("name", "arguments"), LAYERS, ids=str)
def test_layer(name, arguments, shape):
    def case(T):
        layer = getattr(T.nn, name)(*arguments).double()
        yield repr(layer)
        for training in (True, True, False):
            x = floats(T, *shape)
            y = layer.train(training)(x * 1)
            yield from two_orders(T, y, [x, *layer.parameters()])
        yield from (repr(layer), list(layer.state_dict()), *layer.state_dict().values())
        if hasattr(layer, "reset_parameters"):
            layer.reset_parameters()
            yield from layer.state_dict().values()

    same(case)


@pytest.mark.parametrize("padding", [None, 0, -1])
@pytest.mark.parametrize("indices", [2, [4, 0, 0], [[1, 4], [4, 3]]])
def test_embedding(indices, padding):
    def case(T):
        layer = T.nn.Embedding(5, 4, padding, dtype=T.float64)
        frozen = T.nn.Embedding.from_pretrained(layer.weight.detach())
        y = layer(T.tensor(indices))
        return repr(layer), frozen.weight.requires_grad, *two_orders(T, y, [layer.weight])

    same(case)


def test_functions_without_a_layer():
    def case(T):
        F, x, w, b = T.nn.functional, floats(T, 2, 3, 4), floats(T, 3, 4), floats(T)
        yield from two_orders(T, F.logsigmoid(x), [x])
        yield from two_orders(T, F.layer_norm(x, (3, 4), w), [x, w])
        yield from two_orders(T, F.linear(x[0], w, b), [x, w, b])
        yield from two_orders(T, F.linear(x[0, 0], w), [x, w])
        yield from two_orders(T, F.linear(x, w[0]), [x, w])
        yield from (F.linear(x[:0], w), F.one_hot(T.tensor([[2], [0]])), F.one_hot(T.tensor(1), 4))
        with warnings.catch_warnings(action="ignore"):
            yield from [F.softmax(part) for part in (x, x[0], x[0, 0])]

    same(case)


REDUCTIONS = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])


@REDUCTIONS
@pytest.mark.parametrize("shape", [(4,), (6, 4), (3, 4, 2)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("NLLLoss", {}),
        ("NLLLoss", {"ignore_index": 1}),
        ("CrossEntropyLoss", {}),
        ("CrossEntropyLoss", {"ignore_index": 2, "label_smoothing": 0.25}),
        ("CrossEntropyLoss", {"label_smoothing": 0.25}),
    ],
    ids=str,
)
def test_classification_loss(name, options, weighted, shape, reduction):
    def case(T):
        weight = T.rand(4, dtype=T.float64) if weighted else None
        loss, x = getattr(T.nn, name)(weight, reduction=reduction, **options), floats(T, *shape)
        labels = T.randint(4, (shape[0], *shape[2:])) if len(shape) > 1 else T.tensor(3)
        yield from (repr(loss), list(loss.state_dict()), *two_orders(T, loss(x, labels), [x]))
        if "ignore_index" not in options and len(shape) > 1:
            labels[0] = -100
            yield from two_orders(T, loss(x, labels), [x])
            yield loss(x, labels * 0 - 100)
        if "ignore_index" not in options and name != "NLLLoss":
            soft = T.rand(shape, dtype=T.float64, requires_grad=True)
            yield from two_orders(T, loss(x, soft), [x, soft])

    same(case)


@REDUCTIONS
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, {}) for name in ("MSELoss", "L1Loss", "HuberLoss", "SmoothL1Loss")],
        ("HuberLoss", {"delta": 2.5}),
        ("SmoothL1Loss", {"beta": 2.5}),
        ("SmoothL1Loss", {"beta": 0}),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Using a target size")
def test_regression_loss(name, options, reduction):
    def case(T):
        loss = getattr(T.nn, name)(reduction=reduction, **options)
        for shape in ((5, 3), (1, 3), (3,), ()):
            x, target = floats(T, 5, 3), floats(T, *shape)
            yield from two_orders(T, loss(x, target), [x, target])

    same(case)


@REDUCTIONS
@pytest.mark.parametrize("name", ["mse_loss", "l1_loss", "huber_loss"])
def test_weighted_regression_loss(name, reduction):
    def case(T):
        x, target, weight = floats(T, 5, 3), floats(T, 5, 3), T.rand(5, 3, dtype=T.float64)
        y = getattr(T.nn.functional, name)(x, target, reduction=reduction, weight=weight)
        return two_orders(T, y, [x, target])

    same(case)


@REDUCTIONS
@pytest.mark.parametrize("shape", [None, (3,), (5, 1), ()])
def test_binary_loss(shape, reduction):
    def case(T):
        x, target = floats(T, 5, 3), T.rand(5, 3, dtype=T.float64)
        a, b = (None if shape is None else 3 * T.rand(shape, dtype=T.float64) for _ in "ab")
        loss = T.nn.BCEWithLogitsLoss(a, reduction=reduction, pos_weight=b)
        yield from (list(loss.state_dict()), *two_orders(T, loss(x, target), [x]))
        yield from two_orders(T, T.nn.BCELoss(a, reduction=reduction)(x.sigmoid(), target), [x])

    same(case, 1e-6)  # PyTorch adds 1e-12 under its second derivative of BCE


@pytest.mark.filterwarnings("ignore:size_average")
@pytest.mark.parametrize(
    "old", [{"size_average": False}, {"size_average": True}, {"reduce": False}], ids=str
)
def test_older_spellings_of_reduction(old):
    def case(T):
        F, p, labels = T.nn.functional, T.rand(4, 3), T.tensor([0, 2, 1, 1])
        for target, functions, modules in (
            (labels, "cross_entropy nll_loss", "CrossEntropyLoss NLLLoss"),
            (1 - p, "mse_loss l1_loss smooth_l1_loss", "MSELoss L1Loss SmoothL1Loss"),
            (1 - p, "binary_cross_entropy", "BCELoss"),
            (1 - p, "binary_cross_entropy_with_logits", "BCEWithLogitsLoss"),
        ):
            yield from [getattr(F, name)(p, target, **old) for name in functions.split()]
            yield from [getattr(T.nn, name)(**old)(p, target) for name in modules.split()]

    same(case, 1e-5)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *[(name, ()) for name in ("zeros_", "ones_", "uniform_", "normal_", "kaiming_uniform_")],
        ("constant_", (0.3,)),
        ("uniform_", (-2, 3)),
        ("normal_", (1, 0.1)),
        ("xavier_uniform_", (2,)),
        ("xavier_normal_", ()),
        ("kaiming_uniform_", (0.2, "fan_out")),
        ("kaiming_normal_", (0, "fan_in", "tanh")),
    ],
    ids=str,
)
def test_initialiser(name, arguments):
    def case(T):
        for shape in ((3, 2), (5, 7), (2, 3, 4)):
            yield getattr(T.nn.init, name)(T.nn.Parameter(T.empty(shape)), *arguments)
        yield [T.nn.init.calculate_gain(f) for f in ("relu", "leaky_relu", "selu", "sigmoid")]

    same(case, 1e-5)


@pytest.mark.parametrize("norm_type", [2, 1, 3.5, "inf", float("inf")])
@pytest.mark.parametrize("limit", [0.5, 1e3])
def test_clipping(limit, norm_type):
    def case(T):
        a, b, unused = floats(T, 3, 2), floats(T), floats(T, 2)
        (a * a * b).sum().backward()
        yield T.nn.utils.clip_grad_norm_([a, b, unused], limit, norm_type)
        yield from (a.grad.clone(), b.grad.clone(), unused.grad)
        T.nn.utils.clip_grad_value_(a, 0.05)
        yield a.grad

    same(case)


def test_names_order_and_repr_of_a_tangled_model():
    def case(T):
        nn = T.nn

        class Tangle(nn.Module):
            def __init__(self):
                super().__init__()
                self.late = self.late_weight = None
                self.first = nn.Linear(2, 2)
                self.register_buffer("kept", T.ones(1))
                self.register_buffer("scratch", T.ones(1), persistent=False)
                self.register_parameter("absent", None)
                self.scale = nn.Parameter(T.ones(2))
                self.again = self.first
                self.stack = nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 2), nn.Dropout()])
                self.stack[0].weight = self.first.weight
                self.table = nn.ModuleDict({"z": nn.BatchNorm1d(2), "a": nn.PReLU()})
                self.extras = nn.ParameterList([T.ones(2, 3), T.ones(1)])
                self.late = nn.Sequential(OrderedDict(one=nn.ReLU(), two=nn.LayerNorm(2)))
                self.late_weight = nn.Parameter(T.ones(1))
                self.kept = self.kept * 2

            def extra_repr(self):
                return "two\nlines"

        model, visited = Tangle(), []
        model.apply(lambda module: visited.append(type(module).__name__))
        yield from (repr(model), visited, list(model.state_dict(prefix="p.")))
        for kind in ("parameters", "buffers", "modules", "children"):
            yield [name for name, _ in getattr(model, f"named_{kind}")()]
        yield [name for name, _ in model.named_parameters("p", False)]
        yield from model.double().state_dict().values()
        state = model.state_dict()
        state["other"] = state.pop("kept")
        yield repr(model.load_state_dict(state, strict=False))
        yield from (repr(model.late[1:]), repr(model.stack[::-2]), repr(model.scale))

    same(case)


@pytest.mark.parametrize("kind", ["Sequential", "ModuleList"])
def test_editing_a_list_of_layers(kind):
    def case(T):
        layers = getattr(T.nn, kind)()
        layers.extend([T.nn.Linear(n, 1) for n in range(1, 6)])
        layers.insert(1, T.nn.Tanh())
        layers[-1] = T.nn.ReLU()
        del layers[2]
        yield repr(layers.pop(0))
        layers.append(T.nn.Sigmoid())
        layers += layers[:1]
        yield from (repr(layers), len(layers), list(layers.state_dict()), repr(layers + layers))

    same(case)


def public_callables():
    for path in ("nn", "nn.functional", "nn.init", "nn.utils", "optim", "optim.lr_scheduler"):
        yield from callables_in(path)
    yield from callables_in("utils.data")


def callables_in(path):
    ours, theirs = tinygrad_mlp, torch
    for part in path.split("."):
        ours, theirs = getattr(ours, part), getattr(theirs, part)
    for name, value in vars(ours).items():
        made_here = callable(value) and str(value.__module__).startswith(ours.__name__)
        if made_here and not name.startswith("_") and hasattr(theirs, name):
            yield pytest.param(value, getattr(theirs, name), id=f"{path}.{name}")


@pytest.mark.parametrize(("ours", "theirs"), list(public_callables()))
def test_arguments_have_pytorchs_names_places_and_defaults(ours, theirs):
    try:
        want = inspect.signature(theirs).parameters
    except ValueError:
        want = None  # written in C++
    got = inspect.signature(ours).parameters
    if want is None or "args" in want:
        assert inspect.isfunction(ours) or all(p.kind.name.startswith("VAR") for p in got.values())
        return
    places = [name for name, p in got.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert places == list(want)[: len(places)]
    for name in got.keys() & want.keys() - {"generator"}:
        assert got[name].default == want[name].default or not (
            got[name].default or want[name].default
        )
