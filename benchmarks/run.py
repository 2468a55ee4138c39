"""Time tinygrad_mlp beside its peers, and print the tables of docs/performance.md."""

import argparse
import gc
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import contenders
import features
import torch
from timing import factor, machine, print_table, race, seconds_a_call, show
from workloads import FIXED, Workload, random_workloads

import tinygrad_mlp

LIBRARIES = {"ours": tinygrad_mlp, "PyTorch": torch}
HERE = Path(__file__).parent


def python(code, **environment):
    """What a fresh process prints last."""
    command, environment = [sys.executable, "-c", code], {**os.environ, **environment}
    done = subprocess.run(command, cwd=HERE, env=environment, capture_output=True, check=True)
    return done.stdout.split()[-1:] and float(done.stdout.split()[-1])


def time_steps(workload, rounds):
    contenders.check_same_losses(workload)
    makers = {**contenders.TRAINERS, "products": contenders.matrix_products}
    steps = {name: step for name, make in makers.items() if (step := make(workload))}
    times = race(steps, rounds, 0.5 if workload.name == "wide" else 0.15)
    return {name: seconds / getattr(steps[name], "steps", 1) for name, seconds in times.items()}


def first_calls(workload):
    """Seconds for compile_step and its first call: with an empty cache, then in a later process."""
    code = (
        "import time, tinygrad_mlp, contenders; from workloads import Workload\n"
        f"start = time.perf_counter(); contenders.compiled({workload!r})()\n"
        "print(time.perf_counter() - start)"
    )
    with tempfile.TemporaryDirectory() as cache:
        return [python(code, TINYGRAD_MLP_CACHE=cache) for _ in range(2)]


def eager_row(workload, t):
    speed, overhead = t["PyTorch"] / t["eager"], t["eager"] / t["products"]
    share = t["products"] / t["PyTorch"]
    fused = f"{t['PyTorch fused'] / t['eager']:.2f}x" if "PyTorch fused" in t else "–"
    return workload.name, factor(speed), fused, f"{overhead:.2f}x", f"{share:.0%}"


def compiled_row(workload, t):
    speed, overhead = t["JAX jit"] / t["compiled"], t["compiled"] / t["products"]
    cold, warm = first_calls(workload)
    saved = t["eager"] - t["compiled"]
    return (
        workload.name,
        factor(speed),
        factor(overhead),
        f"{t['eager'] / t['compiled']:.2f}x",
        show(cold),
        show(warm),
        " / ".join(f"{float(f'{s / saved:.2g}'):,.0f}" for s in (cold, warm))
        if saved > 0
        else "never",
    )


def steps(options):
    workloads = FIXED if options.random is None else random_workloads(options.random)
    results = {workload: time_steps(workload, options.rounds) for workload in workloads}
    names = [*contenders.TRAINERS, "products"]
    rows = [(str(w), *[show(t.get(name)) for name in names]) for w, t in results.items()]
    print_table("A training step", ["Workload", *names], rows)
    header = ["Speed over PyTorch", "Over PyTorch fused", "Time over products"]
    header += ["Products' share of PyTorch's step"]
    print_table("Eager", ["Workload", *header], (eager_row(*each) for each in results.items()))
    header = ["Speed over JAX jit", "Time over products", "Speed over eager", "First call"]
    header += ["In a later process", "Pays after (steps)"]
    print_table(
        "Compiled", ["Workload", *header], (compiled_row(*each) for each in results.items())
    )
    if options.chart:
        from chart import draw

        draw(results, options.chart)


def versus(name, functions, *timing):
    t = race(functions, *timing)
    speed = t["PyTorch"] / t["ours"]
    return name, show(t["ours"]), show(t["PyTorch"]), factor(speed)


def interface_rows(options):
    same = partial(features.same_results, libraries=LIBRARIES)
    yield versus(
        "One row through the lab net, under no_grad", same(features.one_row), options.rounds
    )
    # Our graph is Python objects, so it sets off the garbage collector, which then also scans
    # whatever else the process holds: here, half a million objects of the peers.
    chain, name = same(features.scalar_chain), "1,000 scalar operations and backward"
    gc.freeze()
    yield versus(name, chain, options.rounds, 1)
    gc.unfreeze()
    gc.collect()
    yield versus("The same, with the peers' objects to collect", chain, options.rounds, 1)
    if options.data_dir is None:
        return
    t = tinygrad_mlp.transforms
    transform = t.Compose([t.ToTensor(), t.Normalize((0.1307,), (0.3081,))])
    mnist = tinygrad_mlp.datasets.MNIST(options.data_dir, transform=transform)
    arrays = ((mnist.data / 255 - 0.1307) / 0.3081).numpy(), mnist.targets.numpy()
    for batch in (64, 256):

        def over_tensors(torch, batch=batch):
            dataset = torch.utils.data.TensorDataset(*map(torch.from_numpy, arrays))
            return features.epoch(torch, dataset, batch)

        epochs = same(over_tensors)
        yield versus(f"MNIST epoch, batch {batch}, TensorDataset", epochs, options.rounds)
        epochs["ours"] = features.epoch(tinygrad_mlp, mnist, batch)
        yield versus(f"MNIST epoch, batch {batch}, `datasets.MNIST`", epochs, options.rounds)


def interfaces(options):
    print_table("Other uses", ["Case", "Ours", "PyTorch", "Speed"], interface_rows(options))


def feature_row(name, case, rounds):
    row = [name]
    for shape in features.SIZES.values():
        t = race(features.same_results(case, LIBRARIES, *shape), rounds, 0.1)
        speed = t["PyTorch"] / t["ours"]
        row += [show(t["ours"]), factor(speed)]
    return row


def parts(options):
    header = [
        f"{r} × {w}: {what}" for r, w in features.SIZES.values() for what in ("ours", "speed")
    ]
    rows = (feature_row(*each, options.rounds) for each in features.FEATURES.items())
    print_table("Layers, losses and files, over PyTorch", ["Case", *header], rows)


def growth_rows(options):
    def ratio(name, small, large):
        t = race({"small": small, "large": large}, options.rounds)
        return name, factor(t["large"] / t["small"])

    base = Workload("", (64, 128, 128, 10), "ReLU", 256, "Adam")
    three = base._replace(sizes=(128,) * 4)
    deep = three._replace(sizes=(128,) * 31)
    yield ratio("10x the batch", contenders.ours(base), contenders.ours(base._replace(batch=2560)))
    yield ratio("10x the depth", contenders.ours(three), contenders.ours(deep))
    ours = tinygrad_mlp
    sets = [
        ours.utils.data.TensorDataset(ours.rand(n, 784), ours.randint(10, (n,)))
        for n in (6000, 60000)
    ]
    yield ratio("10x the data", *[features.epoch(ours, dataset, 64) for dataset in sets])

    # The worst case: one batch is learnt by heart, so gradients vanish and Adam's averages fade.
    old, times = contenders.ours(base), []
    for _ in range(49 * 235):
        old()
    for _ in range(options.rounds):
        pair = contenders.ours(base), old
        first, last = [seconds_a_call(lambda s=s: [s() for _ in range(117)], 0) for s in pair]
        times.append(last / first)
    late = statistics.median(times)
    yield "Epoch 50 over epoch 1 (235 Adam steps each)", factor(late)

    # Both from bytecode, as pip installs them. A checkout may have none yet.
    imports = ("numpy", "tinygrad_mlp")
    t = race(
        {n: partial(python, f"import {n}", PYTHONDONTWRITEBYTECODE="") for n in imports}, 15, 0
    )
    slower = t["tinygrad_mlp"] / t["numpy"]
    yield "`import tinygrad_mlp` over `import numpy`", factor(slower)
    if options.data_dir is not None:
        yield from command_rows(options.data_dir)


def command_rows(data_dir):
    import psutil

    with tempfile.TemporaryDirectory() as folder:
        command = ["train", "--data", "mnist", "--data-dir", data_dir, "--out", Path(folder, "run")]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, "-m", "tinygrad_mlp", *command], **quiet)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss / 1e6)
            time.sleep(0.01)
        assert process.returncode == 0
    yield "The MNIST command: time", show(time.perf_counter() - start)
    yield "The MNIST command: peak memory", f"{peak:.0f} MB"


def growth(options):
    print_table("Growth, start-up and memory", ["Case", "Measured"], growth_rows(options))


def main():
    sections = {section.__name__: section for section in (steps, interfaces, parts, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--data-dir", type=lambda p: Path(p).resolve(), help="MNIST, for its rows")
    parser.add_argument("--chart", help="also draw the steps into this image file")
    parser.add_argument(
        "--random",
        nargs="?",
        type=int,
        const=random.randrange(10**6),
        metavar="SEED",
        help="draw fresh shapes, activations and optimizers for the steps",
    )
    options = parser.parse_args()
    sys.stdout.reconfigure(encoding="utf-8")
    print(machine() + ("" if options.random is None else f"; --random {options.random}"))
    for name in options.only:
        sections[name](options)


if __name__ == "__main__":
    main()
