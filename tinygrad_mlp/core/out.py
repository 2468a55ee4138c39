"""`out=`: a function's result, stored in a tensor that the caller already has."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import dtypes
from .errors import ShapeError
from .grad_mode import is_grad_enabled
from .operands import require_tensor
from .tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


def deliver(result: Any, out: Any) -> Any:
    """Copy the result into `out`, if there is one. A pair of results takes a pair of tensors."""
    if out is None:
        return result
    if isinstance(result, tuple) and isinstance(out, tuple | list) and len(out) == len(result):
        return getattr(result, "_make", tuple)(map(deliver, result, out))
    if not isinstance(result, Tensor):
        raise TypeError("out= needs a tensor for each tensor that the function returns.")
    require_tensor(out, "out=")
    if is_grad_enabled() and (result.requires_grad or out.requires_grad):
        raise RuntimeError(
            "out= cannot be used where a gradient is needed. Assign the result, as in "
            "`y = torch.add(a, b)`, or make the call inside `with torch.no_grad():`."
        )
    if not dtypes.can_hold(out._array.dtype, result._array.dtype):
        raise RuntimeError(f"A {result.dtype} result can't be stored in out= of {out.dtype}.")
    if out.shape != result.shape:
        if out._base is not None:
            raise ShapeError(f"out= is a view of {out.shape}, but the result has {result.shape}.")
        out.data = out.new_zeros(result.shape)
    return out.copy_(result)


def takes_out(function: Function) -> Function:
    """Give a function the `out=` argument."""

    @functools.wraps(function)
    def with_out(*arguments: Any, out: Any = None, **options: Any) -> Any:
        result = function(*arguments, **options)
        return result if out is None else deliver(result, out)

    return cast(Function, with_out)
