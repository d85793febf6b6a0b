"""F as a function of a few columns' weights, minimized without going back to the table.

The method is proximal Newton, as in LIBLINEAR: coordinate descent solves each quadratic model, and
the line search needs the scores alone.
"""

import math
from dataclasses import replace

import numpy as np

from steepest.kernels.columns import row_terms
from steepest.passes.columns import Gathered
from steepest.passes.objective import Objective
from steepest.solvers.column_model import ColumnModel, RowTerms
from steepest.solvers.coordinate_descent import CoordinateDescent
from steepest.types import EPSILON, Array

_MOST_STEPS, _MOST_HALVINGS = 100, 60
# Armijo's share: a step must gain at least this much of what the derivative promised.
_ENOUGH = 1e-4
# Damping is the largest derivative times a factor, which starts here and follows the line searches.
_FIRST_DAMPING = 1e-2
# A model is solved until a sweep adds this share to its gain, or less as the gradient shrinks.
_ROUGH = 0.03
# While the set may be wrong, the work ends at a sweep, or a step, that adds this share to the gain.
_ROUGH_SWEEP, _ROUGH_STEP = 1e-3, 0.1
# The rounding in a derivative, in units of a typical row's.
_ROUNDING = 64 * EPSILON


class Restricted:
    """The objective on gathered `columns` of A, from weights that are zero on all others.

    `share` is each row's weight, and adds up to 1. Inside, the intercept is that of the columns as
    they were gathered, which may not be centred.
    """

    def __init__(
        self, objective: Objective, gathered: Gathered, columns: Array, theta: Array, share: Array
    ) -> None:
        self._objective, self._gathered, self._places = objective, gathered, columns
        self._columns, self._means, self._share = gathered[columns], gathered.means[columns], share
        self._penalty = objective.penalty[columns]
        if not objective.intercept:
            bounds = np.outer([-np.inf, np.inf], np.ones(len(columns)))
            bounds = bounds if self._penalty.bounds is None else self._penalty.bounds.copy()
            bounds[:, 0] = 0
            self._penalty = replace(self._penalty, bounds=bounds)
        self._theta = np.ascontiguousarray(theta[:, columns])
        self._theta[:, 0] -= self._theta @ self._means
        self.z = self._columns.times(self._theta)
        """The scores without their offset, outputs × rows."""
        self.rows = self._terms(self.z)

    @property
    def theta(self) -> Array:
        """The weights of all columns of A."""
        return self._widened(self._theta)

    @property
    def value(self) -> float:
        return self.rows.loss + self._penalty.value(self._theta)

    def loss(self, y: Array, share: Array) -> float:
        """The loss of these scores for other targets and weights."""
        z = self.z + self._gathered.offset
        return row_terms(self._objective.family, y, share, z, np.empty(z.shape))

    def minimize(self, negligible: Array, trifle: float, budget: float = math.inf) -> bool:
        """Step until every derivative is `negligible`, and say whether it is.

        Once `budget` values are read, slow progress on a gain above a `trifle` ends it as well.
        """
        quadratic, penalty = self._objective.family.quadratic, self._penalty
        negligible, usual = self._attainable(negligible), self._usual_derivative()
        factor, gained = _FIRST_DAMPING, 0.0
        for _ in range(_MOST_STEPS):
            model = ColumnModel(self._columns, self.rows, self._theta, penalty)
            gradient = model.gradient + penalty.smooth_gradient(self._theta)
            violation = np.abs(penalty.subgradient(self._theta, gradient))
            if (violation <= negligible).all():
                self._settle_intercepts()
                return True
            model.prepare(0.0 if quadratic else factor * violation.max(), negligible)
            descent = CoordinateDescent(model)
            if quadratic:
                descent.run(_ROUGH_SWEEP, trifle, budget)
            else:
                descent.run(min(_ROUGH, violation.max() / usual), trifle)
            length, gain = self._search(*model.step(descent.iterate))
            if gain <= _ROUNDING**2 * self.value:
                break
            factor *= 0.25 if length == 1 else 4 / length
            budget, gained = budget - descent.work, gained + gain
            if budget < 0 and gain > trifle and (quadratic or gain < _ROUGH_STEP * gained):
                break
        return False

    def newton_move(self, damping: float, negligible: Array, trifle: float) -> tuple[Array, float]:
        """Newton's move for all of A's weights, and its square under the loss's Hessian.

        It is exact only if it gains no more than a `trifle`, and so may be the proof.
        """
        model = ColumnModel(self._columns, self.rows, self._theta, self._penalty)
        model.prepare(damping, self._attainable(negligible))
        descent = CoordinateDescent(model)
        for _ in range(_MOST_STEPS):
            if not descent.run(_ROUGH_SWEEP, trifle):
                break
        aim, change = model.step(descent.iterate)
        shares = self.rows.shares
        moved = change if shares is None else change - np.einsum("ki,ki->i", shares, change)
        return self._widened(aim - self._theta), float(np.vdot(self.rows.curvature * change, moved))

    def _terms(self, z: Array) -> RowTerms:
        family, share, curvature = self._objective.family, self._share, np.empty(z.shape)
        derivative = z + self._gathered.offset
        loss = row_terms(family, self._gathered.y, share, derivative, curvature)
        # A row with no weight counts for nothing, even if its terms have overflowed.
        derivative[:, share == 0] = curvature[:, share == 0] = 0
        shares = curvature if family.joint else None
        return RowTerms(loss, derivative * share, curvature * share, shares)

    def _search(self, aim: Array, change: Array) -> tuple[float, float]:
        """Go as far towards `aim` as lowers F. Returns that share of the way, and the gain."""
        theta, penalty, rows = self._theta, self._penalty, self.rows
        derivative = float(np.vdot(rows.derivative, change))
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            moved = aim if length == 1 else theta + length * (aim - theta)
            grown = np.abs(moved) - np.abs(theta)
            added = float(np.vdot(penalty.l1 + penalty.l2 * (np.abs(moved) + np.abs(theta)), grown))
            if not length * derivative + added < 0:
                break
            z = self.z + length * change
            trial = self._terms(z)
            gain = rows.loss - trial.loss - added
            if abs(gain) <= 1000 * EPSILON * rows.loss:  # F has no digits left; derivatives have.
                gain = -length * (derivative + np.vdot(trial.derivative, change)) / 2 - added
            if gain > -_ENOUGH * (length * derivative + added):
                self._theta, self.z, self.rows = moved, z, trial
                return length, gain
        return 0.0, 0.0

    def _settle_intercepts(self) -> None:
        """No penalty absorbs an intercept's derivative, so a proof needs it down to rounding."""
        rows = self.rows
        if self._objective.intercept:
            hessian = np.diag(rows.curvature.sum(axis=1))
            if rows.shares is not None:
                hessian -= rows.curvature @ rows.shares.T
            move = -np.linalg.lstsq(hessian, rows.derivative.sum(axis=1), rcond=1e-10)[0]
            self._theta[:, 0] += move
            self.z += move[:, None]

    def _attainable(self, negligible: Array) -> Array:
        """On these columns. The intercept's derivative spreads to all others when it is settled."""
        own = negligible[self._places]
        own[0] = own[1:].min(initial=self._usual_derivative()) / 10
        return np.maximum(own, _ROUNDING * self._usual_derivative())

    def _usual_derivative(self) -> float:
        return math.sqrt(self._objective.curvature * self._objective.baseline)

    def _widened(self, weights: Array) -> Array:
        theta = np.zeros(self._objective.shape)
        theta[:, self._places] = weights
        theta[:, 0] += weights @ self._means
        return theta
