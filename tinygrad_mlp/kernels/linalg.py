"""Matrix products."""

from .registry import Array, Result, kernel
from .shortcuts import sum_rows


@kernel
def matmul(a: Array, b: Array) -> Result:
    """y = a b, for matrices or stacks of matrices."""
    return a @ b, (lambda g: g @ b.mT, lambda g: a.mT @ g)


@kernel
def linear(x: Array, weight: Array, bias: Array = None) -> Result:
    """y = x Wᵀ + b, for x of shape (batch, in) and W of shape (out, in)."""
    y = x.dot(weight.T)  # x @ weight.T, with half the start-up cost
    if bias is not None:
        y += bias
    return y, (lambda g: g.dot(weight), lambda g: g.T.dot(x), lambda g: sum_rows(g))
