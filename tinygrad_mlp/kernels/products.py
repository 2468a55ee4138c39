"""Products along the last axis. No rule divides by x, so a zero is nothing special."""

import numpy as np

from .registry import Array, Result, kernel


def delayed(x: Array, steps: int, fill: float) -> Array:
    """x moved along its last axis, with `fill` in the places that fall empty."""
    start = np.full((*x.shape[:-1], steps), fill, x.dtype)
    return np.concatenate([start, x[..., : x.shape[-1] - steps]], -1)


def doublings(length: int) -> list[int]:
    """1, 2, 4 and so on, below the length."""
    return [2**i for i in range(max(length - 1, 0).bit_length())]


def _product_before(x: Array) -> Array:
    return np.cumprod(delayed(x, 1, 1), -1, x.dtype)


@kernel
def prod(x: Array) -> Result:
    """y = prod(x)

    ∂L/∂x = g · product_of_the_others(x)
    """

    def rule(g: Array) -> Array:
        return g[..., None] * _product_before(x) * _product_before(x[..., ::-1])[..., ::-1]  # type: ignore[no-any-return]

    return np.prod(x, -1, x.dtype), (rule,)


@kernel
def cumprod(x: Array) -> Result:
    """y = cumprod(x)

    ∂L/∂x = product_before(x) · Σ (g · product_between(x))

    The sum is over this place and the later ones: s[i] = g[i] + x[i + 1] · s[i + 1].
    """
    y = np.cumprod(x, -1, x.dtype)

    def rule(g: Array) -> Array:
        sums, factors = g[..., ::-1], delayed(x[..., ::-1], 1, 0)
        for reach in doublings(x.shape[-1]):  # each round doubles the terms that a sum holds
            sums = sums + factors * delayed(sums, reach, 0)
            factors = factors * delayed(factors, reach, 0)
        return delayed(y, 1, 1) * sums[..., ::-1]

    return y, (rule,)
