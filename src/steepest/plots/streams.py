"""Drift over a stream."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from steepest.plots import style
from steepest.streams.drift import Drift

# For each thing that can be shown: its label, and its value if nothing has moved.
_SHOWN = {
    "mean": ("Recent mean, in standard deviations", 0),
    "variance": ("Recent variance, over the usual one", 1),
    "error": ("Recent error before learning", None),
}
_NAMED_COLUMNS, _MOST_COLUMNS = 5, 50


def drift(
    readings: Mapping[int, Drift],
    show: str = "mean",
    *,
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each column's "mean" or "variance", or the model's "error", with the alarm marked.

    `readings` has a model's `drift_` as it stood after various numbers of rows. `names` are those
    of the columns, such as `feature_names_in_`.
    """
    given = list(readings.values()) if isinstance(readings, Mapping) else []
    if not given or not all(isinstance(reading, Drift) for reading in given):
        raise ValueError("plots.drift takes a dict from the number of rows seen to drift_ by then.")
    if show not in list(_SHOWN):
        raise ValueError(f"show must be one of {', '.join(map(repr, _SHOWN))}; got {show!r}.")
    rows, (label, usual) = sorted(readings), _SHOWN[show]
    values = [getattr(readings[row], show) for row in rows]
    ax = style.axes(ax, "Rows seen", label)
    if usual is None:
        ax.plot(rows, values, label="error", **style.line(0))
        ax.set_ylim(0, None)
    else:
        _columns(ax, rows, values, usual, names)
    if alarms := [row for row in rows if readings[row].alarm]:
        ax.axvline(alarms[0], color=style.INK, linewidth=1.2, label=f"alarm by row {alarms[0]:,}")
    style.legend(ax, above=True)
    return ax


def _columns(ax: Axes, rows: list[int], values: list, usual: int, names: Sequence | None) -> None:
    # A stream of dicts can gain columns as it goes.
    table = np.full((len(rows), max(map(len, values))), np.nan)
    for line, value in zip(table, values, strict=True):
        line[: len(value)] = value
    names = [f"x{j}" for j in range(table.shape[1])] if names is None else list(names)
    if len(names) != table.shape[1]:
        raise ValueError(f"There are {len(names)} names for {table.shape[1]} columns.")
    furthest = np.argsort(-np.nanmax(np.abs(table - usual), axis=0), kind="stable")
    for number, j in enumerate(sorted(furthest[:_NAMED_COLUMNS])):
        ax.plot(rows, table[:, j], label=style.text(names[j]), **style.line(number))
    ax.plot(rows, table[:, furthest[_NAMED_COLUMNS:_MOST_COLUMNS]], **style.UNNAMED)
    ax.axhline(usual, **style.REFERENCE)
