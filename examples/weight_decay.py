"""Weight decay. An L2 penalty equals shrinking by 1 - lr * decay under SGD, and not under Adam."""

import copy

from common import OUT, panels, run, save_figure

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import datasets, models, optim, training


def weights(model):
    return [p for name, p in model.named_parameters() if name.endswith("weight")]


def biases(model):
    return [p for name, p in model.named_parameters() if name.endswith("bias")]


def joined(parameters):
    return torch.cat([p.detach().flatten() for p in parameters])


def train(start, data, algorithm, lr, steps, penalty=0.0, shrink=0.0, option=0.0):
    """Decay is asked for in one of three ways. Gives the model, and its weights at each step."""
    model = copy.deepcopy(start)
    groups = [
        {"params": weights(model), "weight_decay": option},
        {"params": biases(model), "weight_decay": 0.0},
    ]
    optimizer = algorithm(groups, lr=lr)
    path = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(data[0]), data[1])
        loss = loss + penalty / 2 * sum(w.square().sum() for w in weights(model))
        loss.backward()
        with torch.no_grad():
            for w in weights(model):
                w *= 1 - lr * shrink
        optimizer.step()
        path.append(joined(weights(model)))
    return model, torch.stack(path)


def main(out=OUT, steps=1500):
    x, y = datasets.moons(60, noise=0.35)
    data, fresh = (x.double(), y), datasets.moons(5000, noise=0.35)
    start = models.MLP([2, 64, 2]).double()  # float64, so that rounding cannot blur "equal"
    left, middle, right = panels(3, width=3.8)
    found = {}

    for algorithm, lr in [(optim.SGD, 0.1), (optim.Adam, 0.01), (optim.AdamW, 0.01)]:
        name = algorithm.__name__
        paths = {
            way: train(start, data, algorithm, lr, steps // 5, **{way: 0.01})[1]
            for way in ("penalty", "shrink", "option")
        }
        gaps = {
            way: (paths["option"] - paths[way]).abs().max(1).values for way in ("penalty", "shrink")
        }
        found[name] = {way: gap.max().item() for way, gap in gaps.items()}
        print(
            f"{name + '(weight_decay)':20} differs from the penalty by {found[name]['penalty']:.0e}"
            f" and from shrinking by {found[name]['shrink']:.0e}"
        )
        if algorithm is not optim.AdamW:
            left.semilogy((paths["penalty"] - paths["shrink"]).abs().max(1).values, label=name)
    left.set(title="penalty against shrinking", xlabel="step", ylabel="largest gap in a weight")

    decays = [0, 0.001, 0.01, 0.1]
    for decay in decays:
        model, path = train(start, data, optim.Adam, 0.01, steps, option=decay)
        norm, accuracy = path[-1].norm().item(), training.evaluate(model, *fresh).accuracy
        found[decay] = {"norm": norm, "accuracy": accuracy}
        print(f"decay {decay:<6} norm of the weights {norm:5.1f}, on unseen points {accuracy:.1%}")
        middle.plot(path.norm(dim=1), label=f"decay {decay}")
    middle.set(title="the weights under Adam", xlabel="step", ylabel="norm")
    right.plot([str(decay) for decay in decays], [found[d]["accuracy"] for d in decays], "o-")
    right.set(title="unseen points", xlabel="decay", ylabel="accuracy")

    # With no gradient from the data, decay is all that moves a parameter.
    model = models.MLP([2, 64, 2], init="pytorch")
    before = joined(weights(model)).norm(), joined(biases(model)).norm()
    optimizer = training.make_optimizer(model, "sgd", lr=0.1, weight_decay=0.5)
    (0 * model(x).sum()).backward()
    optimizer.step()
    found["weights"] = (joined(weights(model)).norm() / before[0]).item()
    found["biases"] = (joined(biases(model)).norm() / before[1]).item()
    for kind in ("weights", "biases"):
        print(f"At lr 0.1 and decay 0.5, a step multiplies the {kind} by {found[kind]:.2f}")

    left.legend()
    middle.legend()
    save_figure(out, "weight_decay")
    return found


if __name__ == "__main__":
    run(main)
