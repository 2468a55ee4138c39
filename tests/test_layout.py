"""The package is a stack of layers, and each imports only from those listed before it."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import tinygrad_mlp

ROOT = Path(tinygrad_mlp.__file__).parent
LAYERS = """
kernels engine core linalg nn func autograd optim files utils serialization compiler arguments
special
distributions onnx testing transforms datasets models training viz estimators workshop cli __main__
""".split()  # noqa: SIM905
FILES = sorted(set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"})


def imports(path):
    """The full name of everything that the file imports, also inside functions."""
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_imports_point_one_way(path):
    layer = Path(path.relative_to(ROOT).parts[0]).stem
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], "__version__"}
    names = [name.split(".") for name in imports(path)]
    assert {name[1] for name in names if name[0] == ROOT.name} <= allowed
    assert not {name[0] for name in names} & {"torch", "jax", "autograd", "tensorflow", "tinygrad"}


def test_the_bare_import_loads_nothing_heavier_than_numpy():
    program = (
        "import sys, numpy; before = set(sys.modules); import tinygrad_mlp as torch\n"
        "torch.nn.functional, torch.nn.init, torch.optim.lr_scheduler, torch.utils.data\n"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], encoding="utf-8").split()
    assert set(loaded) - sys.stdlib_module_names - {"numpy"} == {"tinygrad_mlp"}
