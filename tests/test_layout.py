"""The package is a stack of layers, and each imports only from those listed before it."""

import ast
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter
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


def imports(path, in_functions=True):
    """The full name of everything that the file imports, also inside functions."""
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    tree = ast.parse(path.read_text(encoding="utf-8"))
    if not in_functions:
        tree.body = [x for x in tree.body if not isinstance(x, ast.FunctionDef | ast.ClassDef)]
    for node in ast.walk(tree):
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


def test_no_modules_import_each_other_in_a_circle():
    """Imports for type checking count too. Those inside a function load an extra on demand."""
    modules = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path for path in FILES
    }
    graph = {}
    for module, path in modules.items():
        names = set(imports(path, in_functions=False))
        graph[module] = modules.keys() & {*names, *[name.rpartition(".")[0] for name in names]}
    assert set(TopologicalSorter(graph).static_order()) == set(modules)


def test_a_star_import_gives_the_public_names_and_hides_no_builtin():
    names = {}
    exec("from tinygrad_mlp import *; three = int('3') + sum([0])", names)
    assert names["three"] == 3 and {"tensor", "nn", "viz", "vmap", "compile_step"} <= names.keys()
    assert "random" not in names  # which would hide the standard library's
    assert {"viz", "int", "sum"} <= set(dir(tinygrad_mlp))
    assert not {"np", "Any", "core", "engine"} & {*names, *dir(tinygrad_mlp)}


@pytest.mark.parametrize(
    "owner", [tinygrad_mlp.Tensor, tinygrad_mlp.nn.Module, tinygrad_mlp.nn.functional, tinygrad_mlp]
)
def test_public_functions_and_methods_have_a_docstring(owner):
    names = [name for name in dir(owner) if name[0] != "_"]
    members = {name: getattr(owner, name) for name in names}
    functions = [
        name for name, x in members.items() if inspect.isfunction(x) or type(x) is property
    ]
    assert [name for name in functions if not inspect.getdoc(members[name])] == []


def test_help_works_without_scikit_learn():
    program = (
        "import sys, pydoc; sys.modules['sklearn'] = None; import tinygrad_mlp;"
        "print('manual_seed' in pydoc.plain(pydoc.render_doc(tinygrad_mlp)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "True"
