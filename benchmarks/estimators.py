"""Our estimators beside scikit-learn's: scores under defaults, and time for the same work.

python benchmarks/estimators.py
"""

import argparse
import math
import statistics
import time
import warnings

from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from tinygrad_mlp import estimators

BUNDLED = {
    "MLPClassifier": ("iris", "wine", "breast_cancer", "digits"),
    "MLPRegressor": ("diabetes", "linnerud"),
}


def compare_scores(seeds):
    print("| Data | Score | scikit-learn | tinygrad_mlp |\n| --- | --- | --- | --- |")
    for kind, names in BUNDLED.items():
        folds, score = (KFold, "R2") if kind == "MLPRegressor" else (StratifiedKFold, "accuracy")
        for name in names:
            data = getattr(datasets, f"load_{name}")(return_X_y=True)
            theirs, ours = (
                statistics.mean(
                    cross_val_score(
                        getattr(library, kind)(random_state=seed),
                        *data,
                        cv=folds(5, shuffle=True, random_state=seed),
                    ).mean()
                    for seed in range(seeds)
                )
                for library in (neural_network, estimators)
            )
            print(f"| {name} | {score} | {theirs:.3f} | {ours:.3f} |", flush=True)


def workloads():
    """The estimator, its data, the hidden layers, the batch size and the epochs."""
    digits, labels = datasets.load_digits(return_X_y=True)
    wide = datasets.make_classification(10_000, 784, n_informative=50, n_classes=10, random_state=0)
    table = datasets.make_friedman1(10_000, 20, random_state=0)
    yield "MLPClassifier", datasets.load_iris(return_X_y=True), (100,), 150, 200
    yield "MLPClassifier", (digits / 16, labels), (100,), 200, 50
    yield "MLPClassifier", (digits / 16, labels), (64, 64), 32, 50
    yield "MLPClassifier", wide, (256, 128), 200, 10
    yield "MLPRegressor", table, (100,), 200, 50


def compare_times(rounds):
    print("| Estimator | Data | Hidden | Batch | Epochs ", end="")
    print("| scikit-learn, s | Ours, s | Ratio | Compiled, s | Ratio |")
    print("| --- " * 10 + "|")
    for kind, (x, y), hidden, batch, epochs in workloads():
        same = {"batch_size": batch, "max_iter": epochs, "n_iter_no_change": math.inf}
        same |= {"alpha": 1e-4, "learning_rate_init": 1e-3, "random_state": 0}
        models = [
            getattr(neural_network, kind)(hidden_layer_sizes=hidden, **same),
            getattr(estimators, kind)(hidden_layer_sizes=hidden, **same),
            getattr(estimators, kind)(hidden_layer_sizes=hidden, **same, compile=True),
        ]
        times = [[], [], []]
        for _ in range(1 + rounds):  # the first round warms up and compiles
            for model, taken in zip(models, times, strict=True):
                start = time.perf_counter()
                model.fit(x, y)
                taken.append(time.perf_counter() - start)
                assert model.n_iter_ == epochs
        theirs, *ours = (statistics.median(taken[1:]) for taken in times)
        cells = [kind, f"{x.shape[0]} x {x.shape[1]}", hidden, batch, epochs, f"{theirs:.3f}"]
        cells += [f"{seconds:.3f} | {theirs / seconds:.1f}x" for seconds in ours]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("scores", "times"))
    parser.add_argument("--rounds", type=int, default=3, help="timed rounds, and seeds for scores")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    if options.only != "scores":
        compare_times(options.rounds)
        print()
    if options.only != "times":
        compare_scores(options.rounds)
