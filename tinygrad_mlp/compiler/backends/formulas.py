"""The elementwise primitives as Numba expressions on single elements."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...kernels import primitives as p
from ..program import Value
from .numpy_code import OPERATORS, literal

_ANY_DTYPE: dict[Any, str] = {
    **{
        ufunc: f"{{0}} {symbol} {{1}}"
        for ufunc, (symbol, binding) in OPERATORS.items()
        if binding <= 4 or ufunc is np.multiply
    },
    np.negative: "-{0}",
    np.invert: "~{0}",
    np.absolute: "abs({0})",
    np.maximum: "maximum({0}, {1})",
    np.minimum: "minimum({0}, {1})",
    p.convert: "{0}",
    p.where: "select({2}, {0}, {1})",
}
_FLOATS_ONLY: dict[Any, str] = {
    **{
        getattr(np, name): f"math.{name}({{0}})"
        for name in ("sqrt", "log10", "sin", "cos", "sinh", "cosh", "isnan", "isinf", "isfinite")
    },
    **{
        getattr(np, name): f"{name}_{{type}}({{0}})"
        for name in ("exp", "expm1", "log", "log1p", "tanh")
    },
    np.divide: "{0} / {1}",
    np.power: "{0} ** {1}",
    np.sign: "np.sign({0})",
    p.logistic: "{type}(1) / ({type}(1) + exp_{type}(-{0}))",
    p.normal_cdf: "normal_cdf_{type}({0})",
}


def type_name(dtype: np.dtype[Any]) -> str:
    return "boolean" if dtype.kind == "b" else dtype.name


def _working_dtype(value: Value) -> np.dtype[Any]:
    """The dtype that the operands are brought to."""
    if value.dtype.kind == "b" and isinstance(value.primitive, np.ufunc):
        return np.result_type(*[x.sample() if type(x) is Value else x for x in value.operands])
    return value.dtype


def template(value: Value) -> str | None:
    """The value as a formula on single elements, if it is one. Otherwise NumPy computes it."""
    primitive = value.primitive
    if primitive is np.power and value.operands[1] in (1, 2, 3, 4):
        return " * ".join(["{0}"] * int(value.operands[1]))
    if primitive is np.matmul and value.sources[0].shape[-1] == 1:  # an outer product
        return "{0} * {1}"
    if primitive in _FLOATS_ONLY and _working_dtype(value).kind == "f":
        return _FLOATS_ONLY[primitive]
    return _ANY_DTYPE.get(primitive)


def expression(value: Value, known: Mapping[Any, str]) -> str:
    """The formula for one element, given what holds each of its sources."""
    dtype, parts = _working_dtype(value), []
    for i, x in enumerate(value.operands):
        is_condition = value.primitive is p.where and i == 2
        ready = type(x) is Value and (is_condition or (x.dtype == dtype and dtype.kind != "b"))
        text = known[x] if type(x) is Value else literal(x)
        parts.append(
            text if ready else f"{'boolean' if is_condition else type_name(dtype)}({text})"
        )
    text = (template(value) or "").format(*parts, type=type_name(dtype))
    # Numba widens small integers, and counts with bools.
    exact = value.dtype.kind == "f" or dtype.kind == "f"
    return text if exact else f"{type_name(value.dtype)}({text})"
