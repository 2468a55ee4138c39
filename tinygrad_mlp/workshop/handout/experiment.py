"""Train with your own engine, once every step passes. Only the data and the plots are ours.

python experiment.py          five spirals
python experiment.py mnist    digits, downloaded to ./data; or add the folder that holds them
"""

import sys
from pathlib import Path

import numpy as np
from autodiff import MLP, SGD, Tensor, train

from tinygrad_mlp import datasets, viz


def spirals(seed):
    x, labels = datasets.spirals(2000, seed=seed)
    return x.numpy(), labels.numpy()


def mnist(folder, train):
    digits = datasets.MNIST(folder, train=train, download=True)
    return digits.data.numpy().reshape(-1, 784) / np.float32(255), digits.targets.numpy()


def save(plot, name):
    path = Path(__file__).with_name(name)
    plot.figure.savefig(path)
    print(f"Wrote {path}")


match sys.argv[1:]:
    case [] | ["spirals"]:
        name, model, epochs = "spirals", MLP([2, 64, 64, 5]), 60
        (x, labels), (test_x, test_labels) = spirals(seed=0), spirals(seed=1)
    case ["mnist"] | ["mnist", _]:
        name, model, epochs = "mnist", MLP([784, 128, 10], p=0.1), 8
        folder = sys.argv[2] if sys.argv[2:] else "data"
        try:
            (x, labels), (test_x, test_labels) = mnist(folder, True), mnist(folder, False)
        except (OSError, ValueError) as error:
            sys.exit(str(error))
    case _:
        sys.exit(__doc__)

print(f"Training on {name} for {epochs} epochs...")
optimizer = SGD(model.parameters(), lr=0.2, weight_decay=1e-4)
losses = train(model, optimizer, x, labels, epochs, batch_size=64)


def predict(points):
    return model(Tensor(points)).value.argmax(axis=1)


print(f"Test accuracy: {np.mean(predict(test_x) == test_labels):.2%}")
save(viz.learning_curves(losses), f"{name}-loss.png")
if name == "spirals":
    save(viz.decision_regions(predict, x, labels), "spirals-regions.png")
else:
    save(viz.confusion_matrix(predict(test_x), test_labels), "mnist-confusion.png")
