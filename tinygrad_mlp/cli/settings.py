"""A run's settings as options: those that repeat it, and those that would cure it."""

import os
import shlex
import subprocess
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from ..training import Finding
from .options import MOST_POINTS, as_typed, defaults

ALL_IMAGES = 54_000  # those that are not held out


def settings_of(options: Namespace) -> dict[str, Any]:
    """Everything that decides the result."""
    others = ("command", "out", "given")
    settings = {k: v for k, v in vars(options).items() if k not in others and v is not None}
    if "data_dir" in settings:
        settings["data_dir"] = os.path.abspath(options.data_dir)  # good from any folder
    return settings


def as_options(settings: Mapping[str, Any]) -> list[str]:
    """Each setting as it is typed in this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    typed = []
    for name, value in settings.items():
        flag = "--" + name.replace("_", "-")
        if value is not False:
            text = join([value]) if isinstance(value, str) else as_typed(value)
            typed.append(flag if value is True else f"{flag} {text}")
    return typed


def in_lines(parts: list[str], width: int = 72) -> list[str]:
    """Options side by side, with none split between two lines."""
    lines = parts[:1]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) < width:
            lines[-1] += f" {part}"
        else:
            lines.append(part)
    return lines


def cure(finding: Finding, options: Namespace) -> str:
    """The first of the finding's changes that can be made, as an option, or else ""."""
    changes = [changed(options, setting, how) for setting, how in finding.changes]
    new = [(name, value) for name, value in changes if value != getattr(options, name)]
    # With ReLU alone, a very deep net tends to diverge instead.
    return " ".join(as_options(dict(new if finding.name == "vanishing gradients" else new[:1])))


def changed(options: Namespace, setting: str, how: str) -> tuple[str, Any]:
    """An option and its new value. One that is far from its default goes back to it."""
    usual, hidden = defaults(options.data, options.optimizer), options.hidden
    match setting, how:
        case "lr", "lower":
            return "lr", usual["lr"] if options.lr > 2 * usual["lr"] else _tidy(options.lr / 10)
        case "lr", "higher":
            return "lr", usual["lr"] if options.lr < usual["lr"] / 2 else _tidy(options.lr * 3)
        case "epochs", _:
            return "epochs", max(usual["epochs"], 3 * options.epochs)
        case "data", _ if options.data_dir:
            return "train_size", max(options.train_size, ALL_IMAGES)
        case "data", _:
            return "train_size", min(max(usual["train_size"], 3 * options.train_size), MOST_POINTS)
        case "width", _ if min(hidden) >= usual["hidden"][0] and len(hidden) == 1:
            return "hidden", hidden * 2
        case "width", _:
            return "hidden", [max(usual["hidden"][0], width) for width in hidden]
        case "layers", _:
            return "hidden", hidden[:3]
        case "dropout", "lower":
            return "dropout", usual["dropout"]
        case "dropout", _:
            return "dropout", [max(rate, min(_tidy(rate + 0.2), 0.5)) for rate in options.dropout]
        case "weight_decay", _:
            return "weight_decay", min(options.weight_decay, usual["weight_decay"])
        case "optimizer", _ if options.optimizer.startswith("adam") or "lr" in options.given:
            return "optimizer", options.optimizer  # a rate for one optimizer suits no other
    return setting, how


def _tidy(number: float) -> float:
    return float(f"{number:.3g}")
