"""Sigmoid, tanh, ReLU and PReLU compared on MNIST, and what the first weights do to a network."""

from common import OUT, hold_out, images, panels, run, save_figure

import tinygrad_mlp as torch
from tinygrad_mlp import models, optim, training


def train(model, seen, held_out, epochs):
    """After each epoch: the validation accuracy, and how far apart the first layer's units are."""
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    accuracy, apart = [], []
    for _ in range(epochs):
        training.fit(model, *seen, epochs=1, optimizer=optimizer, progress=False)
        accuracy.append(training.evaluate(model, *held_out).accuracy)
        units = model.fc1.weight.detach()  # a row for each
        apart.append((units - units[0]).abs().max().item())
    return accuracy, apart


def main(data_dir=None, out=OUT, epochs=10):
    seen, held_out = hold_out(*images(data_dir))
    by_activation, by_init, outputs, symmetry = panels(2, rows=2, width=4.6, height=3.1)
    found, each_epoch = {}, range(1, epochs + 1)

    for name in ("sigmoid", "tanh", "ReLU", "PReLU"):
        torch.manual_seed(0)  # the same weights for all four, so that only the activation differs
        model = models.MLP([784, 100, 100, 10], activation=name, init="xavier")
        found[name], _ = train(model, seen, held_out, epochs)
        print(f"{name:8} {found[name][0]:.1%} after one epoch, {found[name][-1]:.1%} at the end")
        by_activation.plot(each_epoch, found[name], label=name)

    for init in ("xavier", "randn", "zeros"):
        model = models.MLP([784, 100, 10], activation="sigmoid", init=init)
        hidden = model.fc1(held_out[0]).sigmoid().detach().flatten()
        flat = ((hidden < 0.01) | (hidden > 0.99)).float().mean().item()
        accuracy, apart = train(model, seen, held_out, epochs)
        kinds = len({tuple(unit) for unit in model.fc1.weight.tolist()})
        found[init] = {"accuracy": accuracy[-1], "saturated": flat, "apart": apart}
        print(f"{init:8} {accuracy[0]:.1%} after one epoch, {accuracy[-1]:.1%} at the end")
        print(f"    {flat:.0%} of the sigmoids start saturated")
        print(f"    units are {apart[0]:.0e} apart after one epoch, and end as {kinds} kinds")
        by_init.plot(each_epoch, accuracy, label=init)
        outputs.hist(hidden, bins=25, range=(0, 1), histtype="step", log=True, linewidth=1.5)
        symmetry.semilogy(each_epoch, apart)

    for ax, title in [(by_activation, "activation"), (by_init, "first weights, with sigmoids")]:
        ax.set(title=title, xlabel="epoch", ylabel="validation accuracy")
        ax.legend()
    outputs.set(title="hidden sigmoids at the start", xlabel="output", ylabel="count")
    symmetry.set(
        title="how far apart the hidden units are", xlabel="epoch", ylabel="largest gap in a weight"
    )
    save_figure(out, "activations")
    return found


if __name__ == "__main__":
    run(main)
