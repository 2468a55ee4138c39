"""Underfitting and overfitting, as capacity against data, and the test set's misuse."""

from common import OUT, panels, run, save_figure

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, models, optim, training, viz

NOISE = 0.35  # so much that the two moons overlap, and no model can be right every time


def trained(x, y, width, steps):
    model = models.MLP([2, width, width, 2], init="pytorch", activation="leaky_relu")
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    batch_size = min(len(x), 200)
    epochs = max(steps * batch_size // len(x), 1)
    training.fit(
        model, x, y, epochs=epochs, batch_size=batch_size, optimizer=optimizer, progress=False
    )
    return model


def capacity_against_data(fresh, steps, seeds, axes):
    def trial(n, width, seed):
        x, y = datasets.moons(n, noise=NOISE, seed=seed)
        model = trained(x, y, width, steps)
        seen, unseen = training.evaluate(model, x, y), training.evaluate(model, *fresh)
        return {"training": seen.accuracy, "unseen": unseen.accuracy}

    sizes, widths, means = [50, 2000], [1, 4, 16, 64], {}
    for n, ax in zip(sizes, axes, strict=True):
        rows = training.sweep(trial, {"n": [n], "width": widths}, seeds)
        for kind in ("training", "unseen"):
            scores = torch.tensor([row[kind] for row in rows]).view(len(widths), seeds).mean(1)
            means[n, kind] = dict(zip(widths, scores.tolist(), strict=True))
            cells = [f" width {width}: {score:6.1%}" for width, score in means[n, kind].items()]
            print(f"{n:4} points, {kind:8}", *cells)
            ax.semilogx(widths, scores, "o-", label=f"{kind} points")
        ax.set(title=f"{n} training points", xlabel="width", ylabel="accuracy", ylim=(0.7, 1.01))
        ax.set_xticks(widths, widths)
        ax.minorticks_off()
        ax.legend()
    return means


def choosing_on_the_test_set(fresh, candidates, ax):
    """Pick the best of several models on 100 points, then see how it does on all the others."""
    x, y = fresh
    right = []
    for _ in range(candidates):
        model = trained(*datasets.moons(50, noise=NOISE), width=16, steps=150)
        right.append(training.predict(model, x).argmax(1) == y)
    by_test_set = torch.stack(right).float().view(candidates, -1, 100).mean(2)  # model, test set
    sets = by_test_set.shape[1]
    elsewhere = (by_test_set.sum(1, keepdim=True) - by_test_set) / (sets - 1)
    order = torch.stack([torch.randperm(candidates) for _ in range(sets)], 1)  # of trying them
    by_test_set, elsewhere = by_test_set.gather(0, order), elsewhere.gather(0, order)

    claimed, real = [], []
    for tried in range(1, candidates + 1):
        score, winner = by_test_set[:tried].max(0, keepdim=True)
        claimed.append(score.mean().item())
        real.append(elsewhere.gather(0, winner).mean().item())
    print(f"The best of {candidates} models scores {claimed[-1]:.1%} on the test set that chose it")
    print(f"and {real[-1]:.1%} on new data, as a mean over {sets} test sets of 100 points.")
    ax.plot(range(1, candidates + 1), claimed, label="on the test set that chose it")
    ax.plot(range(1, candidates + 1), real, label="on new data")
    ax.set(title="the winner's score", xlabel="models tried", ylabel="accuracy")
    ax.legend()
    return {"claimed": claimed[-1], "real": real[-1]}


def main(out=OUT, steps=1000, seeds=5, candidates=50):
    fresh = datasets.moons(10_000, noise=NOISE)
    axes = panels(3, rows=2, width=3.7, height=3.1)
    few = datasets.moons(50, noise=NOISE, seed=0)
    for width, ax in zip([1, 4, 64], axes[:3], strict=True):
        viz.decision_regions(trained(*few, width, steps), *few, ax=ax).set_title(f"width {width}")
    found = capacity_against_data(fresh, steps, seeds, axes[3:5])
    found |= choosing_on_the_test_set(fresh, candidates, axes[5])
    save_figure(out, "overfitting")
    return found


if __name__ == "__main__":
    run(main)
