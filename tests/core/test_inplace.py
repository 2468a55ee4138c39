"""An in-place edit is differentiated correctly, or refused."""

import pytest

import tinygrad_mlp as torch


@pytest.fixture
def x():
    return torch.tensor([1.0, 2.0, 3.0], requires_grad=True)


def gradient(y, x):
    return torch.autograd.grad(y.sum(), x)[0].tolist()


def test_an_edit_by_itself(x):
    h = x * 1
    h *= h
    assert gradient(h, x) == [2, 4, 6]


def test_a_view_and_its_base_follow_each_other(x):
    h = x * 1
    head, tail = h[:2], h[1:]
    head *= 3
    h += x
    assert (tail.tolist(), gradient(tail, x)) == ([8, 6], [0, 4, 2])


def test_a_constant_buffer_joins_the_graph(x):
    out = torch.zeros(2)
    second = out[1]
    out[0] = x[0] * 2
    second += x[1] * x[2]
    assert gradient(out, x) == [2, 3, 2]


def test_of_values_written_to_one_place_only_the_last_has_a_gradient(x):
    out = torch.zeros(2)
    out[[0, 1, 0]] = x
    assert (out.tolist(), gradient(out, x)) == ([3, 2], [0, 1, 1])


@pytest.mark.parametrize(
    "alias", [lambda h: h, lambda h: h[1:], lambda h: h.data, lambda h: h.detach().view(3, 1)]
)
def test_editing_a_value_that_backward_needs_is_refused(x, alias):
    h = x * 1
    y = h.sin()
    alias(h).add_(1)
    with pytest.raises(RuntimeError, match=r"shape \(3,\) that SinBackward needs.*inplace"):
        y.sum().backward()


def test_replacing_data_counts_as_an_edit(x):
    y = x * x
    x.data = torch.zeros(3)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def test_only_the_rules_that_run_need_their_values(x):
    w = torch.full((3,), 5.0, requires_grad=True)
    y = x * w
    x.data.zero_()
    assert gradient(y, x) == [5, 5, 5]


@pytest.mark.parametrize("recorded_edit_too", [False, True])
def test_second_order_never_reruns_a_kernel_on_an_edited_input(x, recorded_edit_too):
    h = x * 1
    y = h.exp()
    h.data += 1
    if recorded_edit_too:
        h += 1
    with pytest.raises(RuntimeError, match="inplace"):
        torch.autograd.grad(y.sum(), x, create_graph=True)


def test_a_refused_edit_changes_nothing(x):
    counts = torch.tensor([1, 2])
    with torch.no_grad():
        unrecorded = (h := torch.ones(3))[:]
    for edit, message in [
        (lambda: x.add_(1), "no_grad"),
        (lambda: x[1:].zero_(), "leaf"),
        (lambda: counts.mul_(0.5), r"\.float\(\)"),
        (lambda: h.add_(torch.ones(2, 3)), r"\(3,\) into \(2, 3\)"),
        (lambda: h.expand(2, 3).add_(1), "clone"),
        (lambda: unrecorded.add_(x), "made under no_grad"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            edit()
    assert (x.tolist(), counts.tolist(), h.tolist()) == ([1, 2, 3], [1, 2], [1, 1, 1])
