"""Running the user's function with its operations noted down but not carried out.

The function runs on every call, so a branch, a changed number or a swapped layer is always seen.
If it does something that cannot wait, such as reading a value, the recorder carries out what it has
noted and steps aside. The rest of that call is then ordinary eager code.
"""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import inplace, views
from ..core.apply import apply, wrap
from ..core.grad_mode import grad_mode
from ..core.tensor import Tensor
from ..engine.memory import note_writes, owner
from ..engine.modes import this_thread
from ..kernels.arithmetic import power
from ..kernels.registry import Array, Kernel, Result
from .operations import Input, Operation, detach, overwrite
from .traced import Untraceable

MAX_OPERATIONS = 2000  # in one call

_ndarray, _ref = np.ndarray, weakref.ref


def require_within(x: Array, *, low: float, high: float) -> Result:
    """Stands for a check on values, which the step makes before it changes anything."""
    return np.minimum.reduce((x >= low) & (x <= high), None), ()


class Recorder:
    """One call. While it is `mode.tracer`, the core hands it every operation."""

    __slots__ = (
        *("mode", "position", "given", "values", "known"),
        *("results", "written", "why_eager", "added", "rehearsal"),
    )

    def __init__(self, root: Operation, rehearsal: bool = False) -> None:
        self.mode, self.position = this_thread.mode, root
        self.rehearsal = rehearsal  # only to print the step: nothing may be carried out
        self.given: list[Any] = []  # the tensors and numbers from outside,
        self.values: list[Any] = []  # and the same as arrays and numbers
        self.known: dict[int, int | Operation] = {}  # by id: a tensor's place in `given`
        self.results: list[Callable[[], Tensor | None]] = []  # weakly, one for each operation
        self.written: tuple[Tensor, ...] = ()
        self.why_eager: str | None = None
        self.added = 0  # new operations in the tree

    def record(self, function: Callable[..., Tensor], arguments: Any, options: Any) -> Tensor:
        """Call the function. Afterwards, `why_eager` is None if its loss is still waiting."""
        mode = self.mode
        if mode.tracer is not None:
            mode.tracer.refuse("it calls another compiled step")
        if mode.observer is not None:
            self.refuse("anomaly detection is on")
            return function(*arguments, **options)
        mode.tracer = self
        try:
            loss = function(*arguments, **options)
        except BaseException:
            mode.tracer = None
            self.abandon() if self.rehearsal else self.refuse("it failed")
            raise
        mode.tracer = None
        last = self.source_of(loss) if isinstance(loss, Tensor) else None
        if type(last) is not Operation or last.node is None or last.size != 1:
            self.refuse("it does not return one number that it has computed from the weights")
        return loss

    def apply(self, kernel: Kernel, arguments: tuple[Any, ...], options: dict[str, Any]) -> Tensor:
        given, values, known = self.given, self.values, self.known
        key: list[Any] = [kernel, self.mode.grad_enabled]
        for x in arguments:
            if isinstance(x, Tensor):
                array = x._array
                if type(array) is not _ndarray:
                    key.append(array)
                elif id(x) in known:
                    key.append(known[id(x)])
                else:
                    known[id(x)] = len(given)
                    given.append(x)
                    values.append(array)
                    node = x._node if x._base is None else views.current_node(x)
                    key.append((array.shape, array.strides, array.dtype, node is None))
            elif _is_fixed(kernel, x):
                key.append((x, type(x)))
            else:
                given.append(x)
                values.append(x)
                key.append(type(x))
        if options:
            key.append(repr(options) if "key" in options else tuple(options.items()))

        operation = self.position.next.get(tuple(key))
        if operation is None:
            operation = self._add(tuple(key), kernel, arguments, options)
        if operation is None or operation.at_once:
            return self._run_now(kernel, arguments, options)
        self.position = operation
        result = wrap(operation, operation.node)
        self.results.append(_ref(result))
        return result

    def _add(self, key: Any, kernel: Kernel, arguments: Any, options: Any) -> Operation | None:
        """Trace an operation that has not come at this point before."""
        operation = Operation(self.position)
        first = len(operation.inputs)
        new = [Input(i, x) for i, x in enumerate(self.given[first:], first)]
        operation.inputs = operation.inputs + new if new else operation.inputs
        numbers = iter([x for x in new if x.value.is_number])
        sources = []
        for x in arguments:
            if not isinstance(x, Tensor):
                sources.append(x if _is_fixed(kernel, x) else next(numbers))
            else:
                found = self.source_of(x)
                sources.append(operation.inputs[found] if isinstance(found, int) else found)
        try:
            if len(self.results) >= MAX_OPERATIONS:
                raise Untraceable(f"it has more than {MAX_OPERATIONS} operations")
            operation.trace(kernel, sources, options, self.mode.grad_enabled, self.mode.scope)
        except Exception as error:  # if the user is at fault, the eager run will say so properly
            self.refuse(str(error) if isinstance(error, Untraceable) else f"of {error!r}")
            return None
        # Labels, indices and masks are worked out at once, so that checks on them see values.
        waits = any(isinstance(x, Operation) for x in sources)
        operation.at_once = not waits and operation.dtype.kind != "f" and operation.ndim > 0
        self.position.next[key] = operation
        self.added += 1
        return operation

    def source_of(self, x: Tensor) -> Any:
        """The operation that makes x, or its place among the inputs, or None."""
        return self.known.get(id(x)) if type(x._array) is _ndarray else x._array

    def _run_now(self, kernel: Kernel, arguments: Any, options: Any) -> Tensor:
        while len(self.given) > len(self.position.inputs):  # they were not needed after all
            self.known.pop(id(self.given.pop()), None)
            self.values.pop()
        for x in arguments:
            if isinstance(x, Tensor):
                self.reading(x)
        return self._aside(lambda: apply(kernel, *arguments, **options))

    def _aside(self, function: Callable[[], Tensor]) -> Tensor:
        self.mode.tracer = None
        try:
            return function()
        finally:
            self.mode.tracer = self if self.why_eager is None else None

    # After the function has returned

    def accepts(self, leaves: list[Any]) -> bool:
        """Whether a program may stand in for eager mode, given the tensors that need gradients."""
        for leaf in leaves:
            if leaf._node.hooks or leaf._node.kernel is not None:
                self.refuse("a tensor from outside has a hook, or a graph of its own")
        if self.written:
            memories = [id(owner(x)) for x in self.values if type(x) is _ndarray]
            if any(memories.count(id(owner(x._array))) > 1 for x in self.written):
                self.refuse("it edits a tensor in place that shares memory with another")
        return self.why_eager is None

    def still_wanted(self, loss: Tensor | None) -> list[Tensor]:
        """The waiting tensors, other than the loss, that something still holds."""
        return [x for ref in self.results if (x := ref()) is not None and x is not loss]

    def deliver(self, waiting: list[Tensor], arrays: list[Array]) -> None:
        for x, array in zip(waiting, arrays):  # noqa: B905
            x._array, x._node = array, None
        if self.written:
            note_writes(*[x._array for x in self.written])

    def abandon(self) -> None:
        """No step will run. Give values to whatever was kept, but write into nothing."""
        if self.why_eager is None and self.still_wanted(None):
            self.given = [x.detach().clone() if isinstance(x, Tensor) else x for x in self.given]
            self._carry_out_all(checks=False)
        self.why_eager = "it was abandoned"

    # What else the core asks

    def detach(self, x: Tensor) -> Tensor:
        return self.apply(detach, (x,), {})

    def reading(self, x: Tensor) -> None:
        if type(x._array) is not _ndarray or _shares_memory(x, self.written):
            self.refuse("it needs a tensor's values, as item(), `if` or a hook on it does")

    def assume_within(self, x: Tensor, low: float, high: float) -> bool:
        """A check can wait if failing it is an error. A label out of range may just be ignored."""
        source = x._array
        is_position = source.options.get("function") in (np.argmax, np.argmin)
        if (source.dtype.kind == "f" or is_position) and source.size:
            self.apply(require_within, (x,), {"low": low, "high": high})
            return True
        self.refuse("it checks labels or indices that it has computed from weights")
        return bool(((x >= low) & (x <= high)).all())

    def at_once(self, edit: Callable[..., Tensor], target: Tensor, *arguments: Any) -> Tensor:
        """Make an edit now. That is in order only if no noted operation has to do with it."""
        parts = [x for part in arguments for x in (part if isinstance(part, tuple) else (part,))]
        tensors = [x for x in (target, *parts) if isinstance(x, Tensor)]
        if any(
            type(x._array) is not _ndarray or _shares_memory(x, self.written) for x in tensors
        ) or _shares_memory(target, self.given):
            self.refuse("it edits a tensor in place that it has computed or used")
        return self._aside(lambda: edit(target, *arguments))

    def update(self, target: Tensor, operation: Callable[..., Tensor], operands: Any) -> Tensor:
        """`x += y` is noted as `x = x + y`, where nobody could tell the difference."""
        source = self.source_of(target)
        records = self.mode.grad_enabled
        outside = type(target._array) is _ndarray
        if outside:
            waiting = source is not None or any(_waits(x) for x in operands)
            simple = waiting and target._node is None and target._base is None
        else:
            simple = isinstance(source.memory, Operation) and (records or target._node is None)
            simple = simple and not self._has_alias(target, source.memory)
        if simple and target.is_floating_point():
            result = operation(target, *operands)
            fits = (result.shape, result.dtype) == (target.shape, target.dtype)
            if fits and self.why_eager is None and type(result._array) is not _ndarray:
                if outside:
                    self.overwrite(target, result)
                else:
                    self._rebind(target, result)
                return target
        return self.at_once(inplace.update, target, operation, *operands)

    def _rebind(self, target: Tensor, result: Tensor) -> None:
        mine, theirs = _ref(target), _ref(result)
        self.results = [_gone if r is mine else mine if r is theirs else r for r in self.results]
        target._array, target._node = result._array, result._node

    def _has_alias(self, target: Tensor, memory: object) -> bool:
        alive = (ref() for ref in self.results)
        return any(x is not None and x is not target and x._array.memory is memory for x in alive)

    def overwrite(self, target: Tensor, values: Tensor) -> None:
        """Note a write into a tensor from outside. From now on it means the new values."""
        if type(values._array) is not _ndarray and target._array.flags.writeable:
            stand_in = self.apply(overwrite, (target, values), {})
            if self.why_eager is None:
                self.known[id(target)] = stand_in._array
                self.written += (target,)
                if self._has_alias(stand_in, stand_in._array.memory):
                    self.refuse("it edits a tensor in place that it has a view of")
                return
        self.at_once(inplace.assign, target, inplace.EVERYTHING, (), values)

    def refuse(self, why: str) -> None:
        """Carry out what was noted, give each waiting tensor its values, and step aside."""
        if self.why_eager is not None:
            return
        if self.rehearsal:
            raise RuntimeError(f"This step cannot be printed, because {why}. Take that part out.")
        self.why_eager, self.mode.tracer = why, None
        self._carry_out_all(checks=True)

    def _carry_out_all(self, checks: bool) -> None:
        done: dict[Any, Any] = dict(zip(self.position.inputs, self.given, strict=False))
        for source, x in done.items():
            if any(x is target for target in self.written):
                done[source] = x.clone()  # backward may need the old values
        for operation, ref in zip(self.position.path(), self.results, strict=True):
            arguments = [
                done[x] if isinstance(x, Input | Operation) else x for x in operation.arguments
            ]
            with grad_mode(operation.records):
                result = self._carry_out(operation, arguments)
            if operation.kernel is require_within and checks and not result:
                low, high = operation.options.values()
                raise ValueError(f"The loss needs values from {low} to {high}, not others or NaN.")
            waiting = ref()
            if waiting is not None:
                waiting._array, waiting._node, waiting._base = (
                    result._array,
                    result._node,
                    result._base,
                )
                vars(waiting).update(vars(result))
            done[operation] = result if waiting is None else waiting

    def _carry_out(self, operation: Operation, arguments: list[Any]) -> Tensor:
        x: Tensor = arguments[0]
        if operation.kernel is detach:
            return x.detach()
        if operation.kernel is overwrite:
            self.given[operation.target.position].copy_(arguments[1])
            return arguments[1]  # type: ignore[no-any-return]
        result = apply(operation.kernel, *arguments, **operation.options)
        return views.link(result, x) if isinstance(x, Tensor) else result


def _is_fixed(kernel: Kernel, x: Any) -> bool:
    """Numbers are passed on each call, but for usual exponents: x * x is far quicker than pow."""
    return x is None or (kernel is power and x in (-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4))


def _waits(x: Any) -> bool:
    return isinstance(x, Tensor) and (type(x._array) is not _ndarray or x.requires_grad)


def _shares_memory(x: Tensor, others: Any) -> bool:
    memory = owner(x._array)
    return any(isinstance(other, Tensor) and owner(other._array) is memory for other in others)


def _gone() -> None:
    """In place of a weak reference to a tensor that has moved on."""
