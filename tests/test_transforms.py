import numpy as np
import pytest
from PIL import Image

import tinygrad_mlp as torch
from tinygrad_mlp.transforms import Compose, InterpolationMode, Normalize, Resize, ToTensor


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


@pytest.mark.parametrize(
    ("options", "shape"),
    [({"size": 4}, (4, 6)), ({"size": (3, 12)}, (3, 12)), ({"size": [8], "max_size": 9}, (6, 9))],
)
def test_resize_of_a_picture_and_of_its_tensor_agree(options, shape):
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(6, 9), dtype=np.uint8))
    first, last = ToTensor()(Resize(**options)(picture)), Resize(**options)(ToTensor()(picture))
    assert first.shape == last.shape == (1, *shape)
    assert torch.allclose(first, last, atol=1.01 / 255)


@pytest.mark.parametrize("size", [(14, 14), (32, 9), (5, 64)])
@pytest.mark.parametrize(
    ("mode", "antialias"),
    [
        ("bilinear", True),
        ("bilinear", False),
        ("bicubic", True),
        ("nearest", False),
        ("nearest-exact", False),
    ],
)
def test_resize_of_a_tensor_is_pytorchs_interpolation(size, mode, antialias):
    pytorch, x = pytest.importorskip("torch"), torch.rand(2, 3, 28, 21)
    want = pytorch.nn.functional.interpolate(
        pytorch.tensor(x.numpy()), size, mode=mode, antialias=antialias
    )
    got = Resize(size, InterpolationMode(mode), antialias=antialias)(x)
    np.testing.assert_allclose(got, want.numpy(), atol=1e-5)


def test_resize_keeps_bytes_as_bytes():
    x = torch.tensor([[0, 255], [255, 1]], dtype=torch.uint8)
    assert Resize(1)(x).tolist() == [[128]] and Resize(1)(x).dtype is torch.uint8
