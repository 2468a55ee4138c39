"""Our MLP as scikit-learn estimators, thin over `training.fit`. Needs the `sklearn` extra."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

try:
    from sklearn import metrics
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.preprocessing import StandardScaler
    from sklearn.utils import check_array, check_random_state, compute_sample_weight
    from sklearn.utils.multiclass import check_classification_targets, is_multilabel, unique_labels
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        'The estimators need scikit-learn 1.6 or later: pip install "scikit-learn>=1.6"'
    ) from error

from . import nn, training
from .arguments import check_choice, check_count, numpy_generator
from .core.random import private_stream
from .core.tensor import Tensor
from .kernels.registry import Array
from .models import MLP
from .nn import functional as F
from .optim import lr_scheduler
from .training.cross_validation import hold_out
from .training.loop import OPTIMIZERS
from .training.samples import checked_weights

__all__ = ["MLPClassifier", "MLPRegressor"]

# Features whose spreads lie within this factor likely share a unit, so they get one divisor.
ALIKE = 5
MOST_SPARSE_CELLS = 2**28  # sparse input is made dense

# For check_estimator's `expected_failed_checks`.
EXPECTED_FAILED_CHECKS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "A weighted row and a repeated one fall into different minibatches, and round differently in "
    "float32, so the two fits do not agree to the seven digits that the check asks for.",
)


@dataclass(eq=False, repr=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    hidden_layer_sizes: Any = (100,)
    activation: Any = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.003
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
    dropout: Any = 0.0
    norm: str | None = None
    residual: bool = False
    standardize: bool = True
    compile: bool = False

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train for at most `max_iter` epochs. X_val and y_val give validation curves."""
        if (X_val is None) != (y_val is None):
            raise ValueError("Give both X_val and y_val, or neither.")
        check_count("max_iter", self.max_iter)
        if not self.warm_start and self.__sklearn_is_fitted__():
            del self.network_
        return self._train(X, y, sample_weight, self.max_iter, X_val, y_val)

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        if self.early_stopping or self.learning_rate != "constant":
            raise ValueError("partial_fit needs early_stopping=False and learning_rate='constant'.")
        return self._train(X, y, sample_weight, 1, classes=classes, streaming=True)

    def _train(
        self,
        X: Any,
        y: Any,
        weights: Any,
        epochs: int,
        X_val: Any = None,
        y_val: Any = None,
        classes: Any = None,
        streaming: bool = False,
    ) -> Self:
        self._check_parameters()
        fresh = not self.__sklearn_is_fitted__()
        X, y = self._checked(X, y, reset=fresh)
        y, weights = self._meet_targets(y, checked_weights(weights, len(X)), fresh, classes)
        data = [X, y, weights]
        if weights is not None and not weights.all():
            data = _rows(data, weights > 0)
        held_out = None if X_val is None else [*self._checked(X_val, y_val), None]
        if fresh:
            self._seeds = numpy_generator(check_random_state(self.random_state).randint(2**31 - 1))
        with private_stream(int(self._seeds.integers(2**32))):
            if self.early_stopping and held_out is None:
                strata = data[1] if isinstance(self, ClassifierMixin) and y.ndim == 1 else None
                split = hold_out(len(data[0]), self.validation_fraction, self._seeds, strata)
                data, held_out = (_rows(data, rows) for rows in split)
            if fresh:
                self._start(*data)
            self._rows_seen: int = len(data[0]) + (
                self._rows_seen if streaming and not fresh else 0
            )
            try:
                self._run(data, held_out, epochs)
            except Exception:
                if fresh:
                    del self.network_
                raise
        return self

    def _check_parameters(self) -> None:
        check_choice("solver", self.solver, OPTIMIZERS)
        check_choice("learning_rate", self.learning_rate, ("constant", "adaptive", "cosine"))
        if self.batch_size != "auto":
            check_count("batch_size", self.batch_size)
        if self.n_iter_no_change != math.inf:
            check_count("n_iter_no_change", self.n_iter_no_change)
        for name in ("learning_rate_init", "tol", *["alpha"] * (self.alpha != "auto")):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise ValueError(f"{name} must be a number of at least 0, but got {value!r}.")

    def _checked(self, X: Any, *y: Any, reset: bool = False) -> Any:
        """X, or X and y, as dense arrays."""
        options = {"accept_sparse": "csr", "dtype": (np.float64, np.float32), "reset": reset}
        if y:
            X, targets = validate_data(self, X, *y, multi_output=True, **options)
            return _dense(X), _dense(targets)
        return _dense(validate_data(self, X, **options))

    def _start(self, X: Array, y: Array, weights: Array) -> None:
        self.scaler_ = self._scaler().fit(X, sample_weight=weights)
        spreads = self.scaler_.scale_
        if spreads is not None and spreads.max() <= ALIKE * spreads.min():
            spreads.fill(spreads.mean())
        sizes = [X.shape[1], *np.ravel(self.hidden_layer_sizes).tolist(), self.n_outputs_]
        activation = "sigmoid" if self.activation == "logistic" else self.activation
        options = {"norm": self.norm, "residual": self.residual, "init": self._init}
        self.network_, self._optimizer = MLP(sizes, activation, self.dropout, **options), None
        self.loss_curve_: list[float] = []
        self.validation_loss_curve_: list[float] = []
        self.validation_scores_: list[float] = []

    def _scaler(self) -> Any:
        return StandardScaler(with_mean=self.standardize, with_std=self.standardize)

    def _run(self, data: list[Array], held_out: list[Array] | None, epochs: int) -> None:
        batch_size = min(200 if self.batch_size == "auto" else int(self.batch_size), len(data[0]))
        validation = held_out and self._scaled(*held_out)

        def record(history: training.History) -> None:
            self.history_ = history
            self.loss_curve_.append(history.train_loss[-1])
            if validation and held_out:
                self.validation_loss_curve_.append(history.val_loss[-1])
                guesses = self._decoded(training.predict(self.network_, validation[0]).double())
                score = self._metric(held_out[1], guesses, sample_weight=held_out[2])
                self.validation_scores_.append(score)

        stops = self.n_iter_no_change != math.inf and (self.early_stopping or not held_out)
        x, y, weights = self._scaled(*data)
        try:
            self.network_.float()
            self._optimizer = optimizer = self._make_optimizer(batch_size)
            self.history_ = training.fit(
                self.network_,
                x,
                y,
                epochs=epochs,
                batch_size=batch_size,
                optimizer=optimizer,
                loss=self._loss(),
                sample_weight=weights,
                validation=validation,
                patience=int(self.n_iter_no_change) if stops else None,
                min_delta=self.tol,
                keep_best=self.early_stopping,
                scheduler=self._scheduler(optimizer, epochs),
                shuffle=self.shuffle,
                on_epoch=record,
                progress=bool(self.verbose),
                compile=self.compile,
            )
        finally:
            # In float32, a row's prediction would depend slightly on the rows beside it.
            self.network_.double()
        self.n_iter_, self.loss_ = self.history_.epochs, self.loss_curve_[-1]

    def _scaled(self, X: Array, y: Array, weights: Array) -> tuple[Array, Array, Array]:
        return _standardized(X, self.scaler_), self._encoded(y), weights

    def _make_optimizer(self, batch_size: int) -> Any:
        """A new optimizer for today's parameters, with the last one's state if it is of a kind."""
        options: dict[str, Any] = {}
        if self.solver in ("adam", "adamw"):
            options = {"betas": (self.beta_1, self.beta_2), "eps": self.epsilon}
        elif self.solver in ("sgd", "momentum"):
            nesterov = self.nesterovs_momentum and self.momentum > 0
            options = {"momentum": self.momentum, "nesterov": nesterov}
        # scikit-learn divides its penalty by the batch size. "auto" fades as the data grows.
        if self.alpha == "auto":
            decay = self._prior / max(self._rows_seen, 300)
        else:
            decay = float(self.alpha) / batch_size
        optimizer = training.make_optimizer(
            self.network_, self.solver, decay, lr=self.learning_rate_init, **options
        )
        last: Any = self._optimizer
        if type(last) is type(optimizer):
            optimizer.state = last.state
        return optimizer

    def _scheduler(self, optimizer: Any, epochs: int) -> Any:
        if self.learning_rate == "cosine":
            return lr_scheduler.CosineAnnealingLR(optimizer, epochs)
        if self.learning_rate == "adaptive":
            return lr_scheduler.ReduceLROnPlateau(
                optimizer, factor=0.2, patience=2, threshold=self.tol, threshold_mode="abs"
            )
        return None

    def _outputs(self, X: Any) -> Tensor:
        check_is_fitted(self)
        X = self._checked(X).astype(np.float64, copy=False)
        return training.predict(self.network_, _standardized(X, self.scaler_))

    def predict(self, X: Any) -> Any:
        return self._decoded(self._outputs(X))

    def _linear_layers(self) -> list[nn.Linear]:
        check_is_fitted(self)
        return [layer for layer in self.network_.modules() if isinstance(layer, nn.Linear)]

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, of shape (inputs, outputs). The first act on scaled features."""
        return [layer.weight.detach().numpy().T for layer in self._linear_layers()]

    @property
    def intercepts_(self) -> list[Array]:
        return [layer.bias.detach().numpy() for layer in self._linear_layers()]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class MLPClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """scikit-learn's MLPClassifier, with dropout, any activation, class weights and scaling.

    y is a label of any kind for each row, or a matrix of 0 and 1 for several labels a row.
    docs/estimators.md lists the parameters and attributes.
    """

    class_weight: Any = None

    _metric = staticmethod(metrics.accuracy_score)
    _init, _prior = "pytorch", 3.0

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch. The first call needs `classes`, all the labels that will come."""
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if self.class_weight == "balanced":
            raise ValueError(
                "partial_fit cannot balance rows it has not seen. Give a dict of weights."
            )
        return self._partial_fit(X, y, sample_weight, classes)

    def _meet_targets(self, y: Array, weights: Array, fresh: bool, classes: Any) -> Any:
        check_classification_targets(y)
        multilabel = is_multilabel(y)
        y = y if multilabel else column_or_1d(y, warn=True)
        if fresh:
            self.classes_ = unique_labels(y if classes is None else classes)
            self.n_outputs_, self._multilabel = len(self.classes_), multilabel
            if self.n_outputs_ < 2:
                raise ValueError("y has only one class, and a classifier needs at least two.")
        elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise ValueError(f"classes={classes} differs from the first call's {self.classes_}.")
        if self.class_weight is not None:
            if multilabel:
                raise ValueError("class_weight needs one label a row. Use sample_weight.")
            weights = compute_sample_weight(self.class_weight, y) * (
                1 if weights is None else weights
            )
        return y, weights

    def _encoded(self, y: Array) -> Array:
        if self._multilabel:
            return y.astype(np.float32)
        if (unknown := y[~np.isin(y, self.classes_)]).size:
            raise ValueError(f"The label {unknown[0]} is not among the classes {self.classes_}.")
        return np.searchsorted(self.classes_, y)

    def _decoded(self, outputs: Tensor) -> Array:
        if self._multilabel:
            return (outputs > 0).long().numpy()
        return self.classes_[outputs.numpy().argmax(1)]

    def _loss(self) -> Any:
        return _multilabel_loss if self._multilabel else None

    def predict_log_proba(self, X: Any) -> Any:
        outputs = self._outputs(X)
        return (F.logsigmoid(outputs) if self._multilabel else outputs.log_softmax(1)).numpy()

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`."""
        outputs = self._outputs(X)
        return (outputs.sigmoid() if self._multilabel else outputs.softmax(1)).numpy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class MLPRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """scikit-learn's MLPRegressor, with dropout, any activation, and scaled features and targets.

    docs/estimators.md lists the parameters and attributes.
    """

    _metric = staticmethod(metrics.r2_score)
    _init, _prior = "auto", 5.0

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch. The first call's rows decide the scaling."""
        return self._partial_fit(X, y, sample_weight)

    def _meet_targets(self, y: Array, weights: Array, fresh: bool, classes: Any) -> Any:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), weights

    def _start(self, X: Array, y: Array, weights: Array) -> None:
        columns = y.reshape(len(y), -1)
        self.n_outputs_ = columns.shape[1]
        self.target_scaler_ = self._scaler().fit(columns, sample_weight=weights)
        super()._start(X, y, weights)
        # Starting from the mean leaves no random bumps to unlearn.
        nn.init.zeros_(self.network_[-1].weight)

    def _encoded(self, y: Array) -> Array:
        return self.target_scaler_.transform(y.reshape(len(y), -1).astype(np.float64))

    def _decoded(self, outputs: Tensor) -> Array:
        y = self.target_scaler_.inverse_transform(outputs.numpy())
        return y.ravel() if self.n_outputs_ == 1 else y

    def _loss(self) -> Any:
        return None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _multilabel_loss(logits: Tensor, y: Tensor, reduction: str = "mean") -> Any:
    """Summed over the labels, so that the penalty weighs the same however many there are."""
    return F.binary_cross_entropy_with_logits(logits, y, reduction=reduction) * y.shape[1]


def _standardized(X: Array, scaler: Any) -> Array:
    """scaler.transform(X), without checking X a second time."""
    if scaler.scale_ is None:
        return X
    centred = X - scaler.mean_
    return np.divide(centred, scaler.scale_, out=centred)


def _rows(arrays: list[Array], rows: Array) -> list[Array]:
    return [None if array is None else array[rows] for array in arrays]


def _dense(table: Any) -> Array:
    if not hasattr(table, "toarray"):
        return table
    if math.prod(table.shape) > MOST_SPARSE_CELLS:
        raise ValueError(
            f"Sparse input is made dense, and shape {table.shape} has over {MOST_SPARSE_CELLS:,} "
            "cells. Reduce its columns first, as with TruncatedSVD, or use partial_fit."
        )
    return table.toarray()
