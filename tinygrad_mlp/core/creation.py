"""Functions that make new tensors: from data, filled with a value, or at random."""

import builtins
import math
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from ..engine import memory
from ..engine.batched import Batched
from ..engine.box import primal_of
from ..kernels.registry import Array, Shape
from . import dims, dtypes, from_data
from .devices import check_device
from .dims import Sizes
from .methods import sampling
from .operands import as_operand, cast, constant, is_waiting, levels_in, require_tensor, within
from .out import deliver
from .random import Generator, default_generator, drawn
from .tensor import Tensor, wrap


class Options(TypedDict, total=False):
    """What every function here accepts."""

    dtype: Any
    device: Any
    requires_grad: bool
    pin_memory: bool
    out: Tensor | None


def _finish(made: Array | Tensor, options: Options) -> Tensor:
    if not options:
        return made if isinstance(made, Tensor) else wrap(made)
    for name in options:
        if name not in Options.__annotations__:
            raise TypeError(f"Got an unexpected keyword argument {name!r}.")
    if "device" in options:
        check_device(options["device"])
    result = made if isinstance(made, Tensor) else wrap(made)
    result = cast(result, _dtype(options, result._array.dtype))
    if (out := options.get("out")) is not None:
        deliver(result, out)
        result = out
    return result.requires_grad_() if options.get("requires_grad") else result


def _dtype(options: Options, otherwise: Any = None) -> np.dtype[Any]:
    asked = options.get("dtype") or getattr(options.get("out"), "dtype", None) if options else None
    return dtypes.to_numpy(asked, otherwise)


def _shape(sizes: tuple[Sizes, ...], size: Sizes | None = None) -> Shape:
    return dims.shape(sizes, size, least=0)


def _like(tensor: Tensor, options: Options) -> Options:
    require_tensor(tensor, "A *_like function")
    return {**options, "dtype": options.get("dtype") or tensor.dtype}


def _number(x: Any) -> Any:
    x = as_operand(x)
    return x.item() if isinstance(x, Tensor) else x


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A copy of the data. Python floats become float32; arrays keep their dtype."""
    return _finish(from_data.from_data(data, options.get("dtype")), options)


def from_numpy(array: np.ndarray[Any, Any]) -> Tensor:
    """A tensor that shares the array's memory."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy needs an ndarray, but got {type(array).__name__}.")
    memory.note_lent(array)
    return wrap(from_data.supported(array).view(dtypes.BY_NUMPY[array.dtype].numpy, np.ndarray))


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """Like `tensor`, but without a copy where none is needed."""
    if isinstance(data, np.ndarray) and data.dtype in dtypes.BY_NUMPY:
        data = from_numpy(data)
    if isinstance(data, Tensor):
        return data.to(dtype=dtype, device=device)
    return tensor(data, dtype=dtype, device=device)


class _TypedTensor(type):
    """FloatTensor and its kin: constructors that also serve in isinstance and Tensor.type."""

    dtype: dtypes.dtype

    def __call__(cls, *data: Any) -> Tensor:
        if len(data) == 1 and isinstance(data[0], Tensor):
            return data[0].to(cls.dtype)[...]
        return wrap(from_data.from_data_or_size(data, cls.dtype))

    def __instancecheck__(cls, x: Any) -> bool:
        return isinstance(x, Tensor) and x.dtype is cls.dtype


FloatTensor = _TypedTensor("FloatTensor", (), {"dtype": dtypes.float32})
DoubleTensor = _TypedTensor("DoubleTensor", (), {"dtype": dtypes.float64})
LongTensor = _TypedTensor("LongTensor", (), {"dtype": dtypes.int64})
IntTensor = _TypedTensor("IntTensor", (), {"dtype": dtypes.int32})
ByteTensor = _TypedTensor("ByteTensor", (), {"dtype": dtypes.uint8})
BoolTensor = _TypedTensor("BoolTensor", (), {"dtype": dtypes.bool})


def set_default_tensor_type(t: Any) -> None:
    """The older form of set_default_dtype, which takes FloatTensor or DoubleTensor."""
    dtypes.set_default_dtype(zeros(0).type(t).dtype)


def set_default_device(device: Any) -> None:
    """Accept the CPU, which is the default already."""
    check_device(device)


def zeros(*sizes: Sizes, size: Sizes | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of zeros."""
    return _finish(np.zeros(_shape(sizes, size), _dtype(options)), options)


def ones(*sizes: Sizes, size: Sizes | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of ones."""
    return _finish(np.ones(_shape(sizes, size), _dtype(options)), options)


def full(size: Sizes, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """A tensor with one value throughout."""
    value = _number(fill_value)
    return _finish(
        np.full(_shape((size,)), value, _dtype(options, dtypes.of_number(value))), options
    )


def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Zeros in the shape and dtype of the input."""
    return full_like(input, 0, **options)


def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Ones in the shape and dtype of the input."""
    require_tensor(input, "ones_like")
    if is_waiting(input) and not options and not levels_in(input):
        return constant(_ones, input)  # as a constant, two derivatives from it can share their work
    return full_like(input, 1, **options)


def _ones(like: Array) -> Array:
    return np.ones(like.shape, like.dtype)


def full_like(input: Tensor, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """One value, in the shape and dtype of the input."""
    options = _like(input, options)
    array = input._array
    result = _finish(np.full(array.shape, _number(fill_value), _dtype(options)), options)
    if type(array) is np.ndarray or not isinstance(
        primal_of(getattr(array, "traced", array)), Batched
    ):
        return result
    return _finish(constant(_batched_like, result, input), options)


def _batched_like(values: Array, like: Array) -> Array:
    """Inside vmap, the values once for each sample, so that each can be edited."""
    return np.where(like == like, values, values)


# Leftover memory would make a forgotten initialisation a different bug on every run.
empty, empty_like = zeros, zeros_like


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The identity matrix."""
    return _finish(np.eye(n, m, dtype=_dtype(options)), options)


def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Unpack[Options]) -> Tensor:
    """From start up to but without end, in steps."""
    start, end, step = map(_number, (0, start, step) if end is None else (start, end, step))
    if step == 0 or (end - start) / step < 0:
        raise RuntimeError(f"arange cannot get from {start} to {end} in steps of {step}.")
    values = start + step * np.arange(math.ceil((end - start) / step), dtype=np.int64)
    return _finish(values.astype(_dtype(options, dtypes.of_number(start + end + step))), options)


def linspace(start: Any, end: Any, steps: int, **options: Unpack[Options]) -> Tensor:
    """Evenly spaced values from start to end, both included."""
    values = np.linspace(_number(start), _number(end), steps)
    return _finish(values.astype(_dtype(options)), options)


def logspace(
    start: Any, end: Any, steps: int, base: float = 10.0, **options: Unpack[Options]
) -> Tensor:
    """base to the power of linspace(start, end, steps)."""
    values = np.logspace(_number(start), _number(end), steps, base=base)
    return _finish(values.astype(_dtype(options)), options)


def range(start: Any, end: Any, step: Any = 1, **options: Unpack[Options]) -> Tensor:
    """The older form of arange, which includes the end and gives floats."""
    start, end, step = map(_number, (start, end, step))
    if step == 0 or (end - start) / step < 0:
        raise RuntimeError(f"range cannot get from {start} to {end} in steps of {step}.")
    values = start + step * np.arange(int((end - start) / step + 1), dtype=np.int64)
    return _finish(values.astype(_dtype(options)), options)


def tril_indices(row: int, col: int, offset: int = 0, **options: Unpack[Options]) -> Tensor:
    """The rows and the columns of the elements that tril keeps."""
    return _finish(np.array(np.tril_indices(row, offset, col), np.int64), options)


def triu_indices(row: int, col: int, offset: int = 0, **options: Unpack[Options]) -> Tensor:
    """The rows and the columns of the elements that triu keeps."""
    return _finish(np.array(np.triu_indices(row, offset, col), np.int64), options)


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str = "ij") -> tuple[Tensor, ...]:
    """For each vector, a grid that repeats it along the others' axes."""
    vectors: list[Any] = list(tensors[0] if isinstance(tensors[0], Sequence) else tensors)
    if indexing not in ("ij", "xy") or any(v.ndim > 1 for v in vectors):
        raise RuntimeError("meshgrid needs 1-d tensors, and indexing='ij' or 'xy'.")
    if indexing == "xy" and len(vectors) > 1:
        y, x, *rest = meshgrid(vectors[1], vectors[0], *vectors[2:])
        return (x, y, *rest)
    shape = [v.numel() for v in vectors]
    return tuple(
        v.reshape([n if axis == i else 1 for axis, n in enumerate(shape)]).expand(shape)
        for i, v in enumerate(vectors)
    )


def _draw(method: Any, shape: Shape, generator: Generator | None, options: Options) -> Tensor:
    dtype = _dtype(options)
    if dtype.kind != "f":
        raise RuntimeError(f"rand and randn make floats, not {dtype}. For integers, use randint.")
    return _finish(method(shape, dtype, generator), options)


def rand(
    *sizes: Sizes,
    size: Sizes | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Uniform in [0, 1)."""
    return _draw(sampling.uniform, _shape(sizes, size), generator, options)


def randn(
    *sizes: Sizes,
    size: Sizes | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal, with mean 0 and variance 1."""
    return _draw(sampling.normal, _shape(sizes, size), generator, options)


def rand_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """rand, in the shape and dtype of the input."""
    options = _like(input, options)
    return _draw(sampling.uniform, input._array.shape, generator, options)


def randn_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """randn, in the shape and dtype of the input."""
    options = _like(input, options)
    return _draw(sampling.normal, input._array.shape, generator, options)


def randint(
    low: Any = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Integers from low to high - 1: randint(high, size) or randint(low, high, size)."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if type(size) is not tuple and not isinstance(size, Sequence):
        raise TypeError("randint needs its size as a tuple, as in randint(0, 10, (3,)).")
    low, high, shape = int(low), int(high), _shape((size,))
    if high <= low:
        raise RuntimeError(f"randint needs low < high, but got {low} and {high}.")
    dtype = _dtype(options, np.int64)
    if dtype.kind in "iu" and not (
        dtypes.in_range(low, dtype) and dtypes.in_range(high - 1, dtype)
    ):
        raise RuntimeError(f"randint cannot fit {low} to {high - 1} into {dtype}.")
    return _finish(sampling.integers(shape, low, high, generator), options)


def randint_like(
    input: Tensor,
    low: int = 0,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """randint, in the shape and dtype of the input."""
    options = _like(input, options)
    return randint(low, high, input.shape, generator=generator, **options)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """0 to n - 1, shuffled."""
    permutation = (generator or default_generator).permutation

    def draw(size: Shape) -> Array:
        if len(size) == 1:
            return permutation(size[0])
        return np.reshape(
            [permutation(size[-1]) for _ in builtins.range(math.prod(size[:-1]))], size
        )

    return _finish(drawn(_shape((n,)), draw), options)


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Sizes | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal draws: of a given size, or one for each element of a tensor mean or std."""
    given = [x for x in (mean, std) if isinstance(x, Tensor)]
    if size is None:
        if not given:
            raise TypeError("normal needs a size, as in normal(0, 1, (3,)), or a tensor.")
        size, options = np.broadcast_shapes(*[x.shape for x in given]), _like(given[0], options)
    if not (within(std, 0, math.inf) if isinstance(std, Tensor) else std >= 0):
        raise RuntimeError("normal needs a std of at least 0.")
    noise = randn(size, generator=generator, dtype=options.get("dtype"))
    return _finish((noise * std + mean).detach(), options)


__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "arange",
    "as_tensor", "empty", "empty_like", "eye", "from_numpy", "full", "full_like", "linspace",
    "logspace", "meshgrid", "normal", "ones", "ones_like", "rand", "rand_like", "randint",
    "randint_like", "randn", "randn_like", "randperm", "range", "set_default_device",
    "set_default_tensor_type", "tensor", "tril_indices", "triu_indices", "zeros", "zeros_like",
]  # fmt: skip
