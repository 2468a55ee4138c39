"""Gradients on request, operations of your own, and checks on both."""

from ..core.grad_mode import enable_grad, no_grad, set_grad_enabled
from .grad import backward, grad

__all__ = ["backward", "enable_grad", "grad", "no_grad", "set_grad_enabled"]
