"""Where nothing needs recording, NumPy does the work alone. That must never show."""

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp.engine.modes import switched

CALLS = """
x[1]; x[-1][2]; x[1:][0]; x[7]; x[0, 0][0]; list(x); x @ x[0]; x[0] @ x[0]; x[:, 0] @ x
torch.cat([x, x], -1); torch.cat([x, x], 2); torch.cat([x, x[0]]); torch.cat([x.T, x.T])
torch.cat([x, i]); torch.cat([i, x]); torch.cat([x.half(), i]); torch.cat([x, torch.tensor([])])
torch.cat([x[0, 0], x[0, 0]]); torch.cat([x, 1.0]); torch.cat(x); torch.cat([])
torch.cat([x], None)
torch.stack([x, x]); torch.stack([x.T, x.T]); torch.stack([x[0, 0], i[0, 0]])
torch.stack([x, x.T])
torch.stack([x[:0], x.T[:0]]); torch.stack([x[0, :1], x[0, 0]]); torch.stack([i > 2, i.byte()])
x.add_(x[0]); x.sub_(x.flip(0)); x.mul_(1e39); x.div_(0); x[0].add_(x); x.add_(i); i.add_(0.5)
i.div_(2); x.add_(x.double()); x.half().mul_(1e5); x[0].expand(2, 3).add_(1); x.add_(2, alpha=3)
x[:, 1:].add_(x[:, :-1]); x[0, 0].add_(x[0, :1]); x.copy_(x[1]); x.copy_(x.T); i.byte().fill_(256)
"""


class Onlooker:
    """While anything observes, every call goes through the engine."""

    def forward(self, *arguments):
        pass


def outcome(call):
    x, i = torch.arange(6.0).reshape(2, 3).clone(), torch.arange(6).reshape(2, 3)
    try:
        result = eval(call, {"torch": torch, "x": x, "i": i})
    except Exception as error:
        return repr(error), x.tolist()
    parts = result if isinstance(result, list) else [result]
    return [(repr(part), part.is_contiguous()) for part in [*parts, x]]


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))
def test_the_result_or_error_is_the_engines(call):
    with switched(observer=Onlooker()):
        expected = outcome(call)
    assert outcome(call) == expected


@pytest.mark.parametrize(
    "use",
    [torch.stack, torch.cat, lambda rows: torch.zeros(2).add_(rows[0]), lambda rows: rows[0][1]],
)
def test_a_row_follows_a_later_edit_of_its_base(use):
    w, table = torch.ones(2, requires_grad=True), torch.zeros(3, 2)
    rows = [table[0]]
    table += w * 3
    use(rows).sum().backward()
    assert w.grad[1] == 3


def test_a_row_taken_under_no_grad_stays_outside_the_graph():
    w, table = torch.ones(2, requires_grad=True), torch.zeros(3, 2)
    with torch.no_grad():
        row = table[0]
    table += w
    assert not row[1].requires_grad
    assert not torch.stack([row]).requires_grad


def test_backward_notices_an_update_by_hand():
    w = torch.ones(2, requires_grad=True)
    loss = (w * w).sum()
    with torch.no_grad():
        w -= 0.5
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


def test_a_joined_tensor_has_memory_of_its_own():
    x = torch.zeros(2)
    for join in (torch.cat, torch.stack):
        assert not np.shares_memory(join([x]).numpy(), x.numpy())
