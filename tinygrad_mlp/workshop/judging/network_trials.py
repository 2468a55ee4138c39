"""Steps 10, 11 and 13: layers, the optimizer and the training loop."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from .gradients import Edge, grad_of, mark
from .programs import Writer, fixed, programs
from .trial import Fault, Run, Trial, close, kind_of, mismatch, shown

NEW_LAYER = "layer = Linear({}, {})"


def judge_new_layer(run: Run) -> None:
    for name in ("layer.weight", "layer.bias"):
        if not isinstance(run.got(name), run.theirs["Tensor"]):
            raise Fault(f"{name} must be a Tensor.", "a Tensor", kind_of(run.got(name)))
        got, expected = run.got(f"{name}.value.shape"), run.expected(f"{name}.value.shape")
        if got != expected:
            raise Fault(f"{name} has the wrong shape.", str(expected), str(got))
    run.compare("layer.bias.value")


def judge_spread(run: Run) -> None:
    weight = run.got("layer.weight.value")
    variance = 2 / len(weight)
    if not 0.85 < weight.var() / variance < 1.15:
        slip = "same-weights" if np.ptp(weight) == 0 else None
        if 0.85 < weight.std() / variance < 1.15:
            slip = "variance-for-deviation"
        problem = "The variance of the weights is wrong."
        raise Fault(problem, f"about {variance}", shown(weight.var()), slip)
    if abs(weight.mean()) > 0.1 * variance**0.5:
        raise Fault("The mean of the weights is wrong.", "about 0", shown(weight.mean()))


def filled(w: Writer, layer: str, n_in: int, n_out: int) -> str:
    return (
        f"{layer}.weight.value = {w.array((n_in, n_out))}\n{layer}.bias.value = {w.array([n_out])}"
    )


def model(w: Writer, sizes: Sequence[int], options: str = "") -> str:
    layers = [filled(w, f"model.layers[{i}]", *pair) for i, pair in enumerate(pairwise(sizes))]
    return "\n".join([f"model = MLP({sizes}{options})", *layers])


def layer_call(w: Writer) -> str:
    rows, n_in, n_out = w.count(), w.count(), w.count()
    return (
        f"layer = Linear({n_in}, {n_out})\n{filled(w, 'layer', n_in, n_out)}\n"
        f"x = {w.tensor((rows, n_in))}\ny = layer(x)\ny.backward()"
    )


def model_call(options: str = "", call: str = "model(x)") -> Callable[[Writer], str]:
    def write(w: Writer) -> str:
        sizes = [w.count(1, 2) for _ in range(w.count(2, 4))]
        x = w.tensor((w.count(1, 2), sizes[0]))
        return f"{model(w, sizes, options)}\nx = {x}\ny = {call}\ny.backward()"

    return write


# Each hidden layer has a unit that is on and one that is off, and one score is negative.
DEEP = """model = MLP([1, 2, 2, 2]{})
model.layers[0].weight.value = np.array([[1.0, -1.0]])
model.layers[1].weight.value = np.array([[2.0, -1.0], [3.0, 4.0]])
model.layers[2].weight.value = np.array([[1.0, -1.0], [2.0, 3.0]])
x = Tensor(np.ones(({}, 1)))
y = model(x{})"""


def judge_call(run: Run) -> None:
    run.compare("y.value", {"np.maximum(y.value, 0)": "activated-scores"})
    layers = ["layer"]
    if "MLP(" in run.program:
        layers = [f"model.layers[{i}]" for i in range(run.expected("len(model.layers)"))]
    for name in ["x", *(f"{layer}.{part}" for layer in layers for part in ("weight", "bias"))]:
        got, expected = grad_of(run.got(name)), run.expected(f"{name}.grad")
        if not close(got, expected):
            fault = mismatch(f"{name}.grad", expected, got)
            fault.problem += " Work on Tensors all the way: nothing done to a `.value` is recorded."
            run.theirs[name], run.ours[name] = run.got(name), run.expected(name)
            mark(fault, run, Edge("y", 0, name, expected), expected, got, rules=False)
            fault.edge = f"on the way from y back to {name}."
            raise fault


def judge_dropping(run: Run) -> None:
    """A row survives both hidden layers with probability 1/4, and is then scaled by 4."""
    scores = run.got("y.value")
    alive = scores.any(axis=1)
    if alive.all() and close(scores, np.tile([2.0, -2.0], (len(scores), 1))):
        raise Fault("Nothing was dropped in training.", slip="dropout-off")
    if abs(alive.mean() - 0.25) > 0.07 or not close(scores[alive], [[8.0, -8.0]] * alive.sum()):
        raise Fault("Dropout must follow each hidden layer once, and no other layer.")


def judge_parameters(run: Run) -> None:
    names = {
        id(getattr(layer, part)): f"layers[{i}].{part}"
        for i, layer in enumerate(run.got("model.layers"))
        for part in ("weight", "bias")
    }
    got = [names.get(id(x), kind_of(x)) for x in run.theirs["parameters"]]
    if sorted(got) != sorted(names.values()):
        problem = "parameters() must give each weight and bias once: the Tensors themselves."
        raise Fault(problem, ", ".join(names.values()), ", ".join(got) or "nothing")


def update(decay: float, ending: str = "optimizer.step()") -> Callable[[Writer], str]:
    def write(w: Writer) -> str:
        n_in, n_out = w.count(), w.count()
        return (
            f"model = MLP([{n_in}, {n_out}])\nw, b = model.layers[0].weight, model.layers[0].bias\n"
            f"w.value, w.grad = {w.array((n_in, n_out))}, {w.array((n_in, n_out))}\n"
            f"b.value, b.grad = {w.array([n_out])}, {w.array([n_out])}\n"
            f"optimizer = SGD(model.parameters(), lr=0.1, weight_decay={decay})\n"
            + ending.replace("X", f"Tensor(np.ones((1, {n_in})))")
        )

    return write


def judge_update(run: Run) -> None:
    shrunk = "b.value - 0.1 * optimizer.weight_decay * (b.value + 0.1 * b.grad)"
    run.compare("b.value", {shrunk: "decayed-bias", "b.value + 0.2 * b.grad": "uphill"})
    run.compare("w.value")


def judge_cleared(run: Run) -> None:
    for name in "wb":
        got, expected = grad_of(run.theirs[name]), run.ours[name].grad
        if not close(got, expected):
            raise mismatch(f"{name}.grad", expected, got)
        run.compare(f"{name}.value")


AGAIN = "optimizer.zero_grad()\nmodel(X).backward()\noptimizer.step()"


def training(epochs: int, batches: int) -> Callable[[Writer], str]:
    """One batch, or rows that are all alike, so that their order cannot matter."""

    def write(w: Writer) -> str:
        rows = w.count(1, 4)
        x, labels = w.array((rows, 1)), f"np.array({[i % 2 for i in range(rows)]})"
        if batches > 1:
            x, labels = f"np.ones(({rows * batches}, 1))", f"np.zeros({rows * batches}, int)"
        return (
            f"{model(w, [1, 2])}\noptimizer = SGD(model.parameters(), lr=0.1)\n"
            f"x, labels = {x}, {labels}\n"
            f"losses = train(model, optimizer, x, labels, epochs={epochs}, batch_size={rows})"
        )

    return write


def judge_training(run: Run) -> None:
    for name in ("model.layers[0].weight.value", "model.layers[0].bias.value"):
        got, expected = run.got(name), run.expected(name)
        if not close(got, expected):
            raise mismatch(name, expected, got, "never-cleared" if _piled_up(run) else None)


def _piled_up(run: Run) -> bool:
    """Whether it is all right once each step ends by clearing the gradients."""
    if "epochs=1" in run.program:
        return False
    clearing = "class SGD(SGD):\n    def step(self): super().step(); self.zero_grad()\n"
    weight = "model.layers[0].weight.value"
    return close(Run(clearing + run.program, run.theirs).got(weight), run.expected(weight))


def judge_losses(run: Run) -> None:
    run.compare("losses", {"np.multiply(losses, 2)": "sum-for-mean"})


WATCHED = """class Watched(SGD):
    def step(self):  # row i of x reaches only row i of the weight
        batches.append(np.flatnonzero(model.layers[0].weight.grad[:, 0]).tolist())
model, batches = MLP([{0}, 2]), []
optimizer = Watched(model.parameters(), lr=0.1)
train(model, optimizer, np.eye({0}), np.arange({0}) % 2, epochs=2, batch_size={1})"""


def judge_batches(run: Run) -> None:
    got, expected = run.got("batches"), run.expected("batches")
    sizes = [[len(batch) for batch in batches] for batches in (expected, got)]
    if sizes[0] != sizes[1]:
        raise Fault("The batches have the wrong numbers of rows.", str(sizes[0]), str(sizes[1]))
    rows = [row for batch in got for row in batch]
    first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    if not sorted(first) == sorted(second) == list(range(len(first))):
        raise Fault("An epoch must take every row once.", "each row once an epoch", str(got))
    if len(first) > 20 and (first == second or first == sorted(first)):
        problem = "Each epoch must take the rows in a new random order."
        raise Fault(problem, "two random orders", f"{first}\n{second}", "not-shuffled")


PAIRED = """model = MLP([1, 3])
model.layers[0].weight.value = np.array([[1.0, -1.0, 0.5]])
x, labels = np.arange(12.0).reshape(12, 1), np.arange(12) // 4
losses = train(model, SGD(model.parameters(), lr=0.0), x, labels, epochs=2, batch_size=6)"""

NOISY = """model = MLP([1, 200, 2], p=0.5)
x, labels = np.full((1, 1), 0.1), np.array([0])
losses = train(model, SGD(model.parameters(), lr=0.0), x, labels, epochs=3, batch_size=1)"""


def judge_noise(run: Run) -> None:
    if np.ptp(run.got("losses")) == 0:
        problem = "With dropout, the loss must vary even when the weights stand still."
        raise Fault(problem, "losses that differ", shown(run.got("losses")), "dropout-off")


INIT, CALL, STEP, CLEAR = "Linear.__init__", "MLP.__call__", "SGD.step", "SGD.zero_grad"

TRIALS = {
    10: [
        Trial(fixed(NEW_LAYER.format(1, 2), NEW_LAYER.format(3, 1)), judge_new_layer, INIT),
        Trial(fixed(NEW_LAYER.format(50, 400), NEW_LAYER.format(400, 50)), judge_spread, INIT),
        Trial(programs(layer_call), judge_call, "Linear.__call__"),
        Trial(programs(model_call()), judge_call, CALL),
        Trial(fixed(DEEP.format("", 1, ", training=True") + "\ny.backward()"), judge_call, CALL),
        Trial(
            fixed(*[DEEP.format(", p=0.5", 1, how) for how in (", training=False", "")]),
            lambda run: run.compare("y.value"),
            CALL,
            "dropout-in-eval",
        ),
        Trial(fixed(DEEP.format(", p=0.5", 4000, ", training=True")), judge_dropping, CALL),
        Trial(
            fixed(*[f"model = MLP({[1] * n})\nparameters = model.parameters()" for n in (2, 4)]),
            judge_parameters,
            "MLP.parameters",
        ),
    ],
    11: [
        Trial(programs(update(0.0)), judge_update, STEP, examples=8),
        Trial(programs(update(0.5)), judge_update, STEP),
        Trial(
            programs(update(0.5, "optimizer.zero_grad()")), judge_cleared, CLEAR, "never-cleared"
        ),
        Trial(
            programs(update(0.5, f"{AGAIN}\n{AGAIN}")), judge_update, f"{STEP} {CLEAR}", examples=5
        ),
    ],
    13: [
        Trial(programs(training(epochs=1, batches=1)), judge_training, "train", examples=8),
        Trial(fixed(PAIRED), judge_losses, "train"),
        Trial(programs(training(epochs=2, batches=1)), judge_training, "train", examples=5),
        Trial(programs(training(epochs=2, batches=2)), judge_training, "train", examples=5),
        Trial(
            fixed(*[WATCHED.format(*n) for n in ((3, 2), (2, 3), (24, 5))]), judge_batches, "train"
        ),
        Trial(programs(training(epochs=3, batches=2)), judge_losses, "train", examples=5),
        Trial(fixed(NOISY), judge_noise, "train"),
    ],
}
