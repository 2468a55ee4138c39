"""The user's functions that run around a module's forward, and during its backward."""

from collections.abc import Callable
from typing import Any

from ..core.grad_mode import is_grad_enabled
from ..core.joining import cat
from ..core.tensor import Tensor

Values = tuple[Any, ...]


class Hooks:
    """One module's hooks, by the time that they run."""

    def __init__(self) -> None:
        self.before: dict[int, Callable[..., Any]] = {}
        self.after: dict[int, Callable[..., Any]] = {}
        self.backward: dict[int, Callable[..., Any]] = {}

    def enter(self, module: Any, arguments: Values) -> tuple[Values, Callable[[Any], Any]]:
        """The arguments for forward, and the function that its output must then go through."""
        for hook in list(self.before.values()):
            if (replacement := hook(module, arguments)) is not None:
                arguments = _as_tuple(replacement)
        watch = None
        if self.backward and is_grad_enabled():
            watch = _Watch(module, list(self.backward.values()), arguments)
            arguments = _tapped(arguments, watch.at_inputs)

        def leave(output: Any) -> Any:
            for hook in list(self.after.values()):
                if (replacement := hook(module, arguments, output)) is not None:
                    output = replacement
            return output if watch is None else watch.tap_output(output)

        return arguments, leave


class _Watch:
    """Backward passes one call's outputs first, then its inputs. Only then can the hooks run."""

    def __init__(self, module: Any, hooks: list[Callable[..., Any]], arguments: Values) -> None:
        self.module, self.hooks = module, hooks
        self.count, self.reaches_inputs = len(arguments), any(map(_needs_grad, arguments))
        self.grad_output: Values | None = None

    def tap_output(self, output: Any) -> Any:
        if isinstance(output, Tensor):
            return _tapped((output,), self.at_outputs)[0]
        if not isinstance(output, tuple):
            raise TypeError(
                "A backward hook needs the module to return a tensor or a tuple, not "
                f"{type(output).__name__}. Put the hook on a layer inside it."
            )
        return getattr(output, "_make", tuple)(_tapped(output, self.at_outputs))

    def at_outputs(self, grads: Values) -> Values:
        self.grad_output = grads
        if not self.reaches_inputs:
            self.at_inputs((None,) * self.count)
        return grads

    def at_inputs(self, grads: Values) -> Values:
        grad_output, self.grad_output = self.grad_output, None
        for hook in self.hooks if grad_output is not None else ():
            if (replacement := hook(self.module, grads, grad_output)) is not None:
                if not isinstance(replacement, tuple | list) or len(replacement) != self.count:
                    raise RuntimeError(
                        f"A backward hook returns None, or a tuple with a gradient for each of the "
                        f"module's {self.count} inputs."
                    )
                grads = tuple(replacement)
        return grads


def _tapped(values: Values, callback: Callable[[Values], Values]) -> Values:
    """Copies of the values, whose gradients will all pass through one call of the callback.

    The tensors are joined and cut apart again, so that one node's gradient holds all of theirs.
    """
    places = [i for i, x in enumerate(values) if _needs_grad(x)]
    if not places:
        return values
    outlines = {i: (x.shape, x.dtype) for i, x in enumerate(values) if isinstance(x, Tensor)}
    count = len(values)

    def join(parts: Values) -> Tensor:
        return cat([parts[i].reshape(-1) for i in places])

    def cut(whole: Tensor, parts: list[Any]) -> Values:
        pieces = whole.split([outlines[i][0].numel() for i in places])
        for i, piece in zip(places, pieces, strict=True):
            parts[i] = piece.reshape(outlines[i][0]).to(outlines[i][1], copy=True)
        return tuple(parts)

    def on_gradient(grad: Tensor) -> Tensor:
        rest: list[Any] = [None] * count
        for i, (shape, dtype) in outlines.items():
            rest[i] = grad.new_zeros(shape, dtype=dtype) if dtype.is_floating_point else None
        return join(callback(cut(grad, rest)))

    joined = join(values)
    joined.register_hook(on_gradient)
    return cut(joined, list(values))


def _needs_grad(x: Any) -> bool:
    return isinstance(x, Tensor) and x.requires_grad


def _as_tuple(x: Any) -> Values:
    return x if isinstance(x, tuple) else (x,)
