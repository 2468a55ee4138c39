"""Random numbers. The same seed gives the same numbers as PyTorch does on a CPU.

Both use the Mersenne Twister. A "word" is one of its 32-bit outputs, and a "pair" is two of them.
"""

import math
import operator
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from ..engine.batched import hide
from ..engine.modes import this_thread
from ..kernels.registry import Array, Shape
from .apply import apply
from .devices import check_device, device
from .seam import Tracked, wrap

# What get_state returns, byte by byte. Users keep it in their checkpoints.
_STATE = np.dtype(
    [
        ("seed", "<u8"),
        ("spare_normal", "<f8"),  # NaN for none
        ("position", "<u8"),
        ("twister", "<u4", 624),
        ("fast", "<u8", 4),
    ]
)


class _Stream:
    """Where a generator has got to."""

    def __init__(self, seed: int) -> None:
        self.restart(seed)

    def restart(self, seed: int) -> None:
        vars(self).clear()
        self.seed = operator.index(seed) % 2**64
        self.spare_normal: float | None = None

    @cached_property
    def twister(self) -> "np.random.MT19937":
        twister = np.random.MT19937(0)
        np.random.RandomState(twister).seed(self.seed % 2**32)  # the classic way to seed it
        return twister

    @cached_property
    def fast(self) -> "np.random.SFC64":
        """For dropout, where PyTorch's two words an element would cost more than the layer."""
        return np.random.SFC64(self.seed)

    def pack(self) -> Array:
        twister, fast = self.twister.state["state"], self.fast.state["state"]
        spare = math.nan if self.spare_normal is None else self.spare_normal
        fields = self.seed, spare, twister["pos"], twister["key"], fast["state"]
        return np.array([fields], _STATE).view(np.uint8)

    def unpack(self, packed: Array) -> None:
        fields: Any = np.frombuffer(packed.tobytes(), _STATE).item()
        seed, spare, position, key, words = fields
        if position > len(key) or not key.any():
            raise RuntimeError("This random state is damaged. Pass what get_state() returned.")
        self.seed, self.spare_normal = seed, None if math.isnan(spare) else spare
        self.twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
        self.fast.state = {**self.fast.state, "state": {"state": words}}


class _Private(threading.local):
    stream: _Stream | None = None


_private = _Private()


class Generator:
    """A stream of random numbers, for the `generator=` argument."""

    device = device("cpu")

    def __init__(self, device: Any = "cpu") -> None:
        check_device(device)
        self._own = _Stream(67280421310721)  # where a new PyTorch generator starts

    @property
    def _stream(self) -> _Stream:
        return (_private.stream if self is default_generator else None) or self._own

    def manual_seed(self, seed: int) -> Self:
        """Start again, from this seed."""
        self._stream.restart(seed)
        return self

    def seed(self) -> int:
        """Start from an unpredictable seed, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._stream.seed

    def get_state(self) -> Any:
        """Where the stream has got to, dropout's part included, as bytes that `save` can write."""
        return wrap(self._stream.pack())

    def set_state(self, new_state: Tracked) -> Self:
        """Go back to a state from `get_state`, so that the same draws follow."""
        packed = getattr(new_state, "_array", None)
        if packed is None or packed.dtype != np.uint8:
            raise TypeError("A random state is the uint8 tensor that get_state() returns.")
        if packed.size != _STATE.itemsize:
            raise RuntimeError(
                f"A random state has {_STATE.itemsize} bytes, but this has {packed.size}. Pass "
                "what get_state() returned here: PyTorch's own states have another layout."
            )
        self._stream.unpack(packed)
        return self

    def words(self, n: int) -> Array:
        """n values of 32 random bits, held as uint64."""
        return self._stream.twister.random_raw(n)

    def pairs(self, n: int) -> Array:
        """n values of 64 random bits."""
        words = self.words(2 * n)
        return np.asarray(words[::2] << 32 | words[1::2])

    def uniform(self, n: int, dtype: Any) -> Array:
        """n values in [0, 1)."""
        dtype, fraction_bits, scale = _uniform_recipe(dtype)
        if dtype.itemsize == 8 and n < 8:
            return np.array(self._few_doubles(n), dtype)
        if dtype.itemsize == 2:
            rounded = self.uniform(n, np.float32).astype(dtype)
            return np.where(rounded < 1, rounded, 0)
        bits = (self.pairs(n) if dtype.itemsize == 8 else self.words(n)).astype(fraction_bits.dtype)
        bits &= fraction_bits
        values: Array = bits.astype(dtype)
        values *= scale
        return values

    def _few_doubles(self, n: int) -> list[float]:
        """For a few values, Python's integers are quicker than arrays."""
        words = iter(self.words(2 * n).tolist())
        return [((high << 32 | next(words)) % 2**53) * 2.0**-53 for high in words]

    def normal(self, n: int, dtype: Any) -> Array:
        """n standard normal values, by the Box-Muller transform."""
        if n < 16:
            return np.array(self._few_normals(n), dtype)
        half = np.dtype(dtype).itemsize == 2
        whole = n - n % 16
        # Unless n is a multiple of 16, the last 16 values are drawn again, as a block of their own.
        drawn = n if whole == n else whole + 16 if half else n + 16
        values = self.uniform(drawn, np.float32 if half else dtype)
        if whole == n:
            return _box_muller(values).astype(dtype, copy=False)
        values[whole : whole + 16] = values[-16:]
        values[n - 16 : n] = _box_muller(values[: whole + 16])[-16:]
        return values[:n].astype(dtype)

    def _few_normals(self, n: int) -> list[float]:
        """They come in twos, and one that is left over is kept for the next call."""
        stream = self._stream
        values = [] if stream.spare_normal is None else [stream.spare_normal]
        draws = iter(self._few_doubles((n - len(values) + 1) // 2 * 2))
        for turn in draws:
            u = next(draws)
            radius, angle = math.sqrt(-2 * math.log1p(-u)), 2 * math.pi * turn
            values += radius * math.cos(angle), radius * math.sin(angle)
        stream.spare_normal = values.pop() if len(values) > n else None
        return values

    def integers(self, n: int, span: int) -> Array:
        """n values from 0 to span - 1."""
        bits = self.pairs(n) if span >= 2**28 else self.words(n)
        # NumPy divides many values by one number much faster than it takes their remainders.
        bits = bits % span if n < 500 else bits - bits // span * span
        return bits.view(np.int64)

    def permutation(self, n: int) -> Array:
        """0 to n - 1, shuffled by Fisher and Yates's method: each place swaps with a later one."""
        partners = np.arange(n, dtype=np.int64)
        partners[:-1] += self.words(max(n - 1, 0)).view(np.int64) % np.arange(n, 1, -1)
        if n > 300:
            return _swap_all(partners)
        order = list(range(n))
        for i, j in enumerate(partners.tolist()):
            order[i], order[j] = order[j], order[i]
        return np.array(order, np.int64)

    def quick(self) -> "np.random.Generator":
        """NumPy's own draws, from dropout's stream, for what need not be PyTorch's."""
        return np.random.Generator(self._stream.fast)

    def keep_mask(self, shape: Shape, p: float) -> Array:
        """Each element is False with probability p."""
        bits = 8 if p * 256 % 1 == 0 else 16 if 0.01 <= p <= 0.99 else 32  # as few as will do
        n = math.prod(shape)
        draws = self._stream.fast.random_raw(n * bits // 64 + 1).view(f"u{bits // 8}")[:n]
        return np.asarray((draws >= round(p * 2**bits)).reshape(shape))


# NumPy takes a number faster as an array of the right dtype, which matters in small draws.
@cache
def _uniform_recipe(dtype: Any) -> tuple[np.dtype[Any], Array, Array]:
    """The dtype, a mask for as many bits as its fraction has, and the worth of the lowest."""
    dtype, digits = np.dtype(dtype), np.finfo(dtype).nmant + 1
    return dtype, np.array(2**digits - 1, f"i{dtype.itemsize}"), np.array(2.0**-digits, dtype)


@cache
def _box_muller_recipe(dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """A dtype that moves 8 values as one, and the numbers 1, -2 and 2π."""
    return np.dtype(f"V{8 * dtype.itemsize}"), *(np.array(x, dtype) for x in (1, -2, math.tau))


def _box_muller(values: Array) -> Array:
    """Make uniform values normal, in place. Of each 16, 8 give radii and then 8 give angles."""
    eight, one, minus_two, turn = _box_muller_recipe(dtype := values.dtype)
    blocks = values.view(eight)
    radius = np.sqrt(minus_two * np.log(one - blocks[::2].copy().view(dtype)))
    angle = turn * blocks[1::2].copy().view(dtype)
    blocks[::2] = (radius * np.cos(angle)).view(eight)
    blocks[1::2] = (radius * np.sin(angle)).view(eight)
    return values


def _swap_all(partners: Array) -> Array:
    """0 to n - 1 after swapping place i with place partners[i] >= i for each i, without a loop.

    Step i takes from its partner whatever the last step with that partner left there.
    """
    n = len(partners)
    steps, bits = np.arange(n), n.bit_length()
    by_partner = np.sort(partners << bits | steps)
    partner, step = by_partner >> bits, by_partner & (2**bits - 1)
    # What step i leaves came from the last step that had i as its partner, and so on back.
    repeated = partner[1:] == partner[:-1]
    last = np.append(np.flatnonzero(~repeated), n - 1)
    left = steps
    left[partner[last]] = step[last]
    while not np.array_equal(further := left.take(left), left):
        left = further
    again = np.flatnonzero(repeated)
    partners[step[again + 1]] = left[step[again]]
    return partners


default_generator = Generator()
default_generator.seed()


def manual_seed(seed: int) -> Generator:
    """Make every later draw repeatable: initial weights, shuffling and dropout."""
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Start from an unpredictable seed, and return it."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that the draws started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Any:
    """The state of all seeded draws. Save it in a checkpoint, to resume with the same draws."""
    return default_generator.get_state()


def set_rng_state(new_state: Tracked) -> None:
    """Go back to a state from `get_rng_state`."""
    default_generator.set_state(new_state)


@contextmanager
def private_stream(seed: int) -> Iterator[None]:
    """Inside, this thread draws from a stream of its own, and leaves the shared one alone."""
    outer, _private.stream = _private.stream, _Stream(seed)
    try:
        yield
    finally:
        _private.stream = outer


def drawn(shape: Shape, draw: Callable[[Shape], Array]) -> Any:
    """The tensor of `draw(shape)`. Inside vmap, each sample may get a draw of its own."""
    levels = this_thread.mode.levels
    if not levels:
        return wrap(draw(shape))
    if any(level.size is not None and level.randomness == "error" for level in levels):
        raise RuntimeError(
            "This function draws random numbers inside vmap, as dropout does in training. Say "
            "whether the samples share them: vmap(f, randomness='same') or 'different'."
        )
    apart = [level for level in levels if level.randomness == "different"]
    result = wrap(draw((*[level.size or 0 for level in apart], *shape)))
    for level in apart:
        result = apply(hide, result, level=level)
    return result
