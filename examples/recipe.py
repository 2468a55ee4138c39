"""A recipe for MNIST and, with --fashion, for Fashion-MNIST.

Validation data chooses among the candidates. The winner is trained again on all the training
images, and only then is the test set read.
"""

from common import OUT, hold_out, images, panels, run, save_figure

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, models, nn, optim, training, viz

CANDIDATES = {"input_dropout": [0.0, 0.15], "smoothing": [0.0, 0.1]}


def train(x, y, epochs, input_dropout, smoothing):
    model = nn.Sequential(nn.Dropout(input_dropout), models.MLP([784, 512, 256, 10], dropout=0.2))
    optimizer = training.make_optimizer(model, "adamw", lr=2e-3, weight_decay=0.05)
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    loss = nn.CrossEntropyLoss(label_smoothing=smoothing)
    training.fit(model, x, y, epochs=epochs, batch_size=256, scheduler=scheduler, loss=loss)
    return model


def main(data_dir=None, out=OUT, fashion=False, epochs=25, seeds=1):
    dataset = datasets.FashionMNIST if fashion else datasets.MNIST
    x, y = images(data_dir, dataset=dataset)
    seen, held_out = hold_out(x, y)

    def validate(**settings):
        return training.evaluate(train(*seen, epochs, **settings), *held_out).accuracy

    rows = training.sweep(validate, CANDIDATES)
    for row in rows:
        print(*(f"{name} {row[name]:<4}" for name in CANDIDATES), f"validation {row['score']:.2%}")
    best = max(rows, key=lambda row: row["score"])
    chosen = {name: best[name] for name in CANDIDATES}
    print("Chosen:", chosen)

    x_test, y_test = images(data_dir, train=False, dataset=dataset)
    scores = []
    for seed in range(seeds):
        torch.manual_seed(seed)
        outputs = training.predict(train(x, y, epochs, **chosen), x_test)
        scores.append(training.accuracy(outputs, y_test))
        print(f"Seed {seed}: test accuracy {scores[-1]:.2%}")

    (ax,) = panels(1, width=5.2, height=4.8)
    viz.confusion_matrix(outputs, y_test, dataset.classes if fashion else None, ax=ax)
    ax.set_title(f"{dataset.__name__}, seed {seed}: {scores[-1]:.2%}")
    save_figure(out, "recipe_fashion" if fashion else "recipe_mnist")
    return {"candidates": rows, "chosen": chosen, "test": scores}


if __name__ == "__main__":
    run(main)
