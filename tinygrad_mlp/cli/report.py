"""The report that `tinygrad-mlp train` writes: one page, with every picture inside it."""

import base64
import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from .. import __version__
from ..models import MLP
from ..nn import functional as F
from ..training import History, metrics
from ..training.samples import samples_of
from ..utils.data import DataLoader
from ..viz.graph.drawing import draw
from ..viz.plots.regions import decision_regions
from ..viz.plots.results import confusion_matrix, learning_curves

MISTAKES_SHOWN = 24
GRAPH_ROWS = 32


@dataclass
class Data:
    name: str
    classes: Sequence[str]
    train: Any
    validation: Any
    test: Any
    credit: str = ""


class Result:
    """A trained model, and its one look at the test set."""

    def __init__(self, name: str, model: MLP, history: History, data: Data) -> None:
        self.name, self.model, self.history = name, model, history
        self.outputs = metrics.predict(model, data.test)
        self.labels = samples_of(model, data.test).targets
        self.accuracy = metrics.accuracy(self.outputs, self.labels)
        self.val_accuracy = max(history.val_accuracy, default=None)
        self.parameters = sum(p.numel() for p in model.parameters())
        self.mistakes = round((1 - self.accuracy) * len(self.labels))
        self.interval = _wilson_interval(self.accuracy, len(self.labels))
        layers = "-".join(map(str, model.sizes))
        self.description = f"{layers}, {self.parameters:,} parameters, {history.seconds:.1f} s"


def _wilson_interval(p: float, n: int, z: float = 1.96) -> tuple[float, float]:
    """Where the true accuracy lies with 95% confidence. It holds near 100% too."""
    centre, reach = n * p + z * z / 2, z * math.sqrt(n * p * (1 - p) + z * z / 4)
    return (centre - reach) / (n + z * z), (centre + reach) / (n + z * z)


def render(
    data: Data,
    results: Sequence[Result],
    settings: Mapping[str, Any],
    command: Sequence[str],
    interrupted: bool,
) -> str:
    """The page. The first result is the MLP's."""
    mlp = results[0]
    histories = {r.name: r.history for r in results if r.history.epochs}
    curves = [
        (metric, _plot(partial(learning_curves, histories, metric), 3.4))
        for metric in (("loss", "accuracy") if histories else ())
    ]
    in_plane = mlp.model.sizes[0] == 2
    regions = [
        (result, _plot(partial(decision_regions, result.model, *data.test[:]), 4.5))
        for result in (results if in_plane else ())
    ]
    matrices = [
        (r, _plot(partial(confusion_matrix, r.outputs, r.labels, data.classes), 4.5))
        for r in results
    ]
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(percent="{:.2%}".format, count="{:,}".format)
    return environment.from_string(template).render(
        data=data,
        results=results,
        settings=settings,
        command=command,
        interrupted=interrupted,
        curves=curves,
        regions=regions,
        mistakes=[] if in_plane else _surest_mistakes(mlp, data),
        matrices=matrices,
        mix_up=_commonest_mistake(mlp, data),
        graph=_graph(mlp.model, data),
        version=__version__,
    )


def _embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _plot(plot: Callable[..., object], height: float) -> str:
    figure, file = Figure((4.7, height), layout="constrained"), io.BytesIO()
    plot(ax=figure.subplots())
    figure.savefig(file, format="png", dpi=180)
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


def _graph(model: MLP, data: Data) -> str:
    x, y = next(iter(DataLoader(data.train, GRAPH_ROWS)))
    loss = F.cross_entropy(model.train()(x), y)
    model.eval()
    picture = draw(loss, model, names={"x": x, "y": y, "loss": loss}, gradients=True, values=False)
    return _embedded(picture.pipe("svg"), "svg+xml")
