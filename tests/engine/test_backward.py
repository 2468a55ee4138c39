"""The engine on its own: nodes and plain arrays, without Tensor."""

import numpy as np
import pytest

from tinygrad_mlp.engine import memory
from tinygrad_mlp.engine.backward import unbroadcast
from tinygrad_mlp.engine.lifted import Lifted
from tinygrad_mlp.engine.node import Node, ancestors, record, tick
from tinygrad_mlp.engine.patches import Patches
from tinygrad_mlp.engine.sending import backward
from tinygrad_mlp.kernels import arithmetic, elementwise, indexing
from tinygrad_mlp.kernels.primitives import ARRAY, scattered

ONE = np.array(1.0)


def leaf(values):
    return Node(np.array(values))


def run(kernel, *operands, **options):
    return record(kernel, operands, options)


def test_a_node_waits_for_all_its_users():
    x = leaf(3.0)
    square = run(arithmetic.multiply, x, x)
    y = run(arithmetic.add, run(arithmetic.multiply, square, x), square)
    grads = backward({y: ONE}, {x, square})
    assert (grads[square], grads[x]) == (4, 33)


def test_rules_that_lead_to_nothing_wanted_never_run():
    def half_known(a, b):
        return a * b, (lambda g: g * b, lambda g: pytest.fail("b is not wanted"))

    a, b = leaf(2.0), leaf(5.0)
    assert backward({run(half_known, a, b): ONE}, {a}) == {a: 5}


def test_a_gradient_can_be_differentiated_in_turn():
    x = leaf(0.5)
    slope = backward({run(elementwise.sin, x): Lifted(ONE, None)}, {x}, True, True)[x]
    assert backward({slope.node: ONE}, {x})[x] == pytest.approx(-np.sin(0.5))


def test_backward_frees_large_values_and_keeps_the_outline():
    x = leaf(np.ones(100))
    y = run(elementwise.exp, x)
    backward({y: np.ones(100)}, {x})
    assert (y.value, y.rules, y.shape, y.name()) == (None, (), (100,), "ExpBackward")
    assert ancestors([y]) == [x, y]
    with pytest.raises(RuntimeError, match=r"second time.*ExpBackward.*retain_graph=True"):
        backward({y: np.ones(100)}, {x})


@pytest.mark.parametrize(("shape", "each"), [((), 24), ((4,), 6), ((3, 1), 8), ((2, 3, 4), 1)])
def test_unbroadcast_sums_over_copies_and_casts(shape, each):
    grad = unbroadcast(np.ones((2, 3, 4)), leaf(np.zeros(shape, np.float32)))
    np.testing.assert_array_equal(grad, np.full(shape, each, np.float32), strict=True)


def test_patches_add_up_with_each_other_and_with_full_arrays():
    full = np.ones(3)
    first = (
        full
        + scattered(Patches(np.array([1.0, 2.0])), np.array([0, 0]), key=(ARRAY,), shape=(3,))
        + full
    )
    second = scattered(Patches(np.array(5.0)), key=(2, ...), shape=(3,)) + full
    assert (first + second).filled().tolist() == [6, 3, 8]
    assert full.tolist() == [1, 1, 1]


def test_a_loop_over_rows_never_builds_a_full_gradient_for_each():
    x = leaf(np.zeros((1000, 2)))
    row = run(indexing.select, x, key=(3, ...))
    assert not isinstance(row.rules[0](Patches(np.ones(2))), np.ndarray)


def test_a_write_is_seen_through_views_and_forgotten_with_the_array():
    array, before, known = np.zeros(4), tick(), set(memory._written)
    memory.note_writes(array[:2])
    assert memory.changed(array[2:], before) and memory.changed(memory.snapshot(array), before)
    assert not memory.changed(array, tick())
    del array
    assert set(memory._written) <= known


def test_an_output_that_leads_to_nothing_wanted_is_left_whole():
    x, other = leaf(2.0), leaf(1.0)
    y = run(arithmetic.multiply, x, x)
    assert backward({y: ONE}, {other}) == {}
    assert backward({y: ONE}) == {x: 4}
