"""Build your own autodiff engine: `create` writes the file to fill in, and `check` judges it."""

from .checker import check
from .folder import create
from .results import Report, Result

__all__ = ["Report", "Result", "check", "create"]
