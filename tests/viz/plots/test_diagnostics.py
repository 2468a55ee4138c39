import base64
import copy

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

import tinygrad_mlp as torch
from tinygrad_mlp import datasets, nn, viz
from tinygrad_mlp.models import MLP
from tinygrad_mlp.training import fit


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def ax():
    return plt.subplots()[1]


def notes(ax):
    pairs = zip(ax.get_yticklabels(), ax.texts, strict=True)
    return [(name.get_text(), note.get_text()) for name, note in pairs]


def test_gradient_flow_plots_each_layers_norm_at_each_backward(ax):
    model, expected = MLP([2, 4, 2]), []
    with viz.GradientLog(model) as log:
        for _ in range(3):
            model.zero_grad()
            loss = model(torch.randn(8, 2)).square().sum()
            viz.draw(loss, gradients=True)  # not a step
            loss.backward()
            expected.append(
                [model.fc1.weight.grad.norm().item(), model.fc2.weight.grad.norm().item()]
            )
    model(torch.randn(8, 2)).sum().backward()  # nor is this
    assert viz.gradient_flow(log, ax=ax) is ax
    assert [line.get_label() for line in ax.lines] == ["fc1", "fc2"]
    np.testing.assert_allclose(
        [line.get_ydata() for line in ax.lines], np.transpose(expected), 1e-5
    )


@pytest.mark.parametrize("init", ["auto", "zeros"])
def test_gradient_flow_of_a_deep_net_under_fit(init):
    model = MLP([2, *[4] * 12, 2], init=init)
    with viz.GradientLog(model) as log:
        fit(model, *datasets.xor(64), epochs=2, batch_size=16, progress=False)
    ax = viz.gradient_flow(log)
    ax.figure.canvas.draw()
    assert [len(line.get_xdata()) for line in ax.lines] == [8] * 13


def test_gradient_flow_needs_a_used_log():
    with pytest.raises(ValueError, match="GradientLog"):
        viz.gradient_flow(viz.GradientLog(MLP([2, 2])))


def test_histograms_count_dead_and_saturated_units(ax):
    class Net(nn.Module):
        def __init__(self):
            self.first, self.smooth = nn.ReLU(inplace=True), nn.GELU("tanh")

        def forward(self, x):
            return self.first(x * 1), x.tanh(), torch.sigmoid(x), self.smooth(x), (x / 0).relu()

    x = np.array([[-1, 1, -2, 9], [-1, -1, 0.5, 0.5]])
    assert viz.activation_histograms(Net(), x, ax=ax) is ax
    assert notes(ax) == [
        ("first: relu", "25% dead"),
        ("tanh", "25% saturated"),
        ("sigmoid", "12% saturated"),
        ("smooth: gelu", "25% dead"),
        ("relu", "50% NaN or inf"),
    ]


def test_histograms_leave_the_model_and_the_seed_alone():
    model, x = MLP([2, 8, 8, 2], dropout=0.5, norm="batch"), torch.randn(32, 2)
    twin = copy.deepcopy(model)
    torch.manual_seed(1)
    viz.activation_histograms(model, x)
    assert all(map(torch.equal, model.state_dict().values(), twin.state_dict().values()))
    after = model(x)
    torch.manual_seed(1)
    assert after.equal(twin(x))
    with pytest.raises(ValueError, match="no activation"):
        viz.activation_histograms(nn.Linear(2, 2), x)


def test_weight_images_are_the_first_layers_rows(ax):
    model = MLP([6, 2, 3])
    assert viz.weight_images(model, (2, 3), ax=ax) is ax
    second = model.fc1.weight[1].detach().numpy()
    shown = ax.images[0].get_array()[1:3, 5:8]
    np.testing.assert_allclose(shown, second.reshape(2, 3) / abs(second).max(), rtol=1e-6)
    with pytest.raises(ValueError, match=r"6 weights.*shape="):
        viz.weight_images(model)


def test_activation_functions_come_with_their_derivatives(ax):
    prelu = nn.PReLU()
    with torch.no_grad():
        assert viz.activation_functions([torch.sin, nn.ReLU(True), prelu], ax=ax) is ax
    x = ax.lines[0].get_xdata()
    np.testing.assert_allclose(ax.lines[1].get_ydata(), np.cos(x), atol=1e-6)
    np.testing.assert_array_equal(ax.lines[3].get_ydata(), x > 0)
    assert prelu.weight.grad is None
    assert len(viz.activation_functions().lines) == 6


def test_animation_has_a_frame_for_each_snapshot(tmp_path, ax):
    (x, y), path = datasets.moons(50), tmp_path / "learning.gif"
    snapshots = {f"epoch {i}": MLP([2, 4, 2]) for i in range(3)}
    animation = viz.decision_animation(snapshots, x, y, path, ax=ax)
    with Image.open(path) as film:
        assert film.n_frames == 3
    assert base64.b64encode(path.read_bytes()).decode() in animation._repr_html_()
    assert ax.texts[2].get_text().startswith("epoch 2")


def test_animation_refuses_one_model_over_and_over():
    model = MLP([2, 2])
    for snapshots in ([model, model], model, []):
        with pytest.raises(ValueError, match="deepcopy"):
            viz.decision_animation(snapshots, *datasets.moons(10))
