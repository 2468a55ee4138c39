"""How well `tinygrad-mlp predict` reads test images that were saved as people save pictures.

python benchmarks/predict.py RUN DATA_DIR [COUNT]
"""

import contextlib
import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, training
from tinygrad_mlp.cli import main
from tinygrad_mlp.cli.data import class_names

rng = np.random.default_rng(0)


def enlarged(image):
    side = int(rng.integers(40, 400))
    return image.resize((side, side), Image.Resampling.BICUBIC)


def off_centre(image):
    image, canvas = enlarged(image), Image.new("L", (640, 480))
    canvas.paste(image, tuple(int(rng.integers(n - image.width)) for n in canvas.size))
    return canvas


def coloured(image):
    pairs = [("yellow", "blue"), ("white", "orange"), ("navy", "lime"), ("green", "red")]
    return ImageOps.colorize(enlarged(image), *pairs[rng.integers(len(pairs))])


def transparent(image):
    mask = enlarged(image)
    picture = Image.new("RGBA", mask.size, ["black", "white", "red"][rng.integers(3)])
    picture.putalpha(mask)
    return picture


def photograph(image):
    ink = np.asarray(off_centre(image))[..., None] / 255
    light = np.linspace(0.6, 0.9, 640)[:, None] * [1, 0.96, 0.88]
    pixels = light * (1 - 0.75 * ink) + rng.normal(0, 0.015, (480, 640, 3))
    return Image.fromarray((255 * pixels.clip(0, 1)).astype(np.uint8))


def thin_pen(image):
    depth = ndimage.distance_transform_edt(np.asarray(image.resize((280, 280), 3)) > 100)
    ridge = (depth > 0) & (depth >= 0.75 * ndimage.maximum_filter(depth, 13))
    return Image.fromarray(~ridge)


def on_its_side(image):
    picture = ImageOps.invert(enlarged(image)).transpose(Image.Transpose.ROTATE_90)
    picture.getexif()[0x0112] = 6
    return picture


WAYS = {
    "light on dark.png": lambda image: image,
    "dark on light.png": ImageOps.invert,
    "40 to 400 pixels.png": lambda image: ImageOps.invert(enlarged(image)),
    "off centre.png": lambda image: ImageOps.invert(off_centre(image)),
    "cropped tight.png": lambda image: ImageOps.invert(
        (big := enlarged(image)).crop(big.getbbox())
    ),
    "coloured.png": coloured,
    "transparent.png": transparent,
    "JPEG.jpg": lambda image: ImageOps.invert(enlarged(image)),
    "EXIF rotation.jpg": on_its_side,
    "16 bits.png": lambda image: Image.fromarray(~(np.asarray(enlarged(image), np.uint16) * 257)),
    "palette.gif": lambda image: coloured(image).quantize(32),
}
DIGIT_WAYS = {
    "grainy, in uneven light.jpg": photograph,
    "thin pen.png": thin_pen,
    "in a frame.png": lambda image: ImageOps.expand(enlarged(image), 30, 255),
}


def measure(run, data_dir, count=500):
    metrics = json.loads(Path(run, "metrics.json").read_bytes())
    data = metrics["settings"]["data"]
    test = (datasets.MNIST if data == "mnist" else datasets.FashionMNIST)(data_dir, train=False)
    model = torch.models.MLP(metrics["sizes"], metrics["settings"]["activation"])
    model.load_state_dict(torch.load(Path(run, "model.safetensors")))
    count = int(count)
    x, y = test.data[:count] / 255, test.targets[:count]
    print(f"{'the arrays themselves':30}{training.evaluate(model, x, y).accuracy:.1%}")
    for name, make in (WAYS | DIGIT_WAYS if data == "mnist" else WAYS).items():
        with tempfile.TemporaryDirectory() as folder, io.StringIO() as printed:
            right = set()
            for i in range(count):
                picture, path = make(test[i][0]), Path(folder, f"{i} {name}")
                picture.save(path, exif=picture.getexif(), compress_level=1)
                right.add((str(path), class_names(data, 10)[int(y[i])]))
            with contextlib.redirect_stdout(printed):
                main(["predict", run, *(path for path, _ in right)])
            answers = {tuple(line.split("\t")[:2]) for line in printed.getvalue().splitlines()}
        print(f"{Path(name).stem:30}{len(answers & right) / count:.1%}", flush=True)


if __name__ == "__main__":
    measure(*sys.argv[1:])
