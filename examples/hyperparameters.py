"""Accuracy on MNIST against the amount of data, learning rate, width, depth and batch size.

One setting changes at a time, under both SGD and Adam. Scores are on validation data.
"""

from statistics import fmean

from common import OUT, hold_out, images, panels, run, save_figure

from tinygrad_mlp import models, optim, training, viz

USUAL_LR = {"sgd": 0.1, "adam": 0.001}
SETTINGS = {
    "fraction": [0.005, 0.02, 0.2, 1.0],
    "lr": [0.0001, 0.001, 0.01, 0.1, 0.3, 1.0],
    "width": [4, 16, 64, 256],
    "depth": [0, 1, 2, 4, 8],
    "batch_size": [16, 64, 256, 1024],
}


def main(data_dir=None, out=OUT, epochs=5, seeds=3, jobs=1):
    (x, y), held_out = hold_out(*images(data_dir))

    def trial(optimizer, fraction=0.2, lr=None, width=64, depth=1, batch_size=64):
        model = models.MLP([784, *[width] * depth, 10])
        rule = training.make_optimizer(model, optimizer, lr=lr or USUAL_LR[optimizer])
        # The rate falls toward 0, or the score would mostly show the luck of the last few batches.
        scheduler = optim.lr_scheduler.CosineAnnealingLR(rule, epochs)
        n = round(fraction * len(x))
        options = {"epochs": epochs, "batch_size": batch_size, "progress": False}
        training.fit(model, x[:n], y[:n], scheduler=scheduler, **options)
        return {"accuracy": training.evaluate(model, *held_out).accuracy}

    *axes, spare = panels(3, rows=2, width=3.7, height=2.9)
    spare.remove()
    means = {}
    for (setting, values), ax in zip(SETTINGS.items(), axes, strict=True):
        rows = training.sweep(trial, {"optimizer": USUAL_LR, setting: values}, seeds, n_jobs=jobs)
        viz.sweep_curves(rows, setting, "accuracy", by="optimizer", ax=ax)
        print(f"{setting:10}", *(f"{value:>7}" for value in values))
        for optimizer in USUAL_LR:
            own = [row for row in rows if row["optimizer"] == optimizer]
            curve = {v: fmean(row["accuracy"] for row in own if row[setting] == v) for v in values}
            print(f"  {optimizer:8}", *(f"{score:7.1%}" for score in curve.values()))
            means[setting, optimizer] = curve
    axes[0].set_xlabel(f"fraction of {len(x):,} images")
    save_figure(out, "hyperparameters")
    return means


if __name__ == "__main__":
    run(main)
