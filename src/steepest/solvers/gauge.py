"""Knowing the gap: a cheap guess after every epoch, and a proof only when one is likely."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steepest.passes.objective import Objective, Point
from steepest.solvers.matrix_free import ProductModel
from steepest.solvers.quadratic import MatrixModel, Step, matrix_price
from steepest.types import EPSILON, Array

# Room for the rounding in a bound's own computation.
_MARGIN = 1.01
# A solve by products takes up to about this many passes; a dearer matrix is not worth forming.
_FAIR_PRICE = 60
# A proof that is dearer than this waits until an epoch gains less than it has to show.
_CHEAP = 8
# A Newton step that gains less than this share of F, and still moves scores far, has found a
# direction in which the loss falls for ever.
_VANISHED = 1e-13


class Gap(NamedTuple):
    value: float
    certified: bool
    reliable: bool
    """Certified, or a cautious estimate. A rough one never counts towards convergence."""


class Gauge:
    """Measures the gap for one run, and shares the Hessians that it forms with Newton's method."""

    def __init__(
        self,
        objective: Objective,
        tol: float,
        find_separation: Callable[[Objective, Point], Array | None] | None = None,
    ) -> None:
        self.objective, self.tol = objective, tol
        self.price = matrix_price(objective)
        self.separation: Array | None = None
        """A direction in which F falls for ever, once one is found."""
        self._find_separation = find_separation
        # Without a penalty, only a matrix can prove anything.
        affordable = math.isfinite(self.price) and not objective.penalty
        self._by_matrix = self.price <= _FAIR_PRICE or affordable
        self._model: MatrixModel | ProductModel | None = None
        self._step: tuple[Point, Step] | None = None
        self._gap: tuple[Point, Gap] | None = None
        self._value = -math.inf
        # F − F* ≥ ‖gradient‖²/(2·trace of the Hessian), so no proof is tried before it can hold.
        trace = (objective.family.max_curvature + 2 * objective.penalty.l2).sum()
        self._excess_per_square = self._least_per_square = 1 / (2 * float(trace))

    def close(self, point: Point, expected: float | None = None) -> bool:
        """Whether the gap may be within tol. `expected` is a solver's own guess at F − F*."""
        allowed, gain, self._value = self.allowed(point), self._value - point.value, point.value
        if expected is None:
            expected = self._excess_per_square * self._square(point)
            if expected > allowed or (gain > allowed and self.price > _CHEAP and not self._model):
                return False
            if isinstance(self._model, MatrixModel):
                expected = self._model.step(point).decrease
        # A bound is looser than the guess, and a failed proof costs more than a step.
        return expected * (1 if self.objective.family.quadratic else 3) <= allowed

    def allowed(self, point: Point) -> float:
        """The most that F − F* may be."""
        return self.tol * self.objective.denominator(point) / _MARGIN**2

    def measure(self, point: Point) -> Gap:
        """The gap at a point that was evaluated on the rows."""
        if self._gap is None or self._gap[0] is not point:
            self._gap = point, self._measure(point)
        return self._gap[1]

    def final(self, point: Point, *, thorough: bool) -> Gap:
        """The gap to report. Unless `thorough`, finding it may cost only a little of the run."""
        objective = self.objective
        known = self._gap is not None and self._gap[0] is point
        kept = objective.family.quadratic and self.has_matrix
        small = objective.rows.n_values * min(self.price, _FAIR_PRICE) < 2**24
        if thorough or known or kept or small or objective.tally.passes > 20 * self.price:
            return self.measure(point)
        excess = self._rough_excess(point)
        if excess <= self.allowed(point):
            return self.measure(point)
        return Gap(self._relative(point, excess), certified=False, reliable=False)

    def model(self, point: Point) -> MatrixModel | ProductModel:
        """The quadratic model at the point."""
        model = self._model
        if isinstance(model, ProductModel) and model.products > self.price:
            self._by_matrix, model = True, None
        lasting = self.objective.family.quadratic and isinstance(model, MatrixModel)
        if model is None or not (model.point is point or lasting):
            model = (MatrixModel if self._by_matrix else ProductModel)(self.objective, point)
            self._model = model
        return model

    def matrix(self, point: Point) -> MatrixModel:
        """The quadratic model at the point as a matrix, whatever it costs."""
        if not self.has_matrix:
            self._by_matrix, self._model = True, None
        model = self.model(point)
        assert isinstance(model, MatrixModel)
        return model

    def step(self, point: Point, damping: float = 0.0) -> Step:
        """Newton's step from the point."""
        if damping:
            return self.model(point).step(point, self.allowed(point), damping)
        if self._step is None or self._step[0] is not point:
            self._step = point, self.model(point).step(point, self.allowed(point))
        return self._step[1]

    @property
    def has_matrix(self) -> bool:
        return isinstance(self._model, MatrixModel)

    def knows_step(self, point: Point) -> bool:
        return self._step is not None and self._step[0] is point

    def _measure(self, point: Point) -> Gap:
        objective, step = self.objective, self.step(point)
        # No loss is negative, so F itself bounds F − F*, if there is an F*.
        ceiling = math.inf if objective.may_lack_minimum else point.value
        if step.bound < ceiling and objective.trusts(point, step.move):
            gap = Gap(self._relative(point, step.bound), step.proven, reliable=True)
        elif ceiling <= self.allowed(point):
            gap = Gap(self._relative(point, ceiling), certified=True, reliable=True)
        else:
            excess = max(2 * (1 if objective.family.likelihood else 0.5) * step.decrease, 0)
            gap = Gap(self._relative(point, excess), certified=False, reliable=False)
        if objective.may_lack_minimum and not gap.reliable:
            self._look_for_separation(point, step)
        # The next proof is due when the gradient has shrunk as much as the gap still must.
        if not objective.quadratic or not self._by_matrix:
            excess = max(gap.value / 3, self.tol) * objective.denominator(point)
            self._excess_per_square = excess / max(self._square(point), 1e-300)
        return gap

    def _look_for_separation(self, point: Point, step: Step) -> None:
        if point.loss < _VANISHED**0.5 * self.objective.baseline / self.objective.rows.n_rows:
            self.separation = point.theta
        elif self._find_separation is not None:
            self.separation = self._find_separation(self.objective, point)
            self._find_separation = None
        else:
            # Far on the wrong side the curvature vanishes too, but the slope does not.
            gain = max(step.decrease, self._least_per_square * self._square(point))
            if gain < _VANISHED * min(self.objective.denominator(point), self.objective.baseline):
                self.separation = step.move

    def _rough_excess(self, point: Point) -> float:
        """Newton's decrease, from a few products with the Hessian of a sample of the rows."""
        objective = self.objective
        sample = objective.on(objective.rows.sample(max(objective.rows.n_rows // 64, 1000)))
        steepest = objective.penalty.subgradient(point.theta, point.gradient)
        # A sample misses directions, and must not take them for flat.
        ridge = 2 * objective.penalty.l2 + objective.rows.n_columns / sample.rows.n_rows / 2
        here = sample.evaluate(point.theta)
        basis, images, direction = [], [], steepest
        for _ in range(4):
            basis.append((direction / max(np.linalg.norm(direction), 1e-300)).ravel())
            direction = basis[-1].reshape(steepest.shape)
            direction = sample.hessian_product(here, direction) + ridge * direction
            images.append(direction.ravel())
        along = np.array(basis) @ steepest.ravel()
        return float(along @ np.linalg.lstsq(np.array(basis) @ np.array(images).T, along)[0]) / 2

    def _square(self, point: Point) -> float:
        steepest = self.objective.penalty.subgradient(point.theta, point.gradient)
        return float(np.vdot(steepest, steepest))

    def _relative(self, point: Point, excess: float) -> float:
        excess = min(max(excess, 0), point.value)
        # Far from the optimum F* is a small difference, which the whole margin would wipe out.
        room = (_MARGIN - 1) * min(excess, max(point.size - excess, 1e-4 * excess))
        return _MARGIN * excess / self.objective.denominator(point, excess + room) + 4 * EPSILON
