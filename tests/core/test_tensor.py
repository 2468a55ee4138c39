"""Messages, and the behaviour that is ours and not PyTorch's."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib.figure import Figure

import tinygrad_mlp as torch
from tinygrad_mlp.core.random import private_stream

MESSAGES = {
    "x + torch.ones(2)": r"add cannot broadcast shapes \(2, 3\) and \(2,\)",
    "x @ x": r"matmul cannot multiply shapes \(2, 3\) and \(2, 3\)",
    "x @ x.T.double()": r"torch.float32 and torch.float64.*\.float\(\)",
    "x.view(4)": r"\(2, 3\).*\(4,\)",
    "x.T.view(-1)": r"\.reshape",
    "x.expand(4, 3)": r"\(2, 3\) into \(4, 3\).*repeat",
    "x.sum(2)": "from -2 to 1, but got 2",
    "x.long().mean()": r"mean needs floats.*\.float\(\)",
    "x.backward()": r"shape \(2, 3\).*\.mean\(\)",
    "x.detach().sum().backward()": "does not require grad.*detach",
    "x.numpy()": r"\.detach\(\)\.numpy\(\)",
    "bool(x)": r"shape \(2, 3\) is not a single number",
    "x[x]": r"\.long\(\)",
    "x[x.byte()]": "positions or a mask",
    "x.cuda()": "CPU only",
    "torch.zeros(2, device='mps')": "CPU only",
    "torch.conv2d": "out of scope",
    "torch.stack([x, x.T])": r"\(2, 3\) and \(3, 2\)",
    "torch.exp(np.ones(2))": "exp needs a Tensor, but got ndarray",
    "torch.tensor([[1], [1, 2]])": "rows of different lengths",
    "torch.tensor(np.array([1, 'a'], object))": "astype",
    "torch.zeros(4 / 2)": "`//`",
    "torch.linalg.norm(x, 2)": "matrix norm",
    "torch.add(x, x, out=x)": "out= cannot be used where a gradient is needed",
    "torch.sum(x, out=x)": "out= cannot be used where a gradient is needed",
    "torch.cat([x], out=x)": "out= cannot be used where a gradient is needed",
    "torch.zeros(2, out=x)": "out= cannot be used where a gradient is needed",
    "x.sum(dims=0)": "unexpected keyword argument 'dims'",
}


@pytest.mark.parametrize("mistake", MESSAGES)
def test_a_mistake_is_explained(mistake):
    names = {"torch": torch, "np": np, "x": torch.ones(2, 3, requires_grad=True)}
    with pytest.raises((RuntimeError, TypeError, ValueError, IndexError), match=MESSAGES[mistake]):
        eval(mistake, names)


def test_uninitialised_tensors_hold_zeros():
    assert torch.Tensor(3).tolist() == torch.empty(3).tolist() == [0, 0, 0]


def test_an_array_on_either_side_keeps_the_graph_and_cannot_spoil_it():
    x, array = torch.ones(2, requires_grad=True), np.array([2, 3], np.float32)
    y = array @ x + (x * array).sum() + (array - x).sum()
    array[:] = 0
    y.backward()
    assert x.grad.tolist() == [3, 5]


def test_numpys_own_error_settings_are_left_alone():
    x = torch.zeros(1, requires_grad=True)
    with np.errstate(all="raise"):
        x.log().backward()
        assert np.geterr()["divide"] == "raise"
    assert x.grad.item() == np.inf


def test_matplotlib_takes_tensors():
    axes, x = Figure().subplots(), torch.arange(4.0)
    assert axes.plot(x, x * x)[0].get_xydata()[-1].tolist() == [3, 9]
    assert axes.plot(list(x))[0].get_xydata()[-1].tolist() == [3, 3]
    assert axes.imshow(x.view(2, 2) > 1).get_array().shape == (2, 2)
    assert len(axes.scatter(x, x, c=x.long()).get_offsets()) == 4
    assert axes.hist(x, 2)[0].tolist() == [2, 2]
    axes.contourf(*torch.meshgrid(x, x), x.outer(x))
    axes.bar(x, x)
    axes.figure.draw_without_rendering()


@pytest.mark.parametrize("options", [{"num_samples": 1}, {"num_samples": 3, "replacement": True}])
def test_multinomial_draws_in_proportion(options):
    draws = torch.tensor([1.0, 0.0, 3.0]).expand(4000, 3).multinomial(**options)
    assert (draws.view(-1).bincount() / draws.numel()).tolist() == pytest.approx(
        [0.25, 0, 0.75], abs=0.02
    )


def test_bernoulli_draws_in_proportion():
    draws = torch.bernoulli(torch.tensor([0.1, 0.8]).expand(4000, 2))
    assert draws.mean(0).tolist() == pytest.approx([0.1, 0.8], abs=0.02)


def test_a_private_stream_is_unseen_by_other_threads_and_by_what_follows():
    def first(seed, count):
        return torch.rand(count, generator=torch.Generator().manual_seed(seed)).tolist()

    with private_stream(7), ThreadPoolExecutor(1) as pool:
        private, shared = torch.rand(1).tolist(), pool.submit(torch.rand, 1).result().tolist()
        with private_stream(8):
            torch.manual_seed(9)
        private += torch.rand(1).tolist()
    assert private == first(7, 2)
    assert shared + torch.rand(1).tolist() == first(0, 2)


def test_a_large_tensor_survives_the_trip_to_a_joblib_worker():
    from joblib import Parallel, delayed

    def doubled(x):
        return x.detach().mul_(2).sum().item()

    assert Parallel(2)([delayed(doubled)(torch.ones(600, 784))]) == [2 * 600 * 784]
