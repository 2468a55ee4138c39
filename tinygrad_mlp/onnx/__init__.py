"""A trained model as an ONNX file, to run outside Python.

`capture` writes down the primitives of a forward pass, as the compiler does. `batch` compares such
passes to find what depends on the batch size. `rewrites` and `graph` are the tables that say each
primitive in ONNX.
"""

from .capture import OnnxExporterError
from .exporting import export

__all__ = ["OnnxExporterError", "export"]
