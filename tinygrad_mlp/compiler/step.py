"""The step that users call."""

import copy
import importlib
import inspect
import math
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from ..core.operands import require_tensor
from ..core.random import default_generator
from ..core.tensor import Tensor, wrap
from ..engine.memory import note_writes
from ..engine.node import Node, ancestors
from ..kernels.registry import SHAPE_ONLY, Array, Result
from ..nn.utils import clip_grad_norm_
from ..optim.lbfgs import LBFGS
from ..optim.optimizer import Optimizer
from ..optim.packs import Pack, make_packs
from .backends.runner import Runner
from .capture.assembly import Assembly
from .capture.call import Tree
from .capture.operations import Operation, Slot
from .capture.recorder import Recorder
from .capture.traced import Traced
from .plan import Plan, has_formula, owners_of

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

    LBFGS gets all but the last line as its closure.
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
    if backend != "numpy" and not has_numba():
        advice = 'For native speed, install the extra: pip install ".[fast]" in the project folder.'
        if backend == "numba":
            raise ImportError(f"Numba is not installed. {advice}")
        _say_once(f"Numba is not installed, so compiled steps run as NumPy. {advice}")
        backend = "numpy"
    if backend != "numpy" and importlib.import_module("numba").config.DISABLE_JIT:
        _say_once("NUMBA_DISABLE_JIT is set, so compiled steps run as NumPy.")
        backend = "numpy"
    return CompiledStep(loss_fn, optimizer, clip_norm, backend != "numpy")


def has_numba() -> bool:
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
        self._needs_closure = isinstance(optimizer, LBFGS)
        self._native, self._is_first = native, True
        self._lock = threading.RLock()  # a program has one workspace
        self._last_call: tuple[Any, Any] | None = None
        self._warned: set[str] = set()
        self._forget()

    def _forget(self) -> None:
        self._tree = Tree()
        self._paths: dict[Any, _Path] = {}
        self._programs: dict[Any, Runner] = {}

    def __call__(self, *arguments: Any, **options: Any) -> Tensor:
        with self._lock:
            self._last_call = arguments, options
            if self._needs_closure:
                return self.optimizer.step(lambda: self._take(arguments, options))  # type: ignore[no-any-return]
            return self._take(arguments, options)

    def _take(self, arguments: Any, options: Any) -> Tensor:
        if self._tree.size > MAX_REMEMBERED_OPERATIONS or len(self._programs) >= MAX_PROGRAMS:
            self._forget()
        self.optimizer.zero_grad()
        recorder = Recorder(self._tree)
        loss = recorder.record(self.loss_fn, arguments, options)
        if recorder.why_eager is None:
            try:
                if (result := self._run(recorder, loss)) is not None:
                    return result
            except BaseException:
                recorder.abandon()
                raise
        if recorder.why_eager is None:  # a check on values failed, and eager mode can say which
            recorder.abandon()
            return self._finish_eagerly(self.loss_fn(*arguments, **options))
        loss = self._finish_eagerly(loss)
        if recorder.why_eager not in self._warned:
            self._warned.add(recorder.why_eager)
            message = f"This step runs eagerly, at the usual speed, because {recorder.why_eager}."
            warnings.warn(message, SlowStepWarning, stacklevel=3)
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
        if not self._needs_closure:
            self.optimizer.step()

    def _run(self, recorder: Recorder, loss: Any) -> Tensor | None:
        optimizer, where = self.optimizer, (recorder.position, loss._array)
        path = self._paths.get(where) or self._paths.setdefault(where, _Path(*where))
        owners = owners_of(recorder.nodes, path.leaves)
        if path.plan is None or not path.plan.fits(owners, optimizer):
            path.plan = Plan(owners, optimizer, optimizer.packs if has_formula(optimizer) else None)
        plan, kept = path.plan, recorder.waiting(loss)
        written = recorder.written.values()
        if kept:  # loss_fn has put them somewhere, such as in a list, so they need values too
            if not all(_may_keep(x._array) for x in kept):
                recorder.refuse(_KEEPS_A_VIEW)
                return None
            kept = [x for x in kept if not recorder.is_written(x)]

        settings, numbers, fixed = plan.settings(optimizer)
        if clips := self.clip_norm is not None and bool(plan.packs):
            numbers.append(float(self.clip_norm or 0))
        key: tuple[Any, ...] = path, plan.layout, fixed, clips
        targets = []
        for x in kept:
            key += (x._array,)
        for _, array, slot in written:
            key += ((slot, array.strides),)
            targets.append(array)
        runner = self._programs.get(key)
        if runner is None:
            try:
                program = self._assemble(recorder, path, kept, plan, settings).program()
            except Exception as error:  # eager mode will do it, or say properly what is wrong
                recorder.refuse(f"of {error!r}")
                return None
            wait = 0 if self._is_first else CALLS_UNTIL_NATIVE
            runner = self._programs[key] = Runner(program, wait if self._native else math.inf)
            self._is_first = False

        results = runner([*recorder.values, *targets, *plan.state, *numbers])
        if results is None:
            return None
        self.ran_as = runner.backend
        is_written = written and recorder.is_written(loss)
        if kept:  # a view shares the memory of what it is a view of, as in eager mode
            arrays = dict(zip([x._array for x in (loss, *kept)], results, strict=False))
            arrays.update({slot: array for _, array, slot in written})
            for place, x in enumerate(kept, 1):
                if x._array.memory in arrays:
                    results[place] = x._array.view(arrays[x._array.memory])
        if written:
            recorder.restore_written()
            note_writes(*targets)
        for x, array in zip(kept, results[1:]):  # noqa: B905
            x._array, x._node, x._base = array, path.node_after(x._array, array), None
        reused = runner if runner.backend == "numba" else None
        plan.finish(owners, results[1 + len(kept) :], reused, optimizer)
        if not plan.packs:
            self._clip_and_step()
        if is_written:
            return wrap(results[0])
        loss._array, loss._node, loss._base = results[0], None, None
        return loss  # type: ignore[no-any-return]

    def _assemble(
        self, recorder: Recorder, path: "_Path", kept: list[Any], plan: Plan, settings: Any
    ) -> Assembly:
        end, written = recorder.position, [slot for _, _, slot in recorder.written.values()]
        leaves = [end.inputs[path.leaves[i]] for i in plan.wanted]
        assembly = Assembly(recorder.tree.tape, end.inputs)
        assembly.add_forward(end, [path.loss, *[x._array for x in kept]], written)
        assembly.add_backward(path.loss, leaves)
        if plan.packs:
            parameters = {place: leaves[place].traced.value for place in plan.trained}
            clips = self.clip_norm is not None
            assembly.add_update(parameters, plan.updates, settings, self.optimizer.update, clips)
        return assembly

    def source(self, *arguments: Any, **options: Any) -> str:
        """The next step as a stand-alone NumPy program, data included. No step is taken.

        The arguments are those for loss_fn; by default, those of the latest call.
        """
        from .printing.listing import write
        from .printing.names import Names

        if not arguments and not options:
            arguments, options = self._last_call or ((), {})
        try:
            call = inspect.signature(self.loss_fn).bind(*arguments, **options).arguments
        except TypeError:
            raise TypeError("Take a step first, or give source() a batch: source(x, y).") from None

        stream = default_generator.get_state()  # the step itself must get the same masks
        recorder = Recorder(Tree(), rehearsal=True)
        try:
            loss: Any = recorder.record(self.loss_fn, arguments, options)
            path = _Path(recorder.position, loss._array)
            packer = self._copied_packs if has_formula(self.optimizer) else None
            plan = Plan(owners_of(recorder.nodes, path.leaves), self.optimizer, packer)
            settings, numbers, _ = plan.settings(self.optimizer)
            assembly = self._assemble(recorder, path, [], plan, settings)
            numbers += [] if self.clip_norm is None or not plan.packs else [float(self.clip_norm)]
            targets = [array for _, array, _ in recorder.written.values()]
            values = [*recorder.values, *targets, *plan.state, *numbers]
            recorder.restore_written()
            program = assembly.program()
            names = Names(program, assembly.roles, recorder, targets, self.loss_fn, call)
            return write(program, names, values)
        finally:
            default_generator.set_state(stream)
            recorder.abandon()

    def _copied_packs(self, index: int, params: list[Tensor]) -> list[Pack]:
        optimizer = self.optimizer
        state = defaultdict(dict, {p: copy.deepcopy(optimizer.state.get(p, {})) for p in params})
        slots = optimizer.slots(optimizer.param_groups[index])
        return make_packs(params, state, slots, optimizer.counts_steps)


_KEEPS_A_VIEW = "it keeps a new leaf, or a view of a weight. Keep its `.detach().clone()`"


class _Path:
    """One recorded sequence, with its loss."""

    def __init__(self, end: Operation, loss: Any) -> None:
        self.loss = loss
        self.plan: Plan | None = None
        self._used_up = set(ancestors([loss.node]))
        first = {x.node: i for i, x in reversed(list(enumerate(end.inputs)))}
        self.leaves = sorted(i for node, i in first.items() if node in self._used_up)
        self._is_whole = cache(self._outlives_backward)

    def _outlives_backward(self, node: Node) -> bool:
        return node not in self._used_up or all(
            x.kernel is None or x.kernel in SHAPE_ONLY for x in ancestors([node])
        )

    def node_after(self, slot: Slot, array: Array) -> Node | None:
        """A kept tensor has no graph. Where it would have one in eager mode, backward refuses."""
        return Node(array, compiled_step) if slot.node and self._is_whole(slot.node) else None


def _may_keep(slot: Slot) -> bool:
    """Not if, in eager mode, the tensor would go on sharing memory, or get a `.grad`."""
    is_leaf = slot.node is not None and slot.node.kernel is None
    return not (is_leaf or slot.memory.position is not None or type(slot.traced) is not Traced)


def compiled_step() -> Result:
    """y = what a compiled step computed, and kept no graph of"""
    raise NotImplementedError
