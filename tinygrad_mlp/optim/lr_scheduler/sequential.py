"""One schedule after another."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from ..optimizer import Optimizer
from .base import LRScheduler
from .plateau import ReduceLROnPlateau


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
