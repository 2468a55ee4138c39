"""RMSprop."""

import numpy as np

from ..kernels.registry import Array
from .algorithm import Algorithm, Settings
from .optimizer import Group, Params


class RMSprop(Algorithm):
    """w ← w - lr · g / √mean(g²), with the mean over recent steps."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            alpha=alpha,
            eps=eps,
            weight_decay=weight_decay,
            momentum=momentum,
            centered=centered,
            maximize=maximize,
            fused=fused,
        )

    def slots(self, group: Group) -> dict[str, float]:
        used = {
            "square_avg": True,
            "momentum_buffer": group["momentum"],
            "grad_avg": group["centered"],
        }
        return {name: 0 for name in used if used[name]}

    def settings(self, group: Group, step: int) -> Settings:
        return {k: float(group[k]) for k in ("lr", "alpha", "eps", "weight_decay", "momentum")}

    @staticmethod
    def update(
        param: Array,
        grad: Array,
        square_avg: Array,
        momentum_buffer: Array | None = None,
        grad_avg: Array | None = None,
        *,
        lr: float,
        alpha: float,
        eps: float,
        weight_decay: float,
        momentum: float,
    ) -> None:
        if weight_decay:
            grad = grad + weight_decay * param
        square_avg *= alpha
        square_avg += (1 - alpha) * np.square(grad)
        variance = square_avg
        if grad_avg is not None:
            grad_avg += (1 - alpha) * (grad - grad_avg)
            variance = square_avg - np.square(grad_avg)
        direction = grad / (np.sqrt(variance) + eps)
        if momentum_buffer is not None:
            momentum_buffer *= momentum
            momentum_buffer += direction
            direction = momentum_buffer
        param -= lr * direction
