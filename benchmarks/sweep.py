"""A sweep on two workers against the same sweep on one, each worker with one BLAS thread.

python benchmarks/sweep.py
"""

import argparse
import statistics
import time

from joblib.externals.loky import get_reusable_executor

from tinygrad_mlp import datasets, models, training

GRID = {"width": [64, 128], "lr": [0.001, 0.003, 0.01]}
SEEDS = 4


def trial(width, lr):
    model = models.MLP([2, width, width, 5])
    optimizer = training.make_optimizer(model, lr=lr)
    training.fit(model, *datasets.spirals(4000), optimizer=optimizer, epochs=40, progress=False)
    return training.evaluate(model, *datasets.spirals()).accuracy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    times, rows = {1: [], 2: []}, {}
    for _ in range(parser.parse_args().rounds):
        for workers, taken in times.items():
            start = time.perf_counter()
            rows[workers] = training.sweep(trial, GRID, SEEDS, n_jobs=workers, progress=False)
            taken.append(time.perf_counter() - start)
        get_reusable_executor().shutdown()  # so that every round pays for starting its workers
        assert rows[1] == rows[2]
    one, two = map(statistics.median, times.values())
    print(f"{len(rows[1])} trials with equal results: {one:.1f} s on one worker, ", end="")
    print(f"{two:.1f} s on two, their start included: {one / two:.2f}x")
