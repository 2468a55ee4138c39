"""Optimizer: parameters in groups, each group's options, and each parameter's state."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from ..core.errors import warn_once
from ..core.gradients import clear
from ..core.tensor import Tensor

Group = dict[str, Any]
Params = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]

_OTHER_NAMES = {"learning_rate": "lr", "wd": "weight_decay", "decay": "weight_decay"}

required: Any = object()  # as a default in a subclass: every group must give this option


class Optimizer:
    """To write your own, subclass this as in PyTorch and give it a `step`."""

    def __init__(self, params: Params, defaults: Group) -> None:
        if isinstance(params, Tensor) or not isinstance(params, Iterable):
            raise TypeError(
                f"An optimizer needs a list of parameters, but got {type(params).__name__}. "
                "Pass `model.parameters()`, or `[w]` for a single tensor."
            )
        self.defaults = defaults
        self.state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        self.param_groups: list[Group] = []
        groups: list[Any] = _ordered(params)
        if not groups:
            raise ValueError(
                "The optimizer got an empty parameter list. Are the model's layers in a plain "
                "list, or was this `model.parameters()` already used up?"
            )
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters, with options that override the defaults for them alone."""
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise TypeError("A parameter group is a dict, as in {'params': [w], 'lr': 0.1}.")
        given = param_group["params"]
        params = [given] if isinstance(given, Tensor) else _ordered(given)
        if params and all(isinstance(p, tuple) for p in params):
            param_group["param_names"] = [name for name, _ in params]
            params = [p for _, p in params]
        for p in params:
            if not isinstance(p, Tensor):
                raise TypeError(
                    f"An optimizer can only train tensors, but got {type(p).__name__}. Pass "
                    "`model.parameters()`, or for two models, `[*a.parameters(), *b.parameters()]`."
                )
            if not p.is_leaf:
                raise ValueError(
                    "An optimizer can't train a non-leaf tensor, which is the result of an "
                    "operation. Put `.requires_grad_()` last, or wrap it in nn.Parameter."
                )
        everything = [*params, *[p for group in self.param_groups for p in group["params"]]]
        if len(set(everything)) < len(everything):
            raise ValueError(
                "A parameter is listed twice, so it would be updated twice at each step. List "
                "shared layers once: `model.parameters()` does."
            )
        options = {**self.defaults, **param_group}
        if missing := [name for name in options if options[name] is required]:
            raise ValueError(f"{type(self).__name__} needs a value for {missing[0]!r}.")
        if param_group.get("differentiable") or param_group.get("capturable"):
            raise ValueError("The group options differentiable and capturable are not supported.")
        self._warn_of_misspelling(param_group)
        self._check_options(options)
        param_group["params"] = params
        for name, default in self.defaults.items():
            param_group.setdefault(name, default)
        self.param_groups.append(param_group)

    def _check_options(self, group: Group) -> None:
        """Refuse options that make no sense."""

    def _warn_of_misspelling(self, group: Group) -> None:
        # Other keys are allowed, since programs label their groups.
        for name in group.keys() - {"params", "param_names", *self.defaults}:
            from difflib import get_close_matches

            spelt = _OTHER_NAMES.get(str(name).lower(), str(name).lower())
            if meant := get_close_matches(spelt, list(self.defaults), 1, 0.8):
                warn_once(f"The group option {name!r} has no effect. Did you mean {meant[0]!r}?")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients. Without this, the next backward adds to them."""
        for group in self.param_groups:
            clear(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters from their gradients. Each subclass writes this."""
        raise NotImplementedError(f"{type(self).__name__} has no step() method.")

    def state_dict(self) -> dict[str, Any]:
        """The options and state, with each parameter replaced by its number."""
        params = [p for group in self.param_groups for p in group["params"]]
        number = {p: i for i, p in enumerate(params)}
        return {
            "state": {number[p]: dict(self.state[p]) for p in params if self.state.get(p)}
            | {name: value for name, value in self.state.items() if isinstance(name, str)},
            "param_groups": [
                {
                    **{k: v for k, v in g.items() if k != "params"},
                    "params": [number[p] for p in g["params"]],
                }
                for g in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of saved options and state. If they do not fit, nothing is changed."""
        if not {"state", "param_groups"} <= set(state_dict):
            raise ValueError(f"This is no optimizer's state: its keys are {list(state_dict)}.")
        saved = copy.deepcopy(state_dict)
        pairs = list(zip(self.param_groups, saved["param_groups"], strict=False))
        sizes = [
            [len(g["params"]) for g in gs] for gs in (saved["param_groups"], self.param_groups)
        ]
        if sizes[0] != sizes[1]:
            raise ValueError(
                f"The saved optimizer had groups of {sizes[0]} parameters, but this one has "
                f"{sizes[1]}. Build the model and the optimizer as they were when saved."
            )
        state: dict[Any, Any] = {k: v for k, v in saved["state"].items() if isinstance(k, str)}
        for group, saved_group in pairs:
            self._check_saved(saved_group, group, saved["state"])
            for p, number in zip(group["params"], saved_group["params"], strict=True):
                if number in saved["state"]:
                    state[p] = {k: _like(p, k, v) for k, v in saved["state"][number].items()}
        for group, saved_group in pairs:
            group.update(saved_group, params=group["params"])
        self.__setstate__({"state": defaultdict(dict, state), "param_groups": self.param_groups})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Runs after loading and unpickling, so that a subclass can fill in its options."""
        vars(self).update(state)

    def _check_saved(self, saved_group: Group, group: Group, state: dict[int, Any]) -> None:
        """Refuse what another kind of optimizer saved, or one for another model."""

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for i, group in enumerate(self.param_groups):
            lines.append("\n" * bool(i) + f"Parameter Group {i}")
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def _ordered(params: Any) -> list[Any]:
    if isinstance(params, set):
        raise TypeError("Give parameters as a list. A set's order changes, which mixes up state.")
    return list(params)


def _like(param: Tensor, name: str, value: Any) -> Any:
    floats = isinstance(value, Tensor) and value.is_floating_point() and name != "step"
    return value.type_as(param) if floats else value
