"""Steps 6 to 9: the kernels of a network."""

from collections.abc import Callable

import numpy as np

from .gradients import Edge, grad_of, gradients, mark, values
from .programs import Writer, fixed, programs
from .trial import Fault, Run, Trial, close, mismatch, shown

MATMUL, LOSS = "matmul Tensor.__matmul__", "cross_entropy Tensor.cross_entropy"
SIGMOID, RELU = "sigmoid Tensor.sigmoid", "relu Tensor.relu"
DROPOUT = "dropout Tensor.dropout"

NO_CHAIN = {"grad / g": "no-chain-rule"}


def product(square: bool = False, backward: bool = True) -> Callable[[Writer], str]:
    def write(w: Writer) -> str:
        n, k, m = (2, 2, 2) if square else (w.count(), w.count(), w.count())
        text = f"a = {w.tensor((n, k))}\nb = {w.tensor((k, m))}\ny = a @ b"
        return f"{text}\n{w.backward((n, m))}" if backward else text

    return write


# On square matrices a wrong product raises no error, so its numbers tell which one it was.
PRODUCTS = {"g @ b.value": "missing-transpose", "a.value @ g": "missing-transpose"} | {
    " @ ".join(pair): "product-order"
    for x in ("a.value", "a.value.T", "b.value", "b.value.T")
    for g in ("g", "g.T")
    for pair in ((g, x), (x, g))
    if pair not in (("g", "b.value"), ("a.value", "g"))
}


def activation(name: str, backward: bool) -> Callable[[Writer], str]:
    def write(w: Writer) -> str:
        shape = w.shape(1)
        text = f"x = {w.tensor(shape)}\ny = x.{name}()"
        return f"{text}\n{w.backward(shape)}" if backward else text

    return write


def at(call: str, *points: object) -> list[str]:
    return [f"x = Tensor(np.array({point}))\ny = x.{call}\ny.backward()" for point in points]


def loss(ending: str = "", least_rows: int = 1) -> Callable[[Writer], str]:
    def write(w: Writer) -> str:
        rows, classes = w.count(least_rows), w.count(2, 4)
        labels = [w.count(0, classes - 1) for _ in range(rows)]
        text = f"x = {w.tensor((rows, classes))}\nlabels = np.array({labels})\n"
        then = f"\n{w.backward()}" if ending == "g" else ending
        return f"{text}y = x.cross_entropy(labels){then}"

    return write


def miscounted(right: str) -> dict[str, str]:
    return {
        f"{right} * len(labels)": "sum-for-mean",
        f"{right} / x.value.shape[1]": "mean-over-classes",
    }


def judge_loss(run: Run) -> None:
    values(run, miscounted("y.value"))


LARGE_SCORES = [
    *at("cross_entropy(np.array([0]))", [[1000.0, 0.0]], [[0.0, 1000.0]], [[-1000.0, -1001.0]]),
    *at("cross_entropy(np.array([0, 1]))", [[1000.0, 999.0], [-1000.0, -999.0]]),
]


def dropped(training: bool, backward: bool = False) -> Callable[[Writer], str]:
    def write(w: Writer) -> str:
        shape = [w.count(1, 8)]
        call = f"x.dropout({w.pick(0.25, 0.75, 0.5, 0.0)}, training={training})"
        text = f"x = {w.tensor(shape)}\ny = {call}"
        return f"{text}\n{w.backward(shape)}" if backward else text

    return write


MANY = [
    f"p = {p}\nx = Tensor(np.full((100, 100), -2.0))\n"
    "y = x.dropout(p, training=True)\nagain = x.dropout(p, training=True)"
    for p in (0.25, 0.75, 0.0)
]


def judge_mask(run: Run) -> None:
    """The bounds are ten standard deviations wide, so chance never fails a right answer."""
    p, x, y = run.got("p"), run.expected("x.value"), np.asarray(run.got("y.value"))
    if not close(run.got("x.value"), x):
        raise mismatch("x.value", x, run.got("x.value"), "input-changed")
    if y.shape != x.shape:
        raise Fault("y must have the shape of x.", str(x.shape), str(y.shape))
    zeros = y == 0
    if abs(zeros.mean() - p) > 0.045:
        slip = "dropout-rate" if abs(zeros.mean() - (1 - p)) < 0.045 else None
        problem = "The fraction of elements that are dropped is wrong."
        raise Fault(
            problem, f"about {p}", shown(zeros.mean()), slip if zeros.any() else "dropout-off"
        )
    for kept in np.unique(y[~zeros]):
        if not close(kept, -2 / (1 - p)):
            problem = "The elements that are kept have the wrong value."
            raise Fault(problem, shown(-2 / (1 - p)), shown(kept), "dropout-unscaled")
    if p and ((zeros == zeros[0]).all() or (zeros == zeros[:, :1]).all()):
        raise Fault("Whole rows or columns are dropped. Each element needs a draw of its own.")
    if p and np.array_equal(y, run.got("again.value")):
        raise Fault("Two calls dropped the same elements. Each call needs a new mask.")


def judge_mask_gradient(run: Run) -> None:
    expected = run.expected("g") * run.got("y.value / x.value")
    got = grad_of(run.theirs["x"])
    if not close(got, expected):
        slip = "no-chain-rule" if close(got, expected / run.expected("g")) else "dropout-mask"
        fault = mismatch("x.grad", expected, got, slip)
        fault.problem += f" The forward pass gave y = {shown(run.got('y.value'))}."
        mark(fault, run, Edge("y", 0, "x", expected), expected, got)
        raise fault


def reused(call: str, suspects: str) -> Trial:
    """A kernel that adds to `.grad` by itself must add, like any other."""
    x = "x = Tensor(np.array([[1.0, -2.0], [3.0, 0.5]]))"
    text = f"{x}\nh = {call}\nk = {call}\ny = h * k\ny.backward()"
    return Trial(fixed(text), gradients(lost="overwritten"), suspects)


TRIALS = {
    6: [
        Trial(programs(product(backward=False)), values, MATMUL),
        Trial(programs(product(square=True)), gradients(PRODUCTS), MATMUL, examples=5),
        Trial(programs(product()), gradients(), MATMUL, errors={ValueError: "missing-transpose"}),
        reused("x @ x", MATMUL),
    ],
    7: [
        Trial(programs(activation("sigmoid", backward=False)), values, SIGMOID, examples=8),
        Trial(programs(activation("sigmoid", backward=True)), gradients(NO_CHAIN), SIGMOID),
        Trial(fixed(*at("sigmoid()", [1000.0], [-1000.0])), gradients(), SIGMOID, "overflow"),
        reused("x.sigmoid()", SIGMOID),
        Trial(programs(activation("relu", backward=False)), values, RELU),
        Trial(programs(activation("relu", backward=True)), gradients(NO_CHAIN), RELU),
        Trial(fixed(*at("relu()", [-0.1], [0.1], [1000.0])), gradients(), RELU),
        Trial(fixed(*at("relu()", [0.0])), gradients(), RELU, "slope-at-zero"),
        reused("x.relu()", RELU),
    ],
    8: [
        Trial(programs(loss()), judge_loss, LOSS, examples=25),
        Trial(
            programs(loss("\ny.backward()")),
            gradients(miscounted("grad")),
            LOSS,
        ),
        Trial(programs(loss("g", least_rows=2)), gradients(NO_CHAIN), LOSS, examples=5),
        Trial(fixed(*LARGE_SCORES), gradients(), LOSS, "overflow", {OverflowError: "overflow"}),
        reused("x.cross_entropy(np.array([1, 1]))", LOSS),
    ],
    9: [
        Trial(fixed(*MANY), judge_mask, DROPOUT),
        Trial(
            programs(dropped(False)), lambda run: run.compare("y.value"), DROPOUT, "dropout-in-eval"
        ),
        Trial(
            programs(dropped(False, backward=True)), gradients(NO_CHAIN), DROPOUT, "dropout-in-eval"
        ),
        Trial(programs(dropped(True, backward=True)), judge_mask_gradient, DROPOUT, examples=25),
    ],
}
