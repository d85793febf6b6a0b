"""The quadratic model of F where a matrix would be too large: Hessian products only."""

import math
from functools import cached_property

import numpy as np

from steepest.linalg.factor import MATRIX_LIMIT, Factor, factor_gram
from steepest.passes.objective import Objective, Point
from steepest.solvers.quadratic import ASSUMED_RIDGE, Step, step_from
from steepest.solvers.working_set import working_set_step
from steepest.types import Array

_MOST_PRODUCTS = 1000
# The loosest that a Newton system is solved, as a share of the gradient.
_LOOSEST = 0.3
# Separation shows as a long step on a tiny gradient, so only in a system solved this well.
_SHOWS_SEPARATION = 1e-4
# A correction passes the residual of an unpenalized weight on to the others, and may magnify it. It
# is charged as if that weight had this share of the weakest penalty.
_PASSED_ON = 1e-2


class ProductModel:
    """Newton's step by conjugate gradients or, under l1 or bounds, on a working set."""

    collinear = False

    def __init__(self, objective: Objective, point: Point) -> None:
        self.objective, self.point = objective, point
        self.products = 0

    def step(self, point: Point, allowed: float, damping: float = 0.0) -> Step:
        """A step that is as exact as it must be to show F − F* ≤ allowed, where that is so."""
        penalty = self.objective.penalty
        if not penalty.smooth and (
            step := working_set_step(self.objective, point, allowed, damping)
        ):
            return step
        subgradient = penalty.subgradient(point.theta, point.gradient)
        move, product = self._solve(point, subgradient, allowed, damping)
        step = self._step(point, move, product)
        step = step._replace(keeps_signs=not penalty.smooth, proves=self._provable(point.theta))
        if damping:
            return step._replace(forecast=math.inf)
        return step if step.proves else step._replace(forecast=step.decrease)

    def first_correction(self, step: Step) -> list[Array]:
        """Weights with no penalty to absorb a residual must be solved for exactly in a proof."""
        moved = self.objective.penalty.moved(self.point.theta, step.move)
        move = self.correction(moved, step.gradient)
        return [move] if move.any() else []

    def correction(self, theta: Array, residual: Array) -> Array:
        """The move of those weights alone that removes their part of the residual. If they are
        too many for a matrix, that of the intercepts."""
        objective, move = self.objective, np.zeros(theta.shape)
        loose = objective.penalty.loose(theta)
        loose[:, 0] = objective.intercept
        if loose[:, 1:].any() and self._provable(theta):
            columns = np.flatnonzero(loose[:, 1:].any(axis=0))
            kept = loose[:, np.append(0, columns + 1)].ravel()
            hessian = objective.hessian_of_columns(self.point, columns)[np.ix_(kept, kept)]
            factor = factor_gram(hessian, np.zeros(len(hessian)))
            assert factor is not None
            move[loose] = -factor.solve(residual[loose])
        elif objective.intercept:
            move[:, 0] = -self._intercept_factor.solve(residual[:, 0])
        return move

    def _provable(self, theta: Array) -> bool:
        penalty = self.objective.penalty
        few = np.count_nonzero(penalty.loose(theta).any(axis=0)) * len(theta) <= MATRIX_LIMIT
        return penalty.coercive or bool(few)

    @cached_property
    def _intercept_factor(self) -> Factor:
        hessian = self.objective.intercept_hessian(self.point)
        if self.objective.family.joint:  # Adding to all alike changes nothing: give it a curvature.
            hessian += hessian.trace() / hessian.size
        factor = factor_gram(hessian, np.zeros(len(hessian)))
        assert factor is not None
        return factor

    def _solve(
        self, point: Point, subgradient: Array, allowed: float, damping: float
    ) -> tuple[Array, Array]:
        """Conjugate gradients: the move, and the loss's Hessian times it."""
        objective = self.objective
        ridge = 2 * objective.penalty.l2 + damping
        free = (subgradient != 0) | ~objective.penalty.at_kink(point.theta)
        move, product, residual = np.zeros(objective.shape), np.zeros(objective.shape), -subgradient
        direction, previous, first, decrease = np.zeros(objective.shape), math.inf, 0.0, 0.0
        leave = _SHOWS_SEPARATION**2 if objective.may_lack_minimum else math.inf
        for count in range(_MOST_PRODUCTS):
            scaled = residual / (self._diagonal + ridge)
            square = float(np.vdot(residual, scaled))
            first = first or square
            enough = self._shortfall(point, residual) <= allowed / 4
            if enough and square <= leave * first and (count or self._settled(point)):
                break
            if square <= 1e-30 * first or square <= self._forcing(point, decrease, allowed) * first:
                break
            direction = scaled + square / previous * direction
            image = objective.hessian_product(self.point, direction)
            self.products += 1
            total = (image + ridge * direction) * free
            curvature = float(np.vdot(direction, total))
            if curvature <= 1e-24 * np.vdot(direction, direction):
                break
            length, previous = square / curvature, square
            move += length * direction
            product += length * image
            residual = residual - length * total
            decrease += length * square / 2
        return move, product

    def _settled(self, point: Point) -> bool:
        """Whether the intercept is so nearly optimal that no move at all may prove the bound."""
        return float(np.square(point.gradient[:, 0]).sum()) <= np.square(point.gradient).sum() / 2

    def _forcing(self, point: Point, decrease: float, allowed: float) -> float:
        """The share of the squared residual at which a solve may stop for a new Newton step.

        There is none when this step may be the proof, or when the model is F itself.
        """
        if decrease <= allowed or self.objective.quadratic:
            return 0.0
        return min(_LOOSEST**2, math.sqrt(decrease / self.objective.denominator(point)) / 4)

    def _shortfall(self, point: Point, residual: Array) -> float:
        """About how much an unsolved residual adds to the bound."""
        penalty, slopes = self.objective.penalty, residual[:, 1:]
        strengths = (penalty.l2 if penalty.has_l2 else penalty.l1)[1:]
        if not (strengths.any() and self._provable(point.theta)):
            return float(np.vdot(residual, residual)) / (4 * ASSUMED_RIDGE)
        if not strengths.all():
            strengths = np.maximum(strengths, _PASSED_ON * strengths[strengths > 0].min())
        if penalty.has_l2:
            return float((slopes * slopes / np.maximum(4 * strengths, 1e-300)).sum())
        return point.value * float((np.abs(slopes) / strengths).max())

    @cached_property
    def _diagonal(self) -> Array:
        if self.objective.family.quadratic:
            spread = np.append(1, self.objective.coordinates.spread)
            return self.objective.family.max_curvature * np.where(spread > 0, spread**2, 1)
        diagonal = self.objective.hessian_diagonal(self.point)
        # Where little curvature is left, the diagonal says more about rounding than about F.
        return np.maximum(diagonal, 0) + 1e-2 * diagonal.mean() + 1e-30

    def _step(self, point: Point, move: Array, product: Array) -> Step:
        gradient = point.gradient - self.objective.penalty.smooth_gradient(point.theta) + product
        return step_from(self.objective, point, move, gradient, float(np.vdot(move, product)))
