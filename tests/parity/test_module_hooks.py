"""Hooks on modules, finding parts by name, and parameters as one vector."""

import copy

import pytest
from parity.compare import failure

import tinygrad_mlp

torch = pytest.importorskip("torch")


def network(T):
    T.manual_seed(0)
    return T.nn.Sequential(T.nn.Linear(3, 4), T.nn.Tanh(), T.nn.Sequential(T.nn.Linear(4, 2)))


def watched(model):
    seen = []
    for layer in model:
        layer.register_full_backward_hook(lambda _, *grads: seen.append(grads))
    return seen


def pre_hooks_replace_inputs_until_removed(T):
    model, x, seen = network(T), T.randn(5, 3), []
    handle = model[1].register_forward_pre_hook(lambda _, inputs: inputs[0] * 2)
    model[1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs))
    model[1].register_forward_hook(lambda _, inputs, output: inputs[0] + output)
    hooked, twin = model(x), copy.deepcopy(model)
    handle.remove()
    return hooked, model(x), twin(x), seen


def backward_hooks_see_both_gradients_of_every_call(T):
    model = network(T)
    seen = watched(model)
    model(T.randn(5, 3)).square().sum().backward()
    model(T.randn(1, 3, requires_grad=True)).sum().backward()
    with T.no_grad():
        model(T.randn(5, 3))
    return seen, [p.grad for p in model.parameters()]


def a_backward_hook_replaces_only_its_modules_contribution(T):
    layer, x = network(T)[1], T.randn(4, requires_grad=True)
    layer.register_full_backward_hook(lambda _, inputs, outputs: (inputs[0].clamp(min=0.5),))
    (layer(layer(x)) + x * x).sum().backward()
    return x.grad


def several_inputs_and_outputs(T):
    class Pair(T.nn.Module):
        def forward(self, a, scale, b, c):
            return a * b * scale, "label", (a + c).sum()

    pair, a, c = Pair(), T.ones(2, requires_grad=True), T.ones(3, 2, requires_grad=True)
    seen = watched([pair])
    first, label, second = pair(a, 3, T.arange(2.0), c)
    (first.sum() + 2 * second).backward()
    return seen, label, a.grad


def second_derivatives_pass_through_backward_hooks(T):
    model, x = network(T), T.randn(5, 3, requires_grad=True)
    watched(model)
    (slope,) = T.autograd.grad(model(x).square().sum(), x, create_graph=True)
    slope.square().sum().backward()
    return x.grad, [p.grad for p in model.parameters()]


def parts_by_name(T):
    model = network(T)
    found = model.get_submodule("2.0"), model.get_submodule(""), model.get_parameter("2.0.bias")
    return found[0] is model[2][0], found[1] is model, found[2]


def a_vector_goes_in_and_comes_out(T):
    model, utils = network(T), T.nn.utils
    optimizer = T.optim.Adam(model.parameters())
    for _ in range(2):
        utils.vector_to_parameters(T.randn(26), model.parameters())
        optimizer.zero_grad()
        (utils.parameters_to_vector(model.parameters()).norm() + model(T.ones(3)).sum()).backward()
        optimizer.step()
    return list(model.parameters())


@pytest.mark.parametrize(
    "case",
    [
        pre_hooks_replace_inputs_until_removed,
        backward_hooks_see_both_gradients_of_every_call,
        a_backward_hook_replaces_only_its_modules_contribution,
        several_inputs_and_outputs,
        second_derivatives_pass_through_backward_hooks,
        parts_by_name,
        a_vector_goes_in_and_comes_out,
    ],
)
def test_same_as_pytorch(case):
    assert failure(case, torch, tinygrad_mlp) is None


def test_a_vector_of_the_wrong_length_changes_nothing():
    model = network(tinygrad_mlp)
    before = model[0].weight.clone()
    with pytest.raises(tinygrad_mlp.ShapeError, match="a vector of 26"):
        tinygrad_mlp.nn.utils.vector_to_parameters(tinygrad_mlp.zeros(25), model.parameters())
    assert model[0].weight.equal(before)


def test_a_wrong_path_names_the_parts_that_exist():
    with pytest.raises(AttributeError, match=r"Sequential has no '1' among \['0'\]"):
        network(tinygrad_mlp).get_submodule("2.1")


def test_a_compiled_step_runs_backward_hooks():
    model = network(tinygrad_mlp)
    seen, optimizer = watched(model), tinygrad_mlp.optim.SGD(model.parameters())
    step = tinygrad_mlp.compile_step(lambda x: model(x).sum(), optimizer, backend="numpy")
    for _ in range(2):
        step(tinygrad_mlp.ones(3))
    assert len(seen) == 6
