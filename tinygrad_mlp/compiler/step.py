"""The step that users call."""

import copy
import importlib
import inspect
import math
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from ..core.apply import require_tensor, wrap
from ..core.random import default_generator
from ..core.tensor import Tensor
from ..nn.utils import clip_grad_norm_
from ..optim.optimizer import Optimizer
from ..optim.packs import Pack, make_packs
from .graph import Graph
from .operations import Operation
from .plan import Plan, Program, has_formula
from .recorder import Recorder
from .traced import Untraceable

MAX_PROGRAMS = 32  # past either limit, a step forgets everything and starts again
MAX_REMEMBERED_OPERATIONS = 20_000
CALLS_UNTIL_NATIVE = 32  # for all programs but the first: a short last batch is not worth it

Backend = Literal["auto", "numba", "numpy"]


class SlowStepWarning(UserWarning):
    """A compiled step gives the right result, but not at full speed."""


def compile_step(
    loss_fn: Callable[..., Tensor],
    optimizer: Optimizer,
    clip_norm: float | None = None,
    *,
    backend: Backend = "auto",
) -> "CompiledStep":
    """Make `step`, such that `loss = step(x, y)` does what these lines do, but faster:

    optimizer.zero_grad()
    loss = loss_fn(x, y)
    loss.backward()
    nn.utils.clip_grad_norm_(the optimizer's parameters, clip_norm)  # if given
    optimizer.step()
    """
    if not callable(loss_fn) or not isinstance(optimizer, Optimizer):
        raise TypeError(
            "compile_step needs a function that returns the loss, then an optimizer, as in "
            "compile_step(lambda x, y: F.cross_entropy(model(x), y), optimizer)."
        )
    if clip_norm is not None and not clip_norm >= 0:
        raise ValueError(f"clip_norm must be at least 0, or None, but got {clip_norm}.")
    if backend not in ("auto", "numba", "numpy"):
        raise ValueError(f"backend must be 'auto', 'numba' or 'numpy', not {backend!r}.")
    if backend != "numpy" and not _has_numba():
        advice = 'For native speed, install the extra: pip install ".[fast]" in the project folder.'
        if backend == "numba":
            raise ImportError(f"Numba is not installed. {advice}")
        _say_once(f"Numba is not installed, so compiled steps run as NumPy. {advice}")
        backend = "numpy"
    return CompiledStep(loss_fn, optimizer, clip_norm, backend != "numpy")


def _has_numba() -> bool:
    try:
        return all(importlib.import_module(name) for name in ("numba", "platformdirs"))
    except ImportError:
        return False


@cache
def _say_once(message: str) -> None:
    warnings.warn(message, SlowStepWarning, stacklevel=3)


class CompiledStep:
    """Call it to take a step. `ran_as` is how the latest went: "numba", "numpy" or "eager"."""

    def __init__(
        self, loss_fn: Callable[..., Tensor], optimizer: Any, clip_norm: float | None, native: bool
    ) -> None:
        self.loss_fn, self.optimizer, self.clip_norm = loss_fn, optimizer, clip_norm
        self.ran_as: str | None = None
        self._native, self._is_first = native, True
        self._last_call: tuple[Any, Any] | None = None
        self._warned: set[str] = set()
        self._forget()

    def _forget(self) -> None:
        self._root, self._operations = Operation(), 0
        self._plans: dict[Any, Plan] = {}
        self._programs: dict[Any, Program] = {}

    def __call__(self, *arguments: Any, **options: Any) -> Tensor:
        if self._operations > MAX_REMEMBERED_OPERATIONS or len(self._programs) >= MAX_PROGRAMS:
            self._forget()
        self._last_call = arguments, options
        self.optimizer.zero_grad()
        recorder = Recorder(self._root)
        try:
            loss = recorder.record(self.loss_fn, arguments, options)
        finally:
            self._operations += recorder.added
        if recorder.why_eager is None:
            result = self._run(recorder, loss)
            if result is not None:
                return result
        if recorder.why_eager is None:  # a check on values failed, and eager mode can say which
            recorder.abandon()
            return self._finish_eagerly(self.loss_fn(*arguments, **options))
        loss = self._finish_eagerly(loss)
        if recorder.why_eager not in self._warned:
            self._warned.add(recorder.why_eager)
            message = f"This step runs eagerly, at the usual speed, because {recorder.why_eager}."
            warnings.warn(message, SlowStepWarning, stacklevel=2)
        return loss

    def _finish_eagerly(self, loss: Tensor) -> Tensor:
        require_tensor(loss, "compile_step, as the result of loss_fn,")
        loss.backward()
        self._clip_and_step()
        self.ran_as = "eager"
        return loss.detach()

    def _clip_and_step(self) -> None:
        if self.clip_norm is not None:
            params = [p for group in self.optimizer.param_groups for p in group["params"]]
            clip_grad_norm_(params, self.clip_norm)
        self.optimizer.step()

    def _run(self, recorder: Recorder, loss: Tensor) -> Tensor | None:
        optimizer, end, last = self.optimizer, recorder.position, recorder.source_of(loss)
        plan = self._plans.get((end, last))
        if plan is None or not plan.fits(recorder.given, optimizer):
            packer = optimizer.packs if has_formula(optimizer) else None
            plan = self._plans[end, last] = Plan(end, last, recorder.given, optimizer, packer)
        if not recorder.accepts(plan.leaves):
            return None

        # Tensors that loss_fn has put somewhere, such as in a list, need their values too.
        kept = recorder.still_wanted(loss)
        settings, numbers, fixed = plan.settings(optimizer)
        clips = self.clip_norm is not None and bool(plan.packs)
        key = (end, last, plan.layout, fixed, clips, *[x._array for x in kept])
        program = self._programs.get(key)
        if program is None:
            try:
                graph = self._graph(recorder, loss, kept, plan, settings)
            except Untraceable as error:
                recorder.refuse(str(error))
                return None
            wait = 0 if self._is_first else CALLS_UNTIL_NATIVE
            program = self._programs[key] = Program(graph, wait if self._native else math.inf)
            self._is_first = False

        if clips:
            numbers.append(float(self.clip_norm or 0))
        results = program.run(recorder.values + plan.state + numbers)
        if results is None:
            return None
        self.ran_as = program.backend
        recorder.deliver(kept, results[1:])
        plan.finish(program, results[1 + len(kept) :], optimizer)
        if not plan.packs:
            self._clip_and_step()
        if loss._array is not last:
            return wrap(results[0])
        loss._array, loss._node = results[0], None
        return loss

    def _graph(
        self, recorder: Recorder, loss: Tensor, kept: list[Tensor], plan: Plan, settings: Any
    ) -> Graph:
        formula = self.optimizer.update if plan.packs else None
        last, clips = recorder.source_of(loss), self.clip_norm is not None
        others = [x._array for x in kept]
        return Graph(recorder.position, last, others, plan.updates, settings, formula, clips)

    def source(self, *arguments: Any, **options: Any) -> str:
        """The next step as a stand-alone NumPy program, data included. No step is taken.

        The arguments are those for loss_fn; by default, those of the latest call.
        """
        from .names import Names
        from .textbook import write

        if not arguments and not options:
            arguments, options = self._last_call or ((), {})
        try:
            call = inspect.signature(self.loss_fn).bind(*arguments, **options).arguments
        except TypeError:
            raise TypeError("Take a step first, or give source() a batch: source(x, y).") from None
        if not has_formula(self.optimizer):
            raise RuntimeError("Only the built-in optimizers can be printed. Use SGD or Adam.")

        stream = copy.deepcopy(vars(default_generator))  # the step itself must get the same masks
        recorder = Recorder(Operation(), rehearsal=True)
        try:
            loss = recorder.record(self.loss_fn, arguments, options)
            last = recorder.source_of(loss)
            plan = Plan(recorder.position, last, recorder.given, self.optimizer, self._copied_packs)
            recorder.accepts(plan.leaves)
            settings, numbers, _ = plan.settings(self.optimizer)
            graph = self._graph(recorder, loss, [], plan, settings)
            numbers += [] if self.clip_norm is None or not plan.packs else [float(self.clip_norm)]
            names = Names(graph, recorder.given, self.loss_fn, call)
            return write(graph, names, recorder.values + plan.state + numbers)
        finally:
            vars(default_generator).clear()
            vars(default_generator).update(stream)
            recorder.abandon()

    def _copied_packs(self, index: int, params: list[Tensor]) -> list[Pack]:
        optimizer = self.optimizer
        state = defaultdict(dict, {p: copy.deepcopy(optimizer.state.get(p, {})) for p in params})
        slots = optimizer.slots(optimizer.param_groups[index])
        return make_packs(params, state, slots, optimizer.counts_steps)
