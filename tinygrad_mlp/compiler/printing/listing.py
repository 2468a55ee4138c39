"""A step as a NumPy program to read and to run, with nothing in it from this package."""

import base64
import inspect
import io
import textwrap
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...kernels.routines import run_routine
from ..backends.numpy_code import literal, statements, worth_a_line
from ..program import Program
from .names import Names, identifier
from .plain_numpy import PlainSpeller, array_literal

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
    "replaced": (
        (),
        '''def replaced(x, values, key):
    """A copy of x after x[key] = values."""
    array = np.array(x)
    array[key] = values
    return array''',
    ),
    "normal_cdf": (
        ("math",),
        '''def normal_cdf(x):
    """The probability that a standard normal draw falls below x."""
    return (np.vectorize(math.erfc, [float])(-x / math.sqrt(2)) / 2).astype(x.dtype)''',
    ),
    "routine": ((), inspect.getsource(run_routine).strip()),
    **{
        name: (("scipy.special",), f"def {name}(x):\n    return scipy.special.{name}(x)")
        for name in ("erf", "erfinv")
    },
    "log_gamma": (
        ("scipy.special",),
        '''def log_gamma(x, order):
    """The logarithm of the gamma function, differentiated `order` times."""
    y = scipy.special.polygamma(order - 1, x) if order else scipy.special.gammaln(x)
    return y.astype(x.dtype)''',
    ),
    "unpack": (
        ("base64", "io", "zlib"),
        '''def unpack(text):
    """A large array, from a compressed .npy file."""
    return np.load(io.BytesIO(zlib.decompress(base64.b64decode(text))))''',
    ),
}


def write(program: Program, names: Names, values: list[Any]) -> str:
    """The text, with `values` as the data for the program's arguments."""
    used = {x for value in program.values() for x in value.sources}
    used |= {target for block in program.update for target, _ in block.writes}
    spelled, data = {}, {}
    inputs = len(program.forward[-1].source.inputs)
    for i, (argument, value) in enumerate(zip(program.arguments, values, strict=True)):
        if argument.is_number and i < inputs:
            spelled[argument] = literal(value)
        elif argument in used:
            spelled[argument] = names.of[argument]
            data[names.of[argument]] = value
    lines = {x for x in worth_a_line(program, names.of) if x.primitive or x.shape}
    for block in program.blocks:
        new = {value: f"new_{names.of[target]}" for target, value in block.writes}
        for value in filter(lines.__contains__, block.values):
            names.give(value, new.get(value) or f"{names.label(block)}_part".lstrip("_"))
            spelled[value] = names.of[value]
    speller = PlainSpeller(spelled)
    body = "\n".join(_body(program, names, speller))
    returned = "loss"
    if not any(block.source for block in program.update):  # the optimizer has no formula to print
        body += f"\n\ngradients = [{', '.join(map(speller.spell, program.gradients))}]"
        returned = "loss, gradients"

    assignments = [f"{name} = {_data(value)}" for name, value in data.items()]
    needed = [name for name in _HELPERS if name in speller.helpers]
    needed += ["unpack"] * any(np.size(value) > LITERAL_UP_TO for value in data.values())
    imports = sorted({module for name in needed for module in _HELPERS[name][0]})
    arguments = textwrap.fill(", ".join(data), 96, initial_indent="    ", subsequent_indent="    ")
    parts = [
        _INTRODUCTION + "\n" + "".join(f"import {module}\n" for module in imports).rstrip(),
        f"def step(\n{arguments},\n):\n{textwrap.indent(body, '    ')}\n\n    return {returned}",
        *[_HELPERS[name][1] for name in needed],
        "# The data\n" + "\n".join(assignments),
        f'if __name__ == "__main__":\n    {returned} = step(\n'
        f'{textwrap.indent(arguments, "    ")},\n    )\n    print("loss", loss)\n',
    ]
    parts[0] += "\n\n" * bool(imports) + "import numpy as np"
    return "\n\n\n".join(parts)


def _body(program: Program, names: Names, speller: PlainSpeller) -> Iterator[str]:
    for title, phase in (
        ("Forward: from the data to the loss", program.forward),
        ("Backward: the chain rule, from the loss back to each weight", program.backward),
        ("Update", program.update),
    ):
        if phase:
            yield "\n" * (phase is not program.forward) + f"# ---- {title} ----"
        label = None
        for block in phase:
            for value, line in statements(block, speller):
                if label != (label := names.label(block)) and label:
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
