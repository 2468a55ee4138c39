"""What happened during training, and the two ways in which it can be cut short."""

import copy
from dataclasses import asdict, dataclass, field, fields
from typing import Any


class _Resumable:
    # What `fit` needs to go on. It is in a slot, so that vars(history) has the scores alone.
    __slots__ = ("_progress",)
    _progress: dict[str, Any]


@dataclass
class History(_Resumable):
    """Each list has one number an epoch, or is empty if it does not apply.

    `train_loss` is the mean over the epoch's steps, with dropout on. The other scores are taken
    after the epoch, in eval mode. Epochs count from 1.
    """

    train_loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    train_accuracy: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)
    lr: list[float] = field(default_factory=list)
    best_epoch: int | None = None
    stopped_early: bool = False
    seconds: float = 0.0

    @property
    def epochs(self) -> int:
        """How many epochs have run."""
        return len(self.train_loss)

    def rows(self) -> list[dict[str, float]]:
        """One dict an epoch, as pandas.DataFrame takes them."""
        curves = {k: v for k, v in vars(self).items() if isinstance(v, list) and v}
        return [
            {"epoch": i + 1, **{name: curve[i] for name, curve in curves.items()}}
            for i in range(self.epochs)
        ]

    def summary(self) -> str:
        """The latest scores."""
        names = ("train_loss", "val_loss", "val_accuracy")
        return ", ".join(f"{name}={c[-1]:.4g}" for name in names if (c := getattr(self, name)))

    def state_dict(self) -> dict[str, Any]:
        """The scores, and what `fit(resume=...)` needs to go on, in a form for `torch.save`."""
        return {**asdict(self), "progress": copy.deepcopy(getattr(self, "_progress", {}))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Become a copy of the History that gave this state."""
        names = [f.name for f in fields(self)]
        if not {*names, "progress"} <= set(state_dict):
            raise ValueError(f"This is no History's state: its keys are {list(state_dict)}.")
        saved = copy.deepcopy(state_dict)
        vars(self).update({name: saved[name] for name in names})
        self._progress = saved["progress"]

    def __repr__(self) -> str:
        return f"History(epochs={self.epochs}, best_epoch={self.best_epoch}, {self.summary()})"


class DivergenceError(FloatingPointError):
    """The loss blew up. `history` has the epochs before."""

    history: History


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. From `fit`, the model has its best weights so far, and `history` has their scores.

    From `sweep` and `cross_validate`, `rows` has the trials or folds that had finished.
    """

    history: History
    rows: list[dict[str, Any]]


def diverged(history: History, epoch: int, lr: float, loss: float) -> DivergenceError:
    error = DivergenceError(
        f"Training diverged in epoch {epoch}: the loss reached {loss:.3g}. The learning rate, "
        f"{lr:g}, is probably too high, so divide it by ten until the loss falls steadily. Inputs "
        "or targets far from unit size can also cause this, and so can exploding gradients, which "
        "clipping tames."
    )
    error.history = history
    return error
