import inspect
import json
import re

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import viz
from tinygrad_mlp.kernels import linalg
from tinygrad_mlp.viz.walkthrough.page import _shrink

READ_STEP = """() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const read = (figure) => ({
    caption: figure.querySelector("b").textContent,
    exact: all("td", figure).map((cell) => cell.title),
    text: all("td", figure).map((cell) => cell.textContent),
    norm: figure.querySelector(".norm")?.textContent,
  });
  const step = document.getElementById("step");
  const pane = document.getElementById("graph").getBoundingClientRect();
  const inView = (box) => box.bottom > pane.top && box.top < pane.bottom;
  return {
    phase: step.querySelector(".phase").textContent,
    label: step.querySelector("h2").firstChild.textContent,
    text: step.textContent,
    lit: all(".node.current").filter((node) => inView(node.getBoundingClientRect())).length,
    badges: all(".badge").map((badge) => badge.textContent),
    rules: all(".rule").map((rule) => rule.textContent),
    incoming: all(".incoming").map(read),
    parts: all(".part").map(read),
    outgoing: all(".outgoing").map(read),
    overflows: [document.documentElement, step].some((x) => x.scrollWidth > x.clientWidth),
  };
}"""


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file. The test fails on any console message, dialog or request."""
    page, trouble, path = browser.new_page(reduced_motion="reduce"), [], tmp_path / "page.html"
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: trouble.append(message))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request))

    def open_page(html, width=1280):
        path.write_text(html, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 760})
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not trouble


def every_step(page):
    steps = [page.evaluate(READ_STEP)]
    for _ in range(int(page.get_attribute("#slider", "max"))):
        page.keyboard.press("ArrowRight")
        steps.append(page.evaluate(READ_STEP))
    return steps


def floats(texts):
    return np.array([float(text.replace("−", "-")) for text in texts])


@pytest.mark.parametrize("width", [1280, 390])
def test_every_step_shows_autograds_gradients(case, visit, width):
    case.loss.backward()
    page = visit(viz.walkthrough(case.loss, case.model, names=case.names).html, width)
    steps = every_step(page)
    assert re.fullmatch("Start(Forward)+(Backward)+Done", "".join(s["phase"] for s in steps))
    assert all(step["lit"] == 1 for step in steps[1:-1])
    assert not any(step["overflows"] for step in steps)
    assert not any(re.search("undefined|null|object", step["text"]) for step in steps)
    incoming = {step["label"]: step["incoming"][0] for step in steps if step["incoming"]}
    for name, grad in case.grads.items():
        shown = incoming[name]
        if shown["norm"]:
            size = np.linalg.norm(grad.astype(float))
            np.testing.assert_allclose(floats([shown["norm"]]), size, rtol=5e-3)
        else:
            np.testing.assert_array_equal(floats(shown["exact"]).astype(grad.dtype), grad.ravel())
            np.testing.assert_allclose(
                floats(shown["text"]), grad.ravel(), atol=0.05 * abs(grad).max()
            )


def test_a_shared_node_waits_for_its_shares_and_sums_them(build, visit):
    graph = build("diamond")
    steps = every_step(visit(viz.walkthrough(graph.loss, names=graph.names).html))
    turns = {step["label"]: step for step in steps if step["phase"] == "Backward"}
    assert list(turns) == ["loss", "right", "left", "h", "w", "x"]
    assert turns["loss"]["rules"] == ["lambda g: g * b", "lambda g: g * a"]
    assert "y = tanh x" in turns["left"]["text"]
    assert "h must wait for left" in turns["right"]["text"]
    assert turns["right"]["badges"] == ["waiting: 1 of 2"]
    sent = [turns[name]["outgoing"][0]["exact"] for name in ("right", "left")]
    assert [part["exact"] for part in turns["h"]["parts"]] == sent
    np.testing.assert_allclose(sum(map(floats, sent)), graph.grads["h"], rtol=1e-6)


def test_buttons_slider_keys_and_nodes_move_through_the_steps(build, visit):
    page = visit(viz.walkthrough(build("diamond").loss).html)
    moves = [
        (lambda: page.keyboard.press("ArrowLeft"), 0),
        (lambda: page.click("#next"), 1),
        (lambda: page.fill("#slider", "7"), 7),
        (lambda: page.press("#slider", "ArrowLeft"), 6),
        (lambda: page.click("#previous"), 5),
        (lambda: page.click("#n2"), 8),
        (lambda: page.click("#to-forward"), 1),
        (lambda: page.keyboard.press("End"), 11),
    ]
    for move, step in moves:
        move()
        assert page.text_content("#counter") == f"{step} / 11"


def test_names_stay_text_also_in_a_notebooks_frame(awkward_names, visit):
    names = {name: torch.ones((), requires_grad=True) for name in awkward_names}
    walkthrough = viz.walkthrough(sum(names.values()), names=names, title="</title><b>$x")
    page = visit(walkthrough.html)
    assert set(awkward_names) <= {step["label"] for step in every_step(page)}
    assert page.text_content("h1") == page.title() == "</title><b>$x"

    frame = visit("<meta charset=utf-8>" + walkthrough._repr_html_()).frame_locator("iframe")
    frame.locator("#next").click()
    assert frame.locator(".phase").text_content() == "Forward"


def test_infinite_empty_broadcast_and_folded(visit):
    x, layer = torch.zeros(3, 30, requires_grad=True), torch.nn.Linear(30, 2)
    output = layer(x.log()) + x[:0].sum() + x[0, :2].sqrt()
    text = "".join(s["text"] for s in every_step(visit(viz.walkthrough(output, depth=0).html)))
    for words in ("nan", "inf", "empty", "summed over its copies", "those of the sum"):
        assert words in text


def test_the_page_for_mnist_is_small_and_has_each_operands_own_rule(build, tmp_path):
    graph, path = build("mnist"), tmp_path / "mnist.html"
    page = viz.walkthrough(graph.loss, graph.model, path).html
    assert path.read_text(encoding="utf-8") == page
    assert path.stat().st_size < 5_000_000
    record = json.loads(re.search('application/json">(.*?)</script>', page)[1])
    rules = {share["role"]: share["rule"] for share in record["shares"][1:4]}
    source = inspect.getsource(linalg.linear)
    assert re.search(r",\s+".join(re.escape(rules[x]) for x in ("x", "weight", "bias")), source)


def test_a_heat_map_keeps_spikes_and_their_signs():
    matrix = np.full((100, 100), 0.1)
    matrix[3, 97], matrix[60, 1] = -5, 7
    np.testing.assert_array_equal(_shrink(matrix, 2), [[0.1, -5], [7, 0.1]])


def test_too_many_steps_are_refused():
    with pytest.raises(ValueError, match=r"up to 1,000.*viz.draw"):
        viz.walkthrough(sum(torch.ones(600, requires_grad=True)))
