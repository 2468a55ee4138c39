"""Each box answers NumPy's spellings as a real array does, and its table has every primitive."""

import re

import numpy as np
import pytest
from compiled_twins import BACKENDS

import tinygrad_mlp as torch
from tinygrad_mlp.compiler.printing.plain_numpy import FORMS
from tinygrad_mlp.core.apply import apply
from tinygrad_mlp.engine.batched import RULES, Batched
from tinygrad_mlp.engine.box import Box, Unsupported, innermost
from tinygrad_mlp.engine.editable import Editable, opened
from tinygrad_mlp.engine.forward import Dual
from tinygrad_mlp.engine.lifted import KERNEL_OF, Lifted
from tinygrad_mlp.engine.modes import new_level
from tinygrad_mlp.engine.node import Node
from tinygrad_mlp.engine.spellings import SPELLINGS
from tinygrad_mlp.kernels.primitives import ELEMENTWISE, FLAT, PRIMITIVES

X, OTHER, TANGENT = np.random.default_rng(0).uniform(0.1, 0.9, (3, 2, 3, 4))

# np.f(x, ...) is also tried as x.f(...), if arrays have that method. m is x[0], and v is x[0, 0].
CALLS = """
np.sum(x); np.sum(x, 1); np.sum(x, axis=(0, -1), keepdims=True); np.sum(x > 0.5, 0); np.sum(x, ())
np.sum(x, 0, np.float32); np.sum(x, axis=np.int64(1))
np.mean(x); np.mean(x, -1, keepdims=True); np.mean(x > 0.5); np.var(x); np.var(x, 1, ddof=1)
np.std(x, axis=0); np.std(x, (0, 1), keepdims=True); np.max(x); np.max(x, 1); np.amax(x, (0, 2))
np.min(x, -1, keepdims=True); np.amin(x); np.argmax(x); np.argmax(x, -1)
np.argmin(x, keepdims=True)
np.argmin(x, 1, keepdims=True); np.argsort(x); np.argsort(x, 0); np.argsort(x, axis=None)
np.all(x > 0.2); np.all(x > 0.2, 1, keepdims=True); np.any(x > 0.8, axis=-1)
np.cumsum(x); np.cumsum(x, 1); np.cumsum(x > 0.5, -1); np.prod(x, 1); np.prod(m); np.cumprod(x, 2)
np.linalg.norm(x); np.linalg.norm(m, 'fro'); np.linalg.norm(x, 2, -1, True); np.linalg.norm(v, 1)
np.linalg.norm(x, axis=1); np.linalg.norm(x, np.inf, 1); np.trace(m); np.trace(x); np.trace(m, 1)
np.astype(x, np.float32); np.astype(x > 0.5, float); np.astype(x * 9, int); np.copy(x); np.ravel(x)
np.reshape(x, -1); np.reshape(x, (4, -1)); np.reshape(x, [24]); x.reshape(6, 4); x.flatten()
x.reshape(np.array([6, 4])); np.transpose(x); np.transpose(x, (1, 0, -1)); x.transpose(2, 0, 1)
x.T; x.mT; v.T; np.swapaxes(x, 0, -1); np.moveaxis(x, 0, -1); np.moveaxis(x, -1, 1)
np.moveaxis(x, (0, 1), (2, 0)); np.expand_dims(x, -1); np.expand_dims(x, (0, 2)); np.squeeze(x[:1])
np.squeeze(x[:1][:1], 0); np.flip(x); np.flip(x, 1); np.flip(x, ()); np.broadcast_to(v, (2, 4))
np.broadcast_to(v[0], 3); np.concatenate([x, x * 2]); np.concatenate((m, np.ones((3, 1))), axis=-1)
np.concatenate([x, v], None); np.concatenate([[0.0], v]); np.stack([m, m * 2]); np.stack([v, v], -1)
np.stack([v[0], 1.0]); np.hstack([v, v]); np.hstack([m, m]); np.hstack([v[0], v, 1.0])
np.vstack([v, m]); np.vstack([v, [1.0, 2, 3, 4]]); np.vstack([v[0], v[1]])
np.where(x > 0.5, x, 0); np.where(x > 0.5, 1.0, -x); np.where(x > 0.5, 1, 0); np.where(x, m, v)
np.where([True, False] * 2, x, 0); np.clip(x, 0.3, 0.6); np.clip(x, None, 0.5); np.clip(x, v, None)
np.clip(x, 0.6, 0.3); x.clip(min=0.5); np.clip(x, a_min=0.2, a_max=0.7); np.clip(0.5, x, 1)
np.full_like(x, 2); np.full_like(x, v[0]); np.zeros_like(x); np.ones_like(x, dtype=bool)
np.zeros_like(x > 0); np.zeros_like(x, float); np.ones_like(x.argmax(0)); np.empty_like(x).shape
np.matmul(m, m.T); m @ v; v @ m.T; v @ v; x @ v; v @ x.mT; x @ m.T; m @ [1.0, 2, 3, 4]
np.dot(m, m.T); np.dot(v, v); np.dot(x, v); np.dot(m, 2.0); np.dot(np.ones(3), m); np.vdot(x, x)
np.dot([1.0, 2, 3], m); np.outer(v, m); np.outer([1.0, 2], v); np.einsum('ij,kj->ik', m, m)
np.isclose(x, m); np.logaddexp(x, 0); np.logaddexp(x, v); np.take_along_axis(x, x.argsort(1), 1)
np.take_along_axis(x, x.argmax(-1)[..., None], axis=-1); np.repeat(x, 2, 1); np.repeat(v, 2)
np.tile(v, (2, 2)); np.roll(x, 1, 2); np.diag(v); np.diag(m, 1); np.tril(x); np.triu(m, 1)
np.square(x); np.reciprocal(x); np.positive(x); np.fabs(x - 0.5); np.round(x, 1); np.round(x * 9)
np.round(x.argmax(0)); np.exp2(x); np.log2(x); np.hypot(x, v); np.logical_and(x > 0.5, m)
np.logical_or(x > 0.5, m < 0.2); np.logical_not(x > 0.5); np.shape(x); np.ndim(x); np.size(x)
np.size(x, 1); np.result_type(x, 1.0).itemsize; np.add.reduce(x); np.maximum.reduce(x, axis=None)
np.minimum.reduce(x, 1, keepdims=True); x ** 2; 2 ** x; x ** v; -x; +x; abs(x - 0.5); x % 0.25
x // 0.25; 1 - x; 1 / x; x * [1, 2, 3, 4]; [1, 2, 3, 4] - x; x + (1, 2, 3, 4); (x > 0.5) * x
~(x > 0.5); (x > 0.3) & (x < 0.7); x[1]; x[-1, ::-1, 1:]; x[..., None]; x[1, 2, 3]; x[[1, 0, 1]]
m[range(3), [0, 2, 1]]; m[np.arange(3), m.argmax(1)]; x[:, [0, 2], 1]; x[0, :, [1, 2]]
m[:, np.array([True, False] * 2)]; len(x); sum(x); x.size; np.sort(x); np.sort(x, axis=0)
np.take(x, [2, 0], axis=1); np.take(v, [1, 1]); np.atleast_2d(v); np.atleast_1d(v[0])
np.arcsinh(x - 0.5); np.arccosh(x + 1); m[:, np.arange(4) > 0].mean()
"""
FUNCTIONS = [call.strip() for line in CALLS.split("\n") for call in line.split(";") if call]
METHODS = [
    f"({found[2]}).{found[1]}({found[3] or ''})"
    for call in FUNCTIONS
    if (found := re.fullmatch(r"np\.(\w+)\(([xmv][^,()]*)(?:, (.*))?\)", call))
    and callable(getattr(np.ndarray, found[1], None))
    and found[1] != "sort"  # which works in place
    and "a_min" not in call
]
UFUNCS = [
    f"np.{f.__name__}({', '.join(['x', 'v'][: f.nin])})"
    for f in sorted((f for f in ELEMENTWISE if isinstance(f, np.ufunc)), key=repr)
    if not f.__name__.startswith(("bitwise", "invert", "arccosh"))
]
EXPRESSIONS = FUNCTIONS + METHODS + UFUNCS


def value_of(expression, x):
    return eval(expression, {"np": np, "x": x, "m": x[0], "v": x[0, 0]})


def assert_equal(found, expected):
    assert np.shape(found) == np.shape(expected)
    found, expected = np.asarray(innermost(found)), np.asarray(expected)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found * 1.0, expected * 1.0, 1e-6)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_box_gives_what_an_array_gives(expression):
    expected = value_of(expression, X)
    assert_equal(value_of(expression, Lifted(X, Node(X))), expected)
    assert_equal(opened(value_of(expression, Editable(X))), expected)

    batch = value_of(expression, Batched(np.stack([X, OTHER]), new_level(2)))
    samples = batch.value if isinstance(batch, Box) else [batch, batch]
    assert_equal(samples[0], expected)
    assert_equal(samples[1], value_of(expression, OTHER))

    dual = value_of(expression, Dual(X, TANGENT, new_level()))
    assert_equal(dual, expected)
    if np.asarray(expected).dtype == np.float64:
        up, down = (value_of(expression, X + nudge * TANGENT) for nudge in (1e-7, -1e-7))
        np.testing.assert_allclose(getattr(dual, "tangent", 0), (up - down) / 2e-7, 1e-5, 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("start", range(4))
def test_a_compiled_step_gives_what_an_array_gives(start, backend):
    w, found = torch.tensor(X, requires_grad=True), {}

    def kernel(x, *, expression):
        value = value_of(expression, x)
        return value if hasattr(value, "dtype") else np.array(value), ()

    def loss():
        for expression in EXPRESSIONS[start::4]:
            found[expression] = apply(kernel, w.detach() * 1, expression=expression).clone()
        return w.sum()

    step = torch.compile_step(loss, torch.optim.SGD([w], lr=0), backend=backend)
    step()
    assert step.ran_as == backend
    for expression, value in found.items():
        assert_equal(value.numpy(), value_of(expression, X))


def test_every_spelling_has_an_example():
    assert not [f.__name__ for f in SPELLINGS if f".{f.__name__}(" not in CALLS]


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("np.median(x)", "np.median"),
        ("np.add.at(x, 0, 1)", "np.add.at"),
        ("np.exp(x, where=x > 0)", "np.exp with where="),
        ("np.max(x, initial=0)", "np.max with initial="),
        ("x.max(initial=0)", "np.max with initial="),
        ("x.reshape(-1, order='F')", "np.reshape with order="),
        ("np.reshape(x, -1, order='F')", "np.reshape"),
        ("np.where(x > 0)", "np.where"),
        ("np.zeros_like(x, shape=3)", "np.zeros_like"),
        ("np.linalg.norm(m, 2)", "np.linalg.norm"),
        ("x.sort()", "sort"),
        ("x.tolist()", "tolist"),
        ("np.asarray(x)", "np.asarray"),
        ("float(v[0])", "float"),
        ("int(v[0])", "int"),
        ("np.eye(4)[m.argmax(1)]", "index"),
    ],
)
def test_anything_else_is_refused_by_name_with_the_list_of_what_works(expression, name):
    with pytest.raises(Unsupported, match=rf"(?s){name}.*concatenate"):
        value_of(expression, Batched(np.stack([X, OTHER]), new_level(2)))


def test_each_reading_has_every_primitive():
    assert not PRIMITIVES - FLAT - KERNEL_OF.keys()
    assert not PRIMITIVES - ELEMENTWISE - RULES.keys()
    assert not {f for f in PRIMITIVES if not isinstance(f, np.ufunc)} - FORMS.keys()
