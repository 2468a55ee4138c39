"""The parameters that both estimators take, and the values that each may have."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..arguments import check_choice, check_count
from ..training.loop import OPTIMIZERS

_UPPER_LIMITS = {  # each is at least 0, and below this
    **dict.fromkeys(("alpha", "learning_rate_init", "power_t", "tol", "epsilon"), math.inf),
    **dict.fromkeys(("validation_fraction", "beta_1", "beta_2"), 1),
    "momentum": math.nextafter(1, 2),
}


@dataclass(eq=False, repr=False)
class Parameters(BaseEstimator):  # type: ignore[misc]
    hidden_layer_sizes: Any = (100,)
    activation: Any = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.003
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    dropout: Any = 0.0
    norm: str | None = None
    residual: bool = False
    standardize: bool = True
    compile: bool = False

    def _check_parameters(self) -> None:
        check_choice("solver", self.solver, [*OPTIMIZERS, "lbfgs"])
        schedules = ("constant", "invscaling", "adaptive", "cosine")
        check_choice("learning_rate", self.learning_rate, schedules)
        for name in ("max_iter", "max_fun", "batch_size", "n_iter_no_change"):
            value = getattr(self, name)
            if (name, value) not in (("batch_size", "auto"), ("n_iter_no_change", math.inf)):
                check_count(name, value)
        for name, limit in _UPPER_LIMITS.items():
            value = getattr(self, name)
            in_range = isinstance(value, Real) and 0 <= float(value) < limit
            if not in_range and (name, value) != ("alpha", "auto"):
                allowed = "of at least 0" if limit == math.inf else "between 0 and 1"
                raise ValueError(f"{name} must be a number {allowed}, but got {value!r}.")
        if self.solver == "lbfgs" and np.any(self.dropout):
            raise ValueError(
                "solver='lbfgs' needs the same loss at every try, so it cannot train with dropout. "
                "Use alpha in its place, or solver='adam'."
            )
