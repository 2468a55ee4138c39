"""The loop over epochs: it fills in an estimator's curves, and decides when to stop."""

import math
import time
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..training import trials
from ..training.history import diverged
from ..training.loop import TRAIN_ACCURACY_ROWS
from ..training.samples import Samples
from .solvers import Descent, Problem


def forget_best(model: Any) -> None:
    """Start afresh the count of epochs without a gain."""
    model._stalled, model._best_validation_loss, model._kept_loss = 0, math.inf, math.inf
    model.best_loss_ = None if model.early_stopping else math.inf
    model.best_validation_score_ = -math.inf if model.early_stopping else None


def run_epochs(model: Any, problem: Problem, held_out: Samples | None, streaming: bool) -> None:
    """Train `model`, an estimator, for `max_iter` epochs or for one of a stream."""
    descent, history = Descent(model, problem, model._progress), model.history_
    rows, rng, start = problem.rows, model._seeds, time.perf_counter()
    probe = rows.part(slice(None, None, math.ceil(len(rows) / TRAIN_ACCURACY_ROWS)))
    stops = model.early_stopping or held_out is None  # rows given for curves get whole curves
    best = _weights(problem) if model.early_stopping else None
    try:
        for epoch in range(1, 2 if streaming else model.max_iter + 1):
            if model.learning_rate == "cosine":
                descent.slow_down_to(2 / (1 + math.cos(math.pi * (epoch - 1) / model.max_iter)))
            order = rng.permutation(rows.rows) if model.shuffle else rows.rows
            loss, penalty = descent.epoch(order, history)
            scores = {"train_loss": loss, "lr": descent.lr}
            if held_out is not None:
                scores["val_loss"], score = model._scores(problem, held_out)
                if not math.isfinite(scores["val_loss"]):
                    raise diverged(history, epoch, descent.lr, scores["val_loss"])
                if model._classifies:
                    scores.update(
                        val_accuracy=score, train_accuracy=model._scores(problem, probe)[1]
                    )
                model.validation_loss_curve_.append(scores["val_loss"])
                model.validation_scores_.append(score)
            for name, value in scores.items():
                getattr(history, name).append(value)
            model.n_iter_, model.t_, model.loss_ = epoch, model.t_ + len(rows), loss + penalty
            model.loss_curve_.append(model.loss_)
            if model.verbose:
                print(f"Iteration {epoch}, loss = {model.loss_:.8f}")
                if held_out is not None:
                    print(f"Validation score: {score:f}")

            if not model.early_stopping:
                _judge_training(model)
            elif _judge_validation(model):
                best, history.best_epoch = _weights(problem), epoch
            if model.learning_rate == "invscaling" and model.solver in ("sgd", "momentum"):
                descent.slow_down_to((model.t_ + 1) ** model.power_t)
            if model._stalled > model.n_iter_no_change and (
                stops or model.learning_rate == "adaptive"
            ):
                if descent.gives_up() and stops:
                    history.stopped_early = not streaming
                    break
                model._stalled = 0
    except KeyboardInterrupt:
        if trials.this_thread.in_trial:
            raise  # or a sweep would score the unfinished fit, and carry on
        warnings.warn("Training interrupted by user.", stacklevel=4)
    # No loss has been computed since the last update.
    if not all(np.isfinite(p.detach().numpy()).all() for p in problem.network.parameters()):
        raise diverged(history, history.epochs, descent.lr, math.nan)
    if best is not None and model.best_validation_score_ > -math.inf:
        problem.network.load_state_dict(best)
    elif history.epochs:
        history.best_epoch = int(np.argmin(history.val_loss or history.train_loss)) + 1
    history.seconds = time.perf_counter() - start
    if stops and not streaming and not history.stopped_early and history.epochs == model.max_iter:
        warnings.warn(
            f"Stochastic Optimizer: Maximum iterations ({model.max_iter}) reached and the "
            "optimization hasn't converged yet.",
            ConvergenceWarning,
            stacklevel=4,
        )


def _weights(problem: Problem) -> dict[str, Any]:
    return {name: value.clone() for name, value in problem.network.state_dict().items()}


def _judge_training(model: Any) -> None:
    gained = model.loss_ <= model.best_loss_ - model.tol
    model._stalled = 0 if gained else model._stalled + 1
    model.best_loss_ = min(model.best_loss_, model.loss_)


def _judge_validation(model: Any) -> bool:
    """Count the epoch as a gain or not, and say whether it is the best so far."""
    score, loss = model.validation_scores_[-1], model.validation_loss_curve_[-1]
    gained = score >= model.best_validation_score_ + model.tol
    if model._classifies:  # accuracy on a few rows stands still while the network is learning
        gained = gained or loss <= model._best_validation_loss - model.tol
    model._stalled = 0 if gained else model._stalled + 1
    model._best_validation_loss = min(model._best_validation_loss, loss)
    if is_best := (score, -loss) > (model.best_validation_score_, -model._kept_loss):
        model.best_validation_score_, model._kept_loss = score, loss
    return bool(is_best)
