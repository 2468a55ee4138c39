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


def run(options: Namespace) -> int:
    output = Output(options.out, "explain", (PAGE, PROGRAM))
    manual_seed(options.seed)
    inputs, labels = datasets.xor(4, noise=0)
    model = MLP([2, 3, 2], "tanh", init="pytorch")

    def loss_fn(x: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(model(x), y)

    step = compile_step(loss_fn, optim.SGD(model.parameters(), lr=0.5), backend="numpy")
    source = step.source(inputs, labels)
    folder, names = output.create(), {"x": inputs, "y": labels}
    viz.walkthrough(loss_fn(inputs, labels), model=model, path=folder / PAGE, names=names)
    write_atomically(folder / PROGRAM, source.encode())
    print(f"Open {folder / PAGE} in a browser to step through backpropagation.")
    print(f"Read {folder / PROGRAM} for the same step in plain NumPy.")
    return 0
