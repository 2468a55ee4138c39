"""What a tensor is, its values in Python and NumPy, and its other dtypes."""

from __future__ import annotations

import builtins as py  # the class has methods named int, float and bool
import math
from typing import Any, Self

import numpy as np

from ..engine import forward, memory
from ..engine.batched import NO_SINGLE_VALUE
from ..engine.box import Box, innermost, levels_of, primal_of
from ..engine.modes import this_thread
from ..engine.node import Node, ancestors
from ..kernels.registry import Array, Result, built_in, shape_only
from . import devices, dims, dtypes, from_data
from .apply import apply
from .operands import cast, copied
from .views import Viewing


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def numel(self) -> int:
        """The product of the lengths."""
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        item = tuple.__getitem__(self, index)
        return Size(item) if type(index) is slice else item

    def __add__(self, other: Any) -> Size:
        return Size(tuple.__add__(self, other))

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


@built_in
@shape_only
def detach(x: Array) -> Result:
    """y = x, outside the graph"""
    return primal_of(x), ()


class Basics(Viewing):
    __slots__ = ()
    __array_priority__ = 1000  # makes `array * tensor` call our __rmul__

    _stepped: tuple[py.int, py.int] | None = None  # for a gradient: which optimizer used it, when
    _reused = False  # for a gradient: a compiled step will write here again

    @property
    def shape(self) -> Size:
        """The length of each dimension."""
        return Size(self._array.shape)

    @property
    def ndim(self) -> py.int:
        """The number of dimensions."""
        return len(self._array.shape)

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return dtypes.BY_NUMPY[self._array.dtype]

    @property
    def device(self) -> devices.device:
        """Always the CPU."""
        return _CPU

    @property
    def is_cuda(self) -> py.bool:
        """Always False."""
        return False

    @property
    def requires_grad(self) -> py.bool:
        """Whether operations on this tensor are recorded."""
        return (self._node if self._base is None else self._refresh()) is not None

    @requires_grad.setter
    def requires_grad(self, wanted: py.bool) -> None:
        self.requires_grad_(wanted)  # type: ignore[call-arg]

    @property
    def grad_fn(self) -> Node | None:
        """The node of the operation that made this tensor, or None for a leaf."""
        node = self._refresh()
        return None if node is None or node.kernel is None else node

    @property
    def is_leaf(self) -> py.bool:
        """Whether no recorded operation made this tensor."""
        return self.grad_fn is None

    def size(self, dim: py.int | None = None) -> Any:
        """The shape, or the length of one dimension."""
        if dim is None:
            return self.shape
        if not self._array.shape:
            raise IndexError("A 0-d tensor has no dimensions.")
        return self._array.shape[dims.axis(dim, self._array.ndim)]

    def dim(self) -> py.int:
        """The number of dimensions."""
        return self.ndim

    def numel(self) -> py.int:
        """The number of elements."""
        return self._array.size

    def is_floating_point(self) -> py.bool:
        """Whether the dtype is a float."""
        return self.dtype.is_floating_point

    def is_contiguous(self) -> py.bool:
        """Whether the elements lie row by row in memory."""
        return py.bool(innermost(self._array).flags.c_contiguous)

    def element_size(self) -> py.int:
        """The bytes that one element takes."""
        return py.int(self._array.dtype.itemsize)

    def stride(self, dim: py.int | None = None) -> Any:
        """How many elements apart in memory the neighbours along each dimension, or one, lie."""
        steps = tuple([step // self.element_size() for step in self._values().strides])
        return steps if dim is None else steps[dims.axis(dim, self.ndim)]

    def data_ptr(self) -> py.int:
        """The address of the first element, which shows whether two tensors share memory."""
        return self._values().ctypes.data

    nelement, ndimension = numel, dim

    def detach(self) -> Self:
        """The same memory, outside the graph."""
        return self._wrap(self._array) if type(self._array) is np.ndarray else self._view(detach)

    def clone(self) -> Self:
        """A copy in new memory, through which gradients flow."""
        return copied(self, self._array.dtype)

    def _without_tangents(self) -> Self:
        for level in levels_of(self._array):
            if level.size is None:
                return apply(forward.primal, self, level=level)._without_tangents()
        return self

    # Out to Python and NumPy

    def _values(self, may_write: py.bool = False) -> Array:
        """The array, for a caller that is about to read it."""
        if this_thread.mode.tracer is not None:
            this_thread.mode.tracer.reading(self, may_write)
        if self._base is not None:
            self._refresh()
        if type(self._array) is np.ndarray:
            return self._array
        array = primal_of(self._array)
        if isinstance(array, Box):
            raise RuntimeError(NO_SINGLE_VALUE)
        return np.asarray(array)

    def item(self) -> Any:
        """The one element, as a Python number."""
        if self._array.size != 1:
            raise RuntimeError(
                f"A tensor of shape {self._array.shape} is not a single number. Reduce it first, "
                "as with `.mean()` or `.any()`, or get all its values with `.tolist()`."
            )
        return self._values().item()

    def tolist(self) -> Any:
        """The values, as nested Python lists."""
        return self._values().tolist()

    def numpy(self, *, force: py.bool = False) -> Array:
        """The same memory, as an ndarray."""
        mode, array = this_thread.mode, self._values(may_write=True)
        has_tangent = not levels_of(self._array).isdisjoint(mode.levels)
        node = self._node if mode.grad_enabled else None
        if not force and (has_tangent or (node and _has_history(node))):
            raise RuntimeError(
                "Can't call numpy() on a tensor that requires grad, since NumPy would not record "
                "what it does. Use `.detach().numpy()`."
            )
        return memory.lend(array)

    to_numpy = numpy  # the name that matplotlib looks for

    def __array__(self, dtype: Any = None, copy: py.bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __array_wrap__(self, array: Array, context: Any = None, scalar: py.bool = False) -> Self:
        return self._wrap(from_data.supported(np.asarray(array)))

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
        is_number = self.ndim == 0 and not isinstance(primal_of(self._array), Box)
        return format(self.item(), spec) if spec or is_number else str(self)

    def __len__(self) -> py.int:
        if not self._array.shape:
            raise TypeError("A 0-d tensor has no length and no rows. Get its value with `.item()`.")
        return py.int(self._array.shape[0])

    # Dtypes and devices

    def to(self, *targets: Any, dtype: Any = None, device: Any = None, **options: py.bool) -> Self:
        """This tensor in another dtype, given as such or as another tensor. Devices: "cpu"."""
        if options and (unknown := options.keys() - {"non_blocking", "copy"}):
            raise TypeError(f"to() got an unexpected keyword argument {unknown.pop()!r}.")
        for target in targets if device is None else (*targets, device):
            if isinstance(target, Basics):
                dtype = target.dtype
            elif isinstance(target, (dtypes.dtype, type)):
                dtype = target
            elif not isinstance(target, py.bool):
                devices.check_device(target)
        result = self if dtype is None else cast(self, dtypes.to_numpy(dtype))
        return self.clone() if result is self and options.get("copy") else result

    def type(self, dtype: Any = None) -> Any:
        """This tensor in another dtype, or with no argument, the name of its type."""
        if dtype is None:
            return dtypes.TYPE_NAMES[self.dtype]
        named = [d for d, name in dtypes.TYPE_NAMES.items() if name == dtype]
        return self.to(dtype=named[0] if named else getattr(dtype, "dtype", dtype))

    def type_as(self, other: Basics) -> Self:
        """This tensor in the other's dtype."""
        return cast(self, other._array.dtype)

    def float(self) -> Self:
        """This tensor as float32."""
        return cast(self, dtypes.float32.numpy)

    def double(self) -> Self:
        """This tensor as float64."""
        return cast(self, dtypes.float64.numpy)

    def half(self) -> Self:
        """This tensor as float16."""
        return cast(self, dtypes.float16.numpy)

    def long(self) -> Self:
        """This tensor as int64."""
        return cast(self, dtypes.int64.numpy)

    def int(self) -> Self:
        """This tensor as int32."""
        return cast(self, dtypes.int32.numpy)

    def short(self) -> Self:
        """This tensor as int16."""
        return cast(self, dtypes.int16.numpy)

    def byte(self) -> Self:
        """This tensor as uint8."""
        return cast(self, dtypes.uint8.numpy)

    def bool(self) -> Self:
        """True for each element that is not 0."""
        return cast(self, dtypes.bool.numpy)

    def cpu(self) -> Self:
        """This tensor, which is on the CPU already."""
        return self

    def cuda(self, *arguments: Any, **options: Any) -> Self:
        """Refused: there is no GPU."""
        return self.to("cuda")


_CPU = devices.device()


def _has_history(node: Node) -> bool:
    """False only for what comes from a compiled step's results, whose graph was dropped."""
    return node.kernel is None or any(
        x.kernel is None or (not x.rules and x.operands) for x in ancestors([node])
    )
