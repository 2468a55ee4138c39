"""Modules that hold other modules."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from itertools import groupby
from typing import Any, Self

from ..core.tensor import Tensor
from .module import Module
from .parameter import Parameter


class _Numbered(Module):
    """A list whose items are attributes named "0", "1" and so on."""

    _kind: type = Module

    def _items(self) -> dict[str, Any]:
        return {name: item for name, item in vars(self).items() if isinstance(item, self._kind)}

    def __len__(self) -> int:
        return len(self._items())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items().values())

    def _name(self, index: int) -> str:
        names = list(self._items())
        if not -len(names) <= operator.index(index) < len(names):
            raise IndexError(f"Index {index} is out of range for {len(names)} items.")
        return names[index]

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._part(dict(list(self._items().items())[index]))
        return getattr(self, self._name(index))

    def _part(self, items: dict[str, Any]) -> Module:
        return (ModuleList if self._kind is Module else ParameterList)(items.values())

    def __setitem__(self, index: int, item: Any) -> None:
        self._register(self._name(index), item, self._kind)

    def __delitem__(self, index: int | slice) -> None:
        items = list(self)
        del items[index]
        self._renumber(items)

    def pop(self, index: int | slice) -> Any:
        """Remove one part, and return it."""
        item = self[index]
        del self[index]
        return item

    def __add__(self, other: Iterable[Any]) -> Module:
        return self._part({str(i): item for i, item in enumerate([*self, *other])})

    def insert(self, index: int, item: Any) -> Self:
        """Add a part before the one at the index."""
        items = list(self.append(item))
        items.insert(index, items.pop())
        return self._renumber(items)

    def _renumber(self, items: list[Any]) -> Self:
        for name in self._items():
            delattr(self, name)
        return self.extend(items)

    def append(self, item: Any) -> Self:
        """Add a part at the end."""
        return self.extend([item])

    def extend(self, items: Iterable[Any]) -> Self:
        """Add several parts at the end."""
        number = len(self)
        for item in list(items):
            if not isinstance(item, self._kind):
                raise TypeError(
                    f"{type(self).__name__} holds {self._kind.__name__} objects, but got "
                    f"{item!r:.60}. Write nn.ReLU() for nn.ReLU, and *layers for a list of layers."
                )
            while str(number) in vars(self):
                number += 1
            setattr(self, str(number), item)
        return self

    __iadd__ = extend


class Sequential(_Numbered):
    """Layers applied one after another. To name them, pass an OrderedDict."""

    def __init__(self, *layers: Any) -> None:
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            for name, layer in layers[0].items():
                self.add_module(name, layer)
        else:
            self.extend(layers)

    def forward(self, input: Any) -> Any:
        for layer in tuple(self.__dict__.values()):
            if isinstance(layer, Module):
                input = layer(input)
        return input

    def _part(self, items: dict[str, Any]) -> Module:
        return Sequential(items)


class ModuleList(_Numbered):
    """A list whose layers the model can see."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.extend(modules or ())

    def __getitem__(self, index: int | slice) -> Any:
        item = vars(self).get(str(index)) if type(index) is int else None  # forward's usual case
        return super().__getitem__(index) if item is None else item

    def _described_children(self) -> list[str]:
        lines, start = [], 0
        for text, run in groupby(map(repr, self)):
            n = len(list(run))
            lines.append(
                f"({start}-{start + n - 1}): {n} x {text}" if n > 1 else f"({start}): {text}"
            )
            start += n
        return lines


class ParameterList(_Numbered):
    """A list whose parameters the model can see."""

    _kind = Parameter

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        self.extend(() if values is None else values)

    def extend(self, items: Iterable[Any]) -> Self:
        """Add several parts at the end."""
        return super().extend(x if isinstance(x, Parameter) else Parameter(x) for x in items)

    def extra_repr(self) -> str:
        return _described(self._items(), lambda p: p.dtype)


class _Named(Module):
    """A dict whose items are attributes."""

    _kind: type = Module

    def _items(self) -> MutableMapping[str, Any]:
        return self._modules if self._kind is Module else self._parameters

    def update(self, items: Any) -> None:
        """Add or replace parts by name."""
        for name, item in dict(items).items():
            self[name] = item

    def __setitem__(self, name: str, item: Any) -> None:
        self._register(name, item, self._kind)

    def __getitem__(self, name: str) -> Any:
        return self._items()[name]

    def __delitem__(self, name: str) -> None:
        del self._items()[name]

    def __len__(self) -> int:
        return len(self._items())

    def __iter__(self) -> Iterator[str]:
        return iter(self._items())

    def keys(self) -> Iterable[str]:
        """The names."""
        return self._items().keys()

    def values(self) -> Iterable[Any]:
        """The parts."""
        return self._items().values()

    def items(self) -> Iterable[tuple[str, Any]]:
        """Each name with its part."""
        return self._items().items()

    def pop(self, key: str) -> Any:
        """Remove one part, and return it."""
        return self._items().pop(key)

    def clear(self) -> None:
        """Remove everything."""
        self._items().clear()


class ModuleDict(_Named):
    """A dict whose layers the model can see."""

    def __init__(self, modules: Any = None) -> None:
        self.update(modules or ())


class ParameterDict(_Named):
    """A dict whose parameters the model can see. As in PyTorch, a plain dict is sorted first."""

    _kind = Parameter

    def __init__(self, parameters: Any = None) -> None:
        self.update(parameters or ())

    def update(self, items: Any) -> None:
        """Add or replace parts by name."""
        super().update(sorted(items.items()) if type(items) is dict else items)

    def __setitem__(self, name: str, item: Any) -> None:
        super().__setitem__(name, item if isinstance(item, Parameter) else Parameter(item))

    def get(self, key: str, default: Any = None) -> Any:
        """The parameter of that name, or the default."""
        return self._items().get(key, default)

    def extra_repr(self) -> str:
        return _described(self._items(), Tensor.type)


def _described(parameters: Mapping[str, Tensor], kind: Callable[[Tensor], object]) -> str:
    return "\n".join(
        f"  ({name}): Parameter containing: [{kind(p)} of size {'x'.join(map(str, p.shape))}]"
        for name, p in parameters.items()
    )
