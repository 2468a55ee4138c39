"""The report that `tinygrad-mlp train` writes: one page, with every picture inside it."""

import base64
import io
import os
import subprocess
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter
from PIL import Image

from .. import __version__, nn
from ..autograd import grad
from ..core.tensor import Tensor
from ..models import MLP
from ..nn import functional as F
from ..training import metrics
from ..training.evidence import guessing
from ..training.samples import samples_of
from ..utils.data import DataLoader
from ..viz.graph.drawing import draw
from ..viz.graph.rendering import GraphvizMissing
from ..viz.plots.regions import decision_regions
from ..viz.plots.results import confusion_matrix, learning_curves
from .data import Data
from .options import defaults
from .results import Result, Run
from .settings import ALL_IMAGES, as_options, in_lines

MISTAKES_SHOWN = 24
GRAPH_ROWS = 32
LAYERS_AT_EACH_END = 6  # of a deep net's graph; those between are left out


def render(run: Run, name: str) -> str:
    """The page for the run in the folder of this name."""
    data, mlp = run.data, run.mlp
    curves = [
        (metric, _plot(partial(_curves, run, metric), 3.6))
        for metric in (("loss", "accuracy") if mlp.history.epochs else ())
    ]
    in_plane = mlp.model.sizes[0] == 2
    regions = [
        (result, _plot(partial(decision_regions, result.model, *data.test[:]), 4.1))
        for result in (run.results if in_plane else ())
    ]
    matrices = [
        (r, _plot(partial(confusion_matrix, r.outputs, r.labels, data.classes), 3.7))
        for r in run.results
    ]
    try:
        graph, why_no_graph = _graph(mlp.model, data), ""
    except (GraphvizMissing, subprocess.CalledProcessError) as error:  # Ctrl-C also stops `dot`
        graph, why_no_graph = {}, str(error)
    command = ["tinygrad-mlp train", *as_options(run.settings)]
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(percent="{:.2%}".format, count="{:,}".format)
    return environment.from_string(template).render(
        run=run,
        name=name,
        unusual=_unusual(run.settings),
        command=command,
        printed_command=in_lines(command),
        on_windows=os.name == "nt",
        curves=curves,
        regions=regions,
        mistakes=[] if in_plane else _surest_mistakes(mlp, data),
        matrices=matrices,
        mix_up=_commonest_mistake(mlp, data),
        graph=graph,
        why_no_graph=why_no_graph,
        version=__version__,
    )


def _unusual(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that tell this run from the default one."""
    usual = defaults(settings["data"], settings["optimizer"]) | {"optimizer": "adamw"}
    usual["train_size"] = usual["train_size"] or ALL_IMAGES
    del usual["data_dir"]
    return {name: value for name, value in settings.items() if value != usual.get(name, value)}


def _curves(run: Run, metric: str, ax: Axes) -> None:
    guess = guessing(samples_of(run.mlp.model, run.data.validation).targets)
    chance = guess.loss if metric == "loss" else 1 - guess.error
    learning_curves({r.name: r.history for r in run.results}, metric, chance=chance, ax=ax)
    if metric == "accuracy":  # a narrow range would make noise look like progress
        ax.set_ylim(max(0, min(chance, ax.dataLim.ymin) - 0.05), 1.02)
    elif ax.dataLim.ymax > 5 * chance:  # one wild epoch would flatten all the others
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(LogFormatter())
    else:
        ax.set_ylim(0, 1.05 * ax.dataLim.ymax)


def _embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _plot(plot: Callable[..., object], height: float) -> str:
    """Narrow, so that its text can still be read at the width of a phone."""
    figure, file = Figure((3.9, height), layout="constrained"), io.BytesIO()
    plot(ax=figure.subplots())
    figure.savefig(file, format="png", dpi=200)
    return _embedded(file.getvalue(), "png")


def _surest_mistakes(result: Result, data: Data) -> list[dict[str, Any]]:
    chances = result.outputs.softmax(1).numpy()
    guesses, sureness = chances.argmax(1), chances.max(1)
    wrong = np.flatnonzero(guesses != result.labels)
    mistakes = []
    for row in wrong[np.argsort(-sureness[wrong], kind="stable")][:MISTAKES_SHOWN].tolist():
        image, label = data.test[row]
        file = io.BytesIO()
        Image.fromarray((255 - 255 * image[0].numpy()).astype(np.uint8)).save(file, "png")
        names = {"true": data.classes[label], "guess": data.classes[guesses[row]]}
        mistakes.append({"image": _embedded(file.getvalue(), "png"), **names})
    return mistakes


def _commonest_mistake(result: Result, data: Data) -> tuple[str, str, int]:
    counts = metrics.confusion_matrix(result.outputs, result.labels)
    np.fill_diagonal(counts, 0)
    true, guess = divmod(int(counts.argmax()), len(counts))
    return data.classes[true], data.classes[guess], int(counts.max())


def _graph(model: MLP, data: Data) -> dict[int, str]:
    """A small picture for each layer. Together they fit any page, where one large one would not."""
    x, y = next(iter(DataLoader(data.train, GRAPH_ROWS)))
    h, source = x.flatten(1), "x"
    starts: list[dict[str, Tensor]] = []
    ends: list[Tensor] = []
    for name, module in model.train().named_children():
        if isinstance(module, nn.Linear):  # the graph is cut here
            ends.append(h)
            h = h.detach().requires_grad_(bool(starts))
            starts.append({source: h})
        h, source = module(h), f"from {name}"
    ends = [*ends[1:], F.cross_entropy(h, y)]
    model.eval()

    pictures, gradient = {}, None
    look: Any = {"gradients": True, "values": False, "key": False, "depth": 0, "direction": "TB"}
    for i in reversed(range(len(ends))):
        if min(i, len(ends) - 1 - i) < LAYERS_AT_EACH_END:
            picture = draw(ends[i], model, names=starts[i] | {"y": y}, gradient=gradient, **look)
            pictures[i + 1] = _embedded(picture.pipe("svg"), "svg+xml")
        if i:
            (gradient,) = grad(ends[i], list(starts[i].values()), gradient)
    return pictures
