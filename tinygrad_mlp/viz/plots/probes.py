"""Noting a net's gradients while it trains, without changing them."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from ... import nn
from ...core.tensor import Tensor
from ...engine.modes import this_thread
from ..graph.replay import Walk
from ..numbers import norm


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
