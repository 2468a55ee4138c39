"""Products, medians, differences and other summaries along a dim."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ...kernels import primitives, products
from .. import dims
from ..apply import apply
from ..dims import Dims, read_aliases
from ..errors import ShapeError
from ..operands import constant, floating, packed, promote_all, require_floats, widened, within
from .mathematics import Mathematics
from .reductions import Found

_ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("linear", "midpoint", "lower"), Mathematics.floor),
    "higher": Mathematics.ceil,
    "nearest": Mathematics.round,
}


class Statistics(Mathematics):
    __slots__ = ()

    def _rows(self, dim: int | None, keepdim: bool) -> tuple[Self, list[int]]:
        """This tensor with what is to be reduced as its last dim, and the result's shape."""
        axes, shape = dims.axes(dim, self.ndim), enumerate(self._array.shape)
        reduced = [1 if i in axes else n for i, n in shape if keepdim or i not in axes]
        if len(axes) == self.ndim:
            return self.reshape(-1), reduced
        return self.movedim(dims.axis(dim, self.ndim), -1), reduced

    def prod(
        self, dim: int | None = None, keepdim: bool = False, *, dtype: Any = None, **aliases: Any
    ) -> Self:
        """The product over dim, or of everything."""
        rows, shape = self._summable(dtype)._rows(*read_aliases(dim, keepdim, aliases))
        if not rows.size(-1):
            return (rows.sum(-1) + 1).type_as(rows).reshape(shape)
        return packed(apply(products.prod, rows)).reshape(shape)

    def cumprod(self, dim: Any = None, *, dtype: Any = None, **aliases: Any) -> Self:
        """The running product along dim."""
        x, dim = self._summable(dtype), read_aliases(dim, False, aliases)[0]
        if dim is None:
            raise TypeError("cumprod needs a dim, such as dim=-1 for the last.")
        rows = (x.double() if x.is_floating_point() else x).transpose(dim, -1)
        if x.numel() <= 1:
            return x.clone()
        return apply(products.cumprod, rows).transpose(-1, dim).contiguous().type_as(x)

    def median(self, dim: int | None = None, keepdim: bool = False, **aliases: Any) -> Any:
        """The middle value, or the lower of two; along a dim, (values, indices)."""
        dim, keepdim = read_aliases(dim, keepdim, aliases)
        if dim is None and not self.numel():
            return self.sum() * math.nan
        rows, shape = self._rows(dim, keepdim)
        if not rows.size(-1):
            raise IndexError(f"median has nothing to pick from along dim {dim} of {self.shape}.")
        index = constant(_middle, rows)
        values = rows._picked(rows.ndim - 1, index).reshape(shape)
        if dim is not None:
            return Found(values, index.reshape(shape))
        if not self.is_floating_point():
            return values
        return rows.masked_fill(rows > values, -math.inf).max()  # so that ties split the gradient

    def kthvalue(self, k: int, dim: int = -1, keepdim: bool = False) -> Found[Self]:
        """The k-th smallest value along dim, counted from 1, and its index."""
        rows, shape = self._rows(dim, keepdim)
        if not 1 <= k <= rows.size(-1):
            raise RuntimeError(f"kthvalue needs k from 1 to {rows.size(-1)}, but got {k}.")
        return Found(*[part[..., k - 1].reshape(shape) for part in rows.sort()])

    def quantile(
        self,
        q: Any,
        dim: int | None = None,
        keepdim: bool = False,
        *,
        interpolation: str = "linear",
        **aliases: Any,
    ) -> Self:
        """The value that a fraction q lies below. Several q give a new first dimension."""
        if interpolation not in _ROUNDINGS:
            raise ValueError(f"interpolation is one of {[*_ROUNDINGS]}, not {interpolation!r}.")
        require_floats("quantile", self)
        q = q.type_as(self) if isinstance(q, Statistics) else self._number(q)
        rows, shape = self._rows(*read_aliases(dim, keepdim, aliases))
        if q.ndim > 1 or not within(q, 0, 1) or not self.numel():
            raise RuntimeError("quantile needs some values, and one q or a row of them in [0, 1].")
        last = rows.size(-1) - 1
        exact = last < 2 ** np.finfo(self._array.dtype).nmant
        ranks = ((q if exact else q.double()).reshape(-1) * last).expand(*rows.shape[:-1], -1)
        ranks = ranks.masked_fill(rows.isnan().any(-1, True), last)  # where NaN is sorted to
        rows, below = rows.sort().values, _ROUNDINGS[interpolation](ranks.detach())
        values = rows.gather(-1, below.long())
        if interpolation in ("linear", "midpoint"):
            weight = (ranks - below).type_as(self) if interpolation == "linear" else 0.5
            values = values.lerp(rows.gather(-1, ranks.ceil().long()), weight)
        return values.movedim(-1, 0).contiguous().reshape(*q.shape, *shape)

    def mode(self, dim: int = -1, keepdim: bool = False) -> Found[Self]:
        """The commonest value along dim, the lowest if several are, and its last index."""
        rows, shape = self._rows(dim, keepdim)
        ordered = rows.sort()
        place = constant(_run_lengths, ordered.values).argmax(-1)
        return Found(*[part._picked(rows.ndim - 1, place).reshape(shape) for part in ordered])

    def histc(self, bins: int = 100, min: float = 0, max: float = 0) -> Self:
        """The counts of `histogram`, from min to max, or if those are equal, over all values."""
        if min == max and self.numel():
            min, max = self.min().item(), self.max().item()
        return self.histogram(bins, range=(min - 1, max + 1) if min == max else (min, max)).hist

    def count_nonzero(self, dim: Dims = None) -> Self:
        """How many elements are not 0."""
        return self.bool().sum(dim)

    def nansum(self, dim: Dims = None, keepdim: bool = False, **options: Any) -> Self:
        """sum, leaving out NaN."""
        return self.masked_fill(self.isnan(), 0).sum(dim, keepdim, **options)

    def nanmean(self, dim: Dims = None, keepdim: bool = False, **aliases: Any) -> Self:
        """mean, leaving out NaN."""
        count = (~require_floats("nanmean", self).isnan()).sum(dim, keepdim, **aliases)
        return (widened(self).nansum(dim, keepdim, **aliases) / count).type_as(self)

    def diff(self, n: int = 1, dim: int = -1, prepend: Any = None, append: Any = None) -> Self:
        """Each slice along dim less the one before it, taken n times."""
        if n < 0 or not self.ndim:
            raise RuntimeError("diff needs at least one dimension, and n >= 0.")
        first, *rest = promote_all(*[x for x in (prepend, self, append) if x is not None])
        x: Self = first._joined(*rest, dim=dim) if rest and n else self
        for _ in range(n):
            before = dims.up_to(dim, x.ndim)
            later, earlier = x[(*before, slice(1, None))], x[(*before, slice(-1))]
            x = later ^ earlier if x._array.dtype.kind == "b" else later - earlier
        return x if n else x.clone()

    def trace(self) -> Self:
        """The sum of a matrix's diagonal."""
        if self.ndim != 2:
            raise ShapeError(f"trace needs a matrix, but got shape {self._array.shape}.")
        return self.diagonal().sum()

    def dist(self, other: Statistics, p: float = 2) -> Self:
        """The p-norm of self - other."""
        return (self - other).norm(p)

    def cov(self, *, correction: int = 1) -> Self:
        """The covariance matrix of variables in rows, with an observation in each column."""
        if self.ndim > 2:
            raise ShapeError(f"cov needs a vector or a matrix, but got shape {self._array.shape}.")
        rows = floating(self if self.ndim == 2 else self.reshape(1, -1))
        centered, _, _, freedom = rows._centered("cov", 1, True, False, {"correction": correction})
        return (centered @ centered.T / freedom).type_as(rows).squeeze()

    def corrcoef(self) -> Self:
        """cov, scaled to correlations between -1 and 1."""
        covariance = self.cov()
        if not covariance.ndim:
            return covariance / covariance
        spread = covariance.diagonal().sqrt()
        return (covariance / spread[:, None] / spread).clamp(-1, 1)


def _run_lengths(x: Any) -> Any:
    """Along sorted rows, how many equal values stand just before each one."""
    counts = np.zeros_like(x, np.int64)
    for reach in products.doublings(x.shape[-1]):
        is_equal = (x == products.delayed(x, reach, 0)) & (np.arange(x.shape[-1]) >= reach)
        counts = np.where(is_equal, products.delayed(counts, reach, 0) + reach, counts)
    return counts


def _middle(rows: Any) -> Any:
    """For each row, the index of its first NaN, or else of its lower middle value."""
    missing, order = rows != rows, primitives.argsort(rows, axis=rows.ndim - 1)
    return np.where(missing.any(-1), missing.argmax(-1), order[..., (rows.shape[-1] - 1) // 2])
