"""Every kernel in the registry against finite differences, and against the laws of registry.py."""

import importlib
import inspect
import pkgutil

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from kernels.kernel_examples import EXAMPLES, Draw

import tinygrad_mlp as torch
from tinygrad_mlp import kernels
from tinygrad_mlp.autograd import GradcheckError, gradcheck, gradgradcheck
from tinygrad_mlp.core.apply import apply
from tinygrad_mlp.engine.box import innermost
from tinygrad_mlp.engine.memory import arrays_kept_by
from tinygrad_mlp.kernels.registry import KERNELS, SHAPE_ONLY

for found in pkgutil.iter_modules(kernels.__path__):
    importlib.import_module(f"{kernels.__name__}.{found.name}")

WITHOUT_RULES = {"no_gradient", "running_mean", "running_variance"}
TIGHT = {"atol": 1e-6, "rtol": 1e-6}


def is_float(x):
    return isinstance(x, np.ndarray) and x.dtype.kind == "f"


def check(checker, kernel, operands, options):
    tensors = [
        torch.tensor(x, requires_grad=is_float(x)) if isinstance(x, np.ndarray) else x
        for x in operands
    ]
    return checker(lambda *given: apply(kernel, *given, **options), tensors, **TIGHT)


def test_every_kernel_has_an_example():
    assert EXAMPLES.keys() == KERNELS.keys()


@pytest.mark.parametrize("checker", [gradcheck, gradgradcheck])
@pytest.mark.parametrize("name", sorted(KERNELS.keys() - WITHOUT_RULES))
@settings(max_examples=12)
@given(data=st.data())
def test_rules_match_finite_differences(name, checker, data):
    assert check(checker, KERNELS[name], *EXAMPLES[name](Draw(data)))


def test_the_checker_rejects_a_wrong_rule():
    def slightly_wrong(x):
        return np.sin(x), (lambda g: g * np.cos(x) * 1.001,)

    with pytest.raises(GradcheckError):
        check(gradcheck, slightly_wrong, [np.array([0.3, 1.0])], {})


def test_the_checker_rejects_a_rule_that_is_right_to_first_order_only():
    def forgetful(x):
        slope = np.cos(innermost(x))
        return np.sin(x), (lambda g: g * slope,)

    assert check(gradcheck, forgetful, [np.array([0.3, 1.0])], {})
    with pytest.raises(GradcheckError):
        check(gradgradcheck, forgetful, [np.array([0.3, 1.0])], {})


def frozen(x):
    if isinstance(x, np.ndarray):
        x = x.astype(np.float32) if is_float(x) else x.copy()
        x.flags.writeable = False
    return x


@pytest.mark.parametrize("name", sorted(KERNELS))
@settings(max_examples=10)
@given(data=st.data())
def test_laws(name, data):
    kernel, (operands, options) = KERNELS[name], EXAMPLES[name](Draw(data))
    operands = [frozen(x) for x in operands]  # so that a write into one raises
    options = {"dtype": np.dtype("float32")} if name == "copy" else options
    assert not list(arrays_kept_by(tuple(options.values())))

    value, rules = kernel(*operands, **options)
    value = np.asarray(value)
    assert value.dtype == np.float32
    assert np.array_equal(value, kernel(*operands, **options)[0])
    assert len(rules) >= sum(map(is_float, operands)) or (name in WITHOUT_RULES and not rules)

    g = frozen(np.full(value.shape, 0.7))
    for operand, rule in zip(operands, rules, strict=False):
        kept, contribution = list(arrays_kept_by(rule)), np.asarray(rule(g))
        assert contribution.dtype == np.float32
        assert np.broadcast_shapes(contribution.shape, operand.shape) == contribution.shape
        assert np.array_equal(contribution, np.asarray(rule(g))), "a rule changed what it keeps"
        assert not any(np.shares_memory(contribution, x) for x in [*kept, *operands, value])
        assert not (kernel in SHAPE_ONLY and kept)


@pytest.mark.parametrize("name", sorted(KERNELS))
def test_a_kernel_is_documented_and_draws_nothing(name):
    assert KERNELS[name].__doc__.startswith("y")
    assert "random." not in inspect.getsource(inspect.getmodule(KERNELS[name]))
