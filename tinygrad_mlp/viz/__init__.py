"""Pictures: of the graph, of backpropagation step by step, and of training."""

from .drawing import draw as draw
