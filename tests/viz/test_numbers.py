import numpy as np
import pytest

from tinygrad_mlp.viz.numbers import number, printed


@pytest.mark.parametrize(
    ("x", "text"),
    [
        *((0.0, "0"), (-0.0, "0"), (-0.001, "−0.001"), (-0.00099999, "−0.001"), (1234.5, "1234")),
        *((8.87e-5, "8.87e−5"), (0.99951, "0.99951"), (1.00042, "1.00042"), (1.00000001, "1")),
    ],
)
def test_a_number_keeps_the_digits_that_matter(x, text):
    assert number(x) == text


def test_a_small_number_beside_a_large_one_is_not_zero():
    assert printed(np.array([2.0, -0.001, 3e-9]), 20) == [["2", "−0.001", "3e−9"]]
