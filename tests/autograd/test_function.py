import gc

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp.autograd import Function, grad, gradcheck, gradgradcheck


def leaf(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def function(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Mine", (Function,), methods).apply


class ScaledProduct(Function):
    @staticmethod
    def forward(scale, a, b):
        return scale * a * b

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.scale = inputs[0]
        ctx.save_for_backward(inputs[1], None, inputs[2])

    @staticmethod
    def backward(ctx, g):
        a, _, b = ctx.saved_tensors
        return None, ctx.scale * g * b if ctx.needs_input_grad[1] else None, ctx.scale * g * a


class Several(Function):
    """Its backward uses its own outputs."""

    @staticmethod
    def forward(ctx, x):
        up, down, flag = x.exp(), (-x.sum()).exp(), x * 0
        ctx.save_for_backward(up, down)
        ctx.mark_non_differentiable(flag)
        return up, "text", x.argmax(), down, flag

    @staticmethod
    def backward(ctx, g_up, g_text, g_index, g_down, g_flag):
        assert (g_text, g_index.item(), g_flag.any().item()) == (None, 0, False)
        up, down = ctx.saved_tensors
        return g_up * up - g_down * down


@pytest.mark.parametrize("checker", [gradcheck, gradgradcheck])
def test_setup_context_plain_arguments_and_broadcasting(checker):
    assert checker(ScaledProduct.apply, (3, leaf(1.0, 2.0), leaf(0.5)))
    assert checker(ScaledProduct.apply, (3, leaf(1.0, 2.0).detach(), leaf(0.5)))


@pytest.mark.parametrize("checker", [gradcheck, gradgradcheck])
@pytest.mark.parametrize("kept", [slice(None), 0, 3])
def test_several_outputs_of_which_some_are_dropped(checker, kept):
    assert checker(lambda x: Several.apply(x)[kept], leaf(0.1, 0.7))


def test_only_float_outputs_that_are_not_marked_require_grad():
    outputs = Several.apply(leaf(0.1, 0.7))
    assert [getattr(y, "requires_grad", y) for y in outputs] == [True, "text", False, True, False]
    with torch.no_grad():
        assert not Several.apply(leaf(0.1))[0].requires_grad


def test_backward_runs_once_for_each_pass():
    calls, a, b = [], leaf(1.0), leaf(1.0)

    def backward(ctx, g, h):
        calls.append(h.dtype)
        return g, h

    y, z = function(lambda ctx, a, b: (a * 1, b.float()), backward)(a, b)
    for _ in range(2):
        (2 * y + 3 * z).backward(retain_graph=True)
    assert (calls, a.grad.item(), b.grad.item()) == ([torch.float32] * 2, 4, 6)


@pytest.mark.parametrize("forward", [lambda ctx, x: x, lambda ctx, x: x.view_as(x)])
def test_an_output_that_is_the_input_has_a_history_of_its_own(forward):
    x = leaf(1.0)
    y = function(forward, lambda ctx, g: -g)(x)
    y *= 2
    (y + x).backward()
    assert (x.is_leaf, x.item(), x.grad.item()) == (True, 1, -1)


def test_an_input_marked_dirty_takes_the_new_history():
    def forward(ctx, x):
        ctx.mark_dirty(x)
        ctx.save_for_backward(x.exp_())
        return x

    exp_ = function(forward, lambda ctx, g: g * ctx.saved_tensors[0])

    def program(x):
        h = x * 2
        assert exp_(h) is h
        return h

    assert gradcheck(program, leaf(0.3, 1.0)) and gradgradcheck(program, leaf(0.3, 1.0))


def test_gradients_are_copied_both_ways():
    kept, a, b = torch.ones(1).double(), leaf(1.0), leaf(1.0)

    def backward(ctx, g):
        g.zero_()
        return kept

    (b * 1 + function(lambda ctx, x: x * 1, backward)(a)).backward()
    a.grad.add_(5)
    assert (kept.item(), b.grad.item()) == (1, 1)


def test_none_is_no_gradient():
    x = leaf(1.0)
    function(lambda ctx, x: x * 1, lambda ctx, g: None)(x * 2).backward()
    assert x.grad is None


@pytest.mark.parametrize("edited", ["input", "output"])
def test_an_edited_saved_tensor_is_refused(edited):
    def forward(ctx, x):
        ctx.save_for_backward(x, y := x.exp())
        return y

    h = leaf(1.0) * 1
    y = function(forward, lambda ctx, g: g * ctx.saved_tensors[1])(h)
    (h if edited == "input" else y).add_(1)
    with pytest.raises(RuntimeError, match=r"MineBackward needs.*inplace"):
        y.backward()


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda ctx, g: g, "returned 1 gradients, but forward took 2"),
        (lambda ctx, g: (g, None, g), "returned 3 gradients"),
        (lambda ctx, g: (g, g), "Gradient 1 from Mine.backward must be None"),
        (lambda ctx, g: (g[:1], None), r"shape \(1,\), but that argument has shape \(2,\)"),
        (lambda ctx, g: (g.sum(), None), r"shape \(\), but"),
        (lambda ctx, g: (g.numpy(), None), "needs a Tensor, but got ndarray"),
        (lambda ctx, g: ctx.k, "ctx has no 'k'"),
    ],
)
def test_a_wrong_backward_is_explained(backward, message):
    y = function(lambda ctx, x, k: x * k, backward)(leaf(1.0, 2.0), 3)
    with pytest.raises((RuntimeError, TypeError, AttributeError), match=message):
        y.sum().backward()


def test_misuse_of_the_class_is_explained():
    class ForwardOnly(Function):
        forward = staticmethod(lambda ctx, x: x * 2)

    with pytest.raises(RuntimeError, match=r"ForwardOnly\.apply"):
        ForwardOnly()(leaf(1.0))
    with pytest.raises(NotImplementedError, match="backward"):
        ForwardOnly.apply(leaf(1.0)).backward()


def test_the_kernel_has_the_class_name_and_replays_on_arrays_after_backward():
    y = ScaledProduct.apply(3, leaf(2.0), leaf(5.0))
    y.backward()
    value, rules = y.grad_fn.kernel(np.array([1.0]), np.array([4.0]))
    assert (y.grad_fn.name(), value.item()) == ("ScaledProductBackward", 12)
    assert [rule(np.ones(1)).item() for rule in rules] == [12, 3]


def test_several_outputs_leave_no_cycles_at_second_order():
    gc.collect()
    gc.disable()
    try:
        x = leaf(0.1, 0.7)
        (slope,) = grad(Several.apply(x)[3], x, create_graph=True)
        slope.sum().backward(retain_graph=True)
        del x, slope
        assert gc.collect() == 0
    finally:
        gc.enable()
