"""Make the pictures of gallery.md: python docs/make_gallery.py --data-dir data

MNIST is read from --data-dir, or downloaded there. The screenshots need Playwright and Chromium.
"""

import argparse
import copy
import io
import shutil
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image
from playwright.sync_api import sync_playwright

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import cli, datasets, nn, transforms, viz
from tinygrad_mlp.models import MLP
from tinygrad_mlp.training import fit


def diamond():
    x, w = torch.tensor(0.5, requires_grad=True), torch.tensor(3.0, requires_grad=True)
    h = x * w
    left, right = h.tanh(), h**2
    loss = left * right
    return loss, None, {"x": x, "w": w, "h": h, "left": left, "right": right, "loss": loss}


def xor():
    torch.manual_seed(1)
    model = MLP([2, 3, 1], "tanh", init="pytorch")
    x, y = datasets.xor(4, noise=0)
    y = y.float().unsqueeze(1)
    return F.mse_loss(model(x), y), model, {"x": x, "y": y}


def classifier():
    torch.manual_seed(0)
    (x, labels), model = datasets.xor(4, noise=0), MLP([2, 3, 2], "tanh", init="pytorch")
    z = model.fc1(x)
    h = model.tanh1(z)
    logits = model.fc2(h)
    loss = F.cross_entropy(logits, labels)
    return loss, model, {"x": x, "labels": labels, "z": z, "h": h, "logits": logits, "loss": loss}


def deep_sigmoid():
    torch.manual_seed(0)
    model = MLP([2, *[16] * 19, 5], "sigmoid", init="pytorch")
    x, y = datasets.spirals(32)
    return F.cross_entropy(model(x), y), model, {"x": x}


def slope():
    x = torch.tensor(0.5, requires_grad=True)
    (dy,) = torch.autograd.grad(x.tanh(), x, create_graph=True)
    return dy, None, {"x": x, "dy/dx": dy}


def trained_on_mnist(folder):
    torch.manual_seed(0)
    data = datasets.MNIST(folder, transform=transforms.ToTensor(), download=True)
    model = MLP([784, 100, 10], dropout=0.2)
    optimizer = torch.optim.Adam(model.parameters(), weight_decay=1e-3)
    fit(model, data, epochs=5, batch_size=256, optimizer=optimizer, progress=False)
    images, labels = data.data[:256] / 255, data.targets[:256]
    return F.cross_entropy(model.train()(images), labels), model, {"images": images}


def graphs(mnist):
    cases = {"xor": xor(), "diamond": diamond(), "mnist": mnist, "deep-sigmoid": deep_sigmoid()}
    for name, (loss, model, names) in (cases | {"second-derivative": slope()}).items():
        yield name, viz.draw(loss, model, names=names, gradients=True).pipe("png")
    loss, _, names = diamond()
    yield "worksheet", viz.draw(loss, names=names, blank="gradients", key=False).pipe("png")


def report():
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "spirals-1")
        cli.main(["train", "--lr", "0.0003", "--out", str(run)])
        return (run / "report.html").read_text("utf-8")


def pages(mnist):
    def page(loss, model, names, **options):
        return viz.walkthrough(loss, model, names=names, **options).html

    loss, _, names = diamond()
    shots = {  # the page, how many steps into it, and the size of the screen
        "walkthrough-diamond": (page(loss, None, names), 6, 1280, 720),
        "walkthrough-softmax": (page(*classifier()), 5, 1280, 900),
        "walkthrough-forward": (
            page(loss, None, names, mode="forward", wrt=names["x"]),
            2,
            1280,
            720,
        ),
        "walkthrough-sizes": (page(*deep_sigmoid(), depth=1), 121, 1280, 720),
        "walkthrough-mnist": (page(*mnist), 10, 1280, 720),
        "walkthrough-phone": (page(*classifier()), 7, 390, 800),
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, (html, step, width, height) in shots.items():
            tab = browser.new_page(viewport={"width": width, "height": height})
            tab.set_content(html)
            tab.fill("#slider", str(step))
            tab.locator("#slider").blur()
            yield name, tab.screenshot(animations="disabled")
        tab = browser.new_page(viewport={"width": 1000, "height": 2400})
        tab.set_content(report())
        end = tab.get_by_role("heading", name="Decision regions").bounding_box()["y"]
        yield "report", tab.screenshot(clip={"x": 0, "y": 0, "width": 1000, "height": end})


def png(figure):
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    plt.close(figure)
    return file.getvalue()


def plots(mnist):
    torch.manual_seed(0)
    x, y = datasets.spirals()
    figure, pair = plt.subplots(1, 2, figsize=(11, 3.8), sharey=True, layout="constrained")
    for ax, activation in zip(pair, ["sigmoid", "relu"], strict=True):
        model = MLP([2, *[32] * 7, 5], activation, init="xavier")
        with viz.GradientLog(model) as log:
            fit(
                model,
                x,
                y,
                epochs=10,
                optimizer=torch.optim.SGD(model.parameters(), 0.1),
                progress=False,
            )
        viz.gradient_flow(log, ax=ax).set_title(activation)
    yield "gradient-flow", png(figure)

    figure, trio = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
    figure.get_layout_engine().set(wspace=0.08)
    settings = [("tanh", "randn"), ("tanh", "xavier"), ("relu", "pytorch")]
    for ax, (activation, init) in zip(trio, settings, strict=True):
        model = MLP([784, *[100] * 5, 10], activation, init=init)
        viz.activation_histograms(model, mnist[2]["images"], ax=ax)
        ax.set_title(f'{activation}, init="{init}"')
    yield "activation-histograms", png(figure)

    yield "weight-images", png(viz.weight_images(mnist[1]).figure)

    figure, grid = plt.subplots(2, 3, figsize=(10, 5), layout="constrained")
    functions = [nn.Sigmoid, nn.Tanh, nn.ReLU, nn.ELU, nn.GELU, nn.Softplus]
    for ax, function in zip(grid.flat, functions, strict=True):
        viz.activation_functions(function, ax=ax)
    yield "activation-functions", png(figure)


def film(path):
    torch.manual_seed(0)
    (x, y), model, snapshots = datasets.spirals(600), MLP([2, 64, 64, 5]), {}

    def keep(history):
        if history.epochs in {round(1.2**power) for power in range(26)}:
            snapshots[f"epoch {history.epochs}"] = copy.deepcopy(model)

    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    fit(model, x, y, epochs=95, optimizer=optimizer, on_epoch=keep, progress=False)
    _, ax = plt.subplots(figsize=(3.6, 3.6))
    ax.set_axis_off()
    ax.set_position((0.02, 0.02, 0.96, 0.88))
    viz.decision_animation(snapshots, x, y, path, fps=5, ax=ax)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=Path("data"))
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "images" / "gallery")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    mnist = trained_on_mnist(arguments.data_dir)
    for make in (graphs, pages, plots):
        for name, data in make(mnist):
            image = Image.open(io.BytesIO(data)).convert("RGB")
            if name != "deep-sigmoid":  # which needs all its colours
                image = image.quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
            image.save(arguments.out / f"{name}.png", optimize=True)
    film(arguments.out / "learning.gif")


if __name__ == "__main__":
    main()
