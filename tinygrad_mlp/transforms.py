"""The parts of torchvision.transforms that an MLP needs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .core import dtypes
from .core.apply import wrap
from .core.arrays import supported
from .core.errors import ShapeError
from .core.tensor import Tensor
from .kernels.registry import Array

__all__ = ["Compose", "Lambda", "Normalize", "ToTensor"]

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
    if not callable(transform) or transform in (ToTensor, Normalize):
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
