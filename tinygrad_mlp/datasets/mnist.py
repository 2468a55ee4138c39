"""MNIST's digits and Fashion-MNIST's clothes, with torchvision's interface."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..core.tensor import wrap
from ..files import check_writable
from ..transforms import Transform, batchwise, check_transform
from ..utils.data.dataset import Dataset, Gather
from .idx import read_idx

RETRIES = 3  # of a download that fails

# The first labels of each published split, which tell the two data sets apart.
_OPENINGS = {
    "5041921314": "MNIST",
    "7210414959": "MNIST",
    "9003027255": "FashionMNIST",
    "9211614657": "FashionMNIST",
}


class MNIST(Dataset[tuple[Any, Any]]):
    """Handwritten digits of 28 × 28 pixels, by Yann LeCun, Corinna Cortes and Christopher Burges.

    An item is a PIL image and its label, each after its transform. `data` and `targets` hold all
    of them as tensors. The files, gzipped or not, lie in `root` or in `root/MNIST/raw`.
    """

    url = "https://ossci-datasets.s3.amazonaws.com/mnist/"
    checksums = {  # noqa: RUF012
        "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
        "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
        "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
    }
    classes = [  # noqa: RUF012
        *("0 - zero", "1 - one", "2 - two", "3 - three", "4 - four"),
        *("5 - five", "6 - six", "7 - seven", "8 - eight", "9 - nine"),
    ]
    _name = "MNIST"

    def __init__(
        self,
        root: str | os.PathLike[str],
        train: bool = True,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
    ) -> None:
        for given in (transform, target_transform):
            if given is not None:
                check_transform(given)
        self.root, self.train = os.path.expanduser(root), train
        self.transform, self.target_transform = transform, target_transform
        split = "train" if train else "t10k"
        names = [f"{split}-images-idx3-ubyte", f"{split}-labels-idx1-ubyte"]
        # As in torchvision, one download brings both splits, but files of one's own stay alone.
        if download and not ((paths := self._find(names)) and self._owner(paths) == self._name):
            self._download()
        if not (paths := self._find(names)):
            raise FileNotFoundError(
                f"{self._name} was not found: {' and '.join(names)}, gzipped or not, must both be "
                f"in {self.root} or in {self.raw_folder}. Pass download=True to fetch them."
            )
        if (owner := self._owner(paths)) != self._name:
            raise ValueError(
                f"{paths[0].parent} holds {owner}, whose files have the same names as "
                f"{self._name}'s. Ask for {owner}, or name another folder."
            )
        images, labels = read_idx(paths[0], 3), read_idx(paths[1], 1)
        if len(images) != len(labels):
            raise ValueError(
                f"{paths[0]} has {len(images):,} images, but {paths[1]} has {len(labels):,} "
                "labels. Were files of the training and test sets mixed up?"
            )
        if labels.max() >= len(self.classes):
            raise ValueError(
                f"{paths[1]} has the label {labels.max()}, but {self._name}'s run from 0 to "
                f"{len(self.classes) - 1}. Is it from another data set?"
            )
        self.data: Any = wrap(images)
        self.targets: Any = wrap(labels.astype(np.int64))

    @property
    def raw_folder(self) -> str:
        """Where the downloaded files are kept."""
        return os.path.join(self.root, self._name, "raw")

    @property
    def class_to_idx(self) -> dict[str, int]:
        """Each class's name, with its label."""
        return {name: index for index, name in enumerate(self.classes)}

    def _find(self, names: list[str]) -> list[Path]:
        """All the files from one folder, since MNIST's and Fashion-MNIST's have the same names."""
        for folder in (Path(self.raw_folder), Path(self.root)):
            paths = [path for name in names if (path := _spelled(folder, name))]
            if len(paths) == len(names):
                return paths
        return []

    def _owner(self, paths: list[Path]) -> str:
        return _OPENINGS.get("".join(map(str, read_idx(paths[1], 1)[:10])), self._name)

    def _download(self) -> None:
        import pooch

        folder = Path(self.raw_folder)
        folder.mkdir(parents=True, exist_ok=True)
        check_writable(folder)  # before Pooch asks `tempfile`
        registry = {name: f"md5:{checksum}" for name, checksum in self.checksums.items()}
        files = pooch.Pooch(folder, self.url, registry, retry_if_failed=RETRIES)
        for name in registry:
            if _spelled(folder, name.removesuffix(".gz")):
                continue
            try:
                # Pooch gives the file its name only once it is whole and the checksum is right.
                files.fetch(name, downloader=pooch.HTTPDownloader(progressbar=True, timeout=30))
            except (OSError, ValueError) as error:
                raise OSError(
                    f"Could not download {self.url}{name} ({_cause(error)}). Try again, or put "
                    f"{', '.join(self.checksums)} in {folder} by hand."
                ) from error

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        pixels = np.asarray(self.data[index])
        if pixels.ndim != 2:
            raise TypeError(
                f"{self._name} gives one image of shape (height, width) at a time, but this index "
                f"picks shape {pixels.shape}. For several, use Subset, or `.data` and `.targets`."
            )
        image, label = Image.fromarray(pixels), int(self.targets[index])
        return (
            image if self.transform is None else self.transform(image),
            label if self.target_transform is None else self.target_transform(label),
        )

    def _gatherer(self) -> Gather | None:
        transform_all = batchwise(self.transform)
        if transform_all is None or self.target_transform is not None:
            return None
        images, labels = np.asarray(self.data), np.asarray(self.targets)
        if images.dtype != np.uint8 or (images.ndim, labels.ndim) != (3, 1):
            return None
        return lambda i: [transform_all(images[i]), wrap(labels[i].astype(np.int64))]

    def __repr__(self) -> str:
        split = "training" if self.train else "test"
        return f"{self._name}: {len(self):,} {split} images from {self.root}"


class FashionMNIST(MNIST):
    """Zalando Research's pictures of ten kinds of clothing, in MNIST's format."""

    url = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
    checksums = {  # noqa: RUF012
        "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
        "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
        "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
    }
    classes = [  # noqa: RUF012
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    ]
    _name = "FashionMNIST"


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"{type(error).__name__} {response.status_code}: {response.reason}"
    if isinstance(error, OSError):
        return error.strerror or type(error).__name__
    return "its checksum is wrong"


def _spelled(folder: Path, name: str) -> Path | None:
    """The file, under any of its names, and perhaps unpacked into a folder of such a name."""
    names = [
        stem + suffix for suffix in ("", ".gz") for stem in (name, name.replace("-idx", ".idx"))
    ]
    paths = [folder / inner / file for inner in ("", *names) for file in names]
    return next(filter(Path.is_file, paths), None)
