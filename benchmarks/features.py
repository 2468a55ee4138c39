"""Everything but the plain training step. A case takes a library and returns what to time."""

import tempfile
from pathlib import Path

import numpy as np

SIZES = {"small": (32, 16), "large": (1024, 512)}


def forward_and_backward(function, *leaves):
    def run():
        for leaf in leaves:
            leaf.grad = None
        out = function()
        (out.sum() if out.ndim else out).backward()
        return out

    return run


def layer(name, sized=True):
    def case(torch, rows, width):
        module = getattr(torch.nn, name)(*[width] * sized)
        x, mix = torch.randn(rows, width, requires_grad=True), torch.randn(rows, width)
        return forward_and_backward(lambda: module(x) * mix, x, *module.parameters())

    return case


def embedding(torch, rows, width):
    table, tokens = torch.nn.Embedding(rows, width // 2), torch.randint(rows, (rows, 3))
    return forward_and_backward(lambda: table(tokens), table.weight)


def lookup(torch, rows, width):
    C, X = torch.randn(rows, width // 2, requires_grad=True), torch.randint(rows, (rows, 3))
    return forward_and_backward(lambda: C[X], C)


def loss(name, labels=False, **options):
    def case(torch, rows, width):
        criterion, x = getattr(torch.nn, name)(**options), torch.rand(rows, width).requires_grad_()
        target = torch.randint(width, (rows,)) if labels else torch.rand(rows, width)
        return forward_and_backward(lambda: criterion(x, target), x)

    return case


def mlp(torch, *sizes, activation="ReLU"):
    nn, layers = torch.nn, []
    for n, m in zip(sizes, sizes[1:], strict=False):  # noqa: RUF007
        layers += [nn.Linear(n, m), getattr(nn, activation)()]
    return nn.Sequential(*layers[:-1])


def clipping(torch, rows, width):
    model = mlp(torch, width, width, width, 10)
    model(torch.randn(rows, width)).sum().backward()
    limit = 1.0

    def run():
        nonlocal limit
        limit *= 0.9999  # so that it clips every time
        return torch.nn.utils.clip_grad_norm_(model.parameters(), limit)

    return run


def second_derivative(torch, rows, width):
    """A physics-informed step for u'' + u = 0."""
    model = mlp(torch, 1, width, width, 1, activation="Tanh")
    optimizer, x = torch.optim.Adam(model.parameters()), torch.rand(rows, 1).requires_grad_()

    def run():
        optimizer.zero_grad()
        u = model(x)
        (du,) = torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)
        (ddu,) = torch.autograd.grad(du, x, torch.ones_like(u), create_graph=True)
        residual = ((ddu + u) ** 2).mean()
        residual.backward()
        optimizer.step()
        return residual

    return run


def checkpoint(loading):
    def case(torch, rows, width):
        state, folder = (
            mlp(torch, width, rows, rows, 10).state_dict(),
            tempfile.TemporaryDirectory(),
        )
        torch.save(state, Path(folder.name, "model"))

        def run():
            path = Path(folder.name, "model")
            return torch.load(path)["0.bias"] if loading else torch.save(state, path)

        return run

    return case


def sum_of_rows(torch, rows, width):
    x = torch.randn(rows, width, requires_grad=True)
    return forward_and_backward(lambda: sum(x[i] for i in range(rows)), x)


FEATURES = {
    "BatchNorm1d": layer("BatchNorm1d"),
    "LayerNorm": layer("LayerNorm"),
    "GELU": layer("GELU", sized=False),
    "Embedding": embedding,
    "`C[X]`": lookup,
    "CrossEntropyLoss": loss("CrossEntropyLoss", labels=True),
    "CrossEntropyLoss, probabilities": loss("CrossEntropyLoss"),
    "CrossEntropyLoss, smoothed": loss("CrossEntropyLoss", labels=True, label_smoothing=0.1),
    "NLLLoss": loss("NLLLoss", labels=True),
    **{
        name: loss(name)
        for name in (
            "MSELoss",
            "L1Loss",
            "SmoothL1Loss",
            "HuberLoss",
            "BCELoss",
            "BCEWithLogitsLoss",
        )
    },
    "clip_grad_norm_": clipping,
    "Second-derivative step": second_derivative,
    "Sum of `x[i]` over rows": sum_of_rows,
    "save": checkpoint(loading=False),
    "load": checkpoint(loading=True),
}


def one_row(torch):
    model, x = mlp(torch, 784, 100, 10).eval(), torch.randn(1, 784)

    def run():
        with torch.no_grad():
            return model(x)

    return run


def scalar_chain(torch):
    x = torch.tensor(0.5, requires_grad=True)

    def chain():
        h = x
        for _ in range(333):
            h = (h * 0.9 + x).tanh()
        return h

    return forward_and_backward(chain, x)


def epoch(torch, dataset, batch_size):
    """One pass of the lab net through a shuffled loader."""
    model = torch.nn.Sequential(torch.nn.Flatten(), *mlp(torch, 784, 100, 10, activation="Sigmoid"))
    optimizer, criterion = torch.optim.SGD(model.parameters(), 0.1), torch.nn.CrossEntropyLoss()
    loader = torch.utils.data.DataLoader(dataset, batch_size, shuffle=True)

    def run():
        for x, y in loader:
            optimizer.zero_grad()
            loss = criterion(model(x), y)
            loss.backward()
            optimizer.step()
        return loss

    return run


def same_results(case, libraries, *arguments):
    """Each library's function for a case, once they have given the same result from one seed."""
    functions, results = {}, []
    for name, torch in libraries.items():
        torch.manual_seed(0)
        functions[name] = case(torch, *arguments)
        if (result := functions[name]()) is not None:
            results.append(result.detach().numpy())
    if results:
        np.testing.assert_allclose(*results, rtol=2e-3, atol=2e-3)
    return functions
