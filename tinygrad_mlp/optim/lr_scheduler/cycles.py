"""Schedules that follow a wave."""

import math
from collections.abc import Sequence
from typing import Any

from ..optimizer import Optimizer
from .base import LRScheduler, Relative, check_epochs


def _half_cosine(start: float, end: float, fraction: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * fraction)) / 2


def _line(start: float, end: float, fraction: float) -> float:
    return start + (end - start) * fraction


class CosineAnnealingLR(Relative):
    """Lowers the rate to eta_min along half a cosine wave of T_max epochs, then raises it again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = check_epochs("T_max", T_max), eta_min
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
        self.T_0 = self.T_i = check_epochs("T_0", T_0)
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
