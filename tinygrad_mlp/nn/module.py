"""Module: a function with weights. Its parts are simply those attributes that are parameters,
buffers or other modules, in the order that they were assigned."""

import inspect
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ..core import dtypes
from ..core.creation import zeros
from ..core.errors import ShapeError, warn_once
from ..core.grad_mode import no_grad
from ..core.gradients import clear
from ..core.hooks import RemovableHandle
from ..core.tensor import Tensor
from ..engine.modes import this_thread
from .hooks import Hooks
from .parameter import Parameter, UninitializedParameter

_PLAIN = frozenset((list, tuple, set, dict, OrderedDict, defaultdict))


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if self.missing_keys or self.unexpected_keys:
            return "_IncompatibleKeys(missing_keys={}, unexpected_keys={})".format(*self)
        return "<All keys matched successfully>"


class _Attributes(MutableMapping[str, Any]):
    """A live view of a module's attributes of one type."""

    def __init__(self, module: "Module", kind: type) -> None:
        self._module, self._kind = module, kind

    def __iter__(self) -> Iterator[str]:
        return iter([k for k, v in vars(self._module).items() if isinstance(v, self._kind)])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Any:
        value = vars(self._module)[name]
        if not isinstance(value, self._kind):
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self._module, str(name), value)

    def __delitem__(self, name: str) -> None:
        delattr(self._module, name)


class Module:
    """Subclass it, assign the layers in `__init__`, and write `forward`."""

    training = True
    _buffer_is_saved: Mapping[str, bool] = {}
    _hooks: Hooks | None = None
    _acts_on_mode = False  # whether train() and eval() change what it does
    _warned_of_lost_layers = False

    def _no_forward(self, *arguments: Any, **options: Any) -> Any:
        """Compute the output. Each subclass writes this, and calling the module runs it."""
        raise NotImplementedError(
            f"{type(self).__name__} has no forward() method. Check its spelling and indentation."
        )

    forward: Callable[..., Any] = _no_forward

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        if (
            arguments
            and isinstance(arguments[0], Tensor)
            and cls.__module__.startswith(__package__)
        ):
            _refuse_data(cls, arguments)
        return super().__new__(cls)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        leave = None
        if self._hooks is not None:
            arguments, leave = self._hooks.enter(self, arguments)
        mode = this_thread.mode
        outer = mode.scope
        mode.scope = (weakref.ref(self), outer)
        try:
            if options or len(arguments) != 1:
                output = self.forward(*arguments, **options)
            else:  # the usual case, which Python calls much faster when it is spelled out
                output = self.forward(arguments[0])
        except ShapeError as error:
            self._locate(error)
            raise
        finally:
            mode.scope = outer
        return output if leave is None else leave(output)

    def _locate(self, error: ShapeError) -> None:
        """Add this module's name for the failed layer to the error."""
        if error.outermost is None:
            error.layer, error.outermost = f"{type(self).__name__}({self.extra_repr()})", self
        for name, module in self.named_modules():
            if name and module is error.outermost:
                error.path.insert(0, name)
                error.outermost = self
                return

    def register_forward_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call hook(module, inputs, output) after forward. What it returns replaces the output."""
        return RemovableHandle(self._own_hooks().after, hook)

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call hook(module, inputs) before forward. What it returns replaces the inputs."""
        return RemovableHandle(self._own_hooks().before, hook)

    def register_full_backward_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call hook(module, grad_input, grad_output) in backward. It may return a grad_input."""
        return RemovableHandle(self._own_hooks().backward, hook)

    def _own_hooks(self) -> Hooks:
        self._hooks = self._hooks or Hooks()
        return self._hooks

    # Parts

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        for kind in (Parameter, Module):
            if isinstance(old, kind) and not isinstance(value, Parameter | Module | None):
                raise TypeError(
                    f"Cannot replace {kind.__name__} {name!r} with {type(value).__name__}. To "
                    "change a weight's values, use `.copy_(...)` inside `with torch.no_grad():`."
                )
        if isinstance(value, Parameter | Module) and not isinstance(old, Parameter | Module):
            vars(self).pop(name, None)  # a placeholder does not fix the order
        elif name in self._buffer_is_saved and not isinstance(value, Tensor | None):
            raise TypeError(f"The buffer {name!r} must be a Tensor, not {type(value).__name__}.")
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        if name in self._buffer_is_saved:
            self._buffer_is_saved = {k: v for k, v in self._buffer_is_saved.items() if k != name}

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _register(self, name: str, value: Any, kind: type) -> None:
        if not isinstance(value, kind | None):
            raise TypeError(f"{name!r} must be a {kind.__name__}, not {value!r:.60}.")
        if not name or "." in name or hasattr(type(self), name):
            raise KeyError(f"The name {name!r} is empty, has a dot in it, or is taken by a method.")
        setattr(self, name, value)

    def add_module(self, name: str, module: "Module | None") -> None:
        """Make the module a part of this one, under a name."""
        self._register(name, module, Module)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Make the parameter a part of this module, under a name."""
        self._register(name, param, Parameter)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor that is saved with the weights but not trained."""
        self._register(name, tensor.data if isinstance(tensor, Parameter) else tensor, Tensor)
        self._buffer_is_saved = {**self._buffer_is_saved, name: persistent}

    @property
    def _modules(self) -> MutableMapping[str, Any]:
        return _Attributes(self, Module)

    @property
    def _parameters(self) -> MutableMapping[str, Any]:
        return _Attributes(self, Parameter)

    @property
    def _buffers(self) -> dict[str, Tensor]:
        found = {name: vars(self).get(name) for name in self._buffer_is_saved}
        return {name: x for name, x in found.items() if not isinstance(x, Parameter | None)}

    def get_submodule(self, target: str) -> "Module":
        """The module at a dotted path, such as "encoder.0"."""
        module = self
        for name in target.split(".") if target else ():
            module = module._part_named(name, module._modules)
        return module

    def get_parameter(self, target: str) -> Any:
        """The parameter at a dotted path, such as "encoder.0.weight"."""
        path, _, name = target.rpartition(".")
        module = self.get_submodule(path)
        return module._part_named(name, module._parameters)

    def get_buffer(self, target: str) -> Any:
        """The buffer at a dotted path, such as "norm.running_mean"."""
        path, _, name = target.rpartition(".")
        module = self.get_submodule(path)
        return module._part_named(name, module._buffers)

    def _part_named(self, name: str, parts: Mapping[str, Any]) -> Any:
        if name not in parts:
            raise AttributeError(f"{type(self).__name__} has no {name!r} among {list(parts)}.")
        return parts[name]

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        """Each module directly inside this one, with its name."""
        return _once_each([(k, v) for k, v in vars(self).items() if isinstance(v, Module)])

    def named_modules(self, *, prefix: str = "") -> Iterator[tuple[str, "Module"]]:
        """This module and all inside it, parents first."""
        stack, seen = [(prefix, self)], set()
        while stack:
            path, module = stack.pop()
            if id(module) not in seen:
                seen.add(id(module))
                yield path, module
                parts = reversed(vars(module).items())
                stack += [(_join(path, k), v) for k, v in parts if isinstance(v, Module)]

    def named_parameters(
        self, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter, with its dotted name."""
        modules = list(self.named_modules(prefix=prefix)) if recurse else [(prefix, self)]
        found, collections = [], []
        for path, module in modules:
            for name, value in vars(module).items():
                if isinstance(value, Parameter):
                    found.append((_join(path, name), value))
                elif type(value) in _PLAIN and value and name != "_buffer_is_saved":
                    collections.append((module, _join(path, name), value))
        if collections and recurse:
            _warn_of_lost_layers(collections, {id(part) for _, part in [*modules, *found]})
        return _once_each(found)

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Tensor]]:
        """Each buffer, with its dotted name."""
        modules = self.named_modules(prefix=prefix) if recurse else [(prefix, self)]
        return _once_each([(_join(p, k), v) for p, m in modules for k, v in m._buffers.items()])

    def children(self) -> Iterator["Module"]:
        """The modules directly inside this one."""
        return (module for _, module in self.named_children())

    def modules(self) -> Iterator["Module"]:
        """This module and all inside it."""
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The weights to train, each once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The tensors that are saved with the weights but not trained."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    # Changing all parts at once

    def apply(self, fn: Callable[["Module"], object]) -> Self:
        """Call fn on every module inside, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Switch to training, or with False to evaluation. It fits nothing."""
        if not isinstance(mode, bool):
            raise ValueError(
                "train() only switches mode, and takes True or False. It fits nothing."
            )
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Switch to evaluation: no dropout, and batch norm by its running statistics."""
        return self.train(False)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients of all parameters."""
        clear(self.parameters(), set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze all parameters with False, or thaw them with True."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def to(self, *targets: Any, **options: Any) -> Self:
        """Convert the floating-point parameters and buffers, in place."""
        if "meta" in map(str, (*targets, options.get("device"))):  # functional_call needs no values
            return self
        if not zeros(0).to(*targets, **options).is_floating_point():
            raise TypeError("A module can only be converted to a floating-point dtype.")
        for tensor in [*self.parameters(), *self.buffers()]:
            if tensor.is_floating_point():
                tensor.data = Tensor.detach(tensor).to(*targets, **options)
        return self

    def half(self) -> Self:
        """Convert to float16, in place."""
        return self.to(dtypes.float16)

    def float(self) -> Self:
        """Convert to float32, in place."""
        return self.to(dtypes.float32)

    def double(self) -> Self:
        """Convert to float64, in place."""
        return self.to(dtypes.float64)

    def cpu(self) -> Self:
        """This module, which is on the CPU already."""
        return self

    def cuda(self, device: Any = None) -> Self:
        """Refused: there is no GPU."""
        return self.to("cuda")

    # Saving

    def state_dict(self, *, prefix: str = "", keep_vars: bool = False) -> OrderedDict[str, Tensor]:
        """Parameters and buffers by name. They share memory with the model: clone to keep them."""
        state = OrderedDict()
        saved = {name: x for name, x in self._buffers.items() if self._buffer_is_saved[name]}
        for name, tensor in {**self._parameters, **saved}.items():
            state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._modules.items():
            state.update(child.state_dict(prefix=f"{prefix}{name}.", keep_vars=keep_vars))
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy values in. If anything does not fit, nothing is changed."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(
                f"load_state_dict needs a dict, but got {type(state_dict).__name__}. For a file, "
                "use load_state_dict(torch.load(path))."
            )
        own = Module.state_dict(self, keep_vars=True)
        shared = {name: state_dict[name] for name in own if name in state_dict}
        report = IncompatibleKeys(
            [name for name in own if name not in shared], [k for k in state_dict if k not in own]
        )
        problems = []
        if strict and report.missing_keys:
            problems.append(f"Missing key(s): {report.missing_keys}.")
        if strict and report.unexpected_keys:
            problems.append(f"Unexpected key(s): {report.unexpected_keys}.")
        for name, value in shared.items():
            if not isinstance(value, Tensor):
                problems.append(f"{name} is {type(value).__name__}, not a Tensor.")
            elif not _fits(value, own[name]):
                problems.append(
                    f"size mismatch for {name}: {tuple(value.shape)} was saved, but the model has "
                    f"{own[name]._array.shape}."
                )
        if problems:
            advice = "Build the model as it was when saved."
            raise RuntimeError(" ".join([f"Cannot load {type(self).__name__}.", *problems, advice]))
        with no_grad():
            for name, value in shared.items():
                if isinstance(tensor := own[name], UninitializedParameter):
                    tensor.materialize(value.shape)
                tensor.copy_(value)
        return report

    def extra_repr(self) -> str:
        """What stands in the brackets when the module is printed."""
        return ""

    def _described_children(self) -> list[str]:
        return [f"({name}): {module!r}" for name, module in self._modules.items()]

    def __repr__(self) -> str:
        extra, children = self.extra_repr(), self._described_children()
        if not children and "\n" not in extra:
            return f"{type(self).__name__}({extra})"
        body = "\n".join([*extra.splitlines(), *children]).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"


def _refuse_data(layer: type, arguments: tuple[Any, ...]) -> None:
    """nn.ReLU(x) makes a layer with x as an option, where nn.ReLU()(x) was meant."""
    options = list(inspect.signature(layer.__init__).parameters)  # type: ignore[misc]
    first, is_pair = arguments[0], len(arguments) > 1 and isinstance(arguments[1], Tensor)
    takes_number = not first.ndim and options[1] not in ("inplace", "args")
    if is_pair or not (options[1] == "weight" or takes_number):
        name, given = ("criterion", "output, target") if is_pair else ("layer", "x")
        raise TypeError(
            f"nn.{layer.__name__} makes a layer from its options, and was given data. Make it "
            f"first, then call it: `{name} = nn.{layer.__name__}()`, then `{name}({given})`."
        )


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _fits(value: Tensor, tensor: Tensor) -> bool:
    shape = tensor._array.shape
    if isinstance(tensor, UninitializedParameter) and value.ndim == len(shape):
        shape = tuple([known or given for known, given in zip(shape, value.shape, strict=True)])
    return bool(value.shape == shape)


def _once_each(named: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    first: dict[int, tuple[str, Any]] = {}
    for pair in named:
        first.setdefault(id(pair[1]), pair)
    return iter(first.values())


def _modules_and_parameters(item: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(item, Module):
        for module in item.modules():
            yield from (module, *module._parameters.values())
    elif isinstance(item, Parameter):
        yield item
    elif type(item) in _PLAIN and depth < 2:
        # The first few tell: a long list of past losses should not be searched at every step.
        for inner in islice(item.values() if isinstance(item, dict) else item, 16):
            if not isinstance(inner, float | int | str):
                yield from _modules_and_parameters(inner, depth + 1)


def _warn_of_lost_layers(collections: list[tuple[Module, str, Any]], known: set[int]) -> None:
    for holder, name, collection in collections:
        parts = [] if holder._warned_of_lost_layers else list(_modules_and_parameters(collection))
        lost = any(isinstance(x, Parameter) or x._acts_on_mode for x in parts if id(x) not in known)
        # A list that leads back to its holder is the usual way to refer to a parent on purpose.
        if lost and all(x is not holder for x in parts):
            warn_once(
                f"{name!r} keeps layers or parameters in a plain {type(collection).__name__}, "
                "where the model cannot see them, so they will not be trained, saved or put "
                "in eval mode. Use nn.ModuleList, nn.ModuleDict or nn.ParameterList."
            )
            holder._warned_of_lost_layers = True
