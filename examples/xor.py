"""XOR: one layer fails, stacked linear layers fail, and one hidden layer succeeds."""

from common import OUT, panels, run, save_figure

import tinygrad_mlp as torch
from tinygrad_mlp import nn, optim

x = torch.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
y = torch.tensor([[0.0], [1.0], [1.0], [0.0]])


def train(model, steps):
    optimizer = optim.SGD(model.parameters(), lr=0.3)
    loss_fn = nn.BCEWithLogitsLoss()
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_fn(model(x), y)
        loss.backward()
        optimizer.step()
    return loss.item()


def main(out=OUT, steps=1000):
    networks = {
        "one layer": nn.Linear(2, 1),
        "two linear layers": nn.Sequential(nn.Linear(2, 8), nn.Linear(8, 1)),
        "two layers and tanh": nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1)),
    }
    plane = torch.stack(torch.meshgrid([torch.linspace(-0.5, 1.5, 100)] * 2, indexing="xy"), -1)
    losses = {}
    for (name, model), ax in zip(networks.items(), panels(3, width=3.4), strict=True):
        losses[name] = train(model, steps)
        answers = " ".join(f"{p:.2f}" for p in model(x).sigmoid().flatten())
        print(f"{name:20} loss {losses[name]:.3f}, P(1) for 00 01 10 11: {answers}")

        colors = {"cmap": "coolwarm", "vmin": 0, "vmax": 1}
        chance = model(plane).sigmoid().detach()[..., 0]
        shading = ax.imshow(chance, origin="lower", extent=(-0.5, 1.5, -0.5, 1.5), **colors)
        ax.scatter(*x.T, c=y, s=120, edgecolors="white", linewidths=2, **colors)
        ax.set(title=name, xticks=[0, 1], yticks=[0, 1])
    ax.figure.colorbar(shading, label="P(1)", shrink=0.8)
    save_figure(out, "xor")

    first, second = networks["two linear layers"]
    as_one = x @ (second.weight @ first.weight).T + second(first.bias)
    gap = (second(first(x)) - as_one).abs().max().item()
    print(f"Two linear layers are one, with the weight W2 @ W1: the outputs differ by {gap:.0e}.")
    return {"losses": losses, "gap": gap}


if __name__ == "__main__":
    run(main)
