"""Running a kernel again for the sake of its rules, without computing what they do not use."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ..kernels.primitives import Primitive
from ..kernels.registry import BUILT_IN, Kernel, Rule
from . import custom
from .box import WRAPPER, Box, Options


def rules_on(
    kernel: Kernel, inputs: Sequence[Any], options: Options, result: Any, first: Sequence[Rule]
) -> Sequence[Rule]:
    """The kernel's rules on boxed inputs, given its boxed result and its rules on plain ones."""
    if kernel not in BUILT_IN:
        return custom.rules_again(kernel, inputs, options, first)
    y, rules = kernel(*[_known(x) if isinstance(x, Box) else x for x in inputs], **options)
    if isinstance(y, Deferred) and y.call:
        y.value = result  # so a rule that uses y gets the derivative that this very kernel defines
    return [_forcing(rule) for rule in rules]


class Deferred(Box):
    """A call that is made when its result is first needed."""

    rank = (WRAPPER, 0)
    call: tuple[Primitive, Sequence[Any], Options] | None = None

    def process(self, primitive: Primitive, operands: Sequence[Any], options: Options) -> Any:
        later = Deferred()
        later.call = primitive, operands, options
        return later

    @cached_property
    def value(self) -> Any:
        assert self.call is not None
        primitive, operands, options = self.call
        return primitive(*map(_forced, operands), **options)

    shape = property(lambda self: self.value.shape)
    dtype = property(lambda self: self.value.dtype)


def _known(value: Box) -> Deferred:
    known = Deferred()
    known.value = value
    return known


def _forced(x: Any) -> Any:
    return x.value if type(x) is Deferred else x


def _forcing(rule: Rule) -> Rule:
    return lambda g: _forced(rule(g))
