"""Numbers on the page do not mislead."""

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import viz
from tinygrad_mlp.viz.numbers import number
from tinygrad_mlp.viz.walkthrough.arrays import blocks


def test_a_block_has_its_smallest_mean_and_largest_entry():
    matrix = np.array([[1, 2, 3, 4, np.nan], [5, -6, 7, 8, 9]])
    found = blocks(np.vstack([matrix, matrix]), 2)
    np.testing.assert_array_equal(found["min"][0], [-6, 3])
    np.testing.assert_array_equal(found["mean"][0], [0.5, np.nan])
    np.testing.assert_array_equal(found["max"][0], [5, 9])


def test_the_page_writes_numbers_as_the_pictures_do(visit):
    rng = np.random.default_rng(0)
    values = [
        *(rng.normal(size=300) * 10.0 ** rng.integers(-12, 9, 300)),
        0.0,
        1e5,
        0.99999,
        1.0004,
    ]
    page = visit(viz.walkthrough(torch.ones(1, requires_grad=True) * 2))
    assert page.evaluate("(xs) => xs.map((x) => number(x))", values) == list(map(number, values))


def test_a_wide_table_wraps_and_a_cell_can_be_read(visit, read_step, screen):
    x = torch.full((4, 16), -8.87654e-11, requires_grad=True)
    page = visit(viz.walkthrough(x * 2), screen)
    assert not read_step(page)["cut"]
    page.tap("article:visible [data-flat='18']")
    assert page.text_content("article:visible output") == "[1, 2] = −8.87654e−11"


def test_a_heat_map_says_what_a_cell_is_and_lets_it_be_read(visit, screen):
    x = torch.rand(256, 640)
    x[0, 0] = -0.001
    page = visit(viz.walkthrough(x.requires_grad_() * 2), screen)
    figure, data = page.locator("article:visible figure"), x.detach().numpy().astype(float)
    for name, measure in {"min": np.min, "mean": np.mean, "max": np.max}.items():
        assert figure.locator(f"b.{name}").text_content() == number(measure(data))
    assert figure.locator("[aria-pressed=true]").text_content() == "mean"
    figure.locator("canvas").tap(position={"x": 1, "y": 1})
    block = data[:4, :10]
    reading = f"[0:4, 0:10]: min −0.001, mean {number(block.mean())}, max {number(block.max())}"
    assert figure.locator("output").text_content() == reading
    by_mean = figure.locator("canvas").evaluate("(canvas) => canvas.toDataURL()")
    figure.locator("button", has_text="min").tap()
    assert figure.locator("canvas").evaluate("(canvas) => canvas.toDataURL()") != by_mean


@pytest.mark.parametrize(
    ("function", "values", "alarm"),
    [
        (torch.log, [2, -0.001], "first nan is here: y[1] = nan, where x is −0.001"),
        (torch.exp, [1, 100], "first infinity is here: y[1] = inf, where x is 100"),
        (torch.sqrt, [4, 0], "first infinity is here: ∇x[1] = inf, where ∇y is 1"),
        (torch.tanh, [1, np.nan], "first nan is here: x[1] = nan"),
    ],
)
def test_the_first_nan_or_infinity_is_pointed_out(
    function, values, alarm, visit, read_step, screen
):
    x = torch.tensor(values, dtype=torch.float32, requires_grad=True)
    y = function(x)
    page = visit(viz.walkthrough(y.sum(), names={"x": x, "y": y}), screen, step=99)
    last = read_step(page)
    assert "Do not take this step" in last["text"] and not last["updated"]
    page.click("#alarm a")
    assert alarm in read_step(page)["text"]
    assert page.locator(".node.broken").count() == 1


def test_an_infinity_that_does_no_harm_leaves_the_update(visit, read_step):
    x = torch.ones(2, requires_grad=True)
    loss = (x + torch.tensor([0, -np.inf])).softmax(0)[0]
    page = visit(viz.walkthrough(loss), step=99)
    assert page.is_visible("#alarm") and read_step(page)["updated"]
