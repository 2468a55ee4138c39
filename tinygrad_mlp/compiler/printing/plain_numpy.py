"""The primitives in the NumPy that a person would write."""

from typing import Any

import numpy as np

from ...kernels import primitives as p
from ..backends.numpy_code import ATOM, UNARY, Speller, Text, literal
from ..program import Value

# {x} is the first operand, {0} and so on are all of them, and the rest are options.
FORMS: dict[Any, str] = {
    p.where: "np.where({2}, {0}, {1})",
    p.convert: "{x}.astype({dtype})",
    p.logistic: "(1 / (1 + np.exp(-{x})))",
    p.normal_cdf: "normal_cdf({0})",
    p.erf: "erf({0})",
    p.erfinv: "erfinv({0})",
    p.log_gamma: "log_gamma({0}, {order})",
    p.sum: "{x}.sum({over})",
    p.extreme: "{x}.{extreme}({over})",
    p.position: "{x}.arg{extreme}({over})",
    p.argsort: "{x}.argsort({axis}, 'stable')",
    p.cumsum: "{x}.cumsum({axis})",
    p.reshape: "{x}.reshape({shape})",
    p.transpose: "{x}.transpose({axes})",
    p.broadcast: "np.broadcast_to({0}, {shape})",
    p.concatenate: "np.concatenate([{all}], axis={axis})",
    p.select: "{x}[{key}]",
    p.gathered: "{x}[{key}]",
    p.replaced: "replaced({0}, {1}, np.s_[{key}])",
    p.routine: "run_routine({name}, {all})",
    p.scattered: "scattered({0}, np.s_[{key}], {shape})",
}


class PlainSpeller(Speller):
    def __init__(self, names: dict[Value, str]) -> None:
        super().__init__(names)
        self.helpers: set[str] = set()  # the names of the primitives that were spelled

    def call(self, value: Value) -> Text:
        if value.primitive is None:
            text = _constant(value.constant)
            return text, UNARY if text[0] == "-" else ATOM
        self.helpers.add(value.primitive.__name__)
        options, x = value.options, self.spell(value.operands[0], ATOM)
        if options.get("axes") == (1, 0) and value.primitive is p.transpose:
            return f"{x}.T", ATOM
        operands = [self.spell(operand) for operand in value.operands]
        words = {name: literal(option) for name, option in options.items()}
        words |= {"all": ", ".join(operands), "extreme": "min" if options.get("lowest") else "max"}
        if "key" in options:
            indices = operands[len(operands) - options["key"].count(p.ARRAY) :]
            words["key"] = _key(p.fill_key(options["key"], indices))
        if "keepdims" in options:
            axes = options.get("axes", (options.get("axis"),))
            everything = (
                len(axes) == len(value.sources[0].shape) and value.primitive is not p.position
            )
            over = [f"axis={axes[0] if len(axes) == 1 else axes}"] * (not everything)
            words["over"] = ", ".join(over + ["keepdims=True"] * options["keepdims"])
        return FORMS[value.primitive].format(*operands, x=x, **words), ATOM


def _key(key: p.Key) -> str:
    parts = []
    for part in key[:-1] if key[-1] is ... and any(type(x) is slice for x in key) else key:
        if isinstance(part, slice):
            ends = (part.start, part.stop, part.step)[: 2 + (part.step is not None)]
            part = ":".join("" if end is None else str(end) for end in ends)
        parts.append("..." if part is ... else str(part))
    return ", ".join(parts)


def _constant(array: Any) -> str:
    counting = array.dtype == np.int64 and array.ndim in (1, 2) and len(array) == array.size
    if counting and np.array_equal(array.reshape(-1), np.arange(array.size)):
        return f"np.arange({array.size})" + "[:, None]" * int(array.ndim - 1)
    return array_literal(array)


def array_literal(array: Any) -> str:
    """An expression for exactly this array."""
    if array.size == 0:
        return f"np.zeros({array.shape}, np.{array.dtype.name})"
    spell = {"all": lambda x: str(x) if np.isfinite(x) else literal(float(x))}
    text = np.array2string(array, 96, separator=", ", threshold=array.size, formatter=spell)  # type: ignore[arg-type]
    if array.ndim == 0:
        return f"np.{array.dtype.name}({text})"
    return f"np.array({text}, np.{array.dtype.name})".replace("\n", "\n    ")
