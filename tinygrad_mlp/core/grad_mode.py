"""Turning recording off and on, in a `with` block or for a whole function."""

import functools
from collections.abc import Callable
from types import GeneratorType
from typing import Any, TypeVar, cast, overload

from ..engine.modes import this_thread

F = TypeVar("F", bound=Callable[..., Any])


def is_grad_enabled() -> bool:
    """Whether this thread is recording operations."""
    return this_thread.mode.grad_enabled


class grad_mode:
    __slots__ = ("_before", "_enabled")

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._before: list[bool] = []

    def __enter__(self) -> None:
        mode = this_thread.mode
        self._before.append(mode.grad_enabled)
        mode.grad_enabled = self._enabled

    def __exit__(self, *exception: object) -> None:
        this_thread.mode.grad_enabled = self._before.pop()

    def __call__(self, function: F) -> F:
        @functools.wraps(function)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            with grad_mode(self._enabled):
                result = function(*arguments, **options)
            return self._resuming(result) if isinstance(result, GeneratorType) else result

        return cast(F, wrapper)

    def _resuming(self, generator: Any) -> Any:
        """A generator's body runs later, piece by piece, and each piece needs the mode."""
        reply = None
        while True:
            try:
                with grad_mode(self._enabled):
                    item = generator.send(reply)
            except StopIteration as stop:
                return stop.value
            reply = yield item


@overload
def no_grad() -> grad_mode: ...
@overload
def no_grad(function: F) -> F: ...
def no_grad(function: Any = None) -> Any:
    """Record nothing: for evaluation and for updating weights by hand."""
    return grad_mode(False) if function is None else grad_mode(False)(function)


@overload
def enable_grad() -> grad_mode: ...
@overload
def enable_grad(function: F) -> F: ...
def enable_grad(function: Any = None) -> Any:
    """Record again, inside no_grad."""
    return grad_mode(True) if function is None else grad_mode(True)(function)


def inference_mode(mode: Any = True) -> Any:
    """The same as no_grad."""
    return no_grad(mode) if callable(mode) else grad_mode(not mode)


class set_grad_enabled(grad_mode):
    """Set the mode at once. In a `with` block, the old mode comes back at the end."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        if not self._before:
            super().__enter__()

    def __call__(self, function: F) -> F:
        self.__exit__()
        return super().__call__(function)
