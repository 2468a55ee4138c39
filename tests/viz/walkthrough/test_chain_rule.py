"""A step can be done again on paper: its formula, its values and one entry in numbers."""

import re

import numpy as np
import pytest

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp import viz
from tinygrad_mlp.cli import main


def floats(texts):
    return np.array([float(text.replace("−", "-")) for text in texts])


def on_paper(text):
    """The value of arithmetic as the page writes it."""
    signs = {"−": "-", "·": "*", "²": "**2", "^": "**", "≤": "<=", "ln(": "log("}
    for sign, python in signs.items():
        text = text.replace(sign, python)
    return eval(text, vars(np) | {"sigmoid": lambda x: 1 / (1 + np.exp(-x))})


def links_of(steps):
    return [link for step in steps for link in step["links"]]


def test_a_derivative_is_in_the_users_names_with_its_numbers(visit, every_step, screen):
    a, b = torch.tensor(2.0, requires_grad=True), torch.tensor(-3.0, requires_grad=True)
    c = b * a
    page = visit(viz.walkthrough(c + a, names={"a": a, "b": b, "y": c}), screen)
    steps = every_step(page)
    to_b, to_a = links_of(steps)[2:]
    assert (to_b["formula"], to_b["used"]) == ("∇b = ∇y · a", {"a": ["2"]})
    assert to_a["formula"] == "contribution to ∇a = ∇y · b"
    assert to_a["entry"] == "contribution to ∇a = 1 · (−3) = −3"
    assert [to_a[part]["exact"] for part in ("incoming", "local", "outgoing")] == [
        *(["1"], ["−3"], ["−3"])
    ]
    assert (to_a["local"]["caption"], to_a["rule"]) == ("∂y/∂a", "lambda g: g * a")
    assert "where g is ∇y and a is b" in steps[4]["text"]


def test_explain_can_be_done_again_from_the_page_alone(visit, every_step, screen, tmp_path):
    assert main(["explain", "--out", str(tmp_path / "run")]) == 0
    html = (tmp_path / "run" / "walkthrough.html").read_text(encoding="utf-8")
    steps = every_step(visit(html, screen))
    assert not any(step["cut"] for step in steps)
    loss, to_h, to_weight, to_bias, tanh, first_weight, _ = links_of(steps)

    def read(link, name, *shape):
        return floats(link[name]["exact"] if name in link else link["used"][name]).reshape(shape)

    p, g = read(loss, "p", 4, 2), read(to_h, "incoming", 4, 2)
    expected = [
        (loss, (p - read(loss, "one_hot", 4, 2)) / read(loss, "n")),
        (to_h, g @ read(to_h, "fc2.weight", 2, 3)),
        (to_weight, g.T @ read(to_weight, "h", 4, 3)),
        (to_bias, g.sum(axis=0)),
        (tanh, read(tanh, "incoming", 4, 3) * (1 - read(tanh, "h", 4, 3) ** 2)),
        (first_weight, read(first_weight, "incoming", 4, 3).T @ read(first_weight, "x", 4, 2)),
    ]
    for link, gradient in expected:
        np.testing.assert_allclose(read(link, "outgoing", -1), gradient.ravel(), atol=1e-6)
    assert tanh["formula"] == "∇z = ∇h · (1 − h²)"
    assert not any(re.search(r"\b[gy]\b", link["formula"]) for link in links_of(steps))


def test_a_click_works_out_that_entry(visit, screen):
    x, w = torch.tensor([[1.0, 2], [3, 4]]), torch.tensor([[5.0], [6]], requires_grad=True)
    h = x @ w
    page = visit(viz.walkthrough((h * h).sum(), names={"x": x, "w": w, "h": h}), screen, step=6)
    page.click("article:visible .outgoing [data-flat='1']")
    worked = page.locator("article:visible .worked")
    assert worked.locator(".entry").text_content() == "∇w[1, 0] = 380"
    assert worked.locator("tr").all_text_contents()[1:] == [
        "∇h[0, 0]34·∂h[0, 0]/∂w[1, 0]2=68",
        "∇h[1, 0]78·∂h[1, 0]/∂w[1, 0]4=312",
        "sum=380",
    ]


OPERATIONS = [
    *(torch.tanh, torch.sigmoid, torch.relu, torch.exp, torch.log, torch.sqrt, torch.sin),
    *(F.silu, F.softplus, F.leaky_relu, F.elu, F.dropout, torch.neg, torch.abs, torch.cosh),
    *(lambda x: x**3, lambda x: 2 / x, lambda x: x / x[0], lambda x: x ** x[:, :1]),
    *(lambda x: x.clamp(0.6, 0.9), lambda x: x.maximum(x.T), lambda x: x % 0.3, lambda x: x @ x),
    *(lambda x: x.softmax(0), lambda x: x.log_softmax(1), lambda x: x.cumsum(0), torch.norm),
    *(lambda x: x.mean(0), lambda x: x.max(), lambda x: x.logsumexp(1), lambda x: x[[1, 1]]),
    *(lambda x: F.layer_norm(x, (3,)), lambda x: torch.cat([x, x]), lambda x: x.reshape(-1)),
    *(lambda x: F.mse_loss(x, x.T), lambda x: F.l1_loss(x, x.T), lambda x: F.huber_loss(x, x.T)),
    lambda x: F.cross_entropy(x, torch.tensor([2, 0, 1])),
    lambda x: F.cross_entropy(x, torch.tensor([2, 0, 1]), reduction="none"),
    lambda x: F.cross_entropy(x, x.softmax(1)),
    lambda x: F.nll_loss(x, torch.tensor([2, 0, 1])),
    lambda x: F.binary_cross_entropy(x / 2, x.T / 2),
    lambda x: F.binary_cross_entropy_with_logits(x, x.T / 2),
]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_the_numbers_in_each_formula_give_its_result(mode, visit):
    x = (torch.rand(3, 3) + 0.3).requires_grad_()
    loss = sum((f(x) * 1.5).sum() for f in OPERATIONS)
    wrt, tangent = (x, torch.rand(3, 3)) if mode == "forward" else (None, None)
    page = visit(viz.walkthrough(loss, mode=mode, wrt=wrt, tangent=tangent))
    entries = page.evaluate("""() => {
      dispatchEvent(new Event("beforeprint"));
      return [...document.querySelectorAll(".outgoing [data-flat]")].map((cell) => {
        cell.click();
        return cell.closest(".link").querySelector(".worked").textContent.match(/no sum/)?.[0]
          ?? cell.closest(".link").querySelector(".entry").textContent;
      });
    }""")
    assert "no sum" not in entries
    worked = {tuple(entry.split(" = ")[1:]) for entry in entries if entry.count(" = ") == 2}
    assert len(worked) > 150
    for formula, result in worked:
        assert on_paper(formula) == pytest.approx(on_paper(result), rel=0.03, abs=0.01), formula


class Clipped(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, g):
        return g.clamp(-1, 1)


def test_a_rule_that_is_no_product_is_shown_as_code_and_not_worked_out(visit, every_step):
    x = torch.ones(2, requires_grad=True)
    step = every_step(visit(viz.walkthrough((Clipped.apply(x) * 5).sum(), names={"x": x})))[6]
    (link,) = step["links"]
    assert link["rule"] == "def backward(ctx, g): return g.clamp(-1, 1)"
    assert (link["used"]["x"], link["local"]) == (["1", "1"], None)
    assert "no sum of finite products" in step["text"]


def test_forward_mode_refuses_a_backward_that_it_cannot_turn_around():
    class InNumPy(Clipped):
        backward = staticmethod(lambda ctx, g: torch.tensor(g.detach().numpy()))

    x = torch.ones(2, requires_grad=True)
    for function in (Clipped, InNumPy):
        with pytest.raises(RuntimeError, match="Use reverse mode"):
            viz.walkthrough(function.apply(x), mode="forward", wrt=x)


def test_an_intermediate_value_never_takes_a_users_name():
    p = torch.ones(1, 2, requires_grad=True)
    html = viz.walkthrough(F.cross_entropy(p, torch.tensor([0])), names={"p": p}).html
    assert "<var>p′</var> = softmax(<var>p</var>)" in html


@pytest.mark.parametrize("after_backward", [False, True])
@pytest.mark.parametrize(("name", "wrt"), [("diamond", "x"), ("diamond", "h"), ("xor", "first")])
def test_forward_mode_ends_on_the_gradient_times_the_tangent(
    name, wrt, after_backward, build, visit, every_step, screen
):
    graph = build(name)
    if after_backward:
        graph.loss.backward()
    moved = graph.names[wrt]
    tangent = torch.randn_like(moved)
    page = viz.walkthrough(
        graph.loss, names=graph.names, mode="forward", wrt=moved, tangent=tangent
    )
    steps = every_step(visit(page, screen))
    assert re.fullmatch("Start(Forward)+Compare", "".join(step["phase"] for step in steps))
    assert not any(step["cut"] for step in steps)
    expected = (graph.grads[wrt] * tangent.numpy()).sum()
    np.testing.assert_allclose(floats(steps[-1]["total"]["exact"]), expected, rtol=1e-4)
    both = re.findall(r"mode: [^=]+= (\S+)", steps[-1]["text"])
    np.testing.assert_allclose(floats(both), [expected, expected], rtol=5e-3)


def test_forward_mode_writes_a_matrix_product_by_the_product_rule(build, visit, every_step):
    graph = build("xor")
    weight = graph.model.fc1.weight
    page = viz.walkthrough(graph.loss, graph.model, names=graph.names, mode="forward", wrt=weight)
    first, _, second, _ = (link["formula"] for link in links_of(every_step(visit(page))))
    assert (first, second) == ("dfirst = x @ dfc1.weightᵀ", "doutput = dhidden @ fc2.weightᵀ")


def test_forward_mode_sums_the_contributions_of_two_operands(build, visit, every_step):
    graph = build("diamond")
    page = viz.walkthrough(graph.loss, names=graph.names, mode="forward", wrt=graph.names["x"])
    _, h, left, _, loss, _ = every_step(visit(page))
    assert h["links"][0]["entry"] == "dh = 1 · 3 = 3"
    assert left["links"][0]["formula"] == "dleft = dh · (1 − left²)"
    total = sum(floats(part["exact"]) for part in loss["parts"])
    np.testing.assert_allclose([total, floats(loss["total"]["exact"])], graph.grads["x"], rtol=1e-5)
