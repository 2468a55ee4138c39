"""Each primitive equals the plain NumPy in its docstring, on both sides of its size threshold."""

import numpy as np
import pytest
from scipy.special import ndtr

from tinygrad_mlp.kernels import primitives, safeguards


@pytest.fixture(params=[(3, 7), (300, 70), (300, 910)], ids=["short", "long", "wide"])
def shape(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def x(request, shape):
    x = np.random.default_rng(0).normal(0, 4, shape).astype(request.param)
    x[0] = [np.nan, np.inf, -np.inf, 0, 1e30, -1e30, 1e-30] * (shape[1] // 7)
    return x


def test_masked(x):
    keep = np.random.default_rng(1).random(x.shape) < 0.5
    np.testing.assert_array_equal(safeguards.masked(x, keep), np.where(keep, x, 0), strict=True)


@pytest.mark.parametrize("axes", [(), (0,), (1,), (0, 1)])
def test_total_is_a_sum_in_any_layout(x, axes):
    for array in (x, x[1:], x[1:].T, x[1:, ::2], np.broadcast_to(x[1], x.shape)):
        with np.errstate(all="ignore"):
            expected = array.astype(float).sum(axes).astype(x.dtype)
            np.testing.assert_allclose(
                safeguards.total(array, axes), expected, 1e-5, 1e-3, strict=True
            )


@pytest.mark.parametrize("n", [100, 128, 129, 512, 513, 100_003])
@pytest.mark.parametrize("axis", [0, 1])
def test_total_keeps_its_digits_at_any_length_and_offset(n, axis):
    x = np.random.default_rng(0).normal(1000.1, 1, (n, 7)).astype(np.float32)
    x[:, 0] = 0.1
    x = np.ascontiguousarray(x.T if axis else x)
    np.testing.assert_allclose(safeguards.total(x, (axis,)), x.sum(axis, float), 1.5e-6)
    centered = safeguards.center(x, (axis,))
    np.testing.assert_allclose(centered, x - x.mean(axis, float, keepdims=True), 0, 2e-6)


def test_equal_rows_have_equal_totals():
    row = np.random.default_rng(0).random(37, np.float32)
    assert len(set(safeguards.total(np.tile(row, (23, 1)), (1,)))) == 1


def test_normal_cdf(x):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(primitives.normal_cdf(x), ndtr(x), 0, 2e-7, strict=True)
