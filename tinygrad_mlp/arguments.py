"""Arguments that datasets, models and training share: counts, choices and seeds."""

from numbers import Integral
from typing import Any

import numpy as np

from .core.random import default_generator


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, but got {value!r}.")


def check_choice(name: str, value: Any, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, but got {value!r}.")


def numpy_generator(seed: int | None = None) -> np.random.Generator:
    """NumPy's generator for this seed or, without one, for a seed that `manual_seed` decides."""
    return np.random.default_rng(default_generator.pairs(1) if seed is None else int(seed) % 2**64)
