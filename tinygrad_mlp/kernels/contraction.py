"""einsum, as matrix products. It uses only what arrays, boxes and tensors have in common."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

Labels = list[str]  # one for each axis. Those under a "..." are numbered from the right.


def contract(equation: str, operands: Sequence[Any]) -> Any:
    """np.einsum(equation, *operands), a pair at a time from the left."""
    terms, wanted = _parse(equation, [tuple(x.shape) for x in operands])
    x, have = _without_repeats(operands[0], terms[0])
    for i in range(1, len(terms)):
        later = set(wanted).union(*terms[i + 1 :])
        x, have = _product(x, have, *_without_repeats(operands[i], terms[i]), later)
    return _arranged(x, have, wanted)


def _parse(equation: str, shapes: list[tuple[int, ...]]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    texts = left.split(",")
    if not all(re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", text) for text in (*texts, right)):
        raise ValueError(f"einsum cannot read {equation!r}. Write it like 'ij,jk->ik'.")
    if len(texts) != len(shapes):
        raise ValueError(f"einsum got {len(shapes)} operands for {equation!r}.")
    spare = [len(s) - len(text.replace("...", "")) for text, s in zip(texts, shapes, strict=True)]
    terms = [_labels(text, count) for text, count in zip(texts, spare, strict=True)]
    lengths: dict[str, int] = {}
    for text, term, shape in zip(texts, terms, shapes, strict=True):
        if len(term) != len(shape):
            raise ValueError(f"einsum needs a letter for each axis, but got {text!r} for {shape}.")
        for label, length in zip(term, shape, strict=True):
            known = lengths.get(label, 1)
            if shape[term.index(label)] != length or (known != length and 1 not in (known, length)):
                name = repr(label) if label.isalpha() else "an axis under '...'"
                raise ValueError(f"In einsum {equation!r}, {name} has two lengths: {shapes}.")
            lengths[label] = length if known == 1 else known
    once = sorted(label for label in lengths if label.isalpha() and left.count(label) == 1)
    wanted = _labels(right if arrow else "..." + "".join(once), max(spare))
    if len(set(wanted)) < len(wanted) or not set(wanted) <= lengths.keys():
        raise ValueError(f"In einsum {equation!r}, each output letter must be an input's, once.")
    return terms, wanted


def _labels(text: str, spare: int) -> Labels:
    before, dots, after = text.partition("...")
    return [*before, *map(str, range(spare if dots else 0, 0, -1)), *after]


def _without_repeats(x: Any, have: Labels) -> tuple[Any, Labels]:
    """The diagonal, where a label stands twice."""
    distinct = list(dict.fromkeys(have))
    if distinct == have:
        return x, have
    grids = np.indices([x.shape[have.index(label)] for label in distinct], sparse=True)
    return x[tuple([grids[distinct.index(label)] for label in have])], distinct


def _arranged(x: Any, have: Labels, wanted: Labels) -> Any:
    """x with the wanted axes in their order, summed over the rest."""
    if summed := tuple([axis for axis, label in enumerate(have) if label not in wanted]):
        x = x.sum(summed)
    order = [[label for label in have if label in wanted].index(label) for label in wanted]
    if order == sorted(order):
        return x
    return x.permute(order) if hasattr(x, "permute") else x.transpose(order)


def _product(a: Any, left: Labels, b: Any, right: Labels, later: set[str]) -> tuple[Any, Labels]:
    in_a, in_b = dict(zip(left, a.shape, strict=True)), dict(zip(right, b.shape, strict=True))
    shared = [label for label in left if label in right]
    batch = [label for label in shared if label in later]
    # Against a length of 1, each side can be summed by itself.
    inner = [label for label in shared if label not in later and in_a[label] == in_b[label]]
    rows = [label for label in left if label in later and label not in right]
    columns = [label for label in right if label in later and label not in left]

    def matrices(x: Any, lengths: dict[str, int], down: Labels, across: Labels) -> Any:
        groups = [*[[label] for label in batch], down, across]
        shape = [math.prod([lengths[label] for label in group]) for group in groups]
        return _arranged(x, list(lengths), batch + down + across).reshape(shape)

    a, b = matrices(a, in_a, rows, inner), matrices(b, in_b, inner, columns)
    y = a @ b if inner else a * b
    shape = [*y.shape[:-2], *map(in_a.get, rows), *map(in_b.get, columns)]
    return y.reshape(shape), batch + rows + columns
