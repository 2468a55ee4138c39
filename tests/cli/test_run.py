"""`tinygrad-mlp run`, in processes of its own, since it takes the name `torch` for good."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from idx_files import write_mnist

import tinygrad_mlp


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(tinygrad_mlp.__file__).parents[1]))
    (tmp_path / "code").mkdir()

    def run(source, *arguments, script="code/script.py", **siblings):
        for name, text in {"script": source, **siblings}.items():
            (tmp_path / "code" / f"{name}.py").write_text(text, "utf-8")
        command = [sys.executable, "-m", "tinygrad_mlp", "run", script, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)

    return run


IMPORTS = """
import sys
import torch.backends.cudnn as cudnn
import torch.cuda, torch.utils.data, torchvision
import torch.nn.functional as F
import torch.optim.lr_scheduler as schedules
import torchvision.transforms as transforms
from torch import Tensor, load, nn, optim
from torch.autograd import Variable
from torch.autograd.gradcheck import gradcheck
from torch.nn import functional, init
from torch.nn.init import *
from torch.nn.modules.batchnorm import BatchNorm1d
from torch.nn.parameter import Parameter
from torch.nn.utils.clip_grad import clip_grad_norm_
from torch.optim.adamw import AdamW
from torch.optim.lr_scheduler import _LRScheduler
from torch.testing import assert_close
from torch.utils.data.dataloader import DataLoader, default_collate
from torch.utils.data.dataset import Dataset, random_split
from torch.utils.data.sampler import SubsetRandomSampler
from torchvision.datasets.mnist import MNIST
from torchvision.utils import save_image

import tinygrad_mlp as ours

cudnn.benchmark = True
assert torch.backends.cudnn.benchmark and not torch.cuda.is_available()
assert Tensor is ours.Tensor and F is functional is torch.nn.functional
assert F.relu is ours.nn.functional.relu and zeros_ is init.zeros_
assert torch.autograd.gradcheck is gradcheck is ours.autograd.gradcheck
assert torch.utils.data.dataset.Dataset is Dataset and nn.modules.Module is nn.Module
assert optim.__dict__["SGD"] is ours.optim.SGD and "Linear" in dir(nn)
assert not hasattr(torch, "jit") and not hasattr(torchvision, "models")
assert torch.__version__.startswith("2.") and "torch._C" not in sys.modules
steps = transforms.Compose([transforms.Resize(14), transforms.ToTensor()])
x, y = next(iter(DataLoader(torchvision.datasets.MNIST("data", transform=steps), 4)))
save_image(x, "x.png")
print(tuple(x.shape))
"""


def test_every_spelling_of_an_import(run, tmp_path):
    write_mnist(tmp_path / "data")
    done = run(IMPORTS)
    assert (done.stdout, done.stderr) == ("(4, 1, 14, 14)\n", "")


def test_a_script_runs_as_under_python(run):
    source = (
        "import atexit, os, pickle, sys, helper\n"
        "class Own: pass\n"
        "atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own()))).__name__))\n"
        "print(__name__, sys.argv, os.path.isabs(__file__), helper.x)\n"
        "sys.exit(3)"
    )
    arguments = ["--help", "--ver", "--", "-x", "two words", ""]
    done = run(source, *arguments, helper="import torch\nx = type(torch.ones(1)).__module__[:12]")
    assert done.stdout == f"__main__ {['code/script.py', *arguments]} True tinygrad_mlp\nOwn\n"
    assert done.returncode == 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("torch.nn.Unheard(1)", "has no torch.nn.Unheard"),
        ("import torch.jit", "has no torch.jit"),
        ("from torch.optim import Unheard", "has no torch.optim.Unheard"),
        ("from torchvision import models", "has no torchvision.models"),
        ("from torch.nn import Conv2d", "Conv2d is out of scope"),
        ("torch.ones(1).unheard()", "has no Tensor.unheard"),
    ],
)
def test_a_missing_name_gets_one_line(run, line, words):
    done = run("import helper\nhelper.go()", helper=f"import torch as t\ndef go(torch=t):\n {line}")
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert f"helper.py, line 3, `{line}`" in done.stderr and words in done.stderr


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("open('absent')", "FileNotFoundError"),
        ("import torch\nclass Net(torch.nn.Module): pass\nNet().fc", "AttributeError"),
        ("if", "SyntaxError"),
    ],
)
def test_the_scripts_own_error_gets_its_traceback(run, source, error):
    done = run(source)
    assert done.returncode == 1 and done.stderr.splitlines()[-1].startswith(error)
    assert {Path(f).name for f in re.findall('File "(.*?)"', done.stderr)} == {"script.py"}


def test_a_missing_script_is_named(run):
    done = run("", script="absent.py")
    assert done.returncode == 1 and "no file absent.py" in done.stderr


WORKERS = """
import multiprocessing
import torch.nn as nn
from joblib import Parallel, delayed

def work(n):
    return type(nn.Linear(n, 1)).__module__[:12]

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*pool.map(work, [1]), *Parallel(2)([delayed(work)(1)]))
"""


@pytest.mark.slow
def test_worker_processes_get_the_stand_in(run):
    assert run(WORKERS).stdout == "tinygrad_mlp tinygrad_mlp\n"


@pytest.mark.slow
def test_libraries_that_look_for_torch_still_work(run):
    pytest.importorskip("sklearn")
    source = """
import torch
import matplotlib.pyplot as plt, scipy.stats
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
x = torch.arange(8.0)
plt.plot(x, x), plt.hist(x), plt.imshow(x.view(2, 4))
print(accuracy_score(x, x), len(train_test_split(x)[0]), scipy.stats.sem(x * 0))
"""
    done = run(source)
    assert done.stdout == "1.0 6 0.0\n", done.stderr
