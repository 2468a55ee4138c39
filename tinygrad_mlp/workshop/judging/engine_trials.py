"""Steps 1 to 5, and 12: the engine itself.

Each trial adds one difficulty to the last, so the first that fails says which slip it was.
"""

import contextlib
from collections.abc import Callable

import numpy as np

from .gradients import Edge, grad_of, gradients, mark, rule_of, tensors, values
from .programs import Writer, fixed, programs
from .trial import Fault, Run, Trial, close, is_numeric, kind_of, mismatch

RECORDING = "multiply add apply Tensor.__mul__ Tensor.__add__"
WALK = "backward Tensor.backward"


def differences(formula: str, options: str = "") -> Callable[[Writer], str]:
    return lambda w: (
        f"f = lambda x: {formula}\nx = {w.array(w.shape(1, 3))}\n"
        f"grad = numeric_gradient(f, x{options})"
    )


def judge_differences(run: Run) -> None:
    if not close(run.got("x"), run.expected("x")):
        raise mismatch("x", run.expected("x"), run.got("x"), "input-changed")
    run.compare("grad", {"grad + 0.5": "one-sided", "grad - 0.5": "one-sided"})


def one_operation(operator: str, then: str = "") -> Callable[[Writer], str]:
    def write(w: Writer) -> str:
        shape = w.shape()
        text = f"a = {w.tensor(shape)}\nb = {w.tensor(shape)}\ny = a {operator} b"
        endings = {"": "", "g": f"\ng = {w.array(shape)}", "ones": "\ny.backward()"}
        return text + (f"\n{w.backward(shape)}" if then == "backward" else endings[then])

    return write


def judge_record(run: Run) -> None:
    values(run)
    names = {id(run.theirs[name]): name for name in tensors(run)}
    for name, expected in {"a": [], "y": ["a", "b"]}.items():
        got = [names.get(id(x), kind_of(x)) for x in run.got(f"{name}.operands")]
        if sorted(got) != expected:
            problem = f"{name}.operands must hold the very Tensors that {name} was made from."
            raise Fault(problem, _listed(expected), _listed(got))


def judge_rules(run: Run) -> None:
    """Rules are the learner's own affair. But if they are kept as ours are, tell of a slip now."""
    y, g = run.theirs["y"], run.theirs["g"]
    for position, operand in enumerate(y.operands):
        name, got = "a" if operand is run.theirs["a"] else "b", None
        with contextlib.suppress(TypeError, AttributeError):
            got = rule_of(y, position)(g.copy())
        expected = run.ours["y"].rules["ab".index(name)](g)
        if is_numeric(got) and not close(got, expected):
            slip = "no-chain-rule" if close(got, expected / g) else None
            fault = mismatch(f"y.rules[{position}](g)", expected, got, slip)
            mark(fault, run, Edge("y", position, name, expected), expected, got)
            raise fault


def judge_order(run: Run) -> None:
    if run.theirs["order"] is None:
        raise Fault("ancestors must return a list.", "a list", "None (is a `return` missing?)")
    names = {id(run.theirs[name]): name for name in tensors(run)}
    order = [names.get(id(x), kind_of(x)) for x in run.theirs["order"]]

    def fault(problem: str, slip: str | None = None) -> Fault:
        return Fault(problem, f"{_listed([*names.values()])}, for one", _listed(order), slip)

    if set(order) != set(names.values()):
        problem = "The order must hold y and every Tensor that it came from, and nothing else."
        raise fault(problem, "remembered" if "a Tensor" in order else None)
    for place, name in enumerate(order):
        if name in order[:place]:
            raise fault(f"{name} stands in the order twice.", "listed-twice")
        for operand in (names[id(x)] for x in run.theirs[name].operands):
            if operand not in order[:place]:
                raise fault(f"{name} stands before its operand {operand}.", "too-early")


def _listed(names: list[str]) -> str:
    return f"[{', '.join(names[:30])}]"


def walk(operators: str, reuse: bool, shape: tuple[int, ...] = ()) -> Callable[[Writer], str]:
    return lambda w: f"{w.graph(operators, reuse, shape)}\ny.backward()"


def used_twice(w: Writer) -> str:
    return f"a = {w.tensor()}\ny = a {w.pick(*'*+')} a\ny.backward()"


def result_used_twice(w: Writer) -> str:
    return f"a = {w.tensor()}\nb = {w.tensor()}\nh = a * b\ny = h {w.pick(*'*+')} h\ny.backward()"


def two_passes(w: Writer) -> str:
    result = f"a {w.pick(*'*+')} b"
    return f"a = {w.tensor()}\nb = {w.tensor()}\n({result}).backward()\ny = {result}\ny.backward()"


AB = "a = Tensor(2.0)\nb = Tensor(3.0)\n"
# A short and a long way to h, on either side: a wrong order gets at least one of them wrong.
DIAMONDS = [
    f"{AB}h = a * b\n{rest}"
    for rest in (
        "k = h * a\ny = h * k",
        "k = h * a\ny = k * h",
        "k = h * a\nm = h * b\ny = k * m",
        "k = h * a\nm = k * b\ny = h * m",
        "k = h * a\nm = k * b\ny = m * h",
    )
]
# Sums hand one array to both operands, and then one of the two gets more.
SUMS = [
    f"a = Tensor(np.array([2.0]))\nb = Tensor(np.array([3.0]))\n{rest}\ny.backward()"
    for rest in (
        "h = a + b\ny = h + a",
        "h = a * b\ny = h + a",
        "h = a + b\ny = h * a",
        "h = a * b\nk = h * a\ny = k + h",
        "h = a * b\nk = a * a\nm = h + k\ny = m + h",
    )
]


def broadcast(shortest: int, stretch: bool) -> Callable[[Writer], str]:
    def write(w: Writer) -> str:
        shape = w.shape(1, 3, shortest)
        small = shape[w.count(0 if stretch else 1, len(shape)) :]
        a, b = [shape, [w.pick(1, n) if stretch else n for n in small]][:: w.pick(1, -1)]
        operation = f"y = a {w.pick(*'+*')} b"
        return f"a = {w.tensor(a)}\nb = {w.tensor(b)}\n{operation}\ny.backward()"

    return write


def both_broadcast(a: tuple[int, ...], b: tuple[int, ...]) -> Callable[[Writer], str]:
    return lambda w: (
        f"a = {w.tensor(a)}\nb = {w.tensor(b)}\nh = b + b\ny = a * h\n"
        + w.backward(np.broadcast_shapes(a, b))
    )


def broadcasting(write: Callable[[Writer], str], examples: int = 15) -> Trial:
    judge = gradients({"grad * grad.size / y.value.size": "mean-for-sum"}, rules=False)
    slip = "no-broadcast-sum"
    return Trial(programs(write), judge, f"unbroadcast {WALK}", slip, {ValueError: slip}, examples)


def duals(formula: str) -> Callable[[Writer], str]:
    def write(w: Writer) -> str:
        names = "ab" if " b" in formula else "a"
        inputs = "".join(f"{name} = Dual({w.numbers()}, {w.numbers()})\n" for name in names)
        return f"{inputs}y = {formula}"

    return write


def judge_dual(run: Run) -> None:
    if not isinstance(run.theirs["y"], run.theirs["Dual"]):
        raise Fault("y must be a Dual.", "a Dual", kind_of(run.theirs["y"]))
    run.compare("y.value")
    run.compare("y.tangent", {"y.tangent / a.tangent": "no-chain-rule"})
    run.compare("(a.value, a.tangent)")


def slope(w: Writer) -> str:
    formula = w.pick("x * x", "x * x * Dual(3.0) + x", "(x * x + Dual(-4.0)).sigmoid()")
    return f"slope = derivative(lambda x: {formula}, {w.numbers()})"


def ordering(w: Writer) -> str:
    return f"{w.graph('*+', reuse=True)}\norder = ancestors(y)"


def judge_start(run: Run) -> None:
    """If no `.grad` was written at all, the order is not to blame."""
    (WALKED if np.any(grad_of(run.theirs["y"])) else gradients(rules=False))(run)


WALKED = gradients({"0 * grad": "too-early"}, rules=False)
SUMMED = gradients(lost="overwritten", rules=False)
EARLY: dict[type[BaseException], str] = {KeyError: "too-early"}
CIRCLE: dict[type[BaseException], str] = {RecursionError: "tensor-for-array"}

TRIALS = {
    1: [
        Trial(programs(differences(*how)), judge_differences, "numeric_gradient", examples=8)
        for how in (("np.sum(x**2)", ", eps=0.5"), ("np.sum(x) ** 2", ", eps=0.5"))
    ]
    + [Trial(programs(differences("np.sum(np.sin(x))")), judge_differences, "numeric_gradient")],
    2: [
        Trial(programs(one_operation("+")), judge_record, f"apply {RECORDING}", errors=CIRCLE),
        Trial(programs(one_operation("*")), judge_record, RECORDING, errors=CIRCLE),
        Trial(programs(one_operation("+", "g")), judge_rules, RECORDING, examples=5),
        Trial(programs(one_operation("*", "g")), judge_rules, RECORDING, examples=5),
    ],
    3: [
        Trial(programs(ordering), judge_order, "ancestors", examples=40),
        Trial(fixed(*[f"{d}\norder = ancestors(y)" for d in DIAMONDS]), judge_order, "ancestors"),
        Trial(
            fixed(f"{AB}y = a * b\nancestors(y)\norder = ancestors(y)"),
            judge_order,
            "ancestors",
            "remembered",
        ),
    ],
    4: [
        Trial(programs(one_operation("+", "ones")), judge_start, WALK, errors=EARLY, examples=5),
        Trial(programs(one_operation("*", "ones")), judge_start, WALK, examples=5),
        Trial(
            programs(one_operation("*", "backward")),
            gradients({"grad / g": "no-chain-rule"}, rules=False),
            WALK,
        ),
        Trial(programs(walk("*+", reuse=False)), WALKED, WALK, errors=EARLY),
        Trial(programs(used_twice), SUMMED, WALK, errors=EARLY, examples=8),
        Trial(programs(result_used_twice), SUMMED, WALK, "too-early", EARLY, examples=8),
        Trial(programs(two_passes), SUMMED, WALK),
        Trial(fixed(*[f"{d}\ny.backward()" for d in DIAMONDS]), WALKED, WALK, "too-early", EARLY),
        Trial(programs(walk("*", reuse=True)), WALKED, WALK, "too-early", EARLY),
        Trial(fixed(*SUMS), SUMMED, WALK, "shared-array"),
        Trial(
            programs(walk("+*", reuse=True, shape=(1,))), SUMMED, WALK, "shared-array", examples=40
        ),
    ],
    5: [
        broadcasting(broadcast(shortest=2, stretch=False)),
        broadcasting(broadcast(shortest=2, stretch=True)),
        broadcasting(broadcast(shortest=1, stretch=True)),
        broadcasting(both_broadcast((2, 1), (3,)), examples=2),
        broadcasting(both_broadcast((2, 2, 2), (2, 1)), examples=2),
        broadcasting(both_broadcast((2, 2, 2), (1, 2, 1)), examples=2),
        broadcasting(both_broadcast((2, 2, 2), (2,)), examples=2),
    ],
    12: [
        Trial(programs(duals("a + b")), judge_dual, "Dual.__add__", examples=8),
        Trial(programs(duals("a * b")), judge_dual, "Dual.__mul__", examples=8),
        Trial(programs(duals("a.sigmoid()")), judge_dual, "Dual.sigmoid", examples=8),
        Trial(programs(slope), lambda run: run.compare("slope"), "derivative"),
    ],
}
