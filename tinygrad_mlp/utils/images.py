"""Many images as one picture, as in torchvision.utils."""

import io
import os
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from ..core.creation import from_numpy
from ..core.errors import ShapeError
from ..core.tensor import Tensor
from ..files import Place, write_whole

__all__ = ["make_grid", "save_image"]


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Images of shape (channels, height, width) side by side, `nrow` in each row.

    Grey images get three channels. `normalize` maps `value_range`, or else the range of all the
    images, or with `scale_each` that of each one, onto 0 to 1.
    """
    parts = [tensor] if isinstance(tensor, Tensor) else tensor
    if not isinstance(parts, list | tuple) or not all(isinstance(x, Tensor) for x in parts):
        raise TypeError(f"make_grid needs a tensor or a list of tensors, but got {tensor!r:.60}.")
    stacked = np.stack([part.detach().numpy() for part in parts])
    images = stacked[0] if isinstance(tensor, Tensor) else stacked
    if not 2 <= images.ndim <= 4 or not images.size:
        raise ShapeError(
            f"make_grid needs images of shape (count, channels, height, width), but got "
            f"{images.shape}. Reshape flat images first, as in x.view(-1, 1, 28, 28)."
        )
    if nrow < 1 or padding < 0:
        raise ValueError(f"make_grid needs nrow >= 1 and padding >= 0, not {nrow} and {padding}.")
    images = images.reshape((1,) * (4 - images.ndim) + images.shape)
    if images.shape[1] == 1:
        images = images.repeat(3, 1)
    if normalize:
        if images.dtype.kind != "f":
            raise TypeError("normalize=True needs floats. Convert the images with .float().")
        axes = (1, 2, 3) if scale_each else None
        low, high = value_range or (
            images.min(axes, keepdims=True),
            images.max(axes, keepdims=True),
        )
        scaled = (images.clip(low, high) - low) / np.maximum(high - low, 1e-5)
        images = scaled.astype(images.dtype)
    count, channels, height, width = images.shape
    if count == 1:
        return from_numpy(images[0])
    columns, down, across = min(nrow, count), height + padding, width + padding
    size = channels, -(-count // columns) * down + padding, columns * across + padding
    grid = np.full(size, pad_value, images.dtype)
    for i, image in enumerate(images):
        top, left = i // columns * down + padding, i % columns * across + padding
        grid[:, top : top + height, left : left + width] = image
    return from_numpy(grid)


def save_image(
    tensor: Tensor | Sequence[Tensor],
    fp: Place | IO[bytes],
    format: str | None = None,
    **kwargs: Any,
) -> None:
    """Write `make_grid(tensor, **kwargs)` as a picture, in which 0 is black and 1 is white."""
    from PIL import Image

    grid = make_grid(tensor, **kwargs).numpy()
    if grid.dtype == np.uint8 or len(grid) > 4:
        raise ValueError(
            "save_image needs floats from 0 to 1 with up to 4 channels, but got "
            f"{len(grid)} channels of {grid.dtype}. Divide bytes by 255, and give grey images the "
            "shape (count, 1, height, width)."
        )
    pixels = np.nan_to_num(grid * 255 + 0.5).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)
    picture: Any = io.BytesIO()
    name = os.fspath(fp) if isinstance(fp, str | os.PathLike) else getattr(fp, "name", "")
    picture.name = name  # Pillow reads the format from its extension
    Image.fromarray(pixels).save(picture, format)
    write_whole(fp, picture.getvalue())
