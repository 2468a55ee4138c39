"""docs/api.md lists every public name, and no other."""

import re
from pathlib import Path
from types import ModuleType

import pytest

import tinygrad_mlp as torch
from tinygrad_mlp import nn, optim

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
BOTH = "Functions that are also methods"


def public(owner):
    names = [name for name in dir(owner) if name[0] != "_"]
    names = names if owner is torch else getattr(owner, "__all__", names)
    if isinstance(owner, ModuleType) and not hasattr(owner, "__all__") and owner is not torch:
        names = [n for n in names if getattr(vars(owner)[n], "__module__", "") == owner.__name__]
    return {n for n in names if not isinstance(getattr(owner, n), ModuleType)} - {"compile_step"}


def listed(section):
    tables = "\n".join(line for line in SECTIONS[section].splitlines() if line.startswith("|"))
    return set(re.findall(r"`(\w+)[^`]*`", tables))


@pytest.mark.parametrize(
    ("sections", "owners"),
    [
        (["torch", BOTH], [torch]),
        (["Tensor", BOTH], [torch.Tensor]),
        (["autograd"], [torch.autograd]),
        (["func"], [torch.func]),
        (["nn.Module"], [nn.Module]),
        (["nn"], [nn, nn.functional, nn.init, nn.utils]),
        (["optim"], [optim, optim.lr_scheduler]),
        (["linalg"], [torch.linalg]),
        (["distributions"], [torch.distributions]),
        (["onnx"], [torch.onnx]),
        (["utils.data"], [torch.utils.data]),
    ],
    ids=lambda x: x[0] if isinstance(x[0], str) else "",
)
def test_the_reference_matches_the_package(sections, owners):
    names = set().union(*map(listed, sections))
    assert set().union(*map(public, owners)) - names == set()
    assert [name for name in names if not any(hasattr(owner, name) for owner in owners)] == []
