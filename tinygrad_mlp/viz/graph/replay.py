"""Backward for a picture: the real engine walks a copy of the graph, and the graph stays as it is.

What an earlier backward freed is made again by running the kernels again. A gradient is that of
the original forward pass, or it is refused.
"""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.creation import as_tensor
from ...core.random import get_rng_state, set_rng_state
from ...core.tensor import Tensor
from ...engine import memory
from ...engine.backward import unbroadcast
from ...engine.forward import jvp
from ...engine.freeing import Forgotten
from ...engine.guards import check_rules
from ...engine.inspection import local_values
from ...engine.modes import Observer, this_thread
from ...engine.node import Node
from ...engine.running import evaluate
from ...engine.sending import backward
from ...kernels.registry import Array, Kernel, Rule, Shape
from .capture import Use, Vertex
from .sources import custom_function

REFUSAL = (
    "Cannot show the gradients of this forward pass: {cause}. Compute the loss again, and make the "
    "picture before {event}."
)


@dataclass
class Walk:
    """What the engine did. It is filled in as the engine's observer."""

    vertices: dict[Node, Vertex]
    wanted: Container[Use] | None
    rules: dict[Vertex, Sequence[Rule]] = field(default_factory=dict)
    contributions: dict[Use, Array] = field(default_factory=dict)  # in the order sent
    gradients: dict[Vertex, Array] = field(default_factory=dict)  # in the order of their turns
    broadcast: dict[Use, Shape] = field(default_factory=dict)  # before the engine summed them
    remade: set[Vertex] = field(default_factory=set)  # whose values were computed again

    def watching(self, use: Use, rule: Rule) -> Rule:
        def watched(g: Array) -> Array:
            contribution = rule(g)
            if contribution is not None and contribution.shape != use.operand.shape:
                self.broadcast[use] = contribution.shape
            return contribution

        return watched

    def run_rule(self, use: Use, g: Array, fitted: bool = False) -> Any:
        """What an edge's rule makes of another gradient. If `fitted`, broadcasting is undone."""
        sent = self.rules[use.user][use.position](g.astype(use.user.source.dtype))
        if sent is None:  # a custom Function may decline to give one
            return None
        return np.asarray(unbroadcast(np.asarray(sent), use.operand.source) if fitted else sent)

    def forward(self, kernel: Kernel, inputs: list[Array], value: Array, node: Node) -> None:
        """Only a user's hook or Function computes during backward, and that is not shown."""

    def backward(self, node: Node, grad: Array, position: int, contribution: Array) -> None:
        if node in self.vertices:
            use = Use(self.vertices[node], position)
            if self.wanted is None or use in self.wanted:
                self.contributions[use] = np.array(contribution)


@dataclass
class Tangents:
    """What forward mode found, for the tensors that depend on the moved one."""

    tangents: dict[Vertex, Array]
    contributions: dict[Use, Array] = field(default_factory=dict)


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    """Show the engine's steps to the observer. Random numbers drawn meanwhile are put back."""
    mode = this_thread.mode
    outer, random_state = mode.observer, get_rng_state()
    mode.observer = observer
    try:
        yield
    finally:
        mode.observer = outer
        set_rng_state(random_state)


@np.errstate(all="ignore")
def walk_backward(
    vertices: list[Vertex], seeds: Mapping[Vertex, Array], wanted: Container[Use] | None = None
) -> Walk:
    """From the outputs' gradients, find the contributions on the wanted edges; by default, all.

    The whole gradient is kept for each tensor on a wanted edge, each output and each leaf.
    """
    walk = Walk({}, wanted)
    with observed_by(walk):
        copies: dict[Vertex, Node] = {}
        for vertex in sorted((v for v in vertices if v.needs_grad), key=lambda v: v.source.time):
            copies[vertex] = _copy(vertex, copies, walk)
        walk.vertices = {node: vertex for vertex, node in copies.items()}
        kept = {
            node
            for vertex, node in copies.items()
            if wanted is None
            or vertex.is_output
            or node.kernel is None
            or any(use in wanted for use in vertex.uses)
        }
        found = backward({copies[v]: seed for v, seed in seeds.items()}, kept, retain_graph=True)
    in_turn = sorted(found, key=lambda node: -node.time)
    walk.gradients = {walk.vertices[node]: np.asarray(found[node]) for node in in_turn}
    return walk


def walk_forward(vertices: list[Vertex], walk: Walk, moved: Vertex, seed: Array) -> Tangents:
    """Carry a tangent through the graph. The backward walk has restored what was freed."""
    found = Tangents({moved: seed})
    for vertex in vertices:
        for use, operand in vertex.inputs():
            if operand not in found.tangents:
                continue
            if lost := [x for _, x in vertex.inputs() if x.value is None]:
                raise _refusal(lost[0])
            tangents: list[Array | None] = [None] * len(vertex.operands)
            tangents[use.position] = found.tangents[operand]
            node = vertex.source
            pushed = jvp(node.kernel, _inputs(vertex), tangents, node.options or {})
            if custom_function(node.kernel):
                _check_tangent(use, walk, found.tangents[operand], pushed)
            if pushed is not None:
                found.contributions[use] = pushed = np.asarray(pushed)
                found.tangents[vertex] = np.asarray(found.tangents.get(vertex, 0) + pushed)
    return found


def _check_tangent(use: Use, walk: Walk, tangent: Array, pushed: Array | None) -> None:
    """For any g, g · (J t) = (Jᵀ g) · t. A backward that leaves the graph would lose its part."""
    g = np.random.default_rng(0).uniform(1, 2, use.user.shape)
    sent = walk.run_rule(use, g, fitted=True)
    forward, reverse = (
        g * (0 if pushed is None else pushed),
        tangent * (0 if sent is None else sent),
    )
    if abs(forward.sum() - reverse.sum()) > 1e-2 * (abs(forward).sum() + abs(reverse).sum()):
        raise RuntimeError(
            f"Forward mode cannot pass through {use.user.operation}: its backward must be written "
            "with tensor operations on the gradient, without NumPy or detach(). Use reverse mode."
        )


def intermediate_values(vertex: Vertex) -> dict[str, Array]:
    """What the kernel computed on the way to its result, unless an operand was lost since."""
    if any(operand.value is None for _, operand in vertex.inputs()):
        return {}
    return local_values(vertex.source.kernel, _inputs(vertex), vertex.source.options or {})


def _inputs(vertex: Vertex) -> list[Array]:
    return [x.value if isinstance(x, Vertex) else x for x in vertex.operands]


def seed_for(vertex: Vertex, given: Tensor | float | None, argument: str) -> Array:
    """The gradient or tangent that a pass starts from: by default, ones."""
    seed = np.ones(vertex.shape) if given is None else as_tensor(given).detach().numpy()
    if seed.shape != vertex.shape and not seed.size == math.prod(vertex.shape) == 1:
        raise ValueError(
            f"{argument} has shape {seed.shape}, but it must have the shape of "
            f"{vertex.label!r}, which is {vertex.shape}."
        )
    return seed.reshape(vertex.shape).astype(vertex.source.dtype)


def _copy(vertex: Vertex, copies: dict[Vertex, Node], walk: Walk) -> Node:
    node = vertex.source
    walk.rules[vertex] = _restore(vertex, walk.remade) if node.kernel else ()
    rules = [walk.watching(Use(vertex, i), rule) for i, rule in enumerate(walk.rules[vertex])]
    operands = [copies.get(x) if isinstance(x, Vertex) else None for x in vertex.operands]
    outline = np.broadcast_to(np.zeros((), node.dtype), node.shape)  # the walk reads no values
    copy = Node(outline, node.kernel, operands, node.options, rules)
    copy.hooks = node.hooks
    return copy


def _restore(vertex: Vertex, remade: set[Vertex]) -> Sequence[Rule]:
    """The operation's rules. Its value is filled in too, if that was lost and can be found."""
    node = vertex.source
    try:
        rules = check_rules(node, None, create_graph=False)
    except RuntimeError:
        rules = None
    missing = [operand for _, operand in vertex.inputs() if operand.value is None]
    # A remade value is proved by carrying on from it, until a value that was kept is met again.
    unproved = not remade.isdisjoint(x for _, x in vertex.inputs())
    if rules is not None and not unproved and (missing or vertex.value is not None):
        return rules
    if missing:
        raise _refusal(missing[0])

    value, fresh_rules = evaluate(node.kernel, *_inputs(vertex), **(node.options or {}))
    must_agree = unproved or not memory.changed(vertex.value, node.time)
    if vertex.value is None:
        vertex.value = np.asarray(value)
        remade.add(vertex)
    elif must_agree and not _agree(value, vertex.value):
        cause = (
            f"{vertex.label!r} no longer gives the same value, so something before it is random "
            "or was edited outside the graph"
        )
        raise RuntimeError(REFUSAL.format(cause=cause, event="backward()"))
    return fresh_rules if rules is None else rules


def _agree(again: Array, original: Array) -> bool:
    """Equal but for rounding, which a different layout in memory can change."""
    rounding = 64 * np.finfo(original.dtype).eps
    largest = np.abs(original[np.isfinite(original)]).max(initial=0)
    return np.allclose(again, original, rtol=0, atol=rounding * largest, equal_nan=True)


def _refusal(lost: Vertex) -> RuntimeError:
    while earlier := [operand for _, operand in lost.inputs() if operand.value is None]:
        lost = earlier[0]
    if isinstance(lost.source, Forgotten):
        cause = f"a later backward() freed its input {lost.label!r}"
        return RuntimeError(REFUSAL.format(cause=cause, event="the next batch"))
    cause = f"{lost.label!r} has been changed since"
    return RuntimeError(REFUSAL.format(cause=cause, event="optimizer.step() or any other edit"))
