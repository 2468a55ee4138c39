"""Compiling the loops with Numba, and keeping the machine code for later processes."""

import contextlib
import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from platformdirs import user_cache_path

from ..files import write_atomically
from ..kernels.primitives import NORMAL_CDF_FIT
from . import native_math
from .graph import Graph
from .loops import Loops

KEPT_ON_DISK = 200  # programs
MAX_LINES = 3000  # beyond this, compiling would take longer than most runs save

_IMPORTS = f"""import math
import numpy as np
from numba import boolean, float32, float64, int8, int16, int32, int64, uint8
from {native_math.__name__} import *
"""


def build(graph: Graph) -> Callable[..., Any] | None:
    """A function from the graph's arguments to its results, or None if it must stay NumPy.

    The results after the outputs, which are the gradients, are overwritten by the next call.
    """
    written = {*graph.buffers, *[write.stored_in for writes in graph.writes for write in writes]}
    scattered = [x.value for x in graph.inputs if not x.contiguous]
    if written.intersection(scattered) or any(x.dtype == np.float16 for x in graph.values):
        return None
    loops = Loops(graph)
    if len(loops.source) > MAX_LINES:
        return None
    signatures = tuple(
        (name, (numba.uint8[::1], *map(_type, arguments)))
        for name, arguments in loops.functions.items()
    )
    functions = _machine_code("\n".join(loops.source), signatures)
    variables = {**loops.speller.namespace, **loops.workspace(), **functions}

    names = loops.speller.names
    results = [f"{names[x]}.copy()" for x in graph.outputs] + [
        names[x] for x in graph.grads.values()
    ]
    lines = [
        f"def step({', '.join(loops.arguments.values())}):",
        *[f"{names[x]} = np.ascontiguousarray({names[x]})" for x in scattered],
        *loops.driver,
        f"return [{', '.join(results)}]",
    ]
    exec("\n    ".join(lines), variables)
    return variables["step"]  # type: ignore[no-any-return]


def _type(argument: Any) -> Any:
    element = numba.from_dtype(argument.dtype)
    return element if argument.is_number else numba.types.Array(element, argument.ndim, "C")


def cache_folder() -> Path:
    return Path(os.environ.get("TINYGRAD_MLP_CACHE") or user_cache_path("tinygrad_mlp", False))


@lru_cache(maxsize=64)
def _machine_code(source: str, signatures: tuple[Any, ...]) -> Any:
    helpers = Path(native_math.__file__).read_text("utf-8")
    identity = f"{source}{signatures}{helpers}{NORMAL_CDF_FIT}{numba.__version__}{sys.version}"
    name = "step_" + hashlib.sha256(identity.encode()).hexdigest()[:24]
    code, folder = _IMPORTS + source, cache_folder() / name
    try:
        return _through_disk(name, code, signatures, folder)
    except Exception:  # a full or read-only disk, or another process mending this same entry
        return _compile(name, code, signatures, None)


def _through_disk(name: str, code: str, signatures: Any, folder: Path) -> Any:
    """Numba keeps machine code beside the source. It would run damaged code, hence the seal."""
    file, seal = folder / f"{name}.py", folder / "seal"
    intact = seal.is_file() and seal.read_bytes() == _checksum(folder)
    if not intact:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(file, code.encode())
    functions = _compile(name, code, signatures, file)
    if seal.is_file() and intact and seal.read_bytes() == _checksum(folder):
        folder.touch()
    else:
        with contextlib.suppress(OSError):
            write_atomically(seal, _checksum(folder))
            entries = sorted(folder.parent.glob("step_" + "?" * 24), key=os.path.getmtime)
            for old in entries[:-KEPT_ON_DISK]:
                shutil.rmtree(old)
    return functions


def _checksum(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.py"), *folder.glob("*/*.nb?")]):
        digest.update(path.read_bytes())
    return digest.hexdigest().encode()


def _compile(name: str, code: str, signatures: Any, file: Path | None) -> Any:
    module = sys.modules[name] = ModuleType(name)  # Numba finds a cached function's module by name
    exec(compile(code, str(file or name), "exec"), vars(module))
    options = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
    jit = numba.njit(cache=file is not None, **options)
    # The entry points themselves: the recorder has checked every type already.
    return {f: jit(getattr(module, f)).compile(signature) for f, signature in signatures}
