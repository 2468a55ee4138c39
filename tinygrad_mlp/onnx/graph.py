"""The primitives as ONNX operators."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .. import __version__
from ..compiler.program import Value
from ..engine.node import ancestors
from ..kernels import primitives as p
from .batch import Formula
from .capture import cannot_export
from .rewrites import counted, put, rows_at

INT64, FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)
END = np.iinfo(np.int64).max
# onnxruntime would refuse a file that has these in float64.
_FLOAT32_ONLY = {"Erf", "Tan", "Sinh", "Cosh", "Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh"}

Port = tuple[str, Value, list[Any]]  # an input or output: its name, its value, and its shape


class Graph:
    """Collects nodes. Each method that adds one returns the name of its result."""

    def __init__(self, opset: int, inputs: Sequence[Port], weights: dict[Value, str]) -> None:
        self.opset, self.inputs, self.weights = opset, inputs, weights
        self.names = {value: name for name, value, _ in inputs}
        self.nodes: dict[str, onnx.NodeProto] = {}  # by what they do, so that none is made twice
        self.constants: dict[Any, onnx.TensorProto] = {}

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"/{operator}_{len(self.nodes)}"
        made = helper.make_node(operator, inputs, [name], name, **attributes)
        return self.nodes.setdefault(repr((operator, inputs, attributes)), made).name

    def with_axes(self, operator: str, x: str, axes: Sequence[int], **attributes: Any) -> str:
        """Axes were an attribute in early opsets, and are an input in later ones."""
        if not axes:
            return x
        if "axes" in onnx.defs.get_schema(operator, self.opset).attributes:
            return self.node(operator, x, axes=axes, **attributes)
        return self.node(operator, x, self.vector(axes), **attributes)

    def constant(self, array: Any, name: str | None = None) -> str:
        key = array.shape, array.dtype, array.tobytes()
        made = numpy_helper.from_array(array, name or f"/constant_{len(self.constants)}")
        return self.constants.setdefault(key, made).name

    def cast(self, name: str, have: np.dtype[Any], wanted: np.dtype[Any]) -> str:
        return name if have == wanted else self.node("Cast", name, to=_type(wanted))

    def operand(self, x: Any, dtype: np.dtype[Any]) -> str:
        """A value, a number or a formula of the batch size, in this dtype."""
        if type(x) is Value:
            return self.cast(self.names[x], x.dtype, dtype)
        if type(x) is not Formula:
            return self.constant(np.array(x).astype(dtype))
        name, shape = next((name, s) for name, _, s in self.inputs if str in map(type, s))
        axis = self.operand([*map(type, shape)].index(str), INT64)
        own = INT64 if x.is_whole else FLOAT64
        n = self.cast(self.node("Gather", self.node("Shape", name), axis), INT64, own)
        result = None
        for c in x.coefficients[:0:-1] if x.coefficients[0] == 0 else x.coefficients[::-1]:
            c_name = self.operand(c, own)
            result = self.node("Add", self.node("Mul", result, n), c_name) if result else c_name
        assert result is not None
        if x.coefficients[0] == 0:
            result = n if x.coefficients == (0, 1) else self.node("Mul", result, n)
        if x.power != 1:
            result = self.node("Pow", result, self.operand(x.power, own))
        return self.cast(result if x.sign > 0 else self.node("Neg", result), own, dtype)

    def vector(self, numbers: Sequence[Any]) -> str:
        if Formula not in map(type, numbers):
            return self.constant(np.array(numbers, np.int64))
        parts = [
            self.with_axes("Unsqueeze", self.operand(x, INT64), [0])
            if type(x) is Formula
            else self.vector([x])
            for x in numbers
        ]
        return self.node("Concat", *parts, axis=0)

    def add(self, value: Value) -> None:
        if value.constant is not None:
            self.names[value] = self.constant(value.constant, self.weights.get(value))
        elif value.primitive is not None:
            self.names[value] = OPERATORS[value.primitive](self, value, **value.options)

    def model(self, outputs: Sequence[Port]) -> bytes:
        for value in ancestors([value for _, value, _ in outputs]):
            self.add(value)
        nodes = [*self.nodes.values()]
        nodes += [helper.make_node("Identity", [self.names[x]], [name]) for name, x, _ in outputs]
        ports = [
            [helper.make_tensor_value_info(name, _type(x.dtype), shape) for name, x, shape in each]
            for each in (self.inputs, outputs)
        ]
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(
            helper.make_graph(nodes, "model", ports[0], ports[1], [*self.constants.values()]),
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets),  # older runtimes refuse a newer one
            producer_name="tinygrad_mlp",
            producer_version=__version__,
        )
        try:
            onnx.checker.check_model(model, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            reason = str(error).splitlines()[0].strip(" .")
            raise cannot_export(
                f"opset {self.opset} cannot express it. {reason}. If you gave an opset_version, "
                "leave that out."
            ) from None
        return model.SerializeToString()  # type: ignore[no-any-return]


def _type(dtype: np.dtype[Any]) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Runtimes do little arithmetic on bools and short integers."""
    return np.dtype(np.int32) if dtype.kind != "f" and dtype.itemsize < 4 else dtype


Writer = Callable[..., str]  # gets the graph, the value and the primitive's options


def _plain(operator: str, **attributes: Any) -> Writer:
    def write(graph: Graph, value: Value, **options: Any) -> str:
        dtype = np.dtype(np.float32) if operator in _FLOAT32_ONLY else _widened(value.dtype)
        operands = [graph.operand(x, dtype) for x in value.operands]
        return graph.cast(
            graph.node(operator, *operands, **attributes, **options), dtype, value.dtype
        )

    return write


def _comparison(operator: str) -> Writer:
    def write(graph: Graph, value: Value) -> str:
        kinds = [
            x.dtype if type(x) is Value else x(2) if callable(x) else x for x in value.operands
        ]
        dtype = _widened(np.result_type(*kinds))
        return graph.node(operator, *[graph.operand(x, dtype) for x in value.operands])

    return write


def _logic(operator: str) -> Writer:
    def write(graph: Graph, value: Value) -> str:
        name = operator if value.dtype.kind == "b" else f"Bitwise{operator}"
        return graph.node(name, *[graph.operand(x, value.dtype) for x in value.operands])

    return write


def _maximum(graph: Graph, value: Value) -> str:
    if value.dtype.kind == "f" and value.operands[1] == 0:
        return graph.node("Relu", graph.operand(value.operands[0], value.dtype))
    return _plain("Max")(graph, value)


def _where(graph: Graph, value: Value) -> str:
    dtype, (a, b, condition) = _widened(value.dtype), value.operands
    choices = [graph.operand(x, dtype) for x in (a, b)]
    chosen = graph.node("Where", graph.operand(condition, np.dtype(bool)), *choices)
    return graph.cast(chosen, dtype, value.dtype)


def _reduced(graph: Graph, value: Value, axes: Any, keepdims: Any, lowest: Any = None) -> str:
    operator = "ReduceSum" if lowest is None else "ReduceMin" if lowest else "ReduceMax"
    x = graph.operand(value.sources[0], dtype := _widened(value.dtype))
    return graph.cast(
        graph.with_axes(operator, x, axes, keepdims=int(keepdims)), dtype, value.dtype
    )


def _to_rank(graph: Graph, value: Value, nan: float) -> str:
    """The value's source, with this in place of NaN, for which ONNX gives no order."""
    x = graph.operand(value.sources[0], dtype := _widened(value.sources[0].dtype))
    if dtype.kind != "f":
        return x
    return graph.node("Where", graph.node("IsNaN", x), graph.operand(nan, dtype), x)


def _position(graph: Graph, value: Value, axis: int, keepdims: bool, lowest: bool) -> str:
    operator, nan = ("ArgMin", -np.inf) if lowest else ("ArgMax", np.inf)
    return graph.node(operator, _to_rank(graph, value, nan), axis=axis, keepdims=int(keepdims))


def _argsort(graph: Graph, value: Value, axis: int) -> str:
    x = _to_rank(graph, value, np.inf)
    length = graph.node("Gather", graph.node("Shape", x), graph.vector([axis]))
    name = f"/TopK_{len(graph.nodes)}"
    results = [f"{name}_values", name]
    graph.nodes[name] = helper.make_node("TopK", [x, length], results, name, axis=axis, largest=0)
    return name


def _select(graph: Graph, value: Value, key: p.Key) -> str:
    x, axis, cuts = value.sources[0], 0, []
    dropped: list[tuple[int, Any]] = []
    added: list[int] = []
    spare = len(x.shape) - sum(part is not None and part is not ... for part in key)
    for part in key:
        if part is None:
            added.append(axis - len(dropped) + len(added))
        elif type(part) is slice:
            step = 1 if part.step is None else part.step
            first, last = (-1, -END) if type(step) is int and step < 0 else (0, END)
            start, stop = first if part.start is None else part.start, part.stop
            cuts += [(start, last if stop is None else stop, axis, step)] * (part != slice(None))
        elif part is not ...:
            dropped.append((axis, part))
        axis += spare if part is ... else part is not None
    name = graph.names[x]
    if cuts:
        name = graph.node("Slice", name, *map(graph.vector, zip(*cuts, strict=True)))
    for axis, index in reversed(dropped):
        name = graph.node("Gather", name, graph.operand(index, INT64), axis=axis)
    return graph.with_axes("Unsqueeze", name, added)


def _shaped(operator: str) -> Writer:
    def write(graph: Graph, value: Value, shape: Any) -> str:
        zeros = {"allowzero": 1} if operator == "Reshape" and 0 in shape else {}
        x = graph.operand(value.operands[0], value.dtype)
        return graph.node(operator, x, graph.vector(shape), **zeros)

    return write


def _counted(graph: Graph, value: Value, shape: Any) -> str:
    size = graph.node("ReduceProd", graph.vector(shape), keepdims=0)
    numbers = graph.node("Range", graph.operand(0, INT64), size, graph.operand(1, INT64))
    return graph.node("Reshape", numbers, graph.vector(shape))


def _rows_at(graph: Graph, value: Value) -> str:
    x, index = graph.names[value.sources[0]], graph.operand(value.sources[1], INT64)
    return graph.node("GatherND", x, index)


def _put(graph: Graph, value: Value, add: bool) -> str:
    operands = [graph.names[x] for x in value.sources]
    return graph.node("ScatterElements", *operands, reduction="add" if add else None)


OPERATORS: dict[p.Primitive, Writer] = {
    **{
        getattr(np, name): _plain(name.replace("arc", "a").capitalize())
        for name in (
            *("add", "sign", "floor", "ceil", "sqrt", "exp", "log", "sin", "cos", "tan", "sinh"),
            *("cosh", "tanh", "arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"),
        )
    },
    np.subtract: _plain("Sub"),
    np.multiply: _plain("Mul"),
    np.divide: _plain("Div"),
    np.fmod: _plain("Mod", fmod=1),
    np.power: _plain("Pow"),
    np.negative: _plain("Neg"),
    np.absolute: _plain("Abs"),
    np.rint: _plain("Round"),
    np.maximum: _maximum,
    np.minimum: _plain("Min"),
    np.matmul: _plain("MatMul"),
    np.equal: _comparison("Equal"),
    np.less: _comparison("Less"),
    np.greater: _comparison("Greater"),
    np.bitwise_and: _logic("And"),
    np.bitwise_or: _logic("Or"),
    np.bitwise_xor: _logic("Xor"),
    np.invert: _logic("Not"),
    p.logistic: _plain("Sigmoid"),
    p.erf: _plain("Erf"),
    p.where: _where,
    p.convert: lambda graph, value, dtype: graph.operand(value.operands[0], dtype),
    p.sum: _reduced,
    p.extreme: _reduced,
    p.position: _position,
    p.argsort: _argsort,
    p.cumsum: lambda graph, value, axis: graph.node(
        "CumSum", graph.operand(value.sources[0], value.dtype), graph.operand(axis, INT64)
    ),
    p.reshape: _shaped("Reshape"),
    p.broadcast: _shaped("Expand"),
    p.transpose: lambda graph, value, axes: _plain("Transpose", perm=axes)(graph, value),
    p.concatenate: _plain("Concat"),
    p.select: _select,
    rows_at: _rows_at,
    put: _put,
    counted: _counted,
}
