import os
import shutil
import subprocess
import sys

import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import viz
from tinygrad_mlp.cli import main
from tinygrad_mlp.viz.graph.rendering import GraphvizMissing, save

MAGIC = {"svg": b"<?xml", "png": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}
TEXT_OUTSIDE_ITS_NODE = """() => [...document.querySelectorAll(".node text")].filter((text) => {
  const [inner, outer] = [text.getBBox(), text.parentNode.querySelector("path, polygon").getBBox()];
  return inner.x < outer.x || inner.x + inner.width > outer.x + outer.width;
}).map((text) => text.textContent)"""


def output_of(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]} on PATH")
    return subprocess.check_output(command, encoding="utf-8")


@pytest.fixture(params=["pygraphviz", "dot"])
def only_one_graphviz(request, monkeypatch):
    if request.param == "pygraphviz":
        pytest.importorskip("pygraphviz")
        monkeypatch.setenv("PATH", "")
    else:
        output_of("dot", "-V")
        monkeypatch.setitem(sys.modules, "pygraphviz", None)


def test_files_pipe_render_and_jupyter(build, tmp_path, only_one_graphviz):
    loss = build("xor").loss
    for format, magic in MAGIC.items():
        path = tmp_path / f"图 1.{format.upper()}"
        picture = viz.draw(loss, path=path, gradients=True)
        assert path.read_bytes().startswith(magic)
        assert picture.pipe(format=format).startswith(magic)
        rendered = picture.render("graph", directory=tmp_path, format=format, cleanup=True)
        assert rendered == os.fspath(tmp_path / f"graph.{format}")
        assert (tmp_path / rendered).read_bytes().startswith(magic)
    assert len(list(tmp_path.iterdir())) == 8
    picture.copy().render(outfile=tmp_path / "copy.png")
    assert (tmp_path / "copy.png").read_bytes().startswith(MAGIC["png"])
    assert "<svg" in picture._repr_mimebundle_()["image/svg+xml"]


def test_any_dot_text_can_be_saved(tmp_path, only_one_graphviz):
    save(r'digraph { "a <&> \\ b" -> "]]>" [label=" "] }', tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text(encoding="utf-8").count("textLength") >= 2


def test_with_no_graphviz_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", "")
    loss = torch.ones(1, requires_grad=True) * 2
    viz.draw(loss, path=tmp_path / "a.dot")
    with pytest.raises(GraphvizMissing, match=r"pip install pygraphviz.*dot"):
        viz.draw(loss, path=tmp_path / "a.svg")
    assert [path.name for path in tmp_path.iterdir()] == ["a.dot"]


def test_with_no_graphviz_explain_says_so_in_a_line(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", "")
    assert main(["explain", "--out", os.fspath(tmp_path / "run")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "pip install pygraphviz" in line and not list(tmp_path.iterdir())


def test_only_drawing_loads_pygraphviz_and_it_prints_nothing():
    program = (
        "import sys, tinygrad_mlp as t, tinygrad_mlp.cli.train\n"
        "picture = t.viz.draw(t.ones(1, requires_grad=True) * 2, gradients=True)\n"
        "assert 'pygraphviz' not in sys.modules\n"
        "picture.pipe('png')"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert result.stdout + result.stderr == b""


def test_chinese_names_are_drawn_in_a_font_that_has_them(tmp_path):
    if not output_of("fc-list", ":lang=zh"):
        pytest.skip("needs a Chinese font")
    x = torch.ones((), requires_grad=True)
    viz.draw(x * 2, path=tmp_path / "a.pdf", names={"权重": x})
    text = output_of("pdftotext", os.fspath(tmp_path / "a.pdf"), "-")
    assert "权重" in text
    assert "67" not in text  # a missing character is drawn as a box with its code, here 6743


@pytest.mark.parametrize("font", ["Liberation Sans", "DejaVu Sans Mono", "DejaVu Serif"])
def test_text_fits_its_node_in_any_font(build, browser, font):
    graph = build("residual")
    names = graph.names | {"权重 with_a_rather_little_name_iiilll": graph.loss}
    svg = viz.draw(graph.loss, names=names, gradients=True).pipe("svg", encoding="utf-8")
    with browser.new_page() as page:
        page.set_content(f"<style>text {{ font-family: {font} }}</style>{svg[svg.index('<svg') :]}")
        assert page.locator(".node").count() > 5
        assert page.evaluate(TEXT_OUTSIDE_ITS_NODE) == []
