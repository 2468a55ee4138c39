import numpy as np
import pytest

import tinygrad_mlp as torch
from tinygrad_mlp.datasets import blobs, moons, spirals, xor


def test_four_exact_points_are_the_truth_table():
    x, y = xor(4, noise=0)
    assert x.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]] and y.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(("make", "classes"), [(xor, 2), (moons, 2), (blobs, 3), (spirals, 5)])
def test_points_are_balanced_repeatable_and_new_at_each_call(make, classes):
    torch.manual_seed(1)
    x, y = make(60)
    assert (x.shape, x.dtype, y.dtype) == ((60, 2), torch.float32, torch.int64)
    assert np.bincount(y.numpy()).tolist() == [60 // classes] * classes
    assert not torch.equal(make(60)[0], x)
    torch.manual_seed(1)
    assert torch.equal(make(60)[0], x)
    assert torch.equal(make(60, seed=3)[0], make(60, seed=3)[0])


@pytest.mark.parametrize("bad", [{"n": 0}, {"n": 2.5}, {"classes": 1}, {"noise": -1}])
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} "):
        spirals(**bad)
