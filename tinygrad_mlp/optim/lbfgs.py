"""L-BFGS: Newton's method, with the curvature estimated from the last few steps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.errors import warn_once
from ..core.grad_mode import enable_grad
from ..core.tensor import Tensor
from ..engine import memory
from ..kernels.registry import Array
from .line_search import Point, strong_wolfe
from .optimizer import Group, Optimizer, Params

State = dict[str, Any]

LEAST_CURVATURE = 1e-10  # a step with a smaller s·y is not remembered


class LBFGS(Optimizer):
    """w ← w - t · H g, where H estimates the inverse Hessian from `history_size` past steps.

    One `step(closure)` takes up to `max_iter` such iterations. t is `lr`, or under
    `line_search_fn="strong_wolfe"` is searched for from there, which is much safer. The closure
    should compute the same loss each time: all the data, and no dropout.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, defaults)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Iterate, and return the first loss. `closure` clears the gradients, computes the loss,
        calls `backward()` on it and returns it."""
        if not callable(closure):
            raise TypeError(
                "LBFGS computes the loss several times in a step, so call optimizer.step(closure) "
                "with a function that calls zero_grad(), computes the loss, calls backward() and "
                "returns the loss."
            )
        group = self.param_groups[0]
        state = self.state[group["params"][0]]
        state.setdefault("n_iter", 0)
        state.setdefault("func_evals", 0)
        objective = _Objective(group["params"], closure, state)
        budget = state["func_evals"] + group["max_eval"]
        first_loss, grad = objective.evaluate()
        loss, tolerance = float(first_loss), group["tolerance_change"]

        for iteration in range(1, int(group["max_iter"]) + 1):
            if np.abs(grad).max() <= group["tolerance_grad"]:
                break
            state["n_iter"] += 1
            t = float(group["lr"])
            if "prev_flat_grad" in state:
                s, y = state["t"] * state["d"], grad - state["prev_flat_grad"]
                _remember(state, s, y, group["history_size"])
            else:  # nothing is known of the curvature yet, so start with care
                t /= max(1.0, float(np.abs(grad).sum()))
            direction = _newton_direction(state, grad)
            state.update(d=direction, t=t, prev_flat_grad=grad)
            start = Point(0.0, loss, float(grad @ direction), grad)
            if start.slope > -tolerance:
                break

            reach = float(np.abs(direction).max())
            if group["line_search_fn"] is not None:
                spare = int(budget - state["func_evals"])
                t, loss, _, grad = objective.search(direction, start, t, reach, spare)
                state["t"] = t
            else:
                objective.move_to(objective.position() + t * direction)
                if iteration < group["max_iter"]:  # or else the next step evaluates it
                    result, grad = objective.evaluate()
                    loss = float(result)
            stalled = abs(t) * reach <= tolerance or abs(loss - start.loss) < tolerance
            if stalled or state["func_evals"] >= budget:
                break
        return first_loss

    def _check_options(self, group: Group) -> None:
        if self.param_groups:
            raise ValueError(
                "LBFGS treats all the parameters as one vector, so it doesn't support parameter "
                "groups. Give it one list, and add any weight decay to the loss."
            )
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise ValueError(
                f"line_search_fn must be 'strong_wolfe' or None, not {group['line_search_fn']!r}."
            )
        for name, least in (("lr", 0), ("history_size", 1)):
            if isinstance(group[name], str) or not group[name] >= least:
                raise ValueError(
                    f"Invalid {name}: it must be at least {least}, but got {group[name]!r}."
                )

    def _check_saved(self, saved_group: Group, group: Group, state: dict[int, Any]) -> None:
        saved = state.get(saved_group["params"][0], {})
        if "history_size" not in saved_group or "old_dirs" in saved:
            raise ValueError(
                "This state was not saved by this package's LBFGS. Use the optimizer that saved it."
            )
        size = sum(p.numel() for p in group["params"])
        if "d" in saved and len(saved["d"]) != size:
            raise ValueError(
                f"The saved state is for {len(saved['d'])} numbers, but these parameters hold "
                f"{size}. Build the model as it was when saved."
            )


# Each remembered step is a row of S, and the change that it made in the gradient is a row of Y.
# Textbooks apply H with two loops over those rows. Each loop solves a triangular system in R, where
# R[i, j] = S[i]·Y[j] if step i is no newer than step j. Keeping R⁻¹ turns the loops into products.


def _newton_direction(state: State, grad: Array) -> Array:
    """-H g."""
    if "S" not in state:
        return -grad
    S, Y, R_inverse = state["S"], state["Y"], state["R_inverse"]
    alpha = R_inverse @ (S @ grad)
    guess = state["H_diag"] * (alpha.astype(grad.dtype) @ Y - grad)
    correction = (alpha / R_inverse.diagonal() + Y @ guess) @ R_inverse
    return np.asarray(guess - correction.astype(grad.dtype) @ S)


def _remember(state: State, s: Array, y: Array, history_size: int) -> None:
    """Add a step to S and Y, in place of the oldest once they are full."""
    curvature = float(s @ y)
    if not curvature > LEAST_CURVATURE:
        return
    if "S" not in state:
        state.update(S=s[None], Y=y[None], R_inverse=np.zeros((1, 1)), newest=0)
    elif (rows := len(state["S"])) < history_size and state["newest"] == rows - 1:
        S, Y = np.vstack([state["S"], s]), np.vstack([state["Y"], y])
        R_inverse = np.zeros((rows + 1, rows + 1))
        R_inverse[:rows, :rows] = state["R_inverse"]
        state.update(S=S, Y=Y, R_inverse=R_inverse, newest=rows)
    else:
        state["newest"] = (state["newest"] + 1) % rows
    S, Y, R_inverse, i = state["S"], state["Y"], state["R_inverse"], state["newest"]
    S[i], Y[i] = s, y
    R_inverse[i] = R_inverse[:, i] = 0
    R_inverse[:, i] = R_inverse @ (S @ y) / -curvature
    R_inverse[i, i] = 1 / curvature
    state["H_diag"] = float(curvature / (y @ y))


class _Objective:
    """The loss as a function of one flat vector, which holds all the parameters."""

    def __init__(self, params: list[Tensor], closure: Callable[[], Any], state: State) -> None:
        self.params, self.closure, self.state = params, closure, state

    def position(self) -> Array:
        return np.concatenate([p._array for p in self.params], axis=None)

    def move_to(self, position: Array) -> None:
        arrays, start = [p._array for p in self.params], 0
        for array in arrays:
            array[...] = position[start : start + array.size].reshape(array.shape)
            start += array.size
        memory.note_writes(*arrays)

    def evaluate(self) -> tuple[Any, Array]:
        """What the closure returns, and the flat gradient that it leaves."""
        with enable_grad():
            loss = self.closure()
        if loss is None:
            raise TypeError("The closure returned None. End it with `return loss`.")
        if all(p.grad is None for p in self.params):
            warn_once(
                "The closure left no gradients, so LBFGS changed nothing. Call loss.backward() in "
                "it, and check that the optimizer was given the parameters of this very model."
            )
        self.state["func_evals"] += 1
        grads = [np.zeros_like(p._array) if p.grad is None else p.grad._array for p in self.params]
        return loss, np.concatenate(grads, axis=None)

    def search(self, direction: Array, start: Point, t: float, reach: float, budget: int) -> Point:
        """Move to the line search's point. If the closure raises, move back to the start."""
        origin = end = self.position()

        def probe(t: float) -> Point:
            self.move_to(origin + t * direction)
            loss, grad = self.evaluate()
            with np.errstate(all="ignore"):  # a step that is far too long may overflow
                return Point(t, float(loss), float(grad @ direction), grad)

        try:
            found = strong_wolfe(probe, start, t, reach, budget)
            end = origin + found.t * direction if found.t else origin
        finally:
            self.move_to(end)
        return found
