"""Minimising an estimator's loss by scikit-learn's rules, for its penalty and for when to stop."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import nn, optim, training
from ..core.tensor import Tensor
from ..kernels.registry import Array
from ..training.history import diverged
from ..training.loop import BLOW_UP
from ..training.samples import Samples
from ..training.steps import batch_ends, make_step
from .parameters import Parameters

SMALLEST_RATE = 1e-6  # where learning_rate="adaptive" gives up
LBFGS_HISTORY, LBFGS_LEAST_GAIN = 10, 2.2e-9  # SciPy's, which scikit-learn uses


class Problem(NamedTuple):
    """Minimise the mean loss + decay · ‖weights‖² / 2."""

    network: nn.Module
    rows: Samples
    batch_loss: Callable[..., Tensor]
    decay: Callable[[int], float]  # for a batch of this many rows
    reported: float  # scikit-learn reports the loss times this
    clip_norm: float | None

    def matrices(self) -> list[Tensor]:
        return [p for p in self.network.parameters() if p.ndim > 1]


@dataclass
class Progress:
    """What an optimizer carries from one call of partial_fit to the next."""

    optimizer: Any = None
    steps: int = 0
    slowdown: float = 1.0  # the learning rate is learning_rate_init divided by this


class Descent:
    """Epochs of minibatch steps."""

    def __init__(self, options: Parameters, problem: Problem, progress: Progress) -> None:
        self.options, self.problem, self.progress = options, problem, progress
        n, size = len(problem.rows), options.batch_size
        self.ends = batch_ends(problem.network, n, min(200 if size == "auto" else int(size), n))
        self.is_adam, self.limit = options.solver in ("adam", "adamw"), math.inf
        extra: dict[str, Any] = {}
        if self.is_adam:
            extra = {"betas": (options.beta_1, options.beta_2)}
        elif options.solver in ("sgd", "momentum"):
            nesterov = options.nesterovs_momentum and options.momentum > 0
            extra = {"momentum": options.momentum, "nesterov": nesterov}
        # A new optimizer follows set_params. Its first group's decay is set for each batch.
        optimizer = training.make_optimizer(problem.network, options.solver, 1.0, **extra)
        if type(progress.optimizer) is type(optimizer):
            optimizer.state = progress.optimizer.state
        else:
            progress.steps = 0
        progress.optimizer = optimizer
        self.step = make_step(problem.batch_loss, optimizer, problem.clip_norm, options.compile)
        # AdamW shrinks the weights directly, so its loss has no penalty.
        self.penalised = [
            w.detach().numpy() for w in problem.matrices() if options.solver != "adamw"
        ]

    @property
    def lr(self) -> float:
        return float(self.options.learning_rate_init) / self.progress.slowdown

    def slow_down_to(self, slowdown: float) -> None:
        # scikit-learn's momentum is a sum of past steps, not of gradients, so it keeps its size.
        if self.options.learning_rate != "cosine" and self.options.solver in ("sgd", "momentum"):
            for state in self.progress.optimizer.state.values():
                if state.get("momentum_buffer") is not None:
                    state["momentum_buffer"].mul_(slowdown / self.progress.slowdown)
        self.progress.slowdown = slowdown

    def epoch(self, order: Array, history: training.History) -> tuple[float, float]:
        """One step for each batch. Gives the mean loss and the mean penalty, as reported."""
        options, problem, progress = self.options, self.problem, self.progress
        groups = progress.optimizer.param_groups
        for group in groups:
            group["lr"] = self.lr
        total = penalty = 0.0
        for start, stop in pairwise(self.ends):
            progress.steps += 1
            groups[0]["weight_decay"] = decay = problem.decay(stop - start)
            if self.is_adam:  # scikit-learn adds epsilon before correcting the bias, not after
                eps = options.epsilon / math.sqrt(1 - options.beta_2**progress.steps)
                groups[0]["eps"] = groups[1]["eps"] = eps
            for w in self.penalised if decay else ():
                penalty += decay / 2 * float(np.vdot(w, w)) * (stop - start)
            loss = self.step(*problem.rows.batch(order[start:stop])).item()
            total += loss * (stop - start)
            if not math.isfinite(loss):
                break
            if self.limit == math.inf:
                self.limit = BLOW_UP * max(loss, 1)
        loss = total / len(order)
        if not loss < (self.limit if history.epochs else math.inf):
            raise diverged(history, history.epochs + 1, self.lr, loss)
        return loss * problem.reported, penalty / len(order)

    def gives_up(self) -> bool:
        """After a plateau: stop, or under learning_rate="adaptive" go on more slowly."""
        options = self.options
        adaptive = options.learning_rate == "adaptive"
        if goes_on := adaptive and self.lr > SMALLEST_RATE:
            self.slow_down_to(5 * self.progress.slowdown)
        if options.verbose:
            watched = "Validation score" if options.early_stopping else "Training loss"
            action = "Learning rate too small. Stopping." if adaptive else "Stopping."
            print(
                f"{watched} did not improve more than tol={options.tol:f} for "
                f"{options.n_iter_no_change} consecutive epochs.",
                f"Setting learning rate to {self.lr:f}" if goes_on else action,
            )
        return not goes_on


def run_lbfgs(options: Parameters, problem: Problem) -> tuple[int, float, float]:
    """Minimise over all the rows at once. Gives the iterations, the loss and the penalty."""
    params, matrices = list(problem.network.parameters()), problem.matrices()
    batch, decay = problem.rows.batch(problem.rows.rows), problem.decay(len(problem.rows))

    def penalty() -> Any:
        return decay / 2 * sum((w * w).sum() for w in matrices)

    optimizer = optim.LBFGS(
        params,
        max_iter=options.max_iter,
        max_eval=options.max_fun,
        tolerance_grad=options.tol,
        tolerance_change=LBFGS_LEAST_GAIN,
        history_size=LBFGS_HISTORY,
        line_search_fn="strong_wolfe",
    )
    make_step(lambda *b: problem.batch_loss(*b) + penalty(), optimizer, None, options.compile)(
        *batch
    )
    state, loss = optimizer.state[params[0]], problem.batch_loss(*batch).item()
    if not math.isfinite(loss):
        raise ValueError(
            f"The loss is {loss}, so the data is probably too large. Use standardize=True."
        )
    if state["n_iter"] >= options.max_iter or state["func_evals"] >= options.max_fun:
        warnings.warn(
            f"lbfgs failed to converge after {state['n_iter']} iteration(s). Increase max_iter "
            f"({options.max_iter}) or max_fun ({options.max_fun}).",
            ConvergenceWarning,
            stacklevel=4,
        )
    return state["n_iter"], loss * problem.reported, penalty().item()
