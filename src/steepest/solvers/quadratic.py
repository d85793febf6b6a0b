"""The quadratic model of F around a point, held as a matrix.

Its minimum is Newton's step. Moving each row's derivative as the step says gives a dual point,
which the certificate then checks on the rows.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steepest.linalg.factor import INVOLVED, MATRIX_LIMIT, Factor, embed, factor_gram
from steepest.passes.objective import Objective, Point
from steepest.solvers.certificate import Certificate
from steepest.solvers.lasso import minimize_with_kinks
from steepest.types import Array

# With no penalty nothing bounds the weakest curvature. Estimates take it to be this low.
ASSUMED_RIDGE = 1e-11


class Step(NamedTuple):
    move: Array
    decrease: float
    """What the model expects F to lose."""
    gradient: Array
    """The loss's gradient that it expects after the move."""
    forecast: float = math.inf
    """The bound on F − F* that it expects of its dual point. Infinite if it has no minimum."""
    proves: bool = True
    """False if the move is too inexact for its dual point to be feasible."""
    keeps_signs: bool = False
    """The move ignores the penalty's kinks, so weights must stop at them."""

    def estimate(self, certificate: Certificate) -> float:
        """A cautious guess at F − F*, from a dual point that is only nearly feasible."""
        residual = float(np.vdot(certificate.gradient, certificate.gradient))
        return 2 * max(certificate.loss_gap, self.decrease) + residual / (4 * ASSUMED_RIDGE)


def step_from(
    objective: Objective, point: Point, move: Array, gradient: Array, curved: float
) -> Step:
    """The step p, given gradient = g + Hp and curved = pᵀHp for the loss alone."""
    penalty, theta = objective.penalty, point.theta
    change = float(np.vdot(point.gradient + penalty.l2 * move, move)) + curved / 2
    if penalty.has_l1:
        change += float((penalty.l1 * (np.abs(theta + move) - np.abs(theta))).sum())
    u = np.where(penalty.loose(theta + move), 0, -gradient)  # A correction sees to those.
    forecast = penalty.duality_gap(theta, u, point.loss, max(curved, 0) / 2)
    return Step(move, -change, gradient, forecast)


def matrix_price(objective: Objective) -> float:
    """About how many passes it takes to form and factor the Hessian matrix.

    The figures are nanoseconds on a two-core server; only their ratios matter.
    """
    rows, (outputs, width) = objective.rows, objective.shape
    size = outputs * width
    if size > MATRIX_LIMIT:
        return math.inf
    one_pass = rows.n_values * (0.1 + 0.1 * outputs) * (3 if rows.sparse else 1)
    one_pass += 4 * rows.n_rows * outputs + 50_000
    if rows.sparse:
        matrix = (rows.n_values / rows.n_rows + 4) * rows.n_values * outputs * (outputs + 1) / 4
    else:
        matrix = rows.n_rows * size * (0.6 + 0.007 * size)
    return (matrix + 0.02 * size**3 + 20 * size**2) / one_pass


class MatrixModel:
    """The Hessian at `point`, or a given approximation, in the weights that are free to move."""

    def __init__(self, objective: Objective, point: Point, hessian: Array | None = None) -> None:
        self.objective, self.point = objective, point
        self.exact = hessian is None
        free = np.ones(objective.shape, bool)
        free[:, 0] = objective.intercept
        if objective.family.joint:
            # Adding one vector to every output changes nothing, so one output may stand still.
            free[0] &= ~objective.penalty.absent
        self.free, self._places = free.ravel(), np.flatnonzero(free)
        if hessian is None:
            hessian = objective.hessian(point)[np.ix_(self.free, self.free)]
        self.hessian = hessian
        self._penalty = objective.penalty[self._places % objective.shape[1]]

    def step(self, point: Point, allowed: float = 0.0, damping: float = 0.0) -> Step:
        """The step to the model's minimum; with damping, a shorter one that proves nothing."""
        theta, gradient, penalty = (
            self._pick(point.theta),
            self._pick(point.gradient),
            self._penalty,
        )
        if not penalty.smooth:
            moved, slope = minimize_with_kinks(self._with_ridge(damping), gradient, theta, penalty)
            move = moved - theta
            curved = float(move @ self.hessian @ move)
            after = slope - penalty.smooth_gradient(moved)
            bounded = True
        else:
            factor = self._factor(damping) if damping else self.factor
            whitened = gradient @ factor.root
            move = -factor.root @ whitened
            curved = float(whitened @ whitened - (2 * penalty.l2 + damping) * move @ move)
            after = -penalty.smooth_gradient(theta + move)
            bounded = self._in_range(point, gradient, factor)
        step = step_from(self.objective, point, self._spread(move), self._spread(after), curved)
        return step if bounded and not damping else step._replace(forecast=math.inf)

    def first_correction(self, step: Step) -> list[Array]:
        """What is known to be missing from the step, before its dual point is checked."""
        return []

    def correction(self, theta: Array, residual: Array) -> Array:
        """The further move from θ that removes a residual in F's gradient."""
        factor, where = self.support_factor(theta)
        return -embed(factor.solve(residual.ravel()[where]), where).reshape(theta.shape)

    def times(self, move: Array) -> Array:
        return self._spread(self.hessian @ self._pick(move))

    def under(self, objective: Objective, point: Point) -> "MatrixModel | None":
        """This Hessian in place of a like problem's, if the same weights are free there."""
        model = MatrixModel(objective, point, self.hessian)
        return model if np.array_equal(model.free, self.free) else None

    def updated(self, before: Point, after: Point) -> "MatrixModel":
        """An approximation of the Hessian at `after`, by a BFGS update."""
        move = self._pick(after.theta - before.theta)
        change = self._pick(after.gradient - before.gradient) - self._penalty.smooth_gradient(move)
        expected, hessian = self.hessian @ move, self.hessian
        if move @ change > 0 and move @ expected > 0:
            hessian = hessian + np.outer(change, change / (move @ change))
            hessian -= np.outer(expected, expected / (move @ expected))
        return MatrixModel(self.objective, after, hessian)

    @cached_property
    def factor(self) -> Factor:
        return self._factor(0)

    @property
    def collinear(self) -> Array | bool:
        """Which weights take part in a direction without curvature. Kinks pay for their own."""
        if not self._penalty.smooth or self.factor.null is None:
            return False
        involved = np.linalg.norm(self.factor.null, axis=1) > INVOLVED
        return self._spread(involved).astype(bool)

    def support_factor(self, theta: Array) -> tuple[Factor, Array]:
        """The factor for the weights that do not rest at a kink, and where those are in θ."""
        if self._penalty.smooth:
            return self.factor, self.free
        kept = ~self._penalty.at_kink(self._pick(theta))
        matrix = self._with_ridge(0)[np.ix_(kept, kept)]
        factor = factor_gram(matrix, np.zeros(len(matrix)))
        assert factor is not None
        return factor, embed(kept, self.free).astype(bool)

    def _factor(self, damping: float) -> Factor:
        resolution = self._pick(np.append(0, self.objective.coordinates.resolution))
        project = self._project if self.exact and not damping else None
        factor = factor_gram(self._with_ridge(damping), resolution, project)
        assert factor is not None
        return factor

    def _project(self, basis: Array) -> Array:
        ridge = basis.T @ (2 * self._penalty.l2[:, None] * basis)
        return self.objective.hessian(self.point, embed(basis, self.free)) + ridge

    def _in_range(self, point: Point, gradient: Array, factor: Factor) -> bool:
        """False if F has a slope in a direction in which the model has no curvature."""
        if self.objective.family.quadratic or factor.null is None or not factor.null.size:
            return True
        noise = 1e-10 + self.objective.coordinates.resolution.max()
        usual_slope = math.sqrt(min(point.size, self.objective.baseline))
        return bool(np.linalg.norm(gradient @ factor.null) <= noise * usual_slope + 1e-15)

    def _with_ridge(self, damping: float) -> Array:
        return self.hessian + np.diag(2 * self._penalty.l2 + damping)

    def _pick(self, values: Array) -> Array:
        """The free entries of values for each weight, or for each weight of one output."""
        return values.take(self._places, mode="wrap")

    def _spread(self, values: Array) -> Array:
        return embed(values, self.free).reshape(self.objective.shape)
