"""The quadratic model of F, with the levels of some categories eliminated from its Hessian.

In the other weights u and the levels' effects a, the Hessian is [[C, Bᵀ], [B, E]]. With Γ = E⁻¹B,
the step in u needs only the Schur complement C − BᵀΓ, which is small, and then a follows. This is
the theorem of Frisch, Waugh and Lovell: A − DΓ is what the levels leave of the other columns.
"""

import math
from functools import cached_property, partial

import numpy as np

from steepest.linalg.factor import INVOLVED, Factor, embed, factor_gram
from steepest.passes.levels import level_hessian
from steepest.passes.objective import Objective, Point
from steepest.solvers.lasso import minimize_with_kinks
from steepest.solvers.level_system import LevelSystem
from steepest.solvers.quadratic import Step, step_from
from steepest.types import Array

# Of a column or of the derivatives, this share may stay in the levels' equations. The certificate
# sets aside ten times as much.
_RESIDUAL = 1e-11
# A column of which the levels leave less than this share counts as constant within them.
_RESOLUTION = 1e-8


class EliminationModel:
    """The Hessian at `point`, for one output. Levels may have a ridge, but no l1 and no bounds."""

    def __init__(self, objective: Objective, point: Point, damping: float = 0.0) -> None:
        assert objective.eliminated is not None
        self.objective, self.point, self._apart = objective, point, objective.eliminated
        apart, frame = self._apart, objective.coordinates.frame
        self._ridge = 2 * objective.penalty.l2 + damping
        self._scale, self._mean = map(apart.for_levels, (frame.x_scale, frame.x_mean))
        self.free = np.append(
            objective.intercept and not self._spans_intercept(), apart.places >= 0
        )
        """Which of the intercept and the other columns are in u."""
        self._places = np.append(0, apart.places + 1)[self.free]

        scoring = point.scoring or objective.evaluate(point.theta).scoring
        assert scoring is not None
        gram, cross, *by_row = objective.total(partial(level_hessian, scoring, apart))
        codes, weights = (np.concatenate(parts or [np.empty(0)]) for parts in by_row)
        for sums in (gram, cross, weights):
            sums /= objective.weight
        self._diagonal = cross[:, 0] + apart.for_levels(self._ridge[1:]) * self._scale**2
        self._diagonal *= self._scale > 0
        self._system = LevelSystem(self._diagonal, apart.starts, codes, weights)
        self._gram = gram[np.ix_(self.free, self.free)] + np.diag(self._ridge[self._places])
        # The gradient comes along, since one more column costs the system next to nothing.
        both = np.column_stack([cross[:, self.free], self._on_levels(point.gradient[0])])
        # The system weighs each level's residual by its curvature, and the certificate does not.
        steepest = np.nanmax(self._diagonal / self._scale**2, initial=gram[0, 0])
        self._tolerance = _RESIDUAL * math.sqrt(gram[0, 0] / steepest) if steepest else _RESIDUAL
        sizes = np.sqrt(np.append(self._gram.diagonal(), objective.denominator(point)))
        solved = self._system.solve(both, self._tolerance * sizes)
        self._cross, self._own_solution = both[:, :-1], solved[:, -1]
        self.explained = solved[:, :-1]
        """Γ: for each level, its part in each column of u."""
        self._schur = self._gram - (both.T @ solved)[:-1, :-1]
        self.hessian = (self._schur + self._schur.T) / 2

    def step(self, point: Point, allowed: float = 0.0, damping: float = 0.0) -> Step:
        """The step to the model's minimum; with damping, a shorter one that proves nothing."""
        if damping:
            damped = EliminationModel(self.objective, self.point, damping)
            return damped.step(point)._replace(forecast=math.inf)
        theta, gradient, penalty = point.theta[0], point.gradient[0], self.objective.penalty
        own, slope = penalty[self._places], np.zeros(len(theta))
        reduced, solution = self.reduced(gradient, point)
        if own.smooth:
            u = -self.factor.solve(reduced)
            u -= self.factor.solve(reduced + self._schur @ u)  # Γ is not quite exact.
            flat = reduced @ self.factor.null
        else:
            start, flat = theta[self._places], reduced[:0]
            u, slope[self._places] = minimize_with_kinks(self.hessian, reduced, start, own)
            u = u - start
        move = self._whole(u, -solution - self.explained @ u)
        curved = float(move @ (slope - gradient) - (self._ridge * move) @ move)
        after = slope - penalty.smooth_gradient(theta + move)
        step = step_from(self.objective, point, move[None], after[None], curved)
        # F may have a slope in directions in which the model has no curvature.
        idle = (self._diagonal == 0) & (self._scale > 0)
        stray = np.linalg.norm(np.append(flat, self._on_levels(gradient)[idle] / self._scale[idle]))
        bounded = self.objective.family.quadratic or stray <= _RESOLUTION * math.sqrt(point.loss)
        return step if bounded else step._replace(forecast=math.inf)

    def reduced(self, gradient: Array, point: Point) -> tuple[Array, Array]:
        """What is left of a gradient for u once the effects have moved, and minus that move."""
        solution = self._own_solution
        if not np.array_equal(gradient, self.point.gradient[0]):
            # What is left after a step is the sum of several columns' residuals.
            tolerance = 5 * self._tolerance * np.sqrt([self.objective.denominator(point)])
            solution = self._system.solve(self._on_levels(gradient)[:, None], tolerance)[:, 0]
        return gradient[self._places] - solution @ self._cross, solution

    def first_correction(self, step: Step) -> list[Array]:
        return []

    def correction(self, theta: Array, residual: Array) -> Array:
        """The further move from θ that removes a residual in F's gradient."""
        reduced, solution = self.reduced(residual[0], self.point)
        u = -self.support_factor(theta).solve(reduced)
        return self._whole(u, -solution - self.explained @ u)[None]

    @cached_property
    def collinear(self) -> Array:
        """Which weights take part in a direction without curvature. Kinks pay for their own."""
        involved = np.zeros(self.objective.shape, bool)
        if self.objective.penalty.smooth and self.factor.null is not None:
            involved[0, self._places] = np.linalg.norm(self.factor.null, axis=1) > INVOLVED
        return involved

    @cached_property
    def factor(self) -> Factor:
        """Of the Schur complement."""
        return self._factor(np.ones(len(self.hessian), bool))

    def support_factor(self, theta: Array) -> Factor:
        """The same, for the weights that do not rest at a kink."""
        resting = self.objective.penalty.at_kink(theta[0])[self._places]
        return self._factor(~resting) if resting.any() else self.factor

    def _factor(self, kept: Array) -> Factor:
        def project(basis: Array) -> Array:
            u = embed(basis, kept)
            whole = np.column_stack([self._whole(each, -self.explained @ each) for each in u.T])
            return self.objective.hessian(self.point, whole) + whole.T * self._ridge @ whole

        resolution = np.append(0, self.objective.coordinates.resolution)[self._places][kept]
        matrix, sizes = self.hessian[np.ix_(kept, kept)], self._gram.diagonal()[kept]
        factor = factor_gram(matrix, resolution + _RESOLUTION, project, diagonal=sizes)
        assert factor is not None
        assert factor.null is not None
        return Factor(embed(factor.root, kept), embed(factor.null, kept))

    def _spans_intercept(self) -> bool:
        """Whether every row has a level of some category that has no ridge."""
        starts = self._apart.starts[:-1].astype(np.intp)
        shares = np.add.reduceat(self._mean, starts)
        ridges = np.add.reduceat(self._apart.for_levels(self.objective.penalty.l2[1:]), starts)
        return bool(np.any((np.abs(shares - 1) < _RESOLUTION**1.5) & (ridges == 0)))

    def _on_levels(self, gradient: Array) -> Array:
        """A gradient in θ, as that in the effects: of indicators neither centred nor scaled."""
        return self._apart.for_levels(gradient[1:]) * self._scale + self._mean * gradient[0]

    def _whole(self, u: Array, effects: Array) -> Array:
        """A move of u and of the effects, as one of θ."""
        move = np.zeros(self.objective.shape[1])
        move[self._places] = u
        move[self._apart.indicators + 1] = (effects * self._scale)[self._apart.levels]
        move[0] += effects @ self._mean
        return move
