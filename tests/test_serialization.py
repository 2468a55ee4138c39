import errno
import io
import json
import math
import os
import pickle
import subprocess
import sys
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp

import tinygrad_mlp as torch
from tinygrad_mlp import nn
from tinygrad_mlp.serialization import MAX_DEPTH

# Written once in format 1. Every release must open it, so never write it again.
FIXTURE = Path(__file__).parent / "nn" / "format_1.safetensors"


def one_of_everything():
    return {
        "model": OrderedDict(
            weight=torch.tensor([[1.0, 2.0], [3.0, 4.0]]).T, count=torch.tensor(7)
        ),
        "trained": [nn.Parameter(torch.ones(1)), torch.zeros(0, 2, requires_grad=True)],
        0: (None, True, 2**70, -0.5, math.inf, -math.inf, math.nan, "naïve", b"\0"),
        (1, "key"): [
            Counter([3, 3]),
            {4},
            torch.Size([2]),
            torch.float64,
            np.arange(2, dtype="u2"),
        ],
    }


def described(x):
    if isinstance(x, torch.Tensor):
        return type(x), x.requires_grad, described(x.detach().numpy())
    if isinstance(x, np.ndarray):
        return x.dtype, x.shape, x.tobytes()
    if isinstance(x, dict | list | tuple):
        return type(x), [*map(described, x.items() if isinstance(x, dict) else x)]
    return repr(x)


def saved(x):
    file = io.BytesIO()
    torch.save(x, file)
    return file.getvalue()


def loaded(data, **options):
    return torch.load(io.BytesIO(data), **options)


def test_format_1_still_opens():
    assert described(torch.load(FIXTURE)) == described(one_of_everything())


DTYPES = st.sampled_from(["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "?"])
TENSORS = hnp.arrays(DTYPES, hnp.array_shapes(min_dims=0, min_side=0)).map(torch.from_numpy)
KEYS = st.sampled_from([0, "0", "0.0", "", None, "__metadata__", "tensor", "\udc80"]) | st.text()
NESTS = st.recursive(
    TENSORS | TENSORS.map(lambda x: x.T) | st.floats() | st.integers() | KEYS,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)


@given(NESTS)
def test_whatever_is_saved_comes_back(x):
    assert described(loaded(saved(x))) == described(x)


def test_awkward_names_and_layouts():
    x = torch.arange(6.0).view(2, 3)
    state = {"a.b": x, "a": {"b": x[:, 1]}, 1: x.T, "1": x[0].expand(2, 3), "__metadata__": x}
    state |= {"": x.flip(0), "\udc80": x[1, 1], "all": one_of_everything()}
    assert described(loaded(saved(state))) == described(state)


def test_numpy_numbers_come_back_as_pythons():
    assert described(loaded(saved([np.float32(0.5), np.int64(2)]))) == described([0.5, 2])


def test_equal_objects_give_equal_bytes():
    assert len({saved(one_of_everything()) for _ in range(10)}) == 1


def test_loaded_tensors_are_writable_and_free_of_the_file(tmp_path):
    path = tmp_path / "é model.pt"
    torch.save(torch.ones(3), str(path))
    x = torch.load(path)
    x += 1
    assert torch.load(path).tolist() == [1, 1, 1]
    path.write_bytes(b"")
    path.unlink()
    assert x.tolist() == [2, 2, 2]


def test_a_flat_dict_is_plain_safetensors_both_ways():
    assert safetensors.numpy.load(saved({"0.weight": torch.ones(1)})) == {"0.weight": 1}
    foreign = safetensors.numpy.save({"w": np.ones(1)}, {"format": "pt", "tied.w": "w"})
    assert {name: x.item() for name, x in loaded(foreign).items()} == {"w": 1, "tied.w": 1}


def test_map_location():
    data = saved(torch.ones(1))
    for place in ("cpu", torch.device("cpu"), {"cuda:0": "cpu"}, lambda storage, _: storage):
        assert loaded(data, map_location=place, weights_only=False).item() == 1
    with pytest.raises(RuntimeError, match="CPU only"):
        loaded(data, map_location="cuda")


def nested(depth):
    return {"k": nested(depth - 1)} if depth else torch.ones(1)


def test_nesting_limit():
    assert saved(loaded(saved(nested(MAX_DEPTH)))) == saved(nested(MAX_DEPTH))
    loop = []
    loop += [loop, loop]
    for x in (nested(MAX_DEPTH + 1), loop):
        with pytest.raises(ValueError, match="100 levels"):
            saved(x)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (nn.Linear(1, 1), r"Linear.*\.state_dict\(\)"),
        (nn.Sequential(nn.ReLU()), r"Sequential.*\.state_dict\(\)"),
        ({"run": [torch.optim.SGD([torch.ones(1)])]}, r"SGD at \['run'\]\[0\].*state_dict"),
        (nn.Linear(1, 1).state_dict, "brackets"),
        ({"path": Path()}, "Convert it"),
        (np.array(["a"]), "Convert it"),
        (np.ma.array([1], mask=True), "Convert it"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(x, words, tmp_path):
    torch.save(1, tmp_path / "file")
    with pytest.raises(TypeError, match=words):
        torch.save(x, tmp_path / "file")
    assert torch.load(tmp_path / "file") == 1


def with_metadata(text):
    return safetensors.numpy.save({}, {"tinygrad_mlp": text})


def with_structure(structure):
    return with_metadata(f'{{"format_version": 1, "structure": {structure}}}')


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (pickle.dumps({"weight": [1.0, 2.0]}), "pickle"),
        (b"<!DOCTYPE html><p>Not found", "not a safetensors file"),
        (b"\xff" * 8 + b"{}", "damaged"),
        (with_metadata(json.dumps({"format_version": 2})), "version 2.*Upgrade"),
        (with_metadata("{"), "damaged"),
        (with_structure('{"tensor": ["absent", false]}'), "damaged"),
        (with_structure('{"unknown": 1}'), "damaged"),
        (with_structure("[" * 200 + "]" * 200), "100 levels"),
        (with_structure("[" * 100_000), "damaged"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_unreadable_file_names_itself_and_the_cause(data, words, tmp_path):
    (tmp_path / "bad.pt").write_bytes(data)
    with pytest.raises(ValueError, match=rf"bad\.pt.*{words}"):
        torch.load(tmp_path / "bad.pt")


def test_every_truncation_is_noticed():
    data = saved({"w": torch.ones(3)})
    for length in range(1, len(data)):
        with pytest.raises(ValueError, match="truncated"):
            loaded(data[:length])


def test_bad_destinations(tmp_path):
    with pytest.raises(FileNotFoundError, match="create the folder"):
        torch.save(1, tmp_path / "absent" / "file")
    with pytest.raises(IsADirectoryError, match="file name"):
        torch.save(1, tmp_path)
    with pytest.raises(TypeError, match=r"save\(obj, path\)"):
        torch.save("file", {})
    with pytest.raises(TypeError, match="'wb'"):
        torch.save(1, io.StringIO())
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "kill"])
def test_a_write_that_stops_halfway_leaves_the_old_file(killed, tmp_path):
    pytest.importorskip("resource")
    torch.save(1, tmp_path / "file")
    program = f"""
import resource, signal, tinygrad_mlp as torch
save = torch.save
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
save(torch.ones(100_000), "file")
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert torch.load(tmp_path / "file") == 1
    if killed:
        assert result.returncode < 0
    else:
        assert f"{os.strerror(errno.EFBIG)}: 'file'".encode() in result.stderr
        assert os.listdir(tmp_path) == ["file"]


@pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and modes")
def test_links_modes_and_pipes_survive(tmp_path):
    real, link, pipe = (tmp_path / name for name in ("real", "link", "pipe"))
    real.touch(0o600)
    link.symlink_to(real)
    torch.save(2, link)
    assert (torch.load(real), link.is_symlink(), real.stat().st_mode & 0o777) == (2, True, 0o600)
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        torch.save(3, pipe)
        assert torch.load(reader) == 3


def test_free_text_metadata_does_not_become_a_tensor(tmp_path):
    notes = {"best": "0.weight", "format": "pt", "see also 1.weight": "0.weight", "v1.2": "pt"}
    stored = {"0.weight": np.ones(2, np.float32), "pt": np.zeros(1, np.float32)}
    safetensors.numpy.save_file(stored, tmp_path / "file", {**notes, "2.weight": "0.weight"})
    assert set(torch.load(tmp_path / "file")) == {"0.weight", "pt", "2.weight"}
