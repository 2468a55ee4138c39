"""Measuring a net from the inside, without changing it: its gradients and its activations."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

from ... import nn
from ...core.grad_mode import no_grad
from ...core.tensor import Tensor
from ...engine.modes import this_thread
from ...kernels.registry import Array, Kernel
from ...training.samples import samples_of
from ..graph.replay import Walk, observed_by
from ..numbers import norm

FLAT = 0.1  # a unit is saturated where its slope is below this part of its steepest
RELATIVE_SLOPES: dict[str, Callable[[Array], Array]] = {
    "sigmoid": lambda y: 4 * y * (1 - y),
    "tanh": lambda y: 1 - y * y,
}
RECTIFIERS = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus")


class GradientLog:
    """Inside `with GradientLog(model) as log:`, notes each layer's gradient at every backward.

    `log.norms` maps the name of each weight matrix to its gradient's norms, before any clipping.
    """

    def __init__(self, model: nn.Module) -> None:
        trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self._weights = {name: p for name, p in trained.items() if p.ndim > 1} or trained
        if not self._weights:
            raise ValueError("The model has no parameter that requires grad, so nothing to log.")
        self.norms: dict[str, list[float]] = {name: [] for name in self._weights}
        self._hooks = ExitStack()

    def __enter__(self) -> Self:
        for name, weight in self._weights.items():
            self._hooks.enter_context(weight.register_hook(_noting(self.norms[name])))
        return self

    def __exit__(self, *exception: object) -> None:
        self._hooks.close()


def _noting(norms: list[float]) -> Callable[[Tensor], None]:
    def note(gradient: Tensor) -> None:
        if not isinstance(this_thread.mode.observer, Walk):  # a picture's backward is no step
            norms.append(norm(gradient._array))

    return note


class Activations(NamedTuple):
    """What one activation function gave, and the share of its units that pass no gradient."""

    name: str
    values: Array
    trouble: str  # "dead" or "saturated"
    share: float


def measure_activations(model: nn.Module, x: Any) -> list[Activations]:
    """Run the model on x in the mode that it is in, and then put its running statistics back."""
    samples, probe = samples_of(model, x), _Probe(model)
    buffers = [(buffer, buffer.clone()) for buffer in model.buffers()]
    with ExitStack() as hooks, no_grad(), observed_by(probe):
        for module in model.modules():
            if isinstance(module, nn.GELU):
                hooks.enter_context(module.register_forward_hook(probe.after_gelu))
        try:
            model(samples.inputs(samples.rows))
        finally:
            for buffer, before in buffers:
                if not buffer.equal(before):
                    buffer.copy_(before)
    return probe.found


class _Probe:
    """Watches the kernels, so that it sees `x.relu()` as well as nn.ReLU."""

    def __init__(self, model: nn.Module) -> None:
        self.paths = {id(module): path for path, module in model.named_modules()}
        self.found: list[Activations] = []

    def forward(self, kernel: Kernel, inputs: list[Array], value: Array, node: Any) -> None:
        scope, function = this_thread.mode.scope, kernel.__name__
        module = scope and scope[0]()
        # GELU's approximation has a tanh inside, so that layer is watched by a hook.
        if function in (*RECTIFIERS, *RELATIVE_SLOPES) and not isinstance(module, nn.GELU):
            self.note(module, function, inputs[0], value)

    def backward(self, node: Any, grad: Array, position: int, share: Array) -> None:
        """Nothing runs backward here."""

    def after_gelu(self, module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        self.note(module, "gelu", inputs[0]._array, output._array)

    def note(self, module: Any, function: str, x: Array, y: Array) -> None:
        path = self.paths.get(id(module), "")
        name = path if function in path else f"{path}: {function}" if path else function
        if function in RELATIVE_SLOPES:
            trouble, stuck = "saturated", RELATIVE_SLOPES[function](y) < FLAT
        else:
            units = x.shape[-1] if x.ndim > 1 else 1
            trouble, stuck = "dead", (x.reshape(-1, units) <= 0).all(0)
        share = float(stuck.mean()) if stuck.size else math.nan
        self.found.append(Activations(name, y.copy(), trouble, share))
