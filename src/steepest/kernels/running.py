"""A stream's frame: running means and scales, and the scores that are measured from them."""

import math

from steepest.kernels.jit import accumulate, helper
from steepest.kernels.stream_state import AVERAGE, LAST, MEAN, SCALE, WARM_UP, Rules, State
from steepest.types import Array

# A slope learned on a narrow range says little about a wide one: if one row widens a column by
# more than this factor, the slope gives way.
_TRUSTED_GROWTH = 1.5
# Near the ends of float64: for a value, and for one that is to be squared.
_LARGEST_VALUE, _LARGEST_ROOT = 1e300, 1e154
SMALLEST_SCALE = 1e-300


@helper
def absorb(mean: float, scale: float, x: float, share: float, centred: bool) -> tuple[float, float]:
    """The mean and the root mean square about it, once x has `share` of the weight.

    Nothing is squared in raw units, so any units will do. Unless `centred`, the mean stays.
    """
    apart = x - mean
    unit = max(scale, abs(apart), SMALLEST_SCALE)
    old, new, moved = scale / unit, apart / unit, share * centred
    square = (1 - share) * old * old + share * (1 - moved) * new * new
    return mean + moved * apart, unit * math.sqrt(square)


@helper
def _kept(rules: Rules, scale: float, wider: float) -> float:
    """The share of a slope that outlasts the widening of its column. Raw steps keep all."""
    gives_way = (rules.standardize | rules.step.automatic) & (wider > _TRUSTED_GROWTH * scale > 0)
    return _TRUSTED_GROWTH * scale / wider if gives_way else 1.0


@helper
def target_scale(state: State, rules: Rules) -> float:
    """What F divides the target by."""
    return (state.frame[SCALE, 0] if rules.standardize and rules.degree else 0.0) or 1.0


@helper
def score_of(state: State, which: int, k: int, x: Array) -> float:
    score = 0.0
    for j in range(len(x)):
        score = accumulate(
            score, state.weights[which, k, j + 1] * (x[j] - state.frame[MEAN, j + 1])
        )
    return score + state.weights[which, k, 0]


@helper
def predict(state: State, rules: Rules, x: Array, k: int) -> float:
    """Output k without the rare columns. Early on, a far value counts as it will once learned."""
    counters, frame, weights = state.counters[0], state.frame, state.weights
    mix = counters.mix
    score = mix * score_of(state, LAST, k, x) + (1 - mix) * score_of(state, AVERAGE, k, x)
    if counters.rows >= WARM_UP or counters.fitted > 0 or not rules.scaled:
        return score
    score = mix * weights[LAST, k, 0] + (1 - mix) * weights[AVERAGE, k, 0]
    for j in range(len(x)):
        mean, scale = frame[MEAN, j + 1], frame[SCALE, j + 1]
        wider = absorb(mean, scale, x[j], 1 / (counters.rows + 1), rules.intercept)[1]
        slope = mix * weights[LAST, k, j + 1] + (1 - mix) * weights[AVERAGE, k, j + 1]
        score += slope * _kept(rules, scale, wider) * (x[j] - mean)
    return score


@helper
def is_absurd(x: float, mean: float, scale: float) -> bool:
    """Not finite, or so far out that its square overflows in raw and in standardized units."""
    apart = abs(x - mean)
    return (not apart < _LARGEST_VALUE) | ((scale > 0) & (apart > _LARGEST_ROOT * max(scale, 1.0)))


@helper
def follow(state: State, rules: Rules, x: Array, y: float, share: float, kept: Array) -> bool:
    """Move the frame to take in a row, leaving the scores as they are. False if it is absurd."""
    frame, weights, frozen = state.frame, state.weights, int(state.counters[0].frozen)
    absurd = is_absurd(y, frame[MEAN, 0], frame[SCALE, 0])
    if not state.counters[0].fitted and not rules.labelled:
        frame[MEAN, 0], frame[SCALE, 0] = absorb(
            frame[MEAN, 0], frame[SCALE, 0], y, share, rules.intercept
        )
    if frozen == len(x) or not rules.scaled:
        return not absurd
    means, scales, values = frame[MEAN, frozen + 1 :], frame[SCALE, frozen + 1 :], x[frozen:]
    for j in range(len(values)):
        absurd |= is_absurd(values[j], means[j], scales[j])
        means[j], wider = absorb(means[j], scales[j], values[j], share, rules.intercept)
        kept[j], scales[j] = _kept(rules, scales[j], wider), wider
    # The mean has moved by this share of what now lies between it and the row.
    moved = share / (1 - share) if rules.intercept and share < 1 else 0.0
    for which in (LAST, AVERAGE):
        for k in range(weights.shape[1]):
            slopes, rise = weights[which, k, frozen + 1 :], 0.0
            for j in range(len(values)):
                slopes[j] *= kept[j]
                rise = accumulate(rise, slopes[j] * (values[j] - means[j]))
            weights[which, k, 0] += moved * rise
    return not absurd


@helper
def standardize(state: State, x: Array, z: Array) -> float:
    """Fill z, and return ‖z‖²."""
    square = 0.0
    for j in range(len(x)):
        scale = state.frame[SCALE, j + 1]
        z[j] = (x[j] - state.frame[MEAN, j + 1]) / (scale if scale > SMALLEST_SCALE else 1.0)
        square = accumulate(square, z[j] * z[j])
    return square
