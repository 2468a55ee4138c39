"""Your own autodiff engine, on NumPy alone. After each step, run: tinygrad-mlp check FOLDER

The checker judges behaviour. It uses only these names, so you may rewrite all the rest:

    numeric_gradient(f, x, eps), ancestors(t), derivative(f, x), train(...)
    Tensor(value)     .value .grad .operands .backward(g) + * @ .sigmoid() .relu()
                      .cross_entropy(labels) .dropout(p, training)
    Linear(...)       .weight .bias layer(x)
    MLP(...)          .layers .parameters() model(x, training)
    SGD(...)          .step() .zero_grad()
    Dual(...)         .value .tangent + * .sigmoid()
"""

import numpy as np

rng = np.random.default_rng(0)


def numeric_gradient(f, x, eps=1e-6):
    """Step 1. The gradient of f, which takes a float array x of any shape and returns a number.

    grad[i] = (f(x with eps added at i) - f(x with eps taken away at i)) / (2 eps)
    grad has x's shape, and x ends as it began. Hint: np.ndindex(x.shape) gives every index i.
    """
    grad = np.empty(x.shape)
    for i in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[i] = eps
        grad[i] = (f(x + nudge) - f(x - nudge)) / (2 * eps)
    return grad


def add(a, b):
    """A kernel takes arrays, and returns its value and a tuple of one rule for each operand.

    A rule turns g, the gradient of the value, into a contribution to the operand's gradient.
    """
    return a + b, (lambda g: g, lambda g: g)


def multiply(a, b):
    """Step 2. The kernel of y = a * b, with dy/da = b and dy/db = a. Hint: follow `add`."""
    return a * b, (lambda g: g * b, lambda g: g * a)


def apply(kernel, *operands, **options):
    """Step 2. Run the kernel on the operands' values, and return a Tensor that records it.

    Hint: the operands are Tensors. Pass **options, such as labels, on to the kernel as they are.
    """
    value, rules = kernel(*[operand.value for operand in operands], **options)
    return Tensor(value, kernel, operands, rules)


class Tensor:
    """An array that remembers how it was made. A leaf, such as a weight, has no operands."""

    def __init__(self, value, kernel=None, operands=(), rules=()):
        self.value = np.asarray(value, dtype=float)
        self.grad = np.zeros(self.value.shape)
        self.kernel, self.operands, self.rules = kernel, operands, rules

    def __add__(self, other):
        return apply(add, self, other)

    def __mul__(self, other):
        """Step 2. Python calls this for `self * other`, two Tensors. Hint: follow `__add__`."""
        return apply(multiply, self, other)

    def __matmul__(self, other):
        return apply(matmul, self, other)

    def sigmoid(self):
        return apply(sigmoid, self)

    def relu(self):
        return apply(relu, self)

    def cross_entropy(self, labels):
        return apply(cross_entropy, self, labels=np.asarray(labels))

    def dropout(self, p, training):
        return apply(dropout, self, p=p, training=training)

    def backward(self, g=None):
        backward(self, np.ones(self.value.shape) if g is None else np.asarray(g, dtype=float))


def ancestors(output):
    """Step 3. A list of `output` and every Tensor that it came from, in topological order.

    Each stands in it once, after all its operands. Hint: recurse, and remember what you have seen.
    """
    order, seen = [], set()

    def visit(node):
        if node not in seen:
            seen.add(node)
            for operand in node.operands:
                visit(operand)
            order.append(node)

    visit(output)
    return order


def backward(output, g):
    """Step 4. g is the gradient of `output`. Add each ancestor's gradient to its `.grad`.

    gradient of t = the sum, over every use of t, of that use's rule(gradient of its result)
    Pass each contribution through unbroadcast(contribution, t.value.shape), ready for step 5.
    Hint: keep the sums in a dict by Tensor. Run a Tensor's rules only when its sum is complete.
    """
    grads = {output: g}
    for node in reversed(ancestors(output)):
        grad = grads.pop(node)
        node.grad = node.grad + grad
        for operand, rule in zip(node.operands, node.rules):
            contribution = unbroadcast(rule(grad), operand.value.shape)
            grads[operand] = grads.get(operand, 0) + contribution


def unbroadcast(g, shape):
    """Step 5. Sum g down to `shape`, the shape of an operand before NumPy broadcast it.

    Sum over the axes added in front, (2, 3) -> (3,), and those stretched from 1, (2, 3) -> (2, 1).
    Hint: g.sum(axis=i) removes an axis, and keepdims=True leaves it with length 1.
    """
    if np.shape(g) == shape:  # given
        return g
    g = g.sum(axis=tuple(range(g.ndim - len(shape))))
    stretched = tuple(axis for axis, length in enumerate(shape) if length == 1)
    return g.sum(axis=stretched, keepdims=True)


def matmul(a, b):
    """Step 6. The kernel of y[i, j] = sum over k of a[i, k] * b[k, j].

    a is (n, k), b is (k, m), and y and g are (n, m). Hint: each rule is one matrix product, and
    its result has the shape of its operand.
    """
    return a @ b, (lambda g: g @ b.T, lambda g: a.T @ g)


def sigmoid(x):
    """Step 7. The kernel of y = 1 / (1 + exp(-x)) = (1 + tanh(x / 2)) / 2, with dy/dx = y (1 - y).

    y has x's shape. Hint: tanh cannot overflow. A tuple of one rule needs its comma: (rule,).
    """
    y = (1 + np.tanh(x / 2)) / 2
    return y, (lambda g: g * y * (1 - y),)


def relu(x):
    """Step 7. The kernel of y = max(x, 0), with dy/dx = 1 where x > 0, else 0. Hint: np.maximum."""
    return np.maximum(x, 0), (lambda g: g * (x > 0),)


def cross_entropy(scores, labels):
    """Step 8. The kernel of loss = the mean over rows of -log h[label], with h = softmax(row).

    scores is (n, classes), labels is n integers, and only scores has a rule. For one row:
    log h = row - log(sum(exp(row))), and the gradient is h - y, where y is the one-hot label.
    Hint: scores of 1000 must work. Adding a constant to a row does not change its h.
    """
    shifted = scores - scores.max(axis=1, keepdims=True)
    log_h = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    y = np.eye(scores.shape[1])[labels]
    loss = -(y * log_h).sum(axis=1).mean()
    return loss, (lambda g: g * (np.exp(log_h) - y) / len(scores),)


def dropout(x, p, training):
    """Step 9. The kernel of y = x * mask in training, and of y = x otherwise. 0 <= p < 1.

    The mask has x's shape. Each element is 0 with probability p, or else the number that makes
    the mask's expected value 1. Hint: rng.random(shape) is uniform between 0 and 1.
    """
    mask = (rng.random(x.shape) >= p) / (1 - p) if training else 1.0
    return x * mask, (lambda g: g * mask,)


class Linear:
    def __init__(self, n_in, n_out):
        """Step 10. Make two Tensors: self.weight, (n_in, n_out), and self.bias, (n_out,).

        The bias is 0. Weights are random, with mean 0 and variance 2 / n_in. Hint: rng.normal.
        """
        self.weight = Tensor(rng.normal(0, np.sqrt(2 / n_in), (n_in, n_out)))
        self.bias = Tensor(np.zeros(n_out))

    def __call__(self, x):
        """Step 10. y = x W + b, from a Tensor of shape (n, n_in) to one of shape (n, n_out)."""
        return x @ self.weight + self.bias


class MLP:
    def __init__(self, sizes, p=0.0):
        self.layers = [Linear(sizes[i], sizes[i + 1]) for i in range(len(sizes) - 1)]
        self.p = p

    def __call__(self, x, training=False):
        """Step 10. Each layer in turn. After each but the last: ReLU, then dropout of self.p."""
        for layer in self.layers[:-1]:
            x = layer(x).relu().dropout(self.p, training)
        return self.layers[-1](x)

    def parameters(self):
        """Step 10. A list of every layer's weight and bias: the Tensors themselves."""
        return [tensor for layer in self.layers for tensor in (layer.weight, layer.bias)]


class SGD:
    def __init__(self, parameters, lr, weight_decay=0.0):
        self.parameters, self.lr, self.weight_decay = list(parameters), lr, weight_decay

    def step(self):
        """Step 11. value <- value - lr * (grad + weight_decay * value), but biases do not decay.

        Hint: a weight has two axes, and a bias has one.
        """
        for tensor in self.parameters:
            decay = self.weight_decay if tensor.value.ndim == 2 else 0
            tensor.value = tensor.value - self.lr * (tensor.grad + decay * tensor.value)

    def zero_grad(self):
        """Step 11. Set each parameter's gradient back to zeros."""
        for tensor in self.parameters:
            tensor.grad = np.zeros(tensor.value.shape)


class Dual:
    """Forward mode: a number, and its derivative with respect to one input. There is no graph."""

    def __init__(self, value, tangent=0.0):
        self.value, self.tangent = value, tangent

    def __add__(self, other):
        """Step 12. Two Duals give a new one: (a + b)' = a' + b', where ' marks the tangent."""
        return Dual(self.value + other.value, self.tangent + other.tangent)

    def __mul__(self, other):
        """Step 12. (a b)' = a' b + a b'"""
        tangent = self.tangent * other.value + self.value * other.tangent
        return Dual(self.value * other.value, tangent)

    def sigmoid(self):
        """Step 12. y' = y (1 - y) x', where y = sigmoid(x)."""
        y = (1 + np.tanh(self.value / 2)) / 2
        return Dual(y, y * (1 - y) * self.tangent)


def derivative(f, x):
    """Step 12. The number df/dx at the number x, where f maps a Dual to a Dual. Hint: dx/dx?"""
    return f(Dual(x, 1.0)).tangent


def train(model, optimizer, x, labels, epochs, batch_size):
    """Step 13. Train on the arrays x, (n, features), and labels, (n,). Return a loss per epoch.

    An epoch takes every row once, in a new random order, and in batches: the last may be short.
    Each batch gives one optimizer step on its own cross-entropy, with the model in training.
    An epoch's loss is the mean of its batches' losses. Hint: rng.permutation(n).
    """
    history = []
    for _ in range(epochs):
        order, losses = rng.permutation(len(x)), []
        for start in range(0, len(x), batch_size):
            rows = order[start : start + batch_size]
            loss = model(Tensor(x[rows]), training=True).cross_entropy(labels[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.value)
        history.append(float(np.mean(losses)))
    return history
