"""Automatic differentiation on NumPy, spelled as in PyTorch: `import tinygrad_mlp as torch`."""

import builtins as _builtins
from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec
from math import e as e, inf as inf, nan as nan, pi as pi
from types import ModuleType as _Module
from typing import TYPE_CHECKING, Any

from . import (
    autograd as autograd,
    func as func,
    linalg as linalg,
    nn as nn,
    optim as optim,
    utils as utils,
)
from .core import random as random
from .core.basics import Size as Size
from .core.creation import *
from .core.devices import (
    accelerator as accelerator,
    are_deterministic_algorithms_enabled as are_deterministic_algorithms_enabled,
    backends as backends,
    compile as compile,
    cuda as cuda,
    device as device,
    get_float32_matmul_precision as get_float32_matmul_precision,
    get_num_threads as get_num_threads,
    set_float32_matmul_precision as set_float32_matmul_precision,
    set_num_threads as set_num_threads,
    use_deterministic_algorithms as use_deterministic_algorithms,
)
from .core.dtypes import (
    bool as bool,
    dtype as dtype,
    finfo as finfo,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    get_default_dtype as get_default_dtype,
    iinfo as iinfo,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    set_default_dtype as set_default_dtype,
    uint8 as uint8,
)
from .core.errors import (
    MistakeWarning as MistakeWarning,
    OutOfScope as OutOfScope,
    ShapeError as ShapeError,
)
from .core.functions import *
from .core.grad_mode import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    is_grad_enabled as is_grad_enabled,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from .core.joining import *
from .core.pairings import *
from .core.printing import set_printoptions as set_printoptions
from .core.random import (
    Generator as Generator,
    default_generator as default_generator,
    get_rng_state as get_rng_state,
    initial_seed as initial_seed,
    manual_seed as manual_seed,
    seed as seed,
    set_rng_state as set_rng_state,
)
from .core.tensor import Tensor as Tensor
from .func import vmap as vmap

__version__ = "0.2.0"

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64

# These bring in other libraries, so they load when first used.
_LAZY_MODULES = (
    "datasets",
    "distributions",
    "estimators",
    "models",
    "onnx",
    "special",
    "testing",
    "training",
    "transforms",
    "viz",
    "workshop",
)
_LAZY_NAMES = {"save": "serialization", "load": "serialization", "compile_step": "compiler"}
_OUT_OF_SCOPE = ("conv", "sparse", "complex", "cfloat", "cdouble", "fft", "distributed")
optim.algorithm.Algorithm._load_fused = lambda: _import_module(".compiler.fused", __name__)

if TYPE_CHECKING:
    from . import (
        datasets as datasets,
        distributions as distributions,
        estimators as estimators,
        models as models,
        onnx as onnx,
        special as special,
        testing as testing,
        training as training,
        transforms as transforms,
        viz as viz,
        workshop as workshop,
    )
    from .compiler import compile_step as compile_step
    from .serialization import load as load, save as save
else:
    _PUBLIC = [
        *[name for name, x in vars().items() if name[0] != "_" and not isinstance(x, _Module)],
        *(
            "autograd",
            "func",
            "linalg",
            "nn",
            "optim",
            "random",
            "utils",
            *_LAZY_MODULES,
            *_LAZY_NAMES,
        ),
    ]
    _PUBLIC = sorted({*_PUBLIC} - {"Any", "TYPE_CHECKING"})
    # A star import must not hide Python's own int, sum or random, nor need an extra.
    __all__ = [name for name in _PUBLIC if name not in (*dir(_builtins), "random", "estimators")]

    def __dir__() -> list[str]:
        # help() gets every name that is listed, so leave out one that would raise.
        return [name for name in _PUBLIC if name != "estimators" or _find_spec("sklearn")]

    def __getattr__(name: str) -> Any:
        if name in _LAZY_MODULES:
            return _import_module(f".{name}", __name__)
        if name in _LAZY_NAMES:
            return getattr(_import_module(f".{_LAZY_NAMES[name]}", __name__), name)
        if name.startswith(_OUT_OF_SCOPE):
            raise OutOfScope(f"torch.{name}")
        raise AttributeError(f"tinygrad_mlp has no {name!r}. The API reference lists what it has.")
