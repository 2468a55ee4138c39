"""`tinygrad-mlp predict`: a finished run's model, used on the user's pictures or points."""

import glob
import json
import math
import os
import re
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from ..kernels.registry import Array
from ..models import MLP
from ..serialization import load
from ..training import predict
from .data import class_names
from .options import IMAGES
from .output import METRICS, MODEL
from .pictures import read_picture


def run(options: Namespace) -> int:
    """Print a line for each input. The status is 1 if a picture could not be used."""
    model, data = _saved_model(options.run)
    classes = class_names(data, model.sizes[-1])

    def answer(name: str, x: Array) -> None:
        chances = predict(model, x.reshape(1, -1)).softmax(1).numpy()[0]
        if not np.isfinite(chances).all():
            raise ValueError(f"The model's scores for {name} are not finite.")
        print(f"{name}\t{classes[chances.argmax()]}\t{chances.max():.3f}", flush=True)

    if data not in IMAGES:
        for x, y in _points(options.inputs, data):
            answer(f"{x:g},{y:g}", np.array([x, y]))
        return 0
    side, status = math.isqrt(model.sizes[0]), 0
    if side**2 != model.sizes[0]:
        raise ValueError("This run learnt from images that are not square, which predict needs.")
    for path in _paths(options.inputs):
        try:
            pixels = read_picture(Path(path), side, is_digit=data == "mnist")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            print(f"tinygrad-mlp: error: {path}: {_cause(error)}.", file=sys.stderr)
            status = 1
        else:
            answer(path, pixels)
    return status


def _saved_model(folder: Path) -> tuple[MLP, str]:
    """The model, and the name of the data that it learnt from."""
    if folder.name in (METRICS, MODEL):
        folder = folder.parent
    if missing := [name for name in (METRICS, MODEL) if not (folder / name).is_file()]:
        raise FileNotFoundError(
            f"{folder} is not a finished run: it has no {missing[0]}. First name the folder that "
            "`tinygrad-mlp train` wrote, such as runs/mnist-1."
        )
    weights = load(folder / MODEL)
    try:
        metrics = json.loads((folder / METRICS).read_bytes())
        model = MLP(metrics["sizes"], metrics["settings"]["activation"])
        model.load_state_dict(weights)
        return model, metrics["settings"]["data"]
    except (ValueError, LookupError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"{folder / METRICS} is damaged, or does not describe {MODEL}: {error!r:.200}"
        ) from None


def _points(words: list[str], data: str) -> Array:
    """Points are typed as 0.5,1 as 0.5 1 and as (0.5, 1)."""
    text = " ".join(words)
    try:
        points = np.array(re.findall(r"[^\s,;()\[\]]+", text), float).reshape(-1, 2)
        if points.size and (np.abs(points) < 1e30).all():
            return points
    except ValueError:
        pass
    raise ValueError(
        f"This run learnt from points ({data}), so it takes pairs of coordinates, such as "
        f"0.5,1.2 -1,0. Got {text!r:.80}."
    )


def _paths(words: list[str]) -> list[str]:
    """Windows leaves *.png for the program to expand."""
    words = [os.path.expanduser(word) for word in words]
    matches = [[] if os.path.exists(word) else sorted(glob.glob(word)) for word in words]
    return [path for word, found in zip(words, matches, strict=True) for path in found or [word]]


def _cause(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "it is not a picture that can be read. Save it as PNG or JPEG"
    return str(getattr(error, "strerror", None) or error).rstrip(".")
