import math

import numpy as np
import pytest
from matplotlib.figure import Figure

import tinygrad_mlp as torch
from tinygrad_mlp import viz
from tinygrad_mlp.training import History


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


def test_learning_curves_take_plain_lists(ax):
    viz.learning_curves({"a": [3, 2], "b": np.array([4, 1, 0]), "c": [torch.tensor(5.0)]}, ax=ax)
    assert [list(line.get_ydata()) for line in ax.lines] == [[3, 2], [4, 1, 0], [5]]
    assert [text.get_text() for text in ax.get_legend().texts] == ["a", "b", "c"]
    for wrong in [([[1, 2], [3, 4]],), ([1, 2], [3, 4])]:
        with pytest.raises(TypeError, match="by name"):
            viz.learning_curves(*wrong, ax=ax)


@pytest.mark.parametrize("accuracies", [[0.5, 1], [50, 100]])
def test_accuracy_is_a_fraction_or_a_percentage(accuracies, ax):
    viz.learning_curves(accuracies, "accuracy", ax=ax)
    assert ax.yaxis.get_major_formatter()(accuracies[1]) == "100%"


def test_the_key_names_the_chance_level_and_lies_clear_of_the_curves():
    ax = Figure((3.6, 3.4), layout="constrained").subplots()
    history = History([3, 2, 1], [4, 2.5, 3])
    viz.learning_curves({"MLP": history, "Linear": history}, chance=1.6, ax=ax)
    ax.figure.draw_without_rendering()
    assert (ax.lines[2].get_label(), list(ax.lines[2].get_ydata())) == ("guessing", [1.6, 1.6])
    key = ax.get_legend().get_window_extent()
    assert key.y1 < ax.xaxis.label.get_window_extent().y0
    assert key.y0 >= 0 and key.x0 >= 0 and key.x1 <= ax.figure.bbox.x1


@pytest.mark.parametrize("guessed", [["dog", "dog", "cat"], [[0, 1], [0, 1], [1, 0]]])
def test_a_confusion_matrix_takes_text_labels(guessed, ax):
    viz.confusion_matrix(guessed, ["cat", "cat", "cat"], ["cat", "dog"], ax=ax)
    assert {t.get_position(): t.get_text() for t in ax.texts} == {(1, 0): "2", (0, 0): "1"}


def test_text_labels_are_sorted_and_must_be_among_the_classes(ax):
    viz.confusion_matrix(["b", "c"], np.array(["b", "a"], object), ax=ax)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["a", "b", "c"]
    with pytest.raises(ValueError, match="'c' is not among"):
        viz.confusion_matrix(["b", "c"], ["b", "a"], ["a", "b"], ax=ax)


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
