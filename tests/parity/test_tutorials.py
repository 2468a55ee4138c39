"""Whole programs, run under both libraries with only their imports changed."""

import gzip
import re
import struct
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from parity.compare import assert_same_output

import tinygrad_mlp

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.py"))
EXAMPLES = Path(__file__).parents[2] / "examples"


def for_us(source):
    source = re.sub(r"(?m)^import torch(\.[\w.]+)?$", "import tinygrad_mlp as torch", source)
    return re.sub(r"(?m)^(import|from) torch\b", r"\1 tinygrad_mlp", source)


def for_pytorch(source):
    source = source.replace("datasets, nn, optim, transforms", "nn, optim")
    return re.sub(r"(?m)^(import|from) tinygrad_mlp\b", r"\1 torch", source)


@pytest.fixture
def run(capsys, monkeypatch):
    def run(source, *arguments, **names):
        monkeypatch.setattr(sys, "argv", ["program", *map(str, arguments)])
        exec(compile(source, "program", "exec"), {"__name__": "__main__", **names})
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_program_prints_what_pytorch_prints(path, run):
    source = path.read_text(encoding="utf-8")
    ours = run(for_us(source))  # a MistakeWarning fails the test, with or without PyTorch
    pytest.importorskip("torch")
    assert_same_output(ours, run(source))


def example(name):
    return (EXAMPLES / f"{name}.py").read_text(encoding="utf-8")


def test_physics_informed_example_finds_the_solution(run, tmp_path):
    printed = run(example("physics_informed"), "--steps", 1000, "--plot", tmp_path / "u.png")
    assert float(printed.split()[-1]) < 0.005
    assert (tmp_path / "u.png").read_bytes().startswith(b"\x89PNG")


def test_physics_informed_example_agrees_with_pytorch(run):
    pytest.importorskip("torch")
    source = example("physics_informed")
    assert_same_output(run(source, "--steps", 24), run(for_pytorch(source), "--steps", 24))


@pytest.fixture
def digits(tmp_path):
    """IDX files of noise, in which a bright row tells the class."""
    rng, parts = np.random.default_rng(0), {}
    for part, n in (("train", 300), ("t10k", 100)):
        labels = rng.integers(0, 10, n, np.uint8)
        images = rng.integers(0, 80, (n, 28, 28), np.uint8)
        images[np.arange(n), 2 * labels] = 255
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
            path = tmp_path / f"{part}-{name}-ubyte.gz"
            path.write_bytes(gzip.compress(header + array.tobytes()))
        parts[part == "train"] = images, labels
    return parts


def test_mnist_example_learns_and_saves(run, digits, tmp_path):
    weights = tmp_path / "weights.safetensors"
    printed = run(example("mnist"), "--data-dir", tmp_path, "--save", weights)
    assert printed.endswith("Test accuracy: 100.00%\n")
    assert tinygrad_mlp.load(weights)["fc1.weight"].shape == (256, 784)


def test_mnist_example_agrees_with_pytorch(run, digits, tmp_path):
    torch = pytest.importorskip("torch")

    def mnist(root, train, download, transform):
        pairs = zip(*digits[train], strict=True)
        return [(transform(image), int(label)) for image, label in pairs]

    torchvision = {
        "datasets": SimpleNamespace(MNIST=mnist),
        "transforms": SimpleNamespace(
            ToTensor=lambda: lambda image: torch.tensor(image)[None] / 255,
            Normalize=lambda mean, std: lambda x: (x - mean[0]) / std[0],
            Compose=lambda steps: lambda image: steps[1](steps[0](image)),
        ),
    }
    source, options = example("mnist"), ("--data-dir", tmp_path, "--dropout", 0, "--epochs", 3)
    assert_same_output(run(source, *options), run(for_pytorch(source), *options, **torchvision))
