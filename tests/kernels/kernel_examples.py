"""For every kernel, a way to draw operands and options that it is smooth at."""

import hypothesis.extra.numpy as npst
import numpy as np
from hypothesis import strategies as st

from tinygrad_mlp.kernels.primitives import ARRAY, split_key


class Draw:
    """Hypothesis picks shapes and options. Values come from a seed, so that none tie."""

    def __init__(self, data):
        self.draw = data.draw
        self.rng = np.random.default_rng(self.draw(st.integers(0, 2**16)))

    def choice(self, *options):
        return self.draw(st.sampled_from(options))

    def shape(self, least=0, most=3, side=1):
        return self.draw(
            npst.array_shapes(min_dims=least, max_dims=most, min_side=side, max_side=3)
        )

    def real(self, shape=None):
        return np.asarray(self.rng.standard_normal(self.shape() if shape is None else shape))

    def positive(self, shape=None):
        return np.asarray(np.abs(self.real(shape)) + 0.5)

    def chance(self, shape):
        return np.asarray(self.rng.uniform(0.1, 0.9, shape))

    def mask(self, shape):
        return np.asarray(self.real(shape) > 0)

    def broadcast(self, *makers, signature=None):
        limits = {"max_dims": 2 if signature else 3, "max_side": 3}
        limits |= {"signature": signature} if signature else {"num_shapes": len(makers)}
        shapes = self.draw(npst.mutually_broadcastable_shapes(**limits)).input_shapes
        return [make(shape) for make, shape in zip(makers, shapes, strict=True)]

    def within(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.draw(st.integers(0, len(shape))) :]
        return tuple(self.choice(n, 1) for n in kept)

    def axes(self, ndim):
        return tuple(axis for axis in range(ndim) if self.choice(True, False))

    def basic_key(self, shape):
        key = self.draw(npst.basic_indices(shape, allow_newaxis=True, allow_ellipsis=False))
        return (*(key if isinstance(key, tuple) else (key,)), ...)

    def array_key(self, shape):
        def index(n):
            return self.rng.integers(-n, n, self.choice((4,), (2, 1)))

        rows, last = index(shape[0]), index(shape[-1])
        pairs = [(rows, ..., last)] * (len(shape) > 1)
        return self.choice((rows,), (..., last), (self.mask(shape),), *pairs)


def _reduction(**options):
    def example(d):
        x = d.real()
        chosen = {name: d.choice(*values) for name, values in options.items()}
        return [x], {"axes": d.axes(x.ndim), "keepdims": d.choice(False, True), **chosen}

    return example


def _regular(d):
    """Positive-definite, with eigenvalues far apart."""
    return 0.2 * d.real((*d.choice((), (2,)), 3, 3)) + [[2, 1, 1], [1, 4, 1], [1, 1, 7]]


def _along(d):
    x = d.real(d.shape(1))
    return [x], {"axis": d.choice(*range(x.ndim))}


def _loss(operands):
    return lambda d: (operands(d, d.shape()), {"reduction": d.choice("mean", "sum", "none")})


def _classes(d, _):
    x = d.real(d.shape(2, 2))
    return [x, d.rng.integers(0, x.shape[1], len(x))]


def _with(*makers):
    """x, then operands that broadcast to it."""

    def example(d):
        x = d.real()
        return [x, *[make(d, d.within(x.shape)) for make in makers]], {}

    return example


def _linear(d):
    batch, wide, out = d.shape(3, 3)
    return [d.real((batch, wide)), d.real((out, wide)), d.real((out,))][: d.choice(3, 2)], {}


def _linear_of_vector(d):
    (x, *parameters), options = _linear(d)
    return [d.real(x.shape[1:]), *parameters], options


def _normalize(d):
    x = d.real(d.shape(1))
    scales = [d.real(d.within(x.shape)), d.real(d.within(x.shape))]
    return [x, *scales, 0.1], {"axes": d.axes(x.ndim)}


def _running(d):
    x = d.real(d.shape(2, 3, side=2))
    return [d.real(x.shape[1:2]), x, 0.1], {"axes": (0, *range(2, x.ndim))}


def _select(d):
    x = d.real()
    return [x], {"key": d.basic_key(x.shape)}


def _take(d):
    x = d.real(d.shape(1))
    key, arrays = split_key(d.array_key(x.shape))
    return [x, *arrays], {"key": key}


def _placed(d):
    x = d.real(d.shape(1))
    full = d.choice(d.basic_key, d.array_key)(x.shape)
    return x, x[full].shape, *split_key(full)


def _assign(d):
    x, shape, key, arrays = _placed(d)
    return [x, d.real(shape if ARRAY in key else d.within(shape)), *arrays], {"key": key}


def _scatter(d):
    x, shape, key, arrays = _placed(d)
    return [d.real(shape), *arrays], {"key": key, "shape": x.shape}


def _concatenate(d):
    (x,), options = _along(d)
    axis = options["axis"]
    shapes = [(*x.shape[:axis], n, *x.shape[axis + 1 :]) for n in d.shape(side=0)]
    return [x, *map(d.real, shapes)], options


def _stack(d):
    shape = d.shape()
    return [d.real(shape) for _ in range(d.choice(1, 3))], {"axis": d.choice(0, len(shape))}


def _transpose(d):
    x = d.real()
    return [x], {"axes": tuple(d.draw(st.permutations(range(x.ndim))))}


def _reshape(d):
    x = d.real()
    return [x], {"shape": d.choice((-1,), (1, x.size), x.shape[::-1])}


def _broadcast(d):
    shape = d.shape()
    return [d.real(d.within(shape))], {"shape": shape}


def _all(names, example):
    return dict.fromkeys(names.split(), example)


EXAMPLES = {
    **_all(
        "negative exp expm1 absolute sin cos arctan sinh cosh gaussian_cdf "
        "relu sigmoid tanh gelu silu arcsinh erf",
        lambda d: ([d.real()], {}),
    ),
    **_all("tan arcsin arccos arctanh erfinv", lambda d: ([d.chance(d.shape())], {})),
    **_all("log log1p log10 sqrt", lambda d: ([d.positive()], {})),
    **_all(
        "add subtract multiply maximum minimum arctan2 logaddexp",
        lambda d: (d.broadcast(d.real, d.real), {}),
    ),
    **_all("divide remainder", lambda d: (d.broadcast(d.real, d.positive), {})),
    **_all("sum mean norm logsumexp", _reduction()),
    **_all("softmax log_softmax cumsum", _along),
    "cross_entropy": lambda d: (_classes(d, None), {}),
    "nll": _loss(_classes),
    **_all("mse l1", _loss(lambda d, shape: [d.real(shape), d.real(d.within(shape))])),
    **_all("running_mean running_variance", _running),
    **_all("prod cumprod", lambda d: ([d.real(shape := d.shape(1)) * d.mask(shape)], {})),
    "arccosh": lambda d: ([np.asarray(d.positive() + 1)], {}),
    "log_gamma": lambda d: ([d.positive()], {"order": d.choice(0, 1, 2)}),
    "diagonal": lambda d: ([d.real((*d.shape(0, 1), *d.shape(1, 1) * 2))], {}),
    "power": lambda d: ([d.positive(), d.choice(2, 0, 1, 3, -1, 0.5, -1.5)], {}),
    "general_power": lambda d: (d.broadcast(d.positive, d.real), {}),
    "clamp": lambda d: (d.broadcast(d.real, d.real, d.real), {}),
    "where": lambda d: (d.broadcast(d.real, d.real, d.mask), {}),
    "copy": lambda d: ([d.real()], {"dtype": np.dtype("float64")}),
    "staircase": lambda d: ([d.real()], {"function": np.floor}),
    "no_gradient": lambda d: ([d.real()], {"function": np.floor}),
    "leaky_relu": _with(Draw.real),
    "elu": lambda d: ([d.real(), d.choice(1.0, 0.3)], {}),
    "softplus": lambda d: ([d.real(), d.choice(1.0, 2.5), d.choice(20.0, 1.0)], {}),
    "dropout": lambda d: ([x := d.real(), d.mask(x.shape), 1.25], {}),
    "extreme": _reduction(lowest=(False, True)),
    "huber": _loss(lambda d, shape: [d.real(shape), d.real(shape), d.choice(1.0, 0.4), 2.5]),
    "soft_cross_entropy": lambda d: ([d.real(shape := d.shape(2, 2)), d.chance(shape)], {}),
    "binary_cross_entropy": _loss(lambda d, shape: [d.chance(shape), d.chance(shape)]),
    "binary_cross_entropy_with_logits": _loss(lambda d, shape: [d.real(shape), d.chance(shape)]),
    "matmul": lambda d: (d.broadcast(d.real, d.real, signature="(m,k),(k,n)->(m,n)"), {}),
    "linear": _linear,
    "linear_of_vector": _linear_of_vector,
    "solve": lambda d: ([_regular(d), d.real((*d.choice((), (2,)), 3, 2))], {}),
    **_all(
        "determinant log_determinant cholesky eigenvalues eigenvectors",
        lambda d: ([_regular(d)], {}),
    ),
    "normalize": _normalize,
    "select": _select,
    "take": _take,
    "assign": _assign,
    "scatter": _scatter,
    "concatenate": _concatenate,
    "stack": _stack,
    "transpose": _transpose,
    "reshape": _reshape,
    "broadcast": _broadcast,
}
