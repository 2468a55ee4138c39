"""What a run of `tinygrad-mlp train` found: the models, their scores and the diagnosis."""

import math
from dataclasses import dataclass, field
from typing import Any

from .. import __version__
from ..models import MLP
from ..training import Finding, History, metrics
from ..training.samples import samples_of
from .data import Data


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
        self.layers = "-".join(map(str, model.sizes))
        self.description = f"{self.layers}, {self.parameters:,} parameters, {history.seconds:.1f} s"


def _wilson_interval(p: float, n: int, z: float = 1.96) -> tuple[float, float]:
    """Where the true accuracy lies with 95% confidence. It holds near 100% too."""
    centre, reach = n * p + z * z / 2, z * math.sqrt(n * p * (1 - p) + z * z / 4)
    return (centre - reach) / (n + z * z), (centre + reach) / (n + z * z)


@dataclass
class Run:
    """`notices` say what was cut short. `findings` is None if there was no diagnosis."""

    data: Data
    settings: dict[str, Any]
    mlp: Result
    chance: float  # the test accuracy of always naming the commonest class
    linear: Result | None = None
    linear_diverged: bool = False
    interrupted: bool = False
    notices: list[str] = field(default_factory=list)
    findings: list[tuple[Finding, str]] | None = None  # each with the option to try

    @property
    def results(self) -> list[Result]:
        """The MLP's, and the linear classifier's if it has one."""
        return [self.mlp, self.linear] if self.linear else [self.mlp]

    def metrics(self) -> dict[str, Any]:
        """The contents of metrics.json."""
        diagnosis = [
            {"name": found.name, "evidence": found.evidence, "advice": found.advice, "try": option}
            for found, option in self.findings or ()
        ]
        return {
            "test_accuracy": self.mlp.accuracy,
            "linear_test_accuracy": self.linear.accuracy if self.linear else None,
            "chance_accuracy": self.chance,
            "validation_accuracy": self.mlp.val_accuracy,
            "best_epoch": self.mlp.history.best_epoch,
            "seconds": self.mlp.history.seconds,
            "interrupted": self.interrupted,
            "linear_diverged": self.linear_diverged,
            "diagnosis": None if self.findings is None else diagnosis,
            "version": __version__,
            "sizes": self.mlp.model.sizes,
            "settings": self.settings,
            "history": self.mlp.history.rows(),
        }
