"""Matrix products."""

from .primitives import total
from .registry import Array, Result, kernel


@kernel
def matmul(a: Array, b: Array) -> Result:
    """y = a b, for matrices or stacks of matrices."""
    return a @ b, (lambda g: g @ b.mT, lambda g: a.mT @ g)


@kernel
def linear(x: Array, weight: Array, bias: Array = None) -> Result:
    """y = x Wᵀ + b, for x of shape (batch, in) and W of shape (out, in)."""
    y = x @ weight.T
    if bias is not None:
        y += bias
    return y, (lambda g: g @ weight, lambda g: g.T @ x, lambda g: total(g, 0))
