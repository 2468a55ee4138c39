"""A module as a pure function of its parameters, which is what the transforms work on."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.joining import stack
from ..core.operands import is_waiting, require_tensor
from ..core.seam import wrap
from ..core.tensor import Tensor
from ..nn.containers import ModuleList
from ..nn.module import Module
from ..nn.parameter import Parameter


def _places(module: Module) -> dict[str, tuple[dict[str, Any], str]]:
    """For the name of each parameter and buffer, tied ones too: where it is kept."""
    found = {}
    waiting: list[tuple[str, Module, tuple[Module, ...]]] = [("", module, (module,))]
    for prefix, holder, above in waiting:  # grows as it goes
        attributes = vars(holder)
        for name, value in attributes.items():
            if isinstance(value, Tensor):
                found[prefix + name] = attributes, name
            elif isinstance(value, Module) and value not in above:
                waiting.append((f"{prefix}{name}.", value, (*above, value)))
    return found


def _as_parameter(x: Tensor) -> Tensor:
    """A module knows its parameters by their class, so the stand-in needs that class."""
    if isinstance(x, Parameter):
        return x
    twin: Tensor = x[...] if is_waiting(x) else wrap(x._array, x._refresh())
    twin.__class__ = Parameter
    return twin


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """module(*args), with these tensors in place of its own. The module is left as it was."""
    if not isinstance(module, Module):
        raise TypeError("functional_call takes the model first: functional_call(model, params, x).")
    given = parameter_and_buffer_dicts
    parts = [given] if isinstance(given, Mapping) else list(given)
    if not all(isinstance(part, Mapping) for part in parts):
        raise ValueError(
            "functional_call needs a dict from names to tensors, as "
            "dict(model.named_parameters()) is. For a list, use dict(zip(names, tensors))."
        )
    tensors = {name: x for part in parts for name, x in part.items()}
    if len(tensors) < sum(map(len, parts)):
        raise ValueError("The dicts given to functional_call have a name in common.")
    places = _places(module)
    old = {name: attributes[key] for name, (attributes, key) in places.items()}
    if unknown := sorted(tensors.keys() - places.keys()):
        raise RuntimeError(f"The module has no tensor {unknown[0]!r}. It has {sorted(places)}.")
    if tie_weights:
        tied = {id(old[name]): x for name, x in tensors.items()}
        if any(tied[id(old[name])] is not x for name, x in tensors.items()):
            raise ValueError("Tied weights were given different tensors. Pass tie_weights=False.")
        tensors = {name: tied[id(x)] for name, x in old.items() if id(x) in tied}
    if strict and (missing := sorted(module.state_dict(keep_vars=True).keys() - tensors.keys())):
        raise RuntimeError(f"Missing key(s): {missing}.")
    try:
        for name, x in tensors.items():
            require_tensor(x, f"functional_call, for {name!r},")
            attributes, key = places[name]
            attributes[key] = _as_parameter(x) if isinstance(old[name], Parameter) else x
        arguments = () if args is None else args if isinstance(args, tuple) else (args,)
        return module(*arguments, **(kwargs or {}))
    finally:
        for name in tensors:
            attributes, key = places[name]
            attributes[key] = old[name]


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of several like models, stacked for vmap as new leaves."""
    if isinstance(models, Module) and not isinstance(models, ModuleList):
        raise TypeError("stack_module_state takes a list of models, but got one model.")
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError("stack_module_state needs models of one class, all in the same mode.")

    def stacked(each: list[dict[str, Any]]) -> dict[str, Tensor]:
        if any(tensors.keys() != each[0].keys() for tensors in each):
            raise RuntimeError("stack_module_state needs models with the same layers.")
        columns = {name: [tensors[name] for tensors in each] for name in each[0]}
        return {
            name: stack([x.detach() for x in xs]).requires_grad_(xs[0].requires_grad)
            for name, xs in columns.items()
        }

    parameters = stacked([dict(model.named_parameters()) for model in models])
    return parameters, stacked([dict(model.named_buffers()) for model in models])
