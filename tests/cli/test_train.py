import json
import pkgutil
import re
import runpy
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from idx_files import write_mnist

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, training
from tinygrad_mlp.cli import main
from tinygrad_mlp.cli.options import parse
from tinygrad_mlp.cli.output import Output


@pytest.fixture(autouse=True)
def offline_in_an_empty_folder(tmp_path, monkeypatch):
    def refuse(self):
        raise OSError("No download in tests.")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.MNIST, "_download", refuse)


def run(line):
    try:
        return main(line.split())
    except SystemExit as stop:
        return stop.code


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text(encoding="utf-8"))


def report(folder):
    return Path(folder, "report.html").read_text(encoding="utf-8")


def saved_model(folder):
    model = torch.models.MLP(metrics(folder)["sizes"])
    model.load_state_dict(torch.load(Path(folder, "model.safetensors")))
    return model


def test_the_bare_command_solves_spirals():
    command = [sys.executable, "-m", "tinygrad_mlp", "train"]
    printed = subprocess.run(command, capture_output=True, check=True).stdout.decode("ascii")
    scores = metrics("runs/spirals-1")
    assert scores["test_accuracy"] >= 0.97 and scores["linear_test_accuracy"] < 0.4
    assert f"{scores['test_accuracy']:.2%}" in printed
    assert training.evaluate(saved_model("runs/spirals-1"), *datasets.spirals()).accuracy >= 0.97
    page = report("runs/spirals-1")
    assert f"{scores['linear_test_accuracy']:.2%}" in page and "Decision regions" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_the_terminal_shows_the_settings_that_were_not_given(capsys):
    assert run("train --data xor --optimizer sgd --epochs 1") == 0
    given, defaults = capsys.readouterr().out.split("By default:")
    assert "--optimizer sgd --epochs 1" in given
    assert "--schedule cosine" in defaults and "--lr 0.3" in defaults and "--dropout" in defaults


@pytest.mark.slow
@pytest.mark.parametrize(("lr", "cause"), [(1, "too high"), (0.00001, "too low")])
def test_a_run_that_learnt_nothing_says_why_and_what_to_try(lr, cause, capsys):
    assert run(f"train --lr {lr} --epochs 20 --out run") == 0
    for text in (capsys.readouterr().out, report("run")):
        assert "No better than guessing" in text and f"Learning rate {cause}" in text
        assert "--lr 0.01" in text and "20.00%" in text
    assert metrics("run")["diagnosis"][1]["try"] == "--lr 0.01"
    assert f"learning rate {float(lr)}" in re.search("<title>(.*)</title>", report("run"))[1]


def test_a_diverged_linear_classifier_is_named(monkeypatch, capsys):
    def diverging(*sizes):
        model = torch.models.SoftmaxRegression(*sizes)
        model.fc1.bias.register_hook(lambda gradient: gradient * float("nan"))
        return model

    monkeypatch.setattr("tinygrad_mlp.cli.train.SoftmaxRegression", diverging)
    assert run("train --data xor --epochs 2 --out run") == 0
    for text in (capsys.readouterr().out, report("run")):
        assert "The linear classifier has no score: it diverged in epoch 1" in text
    assert metrics("run")["linear_diverged"] and metrics("run")["linear_test_accuracy"] is None


def test_without_graphviz_the_report_says_why_it_has_no_graph(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", "")
    assert run("train --data xor --epochs 1 --train-size 1 --out run") == 0
    assert "The graph is left out" in report("run") and "pip install pygraphviz" in report("run")


def test_the_reports_command_repeats_the_run_in_a_new_folder():
    assert run("train --data xor --epochs 2 --hidden 8,4 --dropout 0 0.2 --seed 3") == 0
    command = re.search("<code>(.*)</code>", report("runs/xor-1"))[1]
    assert run(re.sub("</?span>|tinygrad-mlp", "", command)) == 0
    first, second = (Path(f"runs/xor-{i}/model.safetensors").read_bytes() for i in (1, 2))
    assert first == second and metrics("runs/xor-1")["sizes"] == [2, 8, 4, 2]


def test_images_are_learnt_from_a_folder_and_mistakes_are_shown():
    write_mnist(Path("files"), train=200)
    assert run("train --data fashion-mnist --data-dir files --epochs 1 --train-size 3 --out a") == 0
    assert "Misclassified images" in report("a") and "Zalando" in report("a")
    assert run("train --data mnist --data-dir files --out b") == 0
    assert metrics("b")["test_accuracy"] == 1 and metrics("b")["settings"]["train_size"] == 180


def test_ctrl_c_keeps_the_best_model(monkeypatch):
    def interrupt(history):
        if history.epochs == 3:
            raise KeyboardInterrupt

    fit = training.fit
    monkeypatch.setattr(training, "fit", lambda *a, **k: fit(*a, **k, on_epoch=interrupt))
    assert run("train --data moons --out run") == 130
    assert metrics("run")["interrupted"] and len(metrics("run")["history"]) == 3
    assert training.evaluate(saved_model("run"), *datasets.moons()).accuracy > 0.9
    assert "interrupted" in report("run")


def signal_at(monkeypatch, target, call, number):
    """Send this process a signal, twice as the impatient do, as the target is called."""
    original, calls = pkgutil.resolve_name(target), count(1)

    def wrapper(*arguments, **options):
        if next(calls) == call:
            signal.raise_signal(number)
            signal.raise_signal(number)
        return original(*arguments, **options)

    monkeypatch.setattr(target, wrapper)


@pytest.mark.parametrize(
    ("target", "call", "number", "epochs", "words"),
    [
        ("training.fit", 1, signal.SIGTERM, 0, "before the first epoch ended"),
        ("optim.AdamW.step", 2, signal.SIGINT, 0, "before the first epoch ended"),
        ("optim.AdamW.step", 6, signal.SIGTERM, 1, "after 1 of 3 epochs"),
        ("cli.train.save", 1, signal.SIGINT, 3, "linear classifier was interrupted after 0"),
        ("optim.AdamW.step", 18, signal.SIGINT, 3, "linear classifier was interrupted after 1"),
        ("training.diagnose", 1, signal.SIGINT, 3, "A linear classifier, trained"),
        ("cli.train.render", 1, signal.SIGTERM, 3, "A linear classifier, trained"),
    ],
)
def test_a_signal_at_any_moment_leaves_a_true_report(
    target, call, number, epochs, words, monkeypatch
):
    handler = signal.getsignal(number)
    signal_at(monkeypatch, f"tinygrad_mlp.{target}", call, number)
    assert run("train --data xor --train-size 256 --epochs 3 --out run") == 128 + number
    assert len(metrics("run")["history"]) == epochs and words in report("run")
    assert ("Best epoch" in report("run")) == bool(epochs) == bool(metrics("run")["best_epoch"])
    assert saved_model("run") and signal.getsignal(number) is handler


def test_a_signal_before_training_leaves_nothing(monkeypatch, capsys):
    signal_at(monkeypatch, "tinygrad_mlp.cli.train.load_data", 1, signal.SIGTERM)
    assert run("train") == 143
    assert "before training" in capsys.readouterr().err and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "train,explain"),
        ("train --data cifar", "--data"),
        ("train --lr nan", "--lr"),
        ("train --lr 0,01", "such as 0.01"),
        ("train --epochs 0", "--epochs"),
        ("train --hidden 64,x", "--hidden"),
        ("train --hidden 99999 99999", "weights at most"),
        ("train --dropout 0.1 0.1 0.1", "2 hidden layers"),
        ("train --data-dir files", "--data mnist"),
        ("train --optimizer sgd --lr 1e6", "diverged in epoch 1"),
        ("train --lr 10", "Try --lr 0.01"),
        ("train --data mnist --data-dir files --train-size 61", "only 60 images"),
        ("train --data mnist --data-dir cut", "truncated"),
        ("train --data mnist", "No download"),
        ("train --out old", "already exists"),
        ("train --out old/step.py", "not a folder"),
        ("explain --out old", "already exists"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(line, message, capsys):
    write_mnist(Path("files"))
    (write_mnist(Path("cut")) / "t10k-images-idx3-ubyte.gz").write_bytes(b"\x1f\x8b")
    Path("old").mkdir()
    for name in ("metrics.json", "step.py"):
        Path("old", name).write_bytes(b"mine")

    def everything():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before = everything()
    assert run(line) in (1, 2)
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error and everything() == before


def test_a_folder_that_another_run_filled_meanwhile_is_left_alone():
    output = Output(Path(), "xor", ["metrics.json"])
    Path("metrics.json").touch()
    assert output.create() == Path("xor-1")


@pytest.mark.parametrize("typed", [["8", "4"], ["8,4"], ["8,", "4"], ["[8, 4]"], ["8 4"]])
def test_lists_are_read_however_they_are_typed(typed):
    assert parse(["train", "--hidden", *typed]).hidden == [8, 4]


def test_explain_writes_a_page_and_a_program_that_runs(capsys):
    assert run("explain") == 0
    assert "fc1" in Path("runs/explain-1/walkthrough.html").read_text(encoding="utf-8")
    capsys.readouterr()
    runpy.run_path("runs/explain-1/step.py", run_name="__main__")
    assert 0.5 < float(re.search(r"\d\.\d+", capsys.readouterr().out)[0]) < 1


def test_explain_does_not_ask_for_numba(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.setattr("tinygrad_mlp.compiler.step._say_once", pytest.fail)
    assert run("explain") == 0
