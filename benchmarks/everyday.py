"""Time whole programs, and the steps and epochs that they are made of, beside PyTorch."""

import argparse
import builtins
import gc
import re
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import contenders
import features
import torch
from timing import machine, print_table, race, show
from workloads import FIXED

import tinygrad_mlp

LIBRARIES = {"ours": tinygrad_mlp, "PyTorch": torch}


def program(path, torch):
    """The script from top to bottom. The libraries are loaded already, so imports cost nothing."""
    code = compile(path.read_text("utf-8"), path, "exec")

    def importer(name, *arguments):
        return __import__(re.sub(r"^torch\b", torch.__name__, name), *arguments)

    def run():
        silent = {**vars(builtins), "__import__": importer, "print": lambda *words: None}
        with patch("sys.argv", [path.name]):
            exec(code, {"__builtins__": silent})

    return run


def pairs(torch):
    class Pairs(torch.utils.data.Dataset):
        x, y = torch.rand(6400, 784), torch.randint(10, (6400,))

        def __len__(self):
            return len(self.x)

        def __getitem__(self, i):
            return self.x[i], self.y[i]

    return Pairs()


def loading(torch):
    loader = torch.utils.data.DataLoader(pairs(torch), 64, shuffle=True)
    return lambda: [y for _, y in loader][-1]


def step(layers, torch, tokens=False):
    """Adam on a batch of 128, through two hidden layers of 256 that end in the given layers."""
    nn, parts = torch.nn, []
    for width in (64, 256):
        parts.append(nn.Linear(width, 256))
        parts += [getattr(nn, name)(*[256] * ("Norm" in name)) for name in layers]
    first = [nn.Embedding(100, 8), nn.Flatten()] if tokens else []
    model = nn.Sequential(*first, *parts, nn.Linear(256, 10))
    x = torch.randint(100, (128, 8)) if tokens else torch.randn(128, 64)
    optimizer = torch.optim.Adam(model.parameters())
    return contenders.step_of(torch, model, optimizer, x, torch.randint(10, (128,)))


CASES = {
    **{
        f"`{path.name}`": partial(program, path)
        for path in sorted(Path(__file__).with_name("programs").glob("*.py"))
    },
    "Hand-written Dataset: an epoch of loading": loading,
    "Hand-written Dataset: an epoch of training": lambda t: features.epoch(t, pairs(t), 64),
    "Step with LayerNorm and GELU": partial(step, ["LayerNorm", "GELU"]),
    "Step with LayerNorm and ReLU": partial(step, ["LayerNorm", "ReLU"]),
    "Step with BatchNorm1d and ReLU": partial(step, ["BatchNorm1d", "ReLU"]),
    "Step with GELU": partial(step, ["GELU"]),
    "Step with Embedding and Tanh": partial(step, ["Tanh"], tokens=True),
    "Step of wide, `fused=True` in both": lambda t: contenders.eager(t, FIXED[-1], fused=True),
}


def row(name, rounds):
    t = race(features.same_results(CASES[name], LIBRARIES), rounds)
    return name, show(t["ours"]), show(t["PyTorch"]), f"{t['PyTorch'] / t['ours']:.2f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="only the cases that this pattern finds")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    sys.stdout.reconfigure(encoding="utf-8")
    print(machine())
    gc.freeze()  # neither library pays for collecting the other's modules
    rows = (row(name, options.rounds) for name in CASES if re.search(options.match, name))
    print_table("Everyday work", ["Case", "Ours", "PyTorch", "Speed"], rows)


if __name__ == "__main__":
    main()
