"""The transforms as programs use them: on models, in nests, and by mistake."""

import copy
import tracemalloc

import numpy as np
import pytest

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import func, nn
from tinygrad_mlp.autograd import forward_ad, functional
from tinygrad_mlp.core.apply import apply
from tinygrad_mlp.testing import assert_close


def mlp(*middle):
    return nn.Sequential(nn.Linear(3, 4), *middle, nn.Tanh(), nn.Linear(4, 2))


def test_per_sample_gradients_are_those_of_a_loop():
    model, x, y = mlp(nn.LayerNorm(4)), torch.randn(5, 3), torch.randint(2, (5,))
    params = {name: p.detach() for name, p in model.named_parameters()}

    def loss(params, x, y):
        return F.cross_entropy(func.functional_call(model, params, x[None]), y[None])

    found = torch.vmap(func.grad(loss), (None, 0, 0))(params, x, y)
    assert not any(g.requires_grad for g in found.values())
    for i in range(5):
        model.zero_grad()
        F.cross_entropy(model(x[i : i + 1]), y[i : i + 1]).backward()
        assert_close(
            {k: g[i] for k, g in found.items()}, {k: p.grad for k, p in model.named_parameters()}
        )


def test_an_ensemble_trains_as_its_members_do():
    models, x = [mlp(nn.BatchNorm1d(4)) for _ in range(3)], torch.randn(6, 3)
    params, buffers = func.stack_module_state(models)
    base = copy.deepcopy(models[0]).to("meta")
    outputs = torch.vmap(lambda p, b: func.functional_call(base, (p, b), (x,)))(params, buffers)
    outputs.square().sum().backward()
    for i, model in enumerate(models):
        model(x).square().sum().backward()
        assert_close(params["0.weight"].grad[i], model[0].weight.grad, atol=1e-4, rtol=1e-4)
        assert_close(buffers["1.running_var"][i], model[1].running_var)


def test_functional_call_follows_ties_and_restores_the_module():
    class Tied(nn.Module):
        def __init__(self):
            self.a = nn.Linear(1, 1, bias=False)
            self.b = nn.Linear(1, 1, bias=False)
            self.b.weight = self.a.weight

        def forward(self, x):
            return self.b(self.a(x)).sum() + sum(p.sum() for p in self.a.parameters())

    model, w = Tied(), torch.tensor([[3.0]])
    before = model.a.weight
    assert func.grad(lambda w: func.functional_call(model, {"a.weight": w}, torch.ones(1)))(w) == 7
    with pytest.raises(torch.ShapeError):
        func.functional_call(model, {"a.weight": w}, torch.ones(2))
    with pytest.raises(RuntimeError, match=r"no tensor 'a\.wieght'"):
        func.functional_call(model, {"a.wieght": w}, torch.ones(1))
    assert model.a.weight is model.b.weight is before


def derivative_forward(f, x):
    return func.jvp(f, (x,), (torch.ones(()),))[1]


def derivative_reverse(f, x):
    return func.grad(f)(x)


@pytest.mark.parametrize("outer", [derivative_forward, derivative_reverse])
@pytest.mark.parametrize("inner", [derivative_forward, derivative_reverse])
def test_nested_derivatives_are_not_confused(outer, inner):
    one = torch.tensor(1.0)
    assert outer(lambda x: x * inner(lambda y: x + y, one), one) == 1
    found = outer(lambda x: x * inner(lambda y: x * y, x), one * 2)
    assert found == 4 and not found.requires_grad


def test_nests_of_arguments_results_and_dims():
    def f(given, scale):
        return {"sum": given["a"] + given["b"][0], "same": [scale]}

    a, b, scale = torch.randn(2, 3), torch.randn(3, 2), torch.tensor(2.0)
    mapped = torch.vmap(f, ({"b": 1, "a": 0}, None), {"sum": -1, "same": None}, chunk_size=1)
    assert_close(mapped({"a": a, "b": [b]}, scale), {"sum": a.T + b, "same": [scale]})
    for jacobian in (func.jacrev, func.jacfwd):
        found = jacobian(f, (0, 1))({"a": a[0], "b": [a[1]]}, scale)
        assert_close(found["sum"], ({"a": torch.eye(3), "b": [torch.eye(3)]}, torch.zeros(3)))


def assigned(x):
    y = torch.zeros_like(x)
    y[0] = x[1] * x[2]
    y[1:] += x[:2].exp()
    y.view(1, 3).T.mul_(2)
    y *= x
    return y.relu_()


def test_in_place_edits_inside_transforms():
    x = torch.rand(4, 3)
    assert_close(torch.vmap(assigned)(x), torch.stack([assigned(row) for row in x]))
    expected = functional.jacobian(assigned, x[0])
    assert_close(func.jacfwd(assigned)(x[0]), expected)
    assert_close(torch.vmap(func.jacrev(assigned))(x)[0], expected)


def stale_view(x):
    y = x * 1
    view = y[0]
    y += 1
    return view * 1


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (lambda x: x if x.sum() > 0 else -x, "torch.where"),
        (lambda x: x * x[0, 0].item(), "no single value"),
        (lambda x: x[x > 0], "mask"),
        (lambda x: F.dropout(x), "randomness="),
        (lambda x: x + torch.randn(3), "randomness="),
        (nn.BatchNorm1d(3), "running statistics"),
        (lambda x: torch.zeros(4, 3).add_(x), "all samples share"),
        (lambda x: x.detach().add_(1), "detach"),
        (stale_view, "view cannot follow"),
        (lambda x: x.requires_grad_().sum().backward(), "func.grad"),
        (lambda x: 1.0, "must return tensors"),
    ],
)
def test_what_vmap_cannot_do_is_refused_and_leaves_no_trace(f, words):
    with pytest.raises((RuntimeError, ValueError), match=words):
        torch.vmap(f)(torch.randn(2, 4, 3))
    assert torch.rand(2).sum().item() > 0


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: F.dropout(x),
        lambda x: x * torch.randn(40),
        lambda x: torch.randperm(40),
        lambda x: torch.randint(100, (40,)),
        lambda x: torch.empty_like(x).uniform_(),
        lambda x: torch.multinomial(x, 20),
        lambda x: torch.multinomial(x, 20, replacement=True),
        lambda x: torch.bernoulli(x / 2),
    ],
)
def test_randomness_is_shared_or_not_as_asked(draw):
    same, apart = (torch.vmap(draw, randomness=r)(torch.ones(2, 40)) for r in ("same", "different"))
    assert same[0].equal(same[1]) and not apart[0].equal(apart[1])


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, g):
        return 3 * g * ctx.saved_tensors[0] ** 2


class ThroughNumpy(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: torch.tensor(2 * x.detach().numpy()))
    backward = staticmethod(lambda ctx, g: torch.tensor(2 * g.numpy()))


def test_a_function_works_or_is_refused_by_name():
    x = torch.tensor([1.0, 2.0])
    assert torch.vmap(func.grad(func.grad(Cube.apply)))(x).tolist() == [6, 12]
    assert func.jacrev(Cube.apply)(x).tolist() == [[3, 0], [0, 12]]
    assert functional.jvp(Cube.apply, x, x)[1].tolist() == [3, 24]
    assert functional.jacobian(ThroughNumpy.apply, x).tolist() == [[2, 0], [0, 2]]
    with pytest.raises(NotImplementedError, match="Cube"):
        func.jvp(Cube.apply, (x,), (x,))
    for transform in (torch.vmap, func.jacrev):
        with pytest.raises(NotImplementedError, match="ThroughNumpy"):
            transform(ThroughNumpy.apply)(x)


def test_a_users_kernel_runs_once_for_a_whole_batch():
    calls = []

    def softsign(x):
        calls.append(x.shape)
        return x / (1 + np.abs(x)), (lambda g: g / (1 + np.abs(x)) ** 2,)

    x = torch.randn(50, 3)
    found = torch.vmap(func.jacfwd(lambda x: apply(softsign, x)))(x)
    assert_close(found.sum(1), 1 / (1 + x.abs()) ** 2)
    assert calls == [(3,)]


def test_forward_mode_refuses_a_rule_that_is_not_linear():
    def clipped(x):
        return x * 1, (lambda g: np.clip(g, -1, 1),)

    with pytest.raises(RuntimeError, match="clipped is not linear"):
        func.jvp(lambda x: apply(clipped, x), (torch.ones(2),), (torch.ones(2),))


def test_forward_mode_takes_no_more_memory_for_a_deeper_function():
    def peak(depth):
        def f(x):
            for _ in range(depth):
                x = (x * 1.01).tanh()
            return x

        tracemalloc.start()
        func.jvp(f, (torch.ones(20_000),), (torch.ones(20_000),))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(200) < 1.2 * peak(10)


def test_dual_tensors_with_backward_inside_and_after_their_level():
    x, w = torch.tensor([1.0, 2.0], requires_grad=True), torch.tensor(3.0, requires_grad=True)
    total = torch.zeros(2)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.tensor([1.0, 0.0]))
        y = w * dual**3
        total += y.detach() + dual.detach()
        (slope,) = torch.autograd.grad(y.sum(), dual, retain_graph=True)
        assert forward_ad.unpack_dual(slope).tangent.tolist() == [18, 0]  # a Hessian-vector product
        assert forward_ad.unpack_dual(w).tangent is None
        forward_ad.unpack_dual(y).tangent.sum().backward(retain_graph=True)
    assert (x.grad.tolist(), w.grad.item()) == ([18, 0], 3)
    assert forward_ad.unpack_dual(y).tangent is None and y.tolist() == [3, 24]
    x.grad = w.grad = None
    y.backward(torch.ones(2))
    assert (x.grad.tolist(), w.grad.item(), total.tolist()) == ([9, 36], 9, [4, 26])
    with pytest.raises(RuntimeError, match="dual_level"):
        forward_ad.make_dual(x, x)


def test_products_agree_with_the_whole_matrices():
    def f(a, b):
        return (a.sin() * b).sum() ** 2

    point, v = (torch.randn(3), torch.randn(3)), (torch.randn(3), torch.randn(3))
    blocks = functional.hessian(f, point)
    assert_close(
        functional.hessian(f, point, vectorize=True, outer_jacobian_strategy="forward-mode"), blocks
    )
    assert_close(func.hessian(f, (0, 1))(*point), blocks)
    expected = tuple(row[0] @ v[0] + row[1] @ v[1] for row in blocks)
    for product in (functional.hvp, functional.vhp):
        assert_close(product(f, point, v), (f(*point), expected))
    slopes = functional.vjp(f, point)[1]
    assert_close(functional.jvp(f, point, v), (f(*point), slopes[0] @ v[0] + slopes[1] @ v[1]))


def test_batched_gradients_to_start_from():
    x, unused = torch.tensor([1.0, 2.0], requires_grad=True), torch.ones(1, requires_grad=True)
    options = {"is_grads_batched": True, "allow_unused": True}
    rows, nothing = torch.autograd.grad(x * x, (x, unused), torch.eye(2), **options)
    assert (rows.tolist(), nothing) == ([[2, 0], [0, 4]], None)


@pytest.mark.parametrize(
    "derivative",
    [
        functional.hessian,
        functional.jacobian,
        lambda f, params: func.grad(f)(params),
        lambda f, params: func.hessian(f)(params[0]),
    ],
)
def test_a_function_that_ignores_its_argument_gets_a_warning(derivative):
    model = nn.Linear(2, 1)
    with pytest.warns(torch.MistakeWarning, match="functional_call") as caught:
        derivative(lambda *w: model(torch.ones(2)).sum(), tuple(model.parameters()))
    assert [warning.filename for warning in caught] == [__file__]


def test_a_linear_function_gets_no_warning():
    assert not functional.hessian(torch.sum, torch.ones(2)).any()
    assert func.grad(func.grad(lambda x: 2 * x))(torch.ones(())) == 0
    assert func.grad(lambda x: x)(torch.ones(())) == 1
