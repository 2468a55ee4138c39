"""The course says what is so: its outputs, its quotations, its links and its pictures."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
PAGES = sorted((DOCS / "course").glob("[0-9]*.md"))
code_of = runpy.run_path(str(DOCS / "course" / "redraw.py"))["code_of"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def links(page):
    """Pairs of a path and an anchor."""
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    return re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose)


@each_page
def test_code_prints_what_its_comments_say_and_draws_the_pictures(page, tmp_path, monkeypatch):
    code, printed = code_of(page), {}

    def record(*values):
        printed[inspect.currentframe().f_back.f_lineno] = " ".join(map(str, values))

    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "__main__", "print": record})

    lines = enumerate(code.splitlines(), start=1)
    assert printed == {n: line.partition("  # ")[2] for n, line in lines if "print(" in line}
    shown = re.findall(r"\]\(images/(.*?)\)", page.read_text("utf-8"))
    assert sorted(shown) == sorted(path.name for path in tmp_path.iterdir())


@each_page
def test_quoted_lines_stand_in_a_linked_source_file(page):
    text = page.read_text("utf-8")
    linked = [page.parent / path for path, _ in links(page) if path.endswith(".py")]
    source = {line.strip() for path in linked for line in path.read_text("utf-8").splitlines()}
    for excerpt in re.findall(r"```py\n(.*?)```", text, re.DOTALL):
        assert {line.strip() for line in excerpt.splitlines()} <= source


def test_the_guide_to_backward_names_what_is_there():
    text = (DOCS / "course" / "3-backward.md").read_text("utf-8")
    source = (DOCS.parent / "tinygrad_mlp" / "engine" / "backward.py").read_text("utf-8")
    names = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)))
    assert names
    assert [name for name in names if name not in source] == []


@pytest.mark.parametrize(
    "page", [*PAGES, DOCS / "course" / "README.md", DOCS / "experiments.md"], ids=lambda p: p.stem
)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
