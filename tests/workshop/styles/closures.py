"""A solution with no kernels: each method leaves a closure that adds to its operands' `.grad`."""

import math

import numpy as np


def numeric_gradient(f, x, eps=1e-5):
    grad = np.empty_like(x)
    for i in range(x.size):
        old = x.flat[i]
        x.flat[i] = old + eps
        above = f(x)
        x.flat[i] = old - eps
        grad.flat[i] = (above - f(x)) / eps / 2
        x.flat[i] = old
    return grad


def shrink(g, shape):
    while g.ndim > len(shape):
        g = g.sum(0)
    for axis, length in enumerate(shape):
        if length != g.shape[axis]:
            g = g.sum(axis, keepdims=True)
    return g


class Tensor:
    def __init__(self, value, operands=()):
        self.value = np.array(value, dtype=np.float64)
        self.grad = np.zeros_like(self.value)
        self.operands = set(operands)
        self.send = lambda: None

    def __add__(self, other):
        out = Tensor(self.value + other.value, (self, other))

        def send():
            self.grad += shrink(out.grad, self.value.shape)
            other.grad += shrink(out.grad, other.value.shape)

        out.send = send
        return out

    def __mul__(self, other):
        out = Tensor(self.value * other.value, (self, other))

        def send():
            self.grad += shrink(out.grad * other.value, self.value.shape)
            other.grad += shrink(out.grad * self.value, other.value.shape)

        out.send = send
        return out

    def __matmul__(self, other):
        out = Tensor(np.dot(self.value, other.value), (self, other))

        def send():
            self.grad += np.dot(out.grad, other.value.T)
            other.grad += np.dot(self.value.T, out.grad)

        out.send = send
        return out

    def _elementwise(self, value, slope):
        out = Tensor(value, (self,))

        def send():
            self.grad += out.grad * slope

        out.send = send
        return out

    def sigmoid(self):
        y = 1 / (1 + np.exp(-self.value))
        return self._elementwise(y, y - y**2)

    def relu(self):
        return self._elementwise(np.where(self.value > 0, self.value, 0), self.value > 0)

    def cross_entropy(self, labels):
        total, slope = 0.0, np.zeros_like(self.value)
        for i, row in enumerate(self.value):
            top = max(row)
            log_sum = top + math.log(sum(math.exp(score - top) for score in row))
            total += log_sum - row[labels[i]]
            slope[i] = np.exp(row - log_sum)
            slope[i, labels[i]] -= 1
        return self._elementwise(total / len(labels), slope / len(labels))

    def dropout(self, p, training):
        if not training or p == 0:
            return self
        keep = np.random.default_rng().binomial(1, 1 - p, self.value.shape)
        return self * Tensor(keep) * Tensor(1 / (1 - p))

    def backward(self, g=1.0):
        self.grad += g
        for node in ancestors(self)[::-1]:
            node.send()


def ancestors(output):
    order, stack = [], [(output, False)]
    while stack:
        node, ready = stack.pop()
        if node in order:
            continue
        if ready:
            order.append(node)
        else:
            stack += [(node, True), *[(operand, False) for operand in node.operands]]
    return order


class Linear:
    def __init__(self, n_in, n_out):
        bound = math.sqrt(6 / n_in)
        self.weight = Tensor(np.random.default_rng().uniform(-bound, bound, (n_in, n_out)))
        self.bias = Tensor([0] * n_out)
        self.weight.decays, self.bias.decays = True, False

    def __call__(self, x):
        return self.bias + x @ self.weight


class MLP:
    def __init__(self, sizes, p=0.0):
        self.layers, self.rate = list(map(Linear, sizes, sizes[1:])), p

    def __call__(self, x, training=False):
        for i, layer in enumerate(self.layers):
            x = layer(x.relu().dropout(self.rate, training) if i else x)
        return x

    def parameters(self):
        for layer in self.layers:
            yield from (layer.bias, layer.weight)


class SGD:
    def __init__(self, parameters, lr, weight_decay=0.0):
        self.all, self.rate, self.decay = tuple(parameters), lr, weight_decay

    def step(self):
        for p in self.all:
            if p.decays:
                p.value *= 1 - self.rate * self.decay
            p.value -= self.rate * p.grad

    def zero_grad(self):
        for p in self.all:
            p.grad.fill(0)


class Dual:
    def __init__(self, value, tangent=0):
        self.value, self.tangent = value, tangent

    def __add__(x, y):
        return Dual(x.value + y.value, x.tangent + y.tangent)

    def __mul__(x, y):
        return Dual(x.value * y.value, x.value * y.tangent + y.value * x.tangent)

    def sigmoid(x):
        e = math.exp(-x.value)
        return Dual(1 / (1 + e), x.tangent * e / (1 + e) ** 2)


def derivative(f, x):
    return f(Dual(x, 1)).tangent


def train(model, optimizer, x, labels, epochs, batch_size):
    means = np.zeros(epochs)
    for epoch in range(epochs):
        order = np.random.default_rng().permutation(len(labels))
        batches = np.split(order, range(batch_size, len(order), batch_size))
        for rows in batches:
            loss = model(Tensor(x[rows]), True).cross_entropy(labels[rows])
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            means[epoch] += loss.value / len(batches)
        print("epoch", epoch)
    return means
