import pytest

pytest.importorskip("torch")

from hypothesis import Phase, find, settings
from parity.random_programs import judge, programs, tally

from tinygrad_mlp.core import views
from tinygrad_mlp.engine import guards


def test_no_program_silently_differs_and_few_are_needlessly_refused():
    outcomes = tally(600)
    assert outcomes["agree"] > 0.75 * outcomes.total()
    assert outcomes["only we refuse"] < 0.02 * outcomes.total()


def differs(program):
    try:
        judge(program)
    except AssertionError:
        return True
    return False


@pytest.mark.parametrize(
    "sabotage",
    [
        (guards, "changed", lambda *_, **__: False),
        (views.Viewing, "_refresh", lambda view: view._node),
    ],
    ids=["edits go unnoticed", "views do not follow their base"],
)
def test_the_programs_expose_a_broken_guard(monkeypatch, sabotage):
    monkeypatch.setattr(*sabotage)
    assert find(programs, differs, settings=settings(max_examples=2000, phases=[Phase.generate]))
