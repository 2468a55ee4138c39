"""Train the same thing eagerly and compiled, and compare everything that a step can change."""

import importlib.util

import numpy as np
import pytest

import tinygrad_mlp as torch

needs_numba = pytest.mark.skipif(not importlib.util.find_spec("numba"), reason="needs Numba")
BACKENDS = ["numpy", pytest.param("numba", marks=needs_numba)]


def eager_step(loss_fn, optimizer, clip_norm=None):
    def step(*arguments):
        optimizer.zero_grad()
        loss = loss_fn(*arguments)
        loss.backward()
        if clip_norm is not None:
            params = [p for group in optimizer.param_groups for p in group["params"]]
            torch.nn.utils.clip_grad_norm_(params, clip_norm)
        optimizer.step()
        return loss

    return step


def flatten(thing):
    if isinstance(thing, torch.nn.Module):
        return flatten([thing.state_dict(), [p.grad for p in thing.parameters()]])
    if isinstance(thing, torch.optim.Optimizer):
        return flatten(thing.state_dict()["state"])
    if isinstance(thing, dict):
        return flatten([thing[key] for key in sorted(thing)])
    if isinstance(thing, list | tuple):
        return [leaf for part in thing for leaf in flatten(part)]
    return [thing.detach().numpy() if isinstance(thing, torch.Tensor) else thing]


def assert_same(actual, expected, tolerance=2e-4):
    for got, want in zip(flatten(actual), flatten(expected), strict=True):
        if want is None:
            assert got is None
        else:
            np.testing.assert_allclose(got, want, tolerance, tolerance / 10, strict=True)


def assert_agree(program, backend, ran_as=None, tolerance=2e-4):
    """`program(make_step)` trains something and returns what should be compared."""
    steps = []

    def compiled(*arguments):
        steps.append(torch.compile_step(*arguments, backend=backend))
        return steps[-1]

    torch.manual_seed(0)
    expected = program(eager_step)
    torch.manual_seed(0)
    assert_same(program(compiled), expected, tolerance)
    assert {step.ran_as for step in steps} == {ran_as or backend}
