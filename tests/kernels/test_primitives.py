"""Each primitive equals the plain NumPy in its docstring, on both sides of its size threshold."""

import numpy as np
import pytest
from scipy.special import ndtr

from tinygrad_mlp.kernels import primitives


@pytest.fixture(params=[(3, 7), (300, 70)], ids=["short", "long"])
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


def test_positive_part_keeps_the_layout(x):
    for array in (x, x.T):
        result, expected = primitives.positive_part(array), np.maximum(array, 0)
        np.testing.assert_array_equal(result, expected, strict=True)
        assert result.strides == expected.strides


def test_sum_rows(x):
    for array in (x, x[1:], x[1:].T, x[:0], np.broadcast_to(x[1], x.shape)):
        np.testing.assert_allclose(
            primitives.sum_rows(array), array.sum(0), 1e-5, 1e-3, strict=True
        )


def test_normal_cdf(x):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(primitives.normal_cdf(x), ndtr(x), 0, 2e-7, strict=True)
