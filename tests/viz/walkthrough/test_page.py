"""The page as a whole: its steps, its controls, other browsers and paper."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import viz


def floats(texts):
    return np.array([float(text.replace("−", "-")) for text in texts])


def check_steps(steps, graph):
    phases = "".join(step["phase"] for step in steps)
    assert re.fullmatch("Start(Forward)+(Backward)+CompareUpdate", phases)
    assert all(step["lit"] == 1 for step in steps[1:-2])
    assert not any(step["cut"] for step in steps)
    assert not any(re.search("undefined|null|object", step["text"]) for step in steps)
    backward = [step for step in steps if step["phase"] == "Backward"]
    gradients = {step["label"]: step["total"] or step["links"][0]["incoming"] for step in backward}
    for name, grad in graph.grads.items():
        shown = gradients[name]
        if shown["norm"]:
            size = np.linalg.norm(grad.astype(float))
            np.testing.assert_allclose(floats([shown["norm"]]), size, rtol=5e-3)
        else:
            np.testing.assert_allclose(floats(shown["exact"]), grad.ravel(), rtol=1e-6)


@pytest.mark.slow
def test_every_step_shows_autograds_gradients_whole(case, visit, every_step, screen):
    case.loss.backward()
    page = visit(viz.walkthrough(case.loss, case.model, names=case.names), screen)
    check_steps(every_step(page), case)


@pytest.mark.slow
def test_firefox_shows_the_same_steps(build, firefox, read_step, every_step, screen, tmp_path):
    graph, path = build("residual"), tmp_path / "page.html"
    viz.walkthrough(graph.loss, graph.model, path, names=graph.names)
    firefox.visit(path, screen)
    check_steps(every_step(firefox), graph)
    firefox.reload()
    assert read_step(firefox)["phase"] == "Update"


def test_the_first_step_explains_and_the_last_updates(build, visit, every_step):
    graph = build("xor")
    first, *_, last = every_step(visit(viz.walkthrough(graph.loss, graph.model, lr=0.5)))
    assert all(words in first["text"] for words in ("The gradient of", "nabla", "The chain rule"))
    graph.loss.backward()
    torch.optim.SGD(graph.model.parameters(), lr=0.5).step()
    updated = {figure["caption"]: floats(figure["exact"]) for figure in last["updated"]}
    for name, weight in graph.model.named_parameters():
        np.testing.assert_allclose(updated[f"new {name}"], weight.detach().flatten(), rtol=1e-6)


def test_a_node_with_two_uses_waits_and_sums(build, visit, every_step, screen):
    graph = build("diamond")
    steps = every_step(visit(viz.walkthrough(graph.loss, names=graph.names), screen))
    turns = {step["label"]: step for step in steps if step["phase"] == "Backward"}
    assert list(turns) == ["loss", "right", "left", "h", "w", "x"]
    assert "h must wait for left" in turns["right"]["text"]
    assert turns["right"]["badges"] == ["waiting: 1 of 2"]
    sent = [turns[name]["links"][0]["outgoing"]["exact"] for name in ("right", "left")]
    assert [part["exact"] for part in turns["h"]["parts"]] == sent
    np.testing.assert_allclose(sum(map(floats, sent)), graph.grads["h"], rtol=1e-6)


def test_gradient_sizes_are_compared_and_edge_colours_have_a_key(build, visit, screen):
    graph = build("deep")
    page = visit(viz.walkthrough(graph.loss, graph.model), screen, step=999)
    page.click("#previous")
    chart = page.locator(".chart").first
    names, sizes = (chart.locator(x).all_text_contents() for x in ("a", "> span"))
    norms = [np.linalg.norm(graph.grads[name[1:]].astype(float)) for name in names]
    np.testing.assert_allclose(floats(sizes), norms, rtol=5e-3)
    widths = chart.locator("i").evaluate_all("bars => bars.map((bar) => bar.offsetWidth)")
    assert len(widths) == 40 and np.corrcoef(widths, np.log(norms))[0, 1] > 0.999
    assert page.is_visible("#edge-key >> text=1e−12")


def test_buttons_slider_keys_and_nodes_move_through_the_steps(build, visit):
    page = visit(viz.walkthrough(build("diamond").loss))
    moves = [
        (lambda: page.keyboard.press("ArrowLeft"), 0),
        (lambda: page.click("#next"), 1),
        (lambda: page.fill("#slider", "7"), 7),
        (lambda: page.press("#slider", "ArrowLeft"), 6),
        (lambda: page.click("#previous"), 5),
        (lambda: page.click("#n2"), 8),
        (lambda: page.click("#to-forward"), 1),
        (lambda: page.keyboard.press("End"), 12),
    ]
    for move, step in moves:
        move()
        assert page.text_content("#counter") == f"{step} / 12"


def test_an_input_leads_to_the_step_that_uses_it(build, visit, read_step):
    graph = build("xor")
    for step, phase in [(3, "Forward"), (5, "Backward")]:
        page = visit(viz.walkthrough(graph.loss, names=graph.names), step=step)
        page.click("#fit")
        page.locator(".node", has_text=re.compile(r"INPUT\s+x")).click()
        assert (read_step(page)["phase"], read_step(page)["label"]) == (phase, "first")


def test_a_step_has_a_link_and_outlives_a_reload(build, visit):
    page = visit(viz.walkthrough(build("diamond").loss), step=6)
    page.click("#next")
    assert page.url.endswith("#step-7") and page.get_attribute("#counter", "href") == "#step-7"
    page.reload()
    assert page.text_content("#counter") == "7 / 12"
    page.evaluate("location.hash = '#step-2'")
    page.wait_for_selector("#counter >> text=2 / 12")


def test_down_and_page_down_scroll_the_panel(build, visit, screen):
    page = visit(viz.walkthrough(build("xor").loss), screen, step=6)
    page.focus("#slider")
    places = []
    for key in ("ArrowDown", "PageDown", "PageUp", "ArrowUp"):
        page.keyboard.press(key)
        places.append(page.evaluate("document.getElementById('panel').scrollTop"))
    assert 0 < places[0] < places[1] - 200 and places[3] == 0
    assert page.text_content("#counter").startswith("6 /")


def test_the_graph_zooms_drags_and_fits_by_mouse_and_by_touch(build, visit, screen):
    page = visit(viz.walkthrough(build("deep").loss), screen, step=20)
    pane, node = page.locator("#graph").bounding_box(), page.locator(".node.current")
    x, y = pane["x"] + pane["width"] / 2, pane["y"] + pane["height"] / 2
    device = page.context.new_cdp_session(page)

    def touch(*positions):
        for kind, points in zip(["Start", "Move", "End"], [*positions, []], strict=True):
            points = [{"x": x + dx, "y": y + dy} for dx, dy in points]
            device.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    def drag():
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x, y + 60)
        page.mouse.up()

    def change_by(action):
        before = node.bounding_box()
        action()
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)))")
        after = node.bounding_box()
        return round(after["width"] / before["width"], 1), round(after["y"] - before["y"])

    assert change_by(drag) == (1, 60)
    assert change_by(lambda: touch([(0, 0)], [(0, -60)])) == (1, -60)
    assert change_by(lambda: page.mouse.wheel(0, -100))[0] > 1
    assert change_by(lambda: touch([(-60, 0), (60, 0)], [(-30, 0), (30, 0)]))[0] == 0.5
    assert change_by(lambda: page.tap("#zoom-in"))[0] == 1.4
    assert page.text_content("#counter").startswith("20 /")
    page.click("#fit")
    whole = page.locator("#graph .graph").bounding_box()
    assert pane["y"] <= whole["y"] and whole["y"] + whole["height"] <= pane["y"] + pane["height"]


@pytest.mark.slow
def test_on_paper_there_is_the_whole_graph_and_then_every_step(build, visit, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext on PATH")
    graph, path = build("xor"), tmp_path / "page.pdf"
    page = visit(viz.walkthrough(graph.loss, graph.model, names=graph.names), step=2)
    page.pdf(path=path, format="A4")
    text = subprocess.check_output(["pdftotext", "-layout", path, "-"], encoding="utf-8")
    picture, *sheets = text.split("\f")[:-1]
    assert all(name in picture for name in ("fc1.weight", "fc2.bias", "loss = mse"))
    assert all(len(sheet.split()) > 20 for sheet in sheets)
    assert re.findall(r"STEP(\d+)", text.replace(" ", "")) == [str(step) for step in range(15)]
    assert all(viz.numbers.number(x) in text for x in graph.grads["fc1.weight"].ravel().tolist())


def test_names_stay_text_also_in_a_notebooks_frame(awkward_names, visit, every_step):
    names = {name: torch.ones((), requires_grad=True) for name in awkward_names}
    walkthrough = viz.walkthrough(sum(names.values()), names=names, title="</title><b>{{ x }}")
    page = visit(walkthrough)
    assert set(awkward_names) <= {step["label"] for step in every_step(page)}
    assert page.text_content("h1") == page.title() == "</title><b>{{ x }}"

    frame = visit("<meta charset=utf-8>" + walkthrough._repr_html_()).frame_locator("iframe")
    frame.locator("#next").click()
    frame.locator("#to-backward").click()
    assert frame.locator("article:visible .phase").text_content() == "Backward"


def test_empty_broadcast_and_folded(visit, every_step):
    x, layer = torch.ones(3, 30, requires_grad=True), torch.nn.Linear(30, 2)
    output = layer(x) + x[:0].sum() + x[0, :2]
    text = "".join(s["text"] for s in every_step(visit(viz.walkthrough(output, depth=0))))
    for words in ("empty", "summed over its copies", "those of the sum"):
        assert words in text


def test_the_page_for_mnist_is_small(build, tmp_path):
    graph, path = build("mnist"), tmp_path / "mnist.html"
    assert viz.walkthrough(graph.loss, graph.model, path).html == path.read_text(encoding="utf-8")
    assert path.stat().st_size < 2_000_000


def test_bad_arguments():
    x, data = torch.ones(2, requires_grad=True), torch.ones(2)
    cases = [
        ({"mode": "backward"}, "reverse, forward"),
        ({"mode": "forward"}, "wrt=x"),
        ({"wrt": x}, 'need mode="forward"'),
        ({"mode": "forward", "wrt": data}, "requires_grad_"),
        ({"mode": "forward", "wrt": x + 1}, "not computed from wrt"),
        ({"mode": "forward", "wrt": x, "tangent": torch.ones(3)}, "tangent has shape"),
        ({"lr": 0}, "above 0"),
    ]
    for arguments, message in cases:
        with pytest.raises((TypeError, ValueError), match=message):
            viz.walkthrough((x * data).sum(), **arguments)
    with pytest.raises(ValueError, match=r"up to 1,000.*viz.draw"):
        viz.walkthrough(sum(torch.ones(600, requires_grad=True)))
