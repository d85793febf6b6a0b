"""Newton's method, for every loss and penalty that has no formula.

On tall data the Hessian costs many passes, so the method starts from the optimum of a sample and
that sample's Hessian, keeps it current by BFGS updates, and forms a true one only when a step is
slow. Where the model has no minimum or misleads, damping bends the step towards the gradient.
"""

import math
from dataclasses import replace

import numpy as np

from steepest.objective.families import SquaredHinge
from steepest.objective.penalties import Penalty
from steepest.passes.objective import Objective, Point
from steepest.solvers.driver import Method, Recorder, Rule, run
from steepest.solvers.dual_ascent import dual_start
from steepest.solvers.gauge import Gauge
from steepest.solvers.line_search import line_search
from steepest.solvers.quadratic import MatrixModel, Step
from steepest.types import Array

# Rows for each weight of an output at which a sample's Hessian is within about a tenth.
_SAMPLE_ROWS = 200
# A stand-in Hessian is kept if a step leaves less of the gap than the first share, and dropped
# if it leaves more than the second.
_QUICK, _SLOW = 0.1, 0.7
# Below this many values, any Hessian takes less time than it takes to think about it.
_SMALL = 2**18
# A table is wide up to this many rows a column. Its penalty falls by `_EASING` at each stage.
_WIDE, _EASING, _STAGE_TOL, _MOST_STAGES = 5, 5.0, 1e-3, 16
_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING = 1e-10, 1e-4, 1e12
# A step that has nothing left to gain, while its bound is this many times too high, is blind.
_FAR = 100


class Newton(Method):
    name = "Newton's method"

    def __init__(self, gauge: Gauge, start: Point, stand_in: MatrixModel | None = None) -> None:
        self.objective, self._gauge, self.point = gauge.objective, gauge, start
        self._stand_in, self._damping = stand_in, 0.0
        self._step = self._plan(math.inf)

    @classmethod
    def at(cls, gauge: Gauge, theta: Array) -> "Newton":
        return cls(gauge, gauge.objective.evaluate(theta))

    def under(self, gauge: Gauge) -> "Newton":
        """The method going on under another penalty, with what it knows of the loss."""
        new, old = gauge.objective.penalty, self.objective.penalty
        point = self.point.penalized(Penalty(new.l1 - old.l1, new.l2 - old.l2))
        model = self._stand_in or (self._gauge.has_matrix and self._gauge.matrix(self.point))
        return Newton(gauge, point, model.under(gauge.objective, point) if model else None)

    def approach(self, steps: int = 50) -> Point:
        """A point that is believed to be within the gauge's tol, with no proof."""
        for epoch in range(steps):
            if self._gauge.close(self.point, self.expected) or self.advance(epoch):
                break
        return self.point

    def advance(self, epoch: int) -> str | None:
        gauge, before = self._gauge, self.point
        if self._stand_in and gauge.knows_step(before):
            self._step = self._plan(0)
        while not (found := self._search()):
            if not self._stand_in:
                spent = self._damping and self._step.decrease <= 1e-30 * before.value
                if spent or self._damping > _MOST_DAMPING:
                    return "stalled"
                self._damping = max(100 * self._damping, _FIRST_DAMPING)
            self._step = self._plan(0)
        self.point, self.rate = found

        if self.rate < 0.1 and not (
            self.objective.family.likelihood or self.objective.penalty.has_l2
        ):
            self._damping = max(self._damping / self.rate, _LEAST_DAMPING / self.rate)
        elif self.rate >= 1:
            self._damping *= (self._damping > _LEAST_DAMPING) / 10 / self.rate
        if self.objective.rows.n_values > _SMALL and not self.objective.family.quadratic:
            model = self._stand_in or gauge.model(before)
            if isinstance(model, MatrixModel):
                self._stand_in = model.updated(before, self.point)
        self._step = self._plan(self._quick_enough() * self._step.decrease)
        return None

    def _quick_enough(self) -> float:
        """The share of the gap that a step may leave, and still finish before a Hessian would."""
        remaining = min(self._gauge.allowed(self.point) / max(self._step.decrease, 1e-300), 1)
        return min(max(remaining ** (1 / self._gauge.price), _QUICK), _SLOW)

    def _search(self) -> tuple[Point, float] | None:
        step = self._step
        return line_search(self.objective, self.point, step.move, keep_signs=step.keeps_signs)

    def _plan(self, hoped: float) -> Step:
        """The next step: by the stand-in if that leaves less than `hoped` to gain."""
        step = (
            self._stand_in.step(self.point, 0, self._damping) if self._stand_in and hoped else None
        )
        if step is None or not 0 < step.decrease < hoped:
            self._stand_in = None
            step = self._gauge.step(self.point, self._damping)
            if not self._damping and self._unbounded(step):
                self._damping = _FIRST_DAMPING
                step = self._gauge.step(self.point, self._damping)
        self.expected = step.decrease
        return step

    def _unbounded(self, step: Step) -> bool:
        """Whether the model falls without end, as where all of a column's rows are outliers."""
        if self.objective.family.quadratic or self.objective.family.likelihood:
            return False
        far = step.bound >= min(self.point.value, _FAR * self._gauge.allowed(self.point))
        return far and self._gauge.close(self.point, step.decrease)


def start_newton(gauge: Gauge, guess: Array | None = None) -> Newton:
    """Newton's method from the best start that is cheap to find, or to improve from a guess."""
    objective = gauge.objective
    size = _SAMPLE_ROWS * objective.shape[1]
    if objective.rows.n_rows > 4 * size and math.isfinite(gauge.price):
        sample = objective.on(objective.rows.sample(size))
        if sample.weight > 0:
            # A trace of ridge keeps the sample's optimum finite where it misses a rare level.
            l2 = sample.penalty.l2 + 0.05 / size
            l2[0] = 0
            sample = replace(sample, penalty=Penalty(sample.penalty.l1, l2))
            rough = Gauge(sample, 0.3 / _SAMPLE_ROWS)
            found = Newton.at(rough, sample.flat_model() if guess is None else guess).approach()
            start = objective.evaluate(found.theta)
            if start.size < objective.baseline * 1.1:
                return Newton(gauge, start, rough.matrix(found).under(objective, start))
    if isinstance(objective.family, SquaredHinge) and _is_wide(objective):
        guess = dual_start(objective, gauge.tol)
    return Newton.at(gauge, _eased_in(objective) if guess is None else guess)


def _is_wide(objective: Objective) -> bool:
    return objective.rows.n_rows <= _WIDE * objective.shape[1]


def _eased_in(objective: Objective) -> Array:
    """A start for a wide table, from a strong penalty that is weakened in stages.

    Such a table can be fitted almost exactly, which leaves many rows at the kink of a loss, or
    many weights at the kink of l1. Newton's method passes only a few kinks at each step.
    """
    theta, penalty, loss = objective.flat_model(), objective.penalty, objective.family
    kinked = penalty.has_l1 or (penalty.has_l2 and not (loss.quadratic or loss.likelihood))
    if not kinked or not _is_wide(objective):
        return theta
    # At this multiple of the penalty, the first column comes into play.
    pull = np.abs(objective.evaluate(theta).gradient[:, 1:])
    top = float((pull / (penalty.l1 + penalty.l2 / 10)[1:]).max())
    for stage in range(min(int(math.log(max(top, 1), _EASING)), _MOST_STAGES) - 1, 0, -1):
        stronger = Penalty(penalty.l1 * _EASING**stage, penalty.l2 * _EASING**stage)
        gauge = Gauge(replace(objective, penalty=stronger), _STAGE_TOL)
        theta = Newton.at(gauge, theta).approach().theta
    return theta


def find_separation(objective: Objective, point: Point) -> Array | None:
    """A direction in which the loss falls for ever, if Newton's method finds one from the point."""
    gauge = Gauge(objective, 1e-6)
    run(Newton(gauge, point), Rule(100, "gap", gauge.tol), Recorder(), gauge)
    return gauge.separation
