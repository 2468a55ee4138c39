"""Losses that differentiate or map inside compile_step."""

import pytest
from compiled_twins import BACKENDS, assert_agree, assert_same

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import func, nn
from tinygrad_mlp.autograd import forward_ad
from tinygrad_mlp.compiler import SlowStepWarning

pytestmark = pytest.mark.filterwarnings("error::tinygrad_mlp.compiler.SlowStepWarning")


def slope(y, x):
    return torch.autograd.grad(y, x, torch.ones_like(y), create_graph=True)[0]


def burgers(model, points):
    x, t = points[:, :1].clone().requires_grad_(), points[:, 1:].detach().requires_grad_()
    u = model(torch.cat([x, t], 1))
    u_x = slope(u, x)
    return (slope(u, t) + u * u_x - 0.1 * slope(u_x, x)).square().mean()


def laplacian(model, points):
    each = torch.vmap(func.hessian(lambda x: model(x)[0]))(points)
    return (each[:, 0, 0] + each[:, 1, 1] - 1).square().mean()


def directional(model, points):
    u, u_x = func.jvp(model, (points,), (torch.ones_like(points),))
    return (u_x - u).square().mean()


def by_hand(model, points):
    with forward_ad.dual_level():
        return (
            forward_ad.unpack_dual(model(forward_ad.make_dual(points, points))).tangent.sum() ** 2
        )


def meta_learning(model, points):
    def inner(params):
        return func.functional_call(model, params, points).square().mean()

    params = dict(model.named_parameters())
    return inner({name: params[name] - 0.1 * g for name, g in func.grad(inner)(params).items()})


def adversarial(model, points):
    points = points.clone().requires_grad_()
    (g,) = torch.autograd.grad(model(points).sum(), points)
    return model(points.detach() + 0.1 * g.sign()).square().mean()


def mapped_labels(model, points):
    def loss(x, y):
        return F.cross_entropy(F.dropout(model(x) * x, 0.2), y)

    return torch.vmap(loss, randomness="different")(points, (points[:, 0] > 0).long()).mean()


def whole_jacobian(model, points):
    return torch.autograd.functional.jacobian(model, points, create_graph=True).square().sum()


LOSSES = [burgers, laplacian, directional, by_hand, meta_learning, adversarial, mapped_labels]


def setting(kind=torch.optim.SGD, **options):
    model = nn.Sequential(nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 1))
    return model, kind(model.parameters(), **options)


@pytest.mark.parametrize(
    ("loss", "backend"),
    [
        *[(loss, "numpy") for loss in (*LOSSES, whole_jacobian)],
        *[pytest.param(f, "numba", marks=[*BACKENDS[1].marks, pytest.mark.slow]) for f in LOSSES],
    ],
)
def test_it_is_compiled_and_follows_new_points(loss, backend):
    def program(make_step):
        model, optimizer = setting(lr=0.1)
        step = make_step(lambda points: loss(model, points), optimizer)
        return [step(torch.randn(4, 2)) for _ in range(3)], model

    assert_agree(program, backend)


@pytest.mark.parametrize("loss", LOSSES)
def test_reading_a_value_afterwards_carries_it_all_out(loss):
    def program(make_step):
        model, optimizer = setting(lr=0.1)
        step = make_step(lambda x: (y := loss(model, x)) * (1 + y.item()), optimizer)
        return [step(torch.randn(4, 2)) for _ in range(2)], model

    with pytest.warns(SlowStepWarning):
        assert_agree(program, "numpy", ran_as="eager")


@pytest.mark.parametrize("backend", BACKENDS)
def test_lbfgs_gets_the_step_as_its_closure(backend):
    def trained(compiled):
        torch.manual_seed(0)
        model, optimizer = setting(torch.optim.LBFGS, max_iter=4, line_search_fn="strong_wolfe")
        model, points = model.double(), torch.randn(8, 2).double()

        def closure():
            optimizer.zero_grad()
            loss = burgers(model, points)
            loss.backward()
            return loss

        step = torch.compile_step(lambda: burgers(model, points), optimizer, backend=backend)
        losses = [step() if compiled else optimizer.step(closure) for _ in range(2)]
        assert step.ran_as == (backend if compiled else None)
        return losses, model

    assert_same(trained(True), trained(False), 1e-7)


@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.LBFGS])
@pytest.mark.parametrize("loss", LOSSES)
def test_its_source_gives_the_same_loss(loss, kind):
    model, optimizer = setting(kind)
    step, points = torch.compile_step(loss, optimizer, backend="numpy"), torch.randn(4, 2)
    found = {"__name__": "__main__"}
    exec(step.source(model, points), found)
    assert_same(found["loss"], step(model, points))


def test_what_two_derivatives_share_is_computed_once():
    model, optimizer = setting()
    source = torch.compile_step(burgers, optimizer, backend="numpy").source(model, torch.ones(4, 2))
    assert source.count("np.tanh(") == source.count("tanh1_out * tanh1_out") == 1
