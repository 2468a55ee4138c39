"""A gradient is right or refused. These are the refusals."""

from collections.abc import Sequence

from ..kernels.registry import BUILT_IN, SHAPE_ONLY, Rule
from .custom import is_function
from .memory import arrays_kept_by, changed
from .node import Node

USED_UP = (
    "Trying to backward through the graph a second time: what {name} kept for backward was freed "
    "by the first. If a tensor is carried from one step to the next, such as a running loss, keep "
    "`.item()` or `.detach()` of it instead. To go through one graph twice, pass "
    "retain_graph=True the first time."
)
EDITED = (
    "A tensor of shape {shape} that {name} needs for its gradient has been modified by an inplace "
    "operation since the forward pass. Write `y = y + 1` for `y += 1`, or edit a `.clone()`; and "
    "call optimizer.step() or change `.data` only after backward()."
)


def check_rules(node: Node, needed: set[Node] | None, create_graph: bool) -> Sequence[Rule]:
    """The node's rules, if those that will run still see the values of the forward pass."""
    if not node.rules:
        raise RuntimeError(USED_UP.format(name=node.name()))
    if node.kernel in SHAPE_ONLY:
        return node.rules
    running = []
    for position, operand in enumerate(node.operands):
        if type(operand) is Node and (needed is None or operand in needed):
            running.append(node.rules[position])
    kept = arrays_kept_by(*running)
    if create_graph:
        # The kernel will run again, and whatever it derives from its inputs is made anew.
        inputs = [x.value if type(x) is Node else x for x in node.operands]
        is_own = node.kernel not in BUILT_IN and not is_function(node.kernel)
        if is_own or any(all(array is not x for x in inputs) for array in kept):
            kept += inputs
    for array in kept:
        if changed(array, since=node.time):
            raise RuntimeError(EDITED.format(shape=array.shape, name=node.name()))
    return node.rules
