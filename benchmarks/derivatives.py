"""Higher derivatives and transforms, beside JAX and PyTorch.

python benchmarks/derivatives.py [--only physics|first-call|transforms|ensemble] [--rounds 7]
"""

import argparse
import copy
import math
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from timing import machine, print_table, race, show

# Each takes d(y, i), the derivative of y by coordinate i; the solution u; and the coordinates.
EQUATIONS = {
    "Burgers": (2, lambda d, u, x: d(u, 1) + u * d(u, 0) - 0.01 * d(d(u, 0), 0)),
    "Poisson": (2, lambda d, u, x: d(d(u, 0), 0) + d(d(u, 1), 1) + x[0] * x[1]),
    "oscillator": (1, lambda d, u, x: d(d(u, 0), 0) + 0.6 * d(u, 0) + 4 * u),
    "KdV": (2, lambda d, u, x: d(u, 1) + 6 * u * d(u, 0) + d(d(d(u, 0), 0), 0)),
}


class Problem(NamedTuple):
    equation: str
    points: int
    layers: int
    width: int

    def __str__(self):
        return f"{self.equation}, {self.points:,} points, {self.layers} × {self.width}"

    def data(self):
        rng, inputs = np.random.default_rng(0), EQUATIONS[self.equation][0]
        sizes = [inputs, *[self.width] * self.layers, 1]
        layers = [
            [
                (rng.uniform(-1, 1, shape) * (3 / n) ** 0.5).astype(np.float32)
                for shape in ((m, n), m)
            ]
            for n, m in pairwise(sizes)
        ]
        return rng.uniform(-1, 1, (inputs, self.points, 1)).astype(np.float32), layers


PROBLEMS = [
    Problem("Burgers", 64, 3, 32),
    Problem("oscillator", 100, 2, 32),
    Problem("Poisson", 400, 3, 24),
    Problem("KdV", 256, 3, 16),
    Problem("Burgers", 1000, 4, 20),
    Problem("Poisson", 1000, 3, 32),
    Problem("Burgers", 2000, 4, 64),
    Problem("Poisson", 4000, 3, 64),
]


def mlp(torch, layers, activation="Tanh"):
    parts = []
    for weight, bias in layers:
        parts += [torch.nn.Linear(*weight.shape[::-1]), getattr(torch.nn, activation)()]
        parts[-2].load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return torch.nn.Sequential(*parts[:-1])


def physics_step(torch, problem, compiled=False):
    """The same program for PyTorch and for tinygrad_mlp. Each derivative is taken once."""
    points, layers = problem.data()
    model, x = mlp(torch, layers), [torch.tensor(column, requires_grad=True) for column in points]
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)

    def loss_fn():
        known = {}

        def d(y, i):
            if (y, i) not in known:
                known[y, i] = torch.autograd.grad(y, x[i], torch.ones_like(y), create_graph=True)[0]
            return known[y, i]

        return EQUATIONS[problem.equation][1](d, model(torch.cat(x, 1)), x).pow(2).mean()

    def step():
        optimizer.zero_grad()
        loss = loss_fn()
        loss.backward()
        optimizer.step()
        return loss

    return torch.compile_step(loss_fn, optimizer, backend="numba") if compiled else step


def jax_step(problem, mode):
    """Derivatives by the coordinates in "reverse" or in "forward" mode. The faster one counts."""
    import jax
    import jax.numpy as jnp

    points, layers = problem.data()

    class Field:
        """A function of the coordinates, which equations can do arithmetic with."""

        def __init__(self, f):
            self.f = f

        def combine(self, other, operation):
            return Field(
                lambda *x: operation(self.f(*x), other.f(*x) if type(other) is Field else other)
            )

        def __add__(self, other):
            return self.combine(other, jnp.add)

        def __sub__(self, other):
            return self.combine(other, jnp.subtract)

        def __mul__(self, other):
            return self.combine(other, jnp.multiply)

        __rmul__ = __mul__

    def d(y, i):
        if mode == "reverse":
            return Field(jax.grad(lambda *x: y.f(*x).sum(), i))

        def pushed(*x):
            along = lambda moved: y.f(*x[:i], moved, *x[i + 1 :])  # noqa: E731
            return jax.jvp(along, (x[i],), (jnp.ones_like(x[i]),))[1]

        return Field(pushed)

    def loss(params, x):
        def u(*x):
            h = jnp.concatenate(x, 1)
            for weight, bias in params[:-1]:
                h = jnp.tanh(h @ weight + bias)
            return h @ params[-1][0] + params[-1][1]

        coordinates = [Field(lambda *x, i=i: x[i]) for i in range(len(x))]
        return (EQUATIONS[problem.equation][1](d, Field(u), coordinates).f(*x) ** 2).mean()

    def pure(params, m, v, t, x):
        value, g = jax.value_and_grad(loss)(params, x)
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)

        def moved(p, m, v):
            return p - 1e-3 / (1 - 0.9**t) * m / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8)

        return value, jax.tree.map(moved, params, m, v), m, v, t + 1

    params, x = [(jnp.array(w.T), jnp.array(b)) for w, b in layers], [*map(jnp.array, points)]
    state = [params, *[jax.tree.map(jnp.zeros_like, params) for _ in "mv"], jnp.array(1)]
    jitted = jax.jit(pure, donate_argnums=(0, 1, 2, 3))

    def step():
        value, *state[:] = jitted(*state, x)
        return value.block_until_ready()

    return step


def physics_rows(problems, rounds):
    import torch

    import tinygrad_mlp

    for problem in problems:
        steps = {
            "eager": physics_step(tinygrad_mlp, problem),
            "compiled": physics_step(tinygrad_mlp, problem, compiled=True),
            "PyTorch": physics_step(torch, problem),
            "reverse": jax_step(problem, "reverse"),
            "forward": jax_step(problem, "forward"),
        }
        losses = [[step().item() for _ in range(3)] for step in steps.values()]
        np.testing.assert_allclose(losses, [losses[2]] * len(steps), 2e-3, err_msg=str(problem))
        assert steps["compiled"].ran_as == "numba"
        t = race(steps, rounds)
        ratios = [
            t["PyTorch"] / t["eager"],
            *[t[m] / t["compiled"] for m in ("reverse", "forward")],
        ]
        yield [str(problem), *map(show, t.values()), *[f"{ratio:.2f}x" for ratio in ratios]]


def first_call_rows(problems):
    for problem in problems:
        command = [sys.executable, __file__, "--time-first-call", str(PROBLEMS.index(problem))]
        with tempfile.TemporaryDirectory() as cache:
            environment = {**os.environ, "TINYGRAD_MLP_CACHE": cache}
            times = [float(subprocess.check_output(command, env=environment)) for _ in range(2)]
        yield [str(problem), *map(show, times)]


def time_first_call(problem):
    import tinygrad_mlp

    start = time.perf_counter()  # importing Numba counts
    physics_step(tinygrad_mlp, problem, compiled=True)()
    print(time.perf_counter() - start)


def model_of(torch, sizes, activation="Tanh"):
    rng = np.random.default_rng(0)
    shapes = [((m, n), (m,)) for n, m in pairwise(sizes)]
    layers = [
        [rng.normal(0, 1 / math.sqrt(s[0][1]), x).astype(np.float32) for x in s] for s in shapes
    ]
    return mlp(torch, layers, activation)


def per_sample(torch, sizes, batch):
    model, func = model_of(torch, sizes, "ReLU"), torch.func
    params = {name: p.detach() for name, p in model.named_parameters()}
    x, y = torch.randn(batch, sizes[0]), torch.randint(sizes[-1], (batch,))

    def loss(params, x, y):
        logits = func.functional_call(model, params, (x.unsqueeze(0),))
        return torch.nn.functional.cross_entropy(logits, y.unsqueeze(0))

    each = func.vmap(func.grad(loss), (None, 0, 0))
    return lambda: each(params, x, y)["0.weight"]


def of_input(transform, torch, sizes, batch):
    model, x = model_of(torch, sizes).requires_grad_(False), torch.randn(batch or 1, sizes[0])
    derivative = getattr(torch.func, transform)(model)
    return (lambda: torch.vmap(derivative)(x)) if batch else lambda: derivative(x[0])


TRANSFORMS = [
    ("Per-sample gradients", (10, 32, 3), 32),
    ("Per-sample gradients", (64, 128, 128, 10), 128),
    ("Per-sample gradients", (784, 100, 10), 64),
    ("jacfwd", (4, 32, 32, 8), 0),
    ("jacfwd", (100, 256, 256, 100), 0),
    ("jacfwd", (3, 64, 64, 3), 256),
    ("jacrev", (100, 256, 256, 100), 0),
    ("hessian", (4, 32, 32, 1), 0),
    ("hessian", (100, 256, 256, 1), 0),
    ("hessian", (3, 64, 64, 1), 256),
]


def transform_rows(rounds):
    import torch

    import tinygrad_mlp

    for name, sizes, batch in TRANSFORMS:
        calls = {}
        for library in (tinygrad_mlp, torch):
            library.manual_seed(0)
            make = per_sample if name[0] == "P" else lambda *a, name=name: of_input(name, *a)
            calls[library] = make(library, sizes, batch)
        np.testing.assert_allclose(*[call().numpy() for call in calls.values()], 1e-3, 1e-4)
        ours, theirs = race(calls, rounds).values()
        case = f"{name}, {'-'.join(map(str, sizes))}" + f", {batch} samples" * bool(batch)
        yield [case, show(ours), show(theirs), f"{theirs / ours:.2f}x"]


def ensemble_rows(rounds):
    import tinygrad_mlp as torch

    for sizes, batch, kind in (((2, 16, 16, 3), 32, "SGD"), ((4, 8, 2), 16, "Adam")):
        models = [model_of(torch, sizes, "ReLU") for _ in range(32)]
        x, y = torch.randn(batch, sizes[0]), torch.randint(sizes[-1], (batch,))
        params = torch.func.stack_module_state(models)[0]
        steps = _ensemble_steps(torch, getattr(torch.optim, kind), models, params, x, y)
        together, apart = race(steps, rounds).values()
        case = f"32 nets of {'-'.join(map(str, sizes))}, batch {batch}, {kind}"
        yield [case, show(together), show(apart), f"{apart / together:.2f}x"]


def _ensemble_steps(torch, kind, models, params, x, y):
    base, cross_entropy = copy.deepcopy(models[0]), torch.nn.functional.cross_entropy
    losses = torch.vmap(lambda p: cross_entropy(torch.func.functional_call(base, p, (x,)), y))
    shared, own = kind(params.values(), 0.01), [kind(m.parameters(), 0.01) for m in models]

    def step(optimizer, loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    def apart():
        for model, optimizer in zip(models, own, strict=True):
            step(optimizer, cross_entropy(model(x), y))

    return {"together": lambda: step(shared, losses(params).sum()), "apart": apart}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["physics", "first-call", "transforms", "ensemble"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--problems", type=int, nargs="+", default=range(len(PROBLEMS)))
    parser.add_argument("--time-first-call", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.time_first_call is not None:
        return time_first_call(PROBLEMS[args.time_first_call])
    print(machine())
    problems = [PROBLEMS[i] for i in args.problems]
    header = ["Step", "eager", "compiled", "PyTorch", "JAX, reverse", "JAX, forward"]
    header += ["Eager over PyTorch", "Compiled over JAX, reverse", "Over JAX, forward"]
    tables = {
        "physics": (header, physics_rows(problems, args.rounds)),
        "first-call": (["Step", "First call", "In a later process"], first_call_rows(problems)),
        "transforms": (["Case", "Ours", "torch.func", "Speed"], transform_rows(args.rounds)),
        "ensemble": (["Case", "Through vmap", "One by one", "Speed"], ensemble_rows(args.rounds)),
    }
    for title in [args.only] if args.only else tables:
        print_table(title, *tables[title])


if __name__ == "__main__":
    main()
