"""Write small programs with Hypothesis, which shrinks one that fails to the smallest that does."""

from collections.abc import Callable, Sequence
from itertools import cycle
from math import prod
from typing import Any

import numpy as np
from hypothesis import strategies as st

Shape = Sequence[int]

# Numbers shrink to these, not to 0 and 1, where different slips would give the same result.
PLAINEST = (2, 3, 4, 1, -2, 5, -1)


class Writer:
    """The choices that a program is made of. Each shrinks towards its first option."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw, self._plainest = draw, cycle(PLAINEST)

    def pick(self, *options: Any) -> Any:
        return self._draw(st.sampled_from(options))

    def count(self, least: int = 1, most: int = 3) -> int:
        return self._draw(st.integers(least, most))

    def shape(self, least_axes: int = 0, most_axes: int = 2, shortest: int = 1) -> list[int]:
        return [self.count(shortest) for _ in range(self.count(least_axes, most_axes))]

    def numbers(self, shape: Shape = ()) -> Any:
        """Nested lists of floats, none of them 0."""
        flat = [next(self._plainest) + self.count(-8, 4) / 2 or 0.5 for _ in range(prod(shape))]
        return np.reshape(flat, shape).tolist()

    def array(self, shape: Shape = ()) -> str:
        return f"np.array({self.numbers(shape)})"

    def tensor(self, shape: Shape = ()) -> str:
        return f"Tensor({self.array(shape) if shape else self.numbers()})"

    def backward(self, shape: Shape = ()) -> str:
        return f"g = {self.array(shape)}\ny.backward(g)"

    def graph(self, operators: str, reuse: bool, shape: Shape = ()) -> str:
        """Operations that end in y. With `reuse`, a Tensor may be used several times."""
        leaves: dict[str, str] = {}
        results: dict[str, str] = {}

        def operand() -> str:
            used = [*results, *leaves] if reuse else []
            if name := self.pick(*used, None):
                return str(name)
            name = "abcdefpq"[len(leaves)]
            leaves[name] = self.tensor(shape)
            return name

        for name in [*"hkmn"[: self.count(0, 4)], "y"]:
            pair = [[*results][-1] if results else operand(), operand()]
            results[name] = f" {self.pick(*operators)} ".join(pair[:: self.pick(1, -1)])
        return "\n".join(f"{name} = {text}" for name, text in (leaves | results).items())


def programs(write: Callable[[Writer], str]) -> st.SearchStrategy[str]:
    """The strategy for all the programs that `write` can write."""

    @st.composite
    def strategy(draw: st.DrawFn) -> str:
        return write(Writer(draw))

    return strategy()


def fixed(*texts: str) -> st.SearchStrategy[str]:
    return st.sampled_from(texts)
