"""Dual coordinate ascent, for a loss that is the most of α·r − softness·α²/2 over an interval of α.

r is a row's score less its target.
"""

from typing import Any, NamedTuple

from numpy import uint64

from steepest.kernels.formulas import proximal
from steepest.kernels.jit import accumulate, helper, kernel, prefetch
from steepest.kernels.storage import (
    HEAD,
    coming_row,
    entry,
    fetch_row,
    fetch_span,
    row_span,
    weight_of,
)
from steepest.types import Array

FIELDS = 6
ALPHA, TARGET, LOW, HIGH, WEIGHT, CURVATURE = range(FIELDS)
"""What is kept for each row, side by side since rows are taken at random. The curvature is how
far the row's own score falls as its α rises."""

# Rows are asked for this many turns ahead, and where they start twice as many.
_AHEAD = 4


class Primal(NamedTuple):
    """The weights that belong to α. Without kinks, slopes = −gain·gains·Σ weight·α·row."""

    slopes: Array
    gain: float
    intercept: Array
    """One number, which moves as the slope of a column of ones would under `intercept_gain`."""
    intercept_gain: float


class Sums(NamedTuple):
    """Of the rows as each was met."""

    gap: float
    loss: float
    violation: float
    """The largest derivative of the dual along which an α could move."""
    change: float
    """Of Σ weight·α."""
    kept: int


@helper
def _fenchel_young(row: Array, residual: float, softness: float) -> tuple[float, float]:
    """The row's loss, and its part in the duality gap."""
    best = residual / softness if softness else (row[HIGH] if residual > 0 else row[LOW])
    best, alpha = min(max(best, row[LOW]), row[HIGH]), row[ALPHA]
    gap = (best - alpha) * (residual - softness * (best + alpha) / 2)
    return best * (residual - softness * best / 2), gap


@kernel
def ascend(
    X: Any,
    shift: Array,
    rows: Array,
    order: Array,
    softness: float,
    margin: float,
    primal: Primal,
    gains: Array | None,
    kinks: Array | None,
) -> Sums:
    """Give each row in `order` its best α. Rows that press on an end of their interval by more
    than `margin` leave the order, which closes up.

    kinks[j] holds column j's slope before the proximal step, its threshold and its bounds.
    """
    slopes, level = primal.slopes, primal.intercept[0]
    gap, loss, violation, total, kept = 0.0, 0.0, 0.0, 0.0, 0
    for turn in range(len(order)):
        later = coming_row(order, turn + 2 * _AHEAD)
        prefetch(rows, later * FIELDS)
        prefetch(rows, (later + 1) * FIELDS - 1)
        fetch_span(X, later)
        fetch_row(X, coming_row(order, turn + _AHEAD), 0, HEAD)
        i = order[turn]
        row, (start, length), score = rows[uint64(i)], row_span(X, i), 0.0
        for n in range(length):
            j, x = entry(X, start, n, shift)
            score = accumulate(score, x * slopes[j])
        residual, alpha = score + level - row[TARGET], row[ALPHA]
        own_loss, own_gap = _fenchel_young(row, residual, softness)
        gap, loss = gap + row[WEIGHT] * own_gap, loss + row[WEIGHT] * own_loss
        derivative = residual - softness * alpha
        pressing = alpha == (row[HIGH] if derivative > 0 else row[LOW])
        if not (pressing and abs(derivative) > margin):
            order[kept], kept = i, kept + 1
        if pressing or derivative == 0:
            continue
        violation = max(violation, abs(derivative))
        row[ALPHA] = min(max(alpha + derivative / (row[CURVATURE] + softness), row[LOW]), row[HIGH])
        change = row[WEIGHT] * (row[ALPHA] - alpha)
        total, level = total + change, level - change * primal.intercept_gain
        change *= primal.gain
        for n in range(length):
            j, x = entry(X, start, n, shift)
            if kinks is None:
                slopes[j] -= change * x * weight_of(gains, j)
            else:
                kinks[j, 0] -= change * x * weight_of(gains, j)
                free = proximal(kinks[j, 0], kinks[j, 1], 0.0)
                slopes[j] = min(max(free, kinks[j, 2]), kinks[j, 3])
    primal.intercept[0] = level
    return Sums(gap, loss, violation, total, kept)


@kernel
def row_squares(X: Any, shift: Array, gains: Array | None, squares: Array) -> None:
    """Each row's Σ gains·(x − shift)²."""
    for i in range(len(squares)):
        (start, length), total = row_span(X, i), 0.0
        for n in range(length):
            j, x = entry(X, start, n, shift)
            total = accumulate(total, x * x * weight_of(gains, j))
        squares[i] = total
