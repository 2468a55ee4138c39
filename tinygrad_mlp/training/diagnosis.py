"""What went wrong in a run, on what evidence, and what to change."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..core.random import private_stream
from ..nn import Module
from .evidence import Evidence
from .history import History
from .task import Loss

SOLVED = 0.025  # an error this small needs no explanation
MARGIN = 0.03  # between two errors, before one counts as worse
STUCK = {"dead": 0.7, "saturated": 0.85}  # of a layer's units; healthy nets reach 0.4 and 0.75


class Finding(NamedTuple):
    """One thing that happened in a run. `changes` has pairs such as ("lr", "lower"), best first."""

    name: str
    evidence: str
    advice: str = ""
    changes: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return f"{self.name.capitalize()}: {self.evidence} {self.advice}".strip()


def diagnose(
    history: History,
    model: Module,
    x: Any,
    y: Any = None,
    *,
    loss: Loss | None = None,
    validation: Any = None,
    linear: History | None = None,
) -> list[Finding]:
    """What went wrong when `fit` trained the model on x and y. A healthy run gives [].

    The data, `loss` and `validation` are as they were for `fit`. `linear` is the history of a
    linear model, to compare with. The model and the random stream stay as they are.
    """
    if not isinstance(history, History) or not isinstance(model, Module):
        raise TypeError("Call diagnose(history, model, x, y), with the History that fit returned.")
    if not history.epochs:
        raise ValueError("The history has no finished epoch, so there is nothing to diagnose.")
    with private_stream(0):
        return _Run(history, Evidence(model, x, y, loss, validation), linear).findings()


class _Run:
    """A method for each finding, which gives it or None."""

    def __init__(self, history: History, facts: Evidence, linear: History | None) -> None:
        self.history, self.facts, self.say = history, facts, facts.in_words
        self.curve = np.array(history.val_loss or history.train_loss)
        self.error = min(self._errors(history), default=facts.error)
        self.linear_error = min(self._errors(linear), default=math.inf) if linear else math.inf

    def _errors(self, history: History) -> list[float]:
        """The validation error after each epoch."""
        accuracies = history.val_accuracy or [math.nan] * len(history.val_loss)
        return list(map(self.facts.error_of, history.val_loss, accuracies))

    def _training_errors(self) -> list[float]:
        """The training error after each epoch, if it was recorded."""
        losses, accuracies = self.history.train_loss, self.history.train_accuracy
        return list(
            map(self.facts.error_of, losses, accuracies if self.facts.classifies else losses)
        )

    def findings(self) -> list[Finding]:
        """The symptoms, and then their cause."""
        if self.error < SOLVED:
            return []
        symptom = self.guessing() or self.behind_linear()
        reachable = min(self.facts.neighbours_error, self.linear_error)
        # Only a layer narrower than the output keeps a net from matching the linear model.
        widths = [layer.out_features for layer in self.facts.layers]
        margin = 0 if self.behind_linear() and widths and min(widths) < widths[-1] else MARGIN
        if min([self.facts.error, *self._training_errors()]) > reachable + margin:
            causes = self.damage() or [self.why_it_cannot_fit(reachable)]
        else:
            causes = [self.overfitting()]
            if not any(causes) and (symptom or self.facts.error > SOLVED):
                causes = self.damage() or [self.still_improving()]
        if symptom and any(causes):
            symptom = symptom._replace(advice="", changes=())  # the cause says what to do
        return [finding for finding in (symptom, *causes) if finding]

    def guessing(self) -> Finding | None:
        chance = self.facts.chance
        # Where one class is rare, a useful model may still never name it.
        ranks_well = chance.error < 0.3 and self.curve.min() < 0.8 * chance.loss
        if self.error < 0.88 * chance.error or ranks_well:
            return None
        guess = "naming the commonest class" if self.facts.classifies else "answering the mean"
        rows = "validation" if self.history.val_loss else "training"
        return Finding(
            "no better than guessing",
            f"on the {rows} data the model reaches {self.say(self.error)}, and always {guess} "
            f"gives {self.say(chance.error)}.",
            "Check that the inputs belong to their targets, and train on more data.",
            (("data", "more"),),
        )

    def behind_linear(self) -> Finding | None:
        if not self.error > self.linear_error + MARGIN / 3:
            return None
        return Finding(
            "behind the linear model",
            f"on the validation data the model reaches {self.say(self.error)}, and the linear one "
            f"{self.say(self.linear_error)}.",
            "Hidden layers need more training and more data before they pay off.",
            (("epochs", "more"), ("data", "more")),
        )

    def damage(self) -> list[Finding | None]:
        """Signs that steps were too long, or that gradients do not get through."""
        if self.facts.dropout > 0.7:
            return []  # its noise gives the same signs
        stuck = self.stuck_units()
        if stuck and self._about_the_inputs():
            return [stuck]  # large inputs explain a large loss too
        if too_high := self.rate_too_high(bool(stuck)):
            return [too_high, stuck and stuck._replace(advice="", changes=())]
        if found := self.weights_shrunk() or stuck or self.vanishing_gradients():
            return [found]
        return []

    def rate_too_high(self, units_are_stuck: bool) -> Finding | None:
        chance, losses = self.facts.chance.loss, np.array(self.history.train_loss)
        # The training loss is noisy under dropout, and the validation loss on little data.
        rises = np.minimum(np.diff(losses).max(initial=0), np.diff(self.curve).max(initial=0))
        overshot = losses.max() > 1.1 * chance
        if self.facts.weight_size < 0.4 and losses.max() < 1.5 * chance:
            return None  # weight decay pulled the loss back up
        if rises > 0.06 * chance:
            sign = f"the loss jumped up by {rises:.2g} from one epoch to the next"
        elif units_are_stuck and overshot:
            sign = (
                f"the loss was {losses.max():.3g} in epoch {losses.argmax() + 1}, where guessing "
                f"has {chance:.3g}"
            )
        elif units_are_stuck and self.facts.weight_size > 2.5:
            sign = f"a unit's weights grew to a length of {self.facts.weight_size:.2g}"
        else:
            return None
        return Finding(
            "learning rate too high",
            f"at a rate of {max(self.history.lr, default=math.nan):g} the steps overshoot: {sign}.",
            self._about_the_inputs() or "Divide the rate by ten until the loss falls steadily.",
            (("lr", "lower"),),
        )

    def stuck_units(self) -> Finding | None:
        layers = [a for a in self.facts.activations if a.share >= STUCK[a.trouble]]
        if not layers:
            return None
        worst = max(layers, key=lambda layer: layer.share)
        if worst.trouble == "dead":
            is_narrow = worst.values.shape[-1] < 16  # such a layer can be dead from the start
            advice = "Widen the layers" if is_narrow else "Lower the learning rate"
            return Finding(
                "dead units",
                f"{worst.share:.0%} of the units in {worst.name} are off for every input, so they "
                "pass no gradient.",
                self._about_the_inputs() or f"{advice}, or use leaky ReLU.",
                (("width", "more") if is_narrow else ("lr", "lower"), ("activation", "leaky_relu")),
            )
        return Finding(
            "saturated units",
            f"{worst.share:.0%} of the outputs of {worst.name} lie on the flat ends of the curve, "
            "where almost no gradient passes.",
            self._about_the_inputs() or "Use ReLU, smaller starting weights or a lower rate.",
            (("activation", "relu"), ("lr", "lower")),
        )

    def _about_the_inputs(self) -> str:
        size = float(self.facts.x.double().abs().max())
        return f"First scale the inputs, which reach {size:.3g}, to about 1." if size > 30 else ""

    def weights_shrunk(self) -> Finding | None:
        if self.facts.weight_size == 0:
            evidence = "the weights are all zero, so no gradient passes through them."
            return Finding("dead units", evidence, "Start from random weights.")
        if not self.facts.weight_size < 0.4:
            return None
        return Finding(
            "underfitting",
            f"a unit's weights have shrunk to a length of {self.facts.weight_size:.2g}, and even "
            f"the training data get only {self.say(self.facts.error)}.",
            "Lower the weight decay.",
            (("weight_decay", "lower"), ("lr", "lower")),
        )

    def vanishing_gradients(self) -> Finding | None:
        if len(self.facts.layers) < 4 or not self.facts.gradient_ratio < 0.02:
            return None
        return Finding(
            "vanishing gradients",
            f"after {len(self.facts.layers)} layers the gradient is "
            f"{self.facts.gradient_ratio:.1g} times its size at the output, so the first layers "
            "hardly learn.",
            "Use ReLU, and fewer layers.",
            (("activation", "relu"), ("layers", "fewer")),
        )

    def why_it_cannot_fit(self, reachable: float) -> Finding:
        """The model fails on its own training data. A trial tells whether it could do better."""
        facts = self.facts
        other = "the linear model" if reachable == self.linear_error else "copying the nearest rows"
        gap = (
            f"even the training data get only {self.say(facts.error)}, where {other} gets "
            f"{self.say(reachable)}"
        )
        trial = f"a short trial with Adam cut the loss by another {facts.trial_gain:.0%}"
        is_steady = (np.diff(self.curve) > 0).sum() <= 0.2 * len(self.curve)
        if facts.trial_gain > 0.22 and is_steady:
            if self.history.epochs == 1 or self._pace() > 0.1:
                return self._needs_more_epochs(f"the loss was still falling fast, and {trial}")
            return Finding(
                "learning rate too low",
                f"the loss crept from {self.curve[0]:.3g} to {self.curve[-1]:.3g} in "
                f"{self.history.epochs} epochs, and {trial}.",
                "Multiply the rate by ten, for as long as the loss still falls steadily.",
                (("lr", "higher"),),
            )
        changes: tuple[tuple[str, str], ...]
        if not facts.activations:
            advice = "Without a nonlinear activation, any number of layers is one linear map."
            changes = (("activation", "relu"), ("width", "more"))
        elif facts.dropout >= 0.3:
            advice, changes = f"Lower the dropout, from {facts.dropout:g}.", (("dropout", "lower"),)
        elif facts.trial_gain > 0.22:
            gap += f", and {trial}"
            advice = "Training has stalled: lower any weight decay, use Adam, or train for longer."
            changes = (("weight_decay", "lower"), ("optimizer", "adam"), ("epochs", "more"))
        else:
            advice = "More training gains little, so widen the layers."
            changes = (("width", "more"), ("epochs", "more"))
        return Finding("underfitting", f"{gap}.", advice, changes)

    def overfitting(self) -> Finding | None:
        if not (self.history.val_loss and self._training_errors()):
            return None
        known, unseen = self._training_errors()[-1], self._errors(self.history)[-1]
        lowest = int(self.curve.argmin())
        rose = self.curve[-1] > 1.25 * self.curve[lowest] + 0.02 * self.facts.chance.loss
        if not unseen - known > (MARGIN if rose else 2.5 * MARGIN):
            return None
        since = f", whose loss has risen since epoch {lowest + 1}" if rose else ""
        return Finding(
            "overfitting",
            f"the last epoch reaches {self.say(known)} on the training data, but "
            f"{self.say(unseen)} on the validation data{since}.",
            "Train on more data, or add dropout or weight decay.",
            (("data", "more"), ("dropout", "higher")),
        )

    def still_improving(self) -> Finding | None:
        if self.history.epochs == 1:
            return self._needs_more_epochs("one epoch seldom gets near the lowest loss")
        generalises = self.curve[-1] < 1.1 * self.history.train_loss[-1]
        if not (generalises and self.curve[-1] == self.curve.min() and self._pace() > 0.02):
            return None
        start = self._last_part()
        return self._needs_more_epochs(
            f"the loss fell from {self.curve[start]:.3g} to {self.curve[-1]:.3g} after epoch "
            f"{start + 1}, and was lowest at the very end"
        )

    def _needs_more_epochs(self, evidence: str) -> Finding:
        advice = "Train for more epochs, or at a higher rate."
        return Finding("still improving", f"{evidence}.", advice, (("epochs", "more"),))

    def _effort(self) -> Any:
        """Epochs so far, counted at the full rate: a schedule flattens any curve at its end."""
        rates = np.array(self.history.lr)
        if len(rates) != len(self.curve) or not rates.max() > 0:
            rates = np.ones(len(self.curve))
        return rates.cumsum() / rates.max()

    def _last_part(self) -> int:
        effort = self._effort()
        return min(int(effort.searchsorted(0.6 * effort[-1])), len(effort) - 2)

    def _pace(self) -> float:
        """The fraction of the loss that one more epoch at the full rate would take off."""
        effort, start = self._effort(), self._last_part()
        with np.errstate(all="ignore"):
            return float(np.log(self.curve[start] / self.curve[-1]) / (effort[-1] - effort[start]))
