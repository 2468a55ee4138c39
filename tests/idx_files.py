"""Small data sets in MNIST's format: each class lights up its own row of pixels."""

import gzip
import struct

import numpy as np


def idx(array):
    header = bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape)
    return header + array.astype(np.uint8).tobytes()


def pictures(n):
    labels = np.arange(n) % 10
    images = np.random.default_rng(n).integers(0, 100, (n, 28, 28), dtype=np.uint8)
    images[np.arange(n), 2 * labels] = 255
    return images, labels


def write_mnist(folder, zipped=True, dot="-", train=60, test=20):
    folder.mkdir(parents=True, exist_ok=True)
    for split, n in (("train", train), ("t10k", test)):
        for kind, array in zip(("images", "labels"), pictures(n), strict=True):
            name = f"{split}-{kind}{dot}idx{array.ndim}-ubyte" + ".gz" * zipped
            (folder / name).write_bytes(gzip.compress(idx(array)) if zipped else idx(array))
    return folder
