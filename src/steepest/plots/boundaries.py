"""A classifier of two columns: its points, and the lines between its classes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from steepest.diagnostics.regions import Regions
from steepest.model.weights import model_of, weight_names
from steepest.plots import style
from steepest.plots.inputs import Path, block_of, history_of
from steepest.types import Array

_LEGEND_ROWS = 14


def boundary(
    classifier: Any, X: Any, y: Any, epochs: Iterable[int] = (), *, ax: Axes | None = None
) -> Axes:
    """The rows by class, over the regions in which the classifier predicts each class.

    With `keep_path`, `epochs` adds the boundary as it stood after each of those; 0 is the start.
    """
    model = model_of(classifier)
    if model.classes is None or model.n_columns != 2:
        raise ValueError(
            f"A boundary needs a classifier of two columns; this is a {model.estimator_name} of "
            f"{model.n_columns}."
        )
    epochs, block = list(epochs), block_of(model, X, y)
    snapshots = [Path.of(model).after(epoch) for epoch in epochs]
    if epochs and not 0 <= min(epochs) <= max(epochs) <= len(history_of(model)):
        raise ValueError(f"The run has the epochs 0 to {len(history_of(model))}; got {epochs}.")

    ax, shown = style.axes(ax, *map(style.text, weight_names(model)[1:])), style.thinned(len(block))
    points, numbers = block[shown].dense(), block.y[shown]
    looks = [style.points(len(shown), k) for k in range(len(model.classes))]
    for k, label in enumerate(model.classes.tolist()):
        ax.scatter(*points[numbers == k].T, label=style.text(label), zorder=3, **looks[k])
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    ax.grid(False)

    for number, (epoch, weights) in enumerate(zip(epochs, snapshots, strict=True)):
        grey, dashes = 0.65 - 0.35 * number / len(epochs), style.DASHES[1 + number % 3]
        look: dict[str, Any] = {"colors": str(grey), "linestyles": dashes, "linewidths": 1.3}
        ax.add_collection(
            LineCollection(_regions(ax, weights).borders, label=f"epoch {epoch:,}", **look)
        )
    colours = [look["color"] for look in looks]
    ax.add_collection(PolyCollection([], facecolors=colours, alpha=0.13, zorder=0))
    ax.add_collection(LineCollection([], colors=style.INK, linewidths=1.8, label="boundary"))
    move_boundary(ax, np.column_stack([model.intercept, model.coef]))
    style.legend(ax, beside=True, ncols=1 + (len(looks) + len(epochs)) // _LEGEND_ROWS)
    return ax


def move_boundary(ax: Axes, weights: Array) -> None:
    """Show other weights, outputs × 3, on axes that `boundary` has just drawn on."""
    regions = _regions(ax, weights)
    fill, lines = ax.collections[-2:]
    assert isinstance(fill, PolyCollection)
    assert isinstance(lines, LineCollection)
    fill.set_verts(regions.polygons)
    lines.set_segments(regions.borders)


def _regions(ax: Axes, weights: Array) -> Regions:
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    return Regions.of(weights[:, 1:], weights[:, 0], low, high)
