"""Every kernel: forward mode against finite differences, and vmap against a loop."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from kernels.kernel_examples import EXAMPLES, Draw

import tinygrad_mlp as torch
from tinygrad_mlp.autograd import gradcheck
from tinygrad_mlp.core.apply import apply
from tinygrad_mlp.kernels.registry import KERNELS

WITHOUT_RULES = {"no_gradient", "running_mean", "running_variance"}
SAMPLES = 3


def as_tensors(operands):
    return [
        torch.tensor(x, requires_grad=x.dtype.kind == "f") if isinstance(x, np.ndarray) else x
        for x in operands
    ]


@pytest.mark.parametrize("name", sorted(KERNELS.keys() - WITHOUT_RULES))
@settings(max_examples=8)
@given(data=st.data())
def test_forward_mode_matches_finite_differences(name, data):
    operands, options = EXAMPLES[name](Draw(data))
    tensors = as_tensors(operands)
    if any(getattr(x, "requires_grad", False) for x in tensors):
        checks = {"check_forward_ad": True, "check_backward_ad": False, "atol": 1e-6, "rtol": 1e-6}
        assert gradcheck(lambda *xs: apply(KERNELS[name], *xs, **options), tensors, **checks)


def varied(x, rng):
    """Samples like x. Floats stay in their domain, and indices in their range."""
    if x.dtype.kind == "f":
        return np.stack([x * (1 - 0.02 * i) for i in range(SAMPLES)])
    return np.stack([rng.permutation(x.reshape(-1)).reshape(x.shape) for _ in range(SAMPLES)])


@pytest.mark.parametrize("name", sorted(KERNELS))
@settings(max_examples=15)
@given(data=st.data())
def test_vmap_matches_a_loop_with_any_operands_batched(name, data):
    draw = Draw(data)
    operands, options = EXAMPLES[name](draw)
    # A batch of masks cannot be an index: the samples' results would differ in shape.
    able = [
        i
        for i, x in enumerate(operands)
        if isinstance(x, np.ndarray) and not (x.dtype == bool and "key" in options)
    ]
    chosen = data.draw(st.sets(st.sampled_from(able), min_size=1))
    dims = tuple(0 if i in chosen else None for i in range(len(operands)))
    tensors = as_tensors(
        [varied(x, draw.rng) if i in chosen else x for i, x in enumerate(operands)]
    )

    def f(*xs):
        return apply(KERNELS[name], *xs, **options)

    def looped(g):
        each = [[x[n] if i in chosen else x for i, x in enumerate(tensors)] for n in range(SAMPLES)]
        return [g(*sample) for sample in each]

    got, expected = torch.vmap(f, dims)(*tensors), torch.stack(looped(f))
    torch.testing.assert_close(got, expected)
    if expected.requires_grad:
        moving = tuple(i for i, x in enumerate(tensors) if getattr(x, "requires_grad", False))
        leaves, g = [tensors[i] for i in moving], torch.randn_like(expected)
        through = [torch.autograd.grad(y, leaves, g, allow_unused=True) for y in (got, expected)]
        torch.testing.assert_close(*through)

        slopes = torch.func.grad(lambda *xs: f(*xs).sin().sum(), moving)
        by_loop = tuple(torch.stack(column) for column in zip(*looped(slopes), strict=True))
        torch.testing.assert_close(torch.vmap(slopes, dims)(*tensors), by_loop)
