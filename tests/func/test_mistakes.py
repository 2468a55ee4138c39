"""A learner's slips with the transforms get a message that names the cause and the fix."""

import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import func, nn

SLIPS = {
    "grad(x.sum())": "takes a function, but got Tensor",
    "vmap(model(x))": "vmap takes a function",
    "vjp(model(x), x)": "vjp takes a function",
    "jvp(model(x), (x,), (x,))": "jvp takes a function",
    "jacrev(model(x))": "jacrev takes a function",
    "jacfwd(model(x))": "jacfwd takes a function",
    "hessian(x.sum())": "hessian takes a function",
    "grad(model)(x)": "returns one number.*jacrev",
    "grad(torch.sum)(x.long())": "needs floats",
    "grad(torch.sum)(model)": "named_parameters",
    "grad(torch.sum)(model.parameters())": "named_parameters",
    "jvp(model, x, x)": "as tuples",
    "vmap(torch.add)(x, x[0])": "Check in_dims",
    "vmap(nn.BatchNorm1d(4))(x[None])": "eval",
    "functional_call(model.state_dict(), model, x)": "takes the model first",
    "functional_call(model, list(model.parameters()), x)": "dict from names",
    "stack_module_state(model)": "list of models",
    "stack_module_state(nn.Sequential(model, model))": "list of models",
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_named_and_leaves_no_trace(slip):
    model, x = nn.Linear(4, 2), torch.rand(5, 4)
    with pytest.raises((TypeError, ValueError, RuntimeError), match=SLIPS[slip]):
        eval(slip, {**vars(func), "torch": torch, "nn": nn, "model": model, "x": x})
    model(x).sum().backward()
    assert model.bias.grad.tolist() == [5, 5]
