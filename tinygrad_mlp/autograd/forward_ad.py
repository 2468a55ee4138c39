"""Forward mode by hand: attach a tangent to a tensor, compute, and read the result's tangent."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..core.operands import require_tensor
from ..core.seam import without_old_tangents
from ..core.tensor import Tensor
from ..engine.modes import Level, new_level, switched, this_thread
from ..func.derivatives import dual, primal_at, tangent_at

__all__ = ["dual_level", "make_dual", "unpack_dual"]


class UnpackedDualTensor(NamedTuple):
    primal: Tensor
    tangent: Tensor | None


@contextmanager
def dual_level() -> Iterator[Level]:
    """Tensors can have tangents inside this `with` block. After it, they are only their values."""
    level = new_level()
    with switched(levels=(*this_thread.mode.levels, level)):
        yield level


def _innermost() -> Level | None:
    return next((x for x in this_thread.mode.levels[::-1] if x.size is None), None)


def make_dual(tensor: Tensor, tangent: Tensor, *, level: Level | None = None) -> Tensor:
    """The tensor with a tangent, which every operation on it then carries along."""
    level = level or _innermost()
    if level is None or level not in this_thread.mode.levels:
        raise RuntimeError("make_dual works only inside `with forward_ad.dual_level():`.")
    return dual(tensor, tangent, level)


def unpack_dual(tensor: Tensor, *, level: Level | None = None) -> UnpackedDualTensor:
    """(primal, tangent). The tangent is None if the tensor came from no dual tensor."""
    require_tensor(tensor, "unpack_dual")
    tensor, level = without_old_tangents(tensor), level or _innermost()
    if level is None:
        return UnpackedDualTensor(tensor, None)
    return UnpackedDualTensor(primal_at(tensor, level), tangent_at(tensor, level))
