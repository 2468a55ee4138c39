"""Tensors as text, laid out as PyTorch lays them out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernels.registry import Array
from . import dtypes

_DEFAULTS = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80, "sci_mode": None}
_options: dict[str, Any] = dict(_DEFAULTS)
_PREFIX = "tensor("


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    *,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors are printed."""
    given = zip(_DEFAULTS, (precision, threshold, edgeitems, linewidth), strict=False)
    _options.update({name: value for name, value in given if value is not None}, sci_mode=sci_mode)


def describe(array: Array, notes: list[str]) -> str:
    """The values, their size and dtype where those do not show, then the given notes."""
    usual = [dtypes.get_default_dtype()] + ([dtypes.int64, dtypes.bool] if array.size else [])
    if dtypes.BY_NUMPY[array.dtype] not in usual:
        notes = [f"dtype={dtypes.BY_NUMPY[array.dtype]}", *notes]
    if array.size == 0 and array.ndim != 1:
        notes = [f"size={array.shape}", *notes]

    text = _PREFIX + (_values(array) if array.size else "[]")
    for note in notes:
        fits = len(text) - text.rfind("\n") + len(note) + 3 <= _options["linewidth"]
        text += (", " if fits else ",\n" + " " * len(_PREFIX)) + note
    return text + ")"


def _values(array: Array) -> str:
    edge = _options["edgeitems"] if array.size > _options["threshold"] else array.size
    ends = [np.r_[:edge, n - edge : n] if n > 2 * edge else np.arange(n) for n in array.shape]
    spell, width = _speller(array[np.ix_(*ends)].reshape(-1))

    def lay_out(x: Array, indent: int) -> str:
        if x.ndim == 0:
            return spell(x.item()).rjust(width)
        cut = len(x) > 2 * edge
        items = [lay_out(part, indent + 1) for part in ([*x[:edge], *x[-edge:]] if cut else x)]
        if cut:
            items.insert(edge, " ..." if x.ndim == 1 else "...")
        if x.ndim == 1:
            count = max(1, (_options["linewidth"] - indent) // (width + 2))
            items = [", ".join(items[i : i + count]) for i in range(0, len(items), count)]
        return "[" + ("," + "\n" * max(1, x.ndim - 1) + " " * (indent + 1)).join(items) + "]"

    return lay_out(array, len(_PREFIX))


def _speller(shown: Array) -> tuple[Callable[[Any], str], int]:
    """One way to write all these numbers, and the width that they need."""
    if shown.dtype.kind != "f":
        return str, max(len(str(x)) for x in shown.tolist())
    telling = shown[np.isfinite(shown) & (shown != 0)].astype(np.float64)
    whole, sizes = bool(np.all(telling == np.ceil(telling))), np.abs(telling)
    scientific = _options["sci_mode"]
    if scientific is None and sizes.size:
        scientific = sizes.max() > 1000 * sizes.min() or sizes.max() > 1e8 or sizes.min() < 1e-4
    form = f".{_options['precision']}{'e' if scientific else 'f'}"
    if whole and not scientific:
        form = "#.0f"
    return (lambda x: format(x, form)), max((len(format(x, form)) for x in telling), default=1)
