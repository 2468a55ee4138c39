"""Plots of how training went. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, SupportsFloat

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from ...arguments import check_choice
from ...training import History, metrics
from ...training.samples import as_array
from .. import style

Run = History | Iterable[SupportsFloat]


def learning_curves(
    history: Run | Mapping[str, Run],
    metric: str = "loss",
    *,
    chance: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The "loss" or "accuracy" by epoch, of one run or of several by name.

    A run is a History or a plain list of numbers. Training is dashed where there is also
    validation, and a dot marks the best epoch. `chance`, the score of guessing, is a dotted line.
    """
    if not isinstance(metric, str):
        raise TypeError('Give several curves by name, as in {"training": a, "validation": b}.')
    check_choice("metric", metric, ("loss", "accuracy"))
    runs = history if isinstance(history, Mapping) else {"": history}
    curves = {style.plain(name): _curves(run, metric) for name, run in runs.items()}
    if not curves or not all(train for train, _, _ in curves.values()):
        raise ValueError(
            f"The history has no {metric}. It needs a finished epoch, and accuracy is recorded "
            "only for class labels."
        )
    ax = style.axes(ax)
    for i, (name, (train, val, best)) in enumerate(curves.items()):
        epochs, prefix = range(1, len(train) + 1), f"{name}, " * (name != "")
        look: Any = {"color": style.color(i), "marker": "o" if len(train) == 1 else ""}
        ax.plot(
            epochs, train, "--" if val else "-", label=f"{prefix}training" if val else name, **look
        )
        if val:
            ax.plot(epochs, val, label=f"{prefix}validation", linewidth=2, **look)
        if val and best:
            ax.scatter(best, val[best - 1], color=style.color(i), zorder=3)
        if chance is not None and i == 0:  # so that in a key of two columns, each run has its own
            ax.axhline(chance, color=style.INK, linestyle=":", linewidth=1.2, label="guessing")
    ax.set(xlabel="epoch", ylabel=metric)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if metric == "accuracy":
        ax.yaxis.set_major_formatter(PercentFormatter(100 if ax.dataLim.ymax > 1.001 else 1))
    ax.grid(color=style.GRID)
    style.legend(ax, *ax.get_legend_handles_labels())
    return ax


def _curves(run: Run, metric: str) -> tuple[list[float], list[float], int | None]:
    """The training curve, the validation curve and the best epoch, as far as the run has them."""
    if isinstance(run, History):
        return getattr(run, f"train_{metric}"), getattr(run, f"val_{metric}"), run.best_epoch
    try:
        return [float(value) for value in run], [], None
    except (TypeError, ValueError):
        raise TypeError(
            "A curve is a History, or a list with one number for each epoch, and several go in a "
            f"dict by name. Got {run!r:.60}."
        ) from None


def confusion_matrix(
    predictions: Any, labels: Any, classes: Sequence[Any] | None = None, *, ax: Axes | None = None
) -> Axes:
    """How often each true class was taken for each class. Predictions are labels or outputs.

    `classes` names the labels 0, 1, ... or, if the labels are text, puts them in order.
    """
    guessed, true = as_array(predictions), as_array(labels)
    if true.dtype.kind in "OU" and isinstance(true.flat[0], str):
        texts = [a.ravel().tolist() for a in (guessed, true) if a.dtype.kind in "OU"]
        found = sorted(set().union(*texts))
        classes = found if classes is None else list(classes)
        if missing := [name for name in found if name not in classes]:
            raise ValueError(f"The label {missing[0]!r} is not among the classes {classes}.")
        number = np.vectorize({name: i for i, name in enumerate(classes)}.get)
        guessed, true = number(guessed) if len(texts) == 2 else guessed, number(true)
    counts = metrics.confusion_matrix(guessed, true, None if classes is None else len(classes))
    n = len(counts)
    names = [style.plain(name) for name in (range(n) if classes is None else classes)]
    ax = style.axes(ax, (5, 4.5))
    shade = PowerNorm(0.5, 0, counts.max())  # lifts the few mistakes out of the white
    blues = LinearSegmentedColormap.from_list("blues", [style.PAPER, style.BLUE])
    ax.imshow(counts, cmap=blues, norm=shade)
    if n <= 20:
        slant: Any = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 3 else {}
        ax.set_xticks(range(n), names, **slant)
        ax.set_yticks(range(n), names)
        for row, column in np.argwhere(counts):
            count = counts[row, column]
            ink = style.PAPER if shade(count) > 0.7 else style.INK
            size = min(11, 80 / n)
            ax.text(column, row, str(count), ha="center", va="center", color=ink, size=size)
    ax.set(xlabel="predicted class", ylabel="true class")
    return ax


def sweep_curves(
    rows: Iterable[Mapping[str, Any]],
    x: str,
    y: str = "score",
    by: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A sweep's result y against its setting x, with a curve for each value of the setting `by`.

    A curve is the mean over seeds, in a band of one standard deviation. A cross at the foot marks
    where trials failed. Settings that span a factor of 30 or more get a logarithmic axis.
    """
    table = rows.to_dict("records") if hasattr(rows, "to_dict") else list(rows)
    for column in filter(None, (x, y, by)):
        check_choice("A column", column, table[0] if table else ())
    numeric = all(isinstance(row[x], Real) for row in table)
    names = list(dict.fromkeys(str(row[x]) for row in table))
    curves: Any = defaultdict(lambda: defaultdict(list))
    for row in table:
        label = f"{by} = {row[by]}" if by else y
        curves[label][row[x] if numeric else names.index(str(row[x]))].append(row)

    ax = style.axes(ax)
    for i, (label, trials) in enumerate(curves.items()):
        _draw_band(ax, trials, y, style.plain(label), style.color(i))
    places = sorted({place for trials in curves.values() for place in trials})
    if not numeric:
        ax.set_xticks(places, [style.plain(name) for name in names])
    elif places[0] > 0 and places[-1] >= 30 * places[0]:
        ax.set_xscale("log")
    if numeric and len(places) <= 8 and (places[0] > 0 or len(places) <= 3):
        ax.set_xticks(places, [f"{place:g}" for place in places])
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set(xlabel=style.plain(x), ylabel=style.plain(y))
    ax.grid(color=style.GRID)
    if len(ax.get_legend_handles_labels()[1]) > 1:
        style.legend(ax, *ax.get_legend_handles_labels())
    return ax


def _draw_band(ax: Axes, trials: dict[Any, list[Any]], y: str, label: str, color: str) -> None:
    places = sorted(trials)
    mean, spread = np.full((2, len(places)), np.nan)
    failed = []
    for i, place in enumerate(places):
        seeds = [row["seed"] for row in trials[place] if "seed" in row]
        if len(set(seeds)) < len(seeds):
            raise ValueError(
                "Another setting varies among these rows, and would be averaged away. Name it as "
                "by=, or keep only the rows with one value of it."
            )
        scores = np.array([row[y] for row in trials[place]], float)
        if not np.isfinite(scores).all():
            failed.append(place)
        if (scores := scores[np.isfinite(scores)]).size:
            mean[i], spread[i] = scores.mean(), scores.std(ddof=1) if scores.size > 1 else 0
    ax.plot(places, mean, "o-", color=color, label=label, markersize=4)
    ax.fill_between(places, mean - spread, mean + spread, color=color, alpha=0.2, linewidth=0)
    if failed:
        foot, note = ax.get_xaxis_transform(), f"{label}: failed trials"
        ax.plot(failed, [0.03] * len(failed), "x", color=color, transform=foot, label=note)
