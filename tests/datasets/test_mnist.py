import gzip
import hashlib
import struct
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from idx_files import idx, pictures, write_mnist

import tinygrad_mlp as torch
from tinygrad_mlp.datasets import MNIST, FashionMNIST
from tinygrad_mlp.transforms import Compose, Lambda, Normalize, ToTensor
from tinygrad_mlp.utils.data import DataLoader, default_collate
from tinygrad_mlp.utils.data.dataset import gatherer

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
WHOLE = idx(pictures(60)[0])


@pytest.mark.parametrize("kind", [MNIST, FashionMNIST])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("zipped", "dot"), [(True, "-"), (False, "-"), (False, "."), (True, ".")])
def test_every_layout_and_spelling_is_read(tmp_path, kind, nested, zipped, dot):
    write_mnist(tmp_path / kind.__name__ / "raw" if nested else tmp_path, zipped, dot)
    data, (images, labels) = kind(tmp_path, train=False), pictures(20)
    assert np.array_equal(data.data, images) and data.data.dtype is torch.uint8
    assert np.array_equal(data.targets, labels) and data.targets.dtype is torch.int64
    assert np.array_equal(data[3][0], images[3]) and data[3][1] == 3


@pytest.mark.parametrize("inside", ["{}", "{}.gz"])
@pytest.mark.parametrize(("zipped", "dot"), [(True, "-"), (False, "-"), (False, ".")])
def test_files_unpacked_into_folders_of_their_own_names(tmp_path, inside, zipped, dot):
    for path in list(write_mnist(tmp_path / "loose", zipped, dot).iterdir()):
        folder = tmp_path / inside.format(path.name.removesuffix(".gz").replace(".", "-"))
        folder.mkdir()
        path.rename(folder / path.name)
    assert np.array_equal(MNIST(tmp_path).data, pictures(60)[0])


def test_a_file_that_the_browser_unpacked_under_its_gz_name_is_read(tmp_path):
    (write_mnist(tmp_path) / f"{IMAGES}.gz").write_bytes(WHOLE)
    assert np.array_equal(MNIST(tmp_path).data, pictures(60)[0])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (IMAGES, b"", "truncated"),
        (IMAGES, WHOLE[:-1], "truncated.*47,040 bytes.*47,039"),
        (IMAGES, WHOLE + b"\0", "holds more"),
        (IMAGES, gzip.compress(WHOLE)[:-20], "truncated or damaged"),
        (IMAGES, WHOLE[:4] + struct.pack(">3I", 2**31, 28, 28), "header claims"),
        (IMAGES, b"<html>Not found</html>", "not an IDX file of images"),
        (LABELS, WHOLE, "not an IDX file of labels"),
        (LABELS, idx(np.zeros(59)), "60 images.*59 labels"),
        (LABELS, idx(np.full(60, 10)), "label 10"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    (write_mnist(tmp_path, zipped=False) / name).write_bytes(content)
    with pytest.raises(ValueError, match=message) as error:
        MNIST(tmp_path)
    assert name in str(error.value)


def test_digits_are_not_taken_for_clothes(tmp_path):
    labels = np.resize([5, 0, 4, 1, 9, 2, 1, 3, 1, 4], 60)
    (write_mnist(tmp_path, zipped=False) / LABELS).write_bytes(idx(labels))
    assert len(MNIST(tmp_path)) == 60
    with pytest.raises(ValueError, match="holds MNIST"):
        FashionMNIST(tmp_path)


def test_missing_files_say_how_to_get_them(tmp_path):
    with pytest.raises(FileNotFoundError, match="download=True"):
        MNIST(tmp_path)


class Handler(SimpleHTTPRequestHandler):
    """Is busy for as many requests as `refusals` says."""

    refusals = 0

    def do_GET(self):
        Handler.refusals -= 1
        return self.send_error(503) if Handler.refusals >= 0 else super().do_GET()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder that downloads come from, by way of a server on loopback."""
    folder = write_mnist(tmp_path / "server")
    monkeypatch.setattr(Handler, "refusals", 0)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    handler = partial(Handler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        sums = {p.name: hashlib.md5(p.read_bytes()).hexdigest() for p in folder.iterdir()}
        monkeypatch.setattr(MNIST, "url", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(MNIST, "checksums", sums)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_one_download_brings_both_splits_and_is_not_repeated(served, tmp_path):
    assert len(MNIST(tmp_path / "data", download=True)) == 60
    for path in served.iterdir():
        path.unlink()
    assert len(MNIST(tmp_path / "data", train=False, download=True)) == 20


def test_a_busy_server_is_asked_again(served, tmp_path):
    Handler.refusals = 2
    assert len(MNIST(tmp_path / "data", download=True)) == 60
    Handler.refusals = 100
    with pytest.raises(OSError, match="503: Service Unavailable"):
        MNIST(tmp_path / "more", download=True)


@pytest.mark.parametrize("fault", ["404", "checksum"])
def test_a_failed_download_leaves_no_bad_file_and_says_where_to_put_one(served, tmp_path, fault):
    (served / f"{IMAGES}.gz").unlink()
    if fault == "checksum":
        (served / f"{IMAGES}.gz").write_bytes(b"something else")
    with pytest.raises(OSError, match=f"{fault}.*raw by hand"):
        MNIST(tmp_path / "data", download=True)
    left = {path.name for path in (tmp_path / "data" / "MNIST" / "raw").iterdir()}
    assert left <= set(MNIST.checksums) - {f"{IMAGES}.gz"}


@pytest.mark.parametrize(
    ("changes", "is_quick"),
    [
        ({}, True),
        ({"transform": Compose([ToTensor(), Normalize((0.1307,), (0.3081,))])}, True),
        ({"transform": Compose([Compose([ToTensor()]), Normalize(0.5, 0.5)])}, True),
        ({"transform": Compose([ToTensor(), Lambda(torch.flatten)])}, False),
        ({"target_transform": lambda label: label % 2}, False),
        ({"data": pictures(9)[0], "targets": [1] * 9}, True),
        ({"data": torch.rand(60, 28, 28)}, False),
    ],
)
def test_batches_equal_their_items_whatever_is_reassigned(tmp_path, changes, is_quick):
    data = MNIST(write_mnist(tmp_path), transform=ToTensor())
    loader = DataLoader(data, batch_size=100)
    next(iter(loader))
    vars(data).update(changes)
    assert (gatherer(data) is not None) == is_quick
    for got, wanted in zip(next(iter(loader)), default_collate(list(data)), strict=True):
        assert got.dtype is wanted.dtype and torch.equal(got, wanted)
