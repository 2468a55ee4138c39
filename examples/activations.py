"""Sigmoid, tanh, ReLU and PReLU compared on MNIST, and what the first weights do to a network."""

from common import OUT, hold_out, images, panels, run, save_figure

import tinygrad_mlp as torch
from tinygrad_mlp import models, optim, training


def train(model, seen, held_out, epochs):
    """The validation accuracy after each epoch."""
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    history = training.fit(
        model, *seen, epochs=epochs, optimizer=optimizer, validation=held_out, keep_best=False
    )
    return history.val_accuracy


def main(data_dir=None, out=OUT, epochs=10):
    seen, held_out = hold_out(*images(data_dir))
    left, middle, right = panels(3, width=3.8)
    found = {}

    for name in ("sigmoid", "tanh", "ReLU", "PReLU"):
        # The same scaled weights for all four, so that only the activation differs.
        torch.manual_seed(0)
        model = models.MLP([784, 100, 100, 10], activation=name, init="xavier")
        curve = found[name] = train(model, seen, held_out, epochs)
        print(f"{name:8} {curve[0]:.1%} after one epoch, {curve[-1]:.1%} after {epochs}")
        left.plot(range(1, epochs + 1), curve, label=name)

    for init in ("xavier", "randn", "zeros"):
        model = models.MLP([784, 100, 10], activation="sigmoid", init=init)
        hidden = model.fc1(held_out[0]).sigmoid().detach().flatten()
        right.hist(hidden, bins=25, range=(0, 1), histtype="step", log=True)
        flat = ((hidden < 0.01) | (hidden > 0.99)).float().mean().item()
        curve = train(model, seen, held_out, epochs)
        # Each row of the weight is one hidden unit.
        spread = model.fc1.weight.std(0).max().item()
        found[init] = {"accuracy": curve[-1], "saturated": flat, "spread": spread}
        print(
            f"{init:8} {curve[-1]:.1%}; {flat:.0%} of sigmoids start saturated; "
            f"a weight's spread across the trained units is up to {spread:.2g}"
        )
        middle.plot(range(1, epochs + 1), curve, label=init)

    for ax, title in [(left, "activation"), (middle, "first weights, with sigmoids")]:
        ax.set(title=title, xlabel="epoch", ylabel="validation accuracy")
        ax.legend()
    right.set(title="hidden sigmoids at the start", xlabel="output", ylabel="count")
    save_figure(out, "activations")
    return found


if __name__ == "__main__":
    run(main)
