"""An MLP against softmax regression, on five spirals and on MNIST, and why it wins.

An MLP's last layer is itself softmax regression. What differs is its input: the hidden layers have
moved the points until flat boundaries can part the classes.
"""

from common import OUT, images, panels, run, save_figure

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, models, nn, optim, training, viz


def compare(title, train, test, sizes, lr, epochs):
    def score(model, train, test):
        optimizer = optim.Adam(model.parameters(), lr)
        scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
        training.fit(model, *train, epochs=epochs, scheduler=scheduler)
        return training.evaluate(model, *test).accuracy

    linear, mlp = models.SoftmaxRegression(sizes[0], sizes[-1]), models.MLP(sizes)
    scores = {"linear": score(linear, train, test), "MLP": score(mlp, train, test)}

    # A new linear model, which sees the points as the MLP's hidden layers have placed them.
    hidden_layers = nn.Sequential(*list(mlp)[:-1])
    moved = [(training.predict(hidden_layers, x), y) for x, y in (train, test)]
    scores["linear on hidden"] = score(models.SoftmaxRegression(*sizes[-2:]), *moved)

    print(f"{title}:", ", ".join(f"{name} {accuracy:.1%}" for name, accuracy in scores.items()))
    return linear, mlp, scores


def main(data_dir=None, out=OUT, epochs=10):
    left, middle, right = panels(3, width=3.8, height=3.6)

    train, test = datasets.spirals(), datasets.spirals()
    linear, mlp, spirals = compare("Spirals", train, test, [2, 64, 64, 5], lr=1e-2, epochs=60)
    for name, model, ax in [("linear", linear, left), ("MLP", mlp, middle)]:
        viz.decision_regions(model, *test, ax=ax).set_title(f"{name}: {spirals[name]:.1%}")

    train, test = images(data_dir), images(data_dir, train=False)
    linear, mlp, mnist = compare("MNIST", train, test, [784, 256, 10], lr=2e-3, epochs=epochs)
    influence = linear.fc1.weight.detach() * train[0].std(0)  # a pixel that never varies has none
    templates = torch.cat([influence, torch.zeros(2, 784)])
    tiles = templates.view(3, 4, 28, 28).transpose(1, 2).reshape(3 * 28, 4 * 28)
    right.imshow(tiles, cmap="bwr", vmin=-0.2, vmax=0.2)
    right.set_title("linear on MNIST: one template a digit")
    right.axis("off")

    save_figure(out, "linear_vs_mlp")
    return {"spirals": spirals, "mnist": mnist}


if __name__ == "__main__":
    run(main)
