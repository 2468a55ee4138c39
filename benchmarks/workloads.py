"""The nets that are timed: five fixed ones, and fresh random ones like them."""

import random
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    name: str
    sizes: tuple[int, ...]
    activation: str
    batch: int
    optimizer: str
    dropout: float = 0.0

    def __str__(self):
        dropout = f", dropout {self.dropout}" * bool(self.dropout)
        sizes = "-".join(map(str, self.sizes))
        return (
            f"{self.name}: {sizes} {self.activation}{dropout}, batch {self.batch}, {self.optimizer}"
        )

    @property
    def lr(self):
        # RMSprop's first steps are ten times its rate, and a loss that jumps amplifies rounding.
        return {"SGD": 0.05, "RMSprop": 1e-4}.get(self.optimizer, 1e-3)

    def data(self):
        """A batch, its labels, and the starting (weight, bias) of each layer."""
        rng = np.random.default_rng(0)
        x = rng.standard_normal((self.batch, self.sizes[0]), np.float32)
        layers = [
            [(rng.uniform(-1, 1, shape) / n**0.5).astype(np.float32) for shape in ((m, n), m)]
            for n, m in pairwise(self.sizes)
        ]
        return x, rng.integers(self.sizes[-1], size=self.batch), layers


FIXED = [
    Workload("tiny", (2, 16, 16, 3), "ReLU", 32, "SGD"),
    Workload("tabular", (330, 64, 3), "ReLU", 64, "Adam"),
    Workload("lab", (784, 100, 10), "Sigmoid", 256, "SGD"),
    Workload("dropout", (784, 256, 256, 10), "ReLU", 256, "SGD", 0.5),
    Workload("wide", (784, 1024, 1024, 10), "ReLU", 512, "Adam"),
]
ACTIVATIONS = ["ReLU", "Sigmoid", "Tanh", "LeakyReLU", "ELU", "GELU", "SiLU", "Softplus"]
OPTIMIZERS = ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta"]


def random_workloads(seed):
    """Each size within a factor of 1.4 of a fixed workload's, with any activation and optimizer."""
    draw = random.Random(seed)

    def near(n):
        return max(2, round(n * 1.4 ** draw.uniform(-1, 1)))

    return [
        workload._replace(
            sizes=tuple(map(near, workload.sizes)),
            batch=near(workload.batch),
            activation=draw.choice(ACTIVATIONS),
            optimizer=draw.choice(OPTIMIZERS),
        )
        for workload in FIXED
    ]
