"""What a net's activation functions give, and how many of their units pass no gradient."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from .. import nn
from ..core.grad_mode import no_grad
from ..core.random import private_stream
from ..core.tensor import Tensor
from ..engine.modes import this_thread
from ..kernels.registry import Array, Kernel
from .samples import samples_of

FLAT = 0.1  # a unit is saturated where its slope is below this part of its steepest
RELATIVE_SLOPES: dict[str, Callable[[Array], Array]] = {
    "sigmoid": lambda y: 4 * y * (1 - y),
    "tanh": lambda y: 1 - y * y,
}
RECTIFIERS = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus")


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
    mode = this_thread.mode
    with ExitStack() as hooks, no_grad(), private_stream(0):
        hooks.callback(setattr, mode, "observer", mode.observer)
        mode.observer = probe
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

    def backward(self, node: Any, grad: Array, position: int, contribution: Array) -> None:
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
            trouble, stuck = "dead", np.asarray((x.reshape(-1, units) <= 0).all(0))
        share = float(stuck.mean()) if stuck.size else math.nan
        self.found.append(Activations(name, y.copy(), trouble, share))
