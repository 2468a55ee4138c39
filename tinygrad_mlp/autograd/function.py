"""Operations of your own: a forward on tensors, and a backward that you write by hand.

Each call is dressed up as a kernel, so the engine treats it like any other operation. A kernel has
one value. Several outputs are therefore joined into one vector and cut apart again, which lets
backward run once, with all their gradients.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..core import inplace
from ..core.apply import apply
from ..core.creation import zeros
from ..core.errors import ShapeError
from ..core.grad_mode import enable_grad, grad_mode, no_grad
from ..core.gradients import to_engine, to_tensor
from ..core.operands import cast, require_tensor
from ..core.seam import without_old_tangents, wrap
from ..core.tensor import Tensor
from ..engine import memory
from ..engine.batched import NO_SINGLE_VALUE
from ..engine.box import levels_of
from ..engine.guards import EDITED
from ..engine.lifted import Lifted
from ..engine.modes import this_thread
from ..engine.node import Node, tick
from ..kernels.registry import Array, Kernel, Result, Rule


class FunctionCtx:
    """Carries what forward knows over to backward. It takes any attribute, as in `ctx.k = 2`."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: tuple[Tensor | None, ...] = ()
        self._saved: list[Callable[[], Tensor | None]] = []
        self._constant: tuple[Tensor, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for backward, which is refused if one is edited in the meantime."""
        for tensor in tensors:
            if tensor is not None:
                require_tensor(tensor, "save_for_backward")
        self._to_save = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return tuple([restore() for restore in self._saved])

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """These outputs end the graph. Backward still gets zeros for them."""
        self._constant = outputs

    def mark_dirty(self, *inputs: Tensor) -> None:
        """Forward edited these inputs in place, and returns them."""
        self._dirty = inputs

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"ctx has no {name!r}. Backward sees only what forward put there.")


class Function:
    """Subclass this with static `forward` and `backward` methods, and call it through `apply`.

    `forward(ctx, *arguments)` returns the outputs. `backward(ctx, *grads)` gets a gradient for
    each output and returns one for each argument, or None. With a `setup_context(ctx, inputs,
    output)`, forward takes no ctx.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    setup_context: Callable[..., None]

    def __call__(self, *arguments: Any) -> Any:
        raise RuntimeError(f"Call a Function through its class: {type(self).__name__}.apply(x).")

    @classmethod
    def apply(cls, *arguments: Any) -> Any:
        """Run forward on the arguments, and record it so that backward is called."""
        mode = this_thread.mode
        if mode.tracer is not None:
            mode.tracer.refuse("it uses a custom autograd.Function")
        levels = [levels_of(x._array) for x in arguments if isinstance(x, Tensor)]
        if any(level.size is None for level in frozenset().union(*levels) & {*mode.levels}):
            raise NotImplementedError(
                f"{cls.__name__} is an autograd.Function, which forward mode cannot go through. "
                "Use reverse mode, or write it as a kernel."
            )
        arguments = tuple(
            [without_old_tangents(x) if isinstance(x, Tensor) else x for x in arguments]
        )
        call = _Call(cls, arguments)
        with _naming(cls.__name__):
            result = call.forward(arguments)
        outputs = _listed(result)
        given = [x.detach() if isinstance(x, Tensor) else x for x in outputs]
        if mode.grad_enabled and any(call.ctx.needs_input_grad) and call.places:
            for place, tracked in zip(call.places, call.record(arguments, outputs), strict=True):
                given[place] = tracked
        for place, output in enumerate(outputs):
            if _among(output, call.ctx._dirty):
                given[place] = inplace.continue_as(output, given[place])
        call.save(arguments, outputs)
        return tuple(given) if isinstance(result, tuple) else given[0]


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if error.args != (NO_SINGLE_VALUE,):
            raise
        raise NotImplementedError(f"The Function {name} cannot be vectorised. {error}") from None


def _listed(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _among(x: Any, things: tuple[Any, ...]) -> bool:
    return any(x is thing for thing in things)  # `in` would compare values


def _outline(x: Any) -> tuple[Any, Any] | None:
    return (x._array.shape, x.dtype) if isinstance(x, Tensor) else None


class _Call:
    """One use of a Function. It refers to its own nodes only weakly, since they refer to it."""

    def __init__(self, function: type[Function], arguments: tuple[Any, ...]) -> None:
        self.function, self.name = function, function.__name__
        self.inputs = [_outline(x) for x in arguments]
        self.ctx = FunctionCtx(tuple(isinstance(x, Tensor) and x.requires_grad for x in arguments))
        self.nodes: list[Callable[[], Any]] = []  # one for each place, then the Function's own
        self.checks: list[Callable[[], Tensor]] = []

    def forward(self, arguments: tuple[Any, ...]) -> Any:
        with no_grad():
            if hasattr(self.function, "setup_context"):
                result = self.function.forward(*arguments)
                self.function.setup_context(self.ctx, arguments, result)
            else:
                result = self.function.forward(self.ctx, *arguments)
        self.outputs = [_outline(x) for x in _listed(result)]
        self.places = [  # of the outputs that a gradient can flow through
            place
            for place, x in enumerate(_listed(result))
            if _is_float(x) and not _among(x, self.ctx._constant)
        ]
        return result

    def join(self, outputs: tuple[Any, ...]) -> Array:
        arrays = [outputs[place]._array for place in self.places]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=None)

    def cut(self, joined: Tensor) -> list[Tensor]:
        if len(self.places) == 1:
            return [joined]
        outlines: list[Any] = [self.outputs[place] for place in self.places]
        pieces = joined.split([int(np.prod(shape)) for shape, _ in outlines])
        return [
            piece.reshape(shape).to(dtype, copy=True)
            for piece, (shape, dtype) in zip(pieces, outlines, strict=True)
        ]

    def record(self, arguments: tuple[Any, ...], outputs: tuple[Any, ...]) -> list[Tensor]:
        tensors, value = [x for x in arguments if isinstance(x, Tensor)], self.join(outputs)
        if any(memory.owner(value) is memory.owner(x._array) for x in tensors):
            value = value.copy()  # one block of memory cannot have two histories
        joined = apply(self.as_kernel(arguments, [(value, self.rules())]), *tensors)
        tracked = self.cut(joined)
        self.nodes = [weakref.ref(x._node) for x in (*tracked, joined) if x._node is not None]
        return tracked

    def as_kernel(self, arguments: tuple[Any, ...], computed: list[Result]) -> Kernel:
        """A kernel of the tensor arguments. Its first answer is the one already computed."""
        function = self.function
        template = [Tensor if isinstance(x, Tensor) else x for x in arguments]

        def kernel(*arrays: Array) -> Result:
            if computed:
                return computed.pop()
            tensors = (wrap(np.array(array)) for array in arrays)
            again = tuple([next(tensors) if x is Tensor else x for x in template])
            call = _Call(function, again)
            call.ctx.needs_input_grad = tuple([_is_float(x) for x in again])
            outputs = _listed(call.forward(again))
            call.save(again, outputs)
            return call.join(outputs), call.rules()

        kernel.__name__ = kernel.__qualname__ = self.name
        kernel.__doc__ = function.__doc__
        positions = [i for i, x in enumerate(template) if x is Tensor]
        vars(kernel).update(function=function, positions=positions, call=weakref.proxy(self))
        return kernel

    def save(self, arguments: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        """Swap the saved tensors for ways to remake them: an output itself would be a cycle."""
        ctx = self.ctx
        for x in ctx._to_save:
            ranks = [rank for rank, place in enumerate(self.places) if outputs[place] is x]
            if x is None:
                ctx._saved.append(lambda: None)
            elif ranks and (not _among(x, arguments) or _among(x, ctx._dirty)):
                ctx._saved.append(self.restorer(x._array, None, ranks[0]))
            else:
                ctx._saved.append(self.restorer(x._array, x._refresh(), None))
        # `ctx.x = x` in place of save_for_backward must not get round the check on edits.
        moving = [x for x, needed in zip(arguments, ctx.needs_input_grad, strict=True) if needed]
        kept = [x for x in vars(ctx).values() if _is_float(x) and _among(x, (*moving, *outputs))]
        self.checks = [self.restorer(x._array, None, None) for x in kept]
        ctx._to_save = ctx._constant = ctx._dirty = ()

    def restorer(self, array: Array, node: Node | None, rank: int | None) -> Callable[[], Tensor]:
        call, time = weakref.proxy(self), tick()

        def restore() -> Any:
            if memory.changed(array, since=time):
                raise RuntimeError(EDITED.format(shape=array.shape, name=f"{call.name}Backward"))
            return wrap(array, node if rank is None else call.node_of_output(rank))

        return restore

    def node_of_output(self, rank: int) -> Node | None:
        if not self.nodes:
            return None
        node: Node | None = self.nodes[rank]()
        if node is None:  # the program dropped this output, so cut it out anew
            joined = self.nodes[-1]()
            with enable_grad():
                node = self.cut(wrap(joined.value, joined))[rank]._node
        return node

    def rules(self) -> list[Rule]:
        """One for each tensor argument. The first to see a gradient runs backward for all."""
        latest: dict[str, Any] = {}

        def rule_for(position: int) -> Rule:
            def rule(g: Array) -> Any:
                if latest.get("g") is not g:
                    latest.update(g=g, contributions=self.backward(g))
                return latest["contributions"][position]

            return rule

        return [rule_for(position) for position, x in enumerate(self.inputs) if x is not None]

    def backward(self, g: Any) -> list[Any]:
        if not hasattr(self.function, "backward"):
            raise NotImplementedError(f"{self.name} needs a static backward(ctx, grad) method.")
        for check in self.checks:
            check()
        lifted = type(g) is Lifted
        with grad_mode(lifted), _naming(self.name):
            given = dict(zip(self.places, self.cut(to_tensor(g)), strict=True))
            grads = [
                given[place] if place in given else x and zeros(x[0], dtype=x[1])
                for place, x in enumerate(self.outputs)
            ]
            contributions = _listed(self.function.backward(self.ctx, *grads))
            count = len(self.inputs)
            if len(contributions) < count or any(
                extra is not None for extra in contributions[count:]
            ):
                raise RuntimeError(
                    f"{self.name}.backward returned {len(contributions)} gradients, but forward "
                    f"took {count} arguments. Return one for each, in order, and None where it has "
                    "none."
                )
            return [
                None
                if contribution is None
                else to_engine(self.checked(contribution, position), lifted)
                for position, contribution in enumerate(contributions[:count])
            ]

    def checked(self, contribution: Any, position: int) -> Any:
        outline, what = self.inputs[position], f"Gradient {position} from {self.name}.backward"
        if outline is None:
            raise RuntimeError(f"{what} must be None, as that argument is not a tensor.")
        require_tensor(contribution, what)
        shape, got = outline[0], contribution._array.shape
        pairs = zip(shape[::-1], got[::-1], strict=False)
        if len(got) < len(shape) or any(want not in (1, have) for want, have in pairs):
            raise ShapeError(
                f"{what} has shape {got}, but that argument has shape {shape}. Are the gradients "
                "in the order of forward's arguments?"
            )
        return cast(contribution, outline[1].numpy)


def _is_float(x: Any) -> bool:
    return isinstance(x, Tensor) and x.is_floating_point()
