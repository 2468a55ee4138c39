"""Each experiment runs on small data, and finds what its page says."""

import importlib
import math
import runpy
import struct
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SEGMENTS = {  # of a seven-segment display
    "a": np.s_[5:8, 8:20],
    "b": np.s_[5:15, 17:20],
    "c": np.s_[13:23, 17:20],
    "d": np.s_[20:23, 8:20],
    "e": np.s_[13:23, 8:11],
    "f": np.s_[5:15, 8:11],
    "g": np.s_[13:16, 8:20],
}
DIGITS = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]


def write_digits(folder, sizes, mislabelled=0.0):
    """Digits in MNIST's format, shifted at random, which a linear model finds hard."""
    rng, glyphs = np.random.default_rng(0), np.zeros((10, 28, 28))
    for glyph, segments in zip(glyphs, DIGITS, strict=True):
        for segment in segments:
            glyph[SEGMENTS[segment]] = 200
    for split, n in zip(("train", "t10k"), sizes, strict=True):
        labels = rng.integers(10, size=n)
        pixels = np.array([np.roll(glyphs[i], rng.integers(-3, 4, 2), (0, 1)) for i in labels])
        pixels += rng.uniform(0, 55, pixels.shape) * (rng.random(pixels.shape) < 0.3)
        labels = np.where(rng.random(n) < mislabelled, rng.integers(10, size=n), labels)
        for name, array in [("images-idx3", pixels), ("labels-idx1", labels)]:
            header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
            (folder / f"{split}-{name}-ubyte").write_bytes(header + array.astype("u1").tobytes())
    return folder


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("digits"), (2400, 500))


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    with matplotlib.rc_context():
        yield


@pytest.fixture
def run(tmp_path, capsys):
    def run(name, **options):
        found = importlib.import_module(name).main(out=tmp_path / "out", **options)
        (figure,) = (tmp_path / "out").glob(f"{name}*.png")
        printed = capsys.readouterr().out
        assert figure.stat().st_size > 5000 and printed.isascii()
        sys.stdout.write(printed)  # pytest shows it if the finding fails
        return found

    return run


def test_xor_needs_a_hidden_layer_that_bends(run):
    found = run("xor")
    one, stacked, hidden = found["losses"].values()
    assert one == pytest.approx(math.log(2), abs=1e-3)
    assert stacked == pytest.approx(math.log(2), abs=1e-3)
    assert hidden < 0.05 and found["gap"] < 1e-5


def test_learnt_features_are_what_beats_the_linear_model(run, digits):
    found = run("linear_vs_mlp", data_dir=digits, epochs=12)
    assert found["spirals"]["linear"] < 0.35
    for scores in found.values():
        assert min(scores["MLP"], scores["linear on hidden"]) > max(0.97, scores["linear"] + 0.03)


def test_classic_lab_does_better_from_scaled_weights(run, digits):
    found = run("classic_lab", data_dir=digits, epochs=100)
    assert found["MLP, scaled weights"] > found["MLP, randn weights"] + 0.05 > 0.25


def test_hyperparameters(run, digits, monkeypatch):
    fewer = {
        "fraction": [0.02, 1.0],
        "lr": [0.0001, 0.01, 0.1],
        "width": [4, 256],
        "depth": [0, 2],
        "batch_size": [16, 1024],
    }
    monkeypatch.setattr("hyperparameters.SETTINGS", fewer)
    means = run("hyperparameters", data_dir=digits, epochs=15, seeds=1)
    for optimizer in ("sgd", "adam"):
        for setting, better, worse in [
            ("fraction", 1.0, 0.02),
            ("width", 256, 4),
            ("depth", 2, 0),
            ("batch_size", 16, 1024),
        ]:
            assert means[setting, optimizer][better] > means[setting, optimizer][worse] + 0.05
    sgd, adam = means["lr", "sgd"], means["lr", "adam"]
    assert max(sgd, key=sgd.get) == 0.1 and max(adam, key=adam.get) == 0.01


def test_activations_and_first_weights(run, digits):
    found = run("activations", data_dir=digits, epochs=15)
    assert all(found[name][-1] > found["sigmoid"][-1] + 0.2 for name in ("tanh", "ReLU", "PReLU"))
    assert found["zeros"]["apart"][0] < 1e-6 < 0.01 < found["xavier"]["apart"][0]
    assert found["xavier"]["saturated"] < 0.01 and found["randn"]["saturated"] > 0.4
    assert found["xavier"]["accuracy"] > found["zeros"]["accuracy"] + 0.1


def test_capacity_against_data_and_choosing_on_the_test_set(run):
    found = run("overfitting", steps=400, seeds=2, candidates=15)
    assert found[2000, "training"][1] < found[2000, "unseen"][16] - 0.02  # underfitting
    assert found[50, "training"][64] > found[50, "unseen"][64] + 0.1  # overfitting
    assert found[2000, "training"][64] < found[2000, "unseen"][64] + 0.03  # more data cures it
    assert found["claimed"] > found["real"] + 0.015


def test_weight_decay(run):
    found = run("weight_decay", steps=600)
    assert max(found["SGD"].values()) < 1e-12
    assert found["Adam"]["penalty"] < 1e-9 and found["Adam"]["shrink"] > 0.1
    assert found["AdamW"]["shrink"] < 1e-9 and found["AdamW"]["penalty"] > 0.1
    assert (found["weights"], found["biases"]) == pytest.approx((0.95, 1))
    norms = [found[decay]["norm"] for decay in (0, 0.001, 0.01, 0.1)]
    assert norms == sorted(norms, reverse=True) and norms[0] > 10 * norms[-1]
    assert found[0.01]["accuracy"] > found[0]["accuracy"]


def test_dropout(run, tmp_path):
    found = run("dropout", data_dir=write_digits(tmp_path, (1200, 1), mislabelled=0.3), epochs=40)
    for rate in (0.2, 0.5):
        assert found[rate] == pytest.approx({"dropped": rate, "mean": 1}, abs=0.01)
    assert found["eval"] == 0 and found["train"] > 0.05
    assert found["dropout"].val_loss[-1] < found["none"].val_loss[-1] - 0.1
    assert found["dropout"].train_loss[-1] > found["none"].train_loss[-1]


def test_deep_gradients_and_their_cures(run):
    found = run("deep_gradients", steps=300)
    ratios, loss = found["ratios"], {name: s["loss"] for name, s in found["scores"].items()}
    assert ratios["gain 0.3"] < 1e-8 and ratios["gain 1.4"] > 100
    assert 0.05 < ratios["gain 1 (He)"] < 20 and 0.05 < ratios["gain 0.3, residual"] < 20
    assert not math.isfinite(loss["gain 1.4"]) and math.isfinite(loss["gain 1.4, clipped"])
    assert list(found["first"]) == ["inf", "NaN"]
    assert loss["gain 0.7, clipped"] == loss["gain 0.7"] > 1
    for cure in ("gain 1 (He)", "gain 0.3, residual", "gain 0.7, normalised"):
        assert loss[cure] < 0.7


def test_backprop_by_hand_agrees_with_the_engine(run):
    found = run("backprop_by_hand", steps=1000)
    assert found["gap"] < 1e-14 and found["drift"] < 1e-8 and found["accuracy"] > 0.9


@pytest.mark.parametrize("fashion", [False, True])
def test_recipe_chooses_before_it_reads_the_test_set(run, digits, monkeypatch, capsys, fashion):
    recipe = importlib.import_module("recipe")
    read = recipe.images

    def images(folder, train=True, **options):
        assert train or "Chosen" in capsys.readouterr().out
        return read(folder, train, **options)

    monkeypatch.setattr(recipe, "images", images)
    monkeypatch.setattr(recipe, "CANDIDATES", {"input_dropout": [0.99, 0.1], "smoothing": [0.1]})
    found = run("recipe", data_dir=digits, fashion=fashion, epochs=8)
    assert found["chosen"]["input_dropout"] == 0.1 and found["test"][0] > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_lbfgs_cuts_the_error_that_adam_leaves_a_hundredfold(seed):
    _, *errors = importlib.import_module("physics_informed").solve(2000, seed)
    adam, lbfgs = (each[max(each)] for each in errors)
    assert adam < 0.05 and lbfgs < adam / 100


def test_the_longest_gradients_belong_to_wrong_labels(run):
    found = run("per_sample_gradients", points=200, epochs=100)
    assert found["gap from the loop"] < 1e-4 and found["gap from the batch"] < 1e-5
    assert found["caught"] >= 0.6


def test_an_ensemble_disagrees_where_it_has_no_data(run):
    found = run("ensemble", members=6, steps=250)
    assert found["gap"] < 0.01
    assert min(found["between"], found["beyond"]) > 3 * found["on the data"]


def test_both_modes_give_one_jacobian(run):
    gaps = run("forward_vs_reverse", largest=16, width=16)
    assert len(gaps) == 5 and max(gaps.values()) < 1e-5


def command(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_parameters_are_options(monkeypatch, tmp_path, capsys):
    command(monkeypatch, "backprop_by_hand.py", "--steps", 3, "--out", tmp_path / "a b")
    assert "Over 3 steps" in capsys.readouterr().out
    assert (tmp_path / "a b" / "backprop_by_hand.png").exists()
    with pytest.raises(SystemExit):
        command(monkeypatch, "backprop_by_hand.py", "--steps", 0)
    assert "--steps: must be at least 1" in capsys.readouterr().err


def test_a_folder_without_images_is_named_and_left_alone(monkeypatch, tmp_path):
    with pytest.raises(SystemExit, match="lacks MNIST's files") as stop:
        command(monkeypatch, "classic_lab.py", "--data-dir", tmp_path)
    assert str(tmp_path) in str(stop.value) and not any(tmp_path.iterdir())
