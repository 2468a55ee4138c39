"""gradcheck, whole Jacobians and anomaly detection."""

import math

import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import autograd
from tinygrad_mlp.autograd.functional import hessian, jacobian


def leaf(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def test_gradcheck_says_which_derivative_is_wrong_and_leaves_its_inputs_alone():
    x = leaf(0.0, 3.0)
    message = r"input 1: 1 of 4.*element \[1\].*backward gives 3 and finite differences give 6"
    with pytest.raises(autograd.GradcheckError, match=message):
        autograd.gradcheck(lambda n, x: x.detach() * x, (2, x))
    assert (x.tolist(), x.grad) == ([0, 3], None)


def test_gradcheck_rejects_a_function_that_left_the_graph_or_gives_nan():
    for function in (lambda x: x.detach() * 2, lambda x: (-x).sqrt()):
        assert not autograd.gradcheck(function, leaf(1.0), raise_exception=False)


def test_gradcheck_reaches_weights_that_a_model_holds():
    model, x = torch.nn.Linear(2, 2).double(), torch.randn(3, 2).double()
    assert autograd.gradgradcheck(lambda *_: model(x).tanh(), tuple(model.parameters()))


def test_gradcheck_warns_of_float32():
    with pytest.warns(torch.MistakeWarning, match="float64"):
        autograd.gradcheck(torch.neg, torch.zeros(1, requires_grad=True))


def test_jacobian_and_hessian_work_under_no_grad():
    x = torch.tensor([2.0, 3.0])
    with torch.no_grad():
        assert jacobian(lambda x: x * x[0], x).tolist() == [[4, 0], [3, 2]]
        assert hessian(lambda x: x[0] ** 2 * x[1], x).tolist() == [[6, 4], [4, 0]]


def test_the_first_forward_anomaly_is_named_with_its_line():
    with pytest.raises(RuntimeError, match="log returned inf") as caught, autograd.detect_anomaly():
        (leaf(0.0).log() * 0).sum()
    assert __file__ in str(caught.value) and "(leaf(0.0).log() * 0).sum()" in str(caught.value)
    assert not autograd.is_anomaly_enabled()


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_backward_anomaly_points_at_the_forward_line(create_graph):
    with autograd.detect_anomaly():
        root = leaf(0.0).sqrt()
        with pytest.raises(RuntimeError, match=r"(?s)SqrtBackward.*nan.*root = leaf"):
            (root * 0).backward(create_graph=create_graph)


def test_nan_from_the_data_is_called_so():
    with autograd.detect_anomaly(), pytest.raises(RuntimeError, match="already held nan"):
        (leaf(1.0) * torch.tensor([math.nan])).backward()


def test_a_deliberate_inf_is_no_anomaly():
    x = leaf(1.0, 1.0, -1.0)
    with autograd.detect_anomaly():
        x.clamp(min=-5).masked_fill(x < 0, -math.inf).softmax(0)[0].backward()
    assert x.grad.tolist() == [0.25, -0.25, 0]


def test_set_detect_anomaly_as_a_switch_and_as_a_block():
    autograd.set_detect_anomaly(True)
    try:
        with autograd.set_detect_anomaly(False):
            assert leaf(-1.0).log().isnan()
        with pytest.raises(RuntimeError, match="log returned nan"):
            leaf(-1.0).log()
    finally:
        autograd.set_detect_anomaly(False)
    assert leaf(-1.0).log().isnan()
