import inspect
from functools import partial

import pytest
from parity import calls, cases
from parity.compare import failure

import tinygrad_mlp

torch = pytest.importorskip("torch")

CASES = {n: f for n, f in inspect.getmembers(cases, inspect.isfunction) if not n.startswith("_")}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    assert failure(CASES[name], torch, tinygrad_mlp, name.startswith("refuse_")) is None


@pytest.mark.parametrize("line", calls.AGREE)
def test_same_values_and_gradients(line):
    assert failure(partial(calls.evaluate, line), torch, tinygrad_mlp) is None


@pytest.mark.parametrize("line", calls.REFUSED)
def test_both_refuse(line):
    assert failure(partial(calls.evaluate, line), torch, tinygrad_mlp, must_raise=True) is None


@pytest.mark.parametrize("ours", ["x * 1.01", "x.double()", "x[:2]", "x.data", "2 * x - x.data"])
def test_a_difference_is_noticed(ours):
    assert failure(lambda T: calls.evaluate("x" if T is torch else ours, T), torch, tinygrad_mlp)
