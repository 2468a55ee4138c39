"""Running a kernel again for the sake of its rules, without computing what they do not use."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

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
    y, rules = kernel(*[Deferred(x) if isinstance(x, Box) else x for x in inputs], **options)
    if isinstance(y, Deferred) and y.call:
        y.known = result  # so a rule that uses y gets the derivative that this very kernel defines
    return [_forcing(rule) for rule in rules]


def _later(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: Deferred(None, (function, operands, {}))


class Deferred(Box):
    """A call that is made when its result is first needed."""

    rank = (WRAPPER, 0)

    def __init__(self, known: Any, call: Any = None) -> None:
        self.known, self.call = known, call

    def process(self, primitive: Primitive, operands: Sequence[Any], options: Options) -> Any:
        return Deferred(None, (_AS_OPERATOR.get(primitive, primitive), operands, options))

    @property
    def value(self) -> Any:
        if self.known is None:
            function, operands, options = self.call
            forced = [x.value if type(x) is Deferred else x for x in operands]
            self.known = function(*forced, **options)
        return self.known

    shape = property(lambda self: self.value.shape)
    dtype = property(lambda self: self.value.dtype)
    # Box's own forms of these would ask for a shape, and so for the value.
    __matmul__, __iadd__ = _later(operator.matmul), _later(operator.add)
    T, mT = property(_later(operator.attrgetter("T"))), property(_later(operator.attrgetter("mT")))


_AS_OPERATOR: dict[Any, Any] = {  # quicker than a call through NumPy
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.matmul: operator.matmul,
}


def _forcing(rule: Rule) -> Rule:
    def forced(g: Any) -> Any:
        contribution: Any = rule(g)
        return contribution.value if type(contribution) is Deferred else contribution

    return forced
