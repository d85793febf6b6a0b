"""The paths of runs over the contours of their objective."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steepest.diagnostics.landscape import Landscape, share_objective
from steepest.fitting import Problem
from steepest.model.fitted import Model
from steepest.model.weights import largest_effects, weight_names
from steepest.plots import style
from steepest.plots.inputs import Path, block_of, named_runs, with_one_output
from steepest.rows.base import MemoryRows
from steepest.settings import PerceptronSettings
from steepest.types import Array

_CONTOURS, _GRID = 9, 120
# In points. Each line is this many times as wide as the one above it, so both of its edges show.
_THINNEST, _WIDER = 0.55, 1.45


def paths(
    runs: Any,
    X: Any,
    y: Any,
    weights: Sequence[int | str] | None = None,
    *,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The paths of runs fitted on X and y with `keep_path`, over the contours of their objective.

    `weights` are two columns, by name or number, or "intercept"; by default, the two with the
    largest effects. The contours are those at which all other slopes are at their optimum.
    """
    models = named_runs(runs)
    tracks = {name: Path.of(with_one_output(model)) for name, model in models.items()}
    first, *_ = models.values()
    if isinstance(first.settings, PerceptronSettings):
        raise ValueError("The perceptron has no optimum to descend to. Use plots.boundary.")
    if not share_objective(list(models.values())):
        raise ValueError("These runs differ in data, loss or penalty, so no contours fit them all.")
    rows = MemoryRows([block_of(first, X, y, sample_weight)])
    landscape = Landscape.of(Problem(rows, first.settings, first.names, first.classes), first)
    best, names = landscape.optimum, weight_names(first)
    plane = _plane(best, weights)
    centre = np.append(best.intercept, best.coef)[list(plane)]
    trails = {name: path.weights[:, 0, plane] for name, path in tracks.items()}

    labels = (f"Coefficient of {style.text(names[j])}" if j else "Intercept" for j in plane)
    ax = style.axes(ax, *labels)
    _contours(ax, landscape, plane, np.vstack([centre, *trails.values()]))
    # Runs often share a stretch, so each is thinner than all beneath it. The most restless goes on
    # top, where it is too thin for its jitter to bury the others.
    box = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    lengths = {name: np.hypot(*(np.diff(t, axis=0) / box).T).sum() for name, t in trails.items()}
    by_length = sorted(trails, key=lengths.__getitem__)
    widths = np.geomspace(
        _THINNEST * _WIDER ** min(len(trails), 6), _THINNEST * _WIDER, len(trails)
    )
    for number, (name, trail) in enumerate(trails.items()):
        rank = by_length.index(name)
        look = {"color": style.line(number)["color"], "linewidth": widths[rank]}
        look |= {"zorder": 2 + rank / len(trails), "markersize": 6 + 2 * widths[rank]}
        look["marker"] = style.MARKERS[number % len(style.MARKERS)]
        style.follow(ax, trail[:, 0], trail[:, 1], name, look)
    ax.plot(*centre, "*", color=style.INK, markersize=9, mec="white", zorder=4, label="optimum")
    style.legend(ax, above=True, ncols=4)
    return ax


def _plane(model: Model, weights: Sequence[int | str] | None) -> tuple[int, int]:
    """Two places in [intercept, *coef]."""
    names, first = weight_names(model), int(not model.settings.fit_intercept)
    places: dict[int | str, int] = {name: j for j, name in enumerate(names) if j >= first}
    places |= {j: j + 1 for j in range(model.n_columns)}
    if weights is None:
        chosen = sorted([*(1 + largest_effects(model, 2)).tolist(), 0][:2])
    else:
        chosen = [places.get(weight, -1) for weight in weights]
    if len(chosen) != 2 or chosen[0] == chosen[1] or min(chosen) < first:
        raise ValueError(
            f"weights must be two of the model's weights, by name (such as {names[-1]!r}) or by "
            f"column number (0 to {model.n_columns - 1}); got {weights!r}."
        )
    return chosen[0], chosen[1]


def _contours(ax: Axes, landscape: Landscape, plane: tuple[int, int], visited: Array) -> None:
    """Shade a box around the visited points, of which the first is the optimum."""
    low, high, centre = visited.min(axis=0), visited.max(axis=0), visited[0]
    span = np.where(high > low, high - low, np.maximum(np.abs(centre), 1))
    # The far side of the valley must show too, or it would look like a slope.
    low = np.minimum(low - 0.08 * span, centre - 0.4 * span)
    high = np.maximum(high + 0.08 * span, centre + 0.4 * span)
    across, up = np.linspace(low, high, _GRID).T
    heights = landscape.heights(plane, across, up)
    # Levels that rise as squares are evenly spaced on the sides of a bowl.
    levels = heights.min() + (np.ptp(heights) or 1) * np.linspace(0, 1, _CONTOURS + 1) ** 2
    shades = [str(grey) for grey in np.linspace(1, 0.86, _CONTOURS)]
    ax.grid(False)
    ax.contourf(across, up, heights, levels, colors=shades, zorder=0)
    ax.contour(across, up, heights, levels[1:-1], colors="#B5B5B5", linewidths=0.6, zorder=1)
