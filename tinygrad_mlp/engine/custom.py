"""Running a user's own kernel. It has not been tested against the laws, so nothing is assumed.

It gets copies of its operands and of `g`, and what it returns is checked and copied. Whatever it
keeps or edits then, no other part of the program can see it, or change it.
"""

import contextlib
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ..kernels.primitives import outermost
from ..kernels.registry import Array, Kernel, Result, Rule, Shape
from .box import Box, Options, innermost, primal_of
from .editable import editable, opened

FORM = """A kernel returns its value and a tuple of rules, one for each operand:

    def square(x):
        return x * x, (lambda g: g * 2 * x,)  # a tuple of one needs that last comma"""


def is_function(kernel: object) -> bool:
    """Whether the kernel stands for an autograd.Function, which makes its own checks."""
    return hasattr(kernel, "function")


def guarded(kernel: Kernel, inputs: Sequence[Any], options: Options) -> Result:
    """kernel(*inputs, **options), such that each gradient is right or refused."""
    name, boxed = getattr(kernel, "__name__", repr(kernel)), outermost(inputs) is not None
    given = [_private(x, boxed) for x in inputs]
    result = kernel(*given, **{key: _private(x, False) for key, x in options.items()})
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError(f"The kernel {name} must return two things, but gave no rules. {FORM}")
    if not isinstance(result[1], tuple | list) or not all(
        r is None or callable(r) for r in result[1]
    ):
        raise TypeError(f"The rules of the kernel {name} are not a tuple of functions. {FORM}")
    if len(result[1]) > len(inputs):
        raise TypeError(f"The kernel {name} has more rules than operands. {FORM}")
    value = _array(result[0], f"The value of the kernel {name}")
    if value.dtype.kind != "f":
        return value, ()
    shapes, padded = [np.shape(x) for x in inputs], [*result[1], *[None] * len(inputs)]

    def checked(position: int, rule: Rule | None, result_shape: Shape) -> Rule:
        def run(g: Array) -> Any:
            if rule is None:
                raise RuntimeError(f"The kernel {name} has no rule for operand {position}. {FORM}")
            what = f"The gradient from rule {position} of the kernel {name}"
            grad = _array(rule(_private(g, boxed or isinstance(g, Box))), what)
            if not _may_be_summed(grad.shape, shapes[position], result_shape, shapes):
                raise RuntimeError(
                    f"{what} has shape {grad.shape}, but that operand has shape "
                    f"{shapes[position]}. Is a transpose, a reshape or a broadcast missing?"
                )
            return grad

        return run

    return value, [checked(i, padded[i], value.shape) for i in range(len(inputs))]


def _private(x: Any, boxed: bool) -> Any:
    x = np.array(x) if isinstance(x, np.ndarray | np.generic) else x
    return editable(x) if boxed else x


def _array(x: Any, what: str) -> Any:
    x = opened(x)
    if isinstance(x, Box):
        return x
    if (
        not isinstance(x, np.ndarray | np.generic | float | int)
        or np.result_type(x).kind not in "biuf"
    ):
        raise TypeError(f"{what} must be a NumPy array of real numbers, not {x!r:.40}. {FORM}")
    return np.array(x)


def _may_be_summed(got: Shape, wanted: Shape, result: Shape, operands: list[Shape]) -> bool:
    """Whether the gradient has its operand's shape, or one that the kernel stretched it to."""
    stretched = [wanted, result, result[:-2] + wanted[-2:]]  # the last, in a stack of matrices
    with contextlib.suppress(ValueError):
        stretched.append(np.broadcast_shapes(*operands))
    fits = all(want in (1, have) for want, have in zip(wanted[::-1], got[::-1], strict=False))
    return got in stretched and len(got) >= len(wanted) and fits


def rules_again(
    kernel: Kernel, inputs: Sequence[Any], options: Options, first: Sequence[Rule]
) -> Sequence[Rule]:
    """The rules from a second run, on boxes. They must give what the first rules give."""
    if is_function(kernel):  # its backward works on tensors, which record themselves
        return vars(kernel)["call"].rules()  # type: ignore[no-any-return]

    def agreeing(rule: Rule, original: Rule) -> Rule:
        def run(g: Array) -> Array:
            grad, expected = rule(g), primal_of(original(primal_of(g)))
            sizes = np.where(np.isfinite(expected), np.abs(expected), 0)
            error = np.abs(primal_of(grad) - expected)
            if grad.size:
                wrong = innermost(error > sizes.max() * np.finfo(g.dtype).eps ** 0.5)
                if not isinstance(wrong, Box) and wrong.any():
                    _changed(kernel)
            return grad

        return run

    return list(map(agreeing, guarded(kernel, inputs, options)[1], first))


def _changed(kernel: Kernel) -> NoReturn:
    raise RuntimeError(
        f"For a higher derivative the kernel {kernel.__name__} runs again, and it gave another "
        "gradient. It draws random numbers, or reads something that has changed. Pass that to it "
        "as an operand."
    )
