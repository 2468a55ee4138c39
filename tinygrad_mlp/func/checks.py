"""The slips that learners make in calling a transform."""

from typing import Any


def require_function(func: Any, name: str) -> None:
    if not callable(func):
        raise TypeError(
            f"{name} takes a function, but got {type(func).__name__}. Pass it f itself, not f(x). "
            "To differentiate a result that you have already, use torch.autograd.grad."
        )
