"""compile_step: a whole training step as one program.

`recorder` notes the operations of each call. For a sequence that it has not seen, `graph` runs
the kernels, backward and the optimizer's formula on the boxes of `traced`. The result is written
out as NumPy by `numpy_source`, or as loops for Numba by `loops`. `step` ties these together.
"""

from .step import CompiledStep, SlowStepWarning, compile_step

__all__ = ["CompiledStep", "SlowStepWarning", "compile_step"]
