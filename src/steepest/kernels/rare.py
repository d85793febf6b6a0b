"""A stream's rare columns, at no cost in the rows that do not hold them.

A column counts in units of the size of its values, and its effect θ is the slope times that size.

Automatic steps are FTRL-Proximal's (McMahan et al., 2013), sized as by a diagonal Kalman filter.
A record keeps a sum S and a precision P, and

    θ = argmin (P + prior)·θ²/2 − S·θ + rows·penalty(θ),

so the penalty is always up to date. The prior is tuned by the gradient of the prediction error: it
grows where new keys are noise, and shrinks where they tell.

Steps at a given rate keep θ itself, and catch up on the penalty's steps when they next see it.

The functions up to `set_effect` also take all records at once, transposed, from Python.
"""

import math
from typing import Any

import numpy as np
from numpy import uint64

from steepest.kernels import stream_state as at
from steepest.kernels.drift import watch_rare
from steepest.kernels.formulas import proximal
from steepest.kernels.jit import accumulate, helper
from steepest.kernels.optimizers import amplification, corrections, is_plain, scaling, update
from steepest.kernels.running import absorb, is_absurd, target_scale
from steepest.kernels.stream_state import Directory, Rules, Scratch, State, Step
from steepest.types import Array

PREDICTED, SCORE, VARIANCE, SHRINKAGE, DERIVATIVE, CURVATURE, SUMS = range(7)
"""`Scratch.sums`. Over the row's rare columns: their part of the score before and after their
sizes took in the row, Σ z²/precision, and how much a stronger prior would take off the score."""
COLUMN, Z, RIDGE = range(-3, 0)
NOTES = 3
"""The end of a record's copy in `Scratch.records`. The effects come just before."""

# Up to about this precision, in rows, steps fall as 1/rows. Beyond it they fall as 1/√rows, so
# that a column can follow change, and correlated columns can sort themselves out.
_SETTLED = 100.0
# The prior stays within this many rows, where it is as good as none and as good as infinite.
_WEAKEST_PRIOR, _STRONGEST_PRIOR = 1e-3, 1e6
# It changes by at most this much a row in its logarithm, and is fitted to about this many rows.
_PRIOR_STEP, _PRIOR_ROWS = 0.05, 5000.0
# Keeps the first few repeated keys from swinging it; in the loss's units.
_PRIOR_INERTIA = 0.3
# A first value that happens to be small would give its column a huge slope. So a unit starts at no
# less than what is typical of all columns, and each further value may take it down to this share.
_UNIT_KEPT = 0.7
# These steps come to rest where a third of the values is larger.
_TYPICAL_UP, _TYPICAL_DOWN = 1.02, 0.99


@helper
def first_of(state: State, k: int) -> int:
    """Where a record's numbers for output k begin."""
    return at.SETS + max(k * len(state.weights), 0)  # Numba then need not count from the end.


@helper
def size_of(rules: Rules, record: Array, default: Any) -> Any:
    """The column's unit. A given rate acts on raw values unless they are standardized."""
    if rules.standardize or rules.step.automatic:
        return record[at.UNIT] + default * (record[at.UNIT] == 0)
    return 0 * record[at.UNIT] + 1.0


@helper
def strengths(state: State, rules: Rules, record: Array, size: Any, profile: Any) -> Any:
    """The penalty's l1 and l2 on θ, with the loss in the target's own units."""
    weight = max(state.counters[0].weight, 1e-300)
    ratio = prior_ratio = 1 / size
    if rules.standardize:
        ratio = prior_ratio = 0 * size + 1.0
        if rules.l1 or rules.l2:  # These count the slope in standard deviations.
            share = record[at.WEIGHT] / weight
            mean, root = record[at.VALUE_MEAN] / size, record[at.SIZE] / size
            variance = share * (root * root - rules.intercept * share * mean * mean)
            ratio = np.sqrt(np.maximum(variance, 0.0))
    l2 = rules.l2 * ratio * ratio + rules.l2_total / weight * prior_ratio * prior_ratio
    l1 = rules.l1 * target_scale(state, rules) * ratio
    return l1 * profile[at.L1_FACTOR], l2 * profile[at.L2_FACTOR]


@helper
def ridge_of(state: State, l2: Any) -> Any:
    """What the prior and the penalty add to a column's precision."""
    counters = state.counters[0]
    return max(counters.prior * counters.curvature, 1e-300) + 2 * counters.penalty_weight * l2


@helper
def effect(state: State, rules: Rules, record: Array, k: int, l1: Any, l2: Any) -> Any:
    """θ for output k as it stands now, before bounds and averaging."""
    counters, first = state.counters[0], first_of(state, k)
    kept = record[first + at.EFFECT]
    if rules.step.automatic:
        kept = proximal(kept, counters.penalty_weight * l1, 0.0)
        return kept / (record[first + at.PRECISION] + ridge_of(state, l2))
    if not rules.penalized:
        return kept
    rate = rules.step.rate * amplification(rules.optimizer) + 0 * kept
    if not is_plain(rules.optimizer):
        corrected = corrections(rules.optimizer, max(counters.steps, 1.0))
        rate *= scaling(rules.optimizer, corrected, record[first + at.SECOND_MOMENT])
    # Each step that the column missed shrank it by e^decay, and then moved it rate·l1 towards 0.
    decay = np.minimum(np.log1p(-np.minimum(2 * rate * l2, 1 - 1e-16)), -1e-300)
    shrunk = np.expm1((counters.rows - record[at.SEEN]) * decay)
    return proximal(kept + shrunk * kept, rate * l1 * (shrunk / np.expm1(decay)), 0.0)


@helper
def averaged(state: State, rules: Rules, record: Array, k: int, theta: Any) -> Any:
    """The model's θ. Where steps are averaged, FIRST_MOMENT sums each times the clock before it."""
    if not rules.step.averaged:
        return theta
    clock = max(state.counters[0].clock, 1e-300)
    return theta - record[first_of(state, k) + at.FIRST_MOMENT] / clock


@helper
def bounded(theta: Any, size: Any, profile: Any) -> Any:
    return np.minimum(np.maximum(theta, profile[at.LOW] * size), profile[at.HIGH] * size)


@helper
def set_effect(
    state: State, rules: Rules, record: Array, k: int, theta: Any, l1: Any, l2: Any
) -> None:
    """The inverse of `effect`, for a record that was seen in the last row."""
    first = first_of(state, k)
    if rules.step.automatic:
        threshold = np.sign(theta) * state.counters[0].penalty_weight * l1
        theta = theta * (record[first + at.PRECISION] + ridge_of(state, l2)) + threshold
    record[first + at.EFFECT] = theta


@helper
def profile_of(directory: Directory, column: int) -> tuple[float, float, float, float]:
    profile, j = directory.profile, min(column, directory.profile.shape[1] - 1)
    return profile[0, j], profile[1, j], profile[2, j], profile[3, j]


@helper
def score_of_value(
    state: State, directory: Directory, rules: Rules, j: int, x: float, k: int
) -> Any:
    """What the value x of column j adds to the model's output k."""
    record, profile = directory.records[j], profile_of(directory, j)
    size = size_of(rules, record, 1.0)
    l1, l2 = strengths(state, rules, record, size, profile)
    theta = averaged(state, rules, record, k, effect(state, rules, record, k, l1, l2))
    return bounded(theta, size, profile) * (x / size)


@helper
def _count_value(counters: Any, record: Array, x: float, weight: float) -> None:
    size = abs(x)
    if size != counters.typical:
        moved = counters.typical * (_TYPICAL_UP if size > counters.typical else _TYPICAL_DOWN)
        counters.typical = moved or size
    record[at.WEIGHT] += weight
    share = weight / record[at.WEIGHT]
    record[at.VALUE_MEAN] += share * (x - record[at.VALUE_MEAN])
    if record[at.SIZE] not in (0.0, size):
        size = absorb(0.0, record[at.SIZE], x, share, False)[1]
    record[at.SIZE], record[at.SEEN] = size, counters.rows + 1
    record[at.UNIT] = max(size, _UNIT_KEPT * record[at.UNIT] or counters.typical)


@helper
def take_in(
    state: State, directory: Directory, rules: Rules, scratch: Scratch, count: int, weight: float
) -> bool:
    """Copy the records of the row's rare columns, count the row in, and fill `scratch.sums`.

    Each copy comes with its COLUMN, and with the raw value as Z. False if one is absurd.
    """
    counters, sums, sound = state.counters[0], scratch.sums, True
    length, prior = directory.records.shape[1], counters.prior * counters.curvature
    for n in range(sums.size):
        sums.flat[n] = 0.0
    for n in range(count):
        record = scratch.records[n]
        j, x = int(record[COLUMN]), record[Z]
        for field in range(uint64(length)):
            record[field] = directory.records[uint64(j), field]
        size, profile, l1, l2 = size_of(rules, record, abs(x)), profile_of(directory, j), 0.0, 0.0
        if rules.penalized:
            l1, l2 = strengths(state, rules, record, size, profile)
        for k in range(len(sums)):
            theta = effect(state, rules, record, k, l1, l2)
            record[length + k] = theta = bounded(theta, size, profile) if rules.penalized else theta
            sums[k, PREDICTED] += averaged(state, rules, record, k, theta) * (x / size)

        sound &= not is_absurd(x, 0.0, record[at.SIZE])
        watch_rare(counters, record, x)
        _count_value(counters, record, x, weight)

        inverse = 1 / size_of(rules, record, 1.0)
        z, shrunk, ridge = x * inverse, size * inverse, ridge_of(state, l2)
        record[Z], record[RIDGE] = z, ridge
        for k in range(len(sums)):
            first, theta = first_of(state, k), record[length + k]
            # What was learned from smaller values says less about larger ones.
            record[first + at.EFFECT] *= shrunk
            record[first + at.PRECISION] *= shrunk * shrunk
            variance = z / (record[first + at.PRECISION] + ridge)
            sums[k, SCORE] += theta * z
            sums[k, VARIANCE] += variance * z
            sums[k, SHRINKAGE] += variance * theta * prior
    return sound


@helper
def tune_prior(counters: Any, scratch: Scratch, unit: float, gain: float) -> None:
    """An online Newton step on the logarithm of the prior."""
    derivative = curvature = 0.0
    for k in range(len(scratch.sums)):
        change = -scratch.sums[k, SHRINKAGE] / unit
        derivative += gain * scratch.sums[k, DERIVATIVE] * change
        curvature += gain * scratch.sums[k, CURVATURE] * change * change
    counters.prior_curvature += curvature - counters.prior_curvature / _PRIOR_ROWS
    move = -derivative / (counters.prior_curvature + _PRIOR_INERTIA)
    prior = counters.prior * math.exp(min(max(move, -_PRIOR_STEP), _PRIOR_STEP))
    counters.prior = min(max(prior, _WEAKEST_PRIOR), _STRONGEST_PRIOR)


@helper
def automatic_step(
    state: State, rules: Rules, scratch: Scratch, count: int, unit: float, gain: float
) -> None:
    """Step the copies, by the DERIVATIVE and the CURVATURE in the sums."""
    settled = 1 / (_SETTLED * state.counters[0].curvature)
    effects = scratch.records.shape[1] - NOTES - len(scratch.sums)
    for k in range(len(scratch.sums)):
        first, sums = first_of(state, k), scratch.sums[k]
        derivative, curvature = gain * unit * sums[DERIVATIVE], gain * sums[CURVATURE]
        for n in range(count):
            record = scratch.records[n]
            z, theta, precision = record[Z], record[effects + k], record[first + at.PRECISION]
            # To this column, the others' uncertainty is noise.
            others = max(sums[VARIANCE] - z * z / (precision + record[RIDGE]), 0.0)
            share = z / (1 + curvature * others)
            gained = share * curvature * z / (1 + precision * settled)
            record[first + at.PRECISION] = precision = precision + gained
            if rules.step.automatic:
                record[first + at.EFFECT] += gained * theta - share * derivative
            else:
                record[first + at.EFFECT] = theta - share * derivative / (precision + record[RIDGE])


@helper
def textbook_step(
    state: State,
    directory: Directory,
    rules: Rules,
    scratch: Scratch,
    step: Step,
    count: int,
    gain: float,
) -> None:
    """Step the copies at a given rate, by the DERIVATIVE in the sums: the row's part of F's."""
    counters, scale = state.counters[0], target_scale(state, rules)
    corrected = corrections(rules.optimizer, counters.steps)
    effects = scratch.records.shape[1] - NOTES - len(scratch.sums)
    for n in range(count):
        record = scratch.records[n]
        size, profile = size_of(rules, record, 1.0), profile_of(directory, int(record[COLUMN]))
        l1, l2 = strengths(state, rules, record, size, profile)
        # An automatic stream's records count in sizes even where F counts in raw values.
        stretch = 1.0 if rules.standardize else size
        for k in range(len(scratch.sums)):
            first, theta = first_of(state, k), record[effects + k]
            gradient = stretch * (scratch.sums[k, DERIVATIVE] * record[Z] + 2 * l2 * theta / scale)
            factor, m, v = 1.0, first + at.FIRST_MOMENT, first + at.SECOND_MOMENT
            if not is_plain(rules.optimizer):
                gradient, factor, record[m], record[v] = update(
                    rules.optimizer, corrected, gradient, record[m], record[v]
                )
            rate = step.rate * stretch
            moved = proximal(theta - rate * scale * gradient, rate * stretch * factor * l1, 0.0)
            set_effect(state, rules, record, k, bounded(moved, size, profile), l1, l2)
            if step.averaged:
                record[m] += (moved - theta) * (counters.clock - gain)


@helper
def put_back(directory: Directory, scratch: Scratch, count: int) -> bool:
    """Replace the records by their copies, if all of these are finite."""
    length, total = directory.records.shape[1], 0.0
    for n in range(count):
        for field in range(uint64(at.SETS), uint64(length)):
            total = accumulate(total, scratch.records[n, field] * 0)
    for n in range(count if total == 0 else 0):
        j = uint64(scratch.records[n, COLUMN])
        for field in range(uint64(length)):
            directory.records[j, field] = scratch.records[n, field]
    return total == 0
