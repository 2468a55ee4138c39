"""The data sets that the command trains on, each in three parts."""

import math
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .. import datasets, transforms
from ..utils.data import Subset, TensorDataset, random_split
from .options import IMAGES

VALIDATION_POINTS, TEST_POINTS = 1000, 2000


@dataclass
class Data:
    name: str
    classes: Sequence[str]
    train: Any
    validation: Any
    test: Any
    credit: str = ""


def load_data(options: Namespace) -> Data:
    """The data that the options ask for. The seed must be set first."""
    return _images(options) if options.data in IMAGES else _points(options)


def class_names(data: str, count: int) -> list[str]:
    """What the classes of a data set are called."""
    return datasets.FashionMNIST.classes if data == "fashion-mnist" else [*map(str, range(count))]


def _points(options: Namespace) -> Data:
    # The training points come last, so that the others are the same for any --train-size.
    make = getattr(datasets, options.data)
    sizes = (TEST_POINTS, VALIDATION_POINTS, options.train_size)
    test, validation, train = (TensorDataset(*make(n)) for n in sizes)
    classes = class_names(options.data, max(test.tensors[1].tolist()) + 1)
    name = "XOR" if options.data == "xor" else options.data
    return Data(name, classes, train, validation, test)


def _images(options: Namespace) -> Data:
    digits, root = options.data == "mnist", options.data_dir
    kind = datasets.MNIST if digits else datasets.FashionMNIST
    known, test = (kind(root, t, transforms.ToTensor(), download=True) for t in (True, False))
    if known.data.shape[1:] != test.data.shape[1:]:
        raise ValueError(f"The training and test images in {root} differ in size.")
    wanted, held = options.train_size or len(known), math.ceil(len(known) / 10)
    if wanted > len(known):
        raise ValueError(f"--train-size is {wanted:,}, but there are only {len(known):,} images.")
    rest, validation = random_split(known, [len(known) - held, held])
    train, classes = Subset(known, rest.indices[:wanted]), class_names(options.data, 10)
    if digits:
        credit = "MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges."
        return Data("MNIST", classes, train, validation, test, credit)
    credit = "Fashion-MNIST is by Zalando Research."
    return Data("Fashion-MNIST", classes, train, validation, test, credit)
