"""A picture's values and gradients are those of the forward pass, or they are not shown."""

import numpy as np
import pytest

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import viz
from tinygrad_mlp.viz.graph.capture import capture
from tinygrad_mlp.viz.graph.replay import walk_backward


def gradients(loss, model=None, names=None):
    vertices = capture([loss], model, names)
    walk = walk_backward(vertices, {vertices[-1]: np.ones_like(loss.detach().numpy())})
    return {vertex.name: grad for vertex, grad in walk.gradients.items()}


@pytest.mark.parametrize("after_backward", [False, True])
def test_gradients_equal_autograds(case, after_backward):
    if after_backward:
        case.loss.backward()
    found = gradients(case.loss, case.model, case.names)
    for name, grad in case.grads.items():
        np.testing.assert_array_equal(found[name], grad)


class Cube(torch.autograd.Function):
    """y = scale · x³"""

    @staticmethod
    def forward(ctx, scale, x):
        ctx.save_for_backward(x)
        ctx.scale = scale
        return scale * x**3

    @staticmethod
    def backward(ctx, g):
        return None, 3 * ctx.scale * ctx.saved_tensors[0] ** 2 * g


def fill_a_buffer(x):
    out = torch.zeros(2, len(x))
    out[0], out[1] = x.exp(), x * x
    return out.tanh()


def edit_a_view(x):
    h = x * 2
    h[:2] *= x[2:4]
    return h.sin()


def with_hook(x):
    h = x * 2
    h.register_hook(lambda g: g * 10)
    return h.sin()


PROGRAMS = [
    *(fill_a_buffer, edit_a_view, with_hook),
    lambda x: F.relu(x * 2, inplace=True).exp(),
    lambda x: F.dropout(x).exp(),
    lambda x: x[[0, 0, 1]] * x[1] + x[:3].double(),
    lambda x: Cube.apply(2, x * 2).sin(),
]


@pytest.mark.parametrize("size", [4, 100])
@pytest.mark.parametrize("program", PROGRAMS)
def test_programs_replay(program, size):
    x = torch.randn(size, requires_grad=True)
    loss = program(x).sum()
    before = gradients(loss, names={"x": x})["x"]
    loss.backward()
    np.testing.assert_array_equal(before, x.grad)
    np.testing.assert_array_equal(gradients(loss, names={"x": x})["x"], x.grad)
    assert "keeps no source" not in viz.walkthrough(loss).html


def test_a_custom_function_shows_its_own_code():
    page = viz.walkthrough(Cube.apply(2, torch.ones(1, requires_grad=True))).html
    assert '<pre class="rule">def backward(ctx, g):' in page
    assert "<code>x</code> is" in page


def test_after_a_step_old_weights_are_not_shown_and_gradients_are_refused(build):
    graph = build("xor")
    graph.loss.backward()
    torch.optim.SGD(graph.model.parameters(), lr=1).step()
    assert viz.draw(graph.loss).source.count("edited since") == 4
    with pytest.raises(RuntimeError, match=r"'fc1.weight' has been changed.*optimizer.step"):
        viz.draw(graph.loss, graph.model, gradients=True)


def test_after_a_later_batch_gradients_are_refused(build):
    first, second = build("mnist"), build("mnist")
    first.loss.backward()
    second.loss.backward()
    assert "256 × 784" in viz.draw(first.loss).source
    with pytest.raises(RuntimeError, match="a later backward"):
        viz.walkthrough(first.loss)


def test_an_edit_that_the_engine_cannot_see_is_refused():
    data = np.ones(100, np.float32)
    loss = (torch.from_numpy(data) * torch.ones(100, requires_grad=True)).sum()
    loss.backward()
    data[:] = 2
    with pytest.raises(RuntimeError, match="no longer gives the same value"):
        viz.draw(loss, gradients=True)


def test_a_later_edit_does_not_hide_an_earlier_one():
    h = torch.ones(100, requires_grad=True) * 2
    h.data += 1
    part = (h * h)[:3].clone()
    part.data += 1
    loss = part.sum()
    loss.backward()
    with pytest.raises(RuntimeError, match="no longer gives the same value"):
        viz.draw(loss, gradients=True)


def test_a_random_function_is_refused_after_backward_and_leaves_the_seed_alone():
    class Noisy(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * torch.rand(3))
        backward = staticmethod(lambda ctx, g: g)

    loss = Noisy.apply(torch.ones(3, requires_grad=True)).sum()
    assert "Noisy" in viz.draw(loss, gradients=True).source
    loss.backward()
    torch.manual_seed(5)
    with pytest.raises(RuntimeError, match="random"):
        viz.draw(loss, gradients=True)
    assert torch.rand(3).equal(torch.rand(3, generator=torch.Generator().manual_seed(5)))
