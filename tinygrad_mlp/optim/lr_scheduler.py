"""Learning-rate schedules. Call `scheduler.step()` after `optimizer.step()`, usually once an epoch.

Most work out the next rate from the present one, not from the first, so that two can be chained.
"""

import copy
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any, SupportsFloat

from .optimizer import Optimizer


class LRScheduler:
    """To write your own, subclass this and give it a `get_lr`."""

    _is_initial = False  # true during the step that __init__ takes

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for group in optimizer.param_groups:
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError(
                    f"last_epoch={last_epoch} resumes a schedule, but the optimizer has no "
                    "initial_lr. Load the optimizer's saved state first."
                )
            group.setdefault("initial_lr", group["lr"])
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch, self._step_count, self._is_initial = last_epoch, 0, True
        self.step()
        self._is_initial = False

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"A scheduler needs an optimizer, but got {type(optimizer).__name__}.")
        self.optimizer = optimizer
        self._last_lr = self._rates()

    def _rates(self, factor: float = 1) -> list[float]:
        return [group["lr"] * factor for group in self.optimizer.param_groups]

    def _set_rates(self, rates: list[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, self._each(rates), strict=True):
            group["lr"] = rate
        self._last_lr = self._rates()

    def _each(self, value: Any) -> list[Any]:
        """One value for each parameter group, from one for all or from a list."""
        count = len(self.optimizer.param_groups)
        values = list(value) if isinstance(value, list | tuple) else [value] * count
        if len(values) != count:
            raise ValueError(
                f"{type(self).__name__} has values for {len(values)} parameter groups, but the "
                f"optimizer has {count}. Give one for each, and add groups before the scheduler."
            )
        return values

    def get_lr(self) -> list[float]:
        """Each group's rate for `last_epoch`. To read the present rates, use `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} has no get_lr() method.")

    def get_last_lr(self) -> list[float]:
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        if epoch is not None:
            raise TypeError(
                f"{type(self).__name__} counts epochs itself: call step() with no argument. Only "
                "ReduceLROnPlateau takes a loss."
            )
        self._step_count += 1
        self.last_epoch += 1
        self._set_rates(list(self.get_lr()))

    def state_dict(self) -> dict[str, Any]:
        """Where the schedule stands. The present rates are in the optimizer's state."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if "last_epoch" not in state_dict:
            raise ValueError(f"This is no scheduler's state: its keys are {list(state_dict)}.")
        vars(self).update(copy.deepcopy(state_dict))


_LRScheduler = LRScheduler  # the name that older programs subclass


def _positive(name: str, value: int) -> int:
    if not value > 0:
        raise ValueError(f"{name} is a number of epochs and must be above 0, but got {value}.")
    return value


class StepLR(LRScheduler):
    """Multiplies the rate by gamma every step_size epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = _positive("step_size", step_size), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return self._rates(self.gamma if due else 1)


class MultiStepLR(LRScheduler):
    """Multiplies the rate by gamma at each of the given epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._rates(self.gamma ** self.milestones[self.last_epoch])


class ExponentialLR(LRScheduler):
    """Multiplies the rate by gamma every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._rates(1 if self._is_initial else self.gamma)


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to eta_min along half a cosine wave of T_max epochs, then raises it again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = _positive("T_max", T_max), eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self._is_initial:
            return self._rates()
        now, before = (
            (1 + math.cos(math.pi * epoch / self.T_max)) / 2
            for epoch in (self.last_epoch, self.last_epoch - 1)
        )
        if before == 0:  # from the very bottom, no ratio leads up
            rises = [(base - self.eta_min) * now for base in self._each(self.base_lrs)]
            return [rate + rise for rate, rise in zip(self._rates(), rises, strict=True)]
        return [now / before * (rate - self.eta_min) + self.eta_min for rate in self._rates()]


class LambdaLR(LRScheduler):
    """Sets the rate to the first rate times lr_lambda(epoch)."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas = self._each(lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]

    def state_dict(self) -> dict[str, Any]:
        """A function cannot be saved, but the attributes of a callable object can."""
        kept = [None if isinstance(f, FunctionType) else dict(vars(f)) for f in self.lr_lambdas]
        return {**super().state_dict(), "lr_lambdas": kept}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        saved = self._each(copy.deepcopy(state_dict.get("lr_lambdas")))
        super().load_state_dict({k: v for k, v in state_dict.items() if k != "lr_lambdas"})
        for function, attributes in zip(self.lr_lambdas, saved, strict=True):
            if attributes:
                vars(function).update(attributes)


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by factor once a metric has not improved for over `patience` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if mode not in ("min", "max"):
            raise ValueError(f"mode must be 'min' or 'max', not {mode!r}.")
        if threshold_mode not in ("rel", "abs"):
            raise ValueError(f"threshold_mode must be 'rel' or 'abs', not {threshold_mode!r}.")
        if not 0 <= factor < 1:
            raise ValueError(f"factor must be from 0 to below 1, but got {factor}.")
        self._attach(optimizer)
        self.mode, self.factor, self.patience, self.cooldown = mode, factor, patience, cooldown
        self.threshold, self.threshold_mode, self.eps = threshold, threshold_mode, eps
        self.min_lrs = self._each(min_lr)
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0

    def step(self, metrics: SupportsFloat) -> None:  # type: ignore[override]
        """Report this epoch's metric, such as the validation loss."""
        value = float(metrics)
        self.last_epoch += 1
        self.num_bad_epochs += 1
        if self._improves(value):
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter > 0:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        rates = self._rates()
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            if len(self.min_lrs) != len(rates) and self.default_min_lr is not None:
                self.min_lrs = self._each(self.default_min_lr)  # a group has been added
            lower = map(max, self._rates(self.factor), self._each(self.min_lrs))
            rates = [b if a - b > self.eps else a for a, b in zip(rates, lower, strict=True)]
        self._set_rates(rates)

    def _improves(self, value: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return value < bar if self.mode == "min" else value > bar


def __getattr__(name: str) -> object:
    raise AttributeError(f"lr_scheduler has no {name!r}. The API reference lists what it has.")
