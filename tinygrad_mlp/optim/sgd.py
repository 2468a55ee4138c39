"""Stochastic gradient descent."""

from ..kernels.registry import Array
from .algorithm import Algorithm, Settings
from .optimizer import Group, Params


class SGD(Algorithm):
    """w ← w - lr · g. With momentum, g is replaced by a decaying sum of past gradients."""

    counts_steps = False

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
            fused=fused,
        )

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            raise ValueError("nesterov=True needs a momentum above 0, and no dampening.")

    def slots(self, group: Group) -> dict[str, float]:
        return {"momentum_buffer": 0} if group["momentum"] else {}

    def settings(self, group: Group, step: int) -> Settings:
        return {
            "lr": float(group["lr"]),
            "weight_decay": float(group["weight_decay"]),
            "momentum": float(group["momentum"]),
            "dampening": float(group["dampening"]) if step > 1 else 0.0,
            "nesterov": bool(group["nesterov"]),
        }

    @staticmethod
    def update(
        param: Array,
        grad: Array,
        momentum_buffer: Array | None = None,
        *,
        lr: float,
        weight_decay: float,
        momentum: float,
        dampening: float,
        nesterov: bool,
    ) -> None:
        if weight_decay:
            grad = grad + weight_decay * param
        if momentum_buffer is not None:
            momentum_buffer *= momentum
            momentum_buffer += (1 - dampening) * grad if dampening else grad
            grad = grad + momentum * momentum_buffer if nesterov else momentum_buffer
        param -= lr * grad
