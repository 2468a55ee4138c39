"""A student's kernels, in many styles and under every reading: right, or refused by name."""

import dataclasses
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from compiled_twins import BACKENDS

import tinygrad_mlp as torch
from tinygrad_mlp import func
from tinygrad_mlp.autograd import grad, gradcheck, gradgradcheck
from tinygrad_mlp.core.apply import apply
from tinygrad_mlp.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:This step runs eagerly")

KEPT = None
CACHE = {}
LABELS = np.array([2, 0, 1])


def sample():
    return torch.from_numpy(np.random.default_rng(0).normal(size=(3, 3))).requires_grad_()


# Each reading takes a function of a matrix that gives a number.


def backward(f):
    return grad(f(x := sample()), x)


def backward_twice(f):
    y = f(x := sample())
    return grad(y, x, retain_graph=True), grad(y, x)


def second_derivative(f):
    (first,) = grad(f(x := sample()), x, create_graph=True)
    return first, grad(first.sin().sum(), x)


def compiled(f, backend):
    step = torch.compile_step(lambda: f(x), torch.optim.SGD([x := sample()], 1e-3), backend=backend)
    return [step() for _ in range(3)], x


READINGS = {
    "backward": backward,
    "backward twice": backward_twice,
    "create_graph": second_derivative,
    "jvp": lambda f: func.jvp(f, (sample(),), (sample().cos(),)),
    "jacrev": lambda f: func.jacrev(f)(sample()),
    "hessian": lambda f: func.hessian(f)(sample()),
    "vmap": lambda f: func.vmap(func.grad_and_value(f))(torch.stack([sample(), sample().T])),
    "compiled": partial(compiled, backend="numpy"),
}


def used_twice(operation):
    """With a sum whose two operands get the very same g."""
    return lambda x: (operation(x) + operation(x.cos()) + x).sin().sum()


# The cube, with its operand kept in different places


def in_default(x):
    return x**3, (lambda g, x=x: g * 3 * x**2,)


def in_partial(x):
    return x**3, [partial(lambda x, g: g * 3 * x**2, x)]


def in_global(x):
    global KEPT
    KEPT = x
    return x**3, (lambda g: g * 3 * KEPT**2,)


def in_cache(x):
    def slope():
        return 3 * CACHE["x"] ** 2

    CACHE["x"] = x
    return x**3, (lambda g: g * slope(),)


def on_function(x):
    on_function.x = x
    return x**3, (lambda g: g * 3 * on_function.x**2,)


class OnSelf:
    calls = 0

    def __call__(self, x):
        self.cache, self.calls = (x, x.shape), self.calls + 1
        return x**3, (self.backward,)

    def backward(self, g):
        assert self.calls
        self.dx = g * self.slope
        return self.dx

    @property
    def slope(self):
        return 3 * self.cache[0] ** 2


class InSlots:
    __slots__ = ("function", "x")

    def forward(self, x):
        self.x = x
        return x**3, (lambda g: g * 3 * self.x**2,)


class OnClass:
    @staticmethod
    def forward(x):
        OnClass.x = x
        return x**3, (OnClass.backward,)

    @staticmethod
    def backward(g):
        return g * 3 * OnClass.x**2


@dataclasses.dataclass(frozen=True)
class Power:
    function: int

    def __call__(self, x):
        return x**self.function, (lambda g: g * self.function * x ** (self.function - 1),)


def with_log(x, log=[]):  # noqa: B006
    def rule(g):
        log.append(g)
        return g * 3 * x**2

    return x**3, (rule,)


def with_unassigned_variable(x):
    if x.ndim > 5:
        extra = 1
    return x**3, (lambda g: g * 3 * x**2 if x.ndim < 5 else extra,)


# The cube, with edits


def edits_g(x):
    def rule(g):
        g *= 3 * x**2
        return g

    return x**3, (rule,)


def edits_operand(x):
    slope = 3 * x**2
    x **= 3
    return x, (lambda g: g * slope,)


def edits_what_it_kept(x):
    slope = x**2

    def rule(g):
        dx = slope
        dx *= 3
        dx *= g
        return dx

    return x**3, (rule,)


def edits_copies(x):
    flat, same, corner, total = x.flatten(), +x, x[0, 0], x.sum()
    turned, other = x.T.reshape(-1), total
    flat[0] = same[1] = turned[2] = 7
    corner += 1
    other += 1
    return x**3 + (total - x.sum()), (lambda g: g * 3 * x**2,)


def edits_views(x):
    def rule(g):
        dx = np.zeros_like(x)
        top, rest = dx[0], dx.T[:, 1:]
        top += g[0]
        rest[...] = g[1:].T
        dx.reshape(-1)[:] *= 3
        return np.multiply(dx, x**2, out=dx)

    return x**3, (rule,)


CUBES = {
    **{
        kernel.__name__: kernel
        for kernel in (
            *(in_default, in_partial, in_global, in_cache, on_function, with_log, edits_g),
            *(with_unassigned_variable, edits_operand, edits_what_it_kept, edits_copies),
            edits_views,
        )
    },
    "on_self": OnSelf(),
    "in_slots": InSlots().forward,
    "on_class": OnClass.forward,
    "dataclass": Power(3),
    "partial": partial(lambda n, x: Power(n)(x), 3),
}


def softmax(x):
    exps = np.exp(x - x.max(axis=1, keepdims=True))
    p = exps / np.sum(exps, axis=1, keepdims=True)
    return p, (lambda g: p * (g - (g * p).sum(axis=1, keepdims=True)),)


def centre(x):
    return x - x.mean(axis=0), (lambda g: g - np.mean(g, axis=0),)


def gram(x):
    return np.dot(x.T, x), (lambda g: x.dot(g + g.T),)


def relu(x):
    def rule(g):
        dx = np.array(g, copy=True) if type(g) is np.ndarray else g.copy()
        dx[x <= 0] = 0
        return dx

    out = x.copy()
    out[out < 0] = 0
    return out, (rule,)


def softmax_loss(x):
    n = x.shape[0]
    x -= np.max(x, axis=1, keepdims=True)
    probs = np.exp(x)
    probs /= probs.sum(axis=1, keepdims=True)

    def rule(g):
        dx = probs
        dx[range(n), LABELS] -= 1
        dx /= n
        return dx * g

    return -np.log(probs[np.arange(n), LABELS]).mean(), (rule,)


def row_maximum(x):
    rows, best = np.arange(len(x)), x.argmax(axis=1)

    def rule(g):
        dx = np.zeros_like(x)
        dx[rows, best] = g
        return dx

    return x[rows, best], (rule,)


TEXTBOOK = {
    softmax: lambda x: x.softmax(1),
    centre: lambda x: x - x.mean(0),
    gram: lambda x: x.T @ x,
    relu: torch.relu,
    softmax_loss: lambda x: torch.nn.functional.cross_entropy(x, torch.tensor(LABELS)),
    row_maximum: lambda x: x.amax(1),
}


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("style", CUBES)
def test_any_style_is_right(style, reading):
    found = READINGS[reading](used_twice(partial(apply, CUBES[style])))
    assert_close(found, READINGS[reading](used_twice(lambda x: x**3)))
    assert "Backward" in repr(apply(CUBES[style], sample()))


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("kernel", TEXTBOOK)
def test_textbook_numpy_is_right(kernel, reading):
    found = READINGS[reading](used_twice(partial(apply, kernel)))
    assert_close(found, READINGS[reading](used_twice(TEXTBOOK[kernel])))


@pytest.mark.parametrize("kernel", TEXTBOOK)
def test_textbook_numpy_passes_the_checks(kernel):
    assert gradcheck(partial(apply, kernel), sample(), check_forward_ad=True)
    assert gradgradcheck(partial(apply, kernel), sample())


@pytest.mark.parametrize("backend", BACKENDS)
def test_textbook_numpy_is_really_compiled(backend):
    x, kernels = sample(), [*TEXTBOOK, CUBES["on_self"], edits_views]
    loss = lambda: sum(apply(kernel, x).sin().sum() for kernel in kernels)  # noqa: E731
    step = torch.compile_step(loss, torch.optim.SGD([x], 0.01), backend=backend)
    for _ in range(3):
        expected = grad(loss(), x)[0]
        step()
        assert step.ran_as == backend
        assert_close(x.grad, expected)


@pytest.mark.parametrize("style", CUBES)
def test_later_edits_of_the_operand_and_the_result_do_no_harm(style):
    x = sample()
    operand = x.clone()
    y = apply(CUBES[style], operand)
    operand.detach().zero_()
    y.detach().numpy()[...] = 0
    assert_close(grad(y.sum(), x)[0], 3 * x**2)


def test_a_function_that_keeps_its_input_on_ctx_is_guarded_too():
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.x = x
            return x * x

        @staticmethod
        def backward(ctx, g):
            return g.mul_(2 * ctx.x)

    assert_close(backward(used_twice(Square.apply)), backward(used_twice(torch.square)))
    y = Square.apply(x := sample() * 1)
    x.mul_(5)
    with pytest.raises(RuntimeError, match=r"SquareBackward needs .* inplace"):
        y.sum().backward()


def reads(settings):
    def scaled(x):
        return x * np.asarray(settings.scale), (lambda g: g * np.asarray(settings.scale),)

    return scaled


@pytest.mark.parametrize("x", [0.0, 1.0])
@pytest.mark.parametrize("kind", [float, np.array, torch.tensor])
def test_an_outside_value_that_changes_before_backward_is_refused(kind, x):
    settings = SimpleNamespace(scale=kind(2.0))
    y = apply(reads(settings), torch.tensor(x, requires_grad=True))
    settings.scale += 1
    with pytest.raises(RuntimeError, match="kernel scaled reads has been changed"):
        y.backward()


@pytest.mark.parametrize("kind", [int, float, np.array, torch.tensor])
def test_a_compiled_step_follows_an_outside_value(kind):
    settings, w = SimpleNamespace(scale=kind(2)), torch.ones(2, requires_grad=True)
    optimizer = torch.optim.SGD([w], lr=0.1)
    step = torch.compile_step(lambda: apply(reads(settings), w).sum(), optimizer, backend="numpy")
    for scale in (2, 2, 3, 4, 2):
        settings.scale += scale - settings.scale
        step()
        assert w.grad.tolist() == [scale, scale]


def dropout(x):
    mask = np.random.default_rng().random(x.shape) + 1
    return x * mask, (lambda g: g * mask,)


def test_a_kernel_that_draws_is_right_or_refused():
    x = torch.ones(50, dtype=torch.float64, requires_grad=True)
    y = apply(dropout, x)
    assert_close(grad(y.sum(), x, retain_graph=True)[0], y)
    assert_close(*func.jvp(partial(apply, dropout), (x,), (x,)))
    with pytest.raises(RuntimeError, match=r"dropout runs again.*random"):
        grad(y.sum(), x, create_graph=True)
    optimizer = torch.optim.SGD([x], lr=0)
    step = torch.compile_step(lambda: apply(dropout, x).sum(), optimizer, backend="numpy")
    losses = [step().item() for _ in range(4)]
    assert len(set(losses)) == 4 and losses[-1] == pytest.approx(x.grad.sum().item())


def test_vmap_shares_a_kernels_draws_only_if_asked():
    with pytest.raises(RuntimeError, match="dropout draws random numbers"):
        torch.vmap(partial(apply, dropout))(torch.ones(2, 5))
    assert_close(*torch.vmap(partial(apply, dropout), randomness="same")(torch.ones(2, 5)))


def test_a_mask_on_self_that_a_second_use_overwrote_is_refused():
    class Dropout:
        def __call__(self, x):
            self.mask = np.random.default_rng().random(x.shape)
            return x * self.mask, (lambda g: g * self.mask,)

    with pytest.raises(RuntimeError, match="kernel Dropout reads has been changed"):
        backward(used_twice(partial(apply, Dropout())))


def into_plain_zeros(x):
    def rule(g):
        dx = np.zeros(x.shape)
        np.add(dx, g * 3 * x**2, out=dx)
        return dx

    return x**3, (rule,)


def through_asarray(x):
    return np.asarray(x) ** 3, (lambda g: np.asarray(g) * 3 * x**2,)


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize(
    ("kernel", "words"), [(into_plain_zeros, "np.zeros_like"), (through_asarray, "np.asarray")]
)
def test_what_only_plain_arrays_can_do_is_right_or_refused(kernel, words, reading):
    run = partial(READINGS[reading], used_twice(partial(apply, kernel)))
    if reading in ("backward", "backward twice", "compiled"):
        assert_close(run(), READINGS[reading](used_twice(lambda x: x**3)))
    else:
        with pytest.raises(NotImplementedError, match=words):
            run()


MISTAKES = {
    "no rules": (lambda x: x * 2, "must return its value and its rules.*last comma"),
    "nothing": (lambda x: None, "must return its value and its rules"),
    "no comma": (lambda x: (x * 2, (lambda g: g * 2)), "not a tuple of functions.*last comma"),
    "gradients for rules": (lambda x: (x * 2, (x * 0 + 2,)), "not a tuple of functions"),
    "empty rules": (lambda x: (x * 2, ()), "no rule for operand 0"),
    "too many rules": (lambda x: (x, (abs, abs)), "more rules than operands"),
    "a list as value": (lambda x: ([x], (abs,)), "value .* must be a NumPy array"),
    "a mask as value": (lambda x: (x > 0, (lambda g: g,)), "value is bool.*astype"),
    "no return in the rule": (lambda x: (x, (lambda g: None,)), "rule 0 .* not None"),
    "a tuple from the rule": (lambda x: (x, (lambda g: (g,),)), "rule 0 .* NumPy array"),
    "flat gradient": (lambda x: (x, (lambda g: g.ravel(),)), r"shape \(9,\).*shape \(3, 3\)"),
    "not broadcast": (lambda x: (x.sum(0), (lambda g: g,)), r"shape \(3,\).*broadcast"),
    "one more axis": (lambda x: (x, (lambda g: g[None],)), r"shape \(1, 3, 3\)"),
    "a rule without g": (lambda x: (x, (lambda: x,)), "positional argument"),
}


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named(mistake, reading):
    kernel, words = MISTAKES[mistake]
    with pytest.raises((TypeError, RuntimeError), match=f"(?s){words}"):
        READINGS[reading](used_twice(partial(apply, kernel)))


@pytest.mark.parametrize("reading", READINGS)
def test_a_gradient_in_another_dtype_gets_its_operands(reading):
    def double(x):
        return 2 * x, (lambda g: (2 * g).astype(np.float32),)

    found = READINGS[reading](used_twice(partial(apply, double)))
    assert_close(found, READINGS[reading](used_twice(lambda x: 2 * x)), rtol=1e-4, atol=1e-5)


def test_a_rule_that_forgets_g_is_refused_by_forward_mode():
    def square(x):
        return x * x, (lambda g: 2 * x,)

    with pytest.raises(RuntimeError, match="square is not linear in g"):
        func.jvp(partial(apply, square), (sample(),), (sample(),))
