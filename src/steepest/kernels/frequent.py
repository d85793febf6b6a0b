"""Steps on a stream's level and frequent columns.

An automatic step is stochastic descent in standardized coordinates. The last iterate follows a
stream that changes; the average of the iterates (Polyak and Juditsky, 1992) is nearer the optimum
of one that does not. The model is the mixture of the two that has lately predicted best.
"""

import math

from steepest.kernels import stream_state as at
from steepest.kernels.formulas import proximal
from steepest.kernels.jit import accumulate, helper
from steepest.kernels.optimizers import corrections, is_plain, update
from steepest.kernels.running import SMALLEST_SCALE, score_of, target_scale
from steepest.kernels.stream_state import AVERAGE, LAST, MEAN, SCALE, Rules, Scratch, State

FORGETTING = 4.0
"""Iterate t counts t³ in the average of a stream from nothing, which so forgets its poor start."""
# A best mixture below this counts as none, so that chance alone never lets LAST's noise in.
_RELUCTANCE = 0.25
# The mixture's own noise adds about 1/rows to the loss, so it is fitted to at least this many.
_FEWEST_MIX_ROWS = 1000


@helper
def mix_rows(clock: float) -> float:
    """How many rows the mixture is fitted to."""
    return _FEWEST_MIX_ROWS + clock / FORGETTING


@helper
def remix(state: State, scratch: Scratch, unit: float, gain: float, curvature: float) -> None:
    """An online Newton step on the mixture, from the model's derivatives and LAST's scores."""
    counters, x, derivative, square = state.counters[0], scratch.frequent[at.VALUES], 0.0, 0.0
    for k in range(len(scratch.scores)):
        apart = (scratch.scores[k, 1] - score_of(state, AVERAGE, k, x)) / unit
        derivative += gain * scratch.scores[k, 0] * apart
        square += gain * apart * apart
    derivative += _RELUCTANCE * (1 - counters.mix) * curvature * square
    forgotten = counters.mix_curvature / mix_rows(counters.clock)
    counters.mix_curvature += (1 - _RELUCTANCE) * curvature * square - forgotten
    if counters.mix_curvature > 0:
        counters.mix = min(max(counters.mix - derivative / counters.mix_curvature, 0.0), 1.0)


@helper
def _inverse_scale(state: State, j: int) -> float:
    scale = state.frame[SCALE, j + 1]
    return 1 / scale if scale > SMALLEST_SCALE else 1.0


@helper
def _bounded(slope: float, scratch: Scratch, j: int) -> float:
    return min(max(slope, scratch.frequent[at.LOW, j]), scratch.frequent[at.HIGH, j])


@helper
def automatic_step(state: State, rules: Rules, scratch: Scratch, reach: float, rate: float) -> None:
    """Move LAST by `reach` times the row's gradient, and take the penalty's step for `rate`."""
    profile, z = scratch.frequent, scratch.frequent[at.STANDARDIZED]
    l1 = rate * rules.l1 * target_scale(state, rules)
    l2 = rate * (rules.l2 + rules.l2_total / state.counters[0].weight)
    for k in range(len(scratch.scores)):
        weights, by = state.weights[LAST, k], -reach * scratch.scores[k, 1]
        weights[0] += by * rules.intercept
        for j in range(len(z)):
            inverse = _inverse_scale(state, j)
            slope = weights[j + 1] + by * (z[j] * inverse)
            if rules.penalized:
                ratio = 1.0 if rules.standardize else inverse
                threshold = l1 * profile[at.L1_FACTOR, j] * ratio * inverse
                slope = proximal(slope, threshold, l2 * profile[at.L2_FACTOR, j] * ratio * ratio)
                slope = _bounded(slope, scratch, j)
            weights[j + 1] = slope


@helper
def _direction(
    state: State, rules: Rules, corrected: tuple[float, float], k: int, j: int, gradient: float
) -> tuple[float, float]:
    """The optimizer's step for one weight, and its factor on the rate of the proximal step."""
    if is_plain(rules.optimizer):
        return gradient, 1.0
    m, v = state.weights[at.FIRST_MOMENT, k], state.weights[at.SECOND_MOMENT, k]
    direction, factor, m[j], v[j] = update(rules.optimizer, corrected, gradient, m[j], v[j])
    return direction, factor


@helper
def textbook_step(state: State, rules: Rules, scratch: Scratch, rate: float) -> None:
    """Move LAST at a given rate in the coordinates of F, whose derivatives the scores hold."""
    counters, profile, raw = state.counters[0], scratch.frequent, not rules.standardize
    row = scratch.frequent[at.VALUES if raw else at.STANDARDIZED]
    corrected, scale = corrections(rules.optimizer, counters.steps), target_scale(state, rules)
    l2 = rules.l2 + rules.l2_total / counters.weight
    for k in range(len(scratch.scores)):
        weights, derivative, rise = state.weights[LAST, k], scratch.scores[k, 1], 0.0
        for j in range(len(row)):
            slope, unit = weights[j + 1], 1.0 if raw else scale * _inverse_scale(state, j)
            gradient = derivative * row[j] + 2 * l2 * profile[at.L2_FACTOR, j] * (slope / unit)
            direction, factor = _direction(state, rules, corrected, k, j + 1, gradient)
            threshold = rate * unit * factor * rules.l1 * profile[at.L1_FACTOR, j]
            moved = proximal(slope - rate * unit * direction, threshold, 0.0)
            weights[j + 1] = moved = _bounded(moved, scratch, j)
            rise = accumulate(rise, (moved - slope) * state.frame[MEAN, j + 1])
        direction = _direction(state, rules, corrected, k, 0, derivative * rules.intercept)[0]
        weights[0] += (rise if raw else 0.0) - rate * scale * direction


@helper
def blend(state: State, into: int, share: float) -> None:
    """Move LAST or AVERAGE a share of the way to the other."""
    weights = state.weights
    for k in range(weights.shape[1]):
        for j in range(weights.shape[2]):
            other = weights[1 - into, k, j]
            weights[into, k, j] = other + (1 - share) * (weights[into, k, j] - other)


@helper
def fits_floats(state: State) -> bool:
    """Whether the weights are finite, and so the intercepts that they make."""
    counters, total = state.counters[0], 0.0
    for k in range(state.weights.shape[1]):
        for j in range(state.weights.shape[2]):
            mean = abs(state.frame[MEAN, j]) * (j > 0)
            total = accumulate(total, abs(state.weights[AVERAGE, k, j]) * (1 + mean))
        for j in range(state.weights.shape[2] if len(state.weights) > at.SECOND_MOMENT else 0):
            total = accumulate(total, state.weights[at.SECOND_MOMENT, k, j])
    return math.isfinite(
        total + counters.weight + counters.mix_curvature + counters.prior_curvature
    )
