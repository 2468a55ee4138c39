"""Backpropagation by hand in NumPy, checked against the framework's.

`forward`, `backward` and `train` use NumPy alone, for courses that forbid ready-made autodiff.
"""

from itertools import pairwise

import numpy as np
from common import OUT, panels, run, save_figure

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import datasets, optim

SIZES, LR = [2, 32, 32, 5], 1.0


def forward(weights, biases, x):
    """Every layer's output, the input first. Hidden layers are sigmoids, and the last a softmax."""
    h = [x]
    for w, b in zip(weights[:-1], biases[:-1], strict=True):
        h.append(1 / (1 + np.exp(-(h[-1] @ w + b))))
    z = h[-1] @ weights[-1] + biases[-1]
    exps = np.exp(z - z.max(axis=1, keepdims=True))
    return [*h, exps / exps.sum(axis=1, keepdims=True)]


def backward(weights, h, y):
    """The gradients of the mean cross-entropy, for one-hot y: a pair (dW, db) for each layer."""
    delta = (h[-1] - y) / len(y)  # softmax and cross-entropy together
    grads = []
    for layer in reversed(range(len(weights))):
        grads.insert(0, (h[layer].T @ delta, delta.sum(axis=0)))
        if layer > 0:  # back through the weights, then through the sigmoid, whose slope is h(1 - h)
            delta = (delta @ weights[layer].T) * h[layer] * (1 - h[layer])
    return grads


def train(weights, biases, x, y, steps):
    losses = []
    for _ in range(steps):
        h = forward(weights, biases, x)
        losses.append(-np.log((h[-1] * y).sum(axis=1)).mean())
        # All gradients first, and only then the updates: delta must pass through the old weights.
        for w, b, (dw, db) in zip(weights, biases, backward(weights, h, y), strict=True):
            w -= LR * dw
            b -= LR * db
    return np.array(losses)


def framework_loss(layers, x, y):
    h = torch.tensor(x)
    for w, b in layers[:-1]:
        h = torch.sigmoid(h @ w + b)
    w, b = layers[-1]
    return F.cross_entropy(h @ w + b, torch.tensor(y))


def framework_train(layers, x, y, steps):
    optimizer = optim.SGD([p for layer in layers for p in layer], lr=LR)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = framework_loss(layers, x, y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return np.array(losses)


def main(out=OUT, steps=2000):
    points, labels = datasets.spirals(500)
    x, y = points.double().numpy(), np.eye(5)[labels.numpy()]
    rng = np.random.default_rng(0)
    weights = [rng.normal(0, 4 / np.sqrt(n), (n, m)) for n, m in pairwise(SIZES)]
    biases = [np.zeros(m) for m in SIZES[1:]]
    layers = [
        [torch.tensor(w, requires_grad=True), torch.tensor(b, requires_grad=True)]
        for w, b in zip(weights, biases, strict=True)
    ]

    framework_loss(layers, x, y).backward()
    gaps = []
    for layer, (dw, db) in enumerate(backward(weights, forward(weights, biases, x), y)):
        w, b = layers[layer]
        gaps.append(max(abs(dw - w.grad.numpy()).max(), abs(db - b.grad.numpy()).max()))
        print(f"Layer {layer + 1}: the gradients differ by at most {gaps[-1]:.0e}")

    by_hand, ours = train(weights, biases, x, y, steps), framework_train(layers, x, y, steps)
    accuracy = (forward(weights, biases, x)[-1].argmax(1) == y.argmax(1)).mean()
    drift = abs(by_hand - ours).max()
    print(f"Over {steps} steps the losses differ by at most {drift:.0e}.")
    print(f"Training accuracy: {accuracy:.1%}")

    (ax,) = panels(1, width=6, height=3.4)
    ax.semilogy(by_hand, linewidth=5, label="by hand")
    ax.semilogy(ours, "--", label="loss.backward()")
    ax.set(xlabel="step", ylabel="loss")
    ax.legend()
    save_figure(out, "backprop_by_hand")
    return {"gap": max(gaps), "drift": drift, "accuracy": accuracy}


if __name__ == "__main__":
    run(main)
