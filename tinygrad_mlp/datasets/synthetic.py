"""Points in the plane. Each function gives x of shape (n, 2) and labels y of shape (n,).

The classes take turns, so the first rows are as balanced as the whole. Without a seed, each call
gives new points, which `manual_seed` makes repeatable.
"""

import numpy as np

from ..arguments import check_count, numpy_generator
from ..core.creation import tensor
from ..core.dtypes import get_default_dtype
from ..core.tensor import Tensor
from ..kernels.registry import Array

Points = tuple[Tensor, Tensor]


def xor(n: int = 1000, *, noise: float = 0.1, seed: int | None = None) -> Points:
    """Clouds at the corners of the unit square. xor(4, noise=0) is the truth table."""
    corner = _turns(n, 4)
    a, b = corner // 2, corner % 2
    return _scattered(a + 1j * b, a ^ b, noise, numpy_generator(seed))


def moons(n: int = 1000, *, noise: float = 0.1, seed: int | None = None) -> Points:
    """Two half circles that reach into each other."""
    labels, rng = _turns(n, 2), numpy_generator(seed)
    arc = np.exp(1j * rng.uniform(0, np.pi, n)) - (0.5 + 0.25j)
    return _scattered(np.where(labels, -arc, arc), labels, noise, rng)


def blobs(
    n: int = 1000, *, classes: int = 3, noise: float = 0.25, seed: int | None = None
) -> Points:
    """A round cloud for each class, on the unit circle. Straight lines can part them."""
    labels = _turns(n, classes)
    return _scattered(np.exp(2j * np.pi * labels / classes), labels, noise, numpy_generator(seed))


def spirals(
    n: int = 1000, *, classes: int = 5, noise: float = 0.04, seed: int | None = None
) -> Points:
    """An arm for each class, which winds once around the centre on its way out to radius 2."""
    labels, rng = _turns(n, classes), numpy_generator(seed)
    along = rng.uniform(0.1, 1, n)
    arms = 2 * along * np.exp(2j * np.pi * (along + labels / classes))
    return _scattered(arms, labels, noise, rng)


def _turns(n: int, classes: int) -> Array:
    check_count("n", n)
    check_count("classes", classes, least=2)
    return np.arange(n, dtype=np.int64) % classes


def _scattered(places: Array, labels: Array, noise: float, rng: np.random.Generator) -> Points:
    """Points near the places, which are given as complex numbers."""
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise is a standard deviation, at least 0, but got {noise}.")
    x = np.stack([places.real, places.imag], 1) + rng.normal(0, noise, (len(places), 2))
    return tensor(x, dtype=get_default_dtype()), tensor(labels)
