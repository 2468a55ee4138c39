"""Each primitive equals the plain NumPy in its docstring, on both sides of its size threshold."""

import numpy as np
import pytest
from scipy.special import ndtr

from tinygrad_mlp.kernels import primitives, shortcuts


@pytest.fixture(params=[(3, 7), (300, 70), (300, 910)], ids=["short", "long", "shared out"])
def shape(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def x(request, shape):
    x = np.random.default_rng(0).normal(0, 4, shape).astype(request.param)
    x[0] = [np.nan, np.inf, -np.inf, 0, 1e30, -1e30, 1e-30] * (shape[1] // 7)
    return x


def test_masked(x):
    keep = np.random.default_rng(1).random(x.shape) < 0.5
    np.testing.assert_array_equal(primitives.masked(x, keep), np.where(keep, x, 0), strict=True)


ARGUMENTS = {
    "positive_part": lambda x: [()],
    "sum_rows": lambda x: [()],
    "average": lambda x: [((0,),), ((1,),), ((0, 1),)],
    "average_product": lambda x: [(np.abs(x), axes) for axes in ((0,), (1,), (0, 1))],
    "spread": lambda x: [(x.shape,), ((2, *x.shape),)],
    "gathered": lambda x: [((np.array([[0, -1, 0]]),),), ((x[:, 0] > 0,),), ((..., np.arange(2)),)],
    "clipped": lambda x: [(1.5,)],
    "peak": lambda x: [(0,), (1,)],
    "one_hot": lambda x: [(np.arange(len(x)) % x.shape[1],)],
    "pick": lambda x: [(np.arange(len(x)) % x.shape[1],)],
}


@pytest.mark.parametrize("name", [k for k, f in vars(shortcuts).items() if hasattr(f, "plain")])
def test_a_shortcut_equals_its_plain_form(name, x):
    function = getattr(shortcuts, name)
    for array in (x, x[1:], x[1:].T, x[1:, ::2], np.broadcast_to(x[1], x.shape)):
        for rest in ARGUMENTS[name](array):
            with np.errstate(all="ignore"):
                got, expected = function(array, *rest), function.plain(array, *rest)
            np.testing.assert_allclose(got, expected, 1e-5, 1e-3, strict=True)


def test_positive_part_keeps_the_layout(x):
    assert shortcuts.positive_part(x.T).strides == x.T.strides


def test_normal_cdf(x):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(primitives.normal_cdf(x), ndtr(x), 0, 2e-7, strict=True)
