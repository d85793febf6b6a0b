"""The quadratic model of F around a point, held as a matrix.

Its minimum is Newton's step, and it tells how far the optimum can be: moving each row's slope as
the step says gives a feasible point of the dual problem, and so a bound on F − F*.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steepest.linalg.factor import MATRIX_LIMIT, Factor, embed, factor_gram
from steepest.objective.penalties import Penalty
from steepest.passes.objective import Objective, Point
from steepest.solvers.lasso import MatrixHessian, minimize_with_l1
from steepest.types import Array


class Step(NamedTuple):
    move: Array
    decrease: float
    """What the model expects F to lose."""
    bound: float = math.inf
    """On F − F*, if the objective trusts the move. Infinite if the model has no minimum."""
    proven: bool = True
    """False if `bound` is only a cautious estimate."""
    keeps_signs: bool = False
    """The move ignores the kinks of l1, so weights must stop at zero."""


def step_from(objective: Objective, point: Point, move: Array, pull: Array, curved: float) -> Step:
    """The step p, given pull = −(g + Hp) and curved = pᵀHp for the loss alone."""
    penalty, theta = objective.penalty, point.theta
    change = float(np.vdot(point.gradient + penalty.l2 * move, move)) + curved / 2
    if penalty.has_l1:
        change += float((penalty.l1 * (np.abs(theta + move) - np.abs(theta))).sum())
    slack = (1 if objective.family.likelihood else 0.5) * max(curved, 0)
    return Step(move, -change, penalty.duality_gap(theta, pull, point.loss, slack))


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
    """The Hessian at `point`, or a given stand-in for it, in the weights that are free to move."""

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
        self._penalty = Penalty(self._pick(objective.penalty.l1), self._pick(objective.penalty.l2))

    def step(self, point: Point, allowed: float = 0.0, damping: float = 0.0) -> Step:
        """The step to the model's minimum; with damping, a shorter one that proves nothing."""
        theta, gradient, penalty = (
            self._pick(point.theta),
            self._pick(point.gradient),
            self._penalty,
        )
        if penalty.has_l1:
            hessian = MatrixHessian(self._with_ridge(damping))
            moved, slope = minimize_with_l1(hessian, gradient, theta, penalty.l1)
            move = moved - theta
            curved, pull = float(move @ self.hessian @ move), penalty.smooth_gradient(moved) - slope
            bounded = True
        else:
            factor = self._factor(damping) if damping else self.factor
            whitened = gradient @ factor.root
            move = -factor.root @ whitened
            curved = float(whitened @ whitened - (2 * penalty.l2 + damping) * move @ move)
            pull = penalty.smooth_gradient(theta + move)
            bounded = self._in_range(point, gradient, factor)
        step = step_from(self.objective, point, self._spread(move), self._spread(pull), curved)
        return step if bounded and not damping else step._replace(bound=math.inf)

    def times(self, move: Array) -> Array:
        return self._spread(self.hessian @ self._pick(move))

    def under(self, objective: Objective, point: Point) -> "MatrixModel | None":
        """This Hessian as a stand-in for a like problem's, if the same weights are free there."""
        model = MatrixModel(objective, point, self.hessian)
        return model if np.array_equal(model.free, self.free) else None

    def updated(self, before: Point, after: Point) -> "MatrixModel":
        """A stand-in for the Hessian at `after`, by a BFGS update."""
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

    def support_factor(self, theta: Array) -> tuple[Factor, Array]:
        """The factor for the weights that l1 has not set to zero, and where those are in θ."""
        if not self._penalty.has_l1:
            return self.factor, self.free
        kept = (self._pick(theta) != 0) | (self._penalty.l1 == 0)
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
