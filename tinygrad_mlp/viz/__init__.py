"""Pictures: of the graph, of backpropagation step by step, and of training."""

from .animation import decision_animation as decision_animation
from .diagnostics import (
    activation_functions as activation_functions,
    activation_histograms as activation_histograms,
    gradient_flow as gradient_flow,
    weight_images as weight_images,
)
from .drawing import draw as draw
from .page import Walkthrough as Walkthrough, walkthrough as walkthrough
from .probes import GradientLog as GradientLog
from .results import (
    confusion_matrix as confusion_matrix,
    decision_regions as decision_regions,
    learning_curves as learning_curves,
    sweep_curves as sweep_curves,
)
