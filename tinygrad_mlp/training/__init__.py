"""Training a model, scoring it, and choosing its settings."""

from .cross_validation import CrossValidation, cross_validate, k_fold
from .diagnosis import Finding, diagnose
from .history import DivergenceError, History, Interrupted
from .loop import fit, make_optimizer
from .metrics import accuracy, confusion_matrix, evaluate, predict
from .sweeps import sweep
from .task import Scores

__all__ = [
    "CrossValidation",
    "DivergenceError",
    "Finding",
    "History",
    "Interrupted",
    "Scores",
    "accuracy",
    "confusion_matrix",
    "cross_validate",
    "diagnose",
    "evaluate",
    "fit",
    "k_fold",
    "make_optimizer",
    "predict",
    "sweep",
]
