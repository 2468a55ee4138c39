"""Random programs of operations, views, casts and in-place edits, with PyTorch as the judge.

A program runs three times: here, in PyTorch, and in a PyTorch that copies whatever it saves for
backward. The last is the oracle, because no edit can spoil its gradients. Plain PyTorch only
tells whether a refusal of ours was needless.

For a long run that prints the tally: `python tests/parity/random_programs.py 20000`.
"""

import contextlib
import re
import sys
import warnings
from collections import Counter

import numpy as np
import torch
from hypothesis import HealthCheck, given, settings, strategies as st

import tinygrad_mlp

START = {  # name: shape, dtype, requires grad
    "a": ((3, 3), "float64", True),
    "b": ((3,), "float64", True),
    "c": ((3, 3), "float32", True),
    "d": ((2, 3, 3), "float64", True),
    "e": ((), "float64", True),
    "f": ((3, 3), "float64", False),
    "g": ((3, 1), "float32", False),
}
OPERATIONS = """
X + Y; X - Y; X * Y; X / (Y * Y + 1); X @ Y; -X; X * 1.5; X + 1; 2 - X; X**2; X.clone(); X.tanh()
X.sigmoid(); X.sin(); X.tanh().exp(); (X * X + 1).log(); (X * X + 1).sqrt(); (X - 0.3).relu()
(X - 0.3).abs(); X.clamp(-0.7, 0.8); T.maximum(X, Y + 0.37); T.where(X > 0.3, X, Y); F.gelu(X)
F.elu(X - 0.3); F.softplus(X); F.linear(X, Y); F.mse_loss(X, X.flip(D) * 0.5)
F.layer_norm(X, (3,), eps=0.1); F.cross_entropy(X, index); X.sum(); X.sum(D)
X.mean(D, keepdim=True); X.max(D).values; X.amin(D); X.var(D, unbiased=False); (X + 0.3).norm()
X.softmax(D); X.log_softmax(D); X.logsumexp(D); X.cumsum(D); T.cat([X, Y], D); T.stack([X, Y], D)
X.repeat(2, 1, 1); X.flip(D); X[index]; X[..., index]; X[0, ..., index]; X[X > 0.3]
X.masked_fill(Y > 0.3, 2); X.float(); X.double(); (X + 0.37).long(); X > 0.3
"""
VIEWS = """
X[N]; X[1:]; X[..., N]; X[..., ::2]; X[None]; X[:, N]; X.t(); X.transpose(0, -1); X.view(-1)
X.reshape(-1); X.reshape(3, -1); X.flatten(); X.unsqueeze(D); X.squeeze(); X.expand(3, 3)
X.contiguous(); X.split(2, D)[0]; X.unbind(D)[0]; X.detach(); X.data
"""
EDITS = """
X += Z; X -= Z; X *= Z; X *= 1.5; X += 1; X /= Z * Z + 1; X.relu_(); X.tanh_(); X.clamp_(-0.7, 0.8)
X.zero_(); X.copy_(Z); X.masked_fill_(Z > 0.3, 2); X[N] = 2; X[N] = Z; X[..., N] *= 1.5; X[N] += Z
X[1:] -= 1; X[X > 0.3] = 0; X[index[:2]] = Z; X[index[:2]] *= 1.5; X.data += 1; X.detach().mul_(1.5)
"""
GRADIENTS = """
T.autograd.grad(score(X), Y, create_graph=True)[0]
T.autograd.grad(score(X), a, create_graph=True)[0]
T.autograd.grad(score(X), a, retain_graph=True)[0]
"""
PRELUDE = ["h = a * 1.5", "i = b + a", "j = c.tanh()", "k = d + e"]


def _choice(text):
    return st.sampled_from(text.strip().replace("\n", "; ").split("; "))


_KINDS = [_choice(text).map("new = {}".format) for text in (OPERATIONS, VIEWS, GRADIENTS)]
_KINDS.append(_choice(EDITS))
_TEMPLATE = st.sampled_from([0] * 7 + [1] * 5 + [2] * 2 + [3] * 6).flatmap(_KINDS.__getitem__)
_STEP = st.tuples(_TEMPLATE, st.integers(0, 2**16))  # the number picks operands, N, D and no_grad
programs = st.lists(_STEP, min_size=3, max_size=12)


class Run:
    """One library's state, as the program goes."""

    def __init__(self, T, oracle=False):
        self.oracle, rng = oracle, np.random.default_rng(0)
        self.names = {
            name: T.tensor(np.asarray(rng.standard_normal(shape), dtype), requires_grad=grad)
            for name, (shape, dtype, grad) in START.items()
        }

        def score(x):
            weights = np.cos(np.arange(x.numel()) + 0.5).reshape(tuple(x.shape))
            return (x * T.tensor(weights)).sum()

        # In PyTorch, an edit whose source overlaps its target has no defined result.
        source = (lambda x: x.clone()) if oracle else (lambda x: x)
        self.names.update(T=T, F=T.nn.functional, score=score, source=source)
        self.names["index"] = T.tensor([2, 0, 2])

    def error_in(self, line):
        copying = torch.autograd.graph.saved_tensors_hooks(
            lambda x: x.detach().clone(), lambda x: x
        )
        try:
            with copying if self.oracle else contextlib.nullcontext():
                exec(line, self.names)
        except (RuntimeError, IndexError, TypeError, ValueError) as error:
            return error
        return None


def _spell(template, seed, live):
    rng = np.random.default_rng(seed)
    x, y = [live[-1 - int(len(live) * u**2)] for u in rng.random(2)]  # mostly recent tensors
    words = {"X": x, "Y": y, "Z": f"source({y})", "new": f"t{len(live)}"}
    words.update(N=rng.integers(-1, 2), D=rng.integers(-1, 1))
    line = re.sub(r"\w+", lambda word: str(words.get(word[0], word[0])), template)
    return f"with T.no_grad(): {line}" if rng.random() < 0.12 else line


def _check(name, got, want, lines):
    """A missing gradient counts as zeros."""
    story = "\n".join([f"{name} differs after:", *lines])
    if got is not None and want is not None:
        assert (str(got.dtype), tuple(got.shape)) == (str(want.dtype), tuple(want.shape)), story
    got, want = [np.zeros(()) if x is None else x.numpy(force=True) for x in (got, want)]
    scale = 1 + np.abs(want.astype(float)).max(initial=0, where=np.isfinite(want))
    assert np.allclose(got, want, rtol=0, atol=1e-4 * scale, equal_nan=True), story


def judge(program):
    """Raise if we silently differ from the oracle. Otherwise say how the program ended."""
    with warnings.catch_warnings(action="ignore"):
        return _judge(program)


def _judge(program):
    ours, plain, oracle = Run(tinygrad_mlp), Run(torch), Run(torch, oracle=True)
    live, lines, plain_works = list(START), [], True

    def steps():
        yield from PRELUDE
        for template, seed in program:
            yield _spell(template, seed, live)
        picks = np.random.default_rng(program[0][1]).choice(live[len(START) :], 2)
        yield f"({' + '.join(f'score({name})' for name in [*picks, *live[-2:]])}).backward()"

    for line in steps():
        if oracle.error_in(line):
            continue  # a line that means nothing, such as one whose shapes do not fit
        lines.append(line)
        plain_works = plain_works and not plain.error_in(line)
        if error := ours.error_in(line):
            if not plain_works:
                return "both refuse", None
            if ".data" in "".join(lines) and "modified by an inplace" in str(error):
                return "we refuse an edit through .data", None
            if "no_grad" in "".join(lines[:-1]) and "does not require grad" in str(error):
                # PyTorch says that such a view requires grad, and then passes it none.
                return "we refuse backward from a view taken under no_grad", None
            return "only we refuse", "\n".join([*lines, repr(error)])
        live += re.findall(r"(?:^|: )(\w+) = ", line)

    for name in live:
        _check(name, ours.names[name], oracle.names[name], lines)
    for name in START:
        _check(f"{name}.grad", ours.names[name].grad, oracle.names[name].grad, lines)
    return "agree" if plain_works else "agree, though plain PyTorch refuses", None


def tally(count, show=lambda refusal: None):
    outcomes = Counter()

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(programs)
    def run(program):
        outcome, refusal = judge(program)
        outcomes[outcome] += 1
        if refusal:
            show(refusal)

    run()
    return outcomes


if __name__ == "__main__":
    print(tally(int(sys.argv[1]), lambda refusal: print(refusal, end="\n\n")))
