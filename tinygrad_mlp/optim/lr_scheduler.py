"""Learning-rate schedules. Call `scheduler.step()` after `optimizer.step()`, usually once an epoch.

They share one file because programs test `scheduler.__module__ == lr_scheduler.__name__`.
"""

import copy
import math
from bisect import bisect_right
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
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _take_over(self) -> None:
        """Begin at epoch 0, after another schedule has had its turn."""
        self.last_epoch, self._is_initial = 0, True
        self._set_rates(list(self.get_lr()))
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
        """Each group's present rate."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Move on by one epoch, and set the optimizer's rates."""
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
        """Go on from where `state_dict` was called."""
        if "last_epoch" not in state_dict:
            raise ValueError(f"This is no scheduler's state: its keys are {list(state_dict)}.")
        vars(self).update(copy.deepcopy(state_dict))


class _Relative(LRScheduler):
    """Works out the next rate from the present one, not from the first, so two can be chained."""

    def _take_over(self) -> None:
        self._set_rates(self.base_lrs)
        super()._take_over()


def _positive(name: str, value: int) -> int:
    if not value > 0:
        raise ValueError(f"{name} is a number of epochs and must be above 0, but got {value}.")
    return value


class StepLR(_Relative):
    """Multiplies the rate by gamma every step_size epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = _positive("step_size", step_size), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return self._rates(self.gamma if due else 1)


class MultiStepLR(_Relative):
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


class ExponentialLR(_Relative):
    """Multiplies the rate by gamma every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._rates(1 if self._is_initial else self.gamma)


class LinearLR(_Relative):
    """Moves the rate in a straight line from start_factor to end_factor times the first rate."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                "start_factor must be above 0 and end_factor at least 0, and both at most 1, but "
                f"they are {start_factor} and {end_factor}."
            )
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return self._rates(self.start_factor)
        if self._is_initial or self.last_epoch > self.total_iters:
            return self._rates()
        rise = (self.end_factor - self.start_factor) / self.total_iters
        return self._rates(1 + rise / (self.start_factor + (self.last_epoch - 1) * rise))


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


def _half_cosine(start: float, end: float, fraction: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * fraction)) / 2


def _line(start: float, end: float, fraction: float) -> float:
    return start + (end - start) * fraction


class CosineAnnealingLR(_Relative):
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


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rate to eta_min along half a cosine wave of T_0 epochs, then starts again.

    Each wave is T_mult times as long as the one before.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        if T_mult < 1 or T_mult % 1 or T_0 % 1:
            raise ValueError(f"T_0 and T_mult must be whole and above 0, not {T_0} and {T_mult}.")
        self.T_0 = self.T_i = _positive("T_0", T_0)
        self.T_mult, self.eta_min, self.T_cur = T_mult, eta_min, last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [_half_cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        """Move on by one epoch, or to the given one, such as `epoch + batch / batches`."""
        if epoch is None:
            epoch = self.last_epoch + 1
            self.T_cur = self.T_cur + 1 if epoch > 0 else 0
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        elif not 0 <= epoch < math.inf:
            raise ValueError(f"The epoch must be a number of at least 0, but got {epoch}.")
        else:
            self.T_cur, self.T_i = epoch % self.T_0 if self.T_mult == 1 else epoch, self.T_0
            while self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self.last_epoch = math.floor(epoch)
        self._set_rates(self.get_lr())


class OneCycleLR(LRScheduler):
    """Raises the rate to max_lr and lowers it far below where it began. Step after every batch.

    The momentum, or Adam's first beta, moves the opposite way.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if total_steps is None:
            total_steps = max(epochs or 0, 0) * (steps_per_epoch or 0)
        if total_steps < 1 or total_steps % 1:
            raise ValueError("Give total_steps, or epochs and steps_per_epoch: whole, and above 0.")
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start must be from 0 to 1, but got {pct_start}.")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy must be 'cos' or 'linear', not {anneal_strategy!r}.")
        if cycle_momentum and not optimizer.defaults.keys() & {"momentum", "betas"}:
            raise ValueError(
                f"{type(optimizer).__name__} has no momentum: pass cycle_momentum=False."
            )
        self.total_steps, self._anneal_func_type = total_steps, anneal_strategy
        self.cycle_momentum = cycle_momentum

        top, last = pct_start * total_steps - 1, total_steps - 1
        phases = [(top, "initial_lr", "max_lr", "max_momentum", "base_momentum")]
        if three_phase:
            phases += [(2 * top, "max_lr", "initial_lr", "base_momentum", "max_momentum")]
            phases += [(last, "initial_lr", "min_lr", "max_momentum", "max_momentum")]
        else:
            phases += [(last, "max_lr", "min_lr", "base_momentum", "max_momentum")]
        keys = "end_step", "start_lr", "end_lr", "start_momentum", "end_momentum"
        self._schedule_phases: list[Any] = [dict(zip(keys, row, strict=True)) for row in phases]

        if cycle_momentum:
            self.use_beta1 = "betas" in optimizer.defaults
        settings = zip(*map(self._each, (max_lr, max_momentum, base_momentum)), strict=True)
        if last_epoch == -1:
            for group, (peak, high, low) in zip(optimizer.param_groups, settings, strict=True):
                first = peak / div_factor
                group.update(initial_lr=first, max_lr=peak, min_lr=first / final_div_factor)
                if cycle_momentum:
                    group.update(max_momentum=high, base_momentum=low)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"This is step {self.last_epoch} of a cycle of {self.total_steps}. total_steps "
                "counts batches: pass epochs= and steps_per_epoch=len(loader)."
            )
        start, phase = 0.0, self._schedule_phases[0]
        for following in self._schedule_phases[1:]:
            if self.last_epoch > phase["end_step"]:
                start, phase = phase["end_step"], following
        length = phase["end_step"] - start
        fraction = (self.last_epoch - start) / length if length else 1
        curve = _half_cosine if self._anneal_func_type == "cos" else _line

        def now(group: dict[str, Any], what: str) -> float:
            return curve(group[phase[f"start_{what}"]], group[phase[f"end_{what}"]], fraction)

        for group in self.optimizer.param_groups:
            if self.cycle_momentum and self.use_beta1:
                group["betas"] = now(group, "momentum"), *group["betas"][1:]
            elif self.cycle_momentum:
                group["momentum"] = now(group, "momentum")
        return [now(group, "lr") for group in self.optimizer.param_groups]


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


class SequentialLR(LRScheduler):
    """Follows one schedule after another. Each milestone is the epoch at which the next begins."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if len(milestones) != len(schedulers) - 1 or sorted(milestones) != list(milestones):
            raise ValueError(
                f"Between {len(schedulers)} schedulers there must be one milestone fewer, in "
                f"rising order, but got {milestones}."
            )
        for scheduler in schedulers:
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError("SequentialLR has no metric to give to ReduceLROnPlateau.")
            if getattr(scheduler, "optimizer", None) is not optimizer:
                raise ValueError("Each of the schedulers must be made for this very optimizer.")
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        # Each of them has set the rates when it was made, which only the first should do.
        self._set_rates([group["initial_lr"] for group in optimizer.param_groups])
        self._rewind()
        self._initial_step()
        self.last_epoch = last_epoch + 1

    def _rewind(self) -> None:
        for scheduler in self._schedulers:
            if isinstance(scheduler, SequentialLR):
                scheduler._rewind()
            else:
                scheduler.last_epoch -= 1

    def _initial_step(self) -> None:
        self._schedulers[bisect_right(self._milestones, 0)]._initial_step()
        self._last_lr = self._rates()

    def _take_over(self) -> None:
        self.last_epoch = 0
        self._schedulers[bisect_right(self._milestones, 0)]._take_over()

    def step(self) -> None:  # type: ignore[override]
        """Move on by one epoch, in the schedule whose turn it is."""
        self.last_epoch += 1
        scheduler = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            scheduler._take_over()
        else:
            scheduler.step()
        self._last_lr = self._rates()

    def state_dict(self) -> dict[str, Any]:
        """Where this schedule and each of its parts stand."""
        return {**super().state_dict(), "_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from where `state_dict` was called."""
        parts = state_dict.get("_schedulers", [])
        if len(parts) != len(self._schedulers):
            raise ValueError(
                f"This is no state of a sequence of {len(self._schedulers)} schedules."
            )
        super().load_state_dict({k: v for k, v in state_dict.items() if k != "_schedulers"})
        for scheduler, part in zip(self._schedulers, parts, strict=True):
            scheduler.load_state_dict(part)


_LRScheduler = LRScheduler  # the name that older programs subclass


def __getattr__(name: str) -> object:
    raise AttributeError(f"lr_scheduler has no {name!r}. The API reference lists what it has.")
