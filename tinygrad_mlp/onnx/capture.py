"""Running a model on arrays without values, and leaving it as it was."""

import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..compiler.capture.traced import Tape, Traced, made_by
from ..compiler.program import Value
from ..core.errors import is_users_file, users_frame
from ..core.random import default_generator, private_stream
from ..core.tensor import Tensor, wrap
from ..engine.batched import NO_SINGLE_VALUE
from ..engine.box import Options
from ..kernels.primitives import Primitive
from ..nn import Module
from .rewrites import REWRITES


class OnnxExporterError(RuntimeError):
    """The model cannot be exported. No file has been written or changed."""


def cannot_export(what: str, place: str = "") -> OnnxExporterError:
    return OnnxExporterError(f"Cannot export the model{place and f' ({place})'}: {what}")


class ExportTape(Tape):
    """A tape that takes only the primitives that ONNX has, and notes the user's line for each."""

    def __init__(self) -> None:
        super().__init__()
        self.places: dict[Value, str] = {}

    def traced(self, x: Any) -> Any:
        return x if type(x) is Traced else Traced(self.value_of(np.asarray(x)), self)

    def value_of(self, x: Any) -> Any:
        return self._placed(x if type(x) is Value else super().value_of(x))

    def call(self, primitive: Primitive, operands: tuple[Any, ...], options: Options) -> Value:
        if primitive not in REWRITES:
            return self._placed(super().call(primitive, operands, options))  # type: ignore[no-any-return]
        boxes = [x if type(x) is not Value else Traced(x, self) for x in operands]
        if "key" in options:  # a mask must be a plain array, to be turned into indices
            boxes = [x.value.constant if _is_fixed_mask(x) else x for x in boxes]
        dtype = _dtype_of(primitive, operands, options)
        return REWRITES[primitive](*boxes, **options).astype(dtype, copy=False).value  # type: ignore[no-any-return]

    def _placed(self, value: Any) -> Any:
        if type(value) is Value and value not in self.places:
            frame = users_frame()
            self.places[value] = _place(frame.f_code.co_filename, frame.f_lineno)
        return value


def _is_fixed_mask(x: Any) -> bool:
    return type(x) is Traced and x.dtype.kind == "b" and x.value.constant is not None


def _dtype_of(primitive: Primitive, operands: tuple[Any, ...], options: Options) -> Any:
    return operands[0].dtype if "key" in options else made_by(primitive, operands, options).dtype


def _place(file: str, line: int | None) -> str:
    return f"{os.path.basename(file)}, line {line}"


Forward = Callable[[Sequence[Tensor]], list[Tensor]]


def capture(forward: Forward, inputs: Sequence[Any], tape: ExportTape) -> list[Value]:
    """The outputs, each with all the primitives that it comes from."""
    try:
        return [tape.traced(y._array).value for y in forward([wrap(x) for x in inputs])]
    except OnnxExporterError:
        raise
    except Exception as error:
        frames = [x for x in traceback.extract_tb(error.__traceback__) if is_users_file(x.filename)]
        what = str(error).replace("Inside vmap or forward mode", "during export")
        if what == NO_SINGLE_VALUE:
            what = (
                "it needs a tensor's values, as an `if`, item(), numpy(), nonzero() or unique() "
                "does, and the file would keep what the example gave. Choose with torch.where."
            )
        place = f"{_place(*frames[-1][:2])}: `{frames[-1].line}`" if frames else ""
        raise cannot_export(what, place) from error


@contextmanager
def evaluating(model: Module) -> Iterator[None]:
    """Eval mode, after which the model gets back its modes and whatever forward has changed."""
    attributes = [(vars(part), dict(vars(part))) for part in model.modules()]
    things = [x for _, old in attributes for x in old.values()]
    containers = [(x, x.copy()) for x in things if type(x) in (list, dict)]
    tensors = [(x, x._array, x._node, x._array.copy()) for x in things if isinstance(x, Tensor)]
    try:
        with private_stream(0):
            start = default_generator.get_state()
            model.eval()
            yield
            if not start.equal(default_generator.get_state()):
                raise cannot_export(
                    "it draws random numbers in eval mode, and the file would keep one draw. Pass "
                    "the noise in as an input, or give F.dropout `training=self.training`."
                )
    finally:
        for container, old in (*attributes, *containers):
            container.clear()
            container.extend(old) if type(container) is list else container.update(old)
        for tensor, array, node, values in tensors:
            tensor._array, tensor._node = array, node
            if array.tobytes() != values.tobytes():
                array[...] = values
