"""Time every public tensor function and method beside PyTorch, and list the slowest.

Each is called on a small and a large matrix in three ways: on tensors that need no gradient, on
tensors that do, and with backward as well. A public name without a case is an error.
"""

import argparse
import re
import statistics
import sys
import time
import timeit
import warnings
from typing import NamedTuple

import numpy as np
from call_cases import WITHOUT_BACKWARD, cases, operands
from timing import machine, print_table, show

import tinygrad_mlp

SIZES = {"small": (32, 16), "large": (512, 256)}
WAYS = ("no gradient", "recorded", "with backward")


class Result(NamedTuple):
    call: str
    way: str
    ours: float
    theirs: float

    @property
    def speed(self):
        return self.theirs / self.ours


def tensors_in(result):
    parts = result if isinstance(result, tuple | list) else [result]
    return [part for part in parts if hasattr(part, "requires_grad")]


def prepare(torch, call, way, shape):
    """A timer for the call, and its results; or None, if this way means nothing for it."""
    names = operands(torch, *shape, requires_grad=way != "no gradient")
    if not call.startswith("w"):
        code = f"w = {call}"
    else:
        code = call if way == "no gradient" else f"w = x.clone(); {call}"  # a leaf cannot be edited
    exec(code, after := {**names})
    results = tensors_in(after["w"])
    if way != "no gradient" and not (results and results[0].grad_fn):
        return None
    if way == "with backward":
        if re.search(WITHOUT_BACKWARD, call):
            return None
        seed = torch.ones_like(results[0])
        results[0].backward(seed)
        given = tensors_in([*names.values(), *names["many"]])
        names.update(seed=seed, leaves=[x for x in given if x.grad is not None])
        first = "w" if results[0] is after["w"] else "w[0]"
        code += f"\n{first}.backward(seed)\nfor leaf in leaves: leaf.grad = None"
    # As in a user's function, the operands are local variables and the garbage collector is on.
    setup = ["import gc; gc.enable()", *[f"{name} = names[{name!r}]" for name in names]]
    setup.append("w = w.clone()")  # each round edits fresh values
    return timeit.Timer(code, "\n".join(setup), globals={"names": names}), results


def measure(libraries, call, way, shape, options):
    timers, kinds = [], []
    for torch in libraries:
        if (prepared := prepare(torch, call, way, shape)) is None:
            return None
        timers.append(prepared[0])
        kinds.append([(tuple(x.shape), str(x.dtype)) for x in prepared[1]])
    assert kinds[0][:1] == kinds[1][:1], f"{call} gives {kinds[0]}, but in PyTorch {kinds[1]}."
    counts, times = [], ([], [])
    for timer in timers:
        timer.timer = time.thread_time if options.busy else time.perf_counter
        counts.append(max(1, int(options.milliseconds / 1000 / min(timer.repeat(2, 1)))))
    for _ in range(options.rounds):
        for timer, count, each in zip(timers, counts, times, strict=True):
            each.append(timer.timeit(count) / count)
    return Result(call, way, *map(statistics.median, times))


def summary(way, results):
    speeds = np.array([result.speed for result in results if result.way == way] or [np.nan])
    counts = len(speeds), (speeds < 1).sum(), (speeds < 0.5).sum()
    return way, f"{np.exp(np.log(speeds).mean()):.2f}x", *map(str, counts)


def main():
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--match", default="", help="only the calls that this pattern finds")
    parser.add_argument("--worst", type=int, default=10, help="how many calls to list")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--milliseconds", type=float, default=2, help="for a call in each round")
    parser.add_argument("--busy", action="store_true", help="count CPU time: for a busy machine")
    options = parser.parse_args()
    sys.stdout.reconfigure(encoding="utf-8")
    warnings.simplefilter("ignore")
    # Turns are short, so one library's idle threads would still be spinning in the other's turn.
    tinygrad_mlp.set_num_threads(1)
    torch.set_num_threads(1)
    calls = [call for call in cases(tinygrad_mlp, torch) if re.search(options.match, call)]
    print(machine())
    for size in options.sizes:
        results = [
            result
            for call in calls
            for way in options.ways
            if (result := measure((tinygrad_mlp, torch), call, way, SIZES[size], options))
        ]
        title = "{} × {}".format(*SIZES[size])
        header = ["Way", "Speed: geometric mean", "Calls", "Under 1x", "Under 0.5x"]
        print_table(title, header, [summary(way, results) for way in options.ways])
        worst = sorted(results, key=lambda result: result.speed)[: options.worst]
        rows = [
            (f"`{r.call}`", r.way, show(r.ours), show(r.theirs), f"{r.speed:.2f}x") for r in worst
        ]
        print_table(f"{title}: the slowest", ["Call", "Way", "Ours", "PyTorch", "Speed"], rows)


if __name__ == "__main__":
    main()
