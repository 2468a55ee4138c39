"""The parts of torchvision.transforms that an MLP needs."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import numpy as np
from PIL import Image

from .core import dtypes
from .core.errors import ShapeError
from .core.from_data import supported
from .core.tensor import Tensor, wrap
from .kernels.registry import Array

__all__ = ["Compose", "InterpolationMode", "Lambda", "Normalize", "Resize", "ToTensor"]

Transform = Callable[[Any], Any]


class ToTensor:
    """An image as a tensor of shape (channels, height, width). Bytes become floats from 0 to 1."""

    def __call__(self, pic: Any) -> Tensor:
        if isinstance(pic, Tensor) or np.ndim(pixels := np.asarray(pic)) not in (2, 3):
            raise TypeError(
                "ToTensor needs a PIL image, or an array of shape (height, width) or (height, "
                f"width, channels), but got {type(pic).__name__}. Put it first in Compose."
            )
        return wrap(_scaled(np.atleast_3d(pixels).transpose(2, 0, 1)))

    def __repr__(self) -> str:
        return "ToTensor()"


def _scaled(pixels: Array) -> Array:
    if pixels.dtype != np.uint8:
        return supported(pixels.copy())
    scaled = pixels.astype(dtypes.to_numpy(None), order="C")
    scaled /= 255
    return scaled


class Normalize:
    """(x - mean) / std, with one mean and one std for each channel."""

    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        if not np.all(np.asarray(std) != 0):
            raise ValueError(f"Normalize divides by std, so it cannot be 0, but got {std}.")
        self.mean, self.std, self.inplace = mean, std, inplace

    def __call__(self, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            raise TypeError("Normalize needs a tensor of floats. Put ToTensor() before it.")
        mean, std = map(wrap, self._statistics(tensor._array))
        return tensor.sub_(mean).div_(std) if self.inplace else (tensor - mean) / std

    def _statistics(self, images: Array) -> tuple[Array, Array]:
        mean, std = (np.array(x, images.dtype).reshape(-1, 1, 1) for x in (self.mean, self.std))
        if images.ndim < 3 or not {len(mean), len(std)} <= {1, images.shape[-3]}:
            raise ShapeError(
                f"Normalize has {len(mean)} means and {len(std)} stds, and needs images of shape "
                f"(channels, height, width) to match, but got {images.shape[-3:]}. Grey images "
                "have one channel, as in Normalize((0.5,), (0.5,))."
            )
        return mean, std

    def __repr__(self) -> str:
        return f"Normalize(mean={self.mean}, std={self.std})"


class InterpolationMode(Enum):
    """How Resize finds the values between pixels."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


class Resize:
    """A PIL image, or a tensor's last two axes, at another size.

    `size` is (height, width), or one number for the shorter side, which keeps the proportions.
    `max_size` then limits the longer side.
    """

    def __init__(
        self,
        size: Any,
        interpolation: InterpolationMode | int = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        sides = list(size) if isinstance(size, Sequence) else [size]
        if len(sides) not in (1, 2) or not all(
            isinstance(n, int | np.integer) and n >= 1 for n in sides
        ):
            raise ValueError(f"Resize needs a size such as 28 or (28, 28), but got {size!r}.")
        if max_size is not None and (len(sides) == 2 or max_size <= sides[0]):
            raise ValueError("max_size goes with a size of one number, and must be larger.")
        if isinstance(interpolation, int):  # one of Pillow's constants
            interpolation = InterpolationMode[Image.Resampling(interpolation).name]
        self.size, self.interpolation = size, InterpolationMode(interpolation)
        self.max_size, self.antialias = max_size, antialias

    def __call__(self, img: Any) -> Any:
        if isinstance(img, Image.Image):
            return img.resize(self._new_size(img.height, img.width)[::-1], self._filter())
        if not isinstance(img, Tensor) or img.ndim < 2:
            raise TypeError(
                "Resize needs a PIL image, or a tensor of shape (..., height, width). For an "
                "array, put ToTensor() before it."
            )
        old = img.shape[-2], img.shape[-1]
        if (new := self._new_size(*old)) == old:
            return img
        x = img if img.dtype is dtypes.float64 else img.float()
        down, across = (wrap(self._weights(*n)).to(x.dtype) for n in zip(old, new, strict=True))
        x = down @ x @ across.T
        if img.dtype is dtypes.uint8:
            x = x.clamp(0, 255)
        return (x if img.is_floating_point() else x.round()).to(img.dtype)

    def _new_size(self, height: int, width: int) -> tuple[int, int]:
        sides = np.ravel(self.size).tolist()
        if len(sides) == 2:
            return sides[0], sides[1]
        short, long = sides[0], sides[0] * max(height, width) // min(height, width)
        if self.max_size is not None and long > self.max_size:
            short, long = self.max_size * short // long, self.max_size
        return (long, short) if width <= height else (short, long)

    def _filter(self) -> Image.Resampling:
        return Image.Resampling[self.interpolation.name.removesuffix("_EXACT")]

    def _weights(self, old: int, new: int) -> Array:
        """Row i says how much of each old pixel is in new pixel i, along one axis."""
        mode, identity = self.interpolation.value, np.eye(old, dtype=np.float32)
        if mode.startswith("nearest"):
            starts = np.arange(new, dtype=np.float32) + (0.5 if mode == "nearest-exact" else 0)
            return np.asarray(
                identity[np.minimum(starts * np.float32(old / new), old - 1).astype(int)]
            )
        if self.antialias:
            return np.array(Image.fromarray(identity).resize((old, new), self._filter()))
        if mode != "bilinear":
            raise ValueError(f"Resize of a tensor with {mode} interpolation needs antialias=True.")
        centres = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
        return np.maximum(1 - abs(centres[:, None] - np.arange(old)), 0)

    def __repr__(self) -> str:
        return (
            f"Resize(size={self.size}, interpolation={self.interpolation.value}, "
            f"max_size={self.max_size}, antialias={self.antialias})"
        )


class Compose:
    """Transforms applied one after another."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        for transform in transforms:
            check_transform(transform)
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img

    def __repr__(self) -> str:
        return "Compose(" + "".join(f"\n    {t!r}" for t in self.transforms) + "\n)"


class Lambda:
    """Any function, as a transform."""

    def __init__(self, lambd: Transform) -> None:
        check_transform(lambd)
        self.lambd = lambd

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)

    def __repr__(self) -> str:
        return "Lambda()"


def check_transform(transform: Any) -> None:
    if not callable(transform) or transform in (ToTensor, Normalize, Resize):
        raise TypeError(
            f"A transform is a function of one item, but got {transform!r:.60}. Write ToTensor() "
            "with its brackets, and join several with Compose([...])."
        )


def _steps(transform: Any) -> list[Any]:
    if type(transform) is not Compose:
        return [transform]
    return [step for part in transform.transforms for step in _steps(part)]


def batchwise(transform: Any) -> Callable[[Array], Tensor] | None:
    """The transform for a whole stack of grey images at once, if it is ToTensor and Normalize."""
    steps = _steps(transform)
    if [type(step) for step in steps] != [ToTensor] + [Normalize] * (len(steps) - 1):
        return None

    def transform_all(images: Array) -> Tensor:
        batch = _scaled(images[:, None])
        for step in steps[1:]:
            mean, std = step._statistics(batch)
            batch -= mean
            batch /= std
        return wrap(batch)

    return transform_all
