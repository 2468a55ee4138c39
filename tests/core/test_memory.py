"""Graphs are freed by reference counting alone, however deep they are."""

import gc
import tracemalloc
import weakref

import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import nn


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
