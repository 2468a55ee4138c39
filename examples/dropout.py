"""Dropout on Fashion-MNIST: a rate for each layer, the mean preserved, and off in eval mode."""

from common import OUT, hold_out, images, panels, run, save_figure

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, nn, training, viz


def network(first_rate, second_rate):
    return nn.Sequential(
        *(nn.Linear(784, 256), nn.ReLU(), nn.Dropout(first_rate)),
        *(nn.Linear(256, 256), nn.ReLU(), nn.Dropout(second_rate)),
        nn.Linear(256, 10),
    )


@torch.no_grad()
def inspect(model, x):
    found = {}
    for layer in (model[2], model[5]):
        ones = layer.train()(torch.ones(100_000))
        dropped, mean = (ones == 0).float().mean().item(), ones.mean().item()
        found[layer.p] = {"dropped": dropped, "mean": mean}
        print(
            f"p = {layer.p}: {dropped:.1%} of ones become 0, the rest {ones.max()}; mean {mean:.3f}"
        )
    for mode, training_mode in [("train", True), ("eval", False)]:
        model.train(training_mode)
        found[mode] = (model(x).argmax(1) != model(x).argmax(1)).float().mean().item()
        print(f"In {mode} mode, two passes disagree on {found[mode]:.1%} of the images")
    return found


def main(data_dir=None, out=OUT, epochs=60, train_size=10_000):
    (x, y), held_out = hold_out(*images(data_dir, dataset=datasets.FashionMNIST))
    x, y = x[:train_size], y[:train_size]  # less data overfits sooner

    histories = {}
    for name, rates in {"none": (0, 0), "dropout": (0.2, 0.5)}.items():
        model = network(*rates)
        history = histories[name] = training.fit(
            model, x, y, epochs=epochs, batch_size=128, validation=held_out, keep_best=False
        )
        print(
            f"{name:8} training {history.train_accuracy[-1]:.1%}, "
            f"validation {history.val_accuracy[-1]:.1%} (best {max(history.val_accuracy):.1%}), "
            f"validation loss {history.val_loss[-1]:.2f} (best {min(history.val_loss):.2f})"
        )
    found = inspect(model, held_out[0])

    for metric, ax in zip(["loss", "accuracy"], panels(2, width=5, height=3.6), strict=True):
        viz.learning_curves(histories, metric, ax=ax)
    save_figure(out, "dropout")
    return found | histories


if __name__ == "__main__":
    run(main)
