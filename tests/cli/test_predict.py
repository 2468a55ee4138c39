import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import tinygrad_mlp as torch
from tinygrad_mlp.cli import main
from tinygrad_mlp.cli.pictures import read_picture


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def seven(size=(140, 140), corner=(0, 0), scale=1, pen=11):
    """Light on dark. It differs from each of its turns and mirror images."""
    image = Image.new("L", size)
    points = np.array([[35, 25], [105, 25], [60, 115]]) * scale + corner
    ImageDraw.Draw(image).line(points.ravel().tolist(), 255, pen, joint="curve")
    return image


def dark(**options):
    return ImageOps.invert(seven(**options))


def transparent(colour):
    image = Image.new("RGBA", seven().size, colour)
    image.putalpha(seven())
    return image


def on_its_side():
    image = dark().transpose(Image.Transpose.ROTATE_90)
    image.getexif()[0x0112] = 6
    return image


def photograph(image):
    light = np.linspace(0.5, 0.9, image.width)
    grain = np.random.default_rng(0).normal(0, 4, image.size[::-1])
    return Image.fromarray((light * (60 + 0.7 * np.asarray(image)) + grain).astype(np.uint8))


def with_a_speck():
    image = dark(size=(300, 300))
    image.paste(0, (280, 280, 284, 284))
    return image


PICTURES = {
    "dark on light.png": dark,
    "small.png": lambda: dark().resize((28, 28)),
    "off centre.bmp": lambda: dark(size=(700, 300), corner=(520, 150)),
    "cropped tight.png": lambda: dark().crop(seven().getbbox()),
    "coloured.png": lambda: ImageOps.colorize(seven(), (0, 130, 0), (255, 0, 0)),  # equally bright
    "black on nothing.png": lambda: transparent("black"),
    "white on nothing.png": lambda: transparent("white"),
    "palette.gif": lambda: transparent("blue"),
    "cmyk.jpg": lambda: dark().convert("CMYK"),
    "turned.jpg": on_its_side,
    "16 bits.png": lambda: Image.fromarray(np.asarray(dark(), np.uint16) * 200 + 9000),
    "1 bit.png": lambda: dark().convert("1"),
    "speck.png": with_a_speck,
}
DIGITS = {
    "thin pen.png": lambda: dark(size=(560, 560), scale=4, pen=2),
    "photograph.jpg": lambda: photograph(dark(size=(400, 300), corner=(200, 80))),
    "in a frame.png": lambda: ImageOps.expand(dark(), 2, 0),
    "on a desk.png": lambda: ImageOps.expand(dark(), 60, 70),
}


def read(name, image, is_digit=True):
    image.save(name, exif=image.getexif())
    return read_picture(Path(name), 28, is_digit)


@pytest.mark.parametrize(
    ("name", "is_digit"),
    [(name, True) for name in PICTURES | DIGITS] + [(name, False) for name in PICTURES],
)
def test_a_picture_reads_the_same_however_it_was_made(name, is_digit):
    clean = read("clean.png", seven(), is_digit)
    pixels = read(name, (PICTURES | DIGITS)[name](), is_digit)
    assert np.corrcoef(clean.ravel(), pixels.ravel())[0, 1] > 0.85
    assert pixels.min() == 0 and pixels.max() == 1


def test_a_digit_is_laid_out_as_in_mnist_and_a_garment_fills_the_square():
    digit, garment = (read("a.png", seven(), is_digit) for is_digit in (True, False))
    assert digit.any(1).sum() == 20 and garment.any(1).sum() == 28
    for sums in (digit.sum(0), digit.sum(1)):
        assert np.average(range(28), weights=sums) == pytest.approx(14, abs=0.5)


def save_run(data, weight):
    """With no more in metrics.json than the first release wrote."""
    Path("run").mkdir()
    weights = {"fc1.weight": torch.tensor(weight).float(), "fc1.bias": torch.zeros(len(weight))}
    torch.save(weights, "run/model.safetensors")
    metrics = {"sizes": np.shape(weight)[::-1], "settings": {"data": data, "activation": "relu"}}
    Path("run/metrics.json").write_text(json.dumps(metrics), "utf-8")


@pytest.mark.parametrize(("data", "name"), [("mnist", "7"), ("fashion-mnist", "Sneaker")])
def test_bad_pictures_are_named_and_the_others_are_still_done(data, name, capsys):
    weight = np.zeros((10, 784))
    weight[7] = read("first.png", seven(), data == "mnist").ravel()
    save_run(data, weight)
    dark().save("last [1].png")
    Image.new("RGB", (50, 50), "white").save("white.png")
    Image.new("RGBA", (1, 1)).save("clear.png")
    photograph(Image.new("L", (90, 90), 255)).transpose(2).crop((0, 0, 90, 4)).save("paper.png")
    Path("text.png").write_text("no picture")
    Path("cut.png").write_bytes(Path("first.png").read_bytes()[:200])
    bad = ["white.png", "clear.png", "paper.png", "text.png", "cut.png", "missing.png", "run"]
    assert main(["predict", "run", "fir*.png", *bad, "last [1].png"]) == 1
    printed, errors = (text.splitlines() for text in capsys.readouterr())
    assert printed == [f"first.png\t{name}\t1.000", f"last [1].png\t{name}\t1.000"]
    assert [line.split(": ")[2] for line in errors] == bad
    assert all("blank" in line for line in errors[:3])


@pytest.mark.parametrize("typed", ["-1,0 0,2", "-1 0 0 2", "(-1, 0) (0, 2)", "-1e0,0; .0,+2"])
def test_points_are_read_however_they_are_typed(typed, capsys):
    save_run("moons", np.eye(2))
    assert main(["predict", "run", *typed.split()]) == 0
    assert capsys.readouterr().out == "-1,0\t1\t0.731\n0,2\t1\t0.881\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run 1 2 3", "pairs of coordinates"),
        ("run nan,1", "pairs of coordinates"),
        ("run seven.png", "learnt from points"),
        ("elsewhere 1,2", "not a finished run"),
    ],
)
def test_a_mistake_is_one_line(line, message, capsys):
    save_run("moons", np.eye(2))
    assert main(["predict", *line.split()]) == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error


def test_a_damaged_run_is_named(capsys):
    save_run("moons", np.eye(2))
    Path("run/metrics.json").write_text("{}")
    assert main(["predict", "run", "1,2"]) == 1 and "damaged" in capsys.readouterr().err
