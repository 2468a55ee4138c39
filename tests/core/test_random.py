"""Seeded draws are PyTorch's, and their state can be kept."""

import numpy as np
import pytest

import tinygrad_mlp as torch
import tinygrad_mlp.nn.functional as F
from tinygrad_mlp.core.random import private_stream


def draws():
    made = torch.randn(3), torch.rand(700), F.dropout(torch.ones(99), 0.3), torch.randperm(9)
    return [x.tolist() for x in made]


@pytest.mark.parametrize("before", [lambda: None, draws, lambda: torch.randn(2)])
def test_a_saved_state_gives_the_same_draws_dropout_included(before, tmp_path):
    torch.manual_seed(2**63 + 5)
    before()
    torch.save({"rng": torch.get_rng_state()}, tmp_path / "run")
    expected = draws()
    for _ in range(2):
        torch.seed()
        draws()
        torch.set_rng_state(torch.load(tmp_path / "run")["rng"])
        assert draws() == expected and torch.initial_seed() == 2**63 + 5


def test_a_state_is_a_copy_and_moves_between_generators():
    state = torch.get_rng_state()
    assert state.dtype is torch.uint8 and state.ndim == 1
    twin = torch.Generator().set_state(state)
    state.zero_()
    assert torch.equal(torch.randn(40, generator=twin), torch.randn(40))
    assert torch.equal(twin.get_state(), torch.get_rng_state())


def test_a_private_stream_has_its_own_state():
    outer = torch.get_rng_state()
    with private_stream(7):
        state, expected = torch.get_rng_state(), draws()
        torch.set_rng_state(state)
        assert draws() == expected
    assert torch.equal(torch.get_rng_state(), outer)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda state: state.tolist(), "uint8 tensor"),
        (lambda state: state.float(), "uint8 tensor"),
        (lambda state: state[1:], "bytes"),
        (lambda state: state * 0, "damaged"),
        (lambda state: state * 0 + 255, "damaged"),
    ],
)
def test_a_bad_state_is_refused_and_changes_nothing(spoil, words):
    state = torch.get_rng_state()
    with pytest.raises((TypeError, RuntimeError), match=words):
        torch.set_rng_state(spoil(state))
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    "draw",
    [
        "T.rand(n)",
        "T.rand(n, dtype=T.float64)",
        "T.rand(n, dtype=T.float16)",
        "T.randn(n)",
        "T.randn(n, dtype=T.float64)",
        "T.randn(n, dtype=T.float16)",
        "T.randint(-3, 10, (n,))",
        "T.randint(2**40, (n,))",
        "T.randperm(n)",
    ],
)
def test_draws_of_every_length_are_pytorchs(draw):
    def run(T):
        T.manual_seed(5)
        sizes = [*range(40), 1, 0, 1, 300, 301, 302, 499, 500, 512, 1024, 12800, 20001]
        return np.concatenate([eval(draw, {"T": T, "n": n}).numpy() for n in sizes])

    got, want = run(torch), run(pytest.importorskip("torch"))
    assert got.dtype == want.dtype
    rounding = 10 * np.finfo(got.dtype).resolution if "randn" in draw else 0
    np.testing.assert_allclose(got, want, rtol=0, atol=rounding)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "draw",
    [
        "T.bernoulli(p)",
        "T.zeros(3, 900).bernoulli_(p[0])",
        "p.bernoulli_(0.3)",
        "T.multinomial(p, 1)",
        "T.multinomial(p[0], 1, True)",
        "T.multinomial(p, 50)",
        "T.multinomial(p, 3000, True)",
    ],
)
def test_bernoulli_and_multinomial_draw_as_in_pytorch(draw, dtype):
    def run(T):
        T.manual_seed(6)
        p = T.rand(3, 900, dtype=getattr(T, dtype))
        return eval(draw, {"T": T, "p": p}).tolist(), T.rand(1).item()

    assert run(torch) == run(pytest.importorskip("torch"))
