"""There is one device, the CPU. Programs that look for a GPU are told that there is none."""

from types import SimpleNamespace
from typing import Any


class device:
    type = "cpu"
    index = None

    def __init__(self, type: "str | device" = "cpu", index: int | None = None) -> None:
        check_device(type)

    def __repr__(self) -> str:
        return "device(type='cpu')"

    def __str__(self) -> str:
        return "cpu"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device)

    def __hash__(self) -> int:
        return hash("cpu")


def check_device(name: Any) -> None:
    if name is not None and str(name).partition(":")[0] != "cpu":
        raise RuntimeError(
            f"Device {name!r} is not available: tinygrad_mlp runs on the CPU only. "
            'Use "cpu", or choose with torch.cuda.is_available().'
        )


def _nothing(*arguments: Any, **options: Any) -> None:
    """With no GPU there is nothing to seed, empty or name."""


cuda = SimpleNamespace(
    is_available=lambda: False,
    device_count=lambda: 0,
    manual_seed=_nothing,
    manual_seed_all=_nothing,
    empty_cache=_nothing,
)
accelerator = SimpleNamespace(
    is_available=lambda: False, device_count=lambda: 0, current_accelerator=_nothing
)
backends = SimpleNamespace(
    mps=SimpleNamespace(is_available=lambda: False, is_built=lambda: False),
    cudnn=SimpleNamespace(is_available=lambda: False, deterministic=False, benchmark=False),
)
