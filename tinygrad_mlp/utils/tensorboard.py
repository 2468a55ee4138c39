"""Logs for TensorBoard: tensorboardX's writer, with PyTorch's arguments and our tensors."""

import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

from ..core.tensor import Tensor
from ..files import Place

try:
    import tensorboardX
except ImportError as error:
    raise ImportError(
        'SummaryWriter needs tensorboardX. Install it with: pip install "tinygrad-mlp[tensorboard]"'
    ) from error

__all__ = ["SummaryWriter"]


def _plain(x: Any) -> Any:
    """x with its tensors as NumPy arrays and numbers."""
    if isinstance(x, Tensor):
        return x.item() if x.ndim == 0 else x.detach().numpy()
    if isinstance(x, Mapping):
        return {key: _plain(value) for key, value in x.items()}
    return [*map(_plain, x)] if isinstance(x, list) else x


def _taking_tensors(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def add(*arguments: Any, **options: Any) -> Any:
        return method(*map(_plain, arguments), **_plain(options))

    return add


class SummaryWriter(tensorboardX.SummaryWriter):  # type: ignore[misc]
    """Writes scalars, histograms, images and text into `log_dir`, by default a new one in runs."""

    def __init__(
        self,
        log_dir: Place | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
    ) -> None:
        folder = None if log_dir is None else os.fspath(log_dir)
        super().__init__(folder, comment, purge_step, max_queue, flush_secs, filename_suffix)
        self.log_dir: str = self.logdir

    def get_logdir(self) -> str:
        """The folder of the event files."""
        return self.log_dir

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        *,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Record a run's settings beside its results."""
        super().add_hparams(_plain(hparam_dict), _plain(metric_dict), run_name, global_step)

    def add_graph(self, *arguments: Any, **options: Any) -> None:
        """Refused, since it needs PyTorch's tracer."""
        raise NotImplementedError(
            "add_graph needs PyTorch. Draw the graph with tinygrad_mlp.viz.draw."
        )


for _name, _method in vars(tensorboardX.SummaryWriter).items():
    if _name.startswith("add_") and _name not in vars(SummaryWriter):
        setattr(SummaryWriter, _name, _taking_tensors(_method))
