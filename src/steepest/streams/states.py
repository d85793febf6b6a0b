"""The part of a stream that every row visits: how it starts, and how it gains columns."""

import math

import numpy as np

from steepest.kernels import stream_state as at
from steepest.kernels.frequent import mix_rows
from steepest.kernels.online_steps import KINK_CURVATURE
from steepest.kernels.stream_state import Rules, State
from steepest.model.fitted import Model
from steepest.objective.optimizers import is_plain
from steepest.settings import PerceptronSettings
from steepest.types import Array

FIRST_REVIEW = 16
"""Rows until the first sorting into frequent and rare columns: enough to tell 1/2 from 1/16."""


def sets_for(rules: Rules) -> int:
    """How many numbers each weight needs."""
    return 2 if is_plain(rules.optimizer) and not rules.step.averaged else 4


def first_curvature(rules: Rules) -> float:
    """What steps take the curvature to be until rows show it."""
    return rules.max_curvature if at.is_bounded(rules) else KINK_CURVATURE


def empty(rules: Rules) -> State:
    """No rows and no columns yet."""
    frame, weights = np.array([[0.0], [rules.labelled]]), np.zeros((sets_for(rules), 1, 1))
    state = State(np.zeros(1, at.COUNTERS), frame, weights, np.zeros((at.WATCHED, 0)))
    counters = state.counters[0]
    counters.warm_up, counters.error_evidence, counters.mix = at.WARM_UP, 1, not rules.step.averaged
    counters.next_review, counters.curvature = FIRST_REVIEW, first_curvature(rules)
    return state


def after_fit(model: Model, rules: Rules) -> State:
    """The fit stands for its rows: in the frame, in the average, and in what is usual."""
    settings, frame, n, d = model.settings, model.frame, model.n_rows, model.n_columns
    target = model.standardizer if settings.standardize else frame
    weights = np.zeros((sets_for(rules), len(model.coef), 1 + d))
    weights[:2] = np.column_stack([model.intercept + model.coef @ frame.x_mean, model.coef])
    never_held = (frame.x_mean == 0) & (frame.x_scale == 1) & ~model.coef.any(axis=0)
    columns = np.array([frame.x_mean, frame.x_scale * ~(never_held & rules.scaled)])
    state = with_columns(empty(rules), np.arange(0), d)._replace(
        frame=np.column_stack([[target.y_mean, target.y_scale], columns]), weights=weights
    )
    counters = state.counters[0]
    counters.fitted = counters.frozen = d
    counters.rows = counters.clock = counters.penalty_weight = counters.reviewed = n
    counters.next_review, counters.mix = n + FIRST_REVIEW, 0
    counters.weight, counters.mean_weight = model.weight, model.weight / n
    counters.spread = (model.delta or target.y_scale) * rules.robust
    if rules.max_curvature == math.inf:
        usual = settings.family.predict(weights[at.LAST, :, :1])
        counters.curvature = settings.family.usual_curvature(float(usual[0]))
    # Otherwise the frame does not hold the columns' means, and the first rows have to show them.
    if settings.fit_intercept and rules.scaled:
        counters.usual_rows, counters.warm_up = n, 0
        state.watch[[at.USUAL_MEAN, at.USUAL_SCALE]] = columns
    loss = float(model.history.standardized_loss[-1]) if model.history else math.nan
    if 0 <= loss < math.inf and not isinstance(settings, PerceptronSettings):
        size, power = weights[at.LAST].size, rules.degree / 2
        error = math.sqrt(loss) * model.standardizer.y_scale**power
        # The last iterate's noise adds about √(d/n) to the loss. Counting that in from the start
        # keeps the first few rows from swinging the mixture.
        relative = error / (model.delta or target.y_scale) ** power
        noise = relative * relative * math.sqrt(size / n)
        counters.mix_curvature = mix_rows(n) * counters.curvature * noise
        if n > 2 * size:  # On new rows the error is larger than on those that were fitted.
            counters.past_error, counters.past_rows = error * math.sqrt((n + size) / (n - size)), n
    return state


def with_columns(state: State, kept: Array, added: int) -> State:
    """Some of its columns, and after them others that were 0 in all rows so far."""
    watch = np.zeros((at.WATCHED, added))
    watch[[at.RECENT_VARIANCE, at.ROSE, at.FELL, at.WIDENED, at.NARROWED]] = 1
    frame, weights = (
        np.concatenate(
            [part.take(np.append(0, kept + 1), -1), np.zeros((*part.shape[:-1], added))], -1
        )
        for part in (state.frame, state.weights)
    )
    return State(
        state.counters, frame, weights, np.hstack([state.watch.take(kept, 1), watch])
    ).copy()


def with_sets(state: State, rules: Rules, kept: int) -> State:
    """With as many sets of weights as the rules need: the first so many of its own, and zeros."""
    weights = np.zeros((sets_for(rules), *state.weights.shape[1:]))
    weights[:kept] = state.weights[: min(kept, len(weights))]
    return state.copy()._replace(weights=weights)
