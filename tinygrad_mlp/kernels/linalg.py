"""Matrix products."""

from .registry import Array, Result, kernel


@kernel
def matmul(a: Array, b: Array) -> Result:
    """y = a @ b

    ∂L/∂a = g @ bᵀ
    ∂L/∂b = aᵀ @ g

    For matrices, or stacks of matrices.
    """
    return a @ b, (lambda g: g @ b.mT, lambda g: a.mT @ g)


@kernel
def linear(x: Array, weight: Array, bias: Array | None = None) -> Result:
    """y = x @ weightᵀ + bias

    ∂L/∂x = g @ weight
    ∂L/∂weight = gᵀ @ x
    ∂L/∂bias = sum_over_rows(g)

    x has the shape (batch, in), and weight (out, in).
    """
    y = x @ weight.T
    if bias is not None:
        y += bias
    return y, (lambda g: g @ weight, lambda g: g.T @ x, lambda g: g.sum(axis=0))


@kernel
def linear_of_vector(x: Array, weight: Array, bias: Array | None = None) -> Result:
    """y = weight @ x + bias

    ∂L/∂x = g @ weight
    ∂L/∂weight = outer(g, x)
    ∂L/∂bias = g

    `linear` for one sample of the shape (in,), such as an agent's state.
    """
    y = weight @ x
    if bias is not None:
        y += bias
    return y, (lambda g: g @ weight, lambda g: g[:, None] * x, lambda g: g)
