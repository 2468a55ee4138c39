"""fused=True gives what the ordinary update gives, whatever changes between steps."""

import copy
import pickle
import sys
from functools import partial

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import optim

pytest.importorskip("numba")

ALGORITHMS = [
    partial(optim.SGD, lr=0.1, momentum=0.9, dampening=0.5, weight_decay=0.1),
    partial(optim.Adam, lr=0.1, amsgrad=True, maximize=True),
    partial(optim.RMSprop, momentum=0.5, centered=True),
    optim.AdamW,
    optim.Adagrad,
    optim.Adadelta,
]


def parameters():
    torch.manual_seed(0)
    made = torch.randn(3, 4), torch.randn(5, dtype=torch.float64), torch.randn(())
    return [x.requires_grad_() for x in made]


def members(optimizer):
    return [p for group in optimizer.param_groups for p in group["params"]]


def train(optimizer, steps=2, used=slice(None)):
    for _ in range(steps):
        optimizer.zero_grad()
        sum((p * p + p.sin()).sum() for p in members(optimizer)[used]).backward()
        optimizer.step()
    return optimizer


def backends(optimizer):
    return {runner and runner.backend for runner in optimizer._native._programs.values()}


def check(program, make=optim.Adam, params=parameters):
    """Run the program on a fused optimizer and an ordinary one, and compare all that they hold."""
    fused, ordinary = [program(make(params(), fused=fused)) for fused in (True, False)]
    for p, q in zip(members(fused), members(ordinary), strict=True):
        torch.testing.assert_close(p, q)
        torch.testing.assert_close(fused.state[p], ordinary.state[q])
    return fused


@pytest.mark.parametrize("make", ALGORITHMS)
def test_every_formula_runs_natively(make):
    assert backends(check(partial(train, steps=4), make)) == {"numba"}


def test_a_changed_rate_is_followed_without_compiling_again():
    def program(optimizer):
        for rate in (0.1, 0.5, 0.01):
            optimizer.param_groups[0]["lr"] = rate
            train(optimizer)
        return optimizer

    assert len(check(program)._native._programs) == 1


def load_earlier_state(optimizer):
    saved = copy.deepcopy(optimizer.state_dict())
    train(optimizer).load_state_dict(saved)


def give_new_memory(optimizer):
    members(optimizer)[0].data = torch.ones(4, 3).t()


def add_a_group(optimizer):
    optimizer.add_param_group({"params": torch.ones(40000, requires_grad=True), "lr": 0.3})


@pytest.mark.parametrize(
    "change",
    [
        load_earlier_state,
        give_new_memory,
        add_a_group,
        copy.deepcopy,
        lambda optimizer: pickle.loads(pickle.dumps(optimizer)),
        lambda optimizer: optimizer.state.clear(),
        lambda optimizer: optimizer.param_groups[0].update(weight_decay=0.5),
        lambda optimizer: train(optimizer, used=slice(1, None)),
    ],
)
def test_changes_between_steps_are_followed(change):
    def program(optimizer):
        return train(change(train(optimizer)) or optimizer)

    assert "numba" in backends(check(program))


def test_a_gradient_may_have_any_layout_and_is_left_alone():
    def program(optimizer):
        weight = members(train(optimizer))[0]
        for grad in (torch.arange(12.0).reshape(4, 3).t(), torch.ones(4).expand(3, 4)):
            optimizer.zero_grad()
            weight.grad, before = grad, grad.clone()
            optimizer.step()
            assert weight.grad.equal(before)
        return optimizer

    check(program)


def test_half_precision_and_shared_memory():
    def params():
        memory = torch.linspace(1, 2, 6)
        return [x.detach().requires_grad_() for x in (memory[:4], memory[2:])]

    check(train, params=params)
    check(train, optim.SGD, lambda: [torch.ones(3, dtype=torch.float16, requires_grad=True)])


def test_backward_still_refuses_weights_that_were_stepped():
    optimizer = train(optim.Adam(parameters(), fused=True))
    loss = members(optimizer)[0].sin().sum()
    train(optimizer)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


def test_a_formula_that_cannot_be_traced_is_run_as_it_is():
    class Median(optim.SGD):
        @staticmethod
        def update(param, grad, *, lr, **others):
            param -= lr * float(np.median(grad))

    assert backends(check(train, Median)) == {None}


def test_without_numba_it_is_the_ordinary_update(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    assert check(train)._native is False
