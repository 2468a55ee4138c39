"""IDX, the format of MNIST's files: 0, 0, a type code, the number of lengths, lengths, bytes."""

import gzip
import math
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ..kernels.registry import Array

LARGEST = 2**31  # bytes in one file; MNIST's largest has 47 million
_UNSIGNED_BYTES = b"\0\0\x08"
_CHUNK = 2**22


def read_idx(path: Path, ndim: int) -> Array:
    """The file's bytes in their shape: (images, height, width) for ndim 3, (labels,) for 1."""
    with path.open("rb") as raw:
        zipped = raw.read(2) == b"\x1f\x8b"  # browsers unpack a download and keep its name
        raw.seek(0)
        try:
            return _parse(gzip.GzipFile(fileobj=raw) if zipped else raw, ndim)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            problem = "it is a gzip file that is truncated or damaged"
        except ValueError as error:
            problem = str(error)
    raise ValueError(f"Cannot read {path}: {problem}. Delete it and fetch it again.")


def _parse(file: Any, ndim: int) -> Array:
    header = file.read(4 + 4 * ndim)
    if len(header) >= 4 and header[:4] != _UNSIGNED_BYTES + bytes([ndim]):
        raise ValueError(f"it is not an IDX file of {'labels' if ndim == 1 else 'images'}")
    if len(header) < 4 + 4 * ndim:
        raise ValueError("it is truncated within its header")
    shape = struct.unpack(f">{ndim}I", header[4:])
    claimed = math.prod(shape)
    claim = f"its header claims {claimed:,} bytes, of shape {shape}"
    if not 0 < claimed <= LARGEST:
        raise ValueError(f"{claim}, where a file holds from 1 to {LARGEST:,}")
    # Memory is taken as the bytes arrive, never on the header's word.
    data = bytearray()
    while len(data) <= claimed and (chunk := file.read(_CHUNK)):
        data += chunk
    if len(data) < claimed:
        raise ValueError(f"it is truncated: {claim}, but it holds {len(data):,}")
    if len(data) > claimed:
        raise ValueError(f"{claim}, but it holds more")
    return np.frombuffer(data, np.uint8).reshape(shape)
