"""A step as a NumPy program to read and to run, with nothing in it from this package."""

import base64
import io
import textwrap
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np

from .graph import Graph
from .names import Names, identifier
from .numpy_source import Speller, array_literal, literal, statements, worth_a_line
from .traced import Traced

LITERAL_UP_TO = 256  # elements; a larger array is packed

_INTRODUCTION = '''"""One training step, written out in NumPy.

grad_a is the gradient of the loss with respect to a, and has the shape of a. Running this file
takes the step on the data at its end, updates those arrays in place and prints the loss.
"""
'''
_HELPERS = {
    "scattered": (
        (),
        '''def scattered(values, key, shape):
    """The reverse of indexing: zeros, with the values added at key."""
    array = np.zeros(shape, values.dtype)
    np.add.at(array, key, values)
    return array''',
    ),
    "normal_cdf": (
        ("math",),
        '''def normal_cdf(x):
    """The probability that a standard normal draw falls below x."""
    return (np.vectorize(math.erfc, [float])(-x / math.sqrt(2)) / 2).astype(x.dtype)''',
    ),
    "unpack": (
        ("base64", "io", "zlib"),
        '''def unpack(text):
    """A large array, from a compressed .npy file."""
    return np.load(io.BytesIO(zlib.decompress(base64.b64decode(text))))''',
    ),
}


def write(graph: Graph, names: Names, values: list[Any]) -> str:
    """The program, with `values` as the data for the graph's arguments."""
    used = set(graph.values) | set(graph.buffers)
    data = {}
    for argument, value in zip(graph.arguments, values, strict=True):
        if argument.is_number and argument not in graph.settings:
            names.of[argument] = literal(value)
        elif argument in used:
            data[names.of[argument]] = value
    for value in worth_a_line(graph):
        if value.stored_in is None:
            label = _label(graph, names, value)
            names.give(value, f"{label}_{value.hint or 'part'}" if label else value.hint or "part")
    speller = Speller(names.of, plain=True)
    body = "\n".join(_body(graph, names, speller))

    assignments = [f"{name} = {_data(value)}" for name, value in data.items()]
    needed = [name for name in _HELPERS if name in speller.namespace]
    needed += ["unpack"] * any(np.size(value) > LITERAL_UP_TO for value in data.values())
    imports = sorted(module for name in needed for module in _HELPERS[name][0])
    arguments = textwrap.fill(", ".join(data), 96, initial_indent="    ", subsequent_indent="    ")
    parts = [
        _INTRODUCTION + "\n" + "".join(f"import {module}\n" for module in imports).rstrip(),
        f"def step(\n{arguments},\n):\n{textwrap.indent(body, '    ')}\n\n    return loss",
        *[_HELPERS[name][1] for name in needed],
        "# The data\n" + "\n".join(assignments),
        'if __name__ == "__main__":\n    loss = step(\n'
        f'{textwrap.indent(arguments, "    ")},\n    )\n    print("loss", loss)\n',
    ]
    parts[0] += "\n\n" * bool(imports) + "import numpy as np"
    return "\n\n\n".join(parts)


def _label(graph: Graph, names: Names, value: Traced) -> str:
    """The layer or parameter whose work made this value."""
    if value.time < graph.backward_began:
        made_by = (op for op in graph.operations if op.began < value.time < op.ended)
        return next((names.labels[operation] for operation in made_by), "")
    if value.time < graph.update_began:
        index = min(bisect_left(graph.steps, value.time, key=lambda s: s[0]), len(graph.steps) - 1)
        node = graph.steps[index][1]
        return next(names.labels[op] for op in graph.operations if op.node is node)
    for writes in graph.writes if value.time > graph.writes_began else ():
        if value.time <= writes[-1].time and writes[-1].stored_in is not None:
            return names.of[writes[-1].stored_in]
    return ""


def _body(graph: Graph, names: Names, speller: Speller) -> Iterator[str]:
    sections = [
        (0, "Forward: from the data to the loss"),
        (graph.backward_began, "Backward: the chain rule, from the loss back to each weight"),
        (graph.update_began, "Update"),
    ]
    label = None
    for value, line in statements(graph, speller):
        while sections and (value is None or value.time >= sections[0][0]):
            yield "\n" * (len(sections) < 3) + f"# ---- {sections.pop(0)[1]} ----"
            label = None
        if value is not None and label != (label := _label(graph, names, value)) and label:
            yield f"\n# {identifier(label)}"
        yield line if value is None or value.is_number else f"{line}  # {value.shape}"


def _data(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return literal(value)
    if value.ndim == 0:  # an array, since it may be updated in place
        return f"np.array({array_literal(value)})"
    if value.size <= LITERAL_UP_TO:
        return array_literal(value)
    file = io.BytesIO()
    np.save(file, value)
    return f'unpack("{base64.b64encode(zlib.compress(file.getvalue(), 1)).decode()}")'
