"""A user's picture, made to look like those that the model learnt from: light on black, centred."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from ..kernels.registry import Array

LONGEST_SIDE = 1600  # larger pictures are shrunk to this first
FAINTEST = 0.03  # of full contrast; anything fainter is blank
MOST_MARKS = 30  # separate patches of ink in one figure
DIGIT_BOX = 20 / 28  # MNIST fits a digit in this part of the side, and centres its mass
STROKE = 0.105  # of a digit's longer side: thinner pens are widened to this


def read_picture(path: Path, side: int, is_digit: bool) -> Array:
    """Pixels from 0 to 1, of shape (side, side), laid out as in MNIST or else Fashion-MNIST."""
    colours = _colours(path)
    return _as_digit(colours, side) if is_digit else _as_garment(colours, side)


def _colours(path: Path) -> Array:
    """Red, green and blue from 0 to 1, the right way up, on a background that shows them."""
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode[0] in "IF":  # more than 8 bits, which `convert` would clip
        levels = np.nan_to_num(np.asarray(image, np.float32))
        image = Image.fromarray((255 * levels.clip(0) / (levels.max() or 1)).astype(np.uint8))
    image = image.convert("RGBA")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    pixels = np.asarray(image, np.float32) / 255
    colours, opacity = pixels[..., :3], pixels[..., 3:]
    is_dark = (colours * opacity).mean() < opacity.mean() / 2
    return np.asarray(colours * opacity + is_dark * (1 - opacity))


def _as_digit(colours: Array, side: int) -> Array:
    ink = _ink(colours, _paper(colours))
    box = _bounds(ink > 0.25)
    outline = ndimage.binary_fill_holes(ink[box] > 0.25)
    if _is_rectangle(outline):  # a sheet of paper or a frame, with the digit inside
        return _as_digit(_inside(colours[box], outline), side)
    ink = _widened(ink[box])
    digit = _placed(ink, round(DIGIT_BOX * side), side)
    shift = np.round(side // 2 - np.array(ndimage.center_of_mass(digit)))
    return np.asarray(ndimage.shift(digit, shift, order=0))


def _as_garment(colours: Array, side: int) -> Array:
    ink = _ink(colours, _commonest(_border(colours)), faint=0.06)
    return _placed(ink[_bounds(ink > 0.1)], side, side)


def _is_rectangle(shape: Array) -> bool:
    """Whether it fills the smallest box, at any angle, that holds it. An oval fills 79%."""
    if min(shape.shape) < max(24, 0.4 * max(shape.shape)) or shape.mean() < 0.4:
        return False
    step = max(shape.shape) // 150 + 1
    points = np.argwhere(shape[::step, ::step]) @ [1, 1j]
    turned = points[:, None] * np.exp(1j * np.radians(np.arange(90)))
    areas = (np.ptp(turned.real, 0) + 1) * (np.ptp(turned.imag, 0) + 1)
    return bool(len(points) > 0.94 * areas.min())


def _inside(colours: Array, shape: Array) -> Array:
    """What lies well within the shape. Corners outside it take the nearest colour."""
    depth = ndimage.distance_transform_edt(np.pad(shape, 1))[1:-1, 1:-1]
    is_inside = depth > 0.1 * depth.max() + 1
    _, nearest = ndimage.distance_transform_edt(~is_inside, return_indices=True)
    return np.asarray(colours[*nearest][_bounds(is_inside)])


def _border(pixels: Array) -> Array:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _commonest(colours: Array) -> Array:
    """The colour that most others are close to."""
    colours = colours[:: len(colours) // 500 + 1]
    distances = np.abs(colours[:, None] - colours).max(2)
    return np.median(colours[distances[np.exp(-150 * distances).sum(1).argmax()] < 0.04], axis=0)


def _paper(colours: Array) -> Array:
    """The background as a smooth surface, since the light on a photograph is uneven."""
    y, x = (np.linspace(-1, 1, n, dtype=np.float32) for n in colours.shape[:2])
    terms = np.stack(np.broadcast_arrays(1, x, x * x, y[:, None], y[:, None] ** 2), -1)
    step = max(colours.shape) // 100 + 1
    few_terms, few = terms[::step, ::step], colours[::step, ::step]
    fitted = _commonest(_border(colours))
    for _ in range(5):
        distances = np.linalg.norm(few - fitted, axis=2)
        is_paper = distances <= max(FAINTEST, 0.15 * distances.max(), np.quantile(distances, 0.2))
        weights = np.linalg.lstsq(few_terms[is_paper], few[is_paper], rcond=0.02)[0]
        fitted = few_terms @ weights
    return np.asarray(terms @ weights)


def _ink(colours: Array, paper: Array, faint: float = 0.2) -> Array:
    """How far each pixel is from the paper, from 0 to 1, without grain and specks."""
    contrast = np.sqrt(np.square(colours - paper).mean(2))
    grain = min(4 * np.quantile(_border(contrast), 0.25), 0.08)
    if contrast.max() < FAINTEST + 3 * grain:
        raise ValueError("it is blank: nothing stands out from the background")
    ink = (contrast - grain).clip(0) / (contrast.max() - grain)
    marks, count = ndimage.label(ink > faint, np.ones((3, 3)))
    masses = np.bincount(marks.ravel(), ink.ravel() ** 2, count + 1)[1:]
    is_kept = np.concatenate([[False], masses > 0.04 * masses.max()])
    if is_kept.sum() > MOST_MARKS:
        raise ValueError("it is blank but for many scattered marks. Crop it to one figure")
    ink *= ndimage.binary_dilation(is_kept[marks], iterations=2)
    return np.asarray(ink / ink.max())


def _bounds(mask: Array) -> tuple[slice, slice]:
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _widened(ink: Array) -> Array:
    """A thin line would fade away when the picture shrinks."""
    stroke = ink > 0.4
    outline = np.hypot(*np.gradient(np.pad(stroke, 1).astype(np.float32))).sum()
    missing = round((STROKE * max(ink.shape) - 2 * stroke.sum() / outline) / 2)
    if missing < 1 or max(ink.shape) < 28:
        return ink
    return np.asarray(ndimage.distance_transform_edt(~np.pad(stroke, missing)) <= missing)


def _placed(ink: Array, box: int, side: int) -> Array:
    """Scaled to fit the box, in the middle of a black square."""
    height, width = (max(1, round(n * box / max(ink.shape))) for n in ink.shape)
    image = Image.fromarray(ink.astype(np.float32))
    small = np.asarray(image.resize((width, height), Image.Resampling.LANCZOS))
    top, left = (side - height) // 2, (side - width) // 2
    square = np.zeros((side, side), np.float32)
    square[top : top + height, left : left + width] = small / min(small.max(), 1)
    return square.clip(0, 1)
