"""Runs a line of tensor code under either library: plainly, twice differentiated, and in a step."""

import math
import re

import numpy as np

INF, NAN = math.inf, math.nan
_rng = np.random.default_rng(0)
FLOATS = {
    "x": _rng.standard_normal((3, 4)),
    "y": _rng.standard_normal((3, 4)),
    "c": _rng.standard_normal((2, 3, 4)),
    "v": _rng.standard_normal(4),
    "p": _rng.uniform(0.1, 0.9, (3, 4)),
    "s": np.array(0.7),
    "tall": _rng.standard_normal((30, 4)),
    "zeros": np.array([[2, 0, 3, 1.5], [0, 2, 0, 3], [1, -2, 0.5, 0]]),
    "ties": np.array([[1, 2, 2, 0.5], [2, 2, 2, 2], [3, 1, 1, 3]]),
    "wild": np.array([NAN, INF, -INF, 0, -1, 1, 1e-20, 30, -100.5]),
    "holes": np.array([[1, NAN, 3, NAN], [4, 2, 0, 1], [NAN, 5, 6, 7]]),
    "empty": np.zeros((0, 3)),
}
OTHERS = {
    "n": np.array([[3, -7, 2, 5], [-4, 1, 9, -2], [6, 0, -3, 8]], np.int32),
    "i": np.array([[2, 0, 2], [1, 1, 3], [0, 3, 3]]),
    "m": FLOATS["x"] > 0,
}


def inputs(T, line, dtype):
    """The float tensors that the line names."""
    names = re.findall(r"(?<![.\w])\w+", line)
    return {k: T.tensor(x.astype(dtype)) for k, x in FLOATS.items() if k in names}


def results(T, line, floats):
    given = {name: T.tensor(x) for name, x in OTHERS.items()}
    names = {"T": T, "nn": T.nn, "F": T.nn.functional, "INF": INF, **given, **floats}
    return eval(f"[{line}]", names)


def blend(T, tensors):
    """One number that depends on every element, each in its own way."""
    parts = [x for x in tensors if x is not None and x.requires_grad]
    ramps = [T.linspace(0.5, 1.5, x.numel(), dtype=x.dtype).reshape(x.shape) for x in parts]
    return sum((x * ramp).sum() for x, ramp in zip(parts, ramps, strict=True)) if parts else None


def derivatives(line, dtype, order, T):
    """The line's values, then `order` rounds of gradients."""
    floats = {k: x.requires_grad_(order > 0) for k, x in inputs(T, line, dtype).items()}
    T.manual_seed(0)
    rounds, leaves = [results(T, line, floats)], list(floats.values())
    for done in range(order):
        total = blend(T, [x * x for x in rounds[-1]] if done else rounds[-1])
        found = [None] * len(leaves)
        if total is not None and leaves:
            found = T.autograd.grad(total, leaves, create_graph=order > 1, allow_unused=True)
        pairs = zip(found, leaves, strict=True)
        rounds.append([T.zeros_like(x) if g is None else g for g, x in pairs])
    return rounds
