"""The steps of a walkthrough, in reverse mode and in forward mode."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...kernels.registry import Array
from ..graph import sources
from ..graph.capture import Use, Vertex
from ..graph.replay import Tangents, Walk
from ..numbers import colour, norm
from .chain_rule import Link, backward_link, forward_link, local_derivative, spreads_to
from .notation import Notation, Symbol


@dataclass
class Step:
    kind: str  # the macro that writes it
    vertex: Vertex | None = None
    notation: Notation | None = None
    links: list[Link] = field(default_factory=list)


class Trouble(NamedTuple):
    """The first infinity or the first nan."""

    step: int
    vertex: Vertex
    symbol: Symbol
    place: tuple[int, ...]
    value: float
    causes: list[tuple[Symbol, float]]  # what went into that entry

    @property
    def what(self) -> str:
        return "nan" if math.isnan(self.value) else "infinity"


class Bar(NamedTuple):
    """A gradient's norm, in a chart with a logarithmic axis."""

    vertex: Vertex
    size: float
    length: float  # from 0 to 1
    colour: str


class Story:
    """What the two modes have in common."""

    mode: str
    kernel_source = staticmethod(sources.kernel_source)

    def __init__(self, vertices: list[Vertex], walk: Walk) -> None:
        self.walk, self.loss = walk, vertices[-1]
        self.starts = [vertex for vertex in vertices if vertex.kind != "operation"]
        self.notations = {v: Notation(v) for v in vertices if v.kind == "operation"}
        self.steps = [Step(f"{self.mode}_start")]
        self.forward_steps: dict[Vertex, int] = {}
        self.backward_steps: dict[Vertex, int] = {}
        self.sent: set[Use] = set()
        self.received: dict[Vertex, list[Use]] = defaultdict(list)
        self.troubles: list[Trouble] = []
        for vertex in self.starts:
            self._watch(vertex, Symbol(vertex.label, vertex.value), [])

    def _add_operation(self, kind: str, vertex: Vertex) -> None:
        notation = self.notations[vertex]
        self.forward_steps[vertex] = len(self.steps)
        self.steps.append(Step(kind, vertex, notation))
        if vertex.value is not None and not np.isfinite(vertex.value).all():
            uses = [use for use, operand in vertex.inputs() if operand.needs_grad]
            elementwise = all(local_derivative(use, self.walk) is not None for use in uses)
            self._watch(vertex, notation.result, notation.operands if elementwise else [])

    def _add_link(self, vertex: Vertex, link: Link) -> None:
        self.steps[-1].links.append(link)
        uses = link.equation.uses if link.equation else self.notations[vertex].operands
        self._watch(vertex, link.outgoing, [] if link.local is None else [link.incoming, *uses])

    def _watch(self, vertex: Vertex, symbol: Symbol, inputs: list[Symbol]) -> None:
        """Note the first nan, and the first infinity if that comes before it.

        `inputs` are what the array was made from, if that was done entry by entry.
        """
        array = symbol.value
        for is_broken in (np.isinf, np.isnan):
            seen = any(math.isnan(t.value) or is_broken(t.value) for t in self.troubles)
            if seen or array is None or not (broken := is_broken(array)).any():
                continue
            index = tuple(map(int, np.unravel_index(broken.argmax(), broken.shape)))
            causes = [
                (x, float(np.broadcast_to(x.value, broken.shape)[index]))
                for x in inputs
                if x.value is not None and spreads_to(x.value, broken.shape)
            ]
            step = len(self.steps) - 1
            self.troubles.append(Trouble(step, vertex, symbol, index, float(array[index]), causes))


class ReverseMode(Story):
    """Forward for the values, backward for the gradients, and then the update."""

    mode = "reverse"

    def __init__(self, vertices: list[Vertex], walk: Walk, lr: float) -> None:
        super().__init__(vertices, walk)
        self.lr, self.sent = lr, set(walk.contributions)
        for use in walk.contributions:
            self.received[use.operand].append(use)
        for vertex in self.notations:
            self._add_operation("value", vertex)
        for vertex, gradient in walk.gradients.items():
            self.backward_steps[vertex] = len(self.steps)
            self.steps.append(Step("gradient", vertex, self.notations.get(vertex)))
            self._watch(vertex, Symbol(vertex.label, gradient, "∇"), [])
            for use, _ in vertex.inputs():
                if use in self.sent:
                    self._add_link(vertex, backward_link(use, self.notations[vertex], walk))
        self.steps += [Step("sizes"), Step("update")]

        self.leaves = [vertex for vertex in self.starts if vertex in walk.gradients]
        trained = [leaf for leaf in self.leaves if leaf.kind == "parameter"] or self.leaves
        self.updates = {
            leaf: None if leaf.value is None else np.asarray(leaf.value - lr * walk.gradients[leaf])
            for leaf in trained
        }
        self.spoiled = [leaf for leaf in trained if not np.isfinite(walk.gradients[leaf]).all()]
        self.loss_is_finite = self.loss.value is None or bool(np.isfinite(self.loss.value).all())
        self.bars = list(_bars({v: walk.gradients[v] for v in vertices if v in walk.gradients}))

    def contributions_to(self, vertex: Vertex) -> list[Array]:
        return [self.walk.contributions[use] for use in self.received[vertex]]


class ForwardMode(Story):
    """One pass, in which each value comes with its tangent."""

    mode = "forward"

    def __init__(self, vertices: list[Vertex], walk: Walk, moved: Vertex, pushed: Tangents) -> None:
        super().__init__(vertices, walk)
        self.moved, self.tangents = moved, pushed.tangents
        for vertex, notation in self.notations.items():
            self._add_operation("tangent", vertex)
            for use, operand in vertex.inputs():
                if use in pushed.contributions:
                    ends = self.tangents[operand], pushed.contributions[use]
                    self._add_link(vertex, forward_link(use, notation, walk, *ends))
        self.steps.append(Step("comparison"))
        gradient, tangent = walk.gradients.get(moved, 0), self.tangents.get(self.loss, 0)
        self.by_reverse_mode = float(np.sum(gradient * self.tangents[moved], dtype=np.float64))
        self.by_forward_mode = float(np.sum(tangent, dtype=np.float64))
        self.is_hooked = any(v.needs_grad and v.source.hooks for v in vertices)


def _bars(gradients: dict[Vertex, Array]) -> Iterator[Bar]:
    sizes = {vertex: norm(gradient) for vertex, gradient in gradients.items()}
    powers = {vertex: math.log10(size) for vertex, size in sizes.items() if 0 < size < math.inf}
    low, high = min(powers.values(), default=0) - 1, max(powers.values(), default=0)
    for vertex, size in sizes.items():
        length = (powers[vertex] - low) / (high - low) if vertex in powers else float(size != 0)
        yield Bar(vertex, size, length, colour(size))
