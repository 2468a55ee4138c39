"""The chain rule along one edge: what comes in, times the local derivative, is what goes out.

No derivative is written here. A rule is a vector-Jacobian product, so a gradient of ones brings out
the local derivative of an elementwise operation, and a one-hot gradient a row of the Jacobian.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...kernels.registry import Array
from ..graph import sources
from ..graph.capture import Use
from ..graph.replay import Walk
from .arrays import Arrays
from .notation import Equation, Notation, Symbol

MOST_TERMS = 1024  # of all the entries that can be worked out along one edge


@dataclass
class Link:
    """In reverse mode, a gradient on its way to an operand. In forward mode, a tangent from one."""

    use: Use
    incoming: Symbol
    local: Array | None  # the local derivative of each entry, if the operation is elementwise
    outgoing: Symbol
    equation: Equation | None
    terms: list[Any] | None  # for each outgoing entry, the products that it sums
    rule: str  # in Python

    @property
    def is_summed(self) -> bool:
        """Whether several products go into each outgoing entry of an elementwise operation."""
        return self.local is not None and bool(self.local.size > self.outgoing.value.size)

    def for_script(self, arrays: Arrays) -> dict[str, Any]:
        """What the page needs to work out one entry."""

        def stored(part: str | Symbol) -> Any:
            if isinstance(part, str):
                return part
            return {"name": part.name, "sign": part.sign, "array": arrays.place_of(part.value)}

        formula = self.equation.formula if self.equation and self._takes_numbers() else []
        return {
            "incoming": stored(self.incoming),
            "outgoing": stored(self.outgoing),
            "terms": self.terms,
            "formula": [stored(part) for part in formula],
        }

    def _takes_numbers(self) -> bool:
        """Whether the formula stays true with one number in place of each name."""
        if (
            self.local is None
            or self.is_summed
            or not (self.equation and self.equation.is_pointwise)
        ):
            return False
        values = [part.value for part in self.equation.formula if isinstance(part, Symbol)]
        return all(x is not None and spreads_to(x, self.outgoing.value.shape) for x in values)


def spreads_to(array: Array, shape: tuple[int, ...]) -> bool:
    """Whether the array broadcasts to the shape."""
    pairs = zip(np.shape(array)[::-1], shape[::-1], strict=False)
    return np.ndim(array) <= len(shape) and all(have in (1, want) for have, want in pairs)


def backward_link(use: Use, notation: Notation, walk: Walk) -> Link:
    """From the gradient of an operation's result to its contribution to an operand's."""
    incoming = Symbol(use.user.label, walk.gradients[use.user], "∇")
    outgoing = Symbol(use.operand.label, walk.contributions[use], "∇")
    jacobian = _jacobian(use, walk)
    terms = None if jacobian is None else _terms(jacobian, incoming.value, outgoing.value)
    equation = notation.derivative(use.role, incoming)
    return Link(
        use, incoming, local_derivative(use, walk), outgoing, equation, terms, _rule(use, walk)
    )


def forward_link(use: Use, notation: Notation, walk: Walk, tangent: Array, pushed: Array) -> Link:
    """From the tangent of an operand to its contribution to the result's."""
    incoming = Symbol(use.operand.label, tangent, "d")
    outgoing = Symbol(use.user.label, pushed, "d")
    jacobian, local = _jacobian(use, walk), local_derivative(use, walk)
    terms = None if jacobian is None else _terms(jacobian.T, tangent, pushed)
    # Entry by entry, the same formula serves both ways: it multiplies by the local derivative.
    equation = notation.derivative(use.role, incoming)
    if local is None or not (equation and equation.is_pointwise):
        equation = notation.product_rule(use.role, incoming)
    return Link(use, incoming, local, outgoing, equation, terms, _rule(use, walk))


def _rule(use: Use, walk: Walk) -> str:
    return sources.rule_source(use.user.source.kernel, walk.rules[use.user][use.position])


def local_derivative(use: Use, walk: Walk) -> Array | None:
    """The array that the rule multiplies its gradient by, if that is all that it does."""
    shape = use.user.shape
    local = walk.run_rule(use, np.ones(shape))
    if local is None or (math.prod(shape) != 1 and local.shape != shape):
        return None
    probe = np.random.default_rng(0).uniform(1, 2, shape)
    sent, product = walk.run_rule(use, probe), local * (probe.item() if probe.size == 1 else probe)
    is_product = np.allclose(sent, product, rtol=1e-2, atol=1e-40, equal_nan=True)
    return (
        local if is_product and spreads_to(np.empty(use.operand.shape, bool), local.shape) else None
    )


def _jacobian(use: Use, walk: Walk) -> Array | None:
    """If it is small: a row for each entry of the result, a column for each of the operand."""
    rows, columns = math.prod(use.user.shape), math.prod(use.operand.shape)
    if not (0 < rows <= Arrays.SMALL and 0 < columns <= Arrays.SMALL):
        return None
    sent = [walk.run_rule(use, g.reshape(use.user.shape), fitted=True) for g in np.eye(rows)]
    if any(row is None for row in sent):
        return None
    jacobian = np.reshape(sent, (rows, columns)).astype(np.float64)
    # Beside an infinite derivative, the zeros of a one-hot gradient give 0 · inf = nan.
    jacobian[np.isnan(jacobian) & np.isinf(jacobian).any(axis=0)] = 0
    return jacobian if np.count_nonzero(jacobian) <= MOST_TERMS else None


def _terms(matrix: Array, incoming: Array, outgoing: Array) -> list[Any]:
    """For each outgoing entry, the incoming entries that reach it, with their local derivatives.

    None for an entry that these do not explain, as when a user's rule clips its gradient.
    """
    products = np.where(matrix == 0, 0, np.reshape(incoming, (-1, 1)) * matrix)
    rounding = math.sqrt(np.finfo(outgoing.dtype).eps) * np.abs(products).sum(axis=0)
    total, sent = products.sum(axis=0), np.ravel(outgoing)
    agree = (np.abs(total - sent) <= rounding + np.finfo(outgoing.dtype).tiny) | (total == sent)
    agree |= np.isnan(sent) & np.isnan(total) & ~np.isnan(matrix).any(axis=0)
    return [
        [(row, f"{x:.7g}") for row, x in enumerate(column) if x] if explained else None
        for column, explained in zip(matrix.T.tolist(), agree, strict=True)
    ]
