"""Learning from one row at a time, in O(d) and with nothing to tune.

An automatic step is stochastic descent in standardized coordinates z, damped to
rate/(1 + rate·curvature·‖z‖²) so that no row can make it overshoot. The last iterate follows a
stream that changes; the average of the iterates is nearer the optimum of one that does not. The
model is the mixture of the two that has lately predicted best.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from steepest.kernels.drift import watch_columns, watch_error
from steepest.kernels.formulas import proximal, row_loss
from steepest.kernels.jit import gather, helper, kernel, specialized
from steepest.kernels.running import SMALLEST_SCALE, follow, predict, score_of, standardize
from steepest.kernels.stream_state import AVERAGE, LAST, MEAN, SCALE, TALLY, Rules, State
from steepest.objective.families import Family
from steepest.types import Array

AUTOMATIC = 0.0
LEARNED, ALARMED = -1, -2

# Iterate t counts t³ in the average of a stream from nothing, which so forgets its poor start.
_FORGETTING = 4.0
# A best mixture below this counts as none, so that chance alone never lets LAST's noise in.
_RELUCTANCE = 0.25
# Errors below these are no news: as a share of the target's scale, and as √(share of mistakes).
_NEGLIGIBLE_RESIDUAL, _NEGLIGIBLE_MISTAKES = 1e-3, 0.1


class Work(NamedTuple):
    """Scratch: a state to fall back on, z, and outputs × 2 for scores and curvatures."""

    undo: State
    z: Array
    scores: Array
    curvature: Array


@helper
def mix_rows(clock: float) -> float:
    """How many rows the mixture is fitted to. Its noise adds about 1/rows to the loss."""
    return 1000 + clock / _FORGETTING


@helper
def _mistaken(scores: Array, label: float) -> bool:
    if len(scores) == 1:
        return (scores[0, 0] > 0) != label
    best = 0
    for k in range(len(scores)):
        if scores[k, 0] > scores[best, 0]:
            best = k
    return best != label


@helper
def _track_spread(tally: Any, size: float) -> None:
    """Step towards twice the median size of a residual; by a factor, so in any units."""
    if size > 0:
        step = 1 + max(1 / math.sqrt(tally.rows), 0.01)
        spread = tally.spread if tally.spread > 0 else 2 * size
        tally.spread = spread * step if 2 * size > spread else spread / step


@helper
def _slopes(loss: Family, rules: Rules, work: Work, y: float, unit: float, column: int) -> float:
    """`row_loss` on a column of the scores. A residual is measured in `unit`s."""
    if not rules.classifies:
        work.scores[0, column], y = (work.scores[0, column] - y) / unit, 0.0
    return row_loss(loss, y, work.scores, work.curvature, column)


@helper
def _remix(state: State, work: Work, x: Array, unit: float, gain: float, curvature: float) -> None:
    """An online Newton step on the mixture, from the slopes at its own scores."""
    tally, slope, square = state.tally[0], 0.0, 0.0
    for k in range(len(work.scores)):
        apart = (work.scores[k, 1] - score_of(state, AVERAGE, k, x)) / unit
        slope += gain * work.scores[k, 0] * apart
        square += gain * apart * apart
    slope += _RELUCTANCE * (1 - tally.mix) * curvature * square
    tally.mix_curvature += (1 - _RELUCTANCE) * curvature * square - tally.mix_curvature / mix_rows(
        tally.clock
    )
    if tally.mix_curvature > 0:
        tally.mix = min(max(tally.mix - slope / tally.mix_curvature, 0.0), 1.0)


@helper
def _step(
    state: State, rules: Rules, work: Work, x: Array, reach: float, rate: float, given: bool
) -> None:
    """Move LAST by `reach` times the row's gradient, and by `rate` times the penalty's.

    A `given` rate acts in the coordinates of F, where the ridge is part of the gradient.
    """
    frame, z, raw = state.frame, work.z, given and not rules.standardize
    l1 = rate * rules.l1 * (frame[SCALE, 0] if rules.standardize else 1.0)
    l2 = rate * (rules.l2 + rules.l2_total / state.tally[0].weight)
    size, l2 = (1 - 2 * l2, 0.0) if given else (1.0, l2)
    for k in range(len(work.scores)):
        weights, by, rise = state.weights[LAST, k], -reach * work.scores[k, 1], 0.0
        for j in range(len(x)):
            scale, slope = frame[SCALE, j + 1], weights[j + 1]
            inverse = 1.0 if raw or scale <= SMALLEST_SCALE else 1 / scale
            moved = size * slope + by * (x[j] if raw else z[j] * inverse)
            if l1 or l2:
                ratio = 1.0 if rules.standardize else inverse
                moved = proximal(moved, l1 * ratio * inverse, l2 * ratio * ratio)
            weights[j + 1], rise = moved, gather(rise, (moved - slope) * frame[MEAN, j + 1])
        weights[0] += by * rules.intercept + (rise if raw else 0.0)


@helper
def _overshoots(rules: Rules, x: Array, square: float, reach: float) -> bool:
    """Whether a step at a given rate leaves the row's own error larger. `square` is ‖z‖²."""
    if not rules.standardize:
        square = 1.0 * rules.intercept
        for j in range(len(x)):
            square += x[j] * x[j]
    return reach * rules.curvature * square > 2


@helper
def _blend(weights: Array, into: int, share: float) -> None:
    """Move one of the two sets of weights a share of the way to the other."""
    for k in range(weights.shape[1]):
        for j in range(weights.shape[2]):
            other = weights[1 - into, k, j]
            weights[into, k, j] = other + (1 - share) * (weights[into, k, j] - other)


@helper
def _fits_floats(state: State) -> bool:
    """Whether the weights are finite, and so the intercepts that they make."""
    total = 0.0
    for k in range(state.weights.shape[1]):
        for j in range(state.weights.shape[2]):
            total = gather(
                total, abs(state.weights[AVERAGE, k, j]) * (1 + abs(state.frame[MEAN, j]) * (j > 0))
            )
    return math.isfinite(total + state.tally[0].weight + state.tally[0].mix_curvature)


@helper
def _learn(
    state: State,
    rules: Rules,
    loss: Family,
    work: Work,
    x: Array,
    y: float,
    weight: float,
    rate: float,
) -> bool:
    """Learn one row. False if it is not finite, overflows or diverges: the state is then spoilt."""
    tally, scores, given = state.tally[0], work.scores, rate != AUTOMATIC
    for k in range(len(scores)):
        scores[k, 0] = predict(state, rules, x, k)
    error = 1.0 * _mistaken(scores, y) if rules.classifies else abs(scores[0, 0] - y)

    first = tally.rows == 0
    tally.rows += 1
    tally.weight += weight
    if not tally.fitted:
        tally.mean_weight = tally.weight / tally.rows
    gain = weight / tally.mean_weight
    tally.clock += gain
    if not follow(state, rules, x, y, weight / tally.weight, work.z):
        return False
    if first and not rules.classifies and (rules.standardize or not given):
        state.weights[LAST, 0, 0] = state.weights[AVERAGE, 0, 0] = state.frame[MEAN, 0]
    if given and not rules.averaged:
        _blend(state.weights, LAST, 1 - tally.mix)

    unit, flatter = 1.0 if rules.classifies else state.frame[SCALE, 0], 1.0
    if rules.delta < math.inf:
        _track_spread(tally, error * (not first))
        unit = rules.delta or tally.spread
        # Residuals beyond delta pull no harder, so steps must grow with them or take for ever.
        flatter = max(tally.spread / unit, 1.0) if unit else 1.0
    unit = unit or 1.0
    for k in range(len(scores)):
        scores[k, 1] = score_of(state, LAST, k, x)
    square = standardize(state, x, work.z) + rules.intercept
    value = _slopes(loss, rules, work, y, unit, 0)
    if not given:
        curvature = rules.curvature / flatter
        _remix(state, work, x, unit, gain, curvature / rules.haste)
        rate = 2 * rules.haste / math.sqrt((len(x) + 1) * (len(x) + 1 + tally.clock))
        rate /= curvature * (1 + rate * gain * square)
    elif value > rules.runaway and not first and _overshoots(rules, x, square, rate * gain):
        return False
    _slopes(loss, rules, work, y, unit, 1)
    _step(state, rules, work, x, rate * gain * unit, rate, given)

    pull = gain * (1.0 if tally.fitted or given else _FORGETTING)
    share = 1.0 if given and not rules.averaged else pull / (tally.clock - gain + pull)
    _blend(state.weights, AVERAGE, share)
    if not (_fits_floats(state) and (first or math.isfinite(value)) and math.isfinite(square)):
        return False
    if not first:
        error = error if rules.classifies else unit * math.sqrt(value)
        negligible = _NEGLIGIBLE_MISTAKES if rules.classifies else _NEGLIGIBLE_RESIDUAL * unit
        watch_error(tally, error, negligible, gain)
    watch_columns(state, x, gain)
    return True


@helper
def _copy(source: State, into: State) -> None:
    into.tally[0] = source.tally[0]
    _copy_values(source.frame, into.frame)
    _copy_values(source.weights, into.weights)
    _copy_values(source.watch, into.watch)


@helper
def _copy_values(source: Array, into: Array) -> None:
    for i in range(source.size):
        into.flat[i] = source.flat[i]


@kernel
def learn_rows(
    state: State,
    rules: Rules,
    loss: Family,
    work: Work,
    values: Array,
    outcomes: Array,
    rate: float,
) -> int:
    """Learn all rows or none: return LEARNED, ALARMED or the number of the first that is bad.

    `values` has the rows end to end, and `outcomes` a target and a weight above 0 for each.
    `learn_one` comes here too, so how rows are split cannot change a bit.
    """
    d, quiet = len(work.z), not state.tally[0].alarm
    if len(values) != d * len(outcomes):
        return 0
    _copy(state, work.undo)
    for i in range(len(outcomes)):
        x, y, weight = values[i * d : (i + 1) * d], outcomes[i, 0], outcomes[i, 1]
        if not (weight > 0 and _learn(state, rules, loss, work, x, y, weight, rate)):
            _copy(work.undo, state)
            return i
    return ALARMED if quiet and state.tally[0].alarm else LEARNED


@kernel
def score_row(state: State, rules: Rules, x: Array, scores: Array) -> bool:
    """Fill in the scores of a row. False if it is of another length or they are not finite."""
    if len(x) != state.watch.shape[1]:
        return False
    total = 0.0
    for k in range(len(scores)):
        scores[k] = predict(state, rules, x, k)
        total += 0 * scores[k]
    return total == 0


# Numba's choice among compiled versions costs more than a row. These two skip it, so their callers
# must pass contiguous float64 arrays.


@cache
def learner(loss: type[Family]) -> Any:
    """`learn_rows`, compiled for a loss."""
    state, vector, matrix = _EXAMPLE, np.empty(0), np.empty((0, 0))
    work = Work(state, vector, matrix, matrix)
    return specialized(learn_rows, state, Rules(), loss(), work, vector, matrix, 0.0)


@cache
def scorer() -> Any:
    """`score_row`, compiled."""
    return specialized(score_row, _EXAMPLE, Rules(), np.empty(0), np.empty(0))


_EXAMPLE = State(np.empty(0, TALLY), np.empty((0, 0)), np.empty((0, 0, 0)), np.empty((0, 0)))
