"""Each classic slip is named at its step, in whichever style the engine is written."""

from pathlib import Path

import pytest

from tinygrad_mlp.workshop.slips import SLIPS

SUM = "grads[operand] = grads.get(operand, 0) + contribution"
VISIT = """            for operand in node.operands:
                visit(operand)
            order.append(node)
"""
BREADTH_FIRST = """order = [output]
    for node in order:
        order.extend(x for x in dict.fromkeys(node.operands) if x not in order)
    return order[::-1]"""
OWN_ORDER = """order = [output]
    for node in order:
        order.extend(x for x in dict.fromkeys(node.operands) if x not in order)
    for node in order:"""
IN_PLACE = """if operand in grads:
                grads[operand] += contribution
            else:
                grads[operand] = contribution"""
MAXIMUM = "scores - scores.max(axis=1, keepdims=True)"

# The step, the slip, a piece of the line to be marked, and the edit.
IN_OURS = [
    (1, "one-sided", "", "f(x - nudge)) / (2 * eps)", "f(x)) / eps"),
    (1, "input-changed", "+=", "nudge[i] = eps", "nudge[i] = eps; x += nudge"),
    (2, "no-chain-rule", "lambda g: b", "lambda g: g * b", "lambda g: b"),
    (
        3,
        "remembered",
        "def",
        "order, seen = [], set()",
        "order, seen = [], vars(ancestors).setdefault('seen', set())",
    ),
    (2, "tensor-for-array", "", "operand.value for operand", "operand for operand"),
    (2, "tensor-for-array", "multiply", "apply(multiply, self, other)", "multiply(self, other)"),
    (2, "value-alone", "a * b", "a * b, (lambda g: g * b, lambda g: g * a)", "a * b"),
    (
        9,
        "value-alone",
        "not training",
        "    mask = (",
        "    if not training: return x\n    mask = (",
    ),
    (4, "sum-not-begun", "grads[operand] +", "grads.get(operand, 0)", "grads[operand]"),
    (4, "sum-not-begun", "+=", SUM, "grads[operand] += contribution"),
    (10, "variance-for-deviation", "normal", "np.sqrt(2 / n_in)", "2 / n_in"),
    (7, "not-rules", "(1 - y))", "(1 - y),)", "(1 - y))"),
    (8, "mean-over-classes", "mean", ".sum(axis=1).mean()", ".mean()"),
    (11, "decayed-bias", "decay", "ndim == 2", "ndim == 1"),
    (3, "listed-twice", "append", "if node not in seen:", "if True:"),
    (
        3,
        "too-early",
        "append",
        VISIT,
        "            order.append(node)\n" + VISIT.rpartition("            order")[0],
    ),
    (3, "too-early", "", "visit(output)\n    return order", BREADTH_FIRST),
    (4, "too-early", "", "reversed(ancestors(output))", "ancestors(output)"),
    (4, "too-early", "", "for node in reversed(ancestors(output)):", OWN_ORDER),
    (4, "overwritten", "= contribution", SUM, "grads[operand] = contribution"),
    (4, "overwritten", "node.grad = grad", "node.grad + grad", "grad"),
    (4, "shared-array", "+=", SUM, IN_PLACE),
    (5, "no-broadcast-sum", "", "unbroadcast(rule(grad), operand.value.shape)", "rule(grad)"),
    (5, "no-broadcast-sum", "unbroadcast", "g.sum(axis=stretched, keepdims=True)", "g"),
    (5, "no-broadcast-sum", "", "stretched, keepdims=True", "stretched"),
    (5, "mean-for-sum", "mean", "g = g.sum(", "g = g.mean("),
    (6, "missing-transpose", "g @ b", "g @ b.T", "g @ b"),
    (6, "missing-transpose", "a @ g", "a.T @ g", "a @ g"),
    (6, "product-order", "g @ a.T", "a.T @ g", "g @ a.T"),
    (7, "overflow", "exp", "(1 + np.tanh(x / 2)) / 2\n", "np.exp(x) / (1 + np.exp(x))\n"),
    (7, "no-chain-rule", "lambda", "g * y * (1 - y)", "y * (1 - y)"),
    (7, "slope-at-zero", ">=", "(x > 0)", "(x >= 0)"),
    (8, "sum-for-mean", ".sum()", "sum(axis=1).mean()", "sum()"),
    (8, "sum-for-mean", "lambda", " / len(scores)", ""),
    (8, "overflow", "np.exp(shifted)", MAXIMUM, "scores"),
    (8, "overflow", "np.exp(shifted)", MAXIMUM, "scores - scores.max()"),
    (8, "overflow", "", "(y * log_h)", "(y * np.log(np.exp(log_h) + 1e-12))"),
    (9, "dropout-unscaled", "mask =", " / (1 - p) if", " if"),
    (9, "dropout-mask", "lambda", "g * mask", "g * (mask != 0)"),
    (9, "dropout-in-eval", "mask =", " if training else 1.0", ""),
    (9, "dropout-rate", "mask =", ">= p", "< p"),
    (9, "dropout-mask", "lambda", "g * mask", "g"),
    (10, "dropout-in-eval", "dropout", "dropout(self.p, training)", "dropout(self.p, True)"),
    (10, "dropout-off", "", ".dropout(self.p, training)", ""),
    (10, "same-weights", "np.zeros", "rng.normal(0, np.sqrt(2 / n_in), ", "np.zeros("),
    (10, "activated-scores", "[-1](x).relu", "layers[-1](x)", "layers[-1](x).relu()"),
    (11, "decayed-bias", "decay", " if tensor.value.ndim == 2 else 0", ""),
    (11, "uphill", "+ self.lr", "value - self.lr", "value + self.lr"),
    (11, "never-cleared", "zero_grad", "tensor.grad = np.zeros(tensor.value.shape)", "pass"),
    (12, "no-chain-rule", "def sigmoid", " * (1 - y) * self.tangent", " * (1 - y)"),
    (13, "never-cleared", "backward", "optimizer.zero_grad()", "pass"),
    (13, "never-cleared", "", "optimizer.zero_grad()", "start or optimizer.zero_grad()"),
    (13, "not-shuffled", "", "rng.permutation(len(x))", "np.arange(len(x))"),
    (13, "dropout-off", "training=False", "training=True", "training=False"),
    (13, "sum-for-mean", "np.sum", "np.mean(losses)", "np.sum(losses)"),
]
IN_CLOSURES = [
    (
        4,
        "overwritten",
        "grad = shrink",
        "other.grad += shrink(out.grad,",
        "other.grad = shrink(out.grad,",
    ),
    (
        4,
        "overwritten",
        "grad = shrink",
        "self.grad += shrink(out.grad,",
        "self.grad = shrink(out.grad,",
    ),
    (
        4,
        "overwritten",
        "grad = shrink",
        "self.grad += shrink(out.grad *",
        "self.grad = shrink(out.grad *",
    ),
    (4, "too-early", "ancestors", "ancestors(self)[::-1]", "ancestors(self)"),
    (5, "no-broadcast-sum", "", "    while g.ndim", "    return g\n    while g.ndim"),
    (6, "missing-transpose", "", "other.value.T", "other.value"),
    (6, "overwritten", "grad = np.dot", "other.grad += np.dot", "other.grad = np.dot"),
    (6, "overwritten", "grad = np.dot", "self.grad += np.dot", "self.grad = np.dot"),
    (
        7,
        "overwritten",
        "grad = out",
        "self.grad += out.grad * slope",
        "self.grad = out.grad * slope",
    ),
    (8, "sum-for-mean", "", "total / len(labels)", "total"),
    (8, "overflow", "math.exp", "max(row)", "0"),
    (9, "dropout-unscaled", "", " * Tensor(1 / (1 - p))", ""),
    (9, "dropout-in-eval", "", "not training or ", ""),
    (11, "decayed-bias", "decay", "if p.decays", "if True"),
    (13, "never-cleared", "", "            optimizer.zero_grad()\n", ""),
]
IN_CLASSES = [
    (3, "too-early", "", "    return ready", "    return found"),
    (
        4,
        "overwritten",
        "",
        "waiting.setdefault(id(operand), []).append(part)",
        "waiting[id(operand)] = [part]",
    ),
    (5, "no-broadcast-sum", "", "fitted(part, node.value.shape)", "part"),
    (6, "missing-transpose", "", "nm,km->nk", "nm,mk->nk"),
    (8, "sum-for-mean", "", "g / len(scores)", "g"),
    (9, "dropout-in-eval", "", "p * training", "p"),
    (11, "decayed-bias", "decay", " * (p.value.ndim > 1)", ""),
]
CASES = [
    pytest.param(style, *case, id=f"{style or 'ours'}-{case[0]}-{case[1]}")
    for style, cases in {None: IN_OURS, "closures": IN_CLOSURES, "classes": IN_CLASSES}.items()
    for case in cases
]


@pytest.mark.parametrize(("style", "step", "slip", "marked", "old", "new"), CASES)
def test_a_slip_is_named_at_its_step(engine, first_failure, style, step, slip, marked, old, new):
    steps = range(max(1, step - 1), step + 1)
    failed, found = first_failure(engine(old, new, style=style), steps)
    assert failed == step
    assert found["slip"] == slip, found
    (line,) = [line for line in found["excerpt"].splitlines() if line.startswith(">")]
    assert marked in line


def test_every_slip_is_tried_and_documented():
    assert {case[1] for case in IN_OURS} == set(SLIPS)
    page = (Path(__file__).parents[2] / "docs" / "workshop.md").read_text("utf-8")
    assert [slip for slip in SLIPS if f"`{slip}`" not in page] == []


def test_the_input_is_the_smallest_and_the_lost_edge_is_marked(engine, first_failure):
    _, found = first_failure(engine(SUM, "grads[operand] = contribution"), [4])
    assert found["input"] == "a = Tensor(2.0)\ny = a * a\ny.backward()"
    assert (found["expected"], found["got"]) == ("4", "2")
    assert found["dot"].count("->") == 2
    assert found["dot"].count("wrong gradient") == 1


def test_the_wrong_edge_is_the_one_nearest_the_output(engine, first_failure):
    edits = "for node in reversed(ancestors(output)):", OWN_ORDER, "grads.pop(node)", "grads[node]"
    _, found = first_failure(engine(*edits), [4])
    assert found["slip"] == "too-early"
    assert found["edge"].startswith("from k = h * a back to its left operand h.")


@pytest.mark.parametrize("style", [None, "closures", "classes"])
def test_a_right_solution_passes_in_any_style(engine, first_failure, style):
    assert first_failure(engine(style=style)) == (None, None)
