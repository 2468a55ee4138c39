"""The report in a browser: on a projector, on a phone, and printed."""

import base64
import re
import shutil
import subprocess
import sys

import pytest
from idx_files import write_mnist

from tinygrad_mlp.cli import main

pytestmark = pytest.mark.slow
SCREENS = {"projector": {"width": 1280, "height": 720}, "phone": {"width": 360, "height": 740}}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    files = write_mnist(root / "Ana's <b> digits & $more")
    lines = {
        "failed": ["--lr", "0.00001", "--epochs", "5"],
        "images": ["--data", "mnist", "--data-dir", str(files), "--hidden", "9,8,7,6"],
        "deep": ["--data", "xor", "--hidden", *["8"] * 30, "--epochs", "1"],
    }
    for name, line in lines.items():
        assert main(["train", *line, "--out", str(root / name)]) == 0
    return root


@pytest.fixture
def visit(browser, runs):
    page = browser.new_page()

    def go(name, screen="projector"):
        page.set_viewport_size(SCREENS[screen])
        page.goto((runs / name / "report.html").as_uri())
        return page

    yield go
    page.close()


def printed(page, path):
    """The text of each A4 sheet."""
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext on PATH")
    page.pdf(path=path, format="A4")
    return subprocess.check_output(["pdftotext", path, "-"], encoding="utf-8").split("\f")[:-1]


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("name", ["failed", "images", "deep"])
def test_nothing_is_off_the_screen_or_too_small_to_read(name, screen, visit):
    page = visit(name, screen)
    edges = "all => all.map(e => e.getBoundingClientRect().right)"
    assert max(page.eval_on_selector_all("body *", edges)) <= SCREENS[screen]["width"]
    scales = "all => all.map(e => [e.src, e.width / e.naturalWidth])"
    layers = page.eval_on_selector_all(".layer img", scales)
    assert len(layers) >= 3
    for source, scale in layers:
        svg = base64.b64decode(source.split(",")[1]).decode()
        points = min(map(float, re.findall(r'font-size="([\d.]+)"', svg)))
        assert points * 4 / 3 * scale >= 10


@pytest.mark.parametrize("screen", SCREENS)
def test_the_diagnosis_is_on_the_first_screen(screen, visit):
    first = visit("failed", screen).locator(".diagnosis p").first
    box = first.bounding_box()
    assert box["y"] + box["height"] < SCREENS[screen]["height"]
    assert first.inner_text().startswith("No better than guessing")


def test_the_title_tells_runs_apart(visit):
    page = visit("failed")
    for title in (page.title(), page.inner_text("h1")):
        assert "failed" in title and "learning rate 1e-05, epochs 5" in title


@pytest.mark.parametrize(("name", "layers"), [("images", range(1, 6)), ("deep", [1, 6, 26, 31])])
def test_on_paper_no_layer_is_cut_and_no_heading_stands_alone(name, layers, visit, tmp_path):
    sheets = printed(visit(name), tmp_path / "report.pdf")
    assert len(sheets) <= 7
    assert "Layer 1" in next(sheet for sheet in sheets if "Computation graph" in sheet)
    for number in layers:
        (sheet,) = (sheet for sheet in sheets if re.search(rf"Layer {number}\b", sheet))
        assert f"fc{number}:" in sheet
        assert ("cross_entropy" if number == layers[-1] else f"relu{number}:") in sheet


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("source", ["phone", "paper"])
def test_the_copied_command_trains_the_same_model(source, visit, runs, tmp_path, monkeypatch):
    page = visit("images", "phone")
    if source == "paper":
        text = printed(page, tmp_path / "report.pdf")[-1]
        text = text[text.index("tinygrad-mlp train") : text.index("Made with")]
    else:
        page.evaluate("getSelection().selectAllChildren(document.querySelector('code'))")
        text = page.evaluate("getSelection().toString()")
    echo = text.replace("tinygrad-mlp", r"printf '%s\n'", 1)
    words = subprocess.check_output(["sh", "-ec", echo], encoding="utf-8").splitlines()
    monkeypatch.chdir(tmp_path)
    assert main(words) == 0
    again = tmp_path / "runs/mnist-1/model.safetensors"
    assert again.read_bytes() == (runs / "images/model.safetensors").read_bytes()
