"""Running a user's own kernel. It has not been tested against the laws, so nothing is assumed.

It gets copies of its operands and of `g`, and what it returns is checked and copied, so it may edit
them. If anything that a rule reads has changed by the time of backward, the kernel runs again. That
restores what it had kept, or else the gradient is refused.
"""

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ..kernels.primitives import outermost
from ..kernels.registry import Array, Kernel, Result, Rule, Shape
from .box import Box, Options, Unsupported, innermost, levels_of, primal_of
from .editable import editable, opened
from .reach import may_draw, values_in_reach

FORM = """A kernel returns its value and a tuple of rules, one for each operand:

    def square(x):
        return x * x, (lambda g: g * 2 * x,)  # a tuple of one needs that last comma"""


def is_function(kernel: object) -> bool:
    """Whether the kernel stands for an autograd.Function, which makes its own checks."""
    return hasattr(kernel, "function") and hasattr(kernel, "positions")


def named(kernel: Kernel) -> Kernel:
    """The kernel with a `__name__`, which a partial or an object with `__call__` lacks."""
    if hasattr(kernel, "__name__"):
        return kernel
    inner, twin = getattr(kernel, "func", kernel), partial(kernel)
    vars(twin)["__name__"] = getattr(inner, "__name__", type(inner).__name__)
    return twin


def guarded(kernel: Kernel, inputs: Sequence[Any], options: Options) -> Result:
    """kernel(*inputs, **options), such that each gradient is right or refused."""
    call = _Call(named(kernel), inputs, options)
    value, rules = call.run(call.boxed)
    if value.dtype.kind != "f":
        if any(rules) and any(
            isinstance(x, np.ndarray | Box) and x.dtype.kind == "f" for x in inputs
        ):
            raise TypeError(
                f"The kernel {call.name} has rules, but its value is {value.dtype}, which cannot "
                "have a gradient. Convert it with `.astype(x.dtype)`, or return no rules: `()`."
            )
        return value, ()
    call.value, call.rules, call.seen = _copy(value), rules, [*map(values_in_reach, rules)]
    is_batched = any(level.size and level.randomness != "same" for level in levels_of(value))
    if is_batched and may_draw(kernel) and _differ(call.run(boxed=True)[0], value):
        raise RuntimeError(
            f"The kernel {call.name} draws random numbers, and inside vmap all samples would get "
            "the same ones. Draw them with torch.rand, and pass them to it as an operand."
        )
    return value, [partial(call.gradient, position) for position in range(len(inputs))]


class _Call:
    """One use of a kernel, with all that it takes to make that use again."""

    value: Array
    rules: list[Any]
    seen: list[list[Any]]  # for each rule: the values in its reach, just after the forward pass

    def __init__(self, kernel: Kernel, inputs: Sequence[Any], options: Options) -> None:
        self.kernel, self.name = kernel, kernel.__name__
        self.inputs, self.boxed = [*map(_copy, inputs)], outermost(inputs) is not None
        self.options = {key: _copy(x) for key, x in options.items()}

    def run(self, boxed: bool) -> tuple[Array, list[Any]]:
        """The value, and a rule or None for each operand."""
        name, count = self.name, len(self.inputs)
        given = [_private(x, boxed) for x in self.inputs]
        result = self.kernel(*given, **{key: _copy(x) for key, x in self.options.items()})
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError(f"The kernel {name} must return its value and its rules. {FORM}")
        value, rules = result
        if not isinstance(rules, tuple | list) or not all(r is None or callable(r) for r in rules):
            raise TypeError(f"The rules of the kernel {name} are not a tuple of functions. {FORM}")
        if len(rules) > count:
            raise TypeError(f"The kernel {name} has more rules than operands. {FORM}")
        return _array(value, f"The value of the kernel {name}"), [*rules, *[None] * count][:count]

    def gradient(self, position: int, g: Array) -> Any:
        if self.rules[position] is None:
            raise RuntimeError(f"The kernel {self.name} has no rule for operand {position}. {FORM}")
        boxed = self.boxed or isinstance(g, Box)
        try:
            grad = self._rule(position)(_private(g, boxed))
        except Unsupported:  # as in dx[mask] = g[mask], where only g is a box
            if self.boxed or not boxed:
                raise
            value, rules = self.run(boxed=True)
            if _differ(value, self.value):
                raise
            grad = rules[position](_private(g, boxed))
        what = f"The gradient from rule {position} of the kernel {self.name}"
        grad, shapes = _array(grad, what), [getattr(x, "shape", ()) for x in self.inputs]
        if not _may_be_summed(grad.shape, shapes[position], self.value.shape, shapes):
            raise RuntimeError(
                f"{what} has shape {grad.shape}, but that operand has shape {shapes[position]}. "
                "Is a transpose, a reshape or a broadcast missing?"
            )
        return grad

    def _rule(self, position: int) -> Any:
        """The rule as it was. What it keeps on `self`, say, a later use may have overwritten."""
        seen = self.seen[position]
        if values_in_reach(self.rules[position]) == seen:
            return self.rules[position]
        value, rules = self.run(self.boxed)
        now = values_in_reach(rules[position])
        same = [x for x in now if type(x) is not int] == [x for x in seen if type(x) is not int]
        if not same or _differ(value, self.value):  # a count of calls may differ
            raise RuntimeError(
                f"A value that rule {position} of the kernel {self.name} reads has been changed "
                "since the forward pass, so the gradient would be wrong. Pass that value to the "
                "kernel as an operand, or keep it in a local variable that the rule does not edit."
            )
        return rules[position]


def _copy(x: Any) -> Any:
    return np.array(x) if isinstance(x, np.ndarray | np.generic) else x


def _private(x: Any, boxed: bool) -> Any:
    return editable(_copy(x)) if boxed else _copy(x)


def _differ(found: Any, expected: Any) -> bool:
    """Whether they differ by more than rounding. Values that are still to come do not."""
    found, expected = primal_of(found), primal_of(expected)
    if not found.size:
        return False
    size = np.where(np.isfinite(expected), np.abs(expected), 0).max()
    coarsest = max(np.finfo(np.result_type(x, 1.0)).eps for x in (found, expected))
    wrong = innermost(np.abs(found * 1.0 - expected) > size * coarsest**0.5)
    return not isinstance(wrong, Box) and bool(wrong.any())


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
            grad = rule(g)
            if _differ(grad, original(primal_of(g))):
                _changed(kernel)
            return grad

        return run

    return list(map(agreeing, guarded(kernel, inputs, options)[1], first))


def _changed(kernel: Kernel) -> NoReturn:
    raise RuntimeError(
        f"For a higher derivative the kernel {named(kernel).__name__} runs again, and it gave "
        "another gradient. It draws random numbers, or reads something that has changed. Pass "
        "that to it as an operand."
    )
