"""`export`: reading its arguments, capturing the model, checking the result and writing it."""

import itertools
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import IO, Any

import numpy as np

from ..compiler.program import Value
from ..core.tensor import Tensor, wrap
from ..engine.node import ancestors
from ..files import Place, write_whole
from ..func import trees
from ..kernels.registry import Array
from ..nn import Module
from .batch import Formula, Irregular, evaluated, fitted, generalized, typical_size
from .capture import ExportTape, OnnxExporterError, cannot_export, capture, evaluating
from .rewrites import REFUSED

OPSETS, DEFAULT_OPSET = range(9, 24), 18
CHECKED_SIZES = (1, 2, 257)  # besides the example's; the captures lie in between
MOST_ROWS, MOST_NUMBERS = 20_011, 10**7  # in one more check, for code that treats big batches apart

_ADVICE = (
    "The file must work for any batch size. Use x.size(0), len(x) or -1 for that, with no loop, "
    "branch or `//` on it. If the input is one sample, give it a batch axis with `.unsqueeze(0)`; "
    "to fix its whole shape, pass dynamic_axes={{{name!r}: []}}."
)


def export(
    model: Module,
    args: Any = (),
    f: Place | IO[bytes] | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    export_params: bool = True,
    do_constant_folding: bool = True,
    verbose: bool | None = None,
    dynamo: bool = True,
    external_data: bool = False,
) -> None:
    """Write the model in eval mode to the file f, for any batch size. args are example inputs.

    The weights are always in that file. The last four arguments change nothing.
    """
    if find_spec("onnx") is None:
        raise ImportError('Exporting needs the extra: pip install ".[onnx]" in the project folder.')
    from .graph import Graph

    if not isinstance(model, Module) or f is None:
        raise TypeError('export needs a Module, an example and a file: export(model, x, "a.onnx").')
    if not export_params:
        raise ValueError("export_params=False is not supported: the file always has the weights.")
    if (opset := opset_version or DEFAULT_OPSET) not in OPSETS:
        raise ValueError(f"opset_version goes from {OPSETS[0]} to {OPSETS[-1]}, but got {opset}.")
    state = model.state_dict()  # first, as it refuses a lazy layer that forward would change
    call = _Call(model, (args if isinstance(args, tuple) else (args,), dict(kwargs or {})))
    names = _names("input", input_names, len(call.examples))
    results = _names("output", output_names, len(call.run(call.batch(None))))
    if len({*names, *results}) < len(names + results):
        raise ValueError(f"Each input and output needs a name of its own: {names + results}.")
    batch_name = call.find_batch_axes(names, results, dynamic_axes or {})

    inputs, outputs, shapes = call.general_graph(_ADVICE.format(name=names[0]))
    free = {Formula((0, 1)): batch_name}
    ports = [
        (name, value, [free.get(n) if type(n) is Formula else n for n in shape])
        for name, value, shape in zip(names + results, inputs + outputs, shapes, strict=True)
    ]
    weights = {
        call.tape.value_of(array): name + suffix
        for name, tensor in state.items()
        for array, suffix in ((tensor._array.T, ".T"), (tensor._array, ""))
        if name + suffix not in names + results
    }
    write_whole(f, Graph(opset, ports[: len(names)], weights).model(ports[len(names) :]))


def _names(kind: str, given: Sequence[str] | None, count: int) -> list[str]:
    names = [given] if isinstance(given, str) else list(given or ())
    if len(names) > count or not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"{kind}_names takes up to {count} names for this model, not {given}.")
    return names + [f"{kind}_{i}" if i else kind for i in range(len(names), count)]


class _Call:
    """The model with its example. The tensors among the arguments are the inputs."""

    def __init__(self, model: Module, arguments: Any) -> None:
        self.model, self.arguments, self.tape = model, arguments, ExportTape()
        self.examples = [x._values() for x in trees.leaves(arguments) if isinstance(x, Tensor)]
        if not self.examples or any(type(x) is np.ndarray for x in trees.leaves(arguments)):
            raise TypeError("export needs its example inputs as tensors, such as x[:1].")
        if not all(x.size for x in self.examples):
            raise ValueError("export needs an example that is not empty.")
        self.axes: dict[int, int] = {}  # for each input that has a batch: along which axis
        self.size = 1  # of the example's batch

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        given = iter(inputs)
        args, kwargs = trees.mapped(
            lambda x: next(given) if isinstance(x, Tensor) else x, self.arguments
        )
        with evaluating(self.model):
            outputs = [y for y in trees.leaves(self.model(*args, **kwargs)) if y is not None]
            if not outputs or not all(isinstance(y, Tensor) for y in outputs):
                kinds = ", ".join(type(y).__name__ for y in outputs) or "nothing"
                raise cannot_export(f"forward must return tensors, but it returns {kinds}.")
            return [y.detach().clone() for y in outputs]  # one may be a buffer that is restored

    def batch(self, n: int | None) -> list[Tensor]:
        """A copy of the example; or a batch of n, made from its rows but with no two alike."""
        arrays, random = [x.copy() for x in self.examples], np.random.default_rng(0)
        for i, axis in self.axes.items() if n else ():
            arrays[i] = x = arrays[i].take(range(n or 0), axis, mode="wrap")
            if x.dtype.kind == "f":  # between the example and 1 / 2, where most functions work
                x += random.uniform(0, 0.5, x.shape) * (0.5 - np.nan_to_num(x))
        return [wrap(x) for x in arrays]

    def find_batch_axes(self, inputs: list[str], outputs: list[str], dynamic_axes: Any) -> str:
        """The batch is where dynamic_axes says, or else first. Returns the name for its size."""
        if unknown := dynamic_axes.keys() - {*inputs, *outputs}:
            raise ValueError(
                f"dynamic_axes names {unknown.pop()!r}: use one of {inputs + outputs}."
            )
        named = {i: dynamic_axes[name] for i, name in enumerate(inputs) if name in dynamic_axes}
        firsts = {i: x.shape[0] for i, x in enumerate(self.examples) if x.ndim}
        named = named or {i: [0] for i, n in firsts.items() if n == firsts[min(firsts)]}
        self.axes = {i: range(self.examples[i].ndim)[a] for i, axes in named.items() for a in axes}
        sizes = {self.examples[i].shape[axis] for i, axis in self.axes.items()}
        labels = {x for axes in named.values() if isinstance(axes, Mapping) for x in axes.values()}
        if len(sizes) > 1 or len(labels) > 1 or any(len(axes) > 1 for axes in named.values()):
            raise ValueError(
                "Only the batch size can be free, so dynamic_axes takes one axis for an input, "
                f"with one name and one length in all of them. It got {dynamic_axes}."
            )
        self.size = max(sizes, default=1)
        return labels.pop() if labels else "batch"

    def _captured(self, n: int) -> tuple[list[Value], list[Value]]:
        inputs = [self.tape.argument(i, x._array) for i, x in enumerate(self.batch(n))]
        return [x.value for x in inputs], capture(self.run, inputs, self.tape)

    def general_graph(self, advice: str) -> tuple[list[Value], list[Value], list[Any]]:
        """The inputs, the outputs and the shapes of both, for any batch size."""
        values = ancestors(self._captured(self.size)[1])
        for value in values:
            if value.primitive in REFUSED:
                what = f"ONNX has no operator for {REFUSED[value.primitive]}."
                raise cannot_export(what, self.tape.places[value])
        # A size that equals some other length could take a shortcut that the others do not.
        taken = {n for value in values for n in value.shape}
        sizes = list(itertools.islice((n for n in itertools.count(11, 3) if n not in taken), 5))
        try:
            inputs, outputs = zip(*map(self._captured, sizes), strict=True)
            general = generalized(inputs, outputs, sizes)
        except OnnxExporterError as error:
            raise OnnxExporterError(
                f"{error}\nThat was with another batch size. {advice}"
            ) from None
        except Irregular as error:
            place = self.tape.places.get(error.args[0], "")
            raise cannot_export(f"it depends on the batch size. {advice}", place) from None
        checked = (*CHECKED_SIZES, _large_batch(outputs, sizes)) if self.axes else ()
        for n in dict.fromkeys((self.size, *checked)):
            if not self._agrees(inputs[0], general, n):
                raise cannot_export(f"it computes something else for a batch of {n}. {advice}")
        ports = zip(*[[*a, *b] for a, b in zip(inputs, outputs, strict=True)], strict=True)
        return inputs[0], general, [_shape(twins, sizes) for twins in ports]

    def _agrees(self, inputs: list[Value], outputs: list[Value], n: int) -> bool:
        """Whether the graph gives what the model gives, if that can take a batch of n at all."""
        try:
            expected = [y._values() for y in self.run(self.batch(n))]
        except (RuntimeError, ValueError, IndexError, ArithmeticError, AssertionError):
            return True
        given = {value: x._array for value, x in zip(inputs, self.batch(n), strict=True)}
        try:
            found = evaluated(outputs, given, n)
        except (ValueError, IndexError):
            return False
        slack = 0.001 if n > 1000 else 0  # among many rows, rounding may tip an argmax or a `>`
        pairs = zip(found, expected, strict=False)
        return len(found) == len(expected) and all(_is_same(a, b, slack) for a, b in pairs)


def _large_batch(captures: Sequence[list[Value]], sizes: list[int]) -> int:
    """As many rows as can be checked, given how the work grows with them."""
    work = [sum(value.size for value in ancestors(outputs)) for outputs in captures]
    slopes = np.diff(work) / np.diff(sizes)
    if slopes[-1] > slopes[0]:  # as for all pairs of rows
        return CHECKED_SIZES[-1]
    return min(MOST_ROWS, int(MOST_NUMBERS / max(slopes[-1], 1))) or 1


def _is_same(a: Array, b: Array, slack: float) -> bool:
    """Up to rounding, and up to lengths of 1, which squeeze() takes from a batch of one."""
    tolerance = float(np.finfo(b.dtype).eps) ** 0.5 if b.dtype.kind == "f" else 0
    a, b = a.squeeze().astype(float), b.squeeze().astype(float)
    floor = tolerance * max(typical_size(b), 0.01)
    if a.shape != b.shape:
        return False
    return bool((~np.isclose(a, b, tolerance, floor, equal_nan=True)).sum() <= slack * a.size)


def _shape(twins: Sequence[Value], sizes: list[int]) -> list[Any]:
    """A length is None if it follows no formula, as that of x[:20] does not."""
    shape = []
    for lengths in zip(*[x.shape for x in twins], strict=True):
        try:
            shape.append(fitted(lengths, sizes))
        except Irregular:
            shape.append(None)
    return shape
