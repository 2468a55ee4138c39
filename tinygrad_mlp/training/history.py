"""What happened during training, and the two ways in which it can be cut short."""

from dataclasses import dataclass, field


@dataclass
class History:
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

    def __repr__(self) -> str:
        return f"History(epochs={self.epochs}, best_epoch={self.best_epoch}, {self.summary()})"


class DivergenceError(FloatingPointError):
    """The loss blew up. `history` has the epochs before."""

    history: History


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `fit`. The model has its best weights so far, and `history` their story."""

    history: History
