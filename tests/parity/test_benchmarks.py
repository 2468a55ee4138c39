"""The benchmarks' programs print PyTorch's numbers, and no call is left out."""

import runpy
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from parity.compare import assert_same_output

import tinygrad_mlp

ROOT = Path(__file__).parents[2]
LENGTHS = {"autoencoder": 2, "characters": 1, "diffusion": 20, "dqn": 40, "policy_gradient": 8}


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted((ROOT / "benchmarks" / "programs").glob("*.py")), ids=lambda path: path.stem
)
def test_a_program_prints_what_pytorch_prints(path, capsys):
    pytest.importorskip("torch")
    arguments = [str(path), str(LENGTHS[path.stem])]
    command = [sys.executable, "-m", "tinygrad_mlp", "run", *arguments]
    ours = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=100)
    assert (ours.returncode, ours.stderr) == (0, "")
    with patch("sys.argv", arguments):
        runpy.run_path(str(path))
    assert_same_output(ours.stdout, capsys.readouterr().out)


def test_every_public_call_has_a_case_that_runs(monkeypatch):
    module = runpy.run_path(str(ROOT / "benchmarks" / "call_cases.py"))
    for line in module["cases"](tinygrad_mlp):
        exec(line, module["operands"](tinygrad_mlp, 32, 16, requires_grad=False))
    monkeypatch.setattr(tinygrad_mlp.Tensor, "novelty", lambda self: self, raising=False)
    with pytest.raises(LookupError, match="novelty"):
        module["cases"](tinygrad_mlp)
