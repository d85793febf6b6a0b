"""Learning from one row at a time, at the cost of its values and with nothing to tune."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy import uint64

from steepest.kernels import frequent, rare
from steepest.kernels import stream_state as at
from steepest.kernels.drift import watch_columns, watch_error
from steepest.kernels.formulas import row_loss, score_loss
from steepest.kernels.implicit import implicit_move
from steepest.kernels.jit import helper, kernel, prefetch, specialized
from steepest.kernels.online_steps import Row, automatic_step, overshoots, textbook_step
from steepest.kernels.running import follow, predict, score_of, standardize, target_scale
from steepest.kernels.stream_state import AVERAGE, LAST, Directory, Rules, Scratch, State, Step
from steepest.objective.families import Family
from steepest.types import Array

Rows = tuple[Array, Array, Array, Array]
"""The values end to end; their columns, which repeat if there are fewer; where each row starts;
and for each row its target, its weight and its offset."""

# Errors below these are no news: as a share of the target's scale, and as √(share of mistakes).
_NEGLIGIBLE_RESIDUAL, _NEGLIGIBLE_MISTAKES = 1e-3, 0.1
# An implicit step of this reach ends at the row's own optimum, or far towards it.
_ALL_THE_WAY = 1e12
# The spread follows the residuals by no less than this share a row, so that it can follow change.
_LEAST_SPREAD_STEP = 0.01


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
def _unit(state: State, rules: Rules, step: Step, residual: float) -> float:
    """What target and score are measured in. A robust loss has its delta at 1."""
    counters = state.counters[0]
    if rules.robust and residual > 0:
        # Towards twice the median size of a residual; by a factor, so in any units.
        factor = 1 + max(1 / math.sqrt(counters.rows), _LEAST_SPREAD_STEP)
        spread = counters.spread if counters.spread > 0 else 2 * residual
        counters.spread = spread * factor if 2 * residual > spread else spread / factor
    unit = (rules.delta or counters.spread) if rules.robust else state.frame[at.SCALE, 0]
    if rules.degree == 0 or (rules.degree == 1 and not step.automatic):
        unit = target_scale(state, rules)
    return unit or 1.0


@helper
def _start_level(state: State, rules: Rules, loss: Family, offset: float) -> None:
    """The null model of the rows so far."""
    level = mean = state.frame[at.MEAN, 0]
    if rules.degree == 0:
        level = implicit_move(loss, mean, 0.0, 1, _ALL_THE_WAY)
        state.counters[0].curvature = score_loss(loss, mean, level, 1)[2]
        level -= offset
    state.weights[LAST, 0, 0] = state.weights[AVERAGE, 0, 0] = level * rules.intercept


@helper
def _learn(
    state: State,
    directory: Directory,
    rules: Rules,
    loss: Family,
    scratch: Scratch,
    step: Step,
    row: Row,
) -> bool:
    """Learn the row in the scratch. False if it overflows or diverges: `state` is then spoilt."""
    counters, scores, sums = state.counters[0], scratch.scores, scratch.sums
    x, z = scratch.frequent[at.VALUES], scratch.frequent[at.STANDARDIZED]
    if row.n_rare and not counters.prior:  # New keys may explain as much as the loss leaves.
        counters.prior = row.n_rare
    sound = rare.take_in(state, directory, rules, scratch, row.n_rare, row.weight)
    for k in range(len(scores)):
        own = predict(state, rules, x, k) + row.offset
        scores[k, 0] = own + sums[k, rare.PREDICTED]
        sums[k, rare.PREDICTED] = own + sums[k, rare.SCORE]
    error = 1.0 * _mistaken(scores, row.y) if rules.labelled else abs(scores[0, 0] - row.y)

    first, constant = counters.rows == 0, state.frame[at.SCALE, 0] == 0
    counters.rows += 1
    counters.weight += row.weight
    if not counters.fitted:
        counters.mean_weight = counters.weight / counters.rows
    gain = pace = row.weight / counters.mean_weight
    counters.clock += gain
    if not (sound and follow(state, rules, x, row.y, row.weight / counters.weight, z)):
        return False
    if step.automatic or rules.standardize:
        # Zeros alone say nothing about the size of counts, so steps wait for another value.
        waiting = constant and rules.max_curvature == math.inf and rules.intercept
        if waiting or (first and rules.degree > 0):
            _start_level(state, rules, loss, row.offset)
            pace = 0.0 if waiting else gain
    if not (step.automatic or step.averaged):
        frequent.blend(state, LAST, 1 - counters.mix)

    unit, square = _unit(state, rules, step, error * (not first)), standardize(state, x, z)
    y = row.y / unit
    for k in range(len(scores)):
        scores[k, 0] /= unit
        scores[k, 1] = score_of(state, LAST, k, x)
    value = row_loss(loss, y, scores, scratch.curvature, 0)
    scaled = Row(y, pace, row.offset, row.n_rare)
    if step.automatic:
        automatic_step(state, rules, loss, scratch, scaled, unit, square + rules.intercept)
    elif (
        value > rules.runaway
        and not first
        and overshoots(rules, scratch, row.n_rare, step.rate * gain)
    ):
        return False
    else:
        textbook_step(state, directory, rules, loss, scratch, step, scaled, unit)

    emphasis = gain * (
        min(frequent.FORGETTING, len(x) + 1) if step.automatic and not counters.fitted else 1.0
    )
    averaging = step.automatic or step.averaged
    frequent.blend(
        state, AVERAGE, emphasis / (counters.clock - gain + emphasis) if averaging else 1.0
    )
    finite = frequent.fits_floats(state) and (first or math.isfinite(value))
    if not (finite and math.isfinite(square) and rare.put_back(directory, scratch, row.n_rare)):
        return False
    if not first:
        root_unit = math.sqrt(unit) if rules.degree == 1 else unit
        error = error if rules.labelled else root_unit * math.sqrt(value)
        negligible = _NEGLIGIBLE_MISTAKES if rules.labelled else _NEGLIGIBLE_RESIDUAL * root_unit
        watch_error(counters, error, negligible, gain)
    watch_columns(state, x, gain)
    return True


@helper
def _split(directory: Directory, scratch: Scratch, values: Array, columns: Array) -> int:
    """Put a row into the scratch, and return how many rare columns it holds."""
    x, count, length = scratch.frequent[at.VALUES], 0, directory.records.shape[1]
    for j in range(len(x)):
        x[j] = 0.0
    for n in range(len(values)):
        column = columns[n]
        slot = directory.slots[uint64(column)]
        if slot:
            x[uint64(slot - 1)] = values[n]
        elif values[n] != 0:
            prefetch(directory.records, column * length)
            prefetch(directory.records, column * length + length - 1)
            scratch.records[count, rare.COLUMN], scratch.records[count, rare.Z] = column, values[n]
            count += 1
    return count


@helper
def _copy(source: State, into: State) -> None:
    into.counters[0] = source.counters[0]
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
    directory: Directory,
    rules: Rules,
    loss: Family,
    scratch: Scratch,
    step: Step,
    rows: Rows,
) -> tuple[int, bool]:
    """Return how many rows were sound, and whether the alarm went off or a review is due.

    After a bad row `state` is as it was, and the records have the rows before it. `learn_one`
    comes here too, so how rows are split cannot change a bit.
    """
    (values, columns, starts, outcomes), counters = rows, state.counters[0]
    alarm = counters.alarm
    _copy(state, scratch.undo)
    for i in range(len(outcomes)):
        start, end = starts[i], starts[i + 1] if i + 1 < len(outcomes) else len(values)
        count = _split(
            directory, scratch, values[start:end], columns[start % max(len(columns), 1) :]
        )
        y, weight, offset = outcomes[i, 0], outcomes[i, 1], outcomes[i, 2]
        row = Row(y - offset, weight, 0.0, count) if rules.degree else Row(y, weight, offset, count)
        if not (weight > 0 and _learn(state, directory, rules, loss, scratch, step, row)):
            _copy(scratch.undo, state)
            return i, False
    return len(outcomes), counters.alarm > alarm or counters.rows >= counters.next_review


@kernel
def score_row(
    state: State, directory: Directory, rules: Rules, values: Array, columns: Array, zeros: Array
) -> bool:
    """Put a row's scores at the start of `zeros`, whose rest is scratch for the frequent columns.

    A column of −1 is one that the model does not have. False if anything is not finite.
    """
    outputs, total = state.weights.shape[1], 0.0
    x = zeros[outputs:]
    for n in range(len(values)):
        column, total = columns[n], total + 0 * values[n]
        if column >= 0 and directory.slots[column]:
            x[directory.slots[column] - 1] = values[n]
        elif column >= 0 and values[n] != 0:
            for k in range(outputs):
                zeros[k] += rare.score_of_value(state, directory, rules, column, values[n], k)
    for k in range(outputs):
        zeros[k] += predict(state, rules, x, k)
        total += 0 * zeros[k]
    return total == 0


# Numba's choice among compiled versions costs more than a row. These two skip it, so their callers
# must pass contiguous arrays of float64, or of int64 for columns and starts.
_VALUES, _INDICES = np.empty(0), np.empty(0, np.int64)
_compiled: dict[type, Any] = {}


def bound_learner(
    state: State, directory: Directory, rules: Rules, loss: Family, scratch: Scratch
) -> Callable[[Step, Rows], tuple[int, bool]]:
    """`learn_rows` with its first arguments given."""
    given, rows = (
        (state, directory, rules, loss, scratch),
        (_VALUES, _INDICES, _INDICES, np.empty((0, 3))),
    )
    if type(loss) not in _compiled:
        _compiled[type(loss)] = specialized(learn_rows, *given, rules.step, rows)
    return partial(_compiled[type(loss)], *given)


def bound_scorer(
    state: State, directory: Directory, rules: Rules
) -> Callable[[Array, Array, Array], bool]:
    """`score_row` with its first arguments given."""
    if State not in _compiled:
        _compiled[State] = specialized(
            score_row, state, directory, rules, _VALUES, _INDICES, _VALUES
        )
    return partial(_compiled[State], state, directory, rules)
