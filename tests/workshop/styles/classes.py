"""A solution with a class for each operation, slots, counted users, and None for no gradient."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import reduce

import numpy as np

random = np.random.default_rng()


def numeric_gradient(f, x, eps=1e-6):
    nudges = eps * np.eye(x.size).reshape(x.size, *x.shape)
    return np.reshape([f(x + d) - f(x - d) for d in nudges], x.shape) / (2 * eps)


class Operation:
    def __call__(self, *operands):
        self.inputs = [operand.value for operand in operands]
        return Tensor(self.forward(*self.inputs), self, list(operands))


class Add(Operation):
    forward = staticmethod(np.add)

    def backward(self, g, a, b):
        return g, g


class Multiply(Operation):
    forward = staticmethod(np.multiply)

    def backward(self, g, a, b):
        return b * g, a * g


class Product(Operation):
    forward = staticmethod(np.matmul)

    def backward(self, g, a, b):
        return np.einsum("nm,km->nk", g, b), np.einsum("nm,nk->km", g, a)


class Sigmoid(Operation):
    def forward(self, x):
        return np.exp(-np.logaddexp(0, -x))

    def backward(self, g, x):
        return [g * self.forward(x) * self.forward(-x)]


@dataclass
class CrossEntropy(Operation):
    labels: np.ndarray

    def forward(self, scores):
        self.log_h = scores - np.logaddexp.reduce(scores, axis=1)[:, None]
        return -np.mean(self.log_h[range(len(scores)), self.labels])

    def backward(self, g, scores):
        slope = np.exp(self.log_h)
        slope[range(len(scores)), self.labels] -= 1
        return [slope * (g / len(scores))]


class Tensor:
    __slots__ = ("grad", "operands", "operation", "value")

    def __init__(self, value, operation=None, operands=()):
        self.value, self.grad = np.asarray(value, float), None
        self.operation, self.operands = operation, operands

    def __add__(self, other):
        return Add()(self, other)

    def __mul__(self, other):
        return Multiply()(self, other)

    def __matmul__(self, other):
        return Product()(self, other)

    def sigmoid(self):
        return Sigmoid()(self)

    def relu(self):
        return self * Tensor(self.value > 0)

    def cross_entropy(self, labels):
        return CrossEntropy(labels)(self)

    def dropout(self, p, training):
        rate = p * training
        return self * Tensor(
            np.where(random.uniform(size=self.value.shape) < rate, 0, 1 / (1 - rate))
        )

    def backward(self, g=None):
        waiting = {id(self): [np.ones_like(self.value) if g is None else g]}
        for node in users_first(self):
            total = sum(fitted(part, node.value.shape) for part in waiting[id(node)])
            if node.operation is None:
                node.grad = total if node.grad is None else node.grad + total
                continue
            parts = node.operation.backward(total, *node.operation.inputs)
            for operand, part in zip(node.operands, parts, strict=True):
                waiting.setdefault(id(operand), []).append(part)


def fitted(g, shape):
    padded = (1,) * (np.ndim(g) - len(shape)) + shape
    return np.sum(g, tuple(i for i, n in enumerate(padded) if n == 1)).reshape(shape)


def users_first(output):
    found, uses = [output], Counter()
    for node in found:
        for operand in node.operands:
            found += [operand] * (operand not in uses)
            uses[operand] += 1
    ready = [output]
    for node in ready:
        for operand in node.operands:
            uses[operand] -= 1
            ready += [operand] * (uses[operand] == 0)
    return ready


def ancestors(output):
    return tuple(reversed(users_first(output)))


class Linear:
    def __init__(self, n_in, n_out):
        self.weight = Tensor(random.standard_normal((n_in, n_out)) * (2 / n_in) ** 0.5)
        self.bias = Tensor(np.zeros(n_out))

    def __call__(self, x):
        return x @ self.weight + self.bias


class MLP:
    def __init__(self, sizes, p=0.0):
        self.layers, self.p = [Linear(*sizes[i : i + 2]) for i in range(len(sizes) - 1)], p

    def __call__(self, x, training=False):
        first, *rest = self.layers
        return reduce(lambda h, layer: layer(h.dropout(self.p, training).relu()), rest, first(x))

    def parameters(self):
        return [layer.weight for layer in self.layers] + [layer.bias for layer in self.layers]


@dataclass
class SGD:
    parameters: list
    lr: float
    weight_decay: float = 0.0

    def step(self):
        for p in self.parameters:
            p.grad += self.weight_decay * (p.value.ndim > 1) * p.value
            p.value -= self.lr * p.grad

    def zero_grad(self):
        for p in self.parameters:
            p.grad = None


@dataclass(frozen=True)
class Dual:
    value: float
    tangent: float = 0.0

    def __add__(self, other):
        return Dual(self.value + other.value, self.tangent + other.tangent)

    def __mul__(self, other):
        parts = Multiply().backward(1, self.value, other.value)
        return Dual(self.value * other.value, np.dot(parts, [self.tangent, other.tangent]))

    def sigmoid(self):
        return Dual(Sigmoid().forward(self.value), *Sigmoid().backward(self.tangent, self.value))


def derivative(f, x):
    return f(Dual(x, tangent=1.0)).tangent


def train(model, optimizer, x, labels, epochs, batch_size):
    def step(rows):
        optimizer.zero_grad()
        loss = model(Tensor(x[rows]), training=True).cross_entropy(labels[rows])
        loss.backward()
        optimizer.step()
        return loss.value

    def epoch(order):
        return np.mean([step(order[i:][:batch_size]) for i in range(0, len(x), batch_size)])

    return [epoch(np.argsort(random.random(len(x)))) for _ in range(epochs)]
