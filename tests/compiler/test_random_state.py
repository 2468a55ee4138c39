"""Random programs that change state inside and between steps end as they do in eager mode."""

import contextlib
import copy
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compiled_twins import BACKENDS, assert_agree, assert_same, eager_step

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import nn

pytestmark = [
    pytest.mark.filterwarnings("ignore:This step runs eagerly"),
    pytest.mark.filterwarnings("ignore::tinygrad_mlp.MistakeWarning"),
]

# Lines of the loss function, which carry h of shape (4, 3) along. No rule needs the values of
# `shift` or `shared`, so a write through NumPy, which eager mode cannot see, spoils no gradient.
INSIDE = [
    "h = a(h).tanh()",
    "h = b(h).sin()",
    "h = norm(h)",
    "h = F.dropout(h, 0.3)",
    "h = h * scale",
    "h = h + shift",
    "h = h - shared",
    "h = h + row",
    "h = h + shift[1]",
    "h = h + shared.T.T.detach()",
    "h = h * call",
    "h = h + torch.randn_like(h)",
    "b.requires_grad_(False); h = b(h); b.requires_grad_(True)",
    "b.requires_grad_(call % 2 == 0)",
    "b.weight.requires_grad = False",
    "scale.requires_grad_(not scale.requires_grad)",
    "shift.numpy()[0] += 1",
    "np.asarray(shift)[1] *= 0.5",
    "handle[2] -= 1",
    "array[...] += 0.25",
    "shift.add_(1)",
    "row.mul_(0.5)",
    "shared.mul_(0.5)",
    "shift.add_(h.detach())",
    "shift.copy_(h.detach())",
    "shift.add_(h.detach()); h = h + row",
    "shift.add_(h.detach()); kept.append(shift[0])",
    "shared.add_(h.detach()); array[0] = 1",
    "shared.add_(h.detach())",
    "row.add_(h.detach()[0])",
    "shift[0] = h.detach()[1]",
    "shift.data = shift * 0.5",
    "h = h * 1; h += shift",
    "h = (h * 1).relu_()",
    "h = h * 1; h[0] = 0",
    "h = h * 1; part = h[1:]; part *= 2",
    "h = h * 1; kept.append(h.detach()); h.mul_(2)",
    "h = h * 1; h.detach().numpy()[0] = 1",
    "with torch.no_grad(): a.bias.clamp_(-0.2, 0.2)",
    "with torch.no_grad(): g = b(h)\nh = h + g",
    "kept.append(h)",
    "kept.append(h[0])",
    "kept.append(h.detach())",
    "kept.append(h.argmax(1))",
    "kept.append(a.weight.T)",
    "kept.append(a.weight.detach())",
    "kept.append(a.weight[0].clone())",
    "kept.append(shift.view(-1))",
    "kept.append(shift + 0)",
    "kept.append(shift.clone())",
    "kept.append(shared.sum())",
    "h = h + 1; kept.extend([h.detach(), h.detach().T])",
    "kept.append(h.sum().item())",
    "h = h + last; last = h.detach() * 0.5",
    "h = h + last; last = h.detach()",
    "t = (x * 1).requires_grad_(); h = h + grad(a(t).sin().sum(), t, create_graph=True)[0]",
    "t = x.detach().requires_grad_(); h = h * grad(b(t).sin().sum(), t)[0]",
    "h = h + grad(h.sin().sum(), a.bias, create_graph=True)[0]",
    "h = h + torch.vmap(torch.func.grad(lambda r: a(r).sin().sum()))(h)",
    "h = h + torch.func.jvp(lambda r: b(r).tanh(), (h,), (x,))[1]",
    "shift.add_(h); h = h + row; shift.detach_()",
    "shift.add_(h); h = h + shift; shift.detach_()",
    "kept.append(copy.deepcopy(h.detach()))",
    "torch.mul(h.detach(), 2, out=shift)",
    "shift.normal_()",
    "g = b(h); b.requires_grad_(False); h = g + b(h); b.requires_grad_(True)",
    "g = torch.zeros(4, 3, dtype=h.dtype); g[0] = h[1]; g += h; h = h + g",
    "kept.append(norm.running_mean.detach())",
    "norm.running_mean.numpy()[0] = 0",
    "b.load_state_dict(a.state_dict())",
    "h.register_hook(lambda g: g * 2)",
    "if call == 2: raise KeyboardInterrupt",
    "if call == 3: raise ZeroDivisionError",
    "if call == 1: h @ h",
    "if call % 2: h = -h",
    "h = h + F.cross_entropy(h, torch.arange(4) % (4 if call == 2 else 3))",
    "h = h + in_a_thread(lambda: x * 2)",
    "optimizer.param_groups[0]['lr'] *= 0.9",
]
BETWEEN = [
    "b.requires_grad_(call % 2 == 1)",
    "scale.requires_grad_(call < 2)",
    "array[...] = call",
    "handle[...] *= 0.5",
    "a.weight.detach().numpy()[0] *= 0.5",
    "a.weight.data = a.weight.data * 0.9",
    "a.weight.data = a.weight.data.T.contiguous().T",
    "b.bias.data.zero_()",
    "norm.train(call % 2 == 0)",
    "kept.append(a.weight.grad)",
    "kept.append(a.bias.grad is None or a.bias.grad[1:])",
    "kept.append(a.bias.grad is None or a.bias.grad.numpy())",
    "[t.detach().mul_(2) for t in kept[-1:] if isinstance(t, torch.Tensor)]",
    "optimizer.zero_grad(set_to_none=False)",
    "optimizer.load_state_dict(optimizer.state_dict())",
    "a(x).sum().backward(); optimizer.step()",
    "last = last.clone()",
]


def in_a_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def train(inside, between, make_step):
    torch.manual_seed(0)
    a, b, norm = model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3), nn.BatchNorm1d(3)).double()
    array, shift, scale = np.ones((4, 3)), torch.rand(4, 3).double(), torch.rand(3).double()
    optimizer = torch.optim.SGD([*model.parameters(), scale], lr=0.01, momentum=0.5)
    state = {
        **{"torch": torch, "F": F, "np": np, "grad": torch.autograd.grad, "kept": []},
        **{"a": a, "b": b, "norm": norm, "optimizer": optimizer, "in_a_thread": in_a_thread},
        **{"array": array, "shared": torch.from_numpy(array), "shift": shift, "row": shift[2]},
        **{"scale": scale, "last": shift.clone(), "copy": copy},
    }
    if any("handle" in line for line in inside + between):
        state["handle"] = shift.numpy()

    def loss(x):
        try:
            exec("\n".join(["h = a(x)", *inside, "h = h.cos().mean()"]), state)
            return state["h"]
        finally:
            for name in ("h", "t", "g", "part"):
                state.pop(name, None)

    step, outcomes = make_step(loss, optimizer), []
    for call in range(5):
        state.update(call=call, x=torch.rand(4, 3).double())
        try:
            outcomes.append(step(state["x"]))
        except (KeyboardInterrupt, ZeroDivisionError, IndexError, torch.ShapeError) as error:
            outcomes.append(len(type(error).__name__))
        exec("\n".join(between), state)
    shown = [state[name] for name in ("kept", "array", "shift", "row", "scale", "last")]
    return outcomes, model, optimizer, scale.grad, shown


@pytest.mark.parametrize("backend", ["numpy", pytest.param("auto", marks=pytest.mark.slow)])
def test_random_changes_of_state(backend):
    count = int(os.environ.get("RANDOM_PROGRAMS", 150 if backend == "numpy" else 8))
    compared, faults = 0, []
    for seed in range(count):
        rng = random.Random(seed)
        lines = rng.choices(INSIDE, k=rng.randint(2, 5)), rng.sample(BETWEEN, rng.randint(0, 2))
        with contextlib.suppress(RuntimeError):  # eager mode refuses some of the edits
            expected, compared = train(*lines, eager_step), compared + 1
            try:
                found = train(*lines, lambda *given: torch.compile_step(*given, backend=backend))
                assert_same(found, expected, 1e-7)
            except Exception as error:
                faults.append(f"{lines}: {error!r:.100}")
    assert not faults, "\n".join(sorted(faults, key=len))
    assert compared > count / 2


@pytest.mark.parametrize("backend", BACKENDS)
def test_threads_share_a_step_or_each_have_their_own(backend):
    def program(make_step):
        x = torch.rand(64, 8)
        models = [nn.Linear(8, 8) for _ in range(2)]
        steps = [
            make_step(lambda m=m: m(x).square().mean(), torch.optim.SGD(m.parameters(), lr=0.01))
            for m in models
        ]
        with ThreadPoolExecutor(1 if make_step is eager_step else 4) as pool:
            losses = pool.map(lambda i: steps[i % 2]().item(), range(200))
        return sorted(losses), models

    assert_agree(program, backend)


def test_another_threads_tensors_are_not_recorded():
    w, seen = torch.ones(2, requires_grad=True), []

    def loss():
        early = w * 3
        seen.append(in_a_thread(lambda: (torch.ones(2) * 2).sum().item()))
        return early.sum()

    step = torch.compile_step(loss, torch.optim.SGD([w], lr=1), backend="numpy")
    assert (step().item(), seen, step.ran_as, w.tolist()) == (6, [4], "numpy", [-2, -2])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("stride", [23, pytest.param(2, marks=pytest.mark.slow)])
def test_ctrl_c_at_any_moment_leaves_the_step_and_the_model_usable(stride):
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    x, optimizer = torch.rand(4, 3), torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.5)
    step = torch.compile_step(lambda: model(x).sin().sum(), optimizer, backend="numpy")
    step()

    def interrupt(frame, event, argument):  # Python delivers a signal as a function begins
        nonlocal countdown
        if (countdown := countdown - 1) == 0:
            raise KeyboardInterrupt

    for moment in range(1, 10_000, stride):
        countdown, tracer = moment, sys.gettrace()
        try:
            sys.settrace(interrupt)
            step()
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(tracer)
        assert all(np.isfinite(t.numpy().copy()).all() for t in model.state_dict().values())
        expected = model(x).sin().sum().item()
        assert step().item() == pytest.approx(expected, abs=1e-4) and step.ran_as == "numpy"
        if countdown > 0:
            break
    assert moment > 50


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("rows", [8193, 600_001])
def test_long_sums(rows, backend):
    def program(make_step):
        model, x = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)).double(), torch.rand(rows, 2)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        step = make_step(lambda: model(x.double()).sin().mean(0).sum(), optimizer)
        return step(), step(), model

    assert_agree(program, backend, tolerance=1e-7)
