"""The one loop that steps through rows: SGD, mini-batches, the optimizers, SVRG, the perceptron.

A plain step costs the rows' stored values: a ridge shrinks one factor on all slopes, `size`. The
other methods are the optional arguments of the loop, and each has a second half of θ to itself.
"""

from typing import NamedTuple

from numpy import uint64

from steepest.kernels.formulas import proximal, row_loss
from steepest.kernels.iterate import Examples, Iterate, fold, measure_overlap, push, score, visit
from steepest.kernels.jit import helper, kernel
from steepest.kernels.optimizers import corrections, is_plain, update
from steepest.kernels.products import with_offset
from steepest.kernels.storage import HEAD, ONE, coming_row, fetch_row, weight_of
from steepest.objective.families import Family
from steepest.objective.optimizers import Optimizer
from steepest.types import Array

# Below this, `size` is folded in before dividing by it could overflow.
_SMALLEST_SIZE = 1e-30

L1, L2, LOW, HIGH = range(4)
"""The rows of a penalty as the loop takes it, with an entry for each weight."""


class Schedule(NamedTuple):
    batch: int
    rate: float
    intercept: bool
    gain: float
    """A factor on every row's weight."""
    ridge: float = 0.0
    """An l2 that is the same for all slopes, applied as a gradient at every step."""
    fall: float = 0.0
    """How much lower the rate is at each further step."""
    taken: int = 0
    """Steps before this call."""


class Averaged(NamedTuple):
    """The second half sums each update times the steps before it, which gives the mean iterate."""


class Anchored(NamedTuple):
    """SVRG. The second half is an anchor, where each row's derivative is taken off its present one.

    `scores` is scratch: 2 × outputs × batch.
    """

    scores: Array


class Periodic(NamedTuple):
    """What touches all weights, every so many steps: a constant gradient and a proximal step."""

    period: int
    gradient: Array
    penalty: Array


class Updated(NamedTuple):
    """The second half collects the batch's gradient, and an update rule then moves every weight."""

    optimizer: Optimizer
    sums: Array
    """The optimizer's two, each shaped like the weights."""
    penalty: Array


class Variant(NamedTuple):
    """How a method departs from plain steps. The default is not at all."""

    periodic: Periodic | None = None
    averaged: Averaged | None = None
    anchored: Anchored | None = None
    updated: Updated | None = None


@helper
def _penalized(weight: float, penalty: Array, j: int, l1_rate: float, l2_rate: float) -> float:
    moved = proximal(weight, l1_rate * penalty[L1, j], l2_rate * penalty[L2, j])
    return min(max(moved, penalty[LOW, j]), penalty[HIGH, j])


@helper
def _settle(
    m: Array | None, iterate: Iterate, size: float, periodic: Periodic | None, span: float
) -> None:
    """Fold the scalars into θ, and apply the periodic terms for rates that add up to `span`."""
    theta, outputs = iterate.theta, len(iterate.z)
    for k in range(len(theta)):
        fold(m, iterate, k)
        for j in range(ONE, uint64(theta.shape[1] if k < outputs else 0)):
            theta[k, j] *= size
            if periodic is not None:
                moved = theta[k, j] - span * periodic.gradient[k, j]
                theta[k, j] = _penalized(moved, periodic.penalty, j, span, span)
        if periodic is not None and k < outputs:
            theta[k, 0] -= span * periodic.gradient[k, 0]
        measure_overlap(m, iterate, k)


@helper
def _is_due(periodic: Periodic | None, waited: int) -> bool:
    return False if periodic is None else waited == periodic.period


@helper
def _less_anchor(
    anchored: Anchored, examples: Examples, loss: Family, iterate: Iterate, row: tuple, reach: float
) -> None:
    """Turn a row's scores into the change of their derivatives since the anchor.

    A step of `reach` times that change never takes a score back past the anchor's. This binds only
    where the curvature is far above the usual, as it can be under a log link or at a kink.
    """
    (i, y, b), z, outputs = row, iterate.z, len(iterate.z)
    then, moves = anchored.scores[0], anchored.scores[1]
    for k in range(outputs):
        slopes = score(examples, i, examples.scaling.m, iterate, outputs + k)
        then[k, b] = with_offset(slopes + iterate.theta[outputs + k, 0], examples.target, i)
        moves[k, b] = z[k, b] - then[k, b]
    row_loss(loss, y, z, iterate.curvature, b)
    row_loss(loss, y, then, iterate.curvature, b)
    farthest = 0.0
    for k in range(outputs):
        farthest = max(farthest, abs(moves[k, b]))
    for k in range(outputs):
        z[k, b] -= then[k, b]
        if not reach * abs(z[k, b]) <= farthest:
            z[k, b] = moves[k, b] / reach


@helper
def _update(updated: Updated, m: Array | None, iterate: Iterate, rate: float, step: int) -> None:
    optimizer, penalty, outputs = updated.optimizer, updated.penalty, len(iterate.z)
    corrected = corrections(optimizer, float(step))
    for k in range(outputs):
        fold(m, iterate, outputs + k)
        theta, gradient = iterate.theta[k], iterate.theta[outputs + k]
        first, second = updated.sums[0, k], updated.sums[1, k]
        for j in range(uint64(len(theta))):
            direction, factor = gradient[j] + 2 * penalty[L2, j] * theta[j], 1.0
            if not is_plain(optimizer):
                direction, factor, first[j], second[j] = update(
                    optimizer, corrected, direction, first[j], second[j]
                )
            theta[j] = _penalized(theta[j] - rate * direction, penalty, j, rate * factor, 0.0)
            gradient[j] = 0.0
        measure_overlap(m, iterate, k)


@kernel
def take_steps(
    examples: Examples,
    loss: Family,
    schedule: Schedule,
    iterate: Iterate,
    periodic: Periodic | None,
    averaged: Averaged | None,
    anchored: Anchored | None,
    updated: Updated | None,
) -> int:
    """Step through the examples, a batch at a time; return how many had a gradient."""
    theta, z, outputs = iterate.theta, iterate.z, len(iterate.z)
    order, m = examples.order, examples.scaling.m
    rate, step, size, span, waited, updates = schedule.rate, schedule.taken, 1.0, 0.0, 0, 0
    for first in range(0, len(order), schedule.batch):
        count = min(schedule.batch, len(order) - first)
        for b in range(count):
            i, y = visit(examples, first + b, examples.weight)
            for k in range(outputs):
                own = size * score(examples, i, m, iterate, k) + theta[k, 0]
                z[k, b] = with_offset(own, examples.target, i)
            if anchored is None:
                row_loss(loss, y, z, iterate.curvature, b)
            else:
                reach = rate * schedule.gain / schedule.batch
                _less_anchor(anchored, examples, loss, iterate, (i, y, b), reach)

        if theta.shape[1] > 8 * HEAD:  # Memory would stand idle while a long row is added.
            fetch_row(examples.X, coming_row(order, first + count), HEAD, 4 * HEAD)
        size *= 1 - 2 * rate * schedule.ridge
        if abs(size) < _SMALLEST_SIZE:
            _settle(m, iterate, size, periodic, 0.0)
            size = 1.0
        into, length = (0, -rate) if updated is None else (outputs, 1.0)
        for b in range(count):
            i, moved = int(order[uint64(first + b)]), False
            share = length * schedule.gain * weight_of(examples.weight, i) / count
            for k in range(outputs):
                by = share * z[k, b]
                if by != 0:
                    moved = True
                    push(examples, i, m, iterate, into + k, by * (1 / size))
                    theta[into + k, 0] += by * schedule.intercept
                    if averaged is not None:
                        push(examples, i, m, iterate, outputs + k, by * step)
                        theta[outputs + k, 0] += by * step * schedule.intercept
            updates += moved

        step += 1
        if updated is not None:
            _update(updated, m, iterate, rate, step)
        span, waited, rate = span + rate, waited + 1, rate - schedule.fall
        if _is_due(periodic, waited) or first + count == len(order):
            _settle(m, iterate, size, periodic, span)
            size, span, waited = 1.0, 0.0, 0
    return updates
