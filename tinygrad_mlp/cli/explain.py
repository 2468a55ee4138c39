"""`tinygrad-mlp explain`: one training step of a small XOR net, as a page and as a program."""

from argparse import Namespace

from .. import datasets, optim, viz
from ..compiler import compile_step
from ..core.random import manual_seed
from ..core.tensor import Tensor
from ..files import write_atomically
from ..models import MLP
from ..nn import functional as F
from .output import Output

PAGE, PROGRAM = "walkthrough.html", "step.py"
LR = 0.5


def run(options: Namespace) -> int:
    output = Output(options.out, "explain", (PAGE, PROGRAM))
    manual_seed(options.seed)
    inputs, labels = datasets.xor(4, noise=0)
    model = MLP([2, 3, 2], "tanh", init="pytorch")

    def forward(x: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Every tensor under the name that the page's formulas use."""
        z = model.fc1(x)
        h = model.tanh1(z)
        logits = model.fc2(h)
        loss = F.cross_entropy(logits, labels)
        return {"x": x, "labels": labels, "z": z, "h": h, "logits": logits, "loss": loss}

    def loss_fn(x: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(model(x), labels)

    step = compile_step(loss_fn, optim.SGD(model.parameters(), lr=LR), backend="numpy")
    source, names = step.source(inputs, labels), forward(inputs, labels)
    page = viz.walkthrough(names["loss"], model, names=names, lr=LR)
    folder = output.create()
    page.save(folder / PAGE)
    write_atomically(folder / PROGRAM, source.encode())
    print(f"Open {folder / PAGE} in a browser to step through backpropagation.")
    print(f"Read {folder / PROGRAM} for the same step in plain NumPy.")
    return 0
