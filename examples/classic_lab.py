"""The classic lab: 784-100-10 with sigmoids, SGD at 0.1, batches of 256, 100 epochs.

From `randn` weights it barely beats a linear model. Scaling them by 1 / sqrt(inputs) is the cure.
"""

from common import OUT, images, panels, run, save_figure

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import nn, optim
from tinygrad_mlp.utils.data import DataLoader, TensorDataset


def sigmoid_mlp(randn=False):
    model = nn.Sequential(nn.Linear(784, 100), nn.Sigmoid(), nn.Linear(100, 10))
    if randn:  # in place of nn.Linear's own scaled weights
        for parameter in model.parameters():
            nn.init.normal_(parameter)
    return model


@torch.no_grad()
def accuracy(model, x, y):
    return (model(x).argmax(1) == y).float().mean().item()


def train(model, loader, test, epochs):
    """The test accuracy by the number of batches seen. It is only recorded, and steers nothing."""
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    curve, batches = {}, 0
    for _ in range(epochs):
        for x, y in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(x), y).backward()
            optimizer.step()
            batches += 1
            if batches in (10, 30, 100) or batches % len(loader) == 0:
                curve[batches] = accuracy(model, *test)
    return curve


def main(data_dir=None, out=OUT, epochs=100):
    loader = DataLoader(TensorDataset(*images(data_dir)), batch_size=256, shuffle=True)
    test = images(data_dir, train=False)
    networks = {
        "MLP, randn weights": sigmoid_mlp(randn=True),
        "MLP, scaled weights": sigmoid_mlp(),
        "linear": nn.Linear(784, 10),
    }
    marks = {"100 batches": 100, **{f"{n} epochs": n * len(loader) for n in (10, epochs)}}
    (ax,) = panels(1, width=6, height=3.8)
    final = {}
    for name, model in networks.items():
        curve = train(model, loader, test, epochs)
        final[name] = curve[max(curve)]
        print(
            f"{name:20}", *(f"{mark}: {curve[n]:.1%} " for mark, n in marks.items() if n in curve)
        )
        ax.loglog(list(curve), [100 * (1 - score) for score in curve.values()], label=name)

    ax.set(xlabel=f"batches ({len(loader)} make an epoch)", ylabel="test errors, %")
    ax.set_yticks([3, 5, 10, 20, 50, 90], [3, 5, 10, 20, 50, 90])
    ax.minorticks_off()
    ax.legend()
    save_figure(out, "classic_lab")
    return final


if __name__ == "__main__":
    run(main)
