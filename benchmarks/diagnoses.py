"""How often `training.diagnose` names a fault that was put in, and leaves a sound run alone.

python benchmarks/diagnoses.py [--seed 0] [--draws 24] [--mnist DIR] [--fashion-mnist DIR]

Each draw picks sound settings at random, and then spoils them in one way at a time. A fault counts
only if it costs 5 points of test accuracy. The option that the command suggests is then tried.
"""

import argparse
import random
from collections import Counter, defaultdict

from tinygrad_mlp.cli import train
from tinygrad_mlp.cli.options import IMAGES, LEARNING_RATES, parse
from tinygrad_mlp.cli.stopping import Stop


def trained(line):
    options = parse(["train", *line.split()])
    run = train.train_mlp(train.prepare(options), options, Stop())
    train.compare_and_diagnose(run, options, Stop())
    return run


def sound_settings(pick, data):
    optimizer = pick(list(LEARNING_RATES))
    line = f"--data {data} --optimizer {optimizer} --seed {pick(range(1, 1000))}"
    line += f" --activation {pick(['relu', 'leaky_relu', 'gelu', 'silu', 'elu', 'tanh'])}"
    line += f" --schedule {pick(['cosine', 'constant'])}"
    if data in IMAGES:
        line += f" --hidden {pick(['100', '96 48'])} --train-size 20000 --epochs 12"
    else:
        line += f" --hidden {pick(['48 48', '100 50', '40 40 40'])} --epochs {pick([50, 80])}"
    return line, LEARNING_RATES[optimizer][data in IMAGES]


def faults(pick, lr):
    """Each fault's options, and the finding that names it."""
    sigmoids = f"--activation sigmoid --optimizer sgd --hidden {'12 ' * pick([14, 24])} --epochs 12"
    return {
        "rate too high": (f"--lr {lr * pick([20, 50, 150]):g}", "learning rate too high"),
        "rate too low": (f"--lr {lr / pick([300, 3000]):g}", "learning rate too low"),
        "too few epochs": (f"--epochs {pick([1, 3, 4])}", "still improving"),
        "too narrow": (f"--hidden {pick(['1', '3', '2 2'])}", "underfitting"),
        "no activation": ("--activation identity", "underfitting"),
        "too much dropout": (f"--dropout {pick([0.8, 0.95])}", "underfitting"),
        "too much decay": (f"--optimizer adamw --weight-decay {pick([5, 30])}", "underfitting"),
        "too little data": (f"--train-size {pick([20, 60])} --epochs 250", "overfitting"),
        "deep sigmoids": (sigmoids, "vanishing gradients"),
        "deep, narrow ReLUs": (f"--activation relu --hidden {'2 ' * 12} --epochs 12", "dead units"),
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=24)
    for name in IMAGES:
        parser.add_argument(f"--{name}", dest=name, help="its folder; then no points are used")
    options = vars(parser.parse_args())
    sets = [name for name in IMAGES if options[name]] or ["spirals", "moons", "xor", "blobs"]
    pick, counts = random.Random(options["seed"]).choice, defaultdict(Counter)

    def count(fault, line, run, expected):
        names = [finding.name for finding, _ in run.findings]
        is_right = expected in names if expected else not names
        counts[fault].update(runs=1, right=is_right, flagged=bool(names))
        if not is_right:
            print(f"{fault}: {line}: {run.mlp.accuracy:.1%} {names}", flush=True)

    for draw in range(options["draws"]):
        data = sets[draw % len(sets)]
        sound, lr = sound_settings(pick, data)
        sound += f" --data-dir {options[data]}" if data in IMAGES else ""
        twin = trained(sound)
        if twin.mlp.accuracy > {"mnist": 0.95, "fashion-mnist": 0.85}.get(data, 0.97):
            count("none", sound, twin, None)
        for fault, (change, expected) in faults(pick, lr).items():
            try:
                run = trained(line := f"{sound} {change}")
            except FloatingPointError:
                continue  # it diverged, which the command reports as an error
            if run.mlp.accuracy < twin.mlp.accuracy - 0.05:
                count(fault, line, run, expected)
                counts[fault]["helped"] += helps(line, run)
    for fault, found in counts.items():
        print(f"{fault:20}", *(f"{name} {n:3} " for name, n in found.items()))


def helps(line, run):
    """Whether the first suggested option gains 2 points."""
    option = next((option for _, option in run.findings if option), None)
    try:
        return bool(option) and trained(f"{line} {option}").mlp.accuracy > run.mlp.accuracy + 0.02
    except FloatingPointError:
        return False


if __name__ == "__main__":
    main()
