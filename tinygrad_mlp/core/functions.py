"""torch.f(x, ...) for x.f(...), and the functions that take several tensors."""

import functools
import typing
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..kernels import shapes
from . import keys
from .apply import apply, packed, promote_all, require_tensor
from .composite import read_aliases
from .errors import ShapeError
from .tensor import Tensor

Method = TypeVar("Method", bound=Callable[..., Any])


def _free(method: Method) -> Method:
    """The method as a function, which unlike a method can be handed something else first."""

    @functools.wraps(method)
    def function(input: Any, *arguments: Any, **options: Any) -> Any:
        require_tensor(input, method.__name__)
        return method(input, *arguments, **options)

    return typing.cast(Method, function)


# These take a number in first place too.
add = Tensor.add
sub = Tensor.sub
mul = Tensor.mul
div = Tensor.div
pow = Tensor.pow
remainder = Tensor.remainder
matmul = Tensor.matmul
eq = Tensor.eq
ne = Tensor.ne
lt = Tensor.lt
le = Tensor.le
gt = Tensor.gt
ge = Tensor.ge

neg = _free(Tensor.neg)
mm = _free(Tensor.mm)
bmm = _free(Tensor.bmm)
mv = _free(Tensor.mv)
dot = _free(Tensor.dot)
outer = _free(Tensor.outer)
equal = _free(Tensor.equal)
allclose = _free(Tensor.allclose)
isclose = _free(Tensor.isclose)
isnan = _free(Tensor.isnan)
isinf = _free(Tensor.isinf)
isfinite = _free(Tensor.isfinite)
all = _free(Tensor.all)
any = _free(Tensor.any)
exp = _free(Tensor.exp)
expm1 = _free(Tensor.expm1)
log = _free(Tensor.log)
log1p = _free(Tensor.log1p)
log10 = _free(Tensor.log10)
sqrt = _free(Tensor.sqrt)
rsqrt = _free(Tensor.rsqrt)
reciprocal = _free(Tensor.reciprocal)
square = _free(Tensor.square)
abs = _free(Tensor.abs)
sign = _free(Tensor.sign)
round = _free(Tensor.round)
floor = _free(Tensor.floor)
ceil = _free(Tensor.ceil)
sin = _free(Tensor.sin)
cos = _free(Tensor.cos)
sinh = _free(Tensor.sinh)
cosh = _free(Tensor.cosh)
tanh = _free(Tensor.tanh)
sigmoid = _free(Tensor.sigmoid)
relu = _free(Tensor.relu)
clamp = _free(Tensor.clamp)
clip = _free(Tensor.clip)
maximum = _free(Tensor.maximum)
minimum = _free(Tensor.minimum)
masked_fill = _free(Tensor.masked_fill)
sum = _free(Tensor.sum)
mean = _free(Tensor.mean)
var = _free(Tensor.var)
std = _free(Tensor.std)
max = _free(Tensor.max)
min = _free(Tensor.min)
amax = _free(Tensor.amax)
amin = _free(Tensor.amin)
argmax = _free(Tensor.argmax)
argmin = _free(Tensor.argmin)
sort = _free(Tensor.sort)
argsort = _free(Tensor.argsort)
topk = _free(Tensor.topk)
norm = _free(Tensor.norm)
logsumexp = _free(Tensor.logsumexp)
softmax = _free(Tensor.softmax)
log_softmax = _free(Tensor.log_softmax)
cumsum = _free(Tensor.cumsum)
histogram = _free(Tensor.histogram)
numel = _free(Tensor.numel)
is_floating_point = _free(Tensor.is_floating_point)
clone = _free(Tensor.clone)
detach = _free(Tensor.detach)
reshape = _free(Tensor.reshape)
flatten = _free(Tensor.flatten)
squeeze = _free(Tensor.squeeze)
unsqueeze = _free(Tensor.unsqueeze)
t = _free(Tensor.t)
transpose = _free(Tensor.transpose)
permute = _free(Tensor.permute)
flip = _free(Tensor.flip)
split = _free(Tensor.split)
chunk = _free(Tensor.chunk)
unbind = _free(Tensor.unbind)
gather = _free(Tensor.gather)


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, Tensor)


def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """input where the condition holds and other elsewhere; alone, the indices where it holds."""
    if input is None or other is None:
        require_tensor(condition, "where")
        return condition.nonzero(as_tuple=True)
    return Tensor.where(input, condition, other)


def _tensors(name: str, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    if not isinstance(tensors, list | tuple) or not tensors:
        raise TypeError(f"{name} needs a list of one or more tensors, as in {name}([a, b]).")
    for tensor in tensors:
        require_tensor(tensor, name)
    return promote_all(*tensors)


def cat(tensors: Sequence[Tensor], dim: int = 0, **aliases: int) -> Tensor:
    """Join tensors end to end along an axis that they have."""
    pieces = _tensors("cat", tensors)
    pieces = tuple(x for x in pieces if x._array.shape != (0,)) or pieces  # tensor([]) fits any
    axis = keys.axis(read_aliases(dim, False, aliases)[0], pieces[0].ndim)
    return packed(apply(shapes.concatenate, *pieces, axis=axis))


def stack(tensors: Sequence[Tensor], dim: int = 0, **aliases: int) -> Tensor:
    """Join tensors of one shape along a new axis."""
    pieces, dim = _tensors("stack", tensors), read_aliases(dim, False, aliases)[0]
    first = pieces[0]._array.shape
    if odd := [x._array.shape for x in pieces if x._array.shape != first]:
        raise ShapeError(f"stack needs tensors of one shape, but got {first} and {odd[0]}.")
    return cat([x.unsqueeze(dim) for x in pieces], dim)


nonzero = _free(Tensor.nonzero)
concat = concatenate = cat

__all__ = [
    "abs",
    "add",
    "all",
    "allclose",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "bmm",
    "cat",
    "ceil",
    "chunk",
    "clamp",
    "clip",
    "clone",
    "concat",
    "concatenate",
    "cos",
    "cosh",
    "cumsum",
    "detach",
    "div",
    "dot",
    "eq",
    "equal",
    "exp",
    "expm1",
    "flatten",
    "flip",
    "floor",
    "gather",
    "ge",
    "gt",
    "histogram",
    "is_floating_point",
    "is_tensor",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "le",
    "log",
    "log1p",
    "log10",
    "log_softmax",
    "logsumexp",
    "lt",
    "masked_fill",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "mm",
    "mul",
    "mv",
    "ne",
    "neg",
    "nonzero",
    "norm",
    "numel",
    "outer",
    "permute",
    "pow",
    "reciprocal",
    "relu",
    "remainder",
    "reshape",
    "round",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softmax",
    "sort",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "sub",
    "sum",
    "t",
    "tanh",
    "topk",
    "transpose",
    "unbind",
    "unsqueeze",
    "var",
    "where",
]
