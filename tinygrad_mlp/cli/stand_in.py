"""Modules named `torch` and `torchvision`, and their submodules, that hold this package's names."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any

from .. import __version__
from ..core.errors import OutOfScope

ROOTS = ("torch", "torchvision")
PACKAGE = __name__.partition(".")[0]

_VERSIONS = {"torch": "2.13.0", "torchvision": "0.28.0"}  # those that this package follows
_OURS = {
    "torch": "",
    "torchvision.datasets": ".datasets",
    "torchvision.transforms": ".transforms",
    "torchvision.utils": ".utils.images",
}
# Programs also import from the files inside PyTorch's packages. Here such a file is its package.
_FILES = {
    *("torch.autograd.anomaly_mode", "torch.autograd.grad_mode", "torch.distributions.kl"),
    *("torch.nn.modules", "torch.nn.utils.clip_grad", "torch.nn.utils.convert_parameters"),
    *("torch.utils.tensorboard.writer", "torchvision.transforms.transforms"),
}
_FILES_NAMED_AFTER_CLASSES = {  # as torch.optim.adam is after Adam
    *("torch.autograd", "torch.distributions", "torch.optim", "torch.utils.data"),
    "torchvision.datasets",
}


def _original(name: str) -> Any:
    """Our module for one of PyTorch's, or None."""
    if name in _OURS:
        return import_module(PACKAGE + _OURS[name])
    if name == "torchvision":
        return SimpleNamespace()
    parent, _, last = name.rpartition(".")
    if (owner := _original(parent)) is None or last.startswith("_"):
        return None
    if name in _FILES or parent == "torch.nn.modules":
        return owner
    if parent in _FILES_NAMED_AFTER_CLASSES and last.replace("_", "") in {
        key.lower() for key, value in vars(owner).items() if callable(value)
    }:
        return owner
    if _is_module(found := getattr(owner, last, None)):
        return found
    if hasattr(owner, "__path__") and find_spec(f"{owner.__name__}.{last}"):
        return import_module(f"{owner.__name__}.{last}")
    return None


def _is_module(x: Any) -> bool:
    ours = isinstance(x, ModuleType) and x.__name__.startswith(PACKAGE)
    return ours or isinstance(x, SimpleNamespace)


class StandIn(ModuleType):
    """A module apart from ours, since importing sets attributes that ours must not get."""

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            full = f"{self.__name__}.{name}"
            try:
                if not _is_module(value := getattr(_original(self.__name__), name)):
                    setattr(self, name, value)
                    return value
            except OutOfScope:
                raise
            except AttributeError:
                pass
            if _original(full) is not None:
                return import_module(full)
        raise AttributeError(f"{PACKAGE} has no {self.__name__}.{name}", name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the file torch.autograd.gradcheck must not hide the function of that name.
        if not (isinstance(value, StandIn) and callable(vars(self).get(name))):
            super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (self.__name__,)  # joblib sends a function's globals to its workers


class _Importer(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname.partition(".")[0] not in ROOTS or _original(fullname) is None:
            return None  # no other finder has a folder to look in
        return ModuleSpec(fullname, self, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        name, original = module.__name__, _original(module.__name__)
        public = {key: value for key, value in vars(original).items() if key[0] != "_"}
        vars(module).update({k: v for k, v in public.items() if not _is_module(v)})
        vars(module)["__all__"] = list(getattr(original, "__all__", public))
        if name in ROOTS:
            vars(module)["__version__"] = f"{_VERSIONS[name]}+{PACKAGE}.{__version__}"


_IMPORTER = _Importer()


def install() -> None:
    """From now on, importing `torch` or `torchvision` gives a stand-in."""
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ROOTS and not isinstance(module, StandIn):
            del sys.modules[name]
