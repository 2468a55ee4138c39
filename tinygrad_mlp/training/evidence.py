"""The measurements that a diagnosis rests on, taken from a copy of the trained model."""

import copy
import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import nn, optim
from ..autograd import grad
from ..core.creation import tensor
from ..core.grad_mode import enable_grad
from ..kernels.registry import Array
from .activations import Activations, measure_activations
from .history import DivergenceError
from .loop import fit
from .metrics import evaluate
from .samples import as_array, is_dataset, samples_of
from .task import Loss, Task

ROWS = 2000  # of the training data, at most
NEIGHBOURS = 3
TRIAL_STEPS, TRIAL_BATCH = 400, 64


class Score(NamedTuple):
    """`error` is the fraction of wrong labels or, in regression, the loss over that of guessing."""

    loss: float
    error: float


def guessing(labels: Array) -> Score:
    """The best that can be done without looking at the inputs."""
    fractions = np.unique(labels, return_counts=True)[1] / len(labels)
    return Score(float(-(fractions * np.log(fractions)).sum()), float(1 - fractions.max()))


class Evidence:
    """A sample of the training data, and what can be measured on it, each when first needed."""

    def __init__(
        self, model: nn.Module, x: Any, y: Any, loss: Loss | None, validation: Any
    ) -> None:
        self.model, self.loss = copy.deepcopy(model).eval(), loss
        samples = samples_of(self.model, x, y)
        self.task = Task(self.model, samples, loss)
        self.x, self.y = samples.batch(np.random.default_rng(0).permutation(len(samples))[:ROWS])
        self.classifies = self.task.classifies
        if self.classifies:
            if isinstance(validation, tuple | list) or is_dataset(validation):
                parts = [validation] if is_dataset(validation) else validation
                self.task.prepare(samples := samples_of(self.model, *parts))
            self.chance = guessing(self.task.classes_of(samples.targets))
        else:
            self.chance = Score(self._loss_of(as_array(self.y).mean(0)), 1.0)
        if not self.chance.loss > 0:
            raise ValueError("All the targets are the same, so there is nothing to learn.")
        self.error = self.error_of(*evaluate(self.model, self.x, self.y, loss=loss))

    def error_of(self, loss: float, accuracy: float) -> float:
        """One scale for classification and regression, on which 0 is perfect."""
        return 1 - accuracy if self.classifies else loss / self.chance.loss

    def in_words(self, error: float) -> str:
        """An error as the user knows it."""
        if self.classifies:
            return f"{1 - error:.1%} accuracy"
        return f"a loss of {error * self.chance.loss:.3g}"

    def _loss_of(self, estimates: Array) -> float:
        outputs = tensor(np.broadcast_to(estimates, self.y.shape), dtype=self.y.dtype)
        return float(self.task.loss(outputs, self.y).item())

    @cached_property
    def neighbours_error(self) -> float:
        """The error of asking each row's nearest neighbours: the data allow at least this much."""
        if len(self.x) <= NEIGHBOURS:
            return self.chance.error
        x, y = as_array(self.x).reshape(len(self.x), -1).astype(float), as_array(self.y)
        x = (x - x.mean(0)) / np.where(np.ptp(x, 0) > 0, np.ptp(x, 0), 1)
        distances = (x * x).sum(1) - 2 * x @ x.T  # squared, less a constant for each row
        np.fill_diagonal(distances, np.inf)
        nearest = distances.argpartition(range(NEIGHBOURS))[:, :NEIGHBOURS]
        if not self.classifies:
            return self._loss_of(y[nearest].mean(1)) / self.chance.loss
        labels = self.task.classes_of(y)
        votes = labels[nearest]
        support = (votes[:, :, None] == votes[:, None, :]).sum(2)
        return float((votes[np.arange(len(x)), support.argmax(1)] != labels).mean())

    @cached_property
    def activations(self) -> list[Activations]:
        """Each activation function, with its fraction of dead or saturated units."""
        return measure_activations(self.model, self.x)

    @cached_property
    def layers(self) -> list[nn.Linear]:
        """The linear layers."""
        return [module for module in self.model.modules() if isinstance(module, nn.Linear)]

    @cached_property
    def weight_size(self) -> float:
        """The typical length of a unit's weights. Training starts from 0.6 to 1.4, or more."""
        rows = [np.linalg.norm(as_array(layer.weight), axis=1) for layer in self.layers]
        return float(np.median([lengths.mean() for lengths in rows])) if rows else math.nan

    @cached_property
    def dropout(self) -> float:
        """The highest dropout rate."""
        return max((m.p for m in self.model.modules() if isinstance(m, nn.Dropout)), default=0.0)

    @cached_property
    def gradient_ratio(self) -> float:
        """The size of the gradient at the first layer's output, over that at the last layer's."""
        outputs: list[Any] = []
        hooks = [
            layer.register_forward_hook(lambda _, inputs, output: outputs.append(output))
            for layer in self.layers
        ]
        with enable_grad():
            loss = self.task.batch_loss(self.x, self.y)
        for hook in hooks:
            hook.remove()
        if len(outputs := [output for output in outputs if output.requires_grad]) < 2:
            return math.nan
        gradients = grad(loss, [outputs[0], outputs[-1]], allow_unused=True)
        first, last = (math.nan if g is None else float(g.double().norm()) for g in gradients)
        return first / last if last else math.nan

    @cached_property
    def trial_gain(self) -> float:
        """The fraction of its loss that the model sheds in a short run at a sound learning rate.

        A model that was only trained too gently gains much. One that is too small gains nothing.
        The loss is taken on rows that the trial leaves out, so learning by heart does not count.
        """
        if not (judged := len(self.x) // 4):
            return 0.0
        model = copy.deepcopy(self.model)
        held_out, x, y = (self.x[:judged], self.y[:judged]), self.x[judged:], self.y[judged:]
        widest = max((layer.in_features for layer in self.layers), default=64)
        optimizer = optim.Adam(model.parameters(), lr=min(0.02, 0.08 / math.sqrt(widest)))
        before = evaluate(model, *held_out, loss=self.loss).loss
        epochs = math.ceil(TRIAL_STEPS / math.ceil(len(x) / TRIAL_BATCH))
        try:
            history = fit(
                model,
                x,
                y,
                epochs=epochs,
                batch_size=TRIAL_BATCH,
                optimizer=optimizer,
                loss=self.loss,
                validation=held_out,
                progress=False,
            )
        except DivergenceError:
            return 0.0
        return 1 - min(history.val_loss) / before if before > 0 else 0.0
