"""Timing that is fair on a noisy machine: contenders take turns, and each gets its median."""

import os
import platform
import statistics
import time
from importlib.metadata import version
from pathlib import Path

SETTLE = 0.1  # seconds for the last contender's threads to stop spinning


def seconds_a_call(function, duration):
    time.sleep(SETTLE)
    function()
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < duration or calls == 0:
        function()
        calls += 1
    return elapsed / calls


def race(contenders, rounds, duration=0.15):
    """Median seconds a call for each named function, over alternating rounds."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, function in contenders.items():
            times[name].append(seconds_a_call(function, duration))
    return {name: statistics.median(each) for name, each in times.items()}


def show(seconds):
    if seconds is None:
        return "–"
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale or unit == "µs":
            return f"{seconds / scale:.3g} {unit}"


def factor(ratio):
    return f"{ratio:.2f}x"


def print_table(title, header, rows):
    """In Markdown, a row at a time as the rows are measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text("utf-8").splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    packages = ("numpy", "torch", "jax", "numba", "autograd", "scikit-learn")
    return (
        f"{(names or [platform.processor()])[0]}, {os.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}, " + ", ".join(f"{p} {version(p)}" for p in packages)
    )
