"""What the two estimators share: from the user's data to a network that is ready to train."""

import copy
import math
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import nn, training
from ..arguments import numpy_generator
from ..core.grad_mode import enable_grad
from ..core.random import private_stream
from ..core.tensor import Tensor
from ..kernels.registry import Array
from ..models import MLP
from ..training import trials
from ..training.holdout import fingerprints, hold_out, note_trained
from ..training.samples import Samples, checked_weights, samples_of
from ..training.task import mean_loss, outputs_for
from .coefficients import Coefficients
from .epochs import forget_best, run_epochs
from .parameters import Parameters
from .scaling import Scaling, change_between, standardized
from .solvers import Problem, Progress, run_lbfgs

MOST_SPARSE_CELLS = 2**28  # sparse input is made dense
# In a stream, by distance from the centre in divisors: such a row gets its step's gradient
# clipped, or is left out. Until SETTLED rows have come, the divisors are too rough for the latter.
FAR, TOO_FAR, SETTLED = 10, 100, 30


class Data(NamedTuple):
    X: Array
    y: Array  # a class number or a row of numbers for each row, not scaled
    weights: Any  # an array, or None

    def part(self, rows: Array) -> "Data":
        parts: list[Any] = [None if array is None else array[rows] for array in self]
        return Data(*parts)


class Estimator(Parameters):
    """A subclass says what the targets are, and gives the loss and the score."""

    _classifies: bool
    _prior: float  # the strength of alpha="auto"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train for at most `max_iter` epochs. X_val and y_val give validation curves."""
        self._check_parameters()
        if (X_val is None) != (y_val is None):
            raise ValueError("Give both X_val and y_val, or neither.")
        if X_val is not None and self.solver == "lbfgs":
            raise ValueError("solver='lbfgs' has no epochs, so X_val would give no curves.")
        with self._all_or_nothing(fresh := not (self.warm_start and self.__sklearn_is_fitted__())):
            data, held_out = self._data(X, y, sample_weight, fresh, None, False), None
            if not len(data.X):
                raise ValueError("Every row has a weight of zero, so there is nothing to learn.")
            marks = fingerprints(data.X, data.y)
            if X_val is not None:
                X_val, y_val = self._checked(X_val, y_val)
                held_out = Data(X_val, self._encoded(y_val), None)
            elif self.early_stopping and self.solver != "lbfgs":
                kept, held = self._split(data, marks, fresh)
                data, held_out, marks = data.part(kept), data.part(held), marks[kept]
            if self.batch_size != "auto" and int(self.batch_size) > len(data.X):
                warnings.warn("batch_size is larger than the data, so it is clipped.", stacklevel=2)
            if fresh:
                self._start(data, self.max_iter)
            self._progress, self._rows_seen, self._weight_seen = Progress(), 0, 0.0
            # A warm start goes on counting epochs without a gain, if its scores are comparable.
            checked = held_out and int(fingerprints(held_out.X, held_out.y).sum())
            self._compare_with((int(marks.sum()), checked, self.alpha, self.early_stopping))
            self._train(data, held_out, streaming=False)
            note_trained(self.network_, marks)
        return self

    def _is_stochastic(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit needs a stochastic solver, and lbfgs is not one.")
        return True

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        self._check_parameters()
        if self.early_stopping or self.learning_rate == "cosine":
            raise ValueError(
                "partial_fit does not support early_stopping=True or learning_rate='cosine'."
            )
        with self._all_or_nothing(fresh := not self.__sklearn_is_fitted__()):
            data = self._data(X, y, sample_weight, fresh, classes, True)
            if fresh and not len(data.X):
                raise ValueError("The first call needs a row with a weight above zero.")
            if fresh:
                self._start(data, 0)
            elif len(data.X):
                self._rescale(data)
            distances = self._distances(data)
            sound = distances <= (TOO_FAR if self._scaling.count >= SETTLED else TOO_FAR**3)
            if not sound.all():
                warnings.warn(
                    f"partial_fit left out {(~sound).sum()} of {len(sound)} rows, with values over "
                    f"{TOO_FAR} times as far out as is usual so far. Check row "
                    f"{np.flatnonzero(~sound)[0]} and its units.",
                    RuntimeWarning,
                    stacklevel=3,
                )
            if sound.any():
                self._compare_with("stream")
                clip_norm = 1.0 if distances[sound].max() > FAR else None
                self._train(data.part(sound), None, streaming=True, clip_norm=clip_norm)
                note_trained(self.network_, fingerprints(data.X, data.y))
        return self

    @contextmanager
    def _all_or_nothing(self, fresh: bool) -> Iterator[None]:
        """If the call fails, the estimator is left as it was."""
        attributes = self.__dict__
        before = dict(attributes)
        if fresh:
            for name in [name for name in before if name.endswith("_")]:
                delattr(self, name)
            seed = None  # in a sweep, the trial's stream decides
            if self.random_state is not None or not trials.this_thread.in_trial:
                seed = check_random_state(self.random_state).randint(2**31 - 1)
            self._seeds = numpy_generator(seed)
            self._split_seed = int(self._seeds.integers(2**31))
        else:
            weights = {name: w.clone() for name, w in self.network_.state_dict().items()}
            lengths = [(x, len(x)) for x in before.values() if isinstance(x, list)]
            self._progress = _copy_of(self._progress)
        try:
            with private_stream(int(self._seeds.integers(2**32))), enable_grad():
                yield
        except BaseException as error:
            if isinstance(error, ConvergenceWarning):  # as an error, it still follows a whole fit
                raise
            attributes.clear()
            attributes.update(before)
            if not fresh:
                self.network_.load_state_dict(weights)
                for curve, length in lengths:
                    del curve[length:]
            raise

    def _data(self, X: Any, y: Any, weights: Any, fresh: bool, classes: Any, stream: bool) -> Data:
        """The checked rows, without those that have no weight."""
        X, y = self._checked(X, y, reset=fresh)
        y, weights = self._meet_targets(y, checked_weights(weights, len(X)), fresh, classes, stream)
        if not fresh and self._sizes() != list(self.network_.sizes):
            raise ValueError(
                f"The network has the sizes {list(self.network_.sizes)}, so it cannot go on "
                f"training as {self._sizes()}. Call fit with warm_start=False."
            )
        data = Data(X, self._encoded(y), weights)
        return data if weights is None or weights.all() else data.part(weights > 0)

    def _checked(self, X: Any, *y: Any, reset: bool = False) -> Any:
        """X, or X and y, as dense arrays."""
        options = {"accept_sparse": "csr", "dtype": (np.float64, np.float32), "reset": reset}
        if y:
            X, targets = validate_data(self, X, *y, multi_output=True, **options)
            return _dense(X), _dense(targets)
        return _dense(validate_data(self, X, **options))

    def _split(self, data: Data, marks: Array, fresh: bool) -> tuple[Array, Array]:
        n, network = len(marks), None if fresh else self.network_
        labels = data.y.ravel() if self._classifies and data.y.size == n else None
        count = min(math.ceil(n * self.validation_fraction), n - 1)
        if count < 2:
            raise ValueError(
                f"The validation set is too small: {count} of {n} samples. Increase "
                "validation_fraction, or give more data."
            )
        return hold_out(network, marks, count / n, labels, self._split_seed)

    def _compare_with(self, circumstances: Any) -> None:
        if circumstances != self._circumstances:
            self._circumstances: Any = circumstances
            forget_best(self)

    def _sizes(self) -> list[int]:
        return [self.n_features_in_, *np.ravel(self.hidden_layer_sizes).tolist(), self.n_outputs_]

    def _start(self, data: Data, passes: int) -> None:
        """Make the scaling and the network."""
        self._scaling = Scaling(data.X, data.weights, "features", passes, self._seeds)
        self.scaler_ = self._applied(self._scaling)
        activation = "sigmoid" if self.activation == "logistic" else self.activation
        options: dict[str, Any] = {"norm": self.norm, "residual": self.residual}
        self.network_ = MLP(self._sizes(), activation, self.dropout, init=self._init(), **options)
        self.network_.double().eval()
        self.n_layers_, self.n_iter_, self.t_ = len(self._sizes()), 0, 0
        self.loss_curve_: list[float] = []
        self.validation_loss_curve_: list[float] = []
        self.validation_scores_: list[float] | None = None
        self._progress, self._rows_seen, self._weight_seen = Progress(), 0, 0.0
        self._circumstances = None

    def _init(self) -> str:
        return "auto"

    def _applied(self, scaling: Scaling) -> Any:
        if self.standardize:
            return scaling.scaler
        return StandardScaler(with_mean=False, with_std=False).fit(scaling.sample[:1])

    def _rescale(self, data: Data) -> None:
        """Let the scaling follow a stream, and the first layer make up for the change."""
        old, self._scaling = self.scaler_, self._scaling.after(data.X, self._seeds)
        if old.with_std and old is not self._scaling.scaler:
            self.scaler_ = self._scaling.scaler
            ratio, shift = change_between(old, self.scaler_)
            self.intercepts_[0] += shift @ self.coefs_[0]
            self.coefs_[0] *= ratio[:, None]

    def _distances(self, data: Data) -> Array:
        return self._scaling.distances(data.X)

    def _train(
        self, data: Data, held_out: Data | None, streaming: bool, clip_norm: float | None = None
    ) -> None:
        self._rows_seen += len(data.X)
        self._weight_seen += len(data.X) if data.weights is None else float(data.weights.sum())
        # Against the mean weight so far, not the batch's, a weight also counts for a single row.
        usual = self._weight_seen / self._rows_seen
        auto = self._auto_decay()

        def decay(rows: int) -> float:
            return auto if self.alpha == "auto" else float(self.alpha) / (rows * usual)

        layers = [layer for name, layer in self.network_.named_children() if name != "output"]
        network, loss = nn.Sequential(*layers), self._loss

        def batch_loss(x: Tensor, y: Tensor, weight: Tensor | None = None) -> Tensor:
            return mean_loss(loss, network(x), y, weight)

        self.history_ = training.History()
        if held_out is not None and self.validation_scores_ is None:
            self.validation_scores_ = []
        try:
            network.train()
            if self.solver != "lbfgs":  # which needs the digits to compare nearly equal losses
                network.float()
            rows = self._samples(network, data, usual)
            problem = Problem(network, rows, batch_loss, decay, self._reported(), clip_norm)
            if self.solver == "lbfgs":
                self.n_iter_, last, penalty = run_lbfgs(self, problem)
                self.loss_, self.history_.train_loss = last + penalty, [last]
            else:
                run_epochs(self, problem, held_out and self._samples(network, held_out), streaming)
        finally:
            network.zero_grad()
            # In float32, a row's prediction would depend slightly on the rows beside it.
            self.network_.double().eval()

    def _auto_decay(self) -> float:
        """Fades as the data grows, and with depth, where it could silence the network for good."""
        depth = self.n_layers_ - 2
        decay = self._prior / max(self._rows_seen, 300) * 4 / max(depth, 4)
        # A sigmoid's slope is small, so a stack of them needs large weights.
        flat = depth > 2 and any(isinstance(m, nn.Sigmoid) for m in self.network_.modules())
        return float(decay / depth if flat else decay)

    def _samples(self, network: nn.Module, data: Data, usual_weight: float = 1.0) -> Samples:
        rows = samples_of(network, standardized(data.X, self.scaler_), self._scaled(data.y))
        if data.weights is not None or usual_weight != 1:
            weights = np.ones(len(rows)) if data.weights is None else data.weights
            rows.weights = (weights / usual_weight).astype(self.coefs_[0].dtype)
        return rows

    def _scaled(self, y: Array) -> Array:
        return y

    def _reported(self) -> float:
        return 1.0

    def _scores(self, problem: Problem, rows: Samples) -> tuple[float, float]:
        """The loss, without the penalty, and the accuracy or R²."""
        outputs, (_, y, *weights) = outputs_for(problem.network, rows), rows.batch(rows.rows)
        weight = weights[0] / weights[0].mean() if weights else None
        loss = mean_loss(self._loss, outputs, y, weight).item() * problem.reported
        return loss, self._score(
            outputs.numpy(), y.numpy(), None if weight is None else weight.numpy()
        )

    def _outputs(self, X: Any) -> Tensor:
        check_is_fitted(self)
        X = self._checked(X).astype(np.float64, copy=False)
        return training.predict(self.network_, standardized(X, self.scaler_))

    def _coefficients(self, name: str) -> Coefficients:
        check_is_fitted(self)
        layers = [layer for layer in self.network_.modules() if isinstance(layer, nn.Linear)]
        return Coefficients([getattr(layer, name) for layer in layers])

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, of shape (inputs, outputs). The first act on scaled features."""
        return self._coefficients("weight")

    @coefs_.setter
    def coefs_(self, arrays: list[Array]) -> None:
        self._coefficients("weight")[:] = arrays

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases."""
        return self._coefficients("bias")

    @intercepts_.setter
    def intercepts_(self, arrays: list[Array]) -> None:
        self._coefficients("bias")[:] = arrays

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _copy_of(progress: Progress) -> Progress:
    """The same progress on the same parameters, with an optimizer's state of its own."""
    new = copy.copy(progress)
    if progress.optimizer is not None:
        new.optimizer = copy.copy(progress.optimizer)
        new.optimizer.state = defaultdict(dict)
        for p, state in progress.optimizer.state.items():
            new.optimizer.state[p] = {name: value.clone() for name, value in state.items()}
    return new


def _dense(table: Any) -> Array:
    if not hasattr(table, "toarray"):
        return np.asarray(table)
    if math.prod(table.shape) > MOST_SPARSE_CELLS:
        raise ValueError(
            f"Sparse input is made dense, and shape {table.shape} has over {MOST_SPARSE_CELLS:,} "
            "cells. Reduce its columns first, as with TruncatedSVD, or use partial_fit."
        )
    return np.asarray(table.toarray())
