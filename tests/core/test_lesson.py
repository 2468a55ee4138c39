"""The lesson is a whole framework on its own, and is what Tensor runs."""

import sys

import numpy as np

import tinygrad_mlp as torch
from tinygrad_mlp.core import apply as lesson
from tinygrad_mlp.core.apply import MinimalTensor, apply
from tinygrad_mlp.engine import backward, node
from tinygrad_mlp.kernels.activations import tanh
from tinygrad_mlp.kernels.losses import cross_entropy


def test_the_minimal_tensor_learns_xor():
    rng = np.random.default_rng(0)
    x, labels = MinimalTensor(np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])), np.array([0, 1, 1, 0])
    weights = [rng.normal(size=shape) for shape in ((2, 8), (8,), (8, 2))]
    for _ in range(200):
        w1, b1, w2 = leaves = [MinimalTensor(w).requires_grad_() for w in weights]
        loss = apply(cross_entropy, apply(tanh, x @ w1 + b1) @ w2, labels)
        loss.backward()
        weights = [(w - w.grad * 0.5)._array for w in leaves]
    assert loss._array < 0.02


def test_a_tensors_operations_run_through_the_lesson():
    called = set()
    x = torch.ones(2, requires_grad=True)
    sys.setprofile(lambda frame, event, _: called.add(frame.f_code))
    try:
        (x * x + 1).sum().backward()
    finally:
        sys.setprofile(None)
    functions = [lesson.apply, MinimalTensor.__add__, MinimalTensor.__mul__, node.record]
    functions += [node.ancestors, backward.walk, backward.send, backward.unbroadcast]
    assert {function.__code__ for function in functions} <= called
