"""The course says what is so: its outputs, its quotations, its links and its pictures."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

from tinygrad_mlp.workshop.steps import STEPS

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


def flat(code):
    """The lines of code, without indentation, blank lines or docstrings."""
    lines = re.sub(r'""".*?"""', "", code, flags=re.DOTALL).splitlines()
    return "".join(f"\n{line.strip()}" for line in lines if line.strip()) + "\n"


@each_page
def test_each_excerpt_stands_whole_in_a_linked_source_file(page):
    linked = [page.parent / path for path, _ in links(page) if path.endswith(".py")]
    sources = [flat(path.read_text("utf-8")) for path in linked]
    for excerpt in re.findall(r"```py\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        assert any(flat(excerpt) in source for source in sources), excerpt


@each_page
def test_each_question_has_a_folded_answer(page):
    text = page.read_text("utf-8")
    assert text.count("**Try it.**") == text.count("<details><summary>Answer</summary>") > 0


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.title)
def test_each_step_is_built_on_the_page_that_the_checker_names(step):
    text = (DOCS / "course" / step.page).read_text("utf-8")
    assert str(step.number) in re.findall(r"\d+", re.search(r"## Build it: .*", text)[0])


@pytest.mark.parametrize(
    "page", [*PAGES, DOCS / "course" / "README.md", DOCS / "experiments.md"], ids=lambda p: p.stem
)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
