import io

import numpy as np
import pytest
from PIL import Image

import tinygrad_mlp as torch
from tinygrad_mlp.utils import make_grid, save_image

THREE = torch.tensor([[1.0, 2.0], [3.0, 5.0], [0.0, 8.0]]).view(3, 1, 1, 2)


@pytest.mark.parametrize("images", [THREE, list(THREE), THREE.clone().requires_grad_()])
def test_images_fill_the_rows_with_padding_around_them(images):
    grid = make_grid(images, nrow=2, padding=1, pad_value=9)
    edge = [9] * 7
    assert grid.tolist() == [[edge, [9, 1, 2, 9, 3, 5, 9], edge, [9, 0, 8, 9, 9, 9, 9], edge]] * 3


@pytest.mark.parametrize(
    ("options", "row"),
    [
        ({}, [1 / 8, 2 / 8, 3 / 8, 5 / 8, 0, 1]),
        ({"scale_each": True}, [0, 1] * 3),
        ({"value_range": (1, 5)}, [0, 0.25, 0.5, 1, 0, 1]),
    ],
)
def test_normalizing(options, row):
    grid = make_grid(THREE, padding=0, normalize=True, **options)
    assert grid[0, 0].tolist() == row and grid.dtype is torch.float32 and THREE.max() == 8


def test_one_image_gets_no_padding():
    assert make_grid(torch.ones(4, 5)).shape == make_grid(torch.ones(3, 4, 5)).shape == (3, 4, 5)


def test_a_saved_picture_has_rounded_bytes(tmp_path):
    x = torch.tensor([[-1.0, 0.5, 0.999, 7.0]])
    save_image(x, tmp_path / "x.png")
    save_image(x, file := io.BytesIO(), format="png")
    assert np.array(Image.open(file))[0, :, 0].tolist() == [0, 128, 255, 255]
    assert (tmp_path / "x.png").read_bytes() == file.getvalue()


@pytest.mark.parametrize(
    ("images", "name", "words"),
    [
        (torch.ones(5), "x.png", "Reshape"),
        (np.ones((2, 2)), "x.png", "tensor"),
        (torch.ones(64, 28, 28), "x.png", "64 channels"),
        (THREE, "x.unknown", "extension"),
        (THREE, "samples/x.png", "create the folder"),
    ],
)
def test_a_refused_picture_writes_nothing(images, name, words, tmp_path):
    with pytest.raises(Exception, match=words):
        save_image(images, tmp_path / name)
    assert not list(tmp_path.iterdir())
