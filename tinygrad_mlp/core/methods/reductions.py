"""Methods that work along a dim. Each also takes NumPy's `axis=` and `keepdims=`."""

from __future__ import annotations

import math
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from ...kernels import activations, elementwise, primitives, reductions
from ...kernels.registry import Array, Kernel, Shape
from .. import dims
from ..apply import apply
from ..dims import Dims, read_aliases
from ..operands import constant, floating, packed, require_floats, widened
from .picking import Picking

T = TypeVar("T")


class Found(NamedTuple, Generic[T]):
    """What max, min, sort and topk return along a dim."""

    values: T
    indices: T


class Histogram(NamedTuple, Generic[T]):
    hist: T
    bin_edges: T


class Reductions(Picking):
    __slots__ = ()

    def _reduce(self, kernel: Kernel, dim: Any, keepdim: bool, aliases: Any, **rest: Any) -> Self:
        if aliases:
            dim, keepdim = read_aliases(dim, keepdim, aliases)
        axes = dims.axes(dim, self._array.ndim)
        return packed(apply(kernel, self, axes=axes, keepdims=bool(keepdim), **rest))

    def _along(self, kernel: Kernel, dim: Any, aliases: Any) -> Self:
        """Run a kernel that works along one axis and keeps the shape."""
        dim = read_aliases(dim, False, aliases)[0]
        if dim is None:
            raise TypeError(f"{kernel.__name__} needs a dim, such as dim=-1 for the last.")
        axis = dims.axis(dim, self._array.ndim)
        if self._array.size == 0:
            return self.clone()
        if self._array.ndim == 0:
            return self.reshape(1)._along(kernel, 0, {}).reshape(())
        return packed(apply(kernel, self, axis=axis))

    def _summable(self, dtype: Any) -> Self:
        """Sums of any integers or bools are int64."""
        if dtype is not None:
            return self.to(dtype)
        return self if self._array.dtype.kind == "f" else self.long()

    def sum(
        self, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None, **aliases: Any
    ) -> Self:
        """The sum over dim, or of everything."""
        x = self._summable(dtype)
        return x._reduce(reductions.sum, dim, keepdim, aliases).type_as(x)

    def mean(
        self, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None, **aliases: Any
    ) -> Self:
        """The mean over dim, or of everything."""
        x = require_floats("mean", self if dtype is None else self.to(dtype))
        return x._reduce(reductions.mean, dim, keepdim, aliases)

    def var(
        self, dim: Dims = None, unbiased: bool = True, keepdim: bool = False, **options: Any
    ) -> Self:
        """The variance. It divides by n - `correction`, which is 1 unless unbiased is False."""
        centered, dim, keepdim, freedom = self._centered("var", dim, unbiased, keepdim, options)
        return ((centered * centered).sum(dim, keepdim) / freedom).type_as(self)

    def std(
        self, dim: Dims = None, unbiased: bool = True, keepdim: bool = False, **options: Any
    ) -> Self:
        """The standard deviation: the root of `var`, with the same options."""
        centered, dim, keepdim, freedom = self._centered("std", dim, unbiased, keepdim, options)
        return (centered.norm(2, dim, keepdim) / math.sqrt(freedom)).type_as(self)

    def _centered(
        self, name: str, dim: Any, unbiased: bool, keepdim: bool, options: Any
    ) -> tuple[Self, Any, bool, float]:
        """In float64, where neither an offset nor a square costs digits that float32 could show."""
        if isinstance(dim, bool):  # x.var(False)
            dim, unbiased = None, dim
        correction = options.pop("correction", None)
        dim, keepdim = read_aliases(dim, keepdim, options)
        n = math.prod([self._array.shape[axis] for axis in dims.axes(dim, self.ndim)])
        centered = require_floats(name, self).double()
        for _ in range(1 + (centered is self)):  # float64 has no wider type, so it goes twice
            centered = centered - centered.mean(dim, keepdim=True)
        return centered, dim, keepdim, max(0, n - (unbiased if correction is None else correction))

    def norm(self, p: Any = 2, dim: Dims = None, keepdim: bool = False, **aliases: Any) -> Self:
        """(Σ |x|ᵖ)^(1/p), over dim or everything."""
        require_floats("norm", self)
        dim, keepdim = read_aliases(dim, keepdim, aliases)
        if p in (2, "fro", None):
            return self._reduce(reductions.norm, dim, keepdim, {})
        if isinstance(p, str):
            raise ValueError(f"norm takes a number or 'fro' for p, not {p!r}.")
        if p == 0:
            return self.sign().abs().add(self.isnan()).sum(dim, keepdim)
        if p == 1:
            return self.abs().sum(dim, keepdim)
        if math.isinf(p):
            return self.abs().amax(dim, keepdim) if p > 0 else self.abs().amin(dim, keepdim)
        power = Reductions.pow if p < 0 else Reductions._power_flat_at_zero
        return power(power(widened(self).abs(), p).sum(dim, keepdim), 1 / p).type_as(self)

    def _power_flat_at_zero(self, exponent: float) -> Self:
        """With slope 0 at 0, where a root's would be infinite."""
        if exponent >= 1:
            return self**exponent
        return (self.masked_fill(self.eq(0), 1) ** exponent).masked_fill(self.eq(0), 0)

    def all(self, dim: Dims = None, keepdim: bool = False, **aliases: Any) -> Self:
        """Whether no element is 0."""
        return self._ask(_all, dim, keepdim, aliases)

    def any(self, dim: Dims = None, keepdim: bool = False, **aliases: Any) -> Self:
        """Whether some element is not 0."""
        return self._ask(_any, dim, keepdim, aliases)

    def _ask(self, function: Any, dim: Any, keepdim: bool, aliases: Any) -> Self:
        dim, keepdim = read_aliases(dim, keepdim, aliases)
        if isinstance(dim, list | tuple) and not dim:  # as in PyTorch, where sum([]) takes all
            return self.ne(0)
        return self._reduce(elementwise.no_gradient, dim, keepdim, {}, function=function)

    def max(self, dim: Any = None, keepdim: bool = False, **aliases: Any) -> Any:
        """The largest value; along a dim, (values, indices); with a tensor, maximum()."""
        return self._extreme(dim, keepdim, aliases, lowest=False)

    def min(self, dim: Any = None, keepdim: bool = False, **aliases: Any) -> Any:
        """The smallest value; along a dim, (values, indices); with a tensor, minimum()."""
        return self._extreme(dim, keepdim, aliases, lowest=True)

    def _extreme(self, dim: Any, keepdim: bool, aliases: Any, lowest: bool) -> Any:
        dim = aliases.pop("other", dim)
        if isinstance(dim, Picking):
            return self.minimum(dim) if lowest else self.maximum(dim)
        dim, keepdim = read_aliases(dim, keepdim, aliases)
        if dim is None:
            return self._reduce(reductions.extreme, None, keepdim, {}, lowest=lowest)
        ndim, indices = self._array.ndim, self._position(dim, keepdim, {}, lowest)
        return Found(self._picked(dims.axis(dim, ndim), indices) if ndim else self.clone(), indices)

    def amax(self, dim: Dims = None, keepdim: bool = False, **aliases: Any) -> Self:
        """The largest value over one or more dims."""
        return self._reduce(reductions.extreme, dim, keepdim, aliases, lowest=False)

    def amin(self, dim: Dims = None, keepdim: bool = False, **aliases: Any) -> Self:
        """The smallest value over one or more dims."""
        return self._reduce(reductions.extreme, dim, keepdim, aliases, lowest=True)

    def argmax(self, dim: int | None = None, keepdim: bool = False, **aliases: Any) -> Self:
        """The index of the first largest value."""
        return self._position(dim, keepdim, aliases, lowest=False)

    def argmin(self, dim: int | None = None, keepdim: bool = False, **aliases: Any) -> Self:
        """The index of the first smallest value."""
        return self._position(dim, keepdim, aliases, lowest=True)

    def _position(self, dim: Any, keepdim: bool, aliases: Any, lowest: bool) -> Self:
        dim, keepdim = read_aliases(dim, keepdim, aliases)
        ndim = self._array.ndim
        axis = 0 if dim is None else dims.axis(dim, ndim)
        if ndim != 1 and (dim is None or not ndim):
            found = self.reshape(-1)._position(0, False, {}, lowest)
            return found.reshape((1,) * ndim) if keepdim else found
        return constant(primitives.position, self, axis=axis, keepdims=keepdim, lowest=lowest)

    def sort(self, dim: int = -1, descending: bool = False, stable: bool = True) -> Found[Self]:
        """The values in order along dim, and where each came from. Ties keep their order."""
        return self._sorted(dim, descending, None)

    def argsort(self, dim: int = -1, descending: bool = False, stable: bool = True) -> Self:
        """The indices that would sort this tensor along dim."""
        return self._sorted(dim, descending, None).indices

    def topk(self, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Found[Self]:
        """The k largest values along dim, and their indices."""
        return self._sorted(dim, largest, k)

    def _sorted(self, dim: int, descending: bool, count: int | None) -> Found[Self]:
        axis = dims.axis(dim, self.ndim)
        if self.ndim == 0:
            return Found(self.clone(), self._indices(0))
        if count is not None and not 0 <= count <= self.shape[axis]:
            raise RuntimeError(f"topk cannot pick {count} of {self.shape[axis]} values.")
        indices = constant(_order, self, axis=axis, descending=descending, count=count)
        return Found(self._picked(axis, indices), packed(indices))

    def logsumexp(self, dim: Dims = None, keepdim: bool = False, **aliases: Any) -> Self:
        """ln Σ eˣ, without overflow."""
        if self.numel() == 0:
            return self.exp().sum(dim, keepdim, **aliases).log()
        return floating(self)._reduce(reductions.logsumexp, dim, keepdim, aliases)

    def softmax(self, dim: Any = None, dtype: Any = None, **aliases: Any) -> Self:
        """Scores turned into probabilities that sum to 1 along dim."""
        x = require_floats("softmax", self if dtype is None else self.to(dtype))
        return x._along(activations.softmax, dim, aliases)

    def log_softmax(self, dim: Any = None, dtype: Any = None, **aliases: Any) -> Self:
        """ln softmax(x), without underflow."""
        x = require_floats("log_softmax", self if dtype is None else self.to(dtype))
        return x._along(activations.log_softmax, dim, aliases)

    def cumsum(self, dim: Any = None, *, dtype: Any = None, **aliases: Any) -> Self:
        """The running total along dim."""
        x = self._summable(dtype)
        wide = x.double() if x.is_floating_point() else x  # one long sum, which loses digits
        return wide._along(reductions.cumsum, dim, aliases).type_as(x)

    def histogram(
        self, bins: Any = 100, *, range: Any = None, weight: Any = None, density: bool = False
    ) -> Histogram[Self]:
        """How many values fall into each bin, and the bins' edges."""
        values = require_floats("histogram", self)._values()
        weights = None if weight is None else weight._values()
        bins = bins._values() if isinstance(bins, Picking) else bins
        parts = np.histogram(values, bins, range, density, weights)
        return Histogram(*[self._wrap(part.astype(values.dtype)) for part in parts])


def _all(x: Array, axes: Shape, keepdims: bool) -> Any:
    return x.all(axes, keepdims=keepdims)


def _any(x: Array, axes: Shape, keepdims: bool) -> Any:
    return x.any(axes, keepdims=keepdims)


def _order(x: Array, axis: int, descending: bool, count: int | None) -> Any:
    before = (slice(None),) * axis
    if descending:  # backwards twice, so that ties keep their order
        back = (*before, slice(None, None, -1))
        order = x.shape[axis] - 1 - primitives.argsort(x[back], axis=axis)[back]
    else:
        order = primitives.argsort(x, axis=axis)
    return order[(*before, slice(count))]
