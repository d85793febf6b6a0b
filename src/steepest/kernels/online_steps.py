"""One row's step in a stream, shared out between the rare columns and the others.

The loss is evaluated on target and score in some `unit`. An automatic step is rate/curvature times
the gradient, shortened so that no row can make it overshoot: by the most curvature that the loss
has or, where it has kinks or no such bound, by taking the step implicitly.
"""

import math
from typing import NamedTuple

from steepest.kernels import frequent, rare
from steepest.kernels import stream_state as at
from steepest.kernels.formulas import row_loss
from steepest.kernels.implicit import implicit_move
from steepest.kernels.jit import helper
from steepest.kernels.running import target_scale
from steepest.kernels.stream_state import RECENT_ROWS, Directory, Rules, Scratch, State, Step
from steepest.objective.families import Family

KINK_CURVATURE = 0.5
"""Averaged over the rows, a kink is a curvature: about this much for any quantile, or the hinge."""
# A row counts for at least this share of the usual curvature, even where the loss is straight.
_LEAST_CURVATURE = 0.1

_is_bounded = helper(at.is_bounded)


class Row(NamedTuple):
    """What a row has beside the values in the scratch."""

    y: float
    weight: float
    offset: float
    n_rare: int


@helper
def _most_curvature(state: State, rules: Rules, unit: float) -> float:
    """Residuals beyond delta count no more, so steps must grow with them or take for ever."""
    return rules.max_curvature / max(state.counters[0].spread / unit, 1.0)


@helper
def _usual_curvature(state: State, rules: Rules, scratch: Scratch, unit: float) -> float:
    counters = state.counters[0]
    if rules.max_curvature == 0:
        return KINK_CURVATURE
    if rules.max_curvature < math.inf:
        most = _most_curvature(state, rules, unit)
        if rules.least_share == 1:
            return most
        seen = 0.0  # The mean over the outputs, which falls as the model grows confident.
        for k in range(len(scratch.curvature)):
            seen += min(scratch.curvature[k, 0], most) / len(scratch.curvature)
        mean = counters.curvature + (seen - counters.curvature) / min(counters.rows, RECENT_ROWS)
        return max(mean, rules.least_share * most)
    # The root mean square of curvature and derivative: where counts are mostly 0, the noise of
    # the derivative is what limits the rate. One wild row can at most double it.
    seen = math.hypot(scratch.curvature[0, 0], scratch.scores[0, 0]) / counters.curvature
    return counters.curvature * math.sqrt(min(1 + (seen * seen - 1) / counters.rows, 4.0))


@helper
def overshoots(rules: Rules, scratch: Scratch, count: int, reach: float) -> bool:
    """Whether a step at a given rate leaves the row's own error larger."""
    square = 1.0 * rules.intercept
    for x in scratch.frequent[at.STANDARDIZED if rules.standardize else at.VALUES]:
        square += x * x
    for n in range(count):
        square += scratch.records[n, rare.Z] ** 2
    curvature = rules.max_curvature if _is_bounded(rules) else scratch.curvature[0, 0]
    return reach * curvature * square > 2


@helper
def _rare_step(
    state: State, rules: Rules, loss: Family, scratch: Scratch, row: Row, unit: float
) -> None:
    """Step the rare columns by the model's own error, and update their part of the score."""
    outputs, usual = len(scratch.sums), state.counters[0].curvature
    for k in range(outputs):
        sums, derivative = scratch.sums[k], scratch.scores[k, 0]
        reach = row.weight * sums[rare.VARIANCE]
        curvature = max(scratch.curvature[k, 0], _LEAST_CURVATURE * usual / outputs)
        if not _is_bounded(rules):
            # The curvature under which an explicit step would end where the implicit one does.
            score = sums[rare.PREDICTED] / unit
            move = implicit_move(loss, row.y, score, k + (outputs == 1), reach)
            secant = -derivative / move - 1 / reach if move else 0.0
            curvature = max(secant, curvature if rules.max_curvature else usual)
        sums[rare.DERIVATIVE], sums[rare.CURVATURE] = derivative, curvature
        sums[rare.SCORE] -= unit * reach * derivative / (1 + reach * curvature)
    rare.automatic_step(state, rules, scratch, row.n_rare, unit, row.weight)
    rare.tune_prior(state.counters[0], scratch, unit, row.weight)


@helper
def _last_scores(scratch: Scratch, row: Row, unit: float) -> None:
    for k in range(len(scratch.scores)):
        whole = scratch.scores[k, 1] + scratch.sums[k, rare.SCORE] + row.offset
        scratch.scores[k, 1] = whole / unit


@helper
def automatic_step(
    state: State, rules: Rules, loss: Family, scratch: Scratch, row: Row, unit: float, square: float
) -> None:
    """From the model's derivatives and LAST's own part of the scores. `square` is ‖[1, z]‖²."""
    counters, scores, gain = state.counters[0], scratch.scores, row.weight
    if gain > 0:
        counters.curvature = _usual_curvature(state, rules, scratch, unit)
    frequent.remix(state, scratch, unit, gain, counters.curvature)
    if row.n_rare and gain > 0:
        _rare_step(state, rules, loss, scratch, row, unit)
    _last_scores(scratch, row, unit)

    width = state.frame.shape[1] + row.n_rare
    rate = 2 / (math.sqrt(width * (width + counters.clock)) * counters.curvature)
    if _is_bounded(rules):
        rate /= 1 + rate * gain * square * _most_curvature(state, rules, unit)
        row_loss(loss, row.y, scores, scratch.curvature, 1)
    else:
        reach = rate * gain * square
        for k in range(len(scores)):
            move = implicit_move(loss, row.y, scores[k, 1], k + (len(scores) == 1), reach)
            scores[k, 1] = -move / reach if move else 0.0
    # The penalty is stated beside a loss in F's unit, which a loss of degree 1 does not have here.
    exchange = unit / target_scale(state, rules) if rules.degree == 1 else 1.0
    counters.penalty_weight = exchange * counters.clock
    frequent.automatic_step(state, rules, scratch, rate * gain * unit, rate * exchange)


@helper
def textbook_step(
    state: State,
    directory: Directory,
    rules: Rules,
    loss: Family,
    scratch: Scratch,
    step: Step,
    row: Row,
    unit: float,
) -> None:
    """From LAST's own part of the scores."""
    state.counters[0].steps += 1
    _last_scores(scratch, row, unit)
    row_loss(loss, row.y, scratch.scores, scratch.curvature, 1)
    for k in range(len(scratch.scores)):
        scratch.scores[k, 1] *= row.weight * (unit / target_scale(state, rules))
        scratch.sums[k, rare.DERIVATIVE] = scratch.scores[k, 1]
    rare.textbook_step(state, directory, rules, scratch, step, row.n_rare, row.weight)
    frequent.textbook_step(state, rules, scratch, step.rate)
