"""One training step in each library. Each maker returns a function that steps and gives the loss,
or None if the library lacks the workload's parts."""

import inspect
import warnings

import numpy as np


def build(torch, workload, **options):
    """The same program for PyTorch and for tinygrad_mlp."""
    x, y, weights = workload.data()
    nn, layers = torch.nn, []
    for weight, bias in weights:
        if layers:
            layers.append(getattr(nn, workload.activation)())
            layers += [nn.Dropout(workload.dropout)] * bool(workload.dropout)
        layers.append(nn.Linear(*weight.shape[::-1]))
        layers[-1].load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    model = nn.Sequential(*layers)
    optimizer = getattr(torch.optim, workload.optimizer)(model.parameters(), workload.lr, **options)
    return model, optimizer, torch.tensor(x), torch.tensor(y)


def eager(torch, workload, **options):
    return step_of(torch, *build(torch, workload, **options))


def step_of(torch, model, optimizer, x, y):
    criterion = torch.nn.CrossEntropyLoss()

    def step():
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def ours(workload):
    import tinygrad_mlp

    return eager(tinygrad_mlp, workload)


def compiled(workload):
    import tinygrad_mlp as torch

    model, optimizer, x, y = build(torch, workload)
    cross_entropy = torch.nn.functional.cross_entropy
    step = torch.compile_step(lambda x, y: cross_entropy(model(x), y), optimizer, backend="numba")
    return lambda: step(x, y)


def pytorch(workload):
    import torch

    return eager(torch, workload)


def pytorch_fused(workload):
    import torch

    has_it = "fused" in inspect.signature(getattr(torch.optim, workload.optimizer)).parameters
    return eager(torch, workload, fused=True) if has_it else None


def functional_loss(xp, erf, workload):
    """The loss as a pure function, for JAX and HIPS autograd. `keep(layer, shape)` gives masks."""
    activation = {
        "ReLU": lambda h: xp.maximum(h, 0),
        "Sigmoid": lambda h: 1 / (1 + xp.exp(-h)),
        "Tanh": xp.tanh,
        "LeakyReLU": lambda h: xp.where(h > 0, h, 0.01 * h),
        "ELU": lambda h: xp.where(h > 0, h, xp.expm1(xp.minimum(h, 0))),
        "GELU": lambda h: 0.5 * h * (1 + erf(h * 0.5**0.5)),
        "SiLU": lambda h: h / (1 + xp.exp(-h)),
        "Softplus": lambda h: xp.logaddexp(h, 0),
    }[workload.activation]

    def loss(params, h, y, keep):
        for i in range(0, len(params), 2):
            if i:
                h = activation(h)
            if i and workload.dropout:
                h = h * keep(i, h.shape) / (1 - workload.dropout)
            h = h @ params[i] + params[i + 1]
        h = h - xp.max(h, axis=1, keepdims=True)
        return xp.mean(xp.log(xp.sum(xp.exp(h), axis=1)) - h[xp.arange(len(y)), y])

    return loss


def functional_update(xp, workload):
    """(parameter, gradient, two state arrays, step) to (parameter, two state arrays)."""
    lr = workload.lr

    def adam(p, g, m, v, t, decay=0.0):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        change = lr / (1 - 0.9**t) * m / (xp.sqrt(v / (1 - 0.999**t)) + 1e-8)
        return (p * (1 - lr * decay) if decay else p) - change, m, v

    def rmsprop(p, g, m, v, t):
        v = 0.99 * v + 0.01 * g * g
        return p - lr * g / (xp.sqrt(v) + 1e-8), m, v

    def adagrad(p, g, m, v, t):
        v = v + g * g
        return p - lr * g / (xp.sqrt(v) + 1e-10), m, v

    def adadelta(p, g, m, v, t):
        v = 0.9 * v + 0.1 * g * g
        delta = xp.sqrt((m + 1e-6) / (v + 1e-6)) * g
        return p - lr * delta, 0.9 * m + 0.1 * delta * delta, v

    return {
        "SGD": lambda p, g, m, v, t: (p - lr * g, m, v),
        "Adam": adam,
        "AdamW": lambda *arguments: adam(*arguments, decay=0.01),
        "RMSprop": rmsprop,
        "Adagrad": adagrad,
        "Adadelta": adadelta,
    }[workload.optimizer]


def functional_start(xp, workload):
    """The batch, and (parameters, first states, second states). Unused states are None."""
    x, y, layers = workload.data()
    params = [xp.array(np.ascontiguousarray(array.T)) for layer in layers for array in layer]
    slots = {"SGD": 0, "RMSprop": 1, "Adagrad": 1}.get(workload.optimizer, 2)
    states = [[xp.zeros_like(p) if slots > i else None for p in params] for i in (1, 0)]
    return xp.array(x), xp.array(y), (tuple(params), *map(tuple, states))


def jax_jit(workload):
    import jax
    import jax.numpy as jnp

    loss = functional_loss(jnp, jax.scipy.special.erf, workload)
    update, (x, y, state) = functional_update(jnp, workload), functional_start(jnp, workload)

    def pure(state, t, x, y):
        def keep(layer, shape):
            key = jax.random.fold_in(jax.random.key(layer), t)
            return jax.random.bernoulli(key, 1 - workload.dropout, shape)

        params, first, second = state
        value, grads = jax.value_and_grad(loss)(params, x, y, keep)
        new = [update(*each, t) for each in zip(params, grads, first, second, strict=True)]
        return value, tuple(zip(*new, strict=True)), t + 1

    jitted, t = jax.jit(pure, donate_argnums=(0, 1)), jnp.array(1)

    def step():
        nonlocal state, t
        value, state, t = jitted(state, t, x, y)
        return value.block_until_ready()

    return step


def hips_autograd(workload):
    import autograd
    import autograd.numpy as anp
    from autograd.scipy.special import erf

    gradient = autograd.value_and_grad(functional_loss(anp, erf, workload))
    update, (x, y, state) = functional_update(np, workload), functional_start(np, workload)
    rng, t = np.random.default_rng(0), 0

    def keep(layer, shape):
        return rng.random(shape, np.float32) >= workload.dropout

    def step():
        nonlocal state, t
        t += 1
        value, grads = gradient(state[0], x, y, keep)
        grads = [g.astype(np.float32, copy=False) for g in grads]
        new = [update(*each, t) for each in zip(state[0], grads, *state[1:], strict=True)]
        state = tuple(zip(*new, strict=True))
        return value

    return step


def scikit_learn(workload):
    """It has no call for one step without input checks, so a call is an epoch of equal batches."""
    from sklearn.neural_network import MLPClassifier

    activation = {"ReLU": "relu", "Sigmoid": "logistic", "Tanh": "tanh"}.get(workload.activation)
    two_classes = workload.sizes[-1] == 2  # it would use one output, which is another net
    if (
        not activation
        or workload.dropout
        or workload.optimizer not in ("SGD", "Adam")
        or two_classes
    ):
        return None
    x, y, layers = workload.data()
    model = MLPClassifier(
        workload.sizes[1:-1],
        activation,
        solver=workload.optimizer.lower(),
        alpha=0,
        batch_size=workload.batch,
        learning_rate_init=workload.lr,
        momentum=0,
        shuffle=False,
    )
    model.partial_fit(x, y, classes=range(workload.sizes[-1]))
    model.coefs_ = [weight.T.copy() for weight, _ in layers]
    model.intercepts_ = [bias for _, bias in layers]
    del model._optimizer  # made anew, for these weights
    repeats = 3 if max(workload.sizes[1:]) > 500 else 30
    many = np.tile(x, (repeats, 1)), np.tile(y, repeats)

    def step():
        with warnings.catch_warnings(action="ignore"):
            return np.float32(model.partial_fit(*many).loss_)

    step.steps = repeats
    step.single = lambda: np.float32(model.partial_fit(x, y).loss_)
    return step


def matrix_products(workload):
    """Only the products that the step needs, into arrays that are already there."""
    x, _, layers = workload.data()
    rng = np.random.default_rng(0)
    products = []
    for i, (weight, _) in enumerate(layers):
        grad = rng.standard_normal((workload.batch, len(weight)), np.float32)
        products += [(x, weight.T), (grad.T, x)] + [(grad, weight)] * bool(i)
        x = grad
    products = [(a, b, a @ b) for a, b in products]

    def step():
        for a, b, out in products:
            np.matmul(a, b, out)

    return step


TRAINERS = {
    "eager": ours,
    "compiled": compiled,
    "PyTorch": pytorch,
    "PyTorch fused": pytorch_fused,
    "JAX jit": jax_jit,
    "HIPS autograd": hips_autograd,
    "scikit-learn": scikit_learn,
}


def check_same_losses(workload):
    """All take four steps from the same weights. Masks differ by library, so dropout is off."""
    workload, losses = workload._replace(dropout=0.0), {}
    for name, make in TRAINERS.items():
        if step := make(workload):
            losses[name] = [getattr(step, "single", step)().item() for _ in range(4)]
    for name in losses:
        np.testing.assert_allclose(
            losses[name], losses["PyTorch"], 2e-3, err_msg=f"{name}, {workload}"
        )
