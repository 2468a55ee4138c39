import math

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import tinygrad_mlp as torch
from tinygrad_mlp import viz
from tinygrad_mlp.training import History
from tinygrad_mlp.viz import style


@pytest.fixture
def ax():
    return Figure().subplots()


def test_learning_curves_show_both_losses_and_the_best_epoch(ax):
    history = History([3, 2, 1], [4, 2.5, 3], best_epoch=2)
    assert viz.learning_curves({r"$\oops$": history}, ax=ax) is ax
    assert [list(line.get_ydata()) for line in ax.lines] == [[3, 2, 1], [4, 2.5, 3]]
    assert ax.collections[0].get_offsets().tolist() == [[2, 2.5]]
    ax.figure.draw_without_rendering()  # the name is not read as a formula
    with pytest.raises(ValueError, match="no accuracy"):
        viz.learning_curves(history, "accuracy", ax=ax)


def test_regions_lie_the_right_way_up(ax):
    model = torch.nn.Linear(2, 2, bias=False)
    model.weight.data = torch.tensor([[0.0, 0], [0, 1]])
    (image,) = viz.decision_regions(model, [[-1, -1], [1, 1]], [0, 1], ax=ax).images
    pixels = np.asarray(image.get_array())
    assert image.origin == "lower"
    assert (to_hex(pixels[0, -1]), to_hex(pixels[-1, 0])) == style.PALETTE[:2]
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        viz.decision_regions(model, [[1, 2, 3]], [0], ax=ax)


def test_confusion_counts_stand_in_their_cells(ax):
    viz.confusion_matrix([1, 1, 1], [0, 0, 1], ["cat", "dog"], ax=ax)
    assert {t.get_position(): t.get_text() for t in ax.texts} == {(1, 0): "2", (1, 1): "1"}


def test_sweep_curves_average_seeds_and_mark_failures(ax):
    scores = {0.01: [1, 3], 1: [5, math.nan]}
    rows = [{"lr": lr, "seed": i, "score": s} for lr in scores for i, s in enumerate(scores[lr])]
    means, failed = viz.sweep_curves(rows, "lr", ax=ax).lines
    assert means.get_xydata().tolist() == [[0.01, 2], [1, 5]] and list(failed.get_xdata()) == [1]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].min() == pytest.approx(2 - 2**0.5)
    assert ax.get_xscale() == "log"
    with pytest.raises(ValueError, match="Another setting varies"):
        viz.sweep_curves(rows * 2, "lr", ax=ax)
