"""The printed program stands alone, and takes the same step."""

import copy
import re
import subprocess
import sys

import numpy as np
import pytest
from compiled_twins import assert_same

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import nn

RUN_ALONE = """
import runpy, sys
import numpy as np
sys.modules["tinygrad_mlp"] = sys.modules["numba"] = sys.modules["scipy"] = None
found = runpy.run_path("step.py", run_name="__main__")
np.savez("after.npz", **{k: v for k, v in found.items() if isinstance(v, np.ndarray | np.generic)})
"""


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(9, 20)
        self.fc1, self.norm, self.drop = nn.Linear(40, 16), nn.BatchNorm1d(16), nn.Dropout(0.3)
        self.fc2 = nn.Linear(16, 3)

    def forward(self, tokens):
        return self.fc2(self.drop(F.gelu(self.norm(self.fc1(self.table(tokens).flatten(1))))))


def make(kind=torch.optim.SGD, **options):
    model = Net()
    optimizer = kind(model.parameters(), lr=0.1, **options)
    step = torch.compile_step(
        lambda tokens, labels: F.cross_entropy(model(tokens), labels),
        optimizer,
        0.5,
        backend="numpy",
    )
    return model, step, (torch.randint(9, (8, 2)), torch.randint(3, (8,)))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (torch.optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        (torch.optim.AdamW, {"amsgrad": True, "eps": 1e-3}),
        (torch.optim.Adadelta, {"maximize": True}),
    ],
)
def test_it_takes_the_next_step_without_this_package(kind, options, tmp_path):
    model, step, batch = make(kind, **options)
    step(*batch)
    (tmp_path / "step.py").write_text(step.source(), "ascii")
    subprocess.run([sys.executable, "-c", RUN_ALONE], cwd=tmp_path, check=True)
    with np.load(tmp_path / "after.npz") as after:
        assert_same(after["loss"], step(*batch), 1e-5)
        for name, tensor in model.state_dict().items():
            assert_same(after[name.replace(".", "_")], tensor, 1e-4)


def test_it_reads_like_a_derivation_by_hand():
    _, step, batch = make()
    code = step.source(*batch).partition("# The data")[0]
    assert re.findall(r"# ---- (\w+)", code) == ["Forward", "Backward", "Update"]
    assert "fc2_out = drop_out @ fc2_weight.T + fc2_bias  # (8, 3)" in code
    assert "grad_fc2_weight = grad_fc2_out.T @ drop_out  # (3, 16)" in code
    assert "fc2_weight -= lr * clipped_grad_fc2_weight" in code
    assert not re.search(r"\b[tv]\d+\b", code)


def test_printing_changes_nothing():
    model, step, batch = make(torch.optim.Adam)
    before = copy.deepcopy(model.state_dict())
    assert step.source(*batch) == step.source(*batch)
    assert_same(model.state_dict(), before, 0)
    assert not step.optimizer.state


def test_loose_tensors_keep_their_variable_names_and_odd_names_stay_harmless():
    w1 = torch.randn(2, 2, requires_grad=True)
    model = nn.Sequential(
        {'层"\nimport os': nn.Linear(2, 2), "np": nn.Tanh(), "if": nn.Linear(2, 1)}
    )
    optimizer = torch.optim.SGD([w1, *model.parameters()], lr=0.1)
    step = torch.compile_step(lambda np: model(np @ w1 * -2).sum(), optimizer, backend="numpy")
    source, found = step.source(torch.ones(3, 2)), {"__name__": "__main__"}
    assert source.isascii() and "grad_w1 = " in source
    exec(source, found)
    assert_same([found["loss"], found["w1"]], [step(torch.ones(3, 2)), w1])


def test_what_cannot_be_printed_says_why():
    model, step, batch = make()
    with pytest.raises(TypeError, match="Take a step first"):
        step.source()
    step.loss_fn = lambda tokens, labels: model(tokens).sum() * model(tokens).sum().item()
    with pytest.raises(RuntimeError, match="cannot be printed, because it needs a tensor's values"):
        step.source(*batch)
    assert model.norm.num_batches_tracked == 0
