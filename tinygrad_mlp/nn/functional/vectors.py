"""Functions of whole feature vectors: their length, the angle or distance between them, padding."""

from collections.abc import Sequence

import numpy as np

from ...core import dims
from ...core.errors import ShapeError
from ...core.operands import promote_all, require_floats, require_tensor, widened
from ...core.out import takes_out
from ...core.pairings import broadcast_tensors
from ...core.tensor import Tensor, wrap

_PADDINGS = {"constant": None, "replicate": "edge", "reflect": "reflect", "circular": "wrap"}


def at_least(x: Tensor, low: float) -> Tensor:
    """clamp_min, except that the gradient passes even where x was raised."""
    return x + (low - x.detach()).relu()


@takes_out
def normalize(input: Tensor, p: float = 2.0, dim: dims.Dims = 1, eps: float = 1e-12) -> Tensor:
    """Each vector along dim, divided by its p-norm, or by eps if that is larger."""
    require_tensor(input, "normalize")
    x = widened(input)
    return (x / x.norm(p, dim, keepdim=True).clamp_min(eps)).type_as(input)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Divide each sample by the root of its mean square over the last dimensions."""
    require_tensor(input, "rms_norm")
    x, last = widened(require_floats("rms_norm", input)), dims.shape((normalized_shape,))
    if x.shape[-len(last) :] != last or (weight is not None and weight.shape != last):
        raise ShapeError(
            f"rms_norm needs a weight of shape {last}, and an input whose shape ends in that, but "
            f"the input has {x._array.shape}."
        )
    eps = float(np.finfo(x._array.dtype).eps) if eps is None else eps
    y = x / ((x * x).mean(tuple(range(-len(last), 0)), keepdim=True) + eps).sqrt()
    return (y if weight is None else y * weight).type_as(input)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along dim."""
    pair = promote_all(*broadcast_tensors(x1, x2))
    a, b = [x / at_least(x.norm(2, dim, keepdim=True), eps) for x in map(widened, pair)]
    cosine: Tensor = (a * b).sum(dim).type_as(pair[0])
    return cosine


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The p-norm of x1 - x2 + eps, along the last dimension."""
    require_tensor(x1, "pairwise_distance")
    return (x1 - x2 + eps).norm(p, -1, keepdim)


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add (before, after) elements to the last dimension, then the one before, and so on.

    A negative amount cuts elements off.
    """
    require_tensor(input, "pad")
    amounts = dims.shape((pad,))
    if len(amounts) % 2 or len(amounts) > 2 * input.ndim:
        raise ShapeError(f"pad needs a pair for some dimensions of {input.shape}, but got {pad}.")
    if mode not in _PADDINGS:
        raise ValueError(f"pad's mode is one of {[*_PADDINGS]}, not {mode!r}.")
    if mode != "constant" and (value or min(amounts, default=0) < 0):
        raise ValueError("Only pad's mode 'constant' takes a value or a negative amount.")
    x = input
    for i, ends in enumerate(zip(amounts[::2], amounts[1::2], strict=True)):
        dim, added = input.ndim - 1 - i, [max(end, 0) for end in ends]
        length = x.size(dim) + sum(ends)
        if length < 0:
            raise ShapeError(f"pad cannot cut {ends} off dim {dim} of {input.shape}.")
        if mode == "constant":
            shapes = [(*x.shape[:dim], n, *x.shape[dim + 1 :]) for n in added]
            before, after = [x.new_full(shape, value or 0) for shape in shapes]
            x = before._joined(x, after, dim=dim)
        else:
            index = np.pad(np.arange(x.size(dim), dtype=np.int64), added, _PADDINGS[mode])  # type: ignore[call-overload]
            x = x.index_select(dim, wrap(index))
        x = x.narrow(dim, max(-ends[0], 0), length).contiguous()
    return x if amounts else x.clone()
