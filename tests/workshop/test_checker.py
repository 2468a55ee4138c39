"""The two commands as a learner, a teacher and a notebook use them."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import workshop
from tinygrad_mlp.cli import main
from tinygrad_mlp.viz.graph import rendering
from tinygrad_mlp.workshop.folder import ENGINE, HANDOUT, PICTURE, blank
from tinygrad_mlp.workshop.handout import autodiff
from tinygrad_mlp.workshop.judging.trial import close

SOLUTION = (HANDOUT / ENGINE).read_text("utf-8")
NO_TRANSPOSE = "g @ b.T", "g @ b"
FIRST_LINE = "    grad = np.empty(x.shape)\n"


def test_the_blank_asks_for_step_1(tmp_path, capsys):
    folder = str(tmp_path / "my work é")
    assert main(["workshop", folder]) == 0
    assert main(["check", folder]) == 1
    out = capsys.readouterr().out
    assert "Step 1: This is yours to write next" in out
    assert re.search(r'> +\d+ \| +raise NotImplementedError\("step 1"\)', out)


@pytest.mark.parametrize("step", range(1, 14))
def test_each_step_needs_only_those_before_it(step, tmp_path, first_failure):
    done = re.sub(r"Step (\d+)\.", lambda m: m[0] if int(m[1]) >= step else "Done.", SOLUTION)
    (tmp_path / ENGINE).write_text(blank(done), "utf-8")
    failed, found = first_failure(tmp_path / ENGINE, range(max(1, step - 1), step + 1))
    assert (failed, found["status"]) == (step, "unwritten")
    assert f"Step {step}." in found["excerpt"]


def test_the_solution_passes_and_leaves_no_files(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["workshop", ".", "--solved"]) == 0
    assert main(["check"]) == 0
    assert "13 of 13 steps pass" in capsys.readouterr().out
    assert sorted(os.listdir()) == ["autodiff.py", "experiment.py"]


def test_the_solution_agrees_with_the_package():
    """The checker's expected values come from the solution, so it needs a check of its own."""
    rng = np.random.default_rng(0)
    arrays, labels = [rng.normal(size=s) for s in ((4, 3), (3, 5), (5,), (4, 1))], [0, 4, 2, 2]

    def scores(x, w, b, c):
        h = x @ w + b
        return h.sigmoid() * c + h.relu()

    ours = [autodiff.Tensor(array) for array in arrays]
    theirs = [torch.tensor(array, requires_grad=True) for array in arrays]
    scores(*ours).cross_entropy(labels).backward()
    torch.nn.functional.cross_entropy(scores(*theirs), torch.tensor(labels)).backward()
    assert all(close(a.grad, b.grad.numpy()) for a, b in zip(ours, theirs, strict=True))


@pytest.mark.parametrize("solved", [[], ["--solved"]])
def test_nothing_is_overwritten(tmp_path, capsys, solved):
    (tmp_path / "experiment.py").write_text("mine")
    assert main(["workshop", str(tmp_path)]) == 0
    (tmp_path / ENGINE).write_text("mine")
    assert main(["workshop", str(tmp_path), *solved]) == 1
    assert "already exists" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine", "mine"]


def test_a_missing_file_says_how_to_make_one(tmp_path, capsys):
    assert main(["check", str(tmp_path)]) == 1
    assert "tinygrad-mlp workshop" in capsys.readouterr().err


def test_a_teacher_gets_each_step_that_can_be_judged(engine, capsys):
    file = engine(*NO_TRANSPOSE, FIRST_LINE, FIRST_LINE + "    print('noise')\n")
    assert main(["check", str(file.parent), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    others = {s["step"]: s["status"] for s in report["steps"] if s["status"] != "passed"}
    assert others == {6: "failed", 10: "skipped", 11: "skipped", 13: "skipped"}
    assert (report["passed"], report["steps"][5]["slip"]) == (False, "missing-transpose")


def test_a_notebook_shows_the_picture_until_the_slip_is_fixed(engine):
    file = engine(*NO_TRANSPOSE)
    report = workshop.check(file.parent)
    assert not report
    assert "wrong gradient" in report._repr_svg_()
    engine()
    assert workshop.check(file.parent)
    assert not file.with_name(PICTURE).exists()


def test_without_graphviz_the_edge_is_told_in_words(engine, capsys, monkeypatch):
    def save(*_):
        raise rendering.GraphvizMissing

    monkeypatch.setattr(rendering, "save", save)
    assert workshop.check(engine(*NO_TRANSPOSE)).failure.picture is None
    assert "from y = a @ b back to its left operand a" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("    grad = = 1", "SyntaxError"),
        ("    break", "SyntaxError"),
        ("    grad = nothing", "NameError"),
        ("    numeric_gradient(f, x)", "RecursionError"),
        ("    raise SystemExit(0)", "SystemExit"),
        ("    input()", "EOFError"),
        pytest.param("    while True: print(1)", "endless loop", marks=pytest.mark.slow),
    ],
)
def test_broken_code_gets_a_short_message_with_its_line(engine, capsys, line, said):
    file = engine(FIRST_LINE, f"{line}\n")
    failure = workshop.check(file).failure
    out = capsys.readouterr().out
    assert (failure.step, failure.status) == (1, "failed")
    assert failure.line == SOLUTION.splitlines(keepends=True).index(FIRST_LINE) + 1
    assert said in out
    assert "Traceback" not in out
    assert len(out.splitlines()) < 30


def test_grading_goes_on_after_a_crash(engine):
    report = workshop.check(engine(FIRST_LINE, "    import os; os._exit(0)\n"), grade=True)
    assert [result.status for result in report.steps] == ["failed"] + ["passed"] * 12


def test_a_file_from_notepad(tmp_path):
    source = blank(SOLUTION).replace("\n", "\r\n") + "# größer"
    (tmp_path / ENGINE).write_bytes(source.encode("utf-8-sig"))
    assert workshop.check(tmp_path).failure.status == "unwritten"
    (tmp_path / ENGINE).write_bytes(source.encode("utf-16"))
    assert "UTF-8" in workshop.check(tmp_path).failure.problem


@pytest.mark.slow
def test_the_finished_engine_learns_the_spirals(tmp_path):
    script = workshop.create(tmp_path, solved=True).with_name("experiment.py")
    out = subprocess.check_output([sys.executable, script], encoding="utf-8")
    assert float(re.search(r"accuracy: (.*)%", out)[1]) > 97
    assert {p.name for p in tmp_path.glob("*.png")} == {"spirals-loss.png", "spirals-regions.png"}
