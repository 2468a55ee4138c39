"""Adam, and AdamW, which differs only in how weights decay."""

import math
from typing import Any

import numpy as np

from ..kernels.registry import Array
from .algorithm import Algorithm, Settings
from .optimizer import Group, Params


class Adam(Algorithm):
    """w ← w - lr · mean(g) / √mean(g²), with both means over recent steps."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        decoupled_weight_decay: bool = False,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            fused=fused,
            decoupled_weight_decay=decoupled_weight_decay,
        )

    def slots(self, group: Group) -> dict[str, float]:
        if group["amsgrad"]:
            return {"exp_avg": 0, "exp_avg_sq": 0, "max_exp_avg_sq": 0}
        return {"exp_avg": 0, "exp_avg_sq": 0}

    def settings(self, group: Group, step: int) -> Settings:
        lr, decay = float(group["lr"]), float(group["weight_decay"])
        beta1, beta2 = map(float, group["betas"])
        decoupled = group["decoupled_weight_decay"]
        # Both means start at 0, so early on they are too small by these factors.
        bias1, root_bias2 = 1 - beta1**step, math.sqrt(1 - beta2**step)
        return {
            "step_size": lr * root_bias2 / bias1,
            "eps": float(group["eps"]) * root_bias2,
            "beta1": beta1,
            "beta2": beta2,
            "weight_decay": 0.0 if decoupled else decay,
            "shrink": 1 - lr * decay if decoupled and decay else None,
        }

    @staticmethod
    def update(
        param: Array,
        grad: Array,
        exp_avg: Array,
        exp_avg_sq: Array,
        max_exp_avg_sq: Array | None = None,
        *,
        step_size: float,
        eps: float,
        beta1: float,
        beta2: float,
        weight_decay: float,
        shrink: float | None,
    ) -> None:
        if weight_decay:
            grad = grad + weight_decay * param
        if shrink is not None:
            param *= shrink
        exp_avg *= beta1
        exp_avg += (1 - beta1) * grad
        exp_avg_sq *= beta2
        exp_avg_sq += (1 - beta2) * np.square(grad)
        if max_exp_avg_sq is not None:
            exp_avg_sq = np.maximum(max_exp_avg_sq, exp_avg_sq, out=max_exp_avg_sq)
        param -= step_size * exp_avg / (np.sqrt(exp_avg_sq) + eps)


class AdamW(Adam):
    """Adam that shrinks the weights directly, where Adam adds their decay to the gradient."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            decoupled_weight_decay=True,
            maximize=maximize,
            fused=fused,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # even if Adam saved them
            group["decoupled_weight_decay"] = True
