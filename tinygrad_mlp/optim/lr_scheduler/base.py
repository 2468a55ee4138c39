"""What every schedule does: count epochs, set the rates, and keep its state."""

import copy
from typing import Any

from ..optimizer import Optimizer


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


class Relative(LRScheduler):
    """Works out the next rate from the present one, not from the first, so two can be chained."""

    def _take_over(self) -> None:
        self._set_rates(self.base_lrs)
        super()._take_over()


def check_epochs(name: str, value: int) -> int:
    """The value, if it is above 0."""
    if not value > 0:
        raise ValueError(f"{name} is a number of epochs and must be above 0, but got {value}.")
    return value
