"""Methods about gradients: asking for them, finding them and keeping them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

from ...engine.box import levels_of, primal_of
from ...engine.memory import note_writes
from ...engine.modes import this_thread
from ...engine.node import Node
from .. import gradients, hooks
from ..basics import Basics
from ..errors import ShapeError
from ..operands import cast, require_floats, require_tensor
from ..views import adopt
from .matrices import Matrices


class Differentiation(Matrices):
    __slots__ = ()

    _leaf: Node | None = None  # kept while frozen, for graphs that were built before

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Start, or stop, recording the operations on this leaf."""
        if bool(requires_grad) == self.requires_grad:
            return self
        if requires_grad:
            require_floats("requires_grad=True", self)
        elif not self.is_leaf:
            raise RuntimeError("Only a leaf can stop requiring grad. Use `.detach()` here.")
        tracer = this_thread.mode.tracer
        if tracer is not None and tracer.requires_grad(self, requires_grad):
            return self
        if requires_grad:
            self._leaf = self._leaf or super().requires_grad_()._node
            self._base, self._follows_base = None, True
            assert self._leaf is not None
            self._leaf.levels = levels_of(self._array) or None
        self._node = self._leaf if requires_grad else None
        return self

    @property
    def grad(self) -> Self | None:
        """The sum of the gradients that backward() has found for this leaf."""
        if self._grad is None and self._node is not None and self._node.owner is None:
            gradients.warn_not_kept()
        if self._grad is not None and self._grad._reused:
            self._grad = gradients.private_copy(self._grad)
        return self._grad

    @grad.setter
    def grad(self, grad: Self | None) -> None:
        if grad is not None:
            require_tensor(grad, ".grad")
            if (grad.shape, grad.dtype) != (self.shape, self.dtype):
                raise ShapeError(
                    f"A {self.dtype} tensor of shape {self._array.shape} cannot have a "
                    f"{grad.dtype} gradient of shape {grad._array.shape}."
                )
        if this_thread.mode.tracer is not None:
            this_thread.mode.tracer.refuse("it assigns to .grad")
        self._grad = grad

    @property
    def data(self) -> Self:
        """The same memory, outside the graph."""
        return self.detach()

    @data.setter
    def data(self, data: Basics) -> None:
        require_tensor(data, ".data")
        if this_thread.mode.tracer is not None:
            this_thread.mode.tracer.refuse("it assigns to .data")
        array = data._values()
        if array is self._array:
            return
        if self.requires_grad:
            require_floats("A tensor that requires grad", data)
            if not self.is_leaf and (data.shape, data.dtype) != (self.shape, self.dtype):
                raise ShapeError("Only a leaf can change its shape or dtype through `.data`.")
        note_writes(self._values(), array)  # to a graph that used the old values, this is an edit
        if self._grad is not None:
            self._grad = cast(self._grad, array.dtype) if array.shape == self._array.shape else None
        if self._leaf is not None:
            self._leaf.value, self._leaf.shape, self._leaf.dtype = array, array.shape, array.dtype
        self._array, self._base = array, None

    def backward(
        self,
        gradient: Basics | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Basics | Sequence[Basics] | None = None,
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it came from."""
        gradients.backward([(self, gradient)], retain_graph, create_graph, inputs)

    def retain_grad(self) -> None:
        """Keep `.grad` for this tensor too, although it is not a leaf."""
        gradients.node_of(self, "retain the gradient of").owner = weakref.ref(self)

    def register_hook(self, hook: Callable[[Self], Basics | None]) -> hooks.RemovableHandle:
        """Call hook(gradient) during backward. What it returns replaces the gradient."""
        return hooks.register_hook(self, hook)

    def detach_(self) -> Self:
        """Leave the graph."""
        if this_thread.mode.tracer is not None:
            this_thread.mode.tracer.reading(self)
        self._array, self._node, self._base = primal_of(self._array), None, None
        return self

    # A new shape for the same tensor. It needs no write, only a new place in the graph.

    def squeeze_(self, dim: Any = None) -> Self:
        """squeeze, in place."""
        return self._rearrange(lambda x: x.squeeze(dim))

    def unsqueeze_(self, dim: int) -> Self:
        """unsqueeze, in place."""
        return self._rearrange(lambda x: x.unsqueeze(dim))

    def transpose_(self, dim0: int, dim1: int) -> Self:
        """transpose, in place."""
        return self._rearrange(lambda x: x.transpose(dim0, dim1))

    def t_(self) -> Self:
        """t, in place."""
        return self._rearrange(lambda x: x.t())

    def resize_(self, *sizes: Any) -> Self:
        """view, in place. The number of elements must stay."""
        if not self.is_contiguous():
            raise ShapeError("resize_ needs elements in order in memory. Use `x = x.reshape(...)`.")
        return self._rearrange(lambda x: x.view(*sizes))

    def _rearrange(self, view_of: Callable[[Self], Self]) -> Self:
        mode = this_thread.mode
        if mode.tracer is not None:
            mode.tracer.refuse("it changes a shape in place")
        if levels_of(self._array):
            raise RuntimeError(
                "Inside vmap or forward mode, a shape cannot change in place. Write "
                "`x = x.unsqueeze(0)` for `x.unsqueeze_(0)`."
            )
        if self.requires_grad and not mode.grad_enabled:
            self.data = view_of(self)
        elif self.requires_grad and self.is_leaf:
            raise RuntimeError(
                "A leaf tensor that requires grad cannot change its shape in place. Write "
                "`y = x.unsqueeze(0)` for `x.unsqueeze_(0)`."
            )
        else:
            view = view_of(self)
            self._array, self._leaf, self._grad = view._array, None, None
            adopt(self, view._node)
        return self
