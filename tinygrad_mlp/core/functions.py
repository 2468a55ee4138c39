"""torch.f(x, ...) for x.f(...), and a few functions that are no methods."""

import functools
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from . import dims
from .dims import Sizes
from .operands import require_tensor
from .out import deliver, takes_out
from .tensor import Tensor

Method = TypeVar("Method", bound=Callable[..., Any])


def _free(method: Method, numbers: bool = False) -> Method:
    """The method as a function. With `numbers`, a plain number may stand in first place too."""
    name = method.__name__.strip("_")

    @functools.wraps(method)
    def function(input: Any, *arguments: Any, **options: Any) -> Any:
        if options and "out" in options:
            out = options.pop("out")
            return deliver(function(input, *arguments, **options), out)
        if not isinstance(input, Tensor) and not numbers:
            require_tensor(input, name)
        return method(input, *arguments, **options)

    return typing.cast(Method, function)


add = _free(Tensor.add, numbers=True)
sub = _free(Tensor.sub, numbers=True)
mul = _free(Tensor.mul, numbers=True)
div = _free(Tensor.div, numbers=True)
pow = _free(Tensor.pow, numbers=True)
remainder = _free(Tensor.remainder, numbers=True)
matmul = _free(Tensor.matmul, numbers=True)
eq = _free(Tensor.eq, numbers=True)
ne = _free(Tensor.ne, numbers=True)
lt = _free(Tensor.lt, numbers=True)
le = _free(Tensor.le, numbers=True)
gt = _free(Tensor.gt, numbers=True)
ge = _free(Tensor.ge, numbers=True)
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
chunk = _free(Tensor.chunk)
unbind = _free(Tensor.unbind)
gather = _free(Tensor.gather)
nonzero = _free(Tensor.nonzero)
tan = _free(Tensor.tan)
log2 = _free(Tensor.log2)
clamp_min = _free(Tensor.clamp_min)
clamp_max = _free(Tensor.clamp_max)
logical_and = _free(Tensor.logical_and)
logical_or = _free(Tensor.logical_or)
logical_not = _free(Tensor.logical_not)
index_select = _free(Tensor.index_select)
repeat_interleave = _free(Tensor.repeat_interleave)
scatter = _free(Tensor.scatter)
diag = _free(Tensor.diag)
unique = _free(Tensor.unique)
bernoulli = _free(Tensor.bernoulli)
multinomial = _free(Tensor.multinomial)
bincount = _free(Tensor.bincount)
inverse = _free(Tensor.inverse)
det = _free(Tensor.det)
logdet = _free(Tensor.logdet)
slogdet = _free(Tensor.slogdet)
movedim = _free(Tensor.movedim)
swapaxes = _free(Tensor.swapaxes)
ravel = _free(Tensor.ravel)
unflatten = _free(Tensor.unflatten)
narrow = _free(Tensor.narrow)
select = _free(Tensor.select)
broadcast_to = _free(Tensor.broadcast_to)
tile = _free(Tensor.tile)
roll = _free(Tensor.roll)
diagonal = _free(Tensor.diagonal)
diag_embed = _free(Tensor.diag_embed)
tril = _free(Tensor.tril)
triu = _free(Tensor.triu)
masked_select = _free(Tensor.masked_select)
take = _free(Tensor.take)
take_along_dim = _free(Tensor.take_along_dim)
scatter_add = _free(Tensor.scatter_add)
asin = _free(Tensor.asin)
acos = _free(Tensor.acos)
atan = _free(Tensor.atan)
atan2 = _free(Tensor.atan2)
asinh = _free(Tensor.asinh)
acosh = _free(Tensor.acosh)
atanh = _free(Tensor.atanh)
deg2rad = _free(Tensor.deg2rad)
rad2deg = _free(Tensor.rad2deg)
exp2 = _free(Tensor.exp2)
logit = _free(Tensor.logit)
logaddexp = _free(Tensor.logaddexp)
xlogy = _free(Tensor.xlogy, numbers=True)
erf = _free(Tensor.erf)
erfc = _free(Tensor.erfc)
erfinv = _free(Tensor.erfinv)
lgamma = _free(Tensor.lgamma)
digamma = _free(Tensor.digamma)
trunc = _free(Tensor.trunc)
frac = _free(Tensor.frac)
floor_divide = _free(Tensor.floor_divide, numbers=True)
fmod = _free(Tensor.fmod)
nan_to_num = _free(Tensor.nan_to_num)
logical_xor = _free(Tensor.logical_xor)
lerp = _free(Tensor.lerp)
addcmul = _free(Tensor.addcmul)
addcdiv = _free(Tensor.addcdiv)
addmm = _free(Tensor.addmm)
baddbmm = _free(Tensor.baddbmm)
prod = _free(Tensor.prod)
cumprod = _free(Tensor.cumprod)
median = _free(Tensor.median)
kthvalue = _free(Tensor.kthvalue)
quantile = _free(Tensor.quantile)
count_nonzero = _free(Tensor.count_nonzero)
nansum = _free(Tensor.nansum)
nanmean = _free(Tensor.nanmean)
diff = _free(Tensor.diff)
trace = _free(Tensor.trace)
dist = _free(Tensor.dist)
cov = _free(Tensor.cov)
corrcoef = _free(Tensor.corrcoef)
hypot = _free(Tensor.hypot)
cross = _free(Tensor.cross)
mode = _free(Tensor.mode)
histc = _free(Tensor.histc)
tensor_split = _free(Tensor.tensor_split)
argwhere = _free(Tensor.argwhere)
index_add = _free(Tensor.index_add)
index_fill = _free(Tensor.index_fill)
bitwise_and = _free(Tensor.bitwise_and)
bitwise_or = _free(Tensor.bitwise_or)
bitwise_xor = _free(Tensor.bitwise_xor)
bitwise_not = _free(Tensor.bitwise_not)
flipud = _free(Tensor.flipud)
fliplr = _free(Tensor.fliplr)


def is_tensor(obj: Any) -> bool:
    """Whether the object is a Tensor."""
    return isinstance(obj, Tensor)


@takes_out
def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """input where the condition holds and other elsewhere; alone, the indices where it holds."""
    if input is None and other is None:
        require_tensor(condition, "where")
        return condition.nonzero(as_tuple=True)
    return Tensor.where(input, condition, other)


def var_mean(input: Tensor, *arguments: Any, **options: Any) -> tuple[Tensor, Tensor]:
    """var with these arguments, and the mean over the same dims."""
    variance = var(input, *arguments, **options)
    dim = arguments[0] if arguments else options.get("dim", options.get("axis"))
    return variance, input.mean(None if isinstance(dim, bool) else dim).reshape(variance.shape)


def std_mean(input: Tensor, *arguments: Any, **options: Any) -> tuple[Tensor, Tensor]:
    """std with these arguments, and the mean over the same dims."""
    return std(input, *arguments, **options), var_mean(input, *arguments, **options)[1]


def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float = 1, dim: int = -1) -> Tensor:
    """The area under y along dim, by straight lines between points that lie at x, or dx apart."""
    heights = movedim(y, dim, -1)
    if x is not None and x.ndim > 1:
        x = x.movedim(dims.axis(dim, y.ndim) - y.ndim, -1)
    widths = dx if x is None else diff(x)
    return ((heights[..., 1:] + heights[..., :-1]) * widths).sum(-1) / 2


def atleast_1d(input: Tensor) -> Tensor:
    """The tensor, or a vector of one element in place of a single number."""
    return input if numel(input) != 1 or input.ndim else input.reshape(1)


def atleast_2d(input: Tensor) -> Tensor:
    """The tensor, or a row in place of a vector or a single number."""
    return input if atleast_1d(input).ndim > 1 else input.reshape(1, input.numel())


def split(tensor: Tensor, split_size_or_sections: Sizes, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of the pieces: all of one size but the last, or of the sizes listed."""
    require_tensor(tensor, "split")
    return tensor.split(split_size_or_sections, dim)


trapz = trapezoid
multiply, divide, true_divide, subtract, negative, absolute = mul, div, div, sub, neg, abs
greater, greater_equal, less, less_equal, not_equal = gt, ge, lt, le, ne
arcsin, arccos, arctan, arctan2, arctanh, moveaxis = asin, acos, atan, atan2, atanh, movedim


__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "addcdiv", "addcmul", "addmm", "all", "allclose",
    "amax", "amin", "any", "arccos", "arcsin", "arctan", "arctan2", "arctanh", "argmax", "argmin",
    "argsort", "argwhere", "asin", "asinh", "atan", "atan2", "atanh", "atleast_1d", "atleast_2d",
    "baddbmm", "bernoulli", "bincount", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor",
    "bmm", "broadcast_to", "ceil", "chunk", "clamp", "clamp_max", "clamp_min", "clip", "clone",
    "corrcoef", "cos", "cosh", "count_nonzero", "cov", "cross", "cumprod", "cumsum", "deg2rad",
    "det", "detach", "diag", "diag_embed", "diagonal", "diff", "digamma", "dist", "div", "divide",
    "dot", "eq", "equal", "erf", "erfc", "erfinv", "exp", "exp2", "expm1", "flatten", "flip",
    "fliplr", "flipud", "floor", "floor_divide", "fmod", "frac", "gather", "ge", "greater",
    "greater_equal", "gt", "histc", "histogram", "hypot", "index_add", "index_fill", "index_select",
    "inverse", "is_floating_point", "is_tensor", "isclose", "isfinite", "isinf", "isnan",
    "kthvalue", "le", "lerp", "less", "less_equal", "lgamma", "log", "log1p", "log2", "log10",
    "log_softmax", "logaddexp", "logdet", "logical_and", "logical_not", "logical_or", "logical_xor",
    "logit", "logsumexp", "lt", "masked_fill", "masked_select", "matmul", "max", "maximum", "mean",
    "median", "min", "minimum", "mm", "mode", "moveaxis", "movedim", "mul", "multinomial",
    "multiply", "mv", "nan_to_num", "nanmean", "nansum", "narrow", "ne", "neg", "negative",
    "nonzero", "norm", "not_equal", "numel", "outer", "permute", "pow", "prod", "quantile",
    "rad2deg", "ravel", "reciprocal", "relu", "remainder", "repeat_interleave", "reshape", "roll",
    "round", "rsqrt", "scatter", "scatter_add", "select", "sigmoid", "sign", "sin", "sinh",
    "slogdet", "softmax", "sort", "split", "sqrt", "square", "squeeze", "std", "std_mean", "sub",
    "subtract", "sum", "swapaxes", "t", "take", "take_along_dim", "tan", "tanh", "tensor_split",
    "tile", "topk", "trace", "transpose", "trapezoid", "trapz", "tril", "triu", "true_divide",
    "trunc", "unbind", "unflatten", "unique", "unsqueeze", "var", "var_mean", "where", "xlogy",
]  # fmt: skip
