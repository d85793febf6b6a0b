"""Newton's method, for every loss and penalty that has no formula.

On tall data the Hessian costs many passes, so the method keeps an approximation current by BFGS
updates, and forms a true one only when a step is slow. Where the model has no minimum or misleads,
Levenberg–Marquardt damping bends the step towards the gradient.
"""

import math
from functools import partial

from steepest.objective.penalties import Penalty
from steepest.passes.objective import Objective, Point
from steepest.solvers.line_search import along_wild_columns, line_search, tempered
from steepest.solvers.method import Method
from steepest.solvers.models import QuadraticModels
from steepest.solvers.quadratic import MatrixModel, Step
from steepest.solvers.sampled_dual import THINNING, sampled_dual, worth_sampling
from steepest.types import Array

# An approximate Hessian is kept if a step leaves less of the gap than the first share, and dropped
# if it leaves more than the second.
_QUICK, _SLOW = 0.1, 0.7
# Below this many values, any Hessian takes less time than it takes to think about it.
_SMALL = 2**18
# As shares of the usual curvature: damping that changes no step, that changes those in weak
# directions, and that leaves no step at all.
_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING = 5e-11, 5e-5, 5e11
# A line search that cuts a step to less than this shows that the model misleads.
_SHORT_STEP = 0.1
# A step that has nothing left to gain, while its bound is this many times too high, is blind.
_FAR = 100
# The square of the rounding in a gradient: no step can gain less than this share of F.
_NOTHING = 1e-30


class Newton(Method):
    name = "Newton's method"
    second_order = True

    def __init__(
        self, models: QuadraticModels, start: Point, approximation: MatrixModel | None = None
    ) -> None:
        self.objective, self.models, self.point = models.objective, models, start
        self._approximation, self._damping, self._probed = approximation, 0.0, math.inf
        self._thins = approximation is not None and worth_sampling(self.objective)
        """The first proof is to come from the Hessian of a few rows."""
        self._step = self._plan(math.inf)

    @classmethod
    def at(cls, objective: Objective, theta: Array, tol: float) -> "Newton":
        return cls(QuadraticModels(objective, tol), objective.evaluate(theta))

    def under(self, objective: Objective) -> "Newton":
        """The method going on under another penalty, with what it knows of the loss."""
        new, old, models = objective.penalty, self.objective.penalty, self.models
        point = self.point.penalized(Penalty(new.l1 - old.l1, new.l2 - old.l2))
        model = self._approximation or (models.has_matrix and models.matrix(self.point))
        known = model.under(objective, point) if model else None
        return Newton(QuadraticModels(objective, models.tol), point, known)

    def approach(self, steps: int = 50) -> Point:
        """A point that is believed to be within tol, with no proof."""
        for epoch in range(steps):
            if (self._settled() and not self._leave_plateau()) or self.advance(epoch):
                break
        return self.point

    def confirm(self) -> None:
        if self._thins and self._approximation and self._settled():
            self.dual, self._thins = sampled_dual(self.objective, self.point), False

    def advance(self, epoch: int) -> str | None:
        self.dual = None
        if self._settled() and self._leave_plateau():
            return None
        objective, before = self.objective, self.point
        if self._approximation and self.models.knows_step(before):
            self._step = self._plan(0)
        while not (found := self._search()):
            if not self._approximation:
                spent = self._damping and self._step.decrease <= _NOTHING * before.value
                if spent or self._damping > _MOST_DAMPING:
                    return "stalled"
                self._damping = max(100 * self._damping, _FIRST_DAMPING)
            self._step = self._plan(0)
        self.point, self.rate = found

        if self.rate < _SHORT_STEP and not (
            objective.family.likelihood or objective.penalty.has_l2
        ):
            self._damping = max(self._damping, _LEAST_DAMPING) / self.rate
        elif self.rate >= 1:
            self._damping *= (self._damping > _LEAST_DAMPING) / 10 / self.rate
        if objective.rows.n_values > _SMALL and not objective.family.quadratic:
            model = self._approximation or self.models.at(before)
            if isinstance(model, MatrixModel):
                self._approximation = model.updated(before, self.point)
        self._step = self._plan(self._quick_enough() * self._step.decrease)
        return None

    def _settled(self) -> bool:
        return self.models.settled(self.point, self._step.decrease)

    def _leave_plateau(self) -> bool:
        """Try the wild columns on their own, once for each level of F at which steps end."""
        if not self._probed - self.point.value > self.models.allowed(self.point):
            return False
        self._probed = self.point.value
        if (found := along_wild_columns(self.objective, self.point)) is None:
            return False
        self.point, self._damping, self._probed = found, 0.0, math.inf
        self._step = self._plan(0)
        return True

    def _quick_enough(self) -> float:
        """The share of the gap that a step may leave, and still finish before a Hessian would."""
        remaining = min(self.models.allowed(self.point) / max(self._step.decrease, 1e-300), 1)
        return min(max(remaining ** (1 / self.models.price), _QUICK), _SLOW)

    def _search(self) -> tuple[Point, float] | None:
        objective, step = self.objective, self._step
        search = partial(line_search, objective, self.point, keep_signs=step.keeps_signs)
        smooth = objective.family.likelihood and objective.penalty.smooth
        if smooth and (move := tempered(objective, step.move)) is not None:
            found = search(move)
            if found and found[1] >= 1:
                return found
        return search(step.move)

    def _plan(self, hoped: float) -> Step:
        """The next step: by the approximation if that leaves less than `hoped` to gain."""
        point, usual, step = self.point, self.objective.curvature, None
        if self._approximation and hoped:
            step = self._approximation.step(point, 0, usual * self._damping)
        if step is None or not 0 < step.decrease < hoped:
            self._approximation = None
            step = self.models.step(point, usual * self._damping)
            if not self._damping and self._unbounded(step):
                self._damping = _FIRST_DAMPING
                step = self.models.step(point, usual * self._damping)
        thins = self._thins and self._approximation
        self.expected = step.decrease * (THINNING / 2 if thins else 1)
        return step

    def _unbounded(self, step: Step) -> bool:
        """Whether the model falls without end, as where all of a column's rows are outliers."""
        if self.objective.family.quadratic or self.objective.family.likelihood:
            return False
        far = step.forecast >= min(self.point.value, _FAR * self.models.allowed(self.point))
        return far and self.models.settled(self.point, step.decrease)
