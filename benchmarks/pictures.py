"""How long pictures take, and how large the pages are: python benchmarks/pictures.py"""

from functools import partial

from timing import machine, print_table, race, show

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import viz
from tinygrad_mlp.models import MLP


def mlp(sizes, batch, activation="relu"):
    model = MLP(sizes, activation)
    x, y = torch.rand(batch, sizes[0]), torch.randint(0, sizes[-1], (batch,))
    return F.cross_entropy(model(x), y), model


def loop(steps):
    """One weight, used again and again: long edges, and no module to fold."""
    weight, h = torch.randn(4, 4, requires_grad=True), torch.randn(2, 4)
    for _ in range(steps):
        h = (h @ weight).tanh()
    return h.sum(), None


GRAPHS = {
    "XOR, 2-3-2": partial(mlp, [2, 3, 2], 4, "tanh"),
    "MNIST, 784-100-10, batch 256": partial(mlp, [784, 100, 10], 256),
    "20 sigmoid layers of 64, batch 256": partial(mlp, [64] * 21, 256, "sigmoid"),
    "50 layers of 64, batch 256": partial(mlp, [64] * 51, 256),
    "490 layers of 64, batch 256": partial(mlp, [64] * 491, 256),
    "A loop of 130 steps": partial(loop, 130),
    "A loop of 4,900 steps": partial(loop, 4_900),
    "A loop of 100,000 steps": partial(loop, 100_000),
}


def measure(loss, model):
    """A cell for each kind of picture, and the size of the page."""
    makers = {
        "svg": lambda: viz.draw(loss, model).pipe("svg"),
        "gradients": lambda: viz.draw(loss, model, gradients=True).pipe("svg"),
        "png": lambda: viz.draw(loss, model, gradients=True).pipe("png"),
        "page": lambda: viz.walkthrough(loss, model).html.encode(),
    }
    results = {}

    def attempt(name):
        try:
            results[name] = makers[name]()
        except ValueError:
            results[name] = None

    times = race({name: partial(attempt, name) for name in makers}, rounds=3)
    cells = [("" if results[name] else "refused in ") + show(times[name]) for name in makers]
    return [*cells, f"{len(results['page']) / 1e6:.2f} MB" if results["page"] else "–"]


if __name__ == "__main__":
    torch.manual_seed(0)
    print(machine())
    header = ["Graph", "SVG", "SVG, gradients", "PNG, gradients", "Walkthrough", "Page"]
    print_table("Pictures", header, ([name, *measure(*make())] for name, make in GRAPHS.items()))
