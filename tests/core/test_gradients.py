"""What lands in .grad, hooks, and grad mode."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import tinygrad_mlp as torch


def leaf(*values):
    return torch.tensor(values, requires_grad=True)


def test_each_gradient_owns_its_memory():
    a, b, seed = leaf(0.0, 0.0), leaf(0.0, 0.0), torch.ones(2)
    total = a + b.view(2)
    total.retain_grad()
    total.backward(seed)
    a.grad.zero_()
    total.grad.add_(5)
    assert (b.grad.tolist(), seed.tolist()) == ([1, 1], [1, 1])


def test_a_gradient_of_the_old_shape_is_not_stored():
    x = leaf(1.0, 2.0, 3.0)
    y = x.sum()
    x.data = torch.zeros(5)
    with pytest.raises((RuntimeError, ValueError)):
        y.backward()
    assert x.grad is None


def test_hooks_run_in_order_on_the_whole_gradient():
    x, seen = leaf(1.0), []
    h = x * 1
    h.register_hook(lambda g: seen.append(g.item()))
    h.register_hook(lambda g: g + 1)
    h.register_hook(lambda g: g * 10)
    (h * 2 + h * 3).backward()
    assert (seen, x.grad.item()) == ([5], 60)


def test_a_hook_that_edits_its_gradient_spares_the_sibling():
    a, b = leaf(1.0), leaf(1.0)
    b.register_hook(lambda g: g.zero_())
    (a + b).backward()
    assert (a.grad.item(), b.grad.item()) == (1, 0)


def test_a_hook_is_differentiated_under_create_graph():
    x = leaf(3.0)
    h = x * 1
    with h.register_hook(lambda g: g * g):
        (slope,) = torch.autograd.grad(h * h, x, create_graph=True)
    assert (slope.item(), torch.autograd.grad(slope, x)[0].item()) == (36, 24)


def test_a_hook_may_not_change_the_shape():
    x = leaf(1.0, 2.0)
    x.register_hook(lambda g: g.sum())
    with pytest.raises(RuntimeError, match=r"hook.*shape \(2,\).*shape \(\)"):
        x.sum().backward()


def test_reading_the_gradient_of_a_non_leaf_warns():
    with pytest.warns(torch.MistakeWarning, match="retain_grad") as caught:
        assert (leaf(1.0) * 2).grad is None
    assert caught[0].filename == __file__


def test_grad_mode_belongs_to_its_thread():
    x = leaf(1.0)
    with ThreadPoolExecutor(1) as pool:
        with torch.no_grad():
            assert pool.submit(lambda: (x * 2).requires_grad).result()
        pool.submit(torch.set_grad_enabled, False).result()
        assert (x * 2).requires_grad


def test_a_decorated_generator_has_the_mode_only_while_it_runs():
    @torch.no_grad()
    def modes():
        yield torch.is_grad_enabled()
        yield torch.is_grad_enabled()

    assert [(inside, torch.is_grad_enabled()) for inside in modes()] == [(False, True)] * 2


def test_threads_train_side_by_side_as_they_would_alone():
    def descend(seed):
        w = torch.randn(8, generator=torch.Generator().manual_seed(seed), requires_grad=True)
        for _ in range(200):
            (w.tanh() * w).sum().backward()
            with torch.no_grad():
                w -= 0.01 * w.grad
            w.grad.zero_()
        return w.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(descend, range(4))) == list(map(descend, range(4)))
