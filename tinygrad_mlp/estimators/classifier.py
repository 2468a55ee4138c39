"""MLPClassifier: labels, class weights and probabilities."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, is_multilabel, unique_labels
from sklearn.utils.validation import column_or_1d

from .. import nn
from ..core.creation import zeros_like
from ..core.joining import cat
from ..core.tensor import Tensor
from ..kernels.registry import Array
from ..nn import functional as F
from ..training.samples import checked_weights
from .base import Data, Estimator


class TwoScores(nn.Module):
    """A logit z as the two classes' scores, (0, z), whose softmax is (1 - sigmoid z, sigmoid z)."""

    def forward(self, input: Tensor) -> Tensor:
        return cat([zeros_like(input), input], -1)


@dataclass(eq=False, repr=False, kw_only=True)
class MLPClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """scikit-learn's MLPClassifier, with dropout, any activation, class weights and scaling.

    y is a label of any kind for each row, or a matrix of 0 and 1 for several labels a row.
    docs/estimators.md lists the parameters and attributes.
    """

    class_weight: Any = None

    loss = "log_loss"
    _classifies, _prior = True, 3.0

    @available_if(Estimator._is_stochastic)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch. The first call needs `classes`, all the labels that will come."""
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if self.class_weight == "balanced":
            raise ValueError(
                "partial_fit cannot balance rows it has not seen. Give a dict of weights."
            )
        return self._partial_fit(X, y, sample_weight, classes)

    def predict(self, X: Any) -> Any:
        """The likeliest class for each row or, for several labels a row, a 0 or 1 for each."""
        outputs = self._outputs(X).numpy()
        return (outputs > 0).astype(int) if self._multilabel else self.classes_[outputs.argmax(1)]

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`."""
        outputs = self._outputs(X)
        return (outputs.sigmoid() if self._multilabel else outputs.softmax(1)).numpy()

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`, which stays finite where that rounds to 0."""
        outputs = self._outputs(X)
        return (F.logsigmoid(outputs) if self._multilabel else outputs.log_softmax(1)).numpy()

    def _meet_targets(
        self, y: Array, weights: Array, fresh: bool, classes: Any, stream: bool
    ) -> tuple[Array, Array]:
        check_classification_targets(y)
        multilabel = is_multilabel(y)
        y = y if multilabel else column_or_1d(y, warn=True)
        if fresh:
            self.classes_ = unique_labels(y if classes is None or multilabel else classes)
            if len(self.classes_) < 2:
                raise ValueError("y has only one class, and a classifier needs at least two.")
            binary = len(self.classes_) == 2 and not multilabel
            self.n_outputs_, self._multilabel = 1 if binary else len(self.classes_), multilabel
            self.out_activation_ = "logistic" if binary or multilabel else "softmax"
        elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise ValueError(f"classes={classes} differs from the first call's {self.classes_}.")
        elif not stream and not np.array_equal(unique_labels(y), self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {self.classes_}, `y` has {unique_labels(y)}"
            )
        if self.class_weight is not None:
            if multilabel:
                raise ValueError("class_weight needs one label a row. Use sample_weight.")
            weights = self._class_weights(y) * (1 if weights is None else weights)
        return y, weights

    def _class_weights(self, y: Array) -> Array:
        if not isinstance(self.class_weight, dict):
            return np.asarray(compute_sample_weight(self.class_weight, y))
        # By class and not by row: a chunk need not hold every class that has a weight.
        each = compute_sample_weight(self.class_weight, self.classes_)
        return np.asarray(checked_weights(each, len(each)))[self._numbers(y)]

    def _numbers(self, y: Array) -> Array:
        if (unknown := y[~np.isin(y, self.classes_)]).size:
            raise ValueError(f"The label {unknown[0]} is not among the classes {self.classes_}.")
        return np.searchsorted(self.classes_, y)

    def _encoded(self, y: Array) -> Array:
        if y.size != len(y) * (self.n_outputs_ if self._multilabel else 1):
            raise ValueError(
                f"y has shape {y.shape}, but the classifier was started with "
                f"{self.n_outputs_ if self._multilabel else 1} labels for each row."
            )
        if self._multilabel:
            return y.astype(np.float32)
        numbers = self._numbers(y.ravel())
        return numbers[:, None].astype(np.float32) if self.n_outputs_ == 1 else numbers

    def _init(self) -> str:
        # nn.Linear's small weights do best in a shallow network, and starve a deep one.
        return "pytorch" if np.size(self.hidden_layer_sizes) <= 2 else "auto"

    def _start(self, data: Data, passes: int) -> None:
        super()._start(data, passes)
        if self.n_outputs_ == 1:
            self.network_.add_module("output", TwoScores())

    def _loss(self, outputs: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        if self.out_activation_ == "softmax":
            return F.cross_entropy(outputs, y, reduction=reduction)
        loss = F.binary_cross_entropy_with_logits(outputs, y, reduction=reduction)
        return loss * self.n_outputs_ if self._multilabel else loss  # a sum over the labels

    def _score(self, outputs: Array, y: Array, weights: Array) -> float:
        right = outputs.argmax(1) == y if y.ndim == 1 else ((outputs > 0) == y).all(1)
        return float(np.average(right, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
