"""Running a kernel again for the sake of its rules, without computing what they do not use."""

from collections.abc import Sequence
from typing import Any

from ..kernels.primitives import Primitive, outermost
from ..kernels.registry import BUILT_IN, Kernel, Rule
from . import custom
from .box import WRAPPER, Box, Options


def rules_on(
    kernel: Kernel, inputs: Sequence[Any], options: Options, result: Any, first: Sequence[Rule]
) -> Sequence[Rule]:
    """The kernel's rules on boxed inputs, given its boxed result and its rules on plain ones."""
    if kernel not in BUILT_IN:
        return custom.rules_again(kernel, inputs, options, first)
    y, rules = kernel(*[Deferred(x) if isinstance(x, Box) else x for x in inputs], **options)
    if isinstance(y, Deferred) and y.call:
        y.known = result  # so a rule that uses y gets the derivative that this very kernel defines
    return [_forcing(rule) for rule in rules]


class Deferred(Box):
    """A call that is made when its result is first needed."""

    rank = (WRAPPER, 0)

    def __init__(self, known: Any, call: Any = None) -> None:
        self.known, self.call = known, call

    def process(self, primitive: Primitive, operands: Sequence[Any], options: Options) -> Any:
        return Deferred(None, (primitive, operands, options))

    @property
    def value(self) -> Any:
        if self.known is None:
            primitive, operands, options = self.call
            operands = [x.value if type(x) is Deferred else x for x in operands]
            box = outermost(operands)
            self.known = (
                box.process(primitive, operands, options)
                if box is not None
                else primitive(*operands, **options)
            )
        return self.known

    shape = property(lambda self: self.value.shape)
    dtype = property(lambda self: self.value.dtype)


def _forcing(rule: Rule) -> Rule:
    def forced(g: Any) -> Any:
        contribution: Any = rule(g)
        return contribution.value if type(contribution) is Deferred else contribution

    return forced
