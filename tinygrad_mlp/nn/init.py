"""Starting values for weights. Each function fills a tensor in place and returns it."""

import math

import numpy as np

from ..core.operands import require_tensor
from ..core.random import Generator
from ..core.tensor import Tensor

_GAINS = {"linear": 1, "sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """How much larger weights must be, to make up for what this activation takes away."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"No gain for {nonlinearity!r}. Choose from {[*_GAINS, 'leaky_relu']}.")
    return _GAINS[nonlinearity]


def _data(tensor: Tensor) -> Tensor:
    require_tensor(tensor, "An initialiser")
    return tensor.data


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with one value."""
    _data(tensor).fill_(val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return constant_(tensor, 1)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill with uniform draws from a to b."""
    _data(tensor).uniform_(a, b, generator=generator)
    return tensor


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill with normal draws."""
    _data(tensor).normal_(mean, std, generator=generator)
    return tensor


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Normal, with each value drawn again until it lies between a and b."""
    if not (a < b and std > 0):
        raise ValueError(f"trunc_normal_ needs a < b and std > 0, but got {a}, {b} and {std}.")
    low, high = (a - mean) / std, (b - mean) / std
    mass = (math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2))) / 2
    nearest = min(max(low, 0), high)  # to the mean, and so the likeliest value
    values = _data(tensor).new_zeros(tensor.shape)
    missing = values == 0
    while missing.any():
        draws = values.new_zeros(values.shape)
        if mass > 0.3:
            draws.normal_(mean, std, generator=generator)
            rejected = (draws < a) | (draws > b)
        else:  # few normal draws would fit, so thin out uniform ones
            draws.uniform_(a, b, generator=generator)
            log_odds = (nearest**2 - ((draws - mean) / std) ** 2) / 2
            rejected = uniform_(draws.clone(), generator=generator).log() > log_odds
        values, missing = draws.where(missing, values), missing & rejected
    tensor.data.copy_(values)
    return tensor


def eye_(tensor: Tensor) -> Tensor:
    """The identity matrix, so that a Linear starts by passing its inputs on."""
    if _data(tensor).ndim != 2:
        raise ValueError(f"eye_ needs a matrix, but got shape {tuple(tensor.shape)}.")
    tensor.data.zero_().fill_diagonal_(1)
    return tensor


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Random rows, or columns if those are fewer, at right angles and each of length `gain`."""
    if _data(tensor).ndim < 2:
        raise ValueError(f"orthogonal_ needs a matrix, but got shape {tuple(tensor.shape)}.")
    draws = normal_(tensor.new_zeros(tensor.shape).flatten(1), generator=generator).double().numpy()
    is_wide = draws.shape[0] < draws.shape[1]
    q, r = np.linalg.qr(draws.T if is_wide else draws)
    q *= gain * np.sign(r.diagonal())  # without the signs, some directions would be likelier
    tensor.data.copy_((q.T if is_wide else q).reshape(tensor.shape))
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    shape = _data(tensor).shape
    if len(shape) < 2:
        raise ValueError(
            f"Xavier and Kaiming scale by a matrix's inputs and outputs, but got shape "
            f"{tuple(shape)}. Start a bias with zeros_."
        )
    return shape[1] * math.prod(shape[2:]), shape[0] * math.prod(shape[2:])


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(tensor)))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}.")
    fan = _calculate_fan_in_and_fan_out(tensor)[mode == "fan_out"]
    return calculate_gain(nonlinearity, a) / math.sqrt(fan)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform with variance gain² · 2 / (inputs + outputs): suits tanh and sigmoid."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Normal with variance gain² · 2 / (inputs + outputs)."""
    return normal_(tensor, 0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Uniform with variance gain² / inputs: suits ReLU and its kin."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Normal with variance gain² / inputs."""
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


# Older programs leave the underscore off.
uniform, normal, constant, orthogonal = uniform_, normal_, constant_, orthogonal_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_
