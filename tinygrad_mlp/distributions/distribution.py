"""What all distributions have in common.

A draw has the shape `sample_shape + batch_shape + event_shape`: so many draws, from each of a batch
of distributions, of one event each. `log_prob` gives one number for each event.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.basics import Size
from ..core.grad_mode import enable_grad, no_grad
from ..core.operands import as_operand, floating, require_tensor, within
from ..core.tensor import Tensor, wrap
from ..engine.modes import this_thread

ABOVE_ZERO = math.ulp(0.0)
LOG_ROOT_TAU = math.log(math.tau) / 2  # ln √(2π)


def lazy(method: Callable[[Any], Tensor]) -> "cached_property[Tensor]":
    """A tensor that is computed once, when first needed: with its graph, even under no_grad."""

    @wraps(method)
    def compute(self: Any) -> Tensor:
        if this_thread.mode.grad_enabled:
            return method(self)
        with enable_grad():
            return method(self)

    return cached_property(compute)


def broadcast_all(*parameters: Tensor | float) -> list[Tensor]:
    """Tensors and numbers, as float tensors of one shape."""
    given = [floating(x) if isinstance(x, Tensor) else as_operand(x) for x in parameters]
    dtype = next((x._array.dtype for x in given if isinstance(x, Tensor)), dtypes.to_numpy(None))
    tensors = [x if isinstance(x, Tensor) else wrap(np.array(x, dtype)) for x in given]
    shapes = {x._array.shape for x in tensors}
    if len(shapes) == 1:
        return tensors
    shape = common_shape(*shapes)
    return [expanded(x, shape) for x in tensors]


def expanded(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return x if x._array.shape == shape else x.expand(shape)


def common_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(tuple(shape)) for shape in shapes)
        raise RuntimeError(f"A distribution's shapes must broadcast, but got {listed}.") from None


def clamp_probs(probs: Tensor) -> Tensor:
    """Just inside 0 and 1, where logarithms are finite."""
    eps = float(np.finfo(probs._array.dtype).eps)
    return probs.clamp(eps, 1 - eps)


class Distribution:
    """The base class. With validate_args, as by default, values out of range raise ValueError."""

    has_rsample = False
    _validate_args = True
    _shown: tuple[str, ...] = ()  # the parameters in its repr

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Switch the checks on or off for distributions that do not say."""
        Distribution._validate_args = bool(value)

    @property
    def batch_shape(self) -> Size:
        """The shape of the batch of distributions."""
        return Size(self._batch_shape)

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one distribution."""
        return Size(self._event_shape)

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The expected squared distance from the mean."""
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The square root of the variance."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws, outside the graph."""
        with no_grad():
            return self.rsample(sample_shape).detach()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws as a function of the parameters and fixed noise, so that gradients flow."""
        raise self._lacks("rsample. Use sample(), and take the gradient of its log_prob")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the probability, or of the density, at each value."""
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw at or below each value."""
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of cdf."""
        raise self._lacks("icdf")

    def entropy(self) -> Tensor:
        """The expected value of -log_prob, for each distribution of the batch."""
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        """exp(entropy)"""
        return self.entropy().exp()

    def __repr__(self) -> str:
        given = [(name, vars(self)[name]) for name in self._shown if name in vars(self)]
        parts = [f"{name}: {x if x.numel() == 1 else x.shape}" for name, x in given]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {what}.")

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> tuple[int, ...]:
        if isinstance(sample_shape, int):
            raise TypeError(f"The sample shape is a tuple, as in sample(({sample_shape},)).")
        return (*sample_shape, *self._batch_shape, *self._event_shape)

    def _require(
        self, x: Tensor, what: str, low: float = -math.inf, high: float = math.inf
    ) -> None:
        if self._validate_args and not within(x, low, high):
            has_nan = not within(x, -math.inf, math.inf)
            hint = " It got NaN: if training diverged, lower the learning rate." * has_nan
            raise ValueError(f"{type(self).__name__} needs {what}.{hint}")

    def _validate_sample(self, value: Tensor) -> None:
        if not self._validate_args:
            return
        require_tensor(value, type(self).__name__)
        got, event = value._array.shape, self._event_shape
        shape = self._batch_shape + event
        if got != shape and (
            got[len(got) - len(event) :] != event
            or any(1 != a != b != 1 for a, b in zip(got[::-1], shape[::-1], strict=False))
        ):
            raise ValueError(
                f"A value of shape {got} does not fit a {type(self).__name__} with batch_shape "
                f"{self._batch_shape} and event_shape {event}."
            )
