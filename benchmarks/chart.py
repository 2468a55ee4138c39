"""The chart of docs/performance.md: each contender's speed as a multiple of PyTorch's."""

from matplotlib.figure import Figure

COLORS = {"compiled": "#0b5394", "eager": "#4a9be0", "products": "#d9d9d9"}
LABELS = {"compiled": "ours, compiled", "eager": "ours, eager", "products": "matrix products alone"}
ORDER = ["products", "compiled", "eager", "JAX jit", "PyTorch fused", "PyTorch"]
ORDER += ["scikit-learn", "HIPS autograd"]


def draw(results, path):
    figure = Figure(figsize=(11, 3), layout="constrained")
    axes = figure.subplots(1, len(results), sharey=True)
    for ax, (workload, times) in zip(axes, results.items(), strict=True):
        speeds = [times["PyTorch"] / times[name] if name in times else 0 for name in ORDER]
        colors = [COLORS.get(name, "#8c8c8c") for name in ORDER]
        bars = ax.barh([LABELS.get(name, name) for name in ORDER], speeds, color=colors)
        ax.bar_label(bars, [f"{s:.1f}x" if s else "–" for s in speeds], padding=3, fontsize=9)
        ax.set(title=workload.name, xticks=[], xlim=(0, max(speeds) * 1.3))
        ax.tick_params(left=False)
        ax.spines[["top", "right", "bottom"]].set_visible(False)
    axes[0].invert_yaxis()
    figure.suptitle("Training steps a second, as a multiple of PyTorch's (longer is faster)")
    figure.savefig(path, dpi=110)
