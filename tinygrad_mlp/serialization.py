"""Saving and loading. A file is safetensors: it holds no code, so opening one runs none.

Tensors are stored under their names. The dicts, lists and plain values around them are JSON in the
file's metadata. docs/files.md gives the format.
"""

import io
import json
import math
import os
from collections import Counter, OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors.numpy

from .core import dtypes, from_data
from .core.basics import Size
from .core.devices import check_device
from .core.tensor import Tensor, wrap
from .files import write_whole
from .kernels.registry import Array
from .nn import Parameter

FORMAT_VERSION = 1
MAX_DEPTH = 100

File = str | os.PathLike[str] | IO[bytes]

_KEY = "tinygrad_mlp"  # one entry: safetensors writes several in an order that varies
_MAPPINGS: dict[str, Any] = {"ordered_dict": OrderedDict, "counter": Counter, "dict": dict}
_COLLECTIONS: dict[str, Any] = {"size": Size, "tuple": tuple, "set": set}
_TOO_DEEP = f"it nests more than {MAX_DEPTH} levels deep, or contains itself"


def save(obj: Any, f: File) -> None:
    """Write a tensor, or nested dicts, lists and tuples of tensors and plain values.

    If writing to a path fails or is interrupted, the file that was there stays as it was.
    """
    _check_file(f, "write", "save(obj, path)")
    stored: dict[str, Array] = {}
    contents = {"format_version": FORMAT_VERSION, "structure": _encode(obj, (), stored)}
    try:
        data = safetensors.numpy.save(stored, {_KEY: json.dumps(contents, separators=(",", ":"))})
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"Cannot save this object ({error}). Names and plain values may take up 100 MB: turn "
            "long lists into tensors with torch.tensor or torch.stack."
        ) from None
    write_whole(f, data)


def load(f: File, map_location: Any = None, *, weights_only: bool | None = None) -> Any:
    """Read what `save` wrote, or any other safetensors file as a dict of tensors.

    Everything lands on the CPU, and no code is run whatever `weights_only` says.
    """
    _check_file(f, "read", "load(path)")
    if not callable(map_location):
        for place in map_location.values() if isinstance(map_location, dict) else [map_location]:
            check_device(place)
    if isinstance(f, str | os.PathLike):
        name, data = os.fspath(f), Path(f).read_bytes()
    else:
        name, data = getattr(f, "name", "the file object"), f.read()
    try:
        return _parse(data)
    except ValueError as error:
        raise ValueError(f"Cannot load {name}: {error}") from None


def _check_file(f: Any, method: str, usage: str) -> None:
    if isinstance(f, io.TextIOBase):
        raise TypeError(f"This file is open as text. Open it with mode '{method[0]}b'.")
    if not (isinstance(f, str | os.PathLike) or hasattr(f, method)):
        raise TypeError(f"Expected a path or a file, as in {usage}, but got {type(f).__name__}.")


def _encode(x: Any, path: tuple[Any, ...], stored: dict[str, Array]) -> Any:
    """x as JSON. What JSON has no word for becomes {kind: content}, and arrays go to `stored`."""
    if len(path) > MAX_DEPTH:
        raise ValueError(f"Cannot save this object: {_TOO_DEEP}.")
    if isinstance(x, np.generic):
        x = x.item()
    if isinstance(x, float) and not math.isfinite(x):
        return {"float": str(x)}
    if x is None or isinstance(x, int | float | str):
        return x
    if isinstance(x, Tensor):
        kind = "parameter" if isinstance(x, Parameter) else "tensor"
        return {kind: [_store(x._values(), path, stored), x.requires_grad]}
    if type(x) in (np.ndarray, np.memmap) and x.dtype.kind in "biuf":  # a mask would be lost
        return {"array": _store(x, path, stored)}
    if isinstance(x, dtypes.dtype):
        return {"dtype": x.name}
    if isinstance(x, bytes):
        return {"bytes": x.hex()}
    if isinstance(x, Mapping):
        kind = next((k for k, cls in _MAPPINGS.items() if isinstance(x, cls)), "dict")
        return {kind: [[_encode(y, (*path, k), stored) for y in (k, v)] for k, v in x.items()]}
    if isinstance(x, list | tuple | set):
        items = [_encode(item, (*path, i), stored) for i, item in enumerate(x)]
        return next(({k: items} for k, cls in _COLLECTIONS.items() if isinstance(x, cls)), items)
    place = " at " + "".join(f"[{key!r}]" for key in path) if path else ""
    fix = "Convert it to tensors, numbers, strings, lists or dicts."
    if hasattr(x, "state_dict"):
        fix = "Save its `.state_dict()`; later, build it again and call `.load_state_dict(...)`."
    elif callable(x):
        fix = "Are the brackets missing, as in `model.state_dict()`?"
    raise TypeError(f"Cannot save the {type(x).__name__}{place}: files hold data, not code. {fix}")


def _store(array: Array, path: tuple[Any, ...], stored: dict[str, Array]) -> str:
    name = ".".join(map(str, path)).encode(errors="replace").decode() if path else "tensor"
    while name in stored or name == "__metadata__":
        name += f"#{len(stored)}"
    stored[name] = np.asarray(array, order="C")  # safetensors ignores strides
    return name


def _parse(data: bytes) -> Any:
    try:
        stored = safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise ValueError(_diagnose(data, error)) from None
    except KeyError as error:
        raise ValueError(
            f"it holds {error} values, which NumPy lacks. Convert them with `.float()` in PyTorch."
        ) from None
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    metadata = header.pop("__metadata__", None) or {}
    if _KEY not in metadata:
        tied = {name: kept for name, kept in metadata.items() if _is_tie(name, kept, stored)}
        names = tied | {name: name for name in header}
        return {name: _tensor(stored[kept]) for name, kept in names.items()}
    try:
        contents = json.loads(metadata[_KEY])
        if contents["format_version"] <= FORMAT_VERSION:
            return _decode(contents["structure"], 0, stored)
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise ValueError(f"its metadata is damaged ({error}). Save or copy it again.") from None
    raise ValueError(
        f"it has format version {contents['format_version']}, newer than the {FORMAT_VERSION} that "
        "this release reads. Upgrade tinygrad_mlp."
    )


def _is_tie(name: str, kept: str, stored: dict[str, Array]) -> bool:
    """Of tied weights, safetensors.torch.save_model keeps one and notes the others' names.

    Such a note, as in {"decoder.weight": "encoder.weight"}, stands among the user's free text.
    """
    return kept in stored and " " not in name and name.endswith("." + kept.rpartition(".")[2])


def _diagnose(data: bytes, error: Exception) -> str:
    if not data:
        return "it is empty. Save it again; or for a file object, call `.seek(0)` first."
    if data[8:9] == b"{" or len(data) < 9:
        return f"it is truncated or damaged ({error}). Save, copy or download it again."
    if data.startswith((b"PK\x03\x04", b"\x80")):
        return (
            "it looks like a pickle from PyTorch's torch.save, which could run code when opened. "
            "In PyTorch, write it with safetensors.torch.save_model(model, path)."
        )
    return f"it is not a safetensors file, such as save() writes. It begins {data[:24]!r}."


def _tensor(array: Array) -> Tensor:
    try:
        return wrap(from_data.supported(array))
    except TypeError as error:
        raise ValueError(str(error)) from None


def _decode(x: Any, depth: int, stored: dict[str, Array]) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(x, list):
        return [_decode(item, depth + 1, stored) for item in x]
    if not isinstance(x, dict):
        return x
    [(kind, content)] = x.items()
    if kind in _MAPPINGS:
        return _MAPPINGS[kind](dict([_decode(pair, depth, stored) for pair in content]))
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](_decode(content, depth, stored))
    if kind == "tensor":
        return _tensor(stored[content[0]]).requires_grad_(content[1])
    if kind == "parameter":
        return Parameter(_tensor(stored[content[0]]), content[1])
    if kind == "dtype":
        return dtypes.BY_NUMPY[np.dtype(content)]
    readers: dict[str, Any] = {"array": stored.__getitem__, "float": float, "bytes": bytes.fromhex}
    return readers[kind](content)
