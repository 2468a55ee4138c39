"""Runner: a program as something to call. It starts as NumPy, and may turn native."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...engine.freeing import keep_warm
from ...engine.modes import quiet
from ...kernels.registry import Array
from ..program import Program
from . import numpy_code


class Runner:
    def __init__(self, program: Program, calls_until_native: float) -> None:
        self.program, self._calls_until_native = program, calls_until_native
        self.backend = "numpy"
        self._function: Callable[..., list[Array] | None] | None = None

    def __call__(self, arguments: list[Any]) -> list[Array] | None:
        """The outputs and gradients; or None, with nothing changed, if a check on values fails."""
        if self._calls_until_native == 0:
            from . import native

            strided = [i for i, x in enumerate(arguments) if not np.asarray(x).flags.c_contiguous]
            if function := native.build(self.program, strided):
                self._function, self.backend = function, "numba"
        self._calls_until_native -= 1
        if self._function is None:
            self._function = numpy_code.build(self.program)
            keep_warm(sum(x.size * x.dtype.itemsize for x in numpy_code.worth_a_line(self.program)))
        return quiet().run(self._function, *arguments)
