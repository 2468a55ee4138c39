"""Pictures: of the graph, of backpropagation step by step, and of training."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from .graph.drawing import draw as draw

# This loads the folder walkthrough/ and then gives its name to the function, for good.
from .walkthrough.page import Walkthrough as Walkthrough, walkthrough as walkthrough

# These bring in matplotlib, which is slow to load and which the graph does not need.
_PLOTS = {
    "animation": ("decision_animation",),
    "diagnostics": (
        *("activation_functions", "activation_histograms"),
        *("gradient_flow", "weight_images"),
    ),
    "probes": ("GradientLog",),
    "regions": ("decision_regions",),
    "results": ("confusion_matrix", "learning_curves", "sweep_curves"),
}
_HOMES = {name: module for module, names in _PLOTS.items() for name in names}

if TYPE_CHECKING:
    from .plots.animation import decision_animation as decision_animation
    from .plots.diagnostics import (
        activation_functions as activation_functions,
        activation_histograms as activation_histograms,
        gradient_flow as gradient_flow,
        weight_images as weight_images,
    )
    from .plots.probes import GradientLog as GradientLog
    from .plots.regions import decision_regions as decision_regions
    from .plots.results import (
        confusion_matrix as confusion_matrix,
        learning_curves as learning_curves,
        sweep_curves as sweep_curves,
    )
else:
    __all__ = ["Walkthrough", "draw", "walkthrough", *_HOMES]

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"viz has no {name!r}. It has {', '.join(sorted(__all__))}.")
        return getattr(_import_module(f".plots.{_HOMES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__
