"""Compiling the loops with Numba, and keeping the machine code for later processes."""

import contextlib
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from platformdirs import user_cache_path

from ...files import check_writable, write_atomically
from ...kernels.primitives import NORMAL_CDF_FIT
from ..program import Program
from . import native_math
from .loops import Loops

KEPT_ON_DISK = 200  # programs
MAX_LINES = 3000  # beyond this, compiling would take longer than most runs save

_IMPORTS = f"""import math
import numpy as np
from numba import boolean, float32, float64, int8, int16, int32, int64, uint8
from {native_math.__name__} import *
"""


def build(program: Program, strided: Collection[int]) -> Callable[..., Any] | None:
    """A function from the program's arguments to its results, or None if it must stay NumPy.

    `strided` gives the arguments that are not contiguous. The results after the outputs, which
    are the gradients, are overwritten by the next call.
    """
    scattered = [program.arguments[place] for place in strided]
    written = {target for block in program.update for target, _ in block.writes}
    everything = [*program.arguments, *program.values()]
    if written.intersection(scattered) or any(x.dtype == np.float16 for x in everything):
        return None
    loops = Loops(program)
    if len(loops.source) > MAX_LINES:
        return None
    signatures = tuple(
        (name, (numba.uint8[::1], *map(_type, arguments)))
        for name, arguments in loops.functions.items()
    )
    functions = _machine_code("\n".join(loops.source), signatures)
    variables = {**loops.speller.namespace, **loops.workspace(), **functions}

    names = loops.speller.names
    results = [f"{names[x]}.copy()" for x in program.outputs]
    results += [names[x] for x in program.gradients]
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
    return element if argument.is_number else numba.types.Array(element, len(argument.shape), "C")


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
    except Exception:  # a full or read-only disk, or another process repairing this same entry
        return _compile(_load(name, code, signatures, None), signatures)


def _through_disk(name: str, code: str, signatures: Any, folder: Path) -> Any:
    """Numba would run damaged machine code, hence the seal: a checksum of all that it saved."""
    file, seal = folder / f"{name}.py", folder / "seal"
    if not file.is_file() or file.read_bytes() != code.encode():
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(file, code.encode())
    check_writable(folder)  # Numba's own test can take very long on Windows
    loaded = _load(name, code, signatures, file)
    # That is beside the source, unless NUMBA_CACHE_DIR says otherwise.
    stores = {Path(function.stats.cache_path) for function in loaded.values()}

    def saved() -> list[Path]:
        return sorted(path for store in stores for path in store.glob(f"{name}.*.nb?"))

    def checksum() -> bytes:
        return hashlib.sha256(b"".join(path.read_bytes() for path in saved())).digest()

    sealed = seal.read_bytes() if seal.is_file() else None
    if sealed != checksum():
        for path in saved():
            path.unlink()
    functions = _compile(loaded, signatures)
    with contextlib.suppress(OSError):
        folder.touch()
        if sealed != checksum():
            write_atomically(seal, checksum())
            entries = sorted(folder.parent.glob("step_" + "?" * 24), key=os.path.getmtime)
            for old in entries[:-KEPT_ON_DISK]:
                shutil.rmtree(old)
    return functions


def _load(name: str, code: str, signatures: Any, file: Path | None) -> dict[str, Any]:
    module = sys.modules[name] = ModuleType(name)  # Numba finds a cached function's module by name
    exec(compile(code, str(file or name), "exec"), vars(module))
    options = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
    jit = numba.njit(cache=file is not None, **options)
    return {function: jit(getattr(module, function)) for function, _ in signatures}


def _compile(loaded: dict[str, Any], signatures: Any) -> Any:
    """The entry points themselves: the recorder has checked every type already."""
    return {function: loaded[function].compile(signature) for function, signature in signatures}
