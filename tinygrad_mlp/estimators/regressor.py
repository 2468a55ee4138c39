"""MLPRegressor: scaled targets, under squared error or the Poisson loss."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if

from ..arguments import check_choice
from ..core.tensor import Tensor
from ..kernels.registry import Array
from ..models import Activation
from ..nn import functional as F
from .base import Data, Estimator
from .scaling import Scaling, change_between, standardized

OUT_ACTIVATIONS = {"squared_error": "identity", "poisson": "exp"}


@dataclass(eq=False, repr=False, kw_only=True)
class MLPRegressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """scikit-learn's MLPRegressor, with dropout, any activation, and scaled features and targets.

    docs/estimators.md lists the parameters and attributes.
    """

    loss: str = "squared_error"

    _classifies, _prior = False, 3.5

    @available_if(Estimator._is_stochastic)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch."""
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        """A number for each row or, for several targets, a row of them."""
        outputs = self._outputs(X).numpy()
        y = self.target_scaler_.inverse_transform(outputs)
        return y.ravel() if self.n_outputs_ == 1 else y

    def _meet_targets(
        self, y: Array, weights: Array, fresh: bool, classes: Any, stream: bool
    ) -> tuple[Array, Array]:
        check_choice("loss", self.loss, OUT_ACTIVATIONS)
        if fresh:
            self.n_outputs_, self.out_activation_ = y.size // len(y), OUT_ACTIVATIONS[self.loss]
        elif self.out_activation_ != OUT_ACTIVATIONS[self.loss]:
            raise ValueError("The loss has changed. Call fit with warm_start=False.")
        return y, weights

    def _encoded(self, y: Array) -> Array:
        y = check_array(y.reshape(len(y), -1), dtype=np.float64, input_name="y")
        if y.shape[1] != self.n_outputs_:
            raise ValueError(f"y has {y.shape[1]} columns, but the network has {self.n_outputs_}.")
        if self.loss == "poisson" and y.min() < 0:
            raise ValueError(f"loss='poisson' needs targets of at least 0, but y has {y.min():g}.")
        return y

    def _start(self, data: Data, passes: int) -> None:
        kind = "counts" if self.loss == "poisson" else "targets"
        self._target_scaling = Scaling(data.y, data.weights, kind, passes, self._seeds)
        self.target_scaler_ = self._applied(self._target_scaling)
        super()._start(data, passes)
        self.coefs_[-1] *= 0  # starting from the mean leaves no random bumps to unlearn
        if self.loss == "poisson":
            mean = self._scaled(self._target_scaling.scaler.mean_)
            self.intercepts_[-1] = np.log(np.where(mean > 0, mean, 1))
            self.network_.add_module("output", Activation(Tensor.exp))

    def _rescale(self, data: Data) -> None:
        super()._rescale(data)
        old = self.target_scaler_
        self._target_scaling = self._target_scaling.after(data.y, self._seeds)
        if old.with_std and old is not self._target_scaling.scaler:
            self.target_scaler_ = self._target_scaling.scaler
            ratio, shift = change_between(old, self.target_scaler_)
            if self.loss == "poisson":
                self.intercepts_[-1] -= np.log(ratio)
            else:
                self.intercepts_[-1] = (self.intercepts_[-1] - shift) / ratio
                self.coefs_[-1] /= ratio

    def _distances(self, data: Data) -> Array:
        return np.maximum(super()._distances(data), self._target_scaling.distances(data.y))

    def _scaled(self, y: Array) -> Array:
        return standardized(y, self.target_scaler_)

    def _loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Any:
        """Half the squared error, or half the Poisson deviance, summed over the targets."""
        if self.loss == "squared_error":
            return F.mse_loss(outputs, y, reduction=reduction) * (self.n_outputs_ / 2)
        each = outputs.exp() - y + y * (y.clamp(min=1e-30).log() - outputs)
        return (each.mean() if reduction == "mean" else each) * self.n_outputs_

    def _reported(self) -> float:
        # scikit-learn differentiates the sum over the targets, but shows squared error's mean.
        return 1 / self.n_outputs_ if self.loss == "squared_error" else 1.0

    def _score(self, outputs: Array, y: Array, weights: Array) -> float:
        guesses = np.exp(outputs) if self.loss == "poisson" else outputs
        return float(r2_score(y.astype(float), guesses.astype(float), sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags
