"""Judge the gradients that a program leaves, and find and draw the first wrong edge."""

import re
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import graphviz
import numpy as np

from ..handout import autodiff as solution
from .trial import Fault, Run, close, is_numeric, mismatch, shown

RED, GREY = "#d55e00", "#616e7c"


class Edge(NamedTuple):
    user: str
    position: int
    operand: str
    contribution: Any


def tensors(run: Run) -> dict[str, Any]:
    """The program's Tensors on our engine, by name, operands first."""
    return {name: x for name, x in run.ours.items() if isinstance(x, solution.Tensor)}


def grad_of(tensor: Any) -> Any:
    """An engine may use None, or a plain 0, for a gradient that nothing has reached."""
    empty = tensor.grad is None or (isinstance(tensor.grad, int | float) and tensor.grad == 0)
    return np.zeros(np.shape(tensor.value)) if empty else tensor.grad


def values(run: Run, slips: Mapping[str, str] | None = None) -> None:
    """Each result is a Tensor with the right value, and no operation changed its operands."""
    for name, tensor in tensors(run).items():
        if not isinstance(run.theirs[name], run.theirs["Tensor"]):
            raise Fault(f"{name} must be a Tensor.", "a Tensor", shown(run.theirs[name]))
        got = run.theirs[name].value
        if not tensor.operands and not close(got, tensor.value):
            raise mismatch(f"{name}.value", tensor.value, got, "input-changed")
        run.compare(f"{name}.value", slips if name == "y" else None)


def gradients(
    slips: Mapping[str, str] | None = None, *, lost: str | None = None, rules: bool = True
) -> Callable[[Run], None]:
    """A judge of the leaves' gradients.

    In `slips`, `grad` is the right gradient. `lost` is the slip if contributions are missing.
    `rules` says whether to suspect the edge's rule, and not the walk.
    """

    def judge(run: Run) -> None:
        values(run)
        for name, tensor in tensors(run).items():
            got = grad_of(run.theirs[name])
            if tensor.operands or close(got, tensor.grad):
                continue
            run.ours["grad"] = tensor.grad
            fault = mismatch(f"{name}.grad", tensor.grad, got, run.recognise(got, slips))
            edge, missing = _first_wrong_edge(run)
            if lost and (missing or close(got, tensor.grad / 2)):
                fault.slip = fault.slip or lost
            arrived = grad_of(run.theirs[edge.operand])
            mark(fault, run, edge, run.ours[edge.operand].grad, arrived, rules)
            raise fault

    return judge


def _first_wrong_edge(run: Run) -> tuple[Edge, bool]:
    """The edge nearest the output that leaves a wrong gradient, and whether it was left out."""
    ours = tensors(run)
    for name, tensor in reversed(ours.items()):
        got = grad_of(run.theirs[name])
        unknown = tensor.operands and not (is_numeric(got) and np.any(got))  # only leaves keep it
        edges = [
            Edge(user, i, name, solution.unbroadcast(node.rules[i](node.grad), tensor.value.shape))
            for user, node in ours.items()
            for i, operand in enumerate(node.operands)
            if operand is tensor
        ]
        if unknown or not edges or close(got, tensor.grad):
            continue
        for size in range(1, len(edges)):
            for left_out in combinations(edges, size):
                if close(got, tensor.grad - sum(edge.contribution for edge in left_out)):
                    return left_out[0], True
        return edges[0], False
    raise Fault("A gradient is wrong.")


def mark(fault: Fault, run: Run, edge: Edge, expected: Any, got: Any, rules: bool = True) -> None:
    """Add the edge to the fault: in words, as a picture, and as the line of its rule."""
    formulas = dict(re.findall(r"^(\w+) = (?!Tensor)(.*)", run.program, re.MULTILINE))
    user = run.theirs[edge.user]
    side = ("left", "right")[edge.position] + " " if len(run.ours[edge.user].operands) > 1 else ""
    fault.edge = (
        f"from {edge.user} = {formulas[edge.user]} back to its {side}operand {edge.operand}. The "
        f"gradient of {edge.operand} should be {_flat(expected)}, and is {_flat(got)}."
    )
    label = f"wrong gradient of {edge.operand}\nexpected {_flat(expected)}\ngot {_flat(got)}"
    fault.dot = _picture(run, edge, formulas, label)
    if rules and (rule := rule_of(user, edge.position)) and hasattr(rule, "__code__"):
        own = rule.__code__.co_filename == run.theirs["__file__"]
        fault.line = rule.__code__.co_firstlineno if own else None


def rule_of(tensor: Any, position: int) -> Any:
    """The rule for an operand, if the learner keeps rules as the handout does."""
    rules = getattr(tensor, "rules", None)
    usual = isinstance(rules, tuple | list) and len(rules) >= len(tensor.operands) > position
    return rules[position] if usual and rules and callable(rules[position]) else None


def _picture(run: Run, wrong: Edge, formulas: Mapping[str, str], label: str) -> str:
    """The graph that the learner's engine recorded. Arrows point the way that gradients flow."""
    names = {id(run.theirs[name]): name for name in tensors(run)}
    nodes = [run.theirs[name] for name in tensors(run)]
    numbers = {id(node): str(i) for i, node in enumerate(nodes)}
    edges = []
    for node in nodes:  # it grows, if the learner made one operation out of several
        for position, operand in enumerate(node.operands):
            if id(operand) not in numbers and hasattr(operand, "operands"):
                numbers[id(operand)] = str(len(nodes))
                nodes.append(operand)
            if id(operand) in numbers:
                edges.append((id(operand), id(node), position))
    target, user = id(run.theirs[wrong.operand]), id(run.theirs[wrong.user])
    into = [edge for edge in edges if edge[0] == target]
    marked = max(into, key=lambda edge: (edge[1] == user, edge[2] == wrong.position), default=None)

    # Every edge has a label, if only a space, because labels keep parallel edges apart.
    font = {"fontname": "Helvetica", "fontsize": "12"}
    dot = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "nodesep": "0.5", "label": "Arrows carry gradients.", **font},
        node_attr={"shape": "box", "style": "rounded", "margin": "0.15,0.08", **font},
        edge_attr={"dir": "back", "color": GREY, "label": " ", **font},
    )
    for node in nodes:
        name = names.get(id(node), "")
        title = f"{name} = {formulas[name]}" if name in formulas else name
        dot.node(numbers[id(node)], f"{title}\nvalue {_flat(node.value)}".strip())
    red = {"color": RED, "fontcolor": RED, "penwidth": "3", "label": label}
    for edge in edges:
        dot.edge(numbers[edge[0]], numbers[edge[1]], **(red if edge == marked else {}))
    if marked is None:
        dot.edge(numbers[target], numbers[user], style="dashed", **red | {"label": "not recorded"})
    return str(dot.source)


def _flat(x: Any) -> str:
    return " ".join(shown(x).split())
