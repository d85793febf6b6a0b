"""Where Newton's method starts: from the optimum of a sample, or of a stronger penalty."""

import math
from dataclasses import replace

import numpy as np

from steepest.passes.objective import Objective
from steepest.solvers.models import QuadraticModels
from steepest.solvers.newton import Newton
from steepest.types import Array

# Rows for each weight of an output at which a sample's Hessian is within about a tenth. A table of
# fewer than so many such samples is not worth sampling.
_SAMPLE_ROWS, _SAMPLES = 200, 4
# The sample's optimum is about 1/_SAMPLE_ROWS above the table's, so it need be no closer than this.
_SAMPLE_TOL = 0.3 / _SAMPLE_ROWS
# A prior worth this many rows keeps that optimum finite where the sample misses a rare level.
_SAMPLE_PRIOR = 0.05
# Up to this many rows a column, a table can be fitted almost exactly.
_WIDE = 5
# Continuation divides the penalty by this at each stage, which leaves a few steps for each.
_EASING, _STAGE_TOL, _MOST_STAGES = 5.0, 1e-3, 16


def start_newton(models: QuadraticModels, guess: Array | None = None) -> Newton:
    """Newton's method from the best start that is cheap to find, or to improve from a guess."""
    objective = models.objective
    if method := _from_sample(models, guess):
        return method
    return Newton(models, objective.evaluate(_continuation(objective) if guess is None else guess))


def _from_sample(models: QuadraticModels, guess: Array | None) -> Newton | None:
    objective = models.objective
    size = _SAMPLE_ROWS * objective.shape[1]
    if objective.rows.n_rows <= _SAMPLES * size or math.isinf(models.price):
        return None
    sample = objective.on(objective.rows.sample(size))
    if not sample.weight > 0:
        return None
    l2 = sample.penalty.l2 + _SAMPLE_PRIOR / size
    l2[0] = 0
    sample = replace(sample, penalty=replace(sample.penalty, l2=l2))
    rough = Newton.at(sample, sample.flat_model() if guess is None else guess, _SAMPLE_TOL)
    found = rough.approach()
    start = objective.evaluate(found.theta)
    if not start.size < 1.1 * objective.baseline:  # The sample missed rows that matter.
        return None
    return Newton(models, start, rough.models.matrix(found).under(objective, start))


def is_wide(objective: Objective) -> bool:
    return objective.rows.n_rows <= _WIDE * objective.shape[1]


def _continuation(objective: Objective) -> Array:
    """A start for a wide table, from a strong penalty that is weakened in stages.

    An almost exact fit leaves many rows at the kink of a loss, or many weights at the kink of l1,
    and Newton's method passes only a few kinks at each step.
    """
    theta, penalty, family = objective.flat_model(), objective.penalty, objective.family
    kinked = penalty.has_l1 or (penalty.has_l2 and not (family.quadratic or family.likelihood))
    if not kinked or not is_wide(objective):
        return theta
    # At this multiple of the penalty, the first column comes into play.
    strength = penalty.l1 + penalty.l2 / 10
    top = (np.abs(objective.evaluate(theta).gradient) / strength).max(initial=1, where=strength > 0)
    for stage in range(int(min(math.log(top, _EASING), _MOST_STAGES)) - 1, 0, -1):
        stronger = replace(objective, penalty=penalty.times(_EASING**stage))
        theta = Newton.at(stronger, theta, _STAGE_TOL).approach().theta
    return theta
