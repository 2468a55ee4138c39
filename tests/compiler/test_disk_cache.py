"""Machine code is kept for later processes, and a damaged or busy cache does no harm."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("numba")

PROGRAM = """
import tinygrad_mlp as torch
w = torch.ones(2, 2, requires_grad=True)
step = torch.compile_step(lambda: (w @ w).sum(), torch.optim.SGD([w], lr=0.125))
print([step().item() for _ in range(2)], step.ran_as)
"""


def run(cache, processes=1, backend="numba", **variables):
    """Whether each process loaded its machine code, having checked its result."""
    environment = {**os.environ, "TINYGRAD_MLP_CACHE": str(cache), "NUMBA_DEBUG_CACHE": "1"}
    environment |= variables
    command = [sys.executable, "-c", PROGRAM]
    started = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(processes)
    ]
    outputs = [process.communicate()[0] for process in started]
    assert all(output.endswith(f"[8.0, 2.0] {backend}\n") for output in outputs)
    return ["data loaded" in output for output in outputs]


def test_two_at_once_then_reuse_then_damage(tmp_path):
    run(tmp_path, processes=2)
    run(tmp_path)  # a race may have left the entry unsealed
    assert run(tmp_path) == [True]
    for file in tmp_path.rglob("*.nbc"):
        data = bytearray(file.read_bytes())
        data[500:900] = bytes(400)
        file.write_bytes(data)
    assert run(tmp_path) == [False]
    assert run(tmp_path) == [True]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file") == [False]


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi"])
def test_damage_in_numbas_own_cache_folder(tmp_path, pattern):
    folders = {"cache": tmp_path / "ours", "NUMBA_CACHE_DIR": str(tmp_path / "numba")}
    assert run(**folders) == [False]
    for file in (tmp_path / "numba").rglob(pattern):
        data = file.read_bytes()
        file.write_bytes(data[:500] + bytes(400) + data[900:])
    assert run(**folders) == [False]
    assert run(**folders) == [True]


def test_with_numba_switched_off_a_step_runs_as_numpy(tmp_path):
    assert run(tmp_path, backend="numpy", NUMBA_DISABLE_JIT="1") == [False]
