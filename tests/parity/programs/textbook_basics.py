"""In the style of Dive into Deep Learning: tensors, calculus, and models from scratch."""

import math
import random

import numpy as np
import torch
from torch.utils import data

torch.manual_seed(1)
random.seed(1)

# Tensors
x = torch.arange(12, dtype=torch.float32)
X = x.reshape(3, -1)
Y = torch.tensor([[5.0, 0, 2, 1], [3, 3, 8, 4], [7, 1, 6, 2]])
print(x.numel(), X.shape, len(X), X[-1], X[1:3], torch.zeros((2, 1, 2)))
print(torch.cat((X, Y), dim=1), X == Y, torch.exp(X[0]), X**2 / (Y + 1))
before = id(X)
X[:2, 1] = 12
X += Y
Z = torch.zeros_like(Y)
Z[:] = X + Y
print(id(X) == before, type(Z.numpy()), torch.from_numpy(np.eye(2)), int(torch.tensor([3.5])))
print(Y.T, Y.sum(axis=[0, 1]), Y.mean(axis=0), Y / Y.sum(axis=1, keepdims=True), Y.cumsum(axis=0))
print(torch.dot(x, x), torch.mv(Y, Y[0]), torch.mm(Y, Y.T), torch.norm(Y), torch.abs(-x).sum())

# Calculus
x = torch.arange(4.0)
x.requires_grad_(True)
y = 3 * torch.dot(x, x)
print(x.grad, y)
y.backward()
print(x.grad == 6 * x)
x.grad.zero_()
y = x * x
y.backward(gradient=torch.ones(len(y)))
print(x.grad)
x.grad.zero_()
((x * x).detach() * x).sum().backward()
print(x.grad)


def doubling(a):
    b = a * 3
    while b.norm() < 500:
        b = b * 2
    return b if b.sum() > 0 else 10 * b


a = torch.randn(size=(), requires_grad=True)
d = doubling(a)
d.backward()
print(a.grad, torch.isclose(a.grad, d / a))

x = torch.arange(-2.0, 2.0, 0.5, requires_grad=True)
for activation in (torch.relu, torch.sigmoid, torch.tanh):
    activation(x).backward(torch.ones_like(x), retain_graph=True)
    print(x.grad.detach().numpy().round(3))
    x.grad.data.zero_()

# Linear regression
true_w = torch.tensor([1.5, -2.5])
features = torch.normal(0, 1, (200, 2))
labels = torch.matmul(features, true_w) + 0.7
labels += torch.normal(0, 0.01, labels.shape)
labels = labels.reshape((-1, 1))


def batches(size):
    order = list(range(len(features)))
    random.shuffle(order)
    for i in range(0, len(order), size):
        chosen = torch.tensor(order[i : i + size])
        yield features[chosen], labels[chosen]


def sgd(params, lr, batch_size):
    with torch.no_grad():
        for param in params:
            param -= lr * param.grad / batch_size
            param.grad.zero_()


w = torch.normal(0, 0.01, size=(2, 1), requires_grad=True)
b = torch.zeros(1, requires_grad=True)
for epoch in range(3):
    for X, y in batches(10):
        loss = (X @ w + b - y) ** 2 / 2 + 0.01 * torch.sum(w.pow(2)) / 2
        loss.sum().backward()
        sgd([w, b], 0.05, 10)
    print(f"epoch {epoch + 1}, loss {float(loss.mean().detach()):f}, {torch.norm(w).item():.4f}")
print(true_w - w.reshape(true_w.shape))

# An MLP with softmax and dropout written by hand
images = torch.rand(120, 1, 4, 4)
classes = images.reshape(-1, 16)[:, :3].argmax(axis=1)
loader = data.DataLoader(data.TensorDataset(images, classes), 32, shuffle=True)
W1 = torch.nn.Parameter(torch.randn(16, 24, requires_grad=True) * 0.3)
W2 = torch.nn.Parameter(torch.randn(24, 3) * 0.3)


def net(X, dropout):
    H = X.reshape((-1, W1.shape[0])) @ W1
    H = torch.max(H, torch.zeros_like(H))
    H = (torch.rand(H.shape) > dropout).float() * H / (1.0 - dropout)
    exps = torch.exp(H @ W2)
    return exps / exps.sum(1, keepdim=True)


for _ in range(4):
    total = right = 0.0
    for X, y in loader:
        y_hat = net(X, 0.2)
        loss = -torch.log(y_hat[range(len(y_hat)), y])
        loss.sum().backward()
        sgd([W1, W2], 0.3, X.shape[0])
        total += loss.sum().item()
        right += float((y_hat.argmax(axis=1).type(y.dtype) == y).type(y.dtype).sum())
    print(total / 120, right / 120)

# Optimizers written by hand
for name in ("momentum", "adagrad", "adam"):
    w = torch.normal(mean=0.0, std=0.01, size=(2, 1), requires_grad=True)
    v, s = torch.zeros((2, 1)), torch.zeros((2, 1))
    for t, (X, y) in enumerate(batches(20), 1):
        ((X @ w - y) ** 2).mean().backward()
        with torch.no_grad():
            if name == "momentum":
                v[:] = 0.5 * v + w.grad
                w[:] -= 0.05 * v
            elif name == "adagrad":
                s[:] += torch.square(w.grad)
                w[:] -= 0.3 * w.grad / torch.sqrt(s + 1e-6)
            else:
                v[:] = 0.9 * v + 0.1 * w.grad
                s[:] = s + 0.01 * torch.sign(torch.square(w.grad) - s) * torch.square(w.grad)
                w[:] -= 0.1 * v / (1 - 0.9**t) / (torch.sqrt(s / (1 - 0.99**t)) + 1e-6)
        w.grad.data.zero_()
    print(name, w.detach().flatten())

c = torch.tensor(0.15 * np.pi)
point = 10.0
for _ in range(3):
    point -= 2 * (torch.cos(c * point) - c * point * torch.sin(c * point))
    point += 0.1 * torch.normal(0.0, 1, (1,)).item() * math.exp(-1)
print(f"{point:f}", torch.cosh(c), torch.meshgrid(x.detach()[:2], Y[0], indexing="ij")[1])
