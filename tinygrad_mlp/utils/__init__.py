"""What programs look for in `torch.utils` and in `torchvision.utils`."""

from importlib import import_module

from . import data
from .images import make_grid, save_image

__all__ = ["data", "make_grid", "save_image"]


def __getattr__(name: str) -> object:
    if name == "tensorboard":  # it needs an extra, so it loads when first used
        return import_module(f".{name}", __name__)
    raise AttributeError(f"utils has no {name!r}. The API reference lists what it has.")
