"""Vanishing and exploding gradients, where inf and NaN come from, and the cures."""

import copy
import math

from common import OUT, panels, run, save_figure

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import datasets, models, nn, optim

DEPTH, WIDTH = 20, 32


def network(gain, residual=False):
    """Each ReLU layer multiplies the signal by about `gain`. He initialisation is gain 1."""

    def init(weight):
        nn.init.normal_(weight, std=gain * math.sqrt(2 / weight.shape[1]))

    return models.MLP([2, *[WIDTH] * DEPTH, 3], init=init, residual=residual)


def clip(model):
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)


def normalise(model):
    """Keep each gradient's direction, and give it length 1, whether it was longer or shorter."""
    for parameter in model.parameters():
        parameter.grad /= parameter.grad.norm() + 1e-30


def train(model, x, y, steps, treat=None):
    """The final loss and accuracy on the training points."""
    optimizer = optim.SGD(model.parameters(), lr=0.02)
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        if not loss.isfinite():
            break
        loss.backward()
        if treat:
            treat(model)
        optimizer.step()
        scheduler.step()
    return {"loss": loss.item(), "accuracy": (model(x).argmax(1) == y).float().mean().item()}


def gradient_by_layer(model, x, y):
    """The size of the gradient at the output of each linear layer, from first to last."""
    outputs = []
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            layer.register_forward_hook(lambda _layer, _inputs, output: outputs.append(output))
    loss = F.cross_entropy(model(x), y)
    return [grad.norm().item() for grad in torch.autograd.grad(loss, outputs)]


@torch.no_grad()
def trace_the_blow_up(model, signal):
    """Huge gradients make huge weights, whose products pass 3.4e38. Then inf - inf is NaN."""
    largest, first = max(p.abs().max() for p in model.parameters()), {}
    for name, layer in model.named_children():
        signal = layer(signal)
        if (signal.abs() == math.inf).any():
            first.setdefault("inf", name)
        if signal.isnan().any():
            first.setdefault("NaN", name)
    places = ", ".join(f"the first {kind} comes from {name}" for kind, name in first.items())
    print(f"Where the loss blew up, the largest weight is {largest:.0e}: {places}.")
    return first


def main(out=OUT, steps=600):
    x, y = datasets.spirals(150, classes=3)
    left, right = panels(2, width=5.2, height=3.8)
    starts = {
        "gain 1 (He)": network(1),
        "gain 0.7": network(0.7),
        "gain 1.4": network(1.4),
        "gain 0.3": network(0.3),
        "gain 0.3, residual": network(0.3, residual=True),
    }
    ratios = {}
    for name, model in starts.items():
        norms = gradient_by_layer(copy.deepcopy(model), x, y)
        ratios[name] = norms[0] / norms[-1]
        print(f"{name:21} the first layer's gradient is {ratios[name]:.0e} times the last's")
        left.semilogy(range(1, DEPTH + 2), norms, "o-", markersize=3, label=name)

    runs = {name: (copy.deepcopy(model), None) for name, model in starts.items()}
    for name in ("gain 0.3", "gain 0.7", "gain 1.4"):
        runs[f"{name}, clipped"] = copy.deepcopy(starts[name]), clip
        runs[f"{name}, normalised"] = copy.deepcopy(starts[name]), normalise
    scores = {}
    for name, (model, treat) in sorted(runs.items()):
        score = scores[name] = train(model, x, y, steps, treat)
        print(f"{name:21} loss {score['loss']:7.2g}, training accuracy {score['accuracy']:.0%}")
    first = trace_the_blow_up(runs["gain 1.4"][0], x)

    left.set(title="before training", xlabel="layer", ylabel="norm of the gradient")
    left.set_xticks([1, 5, 10, 15, 20])
    left.legend()
    bars = right.barh(list(scores), [100 * score["accuracy"] for score in scores.values()])
    right.bar_label(bars, [f" loss {score['loss']:.2g}" for score in scores.values()])
    right.set(title=f"after {steps} steps", xlabel="training accuracy, %", xlim=(0, 135))
    right.set_xticks([0, 33, 67, 100])
    right.invert_yaxis()
    save_figure(out, "deep_gradients")
    return {"ratios": ratios, "first": first, "scores": scores}


if __name__ == "__main__":
    run(main)
