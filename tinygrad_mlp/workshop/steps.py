"""The workshop's steps, in order."""

from typing import NamedTuple


class Step(NamedTuple):
    number: int
    title: str
    page: str  # of the course
    needs: tuple[int, ...] = ()  # the steps whose code it runs


STEPS = (
    Step(1, "Finite differences", "1-chain-rule.md"),
    Step(2, "A Tensor that records", "2-graph.md"),
    Step(3, "Topological order", "3-backward.md", (2,)),
    Step(4, "Backward", "3-backward.md", (3,)),
    Step(5, "Broadcasting", "4-broadcasting.md", (4,)),
    Step(6, "Matrix products", "5-layers-and-losses.md", (4,)),
    Step(7, "Sigmoid and ReLU", "5-layers-and-losses.md", (4,)),
    Step(8, "Softmax cross-entropy", "5-layers-and-losses.md", (4,)),
    Step(9, "Dropout", "6-networks.md", (4,)),
    Step(10, "Linear and MLP", "6-networks.md", (5, 6, 7, 9)),
    Step(11, "SGD with weight decay", "7-optimizers.md", (10,)),
    Step(12, "Forward mode", "8-forward-mode.md"),
    Step(13, "Training", "9-training.md", (8, 11)),
)
