from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import tinygrad_mlp as torch
from tinygrad_mlp import viz
from tinygrad_mlp.viz import style

POINTS = [[-1, -1], [1, 1]]


def upper_half():
    model = torch.nn.Linear(2, 2, bias=False)
    model.weight.data = torch.tensor([[0.0, 0], [0, 1]])
    return model


def drawn(model, x=POINTS, y=(0, 1)):
    """The colours at the bottom and the top, those of the points, and the words of the key."""
    ax = viz.decision_regions(model, x, y, resolution=20, ax=Figure().subplots())
    pixels = np.asarray(ax.images[0].get_array())
    assert ax.images[0].origin == "lower"
    dots = tuple(map(to_hex, ax.collections[0].get_facecolors()))
    key = [text.get_text() for text in ax.get_legend().texts]
    return (to_hex(pixels[0, -1]), to_hex(pixels[-1, 0])), dots, key


CLASSIFIERS = {
    "module": upper_half(),
    "function of tensors": lambda x: upper_half()(x).softmax(1),
    "scores": lambda x: x * [0, 1],
    "class numbers": lambda x: (x[:, 1] > 0).astype(int),
    "booleans": lambda x: x[:, 1] > 0,
    "logits": lambda x: x[:, 1:],
    "probabilities": lambda x: 1 / (1 + np.exp(-x[:, 1])),
    "own tensor class": lambda x: SimpleNamespace(data=x * [0, 1]),
}


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("labels", [(0, 1), (0.0, 1.0), (-1, 1), ("cat", "dog"), (False, True)])
def test_any_classifier_colours_the_regions_as_their_points(kind, labels):
    regions, dots, key = drawn(CLASSIFIERS[kind], y=labels)
    assert regions == dots == style.PALETTE[:2] and len(key) == 2


@pytest.mark.parametrize("labels", [("cat", "dog"), (3, 7), (1990, 2000)])
def test_an_estimator_gets_its_column_names_and_the_key_its_labels(labels):
    table = pytest.importorskip("pandas").DataFrame(POINTS, columns=["width", "height"])
    estimator = SimpleNamespace(predict=lambda x: np.where(x["height"] > 0, *labels[::-1]))
    regions, dots, key = drawn(estimator, table, labels)
    assert regions == dots and [word.split()[-1] for word in key] == list(map(str, labels))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        drawn(upper_half(), [[1, 2, 3]], [0])
    with pytest.raises(ValueError, match="for each row"):
        drawn(lambda x: x[0] > x[1])
    with pytest.raises(TypeError, match="is a list"):
        drawn([1, 2])
    with pytest.raises(AttributeError, match="no_such_method"):
        drawn(lambda x: x.no_such_method())
