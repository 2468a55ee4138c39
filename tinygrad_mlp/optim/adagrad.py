"""Adagrad."""

import numpy as np

from ..kernels.registry import Array
from .algorithm import Algorithm, Settings
from .optimizer import Group, Params


class Adagrad(Algorithm):
    """w ← w - lr · g / √Σ g², with the sum over all steps so far."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            lr_decay=lr_decay,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            eps=eps,
            maximize=maximize,
            fused=fused,
        )

    def slots(self, group: Group) -> dict[str, float]:
        return {"sum": group["initial_accumulator_value"]}

    def settings(self, group: Group, step: int) -> Settings:
        return {
            "lr": float(group["lr"] / (1 + (step - 1) * group["lr_decay"])),
            "eps": float(group["eps"]),
            "weight_decay": float(group["weight_decay"]),
        }

    @staticmethod
    def update(
        param: Array, grad: Array, sum: Array, *, lr: float, eps: float, weight_decay: float
    ) -> None:
        if weight_decay:
            grad = grad + weight_decay * param
        sum += np.square(grad)
        param -= lr * grad / (np.sqrt(sum) + eps)
