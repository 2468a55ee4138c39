import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp.transforms import Compose, Normalize, ToTensor


def test_bytes_are_scaled_with_channels_first_and_floats_are_copied():
    assert ToTensor()(np.array([[[0, 255, 0]]], np.uint8)).tolist() == [[[0]], [[1]], [[0]]]
    pixels = np.full((1, 2), 3.0)
    assert ToTensor()(pixels).add_(1).tolist() == [[[4, 4]]] and pixels.max() == 3


@pytest.mark.parametrize("inplace", [False, True])
def test_each_channel_has_its_own_mean_and_std(inplace):
    x = torch.ones(2, 1, 1)
    result = Normalize((0, 3), (2, 4), inplace)(x)
    assert result.flatten().tolist() == [0.5, -0.5] and (result is x) == inplace


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Compose([ToTensor]), "brackets"),
        (lambda: Normalize(0, 0), "cannot be 0"),
        (lambda: Normalize(0, 1)(np.ones((1, 2, 2))), "ToTensor"),
        (lambda: Normalize([0] * 3, [1] * 3)(torch.ones(1, 2, 2)), "one channel"),
        (lambda: ToTensor()(torch.ones(2, 2)), "first in Compose"),
    ],
)
def test_mistakes_come_with_the_mend(mistake, message):
    with pytest.raises((TypeError, ValueError, torch.ShapeError), match=message):
        mistake()
