from xml.etree import ElementTree

import graphviz
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import nn, viz
from tinygrad_mlp.models import MLP
from tinygrad_mlp.viz.numbers import colour, norm, number


def texts(picture, kind="node"):
    """The lines of text in each node, edge or cluster of the SVG."""
    groups = ElementTree.fromstring(picture.pipe("svg")).iterfind(f".//{{*}}g[@class='{kind}']")
    return [[text.text for text in group.iterfind("{*}text")] for group in groups]


def test_nodes_say_what_they_are_with_names_shapes_and_values():
    layer = nn.Linear(2, 1)
    layer.load_state_dict({"weight": torch.tensor([[2.0, -1]]), "bias": torch.tensor([0.5])})
    layer.bias.requires_grad_(False)
    x = torch.tensor([[3.0, 4]])
    y = layer(x)
    picture = viz.draw((y**2).sum(), names={"x": x, "y": y})
    assert isinstance(picture, graphviz.Digraph)
    assert sorted(texts(picture)) == [
        ["FROZEN PARAMETER", "bias", "(1,)", "0.5"],
        ["INPUT", "x", "1 × 2", "3", "4"],
        ["LOSS", "sum", "6.25"],
        ["PARAMETER", "weight", "1 × 2", "2", "−1"],
        ["power", "y ** 2", "1 × 1", "6.25"],
        ["y = linear", "1 × 1", "2.5"],
    ]


def test_a_batch_keeps_its_name_when_the_model_flattens_it():
    model, images = MLP([784, 10]), torch.rand(8, 28, 28)
    assert ["INPUT", "images", "8 × 784"] in texts(
        viz.draw(model(images), names={"images": images})
    )


def test_edges_show_the_contributions_to_a_shared_node(build):
    graph = build("diamond")
    shown = texts(viz.draw(graph.loss, gradients=True), "edge")
    expected = ["9.37", "1.56", "0.407", "2.72", "2.25", "0.905"]
    assert sorted(shown) == sorted([f"∇ {x}"] for x in expected)


def test_a_tensor_with_several_edges_shows_their_sum(build):
    graph = build("diamond")
    nodes = texts(viz.draw(graph.loss, names=graph.names, gradients=True))
    assert [lines for lines in nodes if "total" in lines[-1]] == [
        ["h = multiply", "x · w", "1.5", "total ∇ 3.12"]
    ]


@pytest.mark.parametrize("typed", ["x[0]", "x[-1, 1:]", "x[:, ::2]", "x[..., None]", "x[rows, 0]"])
def test_an_index_is_shown_as_it_was_typed(typed):
    names = {"x": torch.ones(2, 3, requires_grad=True), "rows": torch.tensor([1, 0])}
    part = eval(typed, dict(names))
    assert typed in {lines[1] for lines in texts(viz.draw(part, names=names))}
    assert any(typed in lines for lines in texts(viz.draw(part, names=names | {"part": part})))


def test_an_assignment_shows_its_index():
    x = torch.ones(3, requires_grad=True)
    h = x * 2
    h[1:] = x[0]
    assert any("multiply[1:] = x[0]" in lines for lines in texts(viz.draw(h, names={"x": x})))


def test_several_outputs_each_start_from_their_own_gradient():
    x = torch.tensor(2.0, requires_grad=True)
    square = x**2
    outputs = [square * 3, square, x.exp()]
    nodes = texts(viz.draw(outputs, names={"x": x}, gradient=[10, None, torch.tensor(0.0)]))
    ends = sorted(lines[-1] for lines in nodes if lines[0] == "LOSS")
    assert ends == ["given ∇ 0", "given ∇ 10", "total ∇ 31"]
    assert ["LEAF", "x", "2", "total ∇ 124"] in nodes
    assert texts(viz.draw([square, square], gradients=True), "edge") == [["∇ 8"]]


def test_a_gradient_to_start_from():
    y = torch.tensor([1.0, 2], requires_grad=True) * 3
    assert texts(viz.draw(y, gradient=torch.tensor([1, -2])), "edge") == [["3", "−6"]]
    with pytest.raises(ValueError, match=r"shape \(3,\).*which is \(2,\)"):
        viz.draw(y, gradient=torch.ones(3))
    with pytest.raises(ValueError, match="list of 2"):
        viz.draw([y, y], gradient=torch.ones(2))
    with pytest.raises(ValueError, match="empty"):
        viz.draw([])


def test_a_worksheet_gives_no_answer_away(build):
    graph = build("diamond")
    assert "On each edge" in viz.draw(graph.loss, gradients=True).source
    sheet = viz.draw(graph.loss, gradients=True, blank=True, key=False).source
    assert ">0.5<" in sheet and ">3<" in sheet
    assert not any(x in sheet for x in ("1.5", "2.04", "9.37", "3.12", colour(9.37), "each edge"))
    backward_only = viz.draw(graph.loss, blank="gradients")
    assert "2.04" in backward_only.source
    assert texts(backward_only, "edge") == [["∇ ______"]] * 6


def test_spaces_and_joiners_of_other_scripts_are_kept():
    x, name = torch.ones((), requires_grad=True), "权重\u3000一\u200c\u00a0二"
    assert ["LEAF", name, "1"] in texts(viz.draw(x * 2, names={name: x}))


def test_large_gradients_show_their_norm_in_its_colour(build):
    graph = build("mnist")
    picture, size = viz.draw(graph.loss, gradients=True), norm(graph.grads["fc1.weight"])
    assert [f"‖∇‖ {number(size)}"] in texts(picture, "edge")
    assert colour(size) in picture.source
    assert len({colour(x) for x in (1e-12, 1e-6, 1, 100, float("nan"))}) == 5


def test_same_text_before_and_after_backward_and_for_a_rebuilt_graph(build):
    sources = set()
    for _ in range(2):
        torch.manual_seed(1)
        graph = build("mnist")
        sources.add(viz.draw(graph.loss, gradients=True, names=graph.names).source)
        assert all(p.grad is None for p in graph.model.parameters())
        graph.loss.backward()
        sources.add(viz.draw(graph.loss, gradients=True, names=graph.names).source)
    assert len(sources) == 1


def test_a_gradient_made_with_create_graph():
    x = torch.tensor(2.0, requires_grad=True)
    (slope,) = torch.autograd.grad(x**3, x, create_graph=True)
    picture = viz.draw(slope, gradients=True)
    assert [lines[-1] for lines in texts(picture) if lines[0] == "LOSS"] == ["12"]
    assert ["∇ 12"] in texts(picture, "edge")


def test_depth_folds_modules(build):
    graph = build("residual")

    def titles(depth, kind):
        return {lines[0] for lines in texts(viz.draw(graph.loss, depth=depth), kind)}

    assert titles(0, "node") == {"INPUT", "MLP", "LOSS"}
    assert {"fc1: Linear", "block1: Residual"} <= titles(1, "node")
    assert titles(1, "cluster") == {"MLP"}
    assert {"block1: Residual", "block1.fc2: Linear"} <= titles(None, "cluster")


def test_an_edge_into_a_folded_module_sums_the_uses_inside():
    class Square(nn.Module):
        def forward(self, x):
            return x * x

    x, square = torch.tensor(3.0, requires_grad=True), Square()
    assert texts(viz.draw(square(x), depth=0, gradients=True), "edge") == [["∇ 6"]]


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_large_graph_folds_to_its_layers(wrapped):
    model = MLP([8] * 51)
    model = nn.Sequential(model) if wrapped else model
    picture = viz.draw(model(torch.rand(4, 8)).sum(), gradients=True)
    assert len(texts(picture)) == 1 + 50 + 49 + 1
    assert len(texts(picture, "edge")) == 100


@pytest.mark.parametrize("length", range(7, 20))
def test_a_chain_in_rows_keeps_every_node_and_edge(length):
    model, criterion = nn.Sequential(*[nn.Linear(2, 2) for _ in range(length)]), nn.MSELoss()
    loss = criterion(model(torch.rand(3, 2)), torch.rand(3, 2))
    picture = viz.draw(loss, depth=1, gradients=True)
    assert "rank=same" in picture.source
    assert (len(texts(picture)), len(texts(picture, "edge"))) == (length + 3, length + 2)


@pytest.mark.parametrize(("steps", "limit"), [(1_500, "1,000 nodes"), (11_000, "10,000 nodes")])
def test_too_large_a_graph_is_refused_with_a_way_out(steps, limit):
    x = torch.tensor(1.0, requires_grad=True)
    for _ in range(steps):
        x = x + 1
    with pytest.raises(ValueError, match=f"{limit}.*detach"):
        viz.draw(x)


def test_names_stay_text(awkward_names):
    for name in awkward_names:
        model, x = nn.Sequential(), torch.ones(1, 1)
        model.add_module(name, nn.Linear(1, 1))
        picture = viz.draw(model(x), names={name: x})
        nodes = {"\n".join(lines[1:-2]) for lines in texts(picture)}
        assert {name, f"{name}.weight"} <= nodes
        assert f"{name}: Linear" in ["\n".join(lines) for lines in texts(picture, "cluster")]


@pytest.mark.parametrize("name", ["", " ", "\n", "\0\x1b\ud800\uffff", "long" * 10_000], ids=len)
def test_names_that_cannot_be_printed_as_they_are(name):
    x = torch.ones(1, requires_grad=True)
    assert len(texts(viz.draw(x * 2, names={name: x}))) == 2
    assert "<svg" in viz.walkthrough(x * 2, names={name: x}).html


def test_empty_and_infinite_tensors():
    x = torch.tensor([0.0, 1, -1], requires_grad=True)
    picture = viz.draw(x.sqrt().sum() + x[:0].sum(), gradients=True)
    assert ["inf", "0.5", "nan"] in texts(picture, "edge")


@pytest.mark.parametrize("show", [viz.draw, viz.walkthrough])
def test_what_ran_inside_vmap_or_jvp_is_refused(show):
    w, x = torch.ones(3, requires_grad=True), torch.ones(2, 3)

    def f(x):
        return (x * w).tanh()

    for result in (torch.func.vmap(f)(x), torch.func.jvp(f, (x,), (x,))[1]):
        with pytest.raises(ValueError, match="inside vmap"):
            show(result.sum())


@pytest.mark.parametrize("show", [viz.draw, viz.walkthrough])
def test_bad_input(show, tmp_path):
    leaf = torch.ones(1, requires_grad=True)
    for tensor in (torch.ones(1), leaf, (leaf * 2).detach()):
        with pytest.raises(ValueError, match="no graph"):
            show(tensor)
    with pytest.raises(TypeError, match="needs a Tensor"):
        show(1.5)
    with pytest.raises(TypeError, match=r"viz.draw\(model\(x\), model\)"):
        show(nn.Linear(1, 1), leaf)
    with pytest.raises(TypeError, match="names="):
        show(leaf * 2, leaf)
    with pytest.raises(TypeError, match="path="):
        show(leaf * 2, "graph.svg")
    with pytest.raises(TypeError, match="names="):
        show(leaf * 2, names={leaf: "x"})
    with pytest.raises(ValueError, match="depth"):
        show(leaf * 2, depth=-1)
    with pytest.raises(ValueError, match="end its name with"):
        show(leaf * 2, path=tmp_path / "graph.txt")
    with pytest.raises(FileNotFoundError, match="create the folder"):
        show(leaf * 2, path=tmp_path / "missing" / ("a.svg" if show is viz.draw else "a.html"))
    assert not list(tmp_path.iterdir())
