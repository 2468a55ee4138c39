"""The machinery around `record`: what has to happen besides running a kernel on plain arrays."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..kernels import indexing, shapes
from ..kernels.primitives import outermost
from ..kernels.registry import BUILT_IN, Kernel, Result
from . import custom
from .box import CROSSINGS, Options, levels_of
from .node import Node, record

HALF, SINGLE = np.dtype(np.float16), np.dtype(np.float32)
VIEWS = {shapes.reshape, shapes.transpose, shapes.broadcast, shapes.diagonal, indexing.select}


def run(kernel: Kernel, operands: Sequence[Any], options: Options, boxed: object) -> Any:
    """`record`, for any kernel on any operands. `boxed` says that there may be boxes among them."""
    if kernel in BUILT_IN and not boxed:
        result = record(kernel, operands, options)
        value = result.value if type(result) is Node else result
        if value.dtype is not HALF:
            if type(value) is np.ndarray:
                return result
            if isinstance(value, np.generic):  # NumPy turns 0-d results into scalars
                if type(result) is not Node:
                    return np.asarray(value)
                result.value = np.asarray(value)
                return result
    result = record(partial(evaluate, kernel), operands, options)
    if type(result) is Node:
        result.kernel, result.levels = custom.named(kernel), levels_of(result.value)
    return result


def evaluate(kernel: Kernel, /, *inputs: Any, **options: Any) -> Result:
    """kernel(*inputs, **options), with the care that the kernel or its inputs call for."""
    box = outermost(inputs)
    if box is not None and (result := box.evaluate(kernel, inputs, options)):
        value, rules = result
    elif kernel in CROSSINGS or custom.is_function(kernel):
        value, rules = kernel(*inputs, **options)
    elif kernel not in BUILT_IN:
        value, rules = custom.guarded(kernel, inputs, options)
    elif any(map(_is_half, inputs)) and kernel not in VIEWS and "dtype" not in options:
        value, rules = _in_float32(kernel, inputs, options)
    else:
        value, rules = kernel(*inputs, **options)
    return np.asarray(value) if isinstance(value, np.generic) else value, rules


def _is_half(x: Any) -> bool:
    return getattr(x, "dtype", None) is HALF


def _in_float32(kernel: Kernel, inputs: Sequence[Any], options: Options) -> Result:
    """float16 is for storage. A sum in it would stall at 2,048, and overflow at 65,504."""
    value, rules = kernel(*[x.astype(SINGLE) if _is_half(x) else x for x in inputs], **options)
    if value.dtype == SINGLE and not any(getattr(x, "dtype", None) is SINGLE for x in inputs):
        value = value.astype(HALF)
    return value, [_then(rule) for rule in rules]


def _then(rule: Any) -> Any:
    return lambda g: rule(g.astype(SINGLE) if _is_half(g) else g)
