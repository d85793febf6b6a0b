"""Automatic descent on a wide table under a kinked objective: L-BFGS with continuation.

Such a table is fitted almost exactly. F is then steep across the rows' constraints and all but
flat along them, and steps bounce from kink to kink. Multiplying the penalty and Huber's delta by
a factor amounts to smoothing the loss (its Moreau envelope). The run starts at a factor where F
is mild, and follows the optimum as the factor falls to 1.
"""

import math
from dataclasses import replace

import numpy as np

from steepest.passes.objective import Objective, Point
from steepest.solvers.conjugate import memory_for
from steepest.solvers.method import Method
from steepest.solvers.quasi_newton import QuasiNewton
from steepest.solvers.svrg import Svrg
from steepest.types import EPSILON, Array

# With more rows than this for each column, no weights fit them almost exactly.
_MOST_ROWS = 2
# F is mild once a typical strength is this share of the loss's curvature, or delta is this large.
_MILD_PENALTY, _MILD_DELTA = 0.02, 0.3
# A stage ends when its subgradient has shrunk to this share, and the next has this share of its
# factor. Looser stages, or longer strides, cost more steps at the end than they save.
_SHRUNK, _STRIDE = 0.01, 0.4
# The last stages need about as many pairs as there are rows.
_MOST_PAIRS = 400
# The steps that they need grow with the rows too, so an epoch takes one more after each so many.
_EPOCHS_A_STEP = 100


def first_factor(objective: Objective) -> float:
    """Where continuation would start; 1 if it has nothing to offer."""
    family, penalty, rows = objective.family, objective.penalty, objective.rows
    kinked = penalty.has_l1 or not (family.quadratic or family.likelihood)
    if not kinked or rows.n_rows > _MOST_ROWS * rows.n_columns:
        return 1.0
    strengths = (penalty.l1 + penalty.l2)[1:][objective.coordinates.spread > 0]
    typical = float(np.median(strengths[strengths > 0])) if strengths.any() else math.inf
    factor = max(_MILD_PENALTY * objective.curvature / typical, _MILD_DELTA / family.delta, 1.0)
    return min(factor, 1 / EPSILON)


class Continuation(Method):
    """Its own point is always that of F itself."""

    def __init__(
        self, objective: Objective, start: Array, epochs: Svrg | None, max_epochs: int
    ) -> None:
        self.objective, self._factor = objective, first_factor(objective)
        # Under l1, about as many weights are free as there are rows.
        free = objective.rows.n_rows * len(start) if objective.penalty.has_l1 else start.size
        pairs = memory_for(objective, _MOST_PAIRS, min(free, start.size))
        self._inner = QuasiNewton(self._smoothed(), start, epochs, pairs)
        self.name, self.point = (
            f"{self._inner.name} and continuation",
            self._true(self._inner.point),
        )
        self._goal, self._epochs_left = _SHRUNK * self._steepness(), max_epochs
        self._waited = 0

    def advance(self, epoch: int) -> str | None:
        ended = self._inner.advance(epoch)
        for _ in range(0 if ended else epoch // _EPOCHS_A_STEP):
            if self._has_arrived() or not self._inner.descend():
                break
        self._waited, self._epochs_left = self._waited + 1, self._epochs_left - 1
        self.point, self.rate = self._true(self._inner.point), self._inner.rate
        self.expected = None if self._factor == 1 else math.inf  # No proof before the last stage.
        if self._factor == 1:
            return ended
        # No stage may use up the epochs that those after it need.
        stages = 2 + math.log(self._factor) / -math.log(_STRIDE)
        if ended or self._has_arrived() or self._waited * stages > self._epochs_left:
            self._next_stage()
        return None

    def _next_stage(self) -> None:
        self._factor, self._waited = max(self._factor * _STRIDE, 1.0), 0
        smoothed = self._smoothed()
        self._inner.turn_to(smoothed, smoothed.evaluate(self.point.theta))
        self._goal = _SHRUNK * self._steepness()

    def _has_arrived(self) -> bool:
        return self._factor > 1 and self._steepness() <= self._goal

    def _steepness(self) -> float:
        point, penalty = self._inner.point, self._inner.objective.penalty
        return float(np.linalg.norm(penalty.subgradient(point.theta, point.gradient)))

    def _smoothed(self) -> Objective:
        objective, factor = self.objective, self._factor
        if factor == 1:
            return objective
        family, penalty = objective.family.scaled(factor), objective.penalty.times(factor)
        return replace(objective, family=family, penalty=penalty)

    def _true(self, point: Point) -> Point:
        if self._factor == 1:
            return point
        if self._inner.objective.family != self.objective.family:
            return self.objective.evaluate(point.theta)
        # Marked as inferred, since taking the stronger penalty off again loses digits.
        return replace(
            point.penalized(self.objective.penalty.times(1 - self._factor)), scoring=None
        )
