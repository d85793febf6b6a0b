"""Many columns under l1 or bounds: only the weights in use, or about to be, move.

A pass over the table ranks the columns by how hard they pull. The best are gathered in memory and
F is minimized on them, so a fit takes only a handful of passes.
"""

import math
from dataclasses import replace

import numpy as np

from steepest.linalg.factor import MATRIX_LIMIT
from steepest.objective.penalties import Penalty
from steepest.passes.columns import Gathered
from steepest.passes.objective import Objective, Point
from steepest.solvers.certificate import certify
from steepest.solvers.method import Method
from steepest.solvers.quadratic import MatrixModel, Step, step_from
from steepest.solvers.restricted import Restricted
from steepest.types import EPSILON, Array

# A set may double at every pass, or gain this many columns, ...
_FEWEST_NEW = 100
# ... or this share of dense columns, whose solve then takes about as long as a pass. Gathering
# sparse columns costs a pass however few they are, so they come up to this share of the rows.
_DENSE_NEW, _SPARSE_NEW = 1 / 40, 1 / 8
# Python's part in a round takes as long as a solve on this many more values.
_ROUND = 150_000
# Columns that pull within this share of l1 come along, since the solve may bring them in.
_NEAR = 0.15
# With fewer newcomers than this share of the set, it is probably the last one.
_NEARLY_RIGHT = 0.02
# Until then, a solve reads this share of the table's values, which takes about as long as a pass.
_PASS_PRICE = 0.3
# l1 is held at this share of the hardest pull outside the set, and of what it last was.
_EASING = 0.6


class WorkingSet(Method):
    name = "Newton's method on a working set"
    second_order = True

    def __init__(self, objective: Objective, tol: float, theta: Array) -> None:
        self.objective, self.point, self._tol = objective, objective.evaluate(theta), tol
        self._gathered, self._factor = Gathered(objective), math.inf

    @staticmethod
    def applies(objective: Objective) -> bool:
        """Wild cells are left to Newton's method, which knows how to get past them."""
        return not len(objective.coordinates.wild) and Gathered.fits(objective.rows)

    def advance(self, epoch: int) -> str | None:
        objective, before, gathered = self.objective, self.point, self._gathered
        pull = pulls(objective.penalty, before.theta, before.gradient)
        columns = working_set(objective, pull, gathered.held)
        gathered.fetch(columns)
        used = np.count_nonzero(pull == math.inf)
        newcomers = np.count_nonzero(pull > 0) - used
        last = newcomers <= _NEARLY_RIGHT * used
        restricted = Restricted(
            self._eased(pull, columns), gathered, columns, before.theta, gathered.share
        )
        allowed = self._tol * objective.denominator(before)
        negligible = provable(objective.penalty, allowed, before.value, len(columns))
        settled = restricted.minimize(negligible, allowed, math.inf if last else budget(objective))
        self.point = objective.evaluate(restricted.theta)
        if self._factor > 1:
            self.expected = math.inf
            return None
        allowed = self._tol * objective.denominator(self.point)
        proven = settled and certify(objective, self.point).bound <= allowed
        self.expected = 0.0 if proven else math.inf
        return "stalled" if before.value - self.point.value <= EPSILON * before.value else None

    def _eased(self, pull: Array, columns: Array) -> Objective:
        """Continuation: the objective under a stronger l1, while columns that pull much harder
        than l1 are left out. Those in the set would otherwise fit noise in their place."""
        objective, penalty, outside = self.objective, self.objective.penalty, pull.copy()
        outside[columns] = -math.inf
        first = outside.argmax()
        wanted = _EASING * (1 + outside[first] / penalty.l1[first]) if penalty.l1[first] else 1
        self._factor = max(min(wanted, _EASING * self._factor), 1)
        return replace(objective, penalty=replace(penalty, l1=self._factor * penalty.l1))


def pulls(penalty: Penalty, theta: Array, gradient: Array) -> Array:
    """For each column of A, how steeply F falls as a weight leaves zero; ∞ if it is in use.

    Where F rises instead, that is negative.
    """
    low, high = (-1, 1) if penalty.bounds is None else penalty.bounds
    falls = np.maximum(np.where(high > 0, -gradient, -np.inf), np.where(low < 0, gradient, -np.inf))
    used = theta.any(axis=0) | ~penalty.at_kink(theta[0])
    used[0] = True
    return np.where(used, math.inf, falls.max(axis=0) - penalty.l1)


def working_set(objective: Objective, pull: Array, held: Array | None = None) -> Array:
    """The columns in use and those that pull hardest. `held` ones cost nothing to gather."""
    n, d = objective.rows.n_rows, objective.rows.n_columns
    used = int(np.count_nonzero(pull == math.inf))
    usual = _SPARSE_NEW * n if objective.rows.sparse else min(_DENSE_NEW * d + _ROUND / n, n)
    near = pull > -_NEAR * objective.penalty.l1
    if held is not None and held[pull > 0].all():
        near &= held
    return hardest(pull, np.flatnonzero(near), used + max(used, int(usual), _FEWEST_NEW))


def budget(objective: Objective) -> float:
    return _PASS_PRICE * objective.rows.n_values * objective.shape[0]


def provable(penalty: Penalty, allowed: float, value: float, count: int) -> Array:
    """The derivatives that `count` weights may be left with, if the bound is to stay `allowed`.

    A ridge pays for the square of one over 4·l2. Without it, the dual point must shrink by the
    largest share of l1 among them, which costs up to twice that share of F.
    """
    by_ridge = np.sqrt(penalty.l2 * allowed / count)
    return np.where(penalty.l2 > 0, by_ridge, penalty.l1 * allowed / (2.5 * value or 1))


def working_set_step(
    objective: Objective, point: Point, allowed: float, damping: float
) -> Step | None:
    """Newton's step on a working set; None if that fits neither in memory nor in a matrix."""
    penalty, pull = objective.penalty, pulls(objective.penalty, point.theta, point.gradient)
    columns, gradient = working_set(objective, pull), point.gradient
    if Gathered.fits(objective.rows):
        gathered = Gathered(objective)
        gathered.fetch(columns)
        restricted = Restricted(objective, gathered, columns, point.theta, gathered.share)
        negligible = provable(penalty, allowed, point.value, len(columns))
        move, curved = restricted.newton_move(damping, negligible, allowed)
    else:
        room = MATRIX_LIMIT // len(point.theta)
        if np.count_nonzero(pull > 0) > room and np.count_nonzero(pull == math.inf) > 0.9 * room:
            return None
        move, columns = np.zeros(objective.shape), hardest(pull, columns, room)
        small = Point(
            point.theta[:, columns], point.loss, point.value, point.size, gradient[:, columns]
        )
        model = MatrixModel(objective.with_columns(columns[1:] - 1), small)
        move[:, columns] = model.step(small, 0, damping).move
        curved = float(np.vdot(move[:, columns], model.times(move[:, columns])))
    gradient = gradient - penalty.smooth_gradient(point.theta)
    step = step_from(objective, point, move, gradient, curved)
    if step.decrease > allowed or damping:
        # Finite, to say that the model has a minimum; F itself always bounds F − F*.
        return step._replace(forecast=math.inf if damping else point.value)
    gradient = gradient + objective.hessian_product(point, move)
    return step_from(objective, point, move, gradient, curved)


def hardest(pull: Array, columns: Array, count: int) -> Array:
    """At most `count` of the columns, in their order."""
    if len(columns) <= count:
        return columns
    return np.sort(columns[np.argpartition(-pull[columns], count)[:count]])
