"""Adadelta."""

import numpy as np

from ..kernels.registry import Array
from .algorithm import Algorithm, Settings
from .optimizer import Group, Params


class Adadelta(Algorithm):
    """w ← w - lr · g · √mean(Δw²) / √mean(g²), with both means over recent steps."""

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            rho=rho,
            eps=eps,
            weight_decay=weight_decay,
            maximize=maximize,
            fused=fused,
        )

    def slots(self, group: Group) -> dict[str, float]:
        return {"square_avg": 0, "acc_delta": 0}

    def settings(self, group: Group, step: int) -> Settings:
        return {name: float(group[name]) for name in ("lr", "rho", "eps", "weight_decay")}

    @staticmethod
    def update(
        param: Array,
        grad: Array,
        square_avg: Array,
        acc_delta: Array,
        *,
        lr: float,
        rho: float,
        eps: float,
        weight_decay: float,
    ) -> None:
        if weight_decay:
            grad = grad + weight_decay * param
        square_avg *= rho
        square_avg += (1 - rho) * np.square(grad)
        delta = np.sqrt((acc_delta + eps) / (square_avg + eps)) * grad
        acc_delta *= rho
        acc_delta += (1 - rho) * np.square(delta)
        param -= lr * delta
