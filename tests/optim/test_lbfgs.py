import copy
import io

import numpy as np
import pytest

import tinygrad_mlp as ours
from tinygrad_mlp import optim
from tinygrad_mlp.optim.line_search import Point, strong_wolfe

WOLFE = {"line_search_fn": "strong_wolfe"}


def rosenbrock(T, seed):
    w = T.tensor(np.random.default_rng(seed).normal(size=5), requires_grad=True)
    return [w], lambda: (100 * (w[1:] - w[:-1] ** 2) ** 2 + (1 - w[:-1]) ** 2).sum()


def network(T, seed):
    """With a 0-d weight, and one that gets no gradient."""
    rng = np.random.default_rng(seed)
    x, a, b, c, unused = (T.tensor(rng.normal(size=s)) for s in ((20, 3), (3, 4), (4,), (), (2,)))
    a, b, c, unused = params = [T.nn.Parameter(p) for p in (a, b, c, unused)]
    return params, lambda: (((x @ a).tanh() @ b + c - x[:, 0].sin()) ** 2).mean()


def ripples(T, seed):
    """Far from a parabola, so that the line search has to work."""
    w = T.tensor(np.random.default_rng(seed).normal(size=3) * 3, requires_grad=True)
    return [w], lambda: ((5 * w).sin() + (w**2 + 0.01).sqrt()).sum()


def slope(T, seed):
    w = T.tensor([float(seed), 1.0], dtype=T.float64, requires_grad=True)
    return [w], lambda: (w - 40).abs().sum()


def run(optimizer, loss_fn, steps):
    """Every loss that the optimizer asked for."""
    losses = []

    def closure():
        optimizer.zero_grad()
        loss = loss_fn()
        loss.backward()
        losses.append(loss.item())
        return loss

    for _ in range(steps):
        first = len(losses)
        assert optimizer.step(closure).item() == losses[first]
    return losses


@pytest.mark.parametrize("problem", [rosenbrock, network, ripples, slope])
@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.1, "max_iter": 4},
        {"lr": 0.1, "max_iter": 5, "history_size": 2, "max_eval": 3},
        {**WOLFE, "max_iter": 6},
        {**WOLFE, "max_iter": 1},
        {**WOLFE, "max_iter": 6, "history_size": 3, "lr": 30, "max_eval": 30},
        {**WOLFE, "max_iter": 4, "lr": 0.003, "max_eval": 30},
        {**WOLFE, "max_iter": 6, "tolerance_grad": 0.3, "tolerance_change": 1e-2},
    ],
    ids=str,
)
def test_it_evaluates_the_points_that_pytorch_does(problem, options):
    torch = pytest.importorskip("torch")
    for seed in range(3):
        results = []
        for T in (ours, torch):
            params, loss_fn = problem(T, seed)
            optimizer = T.optim.LBFGS(params, **options)
            losses, state = run(optimizer, loss_fn, 3), optimizer.state[params[0]]
            weights = [x for p in params for x in p.detach().flatten().tolist()]
            results.append([*losses, *weights, state["n_iter"], state["func_evals"]])
        np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("dtype", [ours.float32, ours.float64])
def test_it_finds_the_minimum(dtype):
    w = ours.zeros(30, dtype=dtype, requires_grad=True)
    optimizer = optim.LBFGS([w], max_iter=500, history_size=20, **WOLFE)
    run(optimizer, lambda: (100 * (w[1:] - w[:-1] ** 2) ** 2 + (1 - w[:-1]) ** 2).sum(), 1)
    assert w.dtype == dtype and np.allclose(w.detach(), 1, atol=1e-3)


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_a_saved_state_resumes_exactly(steps):
    params, loss_fn = network(ours, 0)
    optimizer = optim.LBFGS(params, max_iter=3, history_size=5, **WOLFE)
    run(optimizer, loss_fn, steps)
    ours.save([optimizer.state_dict(), params], file := io.BytesIO())
    unbroken = run(optimizer, loss_fn, 3)

    state, weights = ours.load(io.BytesIO(file.getvalue()))
    for p, saved in zip(params, weights, strict=True):
        p.data.copy_(saved.data)
    resumed = optim.LBFGS(params)
    resumed.load_state_dict(state)
    assert run(resumed, loss_fn, 3) == unbroken


def test_the_line_search_backs_away_from_nan():
    w = ours.tensor([3.0], requires_grad=True)
    run(optim.LBFGS([w], lr=100, **WOLFE), lambda: (w - w.log()).sum(), 2)
    assert w.item() == pytest.approx(1, abs=1e-3)


def test_an_interrupted_line_search_leaves_the_last_accepted_point():
    (w,), loss_fn = rosenbrock(ours, 0)
    before, calls = w.tolist(), iter([loss_fn])
    optimizer = optim.LBFGS([w], **WOLFE)
    with pytest.raises(StopIteration):
        run(optimizer, lambda: next(calls)(), 1)
    assert w.tolist() == before
    assert run(optimizer, loss_fn, 5)[-1] < 4


def test_a_step_counts_as_an_edit_of_the_weights():
    (w,), loss_fn = rosenbrock(ours, 0)
    stale = (w * w).sum()
    run(optim.LBFGS([w]), loss_fn, 1)
    with pytest.raises(RuntimeError):
        stale.backward()


def test_mistakes_are_named():
    (w,), loss_fn = rosenbrock(ours, 0)
    optimizer = optim.LBFGS([w])
    with pytest.warns(ours.MistakeWarning, match="backward"):
        optimizer.step(loss_fn)
    with pytest.raises(TypeError, match=r"step\(closure\)"):
        optimizer.step()
    with pytest.raises(TypeError, match="return loss"):
        optimizer.step(lambda: loss_fn().backward())
    with pytest.raises(ValueError, match="groups"):
        optim.LBFGS([{"params": [w]}, {"params": [copy.deepcopy(w)]}])
    with pytest.raises(ValueError, match="strong_wolfe"):
        optim.LBFGS([w], line_search_fn="wolfe")
    with pytest.raises(ValueError, match="not saved by"):
        optimizer.load_state_dict(optim.Adam([w]).state_dict())
    run(optimizer, loss_fn, 1)
    with pytest.raises(ValueError, match="for 5 numbers"):
        optim.LBFGS([ours.ones(2, requires_grad=True)]).load_state_dict(optimizer.state_dict())


def test_the_line_search_alone_is_pytorchs_on_many_curves():
    torch = pytest.importorskip("torch")
    from torch.optim.lbfgs import _strong_wolfe

    rng, one = np.random.default_rng(0), torch.ones(1, dtype=torch.float64)
    for _ in range(300):
        (a, b, c), first, budget = rng.random(3) * [1, 9, 1], 10 ** rng.uniform(-4, 2), 12

        def probe(t, a=a, b=b, c=c):
            slope = 2 * a * t - c * b * np.cos(b * t) - 0.1
            return Point(t, a * t * t - c * np.sin(b * t) - 0.1 * t, slope, slope * one)

        start = probe(0.0)
        found = strong_wolfe(probe, start, first, 1.0, budget)
        at_start = (one, start.loss, start.grad, start.grad[0])
        theirs = _strong_wolfe(
            lambda x, t, d: probe(float(t))[1::2], None, first, *at_start, max_ls=budget
        )
        assert found.t == pytest.approx(float(theirs[2]), rel=1e-6)
