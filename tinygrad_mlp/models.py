"""Ready-made models: the multilayer perceptron, and the linear classifier that it has to beat."""

import copy
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from . import nn
from .arguments import check_choice
from .core.operands import require_tensor
from .core.tensor import Tensor

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "prelu": nn.PReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "softplus": nn.Softplus,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "identity": nn.Identity,
}
NORMS: dict[str, Callable[[int], nn.Module]] = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
INITS = ("auto", "he", "xavier", "pytorch", "randn", "zeros")


class MLP(nn.Sequential):
    """Linear layers of the given sizes, from the inputs to the outputs, which are raw scores.

    Between each two stand a norm ("batch" or "layer"), the activation and dropout, in that order.
    `activation` is a name, a Module, a Module's class or a function of a tensor. `dropout` is one
    rate, or one for each hidden layer. With `residual`, the signal also skips from each hidden
    layer to the next, if they have one width. `init` is one of INITS, or a function that fills
    a weight in place.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Any = "relu",
        dropout: float | Sequence[float] = 0.0,
        *,
        norm: str | None = None,
        residual: bool = False,
        init: str | Callable[[Tensor], object] = "auto",
    ) -> None:
        self.sizes = sizes = _checked_sizes(sizes)
        hidden = len(sizes) - 2
        rates = _dropout_rates(dropout, hidden)
        name, unit = _activation(activation)
        if norm is not None:
            check_choice("norm", norm, NORMS)
        if not callable(init):
            check_choice("init", init, INITS)
        skips = [i for i in range(1, hidden) if residual and sizes[i] == sizes[i + 1]]
        if residual and not skips:
            raise ValueError(
                "residual=True needs two hidden layers in a row of one width, as in "
                f"[2, 64, 64, 3], but the sizes are {list(sizes)}."
            )

        for i, (inputs, outputs) in enumerate(pairwise(sizes)):
            layers: dict[str, nn.Module] = {}
            if i and norm:
                layers[f"norm{i}"] = NORMS[norm](inputs)
            if i:
                layers[f"{name}{i}"] = copy.deepcopy(unit)
            if i and rates[i - 1]:
                layers[f"dropout{i}"] = nn.Dropout(rates[i - 1])
            linear = layers[f"fc{i + 1}"] = nn.Linear(inputs, outputs)
            _initialise(linear, init, unit if i < hidden else nn.Identity())
            if i in skips:
                if init == "auto":  # or each block would double the variance
                    linear.weight.data.div_(math.sqrt(len(skips)))
                layers = {f"block{i}": Residual(layers)}
            for key, layer in layers.items():
                self.add_module(key, layer)

    def forward(self, input: Any) -> Any:
        """Samples that are not vectors, such as images, are flattened first."""
        if not isinstance(input, Tensor):
            require_tensor(input, type(self).__name__)
        return super().forward(input.flatten(1) if input.ndim > 2 else input)


class SoftmaxRegression(MLP):
    """The linear classifier: one score for each class. The loss applies the softmax."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__([features, classes], init="pytorch")


class Residual(nn.Sequential):
    """x + layers(x). The gradient passes through the sum unchanged, however the layers fare."""

    def forward(self, input: Any) -> Any:
        return input + super().forward(input)


class Activation(nn.Module):
    """A function of a tensor, as a layer."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self.function = function

    def forward(self, input: Tensor) -> Tensor:
        return self.function(input)

    def extra_repr(self) -> str:
        return getattr(self.function, "__name__", "")


def _checked_sizes(sizes: Any) -> tuple[int, ...]:
    if np.ndim(sizes) != 1 or len(sizes) < 2 or not all(map(_is_width, sizes)):
        raise ValueError(
            "sizes lists the width of every layer, from the inputs to the outputs, as in "
            f"[784, 100, 10]. Each is a whole number above 0, but got {sizes!r}."
        )
    return tuple(map(int, sizes))


def _is_width(size: Any) -> bool:
    return isinstance(size, Integral | Tensor) and size == int(size) and int(size) > 0


def _dropout_rates(dropout: Any, hidden: int) -> list[float]:
    rates = [float(rate) for rate in np.atleast_1d(dropout)]
    if not all(0 <= rate < 1 for rate in rates):
        raise ValueError(f"A dropout rate is at least 0 and below 1, but got {dropout}.")
    if np.ndim(dropout) and len(rates) != hidden:
        raise ValueError(
            f"dropout is one rate, or one for each of the {hidden} hidden layers, but got "
            f"{len(rates)}: {rates}."
        )
    return rates if np.ndim(dropout) else rates * hidden


def _activation(activation: Any) -> tuple[str, nn.Module]:
    """What to call the activation's layers, and one such layer."""
    if not callable(activation):
        activation = activation.lower() if isinstance(activation, str) else activation
        check_choice("activation", activation, ACTIVATIONS)
        activation = ACTIVATIONS[activation]
    unit = activation() if isinstance(activation, type) else activation
    if not isinstance(unit, nn.Module):
        unit = Activation(unit)
    names = {kind: name for name, kind in ACTIVATIONS.items()}
    return names.get(type(unit), "activation"), unit


def _initialise(layer: nn.Linear, init: Any, activation: nn.Module) -> None:
    """Start the layer so that the activation after it neither swells nor shrinks the signal."""
    weight = layer.weight
    if init == "pytorch":
        return
    nn.init.zeros_(layer.bias)
    if callable(init):
        init(weight.data)
    elif init == "zeros":
        nn.init.zeros_(weight)
    elif init == "randn":
        nn.init.normal_(weight)
        nn.init.normal_(layer.bias)
    elif init == "xavier" or (init == "auto" and isinstance(activation, nn.Tanh | nn.Identity)):
        nn.init.xavier_uniform_(weight)
    elif init == "auto" and isinstance(activation, nn.Sigmoid):
        nn.init.xavier_uniform_(weight, gain=4)  # the sigmoid's slope is 1/4 at most
    else:
        leak = activation.init if isinstance(activation, nn.PReLU) else 0
        nn.init.kaiming_uniform_(weight, a=getattr(activation, "negative_slope", leak))
