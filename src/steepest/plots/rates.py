"""The learning-rate sweep."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steepest.diagnostics.sweep import Sweep
from steepest.plots import style
from steepest.types import Array

_FAILURES = {"not reached": "^", "diverged": "x"}
_ROW = 0.06
"""The height of a row of failed runs, as a share of the axes."""


def sweep(
    sweeps: Sweep | Mapping[str, Sweep], *, loss: bool = False, ax: Axes | None = None
) -> Axes:
    """Epochs to reach the goal at each rate, for a result of `steepest.sweep` or a dict of them.

    The line is the median over the seeds, and the bars span them all. Rates at which some run
    failed are marked along the top. `loss` shows the last loss instead, which also ranks the runs
    that never got there.
    """
    named = sweeps if isinstance(sweeps, Mapping) else {"median over the seeds": sweeps}
    if not named or not all(isinstance(each, Sweep) for each in named.values()):
        raise ValueError("plots.sweep takes what steepest.sweep returns, or a dict of those.")
    ax = style.axes(ax, "Learning rate", "Loss at the end" if loss else "Epochs to reach the goal")
    failures = ["diverged"] if loss else list(_FAILURES)
    tables = [_spread(each, "loss" if loss else "epochs", failures) for each in named.values()]
    for number, (name, table) in enumerate(zip(named, tables, strict=True)):
        rates, least, median, most = table.T
        look = style.line(number)
        ax.plot(rates, median, marker="o", markersize=5, label=style.text(name), **look)
        ax.vlines(rates, least, most, color=look["color"], linewidth=5, alpha=0.35)

    every = np.vstack(tables)
    span = every[:, 0].tolist()
    if limit := next(iter(named.values())).max_stable_rate:
        ax.axvline(limit, label=f"full-batch limit, {limit:.3g}", **style.REFERENCE)
        span.append(limit)
    ax.set_xlim(min(span) / 1.5, max(span) * 1.5)
    style.plain_log(ax.xaxis)
    rows = _mark_failures(ax, list(named.values()), failures)
    heights = every[:, 1:]
    _scale_heights(ax, heights[(heights > 0) & np.isfinite(heights)], rows)
    style.legend(ax, above=True)
    return ax


def _spread(sweep: Sweep, figure: str, failures: list[str]) -> Array:
    """Rate, least, median and most. Where all runs failed they are NaN, which breaks the line."""
    table = []
    for rate in sorted({run.learning_rate for run in sweep}):
        runs = [run for run in sweep if run.learning_rate == rate and run.outcome not in failures]
        values = [getattr(run, figure) for run in runs] or [np.nan]
        table.append([rate, min(values), np.median(values), max(values)])
    return np.array(table)


def _mark_failures(ax: Axes, sweeps: list[Sweep], failures: list[str]) -> int:
    """A row of marks for each sweep, from the top down. Returns how many rows that took."""
    rows = 0
    for outcome in failures:
        mark: dict[str, Any] = {"marker": _FAILURES[outcome], "fillstyle": "none", "ls": ""}
        failed = [
            sorted({r.learning_rate for r in each if r.outcome == outcome}) for each in sweeps
        ]
        for number, rates in enumerate(failed):
            row = np.full(len(rates), 1 - _ROW * (number + 0.5))
            place: dict[str, Any] = dict(
                mark, transform=ax.get_xaxis_transform(), gid=outcome, mew=1.6
            )
            ax.plot(rates, row, color=style.line(number)["color"], scaley=False, **place)
        if any(failed):
            ax.plot([], [], color=style.INK, label=outcome, scaley=False, **mark)
            rows = len(sweeps)
    return rows


def _scale_heights(ax: Axes, heights: Array, rows: int) -> None:
    """Fit the axis to the heights, below a strip for the rows of marks that has no scale."""
    low, high = (heights.min(), heights.max()) if len(heights) else (1, 10)
    margin, share = (high / low) ** 0.08 * 1.01, max(1 - _ROW * rows, 0.5)
    low, high = low / margin, high * margin
    top = low * (high / low) ** (1 / share)
    ax.set_ylim(low, top)
    style.plain_log(ax.yaxis)
    if rows:
        ax.axhspan(high, top, color="#F2F2F2", linewidth=0, zorder=0)
        ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
        ax.set_yticks([], minor=True)
