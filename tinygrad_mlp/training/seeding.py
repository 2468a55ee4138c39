"""Random streams for jobs that must be repeatable."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.random import default_generator

_one_at_a_time = threading.RLock()


@contextmanager
def private_stream(seed: int) -> Iterator[None]:
    """Draw from a fresh stream inside the block, and leave the program's own where it was."""
    with _one_at_a_time:
        outer = dict(vars(default_generator))
        try:
            default_generator.manual_seed(seed)
            yield
        finally:
            vars(default_generator).clear()
            vars(default_generator).update(outer)
