"""torch.linalg against PyTorch, under every transform, and where a gradient does not exist."""

import numpy as np
import pytest
from compiled_twins import BACKENDS, assert_agree, assert_same

import tinygrad_mlp as torch
from tinygrad_mlp import linalg
from tinygrad_mlp.autograd import gradcheck, gradgradcheck


def gram(T, a):
    return a @ a.mT + T.eye(a.shape[-1], dtype=a.dtype)


# Each is a function of the library and a square matrix. Squares hide the signs of vectors.
SMOOTH = {
    "solve": lambda T, a: T.linalg.solve(a, a.sin()[..., :2]),
    "solve vectors": lambda T, a: T.linalg.solve(a, a.cos()[..., 0]),
    "solve broadcast": lambda T, a: T.linalg.solve(a, a.reshape(-1)[:3]),
    "solve right": lambda T, a: T.linalg.solve(a, a.sin()[..., :2, :], left=False),
    "triangular": lambda T, a: T.linalg.solve_triangular(a, a.reshape(-1, 3)[:3], upper=True),
    "unit": lambda T, a: T.linalg.solve_triangular(a, a, upper=False, unitriangular=True),
    "inv": lambda T, a: T.linalg.inv(a) + T.inverse(a) + a.inverse(),
    "det": lambda T, a: T.linalg.det(a) + T.det(a) + a.det(),
    "slogdet": lambda T, a: T.linalg.slogdet(a).sign * T.slogdet(a).logabsdet + a.slogdet()[1],
    "logdet": lambda T, a: T.logdet(gram(T, a)) + gram(T, a).logdet(),
    "cholesky": lambda T, a: T.linalg.cholesky(gram(T, a)),
    "upper": lambda T, a: T.linalg.cholesky(gram(T, a), upper=True),
    "eigvalsh": lambda T, a: T.linalg.eigvalsh(a + a.mT),
    "eigh": lambda T, a: (e := T.linalg.eigh(a + a.mT)).eigenvectors ** 2 * e[0][..., None],
}
FIRST_ORDER = {
    "one triangle": lambda T, a: T.linalg.eigvalsh(a) + T.linalg.eigh(a, "U")[1][..., 0] ** 2,
    "cholesky's triangle": lambda T, a: T.linalg.cholesky(a + 9 * T.eye(3, dtype=a.dtype)),
    "svdvals": lambda T, a: T.linalg.svdvals(a[..., :2]) + T.linalg.svd(a[..., :2, :]).S,
    "lstsq's B": lambda T, a: T.linalg.lstsq(a.detach()[..., :2], a.sin()).solution,
}
VALUES = {
    "svd": lambda T, a: [x.abs() for x in T.linalg.svd(a[..., :2])],
    "thin svd": lambda T, a: [x.abs() for x in T.linalg.svd(a[..., :2, :], full_matrices=False)],
    "qr": lambda T, a: [T.linalg.qr(a[..., :2], mode) for mode in ("reduced", "complete", "r")],
    "pinv": lambda T, a: [T.linalg.pinv(x) for x in (a, a[..., :2], a[..., [0, 0, 1]], a * 0)],
    "cuts": lambda T, a: [T.linalg.pinv(a, 0.5), T.linalg.pinv(a, atol=1.0, hermitian=True)],
    "rank": lambda T, a: [
        T.linalg.matrix_rank(a[..., [0, 0, 1]]),
        T.linalg.matrix_rank(a, rtol=0.5),
    ],
    "lstsq": lambda T, a: [
        T.linalg.lstsq(a[..., :2], b, driver=driver)
        for driver in (None, "gels", "gelsd")
        for b in (a.sin(), a.cos()[..., 0])
    ],
    "wide lstsq": lambda T, a: T.linalg.lstsq(a[..., :2, :], a[..., :2, :1].sin(), driver="gelss"),
    "negative and singular": lambda T, a: [a.logdet(), (a * 0).slogdet(), (a * 0).logdet()],
}


def matrices(*batch, dtype=np.float64):
    return np.random.default_rng(3).normal(size=(*batch, 3, 3)).astype(dtype)


def as_arrays(x):
    return [as_arrays(part) for part in x] if isinstance(x, list | tuple) else x.detach().numpy()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("batch", [(), (3,), (2, 1)])
@pytest.mark.parametrize("name", [*SMOOTH, *FIRST_ORDER, *VALUES])
def test_values_and_gradients_are_pytorchs(name, batch, dtype):
    def results(T):
        a = T.tensor(matrices(*batch, dtype=dtype), requires_grad=name not in VALUES)
        y = (SMOOTH | FIRST_ORDER | VALUES)[name](T, a)
        return as_arrays(y if name in VALUES else [y, T.autograd.grad(y.sin().sum(), a)])

    tolerance = 2e-3 if dtype is np.float32 else 1e-8
    assert_same(results(torch), results(pytest.importorskip("torch")), tolerance)


@pytest.mark.parametrize("name", SMOOTH)
def test_higher_derivatives_forward_mode_and_vmap(name):
    def f(a):
        return SMOOTH[name](torch, a)

    a = torch.tensor(matrices(2))
    assert gradcheck(f, a.clone().requires_grad_())
    assert gradgradcheck(f, a.clone().requires_grad_())
    func = torch.func
    assert_same(func.jacfwd(f)(a), func.jacrev(f)(a), 1e-8)
    slope = func.grad(lambda a: f(a).sin().sum())
    assert_same(func.vmap(slope)(a), torch.stack([slope(each) for each in a]), 1e-8)
    assert_same(func.jacfwd(slope)(a[0]), func.jacrev(slope)(a[0]), 1e-7)


def training(functions):
    def program(make_step):
        a = torch.tensor(matrices(2), requires_grad=True)
        step = make_step(
            lambda: sum(f(torch, a).sin().sum() for f in functions), torch.optim.SGD([a], lr=1e-5)
        )
        return step(), step(), a, a.grad

    return program


@pytest.mark.parametrize(
    "backend", [BACKENDS[0], pytest.param("numba", marks=[*BACKENDS[1].marks, pytest.mark.slow])]
)
def test_compiled_steps(backend):
    assert_agree(training([*SMOOTH.values(), *FIRST_ORDER.values()]), backend, tolerance=1e-7)


def test_a_printed_step_runs_alone():
    a = torch.tensor(matrices(), requires_grad=True)
    step = torch.compile_step(
        lambda: linalg.eigh(a + a.T)[1].pow(4).sum() + a.det(),
        torch.optim.SGD([a], lr=0.1),
        backend="numpy",
    )
    printed = {"__name__": "__main__"}
    exec(step.source(), printed)
    assert printed["loss"] == pytest.approx(step().item())


def test_a_compiled_step_on_a_singular_matrix_changes_nothing():
    w = torch.ones(2, requires_grad=True)
    step = torch.compile_step(
        lambda a: linalg.solve(a, w).sum(), torch.optim.SGD([w], lr=0.5), backend="numpy"
    )
    step(torch.eye(2))
    with pytest.raises(linalg.LinAlgError, match="singular"):
        step(torch.ones(2, 2))
    assert w.tolist() == [0.5, 0.5]
    step(torch.eye(2))
    assert w.tolist() == [0, 0]


def test_the_gradient_of_det_at_singular_matrices_is_the_cofactors():
    a = torch.tensor([[[1.0, 2], [2, 4]], [[0, 0], [0, 0]], [[0, 1], [0, 0]]], requires_grad=True)
    (slope,) = torch.autograd.grad(a.det().sum(), a, create_graph=True)
    expected = [[[4, -2], [-2, 1]], [[0, 0], [0, 0]], [[0, 0], [-1, 0]]]
    np.testing.assert_allclose(slope.detach(), expected, atol=1e-6)
    with pytest.raises(linalg.LinAlgError, match="second derivative of det"):
        slope.sum().backward()


@pytest.mark.parametrize("noise", [0, 1])
def test_repeated_eigenvalues(noise):
    turn = np.linalg.qr(matrices()).Q if noise else np.eye(3)
    a = torch.tensor(turn @ np.diag([1.0, 1, 3]) @ turn.T, requires_grad=True)
    linalg.eigh(a).eigenvalues.square().sum().backward()
    assert_same(a.grad, 2 * a)

    def root(a):
        values, vectors = linalg.eigh(a)
        return (vectors * values.sqrt() @ vectors.T).sin().sum()

    for transform in (torch.func.grad, torch.func.jacfwd):
        with pytest.raises(linalg.LinAlgError, match="repeated"):
            transform(root)(a)


def test_leading_eigenvectors_of_a_low_rank_matrix_have_a_gradient():
    x = torch.tensor(np.random.default_rng(0).normal(size=(2, 5)), requires_grad=True)
    assert gradcheck(lambda x: linalg.eigh(x.T @ x).eigenvectors[:, -2:] ** 2, x)


@pytest.mark.parametrize(
    "f",
    [
        lambda a: linalg.svd(a).U,
        lambda a: linalg.svd(a).Vh,
        lambda a: linalg.qr(a).Q,
        lambda a: linalg.qr(a).R,
        linalg.pinv,
        lambda a: linalg.lstsq(a, a[0].detach()).solution,
        torch.func.grad(lambda a: linalg.svdvals(a).sum()),
    ],
)
def test_a_missing_gradient_is_refused_and_not_dropped(f):
    a = torch.tensor(matrices(), requires_grad=True)
    y = f(a).sum() + a.sum()
    with pytest.raises(NotImplementedError, match="no derivative"):
        y.backward()
    with pytest.raises(NotImplementedError, match="no derivative"):
        torch.func.jvp(f, (a,), (a,))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.inv(torch.ones(2, 2)), "singular"),
        (lambda: torch.ones(2, 2, requires_grad=True).logdet().backward(), "singular"),
        (lambda: linalg.cholesky(-torch.eye(2)), "positive-definite"),
        (lambda: linalg.cholesky(torch.eye(2) * torch.nan), "finite"),
        (lambda: linalg.svd(torch.eye(2) * torch.nan), "NaN"),
        (lambda: linalg.det(torch.ones(2, 3)), "square"),
        (lambda: linalg.det(torch.eye(2).long()), "float32 or float64"),
        (lambda: linalg.solve(torch.eye(2), torch.ones(3)), "as many rows"),
        (lambda: linalg.solve(torch.eye(2), torch.ones(2).double()), "one dtype"),
        (lambda: linalg.eigh(torch.eye(2), "X"), "UPLO"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()
