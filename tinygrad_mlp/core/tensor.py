"""Tensor: an array, the node that made it, and PyTorch's names for the kernels."""

from __future__ import annotations

import builtins as py  # the class has methods named int, float and bool
import copy
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from ..engine.memory import note_writes
from ..engine.modes import this_thread
from ..engine.node import Node
from ..kernels import activations, arithmetic, elementwise, indexing, reductions, shapes
from ..kernels.registry import Array, Kernel
from . import (
    arranging,
    arrays,
    composite,
    devices,
    dtypes,
    gradients,
    inplace,
    keys,
    printing,
    reducing,
    sampling,
    views,
)
from .apply import (
    apply,
    as_operand,
    cast,
    constant,
    copied,
    floating,
    packed,
    promote,
    require_tensor,
    wrap,
)
from .errors import ShapeError
from .random import Generator
from .reducing import Found

Operand: TypeAlias = "Tensor | float | np.ndarray[Any, Any] | np.generic"
Dims: TypeAlias = int | Sequence[int] | None
Sizes: TypeAlias = int | Sequence[int]


class Size(tuple[int, ...]):
    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        item = tuple.__getitem__(self, index)
        return Size(item) if type(index) is slice else item

    def __add__(self, other: Any) -> Size:
        return Size(tuple.__add__(self, other))

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


class Tensor:
    """An n-dimensional array that records what is done to it, so that it can run backward."""

    __slots__ = ("__dict__", "__weakref__", "_array", "_base", "_grad", "_node")
    __array_priority__ = 1000  # makes `array * tensor` call our __rmul__
    __hash__ = object.__hash__

    _array: Array
    _node: Node | None  # None if no gradient is needed
    _grad: Tensor | None
    _base: Tensor | None  # for a view: the tensor whose memory it shares,
    _base_node: Node | None = None  # the node that the base had when the view was taken,
    _follows_base = True  # and whether that was with recording on
    _leaf: Node | None = None  # kept while frozen, for graphs that were built before
    _stepped: tuple[py.int, py.int] | None = None  # for a gradient: which optimizer used it, when
    _reused = False  # for a gradient: a compiled step will write here again

    def __init__(self, *data: Any) -> None:
        """Floats from data, as in Tensor([1, 2]), or zeros of a size, as in Tensor(2, 3)."""
        self._node = self._grad = self._base = None
        if len(data) == 1 and isinstance(data[0], Tensor):  # a view, so the graph goes on
            view = data[0][...]
            self._array, self._node, self._base = view._values(), view._node, view._base
            vars(self).update(vars(view))
        else:
            self._array = arrays.from_data_or_size(data, dtypes.get_default_dtype())

    # What it is

    @property
    def shape(self) -> Size:
        return Size(self._array.shape)

    @property
    def ndim(self) -> py.int:
        return len(self._array.shape)

    @property
    def dtype(self) -> dtypes.dtype:
        return dtypes.BY_NUMPY[self._array.dtype]

    @property
    def device(self) -> devices.device:
        return devices.device()

    @property
    def is_cuda(self) -> py.bool:
        return False

    def size(self, dim: py.int | None = None) -> Any:
        if dim is None:
            return self.shape
        if not self._array.shape:
            raise IndexError("A 0-d tensor has no dimensions.")
        return self._array.shape[keys.axis(dim, self._array.ndim)]

    def dim(self) -> py.int:
        return self.ndim

    def numel(self) -> py.int:
        return py.int(self._array.size)

    def is_floating_point(self) -> py.bool:
        return self.dtype.is_floating_point

    def is_contiguous(self) -> py.bool:
        return py.bool(self._array.flags.c_contiguous)

    nelement, ndimension = numel, dim

    # Gradients

    @property
    def requires_grad(self) -> py.bool:
        return views.current_node(self) is not None

    @requires_grad.setter
    def requires_grad(self, wanted: py.bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: py.bool = True) -> Self:
        self._values()
        if not requires_grad:
            if not self.is_leaf:
                raise RuntimeError("Only a leaf can stop requiring grad. Use `.detach()` here.")
            self._node = None
        elif not self.requires_grad:
            composite.require_floats("requires_grad=True", self)
            if self._leaf is None:
                self._leaf = Node(self._array)
                self._leaf.owner = weakref.ref(self)
            self._node, self._base, self._follows_base = self._leaf, None, True
        return self

    @property
    def grad_fn(self) -> Node | None:
        node = views.current_node(self)
        return None if node is None or node.kernel is None else node

    @property
    def is_leaf(self) -> py.bool:
        return self.grad_fn is None

    @property
    def grad(self) -> Tensor | None:
        if self._grad is None and self._node is not None and self._node.owner is None:
            gradients.warn_not_kept()
        if self._grad is not None and self._grad._reused:
            self._grad = gradients.private_copy(self._grad)
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            require_tensor(grad, ".grad")
            if (grad.shape, grad.dtype) != (self.shape, self.dtype):
                raise ShapeError(
                    f"A {self.dtype} tensor of shape {self._array.shape} cannot have a "
                    f"{grad.dtype} gradient of shape {grad._array.shape}."
                )
        self._grad = grad

    @property
    def data(self) -> Tensor:
        """The same memory, outside the graph."""
        return self.detach()

    @data.setter
    def data(self, data: Tensor) -> None:
        require_tensor(data, ".data")
        if this_thread.mode.tracer is not None:
            this_thread.mode.tracer.refuse("it assigns to .data")
        array = data._array
        if array is self._array:
            return
        if self.requires_grad:
            composite.require_floats("A tensor that requires grad", data)
            if not self.is_leaf and (data.shape, data.dtype) != (self.shape, self.dtype):
                raise ShapeError("Only a leaf can change its shape or dtype through `.data`.")
        note_writes(self._array, array)  # to a graph that used the old values, this is an edit
        if self._grad is not None and array.shape != self._array.shape:
            self._grad = None
        elif self._grad is not None:
            self._grad = cast(self._grad, array.dtype)
        if self._leaf is not None:
            self._leaf.value, self._leaf.shape, self._leaf.dtype = array, array.shape, array.dtype
        self._array, self._base = array, None

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: py.bool | None = None,
        create_graph: py.bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it came from."""
        gradients.backward([(self, gradient)], retain_graph, create_graph, inputs)

    def retain_grad(self) -> None:
        """Keep `.grad` for this tensor too, although it is not a leaf."""
        gradients.node_of(self, "retain the gradient of").owner = weakref.ref(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> gradients.RemovableHandle:
        """Call hook(gradient) during backward. What it returns replaces the gradient."""
        return gradients.register_hook(self, hook)

    def detach(self) -> Tensor:
        """The same memory, outside the graph."""
        if type(self._array) is not np.ndarray:
            return this_thread.mode.tracer.detach(self)  # type: ignore[no-any-return]
        return wrap(self._array)

    def detach_(self) -> Self:
        self._values()
        self._node = self._base = None
        return self

    def clone(self) -> Tensor:
        return copied(self, self._array.dtype)

    # Out to Python and NumPy

    def _values(self) -> Array:
        """The array, for a caller that is about to read it."""
        if this_thread.mode.tracer is not None:
            this_thread.mode.tracer.reading(self)
        return self._array

    def item(self) -> Any:
        if self._array.size != 1:
            raise RuntimeError(
                f"A tensor of shape {self._array.shape} is not a single number. Reduce it first, "
                "as with `.mean()` or `.any()`, or get all its values with `.tolist()`."
            )
        return self._values().item()

    def tolist(self) -> Any:
        return self._values().tolist()

    def numpy(self, *, force: py.bool = False) -> np.ndarray[Any, Any]:
        """The same memory, as an ndarray."""
        if self.requires_grad and this_thread.mode.grad_enabled and not force:
            raise RuntimeError(
                "Can't call numpy() on a tensor that requires grad, since NumPy would not record "
                "what it does. Use `.detach().numpy()`."
            )
        array: np.ndarray[Any, Any] = self._values().view()
        return array

    to_numpy = numpy  # the name that matplotlib looks for

    def __array__(self, dtype: Any = None, copy: py.bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(self.numpy(), dtype, copy=copy)

    def __array_wrap__(self, array: Array, context: Any = None, scalar: py.bool = False) -> Tensor:
        return wrap(arrays.supported(np.asarray(array)))

    def __bool__(self) -> py.bool:
        return py.bool(self.item())

    def __float__(self) -> py.float:
        return py.float(self.item())

    def __int__(self) -> py.int:
        return py.int(self.item())

    def __index__(self) -> py.int:
        if self.is_floating_point() or self._array.size != 1:
            raise TypeError("Only an integer tensor of one element can be used as an index.")
        return py.int(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or self.ndim == 0 else str(self)

    def __repr__(self) -> str:
        return printing.describe(self)

    def __len__(self) -> py.int:
        if not self._array.shape:
            raise TypeError("A 0-d tensor has no length and no rows. Get its value with `.item()`.")
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Operand) -> py.bool:
        return py.bool((self == value).any())

    def __getstate__(self) -> Any:
        extras = {name: value for name, value in vars(self).items() if not hasattr(Tensor, name)}
        return self._values(), self.requires_grad, extras

    def __setstate__(self, state: Any) -> None:
        array, requires_grad, extras = state
        if not array.flags.writeable:  # joblib hands large arrays over as read-only memory maps
            array = array.copy()
        self._array = array.view(dtypes.BY_NUMPY[array.dtype].numpy, np.ndarray)
        self._node = self._grad = self._base = None
        self.requires_grad_(requires_grad)
        vars(self).update(extras)

    def __deepcopy__(self, memo: dict[py.int, Any]) -> Self:
        if not self.is_leaf:
            raise RuntimeError("Only a leaf can be deep-copied. Use `.detach().clone()` here.")
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        twin._grad = None if self._grad is None else self._grad.detach().clone()
        return twin

    # Dtypes and devices

    def to(
        self, *targets: Any, dtype: Any = None, device: Any = None, **options: py.bool
    ) -> Tensor:
        """This tensor in another dtype, given as such or as another tensor. Devices: "cpu"."""
        if unknown := options.keys() - {"non_blocking", "copy"}:
            raise TypeError(f"to() got an unexpected keyword argument {unknown.pop()!r}.")
        for target in (*targets, device):
            if isinstance(target, Tensor):
                dtype = target.dtype
            elif isinstance(target, dtypes.dtype | type):
                dtype = target
            elif not isinstance(target, py.bool):
                devices.check_device(target)
        result = cast(self, dtypes.to_numpy(dtype, self._array.dtype))
        return self.clone() if result is self and options.get("copy") else result

    def type(self, dtype: Any = None) -> Any:
        """This tensor in another dtype, or with no argument, the name of its type."""
        if dtype is None:
            return dtypes.TYPE_NAMES[self.dtype]
        named = [d for d, name in dtypes.TYPE_NAMES.items() if name == dtype]
        return self.to(dtype=named[0] if named else getattr(dtype, "dtype", dtype))

    def type_as(self, other: Tensor) -> Tensor:
        return cast(self, other._array.dtype)

    def float(self) -> Tensor:
        return cast(self, dtypes.float32.numpy)

    def double(self) -> Tensor:
        return cast(self, dtypes.float64.numpy)

    def long(self) -> Tensor:
        return cast(self, dtypes.int64.numpy)

    def int(self) -> Tensor:
        return cast(self, dtypes.int32.numpy)

    def byte(self) -> Tensor:
        return cast(self, dtypes.uint8.numpy)

    def bool(self) -> Tensor:
        return cast(self, dtypes.bool.numpy)

    def cpu(self) -> Tensor:
        return self

    def cuda(self, *arguments: Any, **options: Any) -> Tensor:
        return self.to("cuda")

    def new_zeros(self, *size: Sizes, dtype: Any = None) -> Tensor:
        return wrap(np.zeros(keys.shape(size), dtypes.to_numpy(dtype, self._array.dtype)))

    def new_ones(self, *size: Sizes, dtype: Any = None) -> Tensor:
        return wrap(np.ones(keys.shape(size), dtypes.to_numpy(dtype, self._array.dtype)))

    def new_tensor(self, data: Any, dtype: Any = None) -> Tensor:
        return wrap(arrays.from_data(data, dtype or self.dtype))

    # Arithmetic

    def __add__(self, other: Operand) -> Tensor:
        return apply(arithmetic.add, *promote(self, other))

    def __sub__(self, other: Operand) -> Tensor:
        return apply(arithmetic.subtract, *promote(self, other))

    def __mul__(self, other: Operand) -> Tensor:
        return apply(arithmetic.multiply, *promote(self, other))

    def __truediv__(self, other: Operand) -> Tensor:
        return apply(arithmetic.divide, *promote(self, other, to_float=True))

    def __floordiv__(self, other: Operand) -> Tensor:
        return composite.divide(self, other, "floor")

    def __rsub__(self, other: Operand) -> Tensor:
        return apply(arithmetic.subtract, *promote(self, other)[::-1])

    def __rtruediv__(self, other: Operand) -> Tensor:
        return apply(arithmetic.divide, *promote(self, other, to_float=True)[::-1])

    def __rfloordiv__(self, other: Operand) -> Tensor:
        return composite.divide(other, self, "floor")

    def __rmod__(self, other: Operand) -> Tensor:
        return composite.whole_division(other, self, arithmetic.remainder)

    def __rpow__(self, other: Operand) -> Tensor:
        return composite.power(other, self)

    def __rmatmul__(self, other: Operand) -> Tensor:
        return Tensor.matmul(as_operand(other), self)

    def add(self, other: Operand, *, alpha: Any = 1) -> Tensor:
        return Tensor.__add__(self, other if alpha == 1 else as_operand(other) * alpha)

    def sub(self, other: Operand, *, alpha: Any = 1) -> Tensor:
        return Tensor.__sub__(self, other if alpha == 1 else as_operand(other) * alpha)

    def div(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        return composite.divide(self, other, rounding_mode)

    def remainder(self, other: Operand) -> Tensor:
        return composite.whole_division(self, other, arithmetic.remainder)

    def pow(self, exponent: Operand) -> Tensor:
        return composite.power(self, exponent)

    def neg(self) -> Tensor:
        return apply(elementwise.negative, self)

    def __pos__(self) -> Tensor:
        return self

    def matmul(self, other: Operand) -> Tensor:
        right = other if isinstance(other, Tensor) else as_operand(other)
        require_tensor(self, "matmul")
        require_tensor(right, "matmul")
        return composite.matmul(self, right)

    def mm(self, mat2: Tensor) -> Tensor:
        return composite.matmul_of_ranks("mm", self, mat2, (2, 2))

    def bmm(self, mat2: Tensor) -> Tensor:
        return composite.matmul_of_ranks("bmm", self, mat2, (3, 3))

    def mv(self, vec: Tensor) -> Tensor:
        return composite.matmul_of_ranks("mv", self, vec, (2, 1))

    def dot(self, tensor: Tensor) -> Tensor:
        return composite.matmul_of_ranks("dot", self, tensor, (1, 1))

    def outer(self, vec2: Tensor) -> Tensor:
        if (self.ndim, vec2.ndim) != (1, 1):
            raise ShapeError(f"outer needs two vectors, but got {self.shape} and {vec2.shape}.")
        return self.unsqueeze(1) * vec2

    __radd__ = __add__
    __rmul__ = mul = __mul__
    __mod__ = remainder
    __pow__ = pow
    __neg__ = neg
    __matmul__ = matmul

    # Comparisons and logic

    def eq(self, other: Operand) -> Tensor:
        return constant(np.equal, *promote(self, other))

    def ne(self, other: Operand) -> Tensor:
        return constant(np.not_equal, *promote(self, other))

    def lt(self, other: Operand) -> Tensor:
        return constant(np.less, *promote(self, other))

    def le(self, other: Operand) -> Tensor:
        return constant(np.less_equal, *promote(self, other))

    def gt(self, other: Operand) -> Tensor:
        return constant(np.greater, *promote(self, other))

    def ge(self, other: Operand) -> Tensor:
        return constant(np.greater_equal, *promote(self, other))

    def __eq__(self, other: Any) -> Any:
        return self.eq(other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return self.ne(other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __and__(self, other: Operand) -> Tensor:
        return constant(np.bitwise_and, *promote(self, other))

    def __or__(self, other: Operand) -> Tensor:
        return constant(np.bitwise_or, *promote(self, other))

    def __xor__(self, other: Operand) -> Tensor:
        return constant(np.bitwise_xor, *promote(self, other))

    def __invert__(self) -> Tensor:
        return constant(np.invert, self)

    def logical_and(self, other: Tensor) -> Tensor:
        return self.bool() & other.bool()

    def logical_or(self, other: Tensor) -> Tensor:
        return self.bool() | other.bool()

    def logical_not(self) -> Tensor:
        return ~self.bool()

    def isnan(self) -> Tensor:
        return constant(np.isnan, self)

    def isinf(self) -> Tensor:
        return constant(np.isinf, self)

    def isfinite(self) -> Tensor:
        return constant(np.isfinite, self)

    def nonzero(self, *, as_tuple: py.bool = False) -> Any:
        if as_tuple:
            return tuple(map(wrap, np.nonzero(np.atleast_1d(self._values()))))
        return wrap(np.argwhere(self._values()).copy())

    def isclose(
        self,
        other: Tensor,
        rtol: py.float = 1e-5,
        atol: py.float = 1e-8,
        equal_nan: py.bool = False,
    ) -> Tensor:
        return constant(np.isclose, self, other, rtol=rtol, atol=atol, equal_nan=equal_nan)

    def allclose(
        self,
        other: Tensor,
        rtol: py.float = 1e-5,
        atol: py.float = 1e-8,
        equal_nan: py.bool = False,
    ) -> py.bool:
        return py.bool(self.isclose(other, rtol, atol, equal_nan).all())

    def equal(self, other: Tensor) -> py.bool:
        return self.shape == other.shape and py.bool(self.eq(other).all())

    def all(self, dim: Dims = None, keepdim: py.bool = False, **aliases: Any) -> Tensor:
        return reducing.reduce(elementwise.no_gradient, self, dim, keepdim, aliases, function=_all)

    def any(self, dim: Dims = None, keepdim: py.bool = False, **aliases: Any) -> Tensor:
        return reducing.reduce(elementwise.no_gradient, self, dim, keepdim, aliases, function=_any)

    __lt__, __le__, __gt__, __ge__ = lt, le, gt, ge
    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    # Elementwise functions

    def exp(self) -> Tensor:
        return apply(elementwise.exp, floating(self))

    def expm1(self) -> Tensor:
        return apply(elementwise.expm1, floating(self))

    def log(self) -> Tensor:
        return apply(elementwise.log, floating(self))

    def log1p(self) -> Tensor:
        return apply(elementwise.log1p, floating(self))

    def log10(self) -> Tensor:
        return apply(elementwise.log10, floating(self))

    def log2(self) -> Tensor:
        return (self.double().log() / math.log(2)).type_as(floating(self))

    def sqrt(self) -> Tensor:
        return apply(elementwise.sqrt, floating(self))

    def rsqrt(self) -> Tensor:
        return 1 / self.sqrt()

    def reciprocal(self) -> Tensor:
        return 1 / self

    def square(self) -> Tensor:
        return self**2

    def abs(self) -> Tensor:
        return apply(elementwise.absolute, self)

    def sign(self) -> Tensor:
        return apply(elementwise.staircase, self, function=composite.sign)

    def round(self, *, decimals: py.int = 0) -> Tensor:
        if decimals:
            return (self * 10.0**decimals).round() / 10.0**decimals
        return self._to_whole(np.rint)

    def floor(self) -> Tensor:
        return self._to_whole(np.floor)

    def ceil(self) -> Tensor:
        return self._to_whole(np.ceil)

    def _to_whole(self, function: np.ufunc) -> Tensor:
        if not self.is_floating_point():
            return self.clone()
        return apply(elementwise.staircase, self, function=function)

    def sin(self) -> Tensor:
        return apply(elementwise.sin, floating(self))

    def cos(self) -> Tensor:
        return apply(elementwise.cos, floating(self))

    def tan(self) -> Tensor:
        return self.sin() / self.cos()

    def sinh(self) -> Tensor:
        return apply(elementwise.sinh, floating(self))

    def cosh(self) -> Tensor:
        return apply(elementwise.cosh, floating(self))

    def tanh(self) -> Tensor:
        return apply(activations.tanh, floating(self))

    def sigmoid(self) -> Tensor:
        return apply(activations.sigmoid, floating(self))

    def relu(self) -> Tensor:
        return apply(activations.relu, self)

    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        return composite.clamp(self, min, max)

    def clamp_min(self, min: Operand) -> Tensor:
        return self.clamp(min=min)

    def clamp_max(self, max: Operand) -> Tensor:
        return self.clamp(max=max)

    def maximum(self, other: Tensor) -> Tensor:
        return apply(arithmetic.maximum, *promote(self, other))

    def minimum(self, other: Tensor) -> Tensor:
        return apply(arithmetic.minimum, *promote(self, other))

    def where(self, condition: Tensor, other: Operand) -> Tensor:
        mask = composite.require_mask("where", condition)
        return apply(arithmetic.where, *promote(self, other), mask)

    def masked_fill(self, mask: Tensor, value: Operand) -> Tensor:
        fill = as_operand(value)
        fill = fill if isinstance(fill, Tensor) else wrap(np.array(fill))
        mask = composite.require_mask("masked_fill", mask)
        return packed(apply(arithmetic.where, fill.type_as(self), self, mask))

    __abs__ = abs
    clip = clamp

    # Reductions. Each also takes NumPy's `axis=` and `keepdims=`.

    def sum(
        self, dim: Dims = None, keepdim: py.bool = False, *, dtype: Any = None, **aliases: Any
    ) -> Tensor:
        x = reducing.summable(self, dtype)
        return reducing.reduce(reductions.sum, x, dim, keepdim, aliases).type_as(x)

    def mean(
        self, dim: Dims = None, keepdim: py.bool = False, *, dtype: Any = None, **aliases: Any
    ) -> Tensor:
        x = composite.require_floats("mean", self if dtype is None else self.to(dtype))
        return reducing.reduce(reductions.mean, x, dim, keepdim, aliases)

    def var(
        self,
        dim: Dims = None,
        unbiased: py.bool = True,
        keepdim: py.bool = False,
        *,
        correction: py.float | None = None,
        **aliases: Any,
    ) -> Tensor:
        return reducing.spread(self, dim, unbiased, keepdim, correction, aliases, root=False)

    def std(
        self,
        dim: Dims = None,
        unbiased: py.bool = True,
        keepdim: py.bool = False,
        *,
        correction: py.float | None = None,
        **aliases: Any,
    ) -> Tensor:
        return reducing.spread(self, dim, unbiased, keepdim, correction, aliases, root=True)

    def norm(
        self, p: Any = 2, dim: Dims = None, keepdim: py.bool = False, **aliases: Any
    ) -> Tensor:
        return reducing.norm(self, p, dim, keepdim, aliases)

    def max(self, dim: Any = None, keepdim: py.bool = False, **aliases: Any) -> Any:
        """The largest value; along a dim, (values, indices); with a tensor, maximum()."""
        return reducing.extreme(self, dim, keepdim, aliases, lowest=False)

    def min(self, dim: Any = None, keepdim: py.bool = False, **aliases: Any) -> Any:
        """The smallest value; along a dim, (values, indices); with a tensor, minimum()."""
        return reducing.extreme(self, dim, keepdim, aliases, lowest=True)

    def amax(self, dim: Dims = None, keepdim: py.bool = False, **aliases: Any) -> Tensor:
        return reducing.reduce(reductions.extreme, self, dim, keepdim, aliases, lowest=False)

    def amin(self, dim: Dims = None, keepdim: py.bool = False, **aliases: Any) -> Tensor:
        return reducing.reduce(reductions.extreme, self, dim, keepdim, aliases, lowest=True)

    def argmax(self, dim: py.int | None = None, keepdim: py.bool = False, **aliases: Any) -> Tensor:
        return reducing.position(np.argmax, self, dim, keepdim, aliases)

    def argmin(self, dim: py.int | None = None, keepdim: py.bool = False, **aliases: Any) -> Tensor:
        return reducing.position(np.argmin, self, dim, keepdim, aliases)

    def sort(self, dim: py.int = -1, descending: py.bool = False, stable: py.bool = True) -> Found:
        return reducing.sort(self, dim, descending)

    def argsort(
        self, dim: py.int = -1, descending: py.bool = False, stable: py.bool = True
    ) -> Tensor:
        return reducing.sort(self, dim, descending).indices

    def topk(
        self, k: py.int, dim: py.int = -1, largest: py.bool = True, sorted: py.bool = True
    ) -> Found:
        return reducing.sort(self, dim, largest, k)

    def logsumexp(self, dim: Dims = None, keepdim: py.bool = False, **aliases: Any) -> Tensor:
        if self.numel() == 0:
            return self.exp().sum(dim, keepdim, **aliases).log()
        return reducing.reduce(reductions.logsumexp, floating(self), dim, keepdim, aliases)

    def softmax(self, dim: Any = None, dtype: Any = None, **aliases: Any) -> Tensor:
        x = composite.require_floats("softmax", self if dtype is None else self.to(dtype))
        return reducing.along(activations.softmax, x, dim, aliases)

    def log_softmax(self, dim: Any = None, dtype: Any = None, **aliases: Any) -> Tensor:
        x = composite.require_floats("log_softmax", self if dtype is None else self.to(dtype))
        return reducing.along(activations.log_softmax, x, dim, aliases)

    def cumsum(self, dim: Any = None, *, dtype: Any = None, **aliases: Any) -> Tensor:
        x = reducing.summable(self, dtype)
        wide = x.double() if x.is_floating_point() and x.numel() > reductions.LONG else x
        return reducing.along(reductions.cumsum, wide, dim, aliases).type_as(x)

    def histogram(
        self, bins: Any = 100, *, range: Any = None, weight: Any = None, density: py.bool = False
    ) -> reducing.Histogram:
        return reducing.histogram(self, bins, range, weight, density)

    def unique(self, *, return_inverse: py.bool = False, return_counts: py.bool = False) -> Any:
        return reducing.unique(self, return_inverse, return_counts)

    def bincount(self, *, minlength: py.int = 0) -> Tensor:
        return wrap(np.bincount(self._values(), minlength=minlength))

    # Shapes

    def _view(self, kernel: Kernel, **options: Any) -> Tensor:
        return views.link(apply(kernel, self, **options), self)

    def reshape(self, *sizes: Sizes, shape: Sizes | None = None) -> Tensor:
        return self._view(shapes.reshape, shape=keys.shape(sizes, shape, least=-1))

    def view(self, *sizes: Sizes, size: Sizes | None = None) -> Tensor:
        result, array = self.reshape(*sizes, shape=size), self._array
        if result._base is None and type(array) is np.ndarray and not array.flags.c_contiguous:
            raise ShapeError(
                f"view cannot show this tensor as shape {result._array.shape} without copying, as "
                "its elements are not in order in memory. Use `.reshape(...)`."
            )
        return result

    def view_as(self, other: Tensor) -> Tensor:
        return self.view(other.shape)

    def reshape_as(self, other: Tensor) -> Tensor:
        return self.reshape(other.shape)

    def flatten(self, start_dim: py.int = 0, end_dim: py.int = -1) -> Tensor:
        shape = self._array.shape
        start, stop = keys.axis(start_dim, len(shape)), keys.axis(end_dim, len(shape)) + 1
        if start >= stop:
            raise RuntimeError("flatten needs a start_dim that does not come after its end_dim.")
        if shape and stop - start == 1:
            return self
        return self.reshape(*shape[:start], math.prod(shape[start:stop]), *shape[stop:])

    def squeeze(self, dim: Dims = None, *, axis: Dims = None) -> Tensor:
        axes = keys.axes(dim if axis is None else axis, self.ndim)
        return self.reshape([n for i, n in enumerate(self._array.shape) if n != 1 or i not in axes])

    def unsqueeze(self, dim: Any = None, *, axis: Any = None) -> Tensor:
        shape, axis = self._array.shape, keys.axis(dim if axis is None else axis, self.ndim + 1)
        return self.reshape(*shape[:axis], 1, *shape[axis:])

    def permute(self, *order: Sizes, dims: Sizes | None = None) -> Tensor:
        order = keys.shape(order, dims)
        return self._view(shapes.transpose, axes=tuple([keys.axis(d, self.ndim) for d in order]))

    def transpose(self, dim0: py.int, dim1: py.int) -> Tensor:
        a, b = keys.axis(dim0, self.ndim), keys.axis(dim1, self.ndim)
        return self.permute([b if i == a else a if i == b else i for i in range(self.ndim)])

    def t(self) -> Tensor:
        if self.ndim > 2:
            raise ShapeError(f"t() is for matrices, not {self.shape}. Use transpose or permute.")
        return self.T

    @property
    def T(self) -> Tensor:
        return self._view(shapes.transpose, axes=tuple(range(self.ndim)[::-1]))

    @property
    def mT(self) -> Tensor:
        return self.transpose(-2, -1)

    def contiguous(self) -> Tensor:
        return self if self.is_contiguous() else packed(self.clone())

    def expand(self, *sizes: Sizes, size: Sizes | None = None) -> Tensor:
        shape = arranging.expanded_shape(self._array.shape, keys.shape(sizes, size))
        if math.prod(shape) == self.numel() > 0:
            return self.reshape(shape)  # nothing is repeated, so it can still be edited
        return self._view(shapes.broadcast, shape=shape)

    def expand_as(self, other: Tensor) -> Tensor:
        return self.expand(other.shape)

    def repeat(self, *counts: Sizes) -> Tensor:
        return arranging.repeat(self, keys.shape(counts, least=0))

    def flip(self, *order: Sizes, dims: Sizes | None = None) -> Tensor:
        axes = keys.axes(keys.shape(order, dims), self.ndim)
        key = [slice(None, None, -1 if i in axes else 1) for i in range(self.ndim)]
        return apply(indexing.select, self, key=(*key, ...)).clone()

    def split(self, split_size: Sizes, dim: py.int = 0) -> tuple[Tensor, ...]:
        return arranging.split(self, split_size, dim)

    def chunk(self, chunks: py.int, dim: py.int = 0) -> tuple[Tensor, ...]:
        if chunks <= 0:
            raise RuntimeError(f"chunk needs a count above 0, but got {chunks}.")
        return self.split(-(-self.size(dim) // chunks) or [0] * chunks, dim)

    def unbind(self, dim: py.int = 0) -> tuple[Tensor, ...]:
        before = keys.up_to(dim, self.ndim)
        return tuple([self[(*before, i)] for i in range(self.size(dim))])

    def gather(self, dim: py.int, index: Tensor) -> Tensor:
        return arranging.gather(self, dim, index)

    def scatter(self, dim: py.int, index: Tensor, src: Any = None, *, value: Any = None) -> Tensor:
        return self.clone().scatter_(dim, index, src, value=value)

    def index_select(self, dim: py.int, index: Tensor) -> Tensor:
        arranging.check_index("index_select", self, dim, index)
        return self[(*keys.up_to(dim, self.ndim), index.reshape(-1))]

    def repeat_interleave(self, repeats: py.int | Tensor, dim: py.int | None = None) -> Tensor:
        return arranging.repeat_interleave(self, repeats, dim)

    def diag(self) -> Tensor:
        return arranging.diag(self)

    def __getitem__(self, key: Any) -> Tensor:
        x, key, indices = keys.resolve(self, key)
        if indices:
            return packed(apply(indexing.take, x, *indices, key=key))
        return self._view(indexing.select, key=key)

    # In place

    def __setitem__(self, key: Any, values: Operand) -> None:
        inplace.assign(*keys.resolve(self, key), values)

    def copy_(self, src: Operand, non_blocking: py.bool = False) -> Tensor:
        return inplace.assign(self, inplace.EVERYTHING, (), src)

    def fill_(self, value: Operand) -> Tensor:
        if getattr(value, "ndim", 0):
            raise ShapeError("fill_ takes a single number. To store several, use copy_.")
        return self.copy_(value)

    def zero_(self) -> Tensor:
        return self.copy_(0)

    def add_(self, other: Operand, *, alpha: Any = 1) -> Tensor:
        return inplace.update(self, lambda x, y: x.add(y, alpha=alpha), other)

    def sub_(self, other: Operand, *, alpha: Any = 1) -> Tensor:
        return inplace.update(self, lambda x, y: x.sub(y, alpha=alpha), other)

    def mul_(self, other: Operand) -> Tensor:
        return inplace.update(self, Tensor.mul, other)

    def div_(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        return inplace.update(self, composite.divide, other, rounding_mode)

    def pow_(self, exponent: Operand) -> Tensor:
        return inplace.update(self, Tensor.pow, exponent)

    def remainder_(self, other: Operand) -> Tensor:
        return inplace.update(self, Tensor.remainder, other)

    def addcmul_(self, tensor1: Tensor, tensor2: Tensor, *, value: py.float = 1) -> Tensor:
        return inplace.update(self, lambda x, a, b: x + value * a * b, tensor1, tensor2)

    def addcdiv_(self, tensor1: Tensor, tensor2: Tensor, *, value: py.float = 1) -> Tensor:
        return inplace.update(self, lambda x, a, b: x + value * a / b, tensor1, tensor2)

    def clamp_(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        return inplace.update(self, Tensor.clamp, min, max)

    def masked_fill_(self, mask: Tensor, value: Operand) -> Tensor:
        return inplace.update(self, Tensor.masked_fill, mask, value)

    def scatter_(self, dim: py.int, index: Tensor, src: Any = None, *, value: Any = None) -> Tensor:
        return arranging.scatter_into(self, dim, index, value if src is None else src)

    def index_add_(self, dim: py.int, index: Tensor, source: Tensor) -> Tensor:
        return self.add_(arranging.spread_out(self, dim, index, source))

    def lerp_(self, end: Tensor, weight: Operand) -> Tensor:
        return inplace.update(self, lambda x, y, w: x + w * (y - x), end, weight)

    def tanh_(self) -> Tensor:
        return inplace.update(self, Tensor.tanh)

    def sigmoid_(self) -> Tensor:
        return inplace.update(self, Tensor.sigmoid)

    def relu_(self) -> Tensor:
        return inplace.update(self, Tensor.relu)

    def sqrt_(self) -> Tensor:
        return inplace.update(self, Tensor.sqrt)

    def exp_(self) -> Tensor:
        return inplace.update(self, Tensor.exp)

    def __ifloordiv__(self, other: Operand) -> Tensor:
        return self.div_(other, rounding_mode="floor")

    def __iand__(self, other: Operand) -> Tensor:
        return inplace.update(self, Tensor.__and__, other)

    def __ior__(self, other: Operand) -> Tensor:
        return inplace.update(self, Tensor.__or__, other)

    def __ixor__(self, other: Operand) -> Tensor:
        return inplace.update(self, Tensor.__xor__, other)

    __iadd__, __isub__, __imul__, __itruediv__ = add_, sub_, mul_, div_
    __ipow__, __imod__ = pow_, remainder_

    # Random draws

    def uniform_(
        self, start: py.float = 0, to: py.float = 1, *, generator: Generator | None = None
    ) -> Tensor:
        return self.copy_(sampling.uniform(self, start, to, generator))

    def normal_(
        self, mean: py.float = 0, std: py.float = 1, *, generator: Generator | None = None
    ) -> Tensor:
        return self.copy_(sampling.normal(self, mean, std, generator))

    def bernoulli_(self, p: Operand = 0.5, *, generator: Generator | None = None) -> Tensor:
        return self.copy_(sampling.bernoulli(self, p, generator))

    def bernoulli(self, p: py.float | None = None, *, generator: Generator | None = None) -> Tensor:
        """1 with the probability in each element (or p), else 0."""
        return sampling.bernoulli(self, self if p is None else p, generator)

    def multinomial(
        self,
        num_samples: py.int,
        replacement: py.bool = False,
        *,
        generator: Generator | None = None,
    ) -> Tensor:
        """Indices drawn in proportion to the weights in each row."""
        return sampling.multinomial(self, num_samples, replacement, generator)


_COMPARABLE = (Tensor, int, float, np.ndarray, np.number, np.bool_)


def _all(x: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    return np.all(x, axes, keepdims=keepdims)


def _any(x: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    return np.any(x, axes, keepdims=keepdims)
