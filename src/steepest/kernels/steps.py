"""The one loop that steps through rows: SGD, mini-batches, variance reduction, the perceptron.

A step costs the row's stored values. What would touch every weight is kept aside as scalars,

    slopes = size·(θ + along·m),

where m is the part of the standardized mean that sparse rows leave unsubtracted, and `size`
collects the ridge's shrinking. `_settle` folds them back in.
"""

from typing import Any, NamedTuple

from numpy import uint64

from steepest.kernels.formulas import proximal, row_loss
from steepest.kernels.jit import gather, helper, kernel, prefetch
from steepest.kernels.products import Target, with_offset
from steepest.kernels.storage import HEAD, ONE, coming_row, entry, fetch_row, row_span, weight_of
from steepest.objective.families import Family
from steepest.types import Array

# Rows in random order wait on memory, not arithmetic: ask for them this many steps ahead.
_AHEAD = 8
_SMALLEST_SIZE = 1e-30


class Scaling(NamedTuple):
    """A standardized row is (x − shift)·inverse − m. `m_square` is m·m."""

    shift: Array
    inverse: Array
    m_square: float


class Schedule(NamedTuple):
    batch: int
    rate: float
    fall: float
    """How much lower the rate is at each further step."""
    gain: float
    """A factor on every row's weight."""
    ridge: float
    """An l2 that is the same for all slopes, applied as a gradient at every step."""
    intercept: bool
    clock: int
    """Steps taken before this call, if θ's second half keeps the sum of clock × update; or −1."""


class Periodic(NamedTuple):
    """What touches all weights, every `period` steps: a constant gradient and a proximal step."""

    period: int
    gradient: Array
    l1: Array
    l2: Array


class Work(NamedTuple):
    """θ, and scratch: `along` and m·slopes for each of its rows; outputs × batch for scores."""

    theta: Array
    along: Array
    overlap: Array
    z: Array
    curvature: Array


@helper
def _score(X: Any, i: int, scaling: Scaling, m: Array | None, work: Work, k: int) -> float:
    start, length = row_span(X, i)
    score = 0.0
    for n in range(length):
        j, x = entry(X, start, n, scaling.shift)
        slope = work.theta[k, j + ONE]
        if m is not None:
            slope += work.along[k] * m[j]
        score = gather(score, x * scaling.inverse[j] * slope)
    return score if m is None else score - work.overlap[k]


@helper
def _push(X: Any, i: int, scaling: Scaling, m: Array | None, work: Work, k: int, by: float) -> None:
    """Add `by` times the standardized row to the slopes of output k."""
    start, length = row_span(X, i)
    overlap = -scaling.m_square
    for n in range(length):
        j, x = entry(X, start, n, scaling.shift)
        x *= scaling.inverse[j]
        work.theta[k, j + ONE] += by * x
        if m is not None:
            overlap += x * m[j]
    if m is not None:
        work.along[k] -= by
        work.overlap[k] += by * overlap


@helper
def _settle(m: Array | None, work: Work, size: float, periodic: Periodic, span: float) -> None:
    """Fold the scalars into θ, and apply the periodic terms for rates that add up to `span`."""
    theta = work.theta
    for k in range(len(theta)):
        if m is not None:
            for j in range(len(m)):
                theta[k, j + 1] += work.along[k] * m[j]
        if k < len(work.z):
            theta[k, 0] -= span * periodic.gradient[k, 0]
            for j in range(ONE, uint64(theta.shape[1])):
                moved = size * theta[k, j] - span * periodic.gradient[k, j]
                theta[k, j] = proximal(moved, span * periodic.l1[j], span * periodic.l2[j])
        if m is not None:
            overlap = 0.0
            for j in range(len(m)):
                overlap = gather(overlap, theta[k, j + 1] * m[j])
            work.along[k], work.overlap[k] = 0.0, overlap


@kernel
def take_steps(
    X: Any,
    target: Target,
    weight: Array | None,
    order: Array,
    scaling: Scaling,
    m: Array | None,
    loss: Family,
    schedule: Schedule,
    periodic: Periodic,
    work: Work,
    anchor: Array | None,
) -> int:
    """Step through the rows in `order`, a batch at a time; return how many moved the weights.

    With `anchor` (scratch like z), θ's second half holds fixed weights, and each row's slope
    there is subtracted from its slope now.
    """
    theta, z, outputs = work.theta, work.z, len(work.z)
    rate, size, span, waited, updates = schedule.rate, 1.0, 0.0, 0, 0
    for first in range(0, len(order), schedule.batch):
        count = min(schedule.batch, len(order) - first)
        for b in range(count):
            coming = coming_row(order, first + b + _AHEAD)
            fetch_row(X, coming, 0, HEAD)
            prefetch(target.y, coming)
            if weight is not None:
                prefetch(weight, coming)
            i = int(order[uint64(first + b)])
            y = (target.y[uint64(i)] - target.mean) * target.inverse
            for k in range(outputs):
                score = size * _score(X, i, scaling, m, work, k) + theta[k, 0]
                z[k, b] = with_offset(score, target, i)
            row_loss(loss, y, z, work.curvature, b)
            if anchor is not None:
                for k in range(outputs, 2 * outputs):
                    score = _score(X, i, scaling, m, work, k) + theta[k, 0]
                    anchor[k - outputs, b] = with_offset(score, target, i)
                row_loss(loss, y, anchor, work.curvature, b)
                for k in range(outputs):
                    z[k, b] -= anchor[k, b]

        if theta.shape[1] > 8 * HEAD:  # Memory would stand idle while a long row is added.
            fetch_row(X, coming_row(order, first + count), HEAD, 4 * HEAD)
        size *= 1 - 2 * rate * schedule.ridge
        if abs(size) < _SMALLEST_SIZE:
            _settle(m, work, size, periodic, 0.0)
            size = 1.0
        for b in range(count):
            i = int(order[uint64(first + b)])
            reach = -rate * schedule.gain * weight_of(weight, i) / count
            moved = False
            for k in range(outputs):
                by = reach * z[k, b]
                if by != 0:
                    moved = True
                    _push(X, i, scaling, m, work, k, by * (1 / size))
                    theta[k, 0] += by * schedule.intercept
                    if schedule.clock >= 0:
                        by *= schedule.clock + first + b
                        _push(X, i, scaling, m, work, outputs + k, by)
                        theta[outputs + k, 0] += by * schedule.intercept
            updates += moved

        span, waited, rate = span + rate, waited + 1, rate - schedule.fall
        if waited == periodic.period or first + count == len(order):
            _settle(m, work, size, periodic, span)
            size, span, waited = 1.0, 0.0, 0
    return updates


@kernel
def ascend(
    X: Any,
    target: Target,
    weight: Array | None,
    order: Array,
    scaling: Scaling,
    m: Array | None,
    loss: Family,
    inverse_norm: Array,
    gain: float,
    intercept: bool,
    work: Work,
    slopes: Array,
) -> float:
    """Give each row in `order` the slope of its own score, keeping θ = −gain·Σ weight·slope·row.

    Exact for a loss that is quadratic wherever it has a slope. Returns the weighted sum of
    (slope kept − slope of the score)²/4 that the rows came with.
    """
    theta, z, mismatch = work.theta, work.z, 0.0
    for n in range(len(order)):
        fetch_row(X, coming_row(order, n + _AHEAD), 0, HEAD)
        i = int(order[n])
        reach = gain * weight_of(weight, i)
        own = reach * (1 / inverse_norm[i] - (not intercept))
        for k in range(len(z)):  # The scores without this row's own part in them.
            score = _score(X, i, scaling, m, work, k) + theta[k, 0] + own * slopes[k, i]
            z[k, 0] = with_offset(score, target, i)
        row_loss(loss, (target.y[i] - target.mean) * target.inverse, z, work.curvature, 0)
        for k in range(len(z)):
            change = z[k, 0] / (1 + own * work.curvature[k, 0]) - slopes[k, i]
            if change != 0:
                slopes[k, i] += change
                mismatch += weight_of(weight, i) * (change * (0.5 + own)) ** 2
                _push(X, i, scaling, m, work, k, -reach * change)
                theta[k, 0] -= reach * change * intercept
    return mismatch


@kernel
def inverse_norms(X: Any, scaling: Scaling, m: Array | None, out: Array) -> None:
    """1/(1 + ‖standardized row‖²) for each row."""
    for i in range(len(out)):
        start, length = row_span(X, i)
        square = 0.0
        for n in range(length):
            j, x = entry(X, start, n, scaling.shift)
            x *= scaling.inverse[j]
            square = gather(square, x * (x if m is None else x - 2 * m[j]))
        out[i] = 1 / (1 + square + scaling.m_square)
