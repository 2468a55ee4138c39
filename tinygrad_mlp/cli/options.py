"""The command's options, and their defaults for each kind of data."""

import argparse
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from ..models import ACTIVATIONS
from ..training.loop import OPTIMIZERS

POINTS, IMAGES = ("spirals", "xor", "moons", "blobs"), ("mnist", "fashion-mnist")
MOST_LAYERS, MOST_WEIGHTS, MOST_POINTS = 100, 100_000_000, 10_000_000

# Chosen on validation data, as (for points, for images).
DEFAULTS: dict[str, tuple[Any, Any]] = {
    "data_dir": (None, Path("data")),
    "hidden": ([64, 64], [256, 256]),
    "activation": ("relu", "relu"),
    "dropout": ([0.0], [0.1]),
    "optimizer": ("adamw", "adamw"),
    "schedule": ("cosine", "cosine"),
    "epochs": (60, 15),
    "batch_size": (64, 256),
    "train_size": (2000, None),
    "seed": (0, 0),
}
ADAMW_DECAY = (0.01, 0.1)
LEARNING_RATES = {
    "adamw": (0.01, 0.003),
    "adam": (0.01, 0.003),
    "sgd": (0.3, 0.3),
    "momentum": (0.05, 0.05),
    "rmsprop": (0.003, 0.001),
    "adagrad": (0.1, 0.02),
    "adadelta": (1.0, 1.0),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"tinygrad-mlp: error: {message}. See {self.prog} --help.\n")


def _number(kind: type, low: float, below: float, wanted: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if low <= kind(text) < below:
                return kind(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"needs {wanted}, but got {text!r}")

    return convert


def _several(convert: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    """Lists are typed as 64 64, as 64,64 and as [64, 64]."""
    return lambda text: [convert(part) for part in text.strip("[]()").replace(",", " ").split()]


_count = _number(int, 1, math.inf, "a whole number above 0")
_seed = _number(int, 0, 2**32, "a whole number from 0 to 4294967295")
_rate = _number(float, 0, 1, "rates from 0 to below 1, such as 0.2")
_positive = _number(float, math.ulp(0), math.inf, "a number above 0, such as 0.01")
_amount = _number(float, 0, math.inf, "a number of at least 0, such as 0.01")


def _folder(text: str) -> Path:
    return Path(text).expanduser()


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tinygrad-mlp", description="Train an MLP, or see how one learns.")
    parser.add_argument("--version", action="version", version=__version__)
    names = "{train,explain,predict,run,workshop,check}"
    commands = parser.add_subparsers(dest="command", required=True, metavar=names)
    about = "train an MLP and a linear classifier side by side, and write a report"
    train = commands.add_parser("train", help=about, description=about)

    def option(name: str, help: str, **details: Any) -> None:
        if pair := DEFAULTS.get(name[2:].replace("-", "_")):
            points, images = (as_typed("all" if value is None else value) for value in pair)
            each = (
                images
                if pair[0] in (None, pair[1])
                else f"{points} for points, {images} for images"
            )
            help += f" (default: {each})"
        if "choices" in details:
            details["type"] = str.lower
        train.add_argument(name, help=help, **details)

    option("--data", "what to learn (default: spirals)", choices=POINTS + IMAGES)
    option("--data-dir", "folder with the images, or to download them to", type=_folder)
    option("--hidden", "width of each hidden layer", type=_several(_count), nargs="+")
    option("--activation", "after each hidden layer", choices=ACTIVATIONS)
    option("--dropout", "one rate, or one for each hidden layer", type=_several(_rate), nargs="+")
    option("--optimizer", "momentum is SGD with 0.9", choices=OPTIMIZERS)
    option("--lr", "learning rate (default: one that suits the optimizer)", type=_positive)
    option("--schedule", "of the learning rate", choices=("cosine", "constant"))
    option("--weight-decay", "of weights, not biases (default: 0, but for adamw)", type=_amount)
    option("--epochs", "passes over the training rows", type=_count)
    option("--batch-size", "rows in each step", type=_count)
    option("--train-size", "rows to train on", type=_count)
    option("--seed", "decides data, weights, order and dropout", type=_seed)
    option("--compile", "compile the training step", action="store_true")

    about = "use a finished run on your own pictures or points"
    usage = "%(prog)s RUN FILE...\n       %(prog)s RUN X,Y..."
    predict = commands.add_parser("predict", help=about, description=about, usage=usage)
    predict.add_argument("run", type=_folder, metavar="RUN", help="the folder that train wrote")
    # The rest of the line, or a point such as -1,2 would be taken for an option.
    rest: Any = {"nargs": argparse.REMAINDER, "metavar": "FILE or X,Y"}
    predict.add_argument("inputs", help="pictures, or for a run on points, coordinates", **rest)

    about = "write a page that steps through backpropagation in an XOR net, and that step as NumPy"
    explain = commands.add_parser("explain", help=about, description=about)
    explain.add_argument("--seed", type=_seed, default=0, help="decides the weights (default: 0)")
    for command in (train, explain):
        command.add_argument("--out", type=_folder, help="folder (default: a new one in runs)")

    about = "run a PyTorch script with no edit, standing in for torch and torchvision"
    usage = "%(prog)s script.py [arguments]"
    run = commands.add_parser("run", help=about, description=about, usage=usage)
    run.add_argument("script", nargs=argparse.PARSER, help="the script, and then its arguments")

    about = "write an autodiff engine with its steps left blank, for you to build"
    workshop = commands.add_parser("workshop", help=about, description=about)
    workshop.add_argument("folder", type=_folder, help="where to write autodiff.py")
    workshop.add_argument("--solved", action="store_true", help="write the finished engine")
    about = "check the engine that you are building, and explain the first step that fails"
    check = commands.add_parser("check", help=about, description=about)
    check.add_argument("folder", type=_folder, nargs="?", default=".", help="(default: this one)")
    check.add_argument("--json", action="store_true", help="print each step's result as JSON")
    return parser


def as_typed(value: Any) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def defaults(data: str, optimizer: str | None) -> dict[str, Any]:
    """The value of each option that is not given. Some depend on the optimizer."""
    optimizer = optimizer or "adamw"
    decays = ADAMW_DECAY if optimizer == "adamw" else (0.0, 0.0)
    pairs = {**DEFAULTS, "lr": LEARNING_RATES[optimizer], "weight_decay": decays}
    return {name: pair[data in IMAGES] for name, pair in pairs.items()}


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """The options, checked, with every default filled in."""
    parser = _parser()
    options = parser.parse_args(argv)
    if options.command == "predict" and not options.inputs:
        parser.error("predict needs a run's folder, and then pictures or points such as 0.5,1")
    if options.command != "train":
        return options
    options.given = {name for name, value in vars(options).items() if value is not None}
    options.data = options.data or "spirals"
    images = options.data in IMAGES
    for name in ("hidden", "dropout"):
        if (given := getattr(options, name)) is not None:
            setattr(options, name, [value for part in given for value in part])
    for name, value in defaults(options.data, options.optimizer).items():
        if name not in options.given:
            setattr(options, name, value)

    layers = len(options.hidden)
    weights = sum(a * b for a, b in pairwise([784 if images else 2, *options.hidden, 10]))
    if not 1 <= layers <= MOST_LAYERS or weights > MOST_WEIGHTS:
        parser.error(
            f"--hidden takes 1 to {MOST_LAYERS} widths, with {MOST_WEIGHTS:,} weights at most"
        )
    if len(options.dropout) not in (1, layers):
        parser.error(f"--dropout takes one rate, or one for each of the {layers} hidden layers")
    if not images and options.train_size > MOST_POINTS:
        parser.error(f"--train-size is {MOST_POINTS:,} at most")
    if not images and options.data_dir is not None:
        parser.error("--data-dir holds images, so add --data mnist or --data fashion-mnist")
    return options
