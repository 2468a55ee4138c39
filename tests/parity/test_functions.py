"""Each line gives PyTorch's values and derivatives, and the same under vmap and compile_step."""

from functools import partial

import numpy as np
import pytest
from compiled_twins import assert_agree, assert_same
from parity import compare, lines
from parity.four_ways import blend, derivatives, inputs, results

import tinygrad_mlp
from tinygrad_mlp.core.apply import apply

torch = pytest.importorskip("torch")


def failure(line, dtype, order, must_raise=False):
    case = partial(derivatives, line, dtype, order)
    return compare.failure(case, torch, tinygrad_mlp, must_raise)


@pytest.mark.parametrize("line", lines.EVERYWHERE + lines.FIRST_ORDER + lines.EAGER)
def test_values_and_gradients(line):
    assert failure(line, "float32", 1) is None


@pytest.mark.parametrize("line", lines.EVERYWHERE)
def test_second_derivatives(line):
    assert failure(line, "float64", 2) is None


@pytest.mark.parametrize("line", lines.VALUES)
def test_values(line):
    assert failure(line, "float32", 0) is None


@pytest.mark.parametrize("line", lines.REFUSED)
def test_both_refuse(line):
    assert failure(line, "float32", 1, must_raise=True) is None


@pytest.mark.parametrize("line", lines.EVERYWHERE)
def test_float16_stays_float16_and_close(line):
    halves = inputs(tinygrad_mlp, line, "float16")
    wide = results(tinygrad_mlp, line, {name: x.float() for name, x in halves.items()})
    for got, want in zip(results(tinygrad_mlp, line, halves), wide, strict=True):
        assert_same(got, want.half() if want.is_floating_point() else want, 5e-2)


@pytest.mark.parametrize("line", lines.EVERYWHERE + lines.FIRST_ORDER)
def test_vmap_equals_a_loop(line):
    T, floats = tinygrad_mlp, inputs(tinygrad_mlp, line, "float64")
    batches = [T.stack([x, x * 0.9]).requires_grad_() for x in floats.values()]

    def one(*sample):
        return tuple(results(T, line, dict(zip(floats, sample, strict=True))))

    def with_gradients(outputs):
        total = blend(T, outputs)
        return outputs, total is not None and T.autograd.grad(total, batches, allow_unused=True)

    looped = [T.stack(parts) for parts in zip(*map(one, *batches), strict=True)]
    assert_same(with_gradients(T.func.vmap(one)(*batches)), with_gradients(looped), 1e-9)


@pytest.mark.parametrize("line", lines.EVERYWHERE + lines.FIRST_ORDER)
def test_a_compiled_step_equals_an_eager_one(line):
    T = tinygrad_mlp

    def program(make_step):
        floats = {name: x.requires_grad_() for name, x in inputs(T, line, "float32").items()}
        outputs = []

        def loss_fn():
            outputs.extend(results(T, line, {name: x * 1 for name, x in floats.items()}))
            return blend(T, [*outputs, *floats.values()])

        make_step(loss_fn, T.optim.SGD(floats.values(), lr=0.0))()
        return outputs, [x.grad for x in floats.values()]

    assert_agree(program, "numpy")


@pytest.mark.parametrize("line", lines.IN_KERNELS)
def test_numpy_spellings_give_numpys_values_on_a_box(line):
    def kernel(x):
        return eval(line, {"np": np, "x": x}), ()

    batch = tinygrad_mlp.randn(2, 3, 5)
    expected = np.stack([kernel(x)[0] for x in batch.numpy()])
    assert_same(tinygrad_mlp.func.vmap(partial(apply, kernel))(batch), expected)


def test_an_edit_of_a_diagonal_reaches_the_matrix_under_vmap():
    def tripled(x):
        y = x * 2
        y.diagonal(1).mul_(3)
        return y

    batch = tinygrad_mlp.randn(2, 3, 4)
    assert_same(tinygrad_mlp.vmap(tripled)(batch), tinygrad_mlp.stack([*map(tripled, batch)]))


def test_cdist_keeps_short_distances_far_from_the_origin():
    x = (tinygrad_mlp.randn(40, 5) / 100 + 1000).requires_grad_()
    ways = [tinygrad_mlp.cdist(x, x), (x[:, None] - x).norm(dim=-1)]
    assert_same(*[(d, tinygrad_mlp.autograd.grad(d.sum(), x)) for d in ways])


def test_a_printed_step_with_special_functions_runs_alone():
    w = tinygrad_mlp.tensor([0.2, 0.5], requires_grad=True)
    optimizer, printed = tinygrad_mlp.optim.SGD([w], lr=0.0), {"__name__": "__main__"}
    step = tinygrad_mlp.compile_step(
        lambda: (w.erf() * w.erfinv() * w.lgamma() * w.digamma()).prod(), optimizer, backend="numpy"
    )
    loss = step().item()
    exec(step.source(), printed)
    assert printed["loss"] == pytest.approx(loss)
