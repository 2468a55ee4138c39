"""compile_step: a whole training step as one program.

`capture` notes the operations of each call, and for a sequence that it has not seen, runs the
kernels, backward and the optimizer's formula on traced arrays. That gives a `program.Program`,
which `backends` turn into a function and `printing` into text. `step` ties these together.
"""

from .step import CompiledStep, SlowStepWarning, compile_step

__all__ = ["CompiledStep", "SlowStepWarning", "compile_step"]
