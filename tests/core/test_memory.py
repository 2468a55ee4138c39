"""Graphs are freed by reference counting alone, however deep they are."""

import gc
import subprocess
import sys
import tracemalloc
import weakref

import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import nn
from tinygrad_mlp.core.apply import apply


@pytest.fixture(autouse=True)
def without_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


class Exp(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.y = x.exp()
        ctx.save_for_backward(x, ctx.y)
        return ctx.y

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[1]


def edit_view(h):
    h[:1] *= 1
    return h


def retained(h):
    h = h.tanh()
    h.retain_grad()
    h.register_hook(lambda g: g * 2)
    return h


@pytest.mark.parametrize(
    "link",
    [lambda h: h * 1, lambda h: h[:], lambda h: h.mul_(1), edit_view],
    ids=["operations", "views", "edits", "edits of views"],
)
def test_a_chain_far_past_the_recursion_limit_runs_backward_and_is_freed(link):
    x = torch.ones(2, requires_grad=True)
    h = x.clone()
    first = weakref.ref(h.grad_fn)
    for _ in range(5000):
        h = link(h)
    h.sum().backward()
    del h
    assert x.grad.tolist() == [1, 1]
    assert first() is None


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("f", [torch.exp, Exp.apply, edit_view, retained, torch.Tensor.relu_])
def test_no_reference_cycles(f, order):
    def program():
        x = torch.ones(2, requires_grad=True)
        y = (f(x * 2) ** 2).sum()
        if order:
            y.backward(create_graph=order == 2)

    program()
    gc.collect()
    program()
    assert gc.collect() == 0


def growth(step, steps):
    """Bytes gained for each step, once warm."""
    tracemalloc.start()
    try:
        for _ in range(30):
            step()
        before = tracemalloc.get_traced_memory()[0]
        for _ in range(steps):
            step()
        return (tracemalloc.get_traced_memory()[0] - before) / steps
    finally:
        tracemalloc.stop()


def trainer(batch):
    layers = nn.Linear(50, 50), nn.BatchNorm1d(50), nn.ReLU(True), nn.Dropout(), nn.Linear(50, 3)
    model = nn.Sequential(*layers)
    optimizer = torch.optim.Adam(model.parameters())

    def step():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(torch.rand(batch, 50)), torch.randint(3, (batch,)))
        loss.backward()
        optimizer.step()
        return loss

    return step


def test_memory_is_flat_over_training():
    assert growth(trainer(8), 600) < 250  # Python's free lists are still filling


def test_a_list_of_old_losses_holds_neither_batches_nor_activations():
    step, losses = trainer(2000), []
    assert growth(lambda: losses.append(step()), 20) < 2000 * 4  # less than one column


def test_a_running_total_of_losses_holds_neither():
    step, total = trainer(2000), torch.zeros(())
    assert growth(lambda: total.add_(step()), 20) < 2000 * 4


def doubled(x):
    return 2 * x, (lambda g: 2 * g,)


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.also = x * 1
        return 2 * x

    @staticmethod
    def backward(ctx, g):
        return 2 * g


# Each runs backward, and leaves in `kept` what a program might put in its list.
KEEPING = [
    "kept = loss(); (kept / 4).backward()",
    "kept = loss(), loss(); sum(kept).backward()",
    "kept = {'loss': loss()}; (kept['loss'] + model.weight.norm()).backward()",
    "(whole := loss()).backward(); kept = whole * len(x)",
    "kept = (whole := loss()) * len(x); whole.backward()",
    "(whole := loss()).backward(); kept = whole.detach(), whole.data, whole.view(1), whole.sqrt()",
    "kept = loss(); grad(kept, model.parameters())",
    "kept = loss(); grad(kept, model.weight)",
    "kept = loss(); kept.backward(inputs=[model.weight])",
    "kept = loss(); kept.backward(retain_graph=True); kept.backward()",
    "kept = loss(x.requires_grad_()); kept.backward()",
    "kept = loss(x.requires_grad_()); grad(kept, x)",
    "kept = model(x[:1]).sum(); kept.backward()",
    "kept = model(x).sum(1)[0]; kept.backward()",
    "kept = (model.bias[0] + x).mean(); kept.backward()",
    "kept = (model.bias[0] + x)[0, 0].clone(); kept.backward()",
    "kept = model(x)[torch.arange(len(x)), y].mean(); kept.backward()",
    "kept = loss(apply(doubled, x * model.bias[0])); kept.backward()",
    "kept = loss(Doubled.apply(x * model.bias[0])); kept.backward()",
    "kept = grad(loss(x.requires_grad_()), x, create_graph=True)[0].norm(); kept.backward()",
    "kept = torch.vmap(model)(x).square().mean(); kept.backward()",
    "kept = torch.func.jvp(loss, (x,), (x,))[1]; kept.backward()",
    "kept = torch.func.grad_and_value(lambda s: (s * x).sum())(torch.ones(()))",
    "kept = step(x)",
    "kept = torch.optim.LBFGS(model.parameters(), max_iter=1).step(closure)",
    "out = model(x); kept = out.mean(); out.square().mean().backward()",
    "with torch.no_grad(): kept = loss()",
]


@pytest.mark.parametrize("line", KEEPING)
def test_a_list_of_losses_in_any_form_holds_no_batches(line):
    model, y, losses = nn.Linear(200, 3), torch.zeros(500).long(), []
    names = {"torch": torch, "grad": torch.autograd.grad, "model": model, "y": y, "apply": apply}
    names |= {"doubled": doubled, "Doubled": Doubled}

    def loss(x=None):
        return nn.functional.cross_entropy(model(names["x"] if x is None else x), y)

    def closure():
        (found := loss()).backward()
        return found

    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    names.update(loss=loss, closure=closure)
    names["step"] = torch.compile_step(loss, optimizer, backend="numpy")

    def step():
        optimizer.zero_grad()
        names["x"] = torch.ones(500, 200)
        exec(line, names)
        losses.append(names["kept"])

    assert growth(step, 10) < 500 * 200 * 4 / 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_importing_leaves_the_allocator_alone():
    program = """
import numpy, {}
pages = lambda: int(open("/proc/self/statm").read().split()[1])
before = pages()
last = [numpy.ones(2**17) for _ in range(100)][-1]
print((pages() - before) * 4096)"""
    ours, bare = (
        int(subprocess.check_output([sys.executable, "-c", program.format(module)]))
        for module in ("tinygrad_mlp", "sys")
    )
    assert ours < bare + 5e6
