"""What the examples share: their command line, the images, and where figures go."""

import argparse
import inspect
import sys
import timeit
from pathlib import Path

import matplotlib.pyplot as plt

import tinygrad_mlp as torch
from tinygrad_mlp import datasets
from tinygrad_mlp.viz import style

OUT = "runs/examples"
HELP = {
    "data_dir": "the folder with the data; without it, images are downloaded into data/",
    "out": "the folder for the results (default: %(default)s)",
}


def run(main):
    """Call main with a fixed seed. Each of its parameters is an option on the command line."""
    parser = argparse.ArgumentParser(description=inspect.getdoc(inspect.getmodule(main)))
    for name, parameter in inspect.signature(main).parameters.items():
        option, default = "--" + name.replace("_", "-"), parameter.default
        if default is parameter.empty:
            parser.add_argument(option, required=True)
        elif default is False:
            parser.add_argument(option, action="store_true")
        else:
            kind = count if isinstance(default, int) else str
            text = HELP.get(name, "default: %(default)s")
            parser.add_argument(option, type=kind, default=default, help=text)
    torch.manual_seed(0)
    main(**vars(parser.parse_args()))


def count(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def images(folder, train=True, dataset=datasets.MNIST):
    """Rows of 784 pixels from 0 to 1, and their labels."""
    try:
        data = dataset(folder or "data", train=train, download=folder is None)
    except FileNotFoundError:
        sys.exit(f"{folder} lacks {dataset.__name__}'s files. Without --data-dir they download.")
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    return data.data.flatten(1) / 255, data.targets


def hold_out(x, y):
    """The last sixth of the rows, 10,000 of 60,000, is for validation."""
    n = len(x) - len(x) // 6
    return (x[:n], y[:n]), (x[n:], y[n:])


def best_time(function):
    """Milliseconds for one call: the least of several, since other programs only ever add time."""
    return 1000 * min(timeit.repeat(function, number=1, repeat=7))


def panels(columns, rows=1, width=4.0, height=3.4):
    """The axes of a new figure, row by row."""
    plt.rcParams["axes.prop_cycle"] = plt.cycler(color=style.PALETTE)
    plt.rcParams.update({"legend.frameon": False, "legend.fontsize": 9, "axes.titlesize": 11})
    size = (width * columns, height * rows)
    _, axes = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    return [style.axes(ax) for ax in axes.flat]


def save_figure(out, name):
    path = Path(out, f"{name}.png")
    path.parent.mkdir(parents=True, exist_ok=True)
    plt.savefig(path)
    plt.close()
    print(f"Saved {path}")
