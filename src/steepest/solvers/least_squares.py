"""Least squares with any penalty, solved from the second moments of [X y].

With G, c and 1 the blocks of the standardized Gram matrix, F = 1 − 2cᵀw + wᵀGw + penalty(w).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from steepest.linalg.factor import INVOLVED, Factor, embed, factor_gram, factor_root, null_floor
from steepest.objective.coordinates import Coordinates
from steepest.objective.penalties import Penalty
from steepest.rows.base import Rows
from steepest.rows.moments import Moments, Triangle
from steepest.rows.standardized import projected_gram
from steepest.types import EPSILON, Array

# A generous bound on the error of an entry of G, which is summed in short runs and then merged.
_GRAM_ERROR = 1000 * EPSILON


@dataclass(frozen=True)
class Solution:
    coef: Array
    intercept: float
    loss: float
    """The mean squared residual, in the frame."""
    value: float
    """F, in the frame."""
    excess: float
    """A bound on F − F*."""
    factor: Factor
    """Of G + diag(l2), on the columns whose weights do not rest at a kink."""
    refinements: int = 0


class NormalEquations:
    """The problem as far as the moments tell it. Without an intercept, give them about zero."""

    def __init__(self, moments: Moments, coordinates: Coordinates) -> None:
        self.moments, self.coordinates = moments, coordinates
        frame = coordinates.frame
        self._second = moments.standardized(np.concatenate([frame.x_scale, [frame.y_scale]]))
        self._rooted = isinstance(moments, Triangle)

    @cached_property
    def gram(self) -> Array:
        """Of [X y]."""
        return self._second.T @ self._second if self._rooted else self._second

    def at(self, weights: Array) -> tuple[float, Array]:
        """The mean squared residual, and half its gradient."""
        both = np.concatenate([weights, [-1]])
        image = self._second @ both
        if self._rooted:
            return float(image @ image), image @ self._second[:, :-1]
        return max(float(both @ image), 0), image[:-1]

    def factor(self, ridge: Array | None = None, rows: Rows | None = None) -> Factor | None:
        """Of G + diag(ridge). Given the rows, None if they show that a Gram matrix will not do."""
        resolution = self.coordinates.resolution
        if self._rooted:
            return factor_root(self._second[:, :-1], resolution, ridge)
        matrix = self.gram[:-1, :-1] if ridge is None else self.gram[:-1, :-1] + np.diag(ridge)
        project = None if rows is None else partial(self._project, rows, ridge)
        return factor_gram(matrix, resolution, project, resolve=False)

    def root(self, factor: Factor) -> Array:
        """A matrix R with RᵀR the Gram matrix of [X y], given `self.factor()`."""
        if self._rooted:
            return self._second
        top = factor.root.T @ self.gram[:-1]
        rest = np.zeros(len(self.gram))
        rest[-1] = math.sqrt(max(self.gram[-1, -1] - top[:, -1] @ top[:, -1], 0))
        return np.vstack([top, rest])

    def solve(
        self, penalty: Penalty, rows: Rows | None = None, factor: Factor | None = None
    ) -> Solution | None:
        """The optimum; None if the rows show that it takes a `Triangle`.

        `factor` is that of a solution for another target, under the same ridge.
        """
        slopes = penalty[np.s_[1:]]
        if not penalty.smooth:
            return self._solve_with_kinks(slopes, rows)
        factor = factor or self.factor(slopes.l2 if penalty.has_l2 else None, rows)
        if factor is None:
            return None
        if self._rooted:
            weights = np.zeros(len(slopes.l2))
            for _ in range(3):  # Correcting from R's own residual regains what RᵀR would lose.
                weights -= factor.solve(self.at(weights)[1] + slopes.l2 * weights)
        else:
            weights = factor.solve(self.gram[-1, :-1])
        return self._solution(weights, slopes, factor, 0.0)

    def lasso(self, slopes: Penalty, start: Array) -> tuple[Array, Array]:
        """The optimal weights under l1 or bounds, and the gradient of F's smooth part there."""
        from steepest.solvers.lasso import minimize_with_kinks  # It loads Numba.

        hessian = 2 * (self.gram[:-1, :-1] + np.diag(slopes.l2))
        gradient = hessian @ start - 2 * self.gram[-1, :-1]
        return minimize_with_kinks(hessian, gradient, start, slopes)

    def _solve_with_kinks(self, slopes: Penalty, rows: Rows | None) -> Solution:
        # Coming down from a penalty that zeroes everything keeps the support small on the way.
        weights = slopes.project(np.zeros(len(slopes.l1)))
        # Below the gradient's rounding a penalty zeroes nothing, and the ratio could overflow.
        reach = 2 * np.abs(self.gram[-1, :-1])
        ratios = reach / np.maximum(slopes.l1, EPSILON * reach)
        top = float(ratios.max(initial=1, where=slopes.l1 > 0))
        stages = min(int(math.log(top)), len(weights) // 20, 10)
        for multiple in top ** (np.arange(stages, -1, -1) / (stages + 1)):
            weights, gradient = self.lasso(replace(slopes, l1=multiple * slopes.l1), weights)
        loss, support = self.at(weights)[0], ~slopes.at_kink(weights)
        excess = slopes.duality_gap(weights, slopes.smooth_gradient(weights) - gradient, loss, 0)
        matrix = self.gram[:-1, :-1][np.ix_(support, support)] + np.diag(slopes.l2[support])
        inner = factor_gram(matrix, np.zeros(len(matrix)))
        assert inner is not None
        assert inner.null is not None
        factor = Factor(embed(inner.root, support), null := embed(inner.null, support))
        # Where G is too coarse to see any curvature, l1 alone holds the weights in place. Without
        # l1, the columns must be truly collinear.
        loose = slopes.l1[np.linalg.norm(null, axis=1) > INVOLVED].min(initial=math.inf)
        if loose:
            excess += loss * 16 * EPSILON * (1 + np.abs(weights).sum()) / loose
        elif not self._are_null(null, rows):
            excess = loss + slopes.value(weights)
        return self._solution(weights, slopes, factor, excess)

    def _are_null(self, directions: Array, rows: Rows | None) -> bool:
        """Whether the columns cancel along each direction, as far as float64 can tell."""
        if self._rooted:
            squares = np.square(self._second[:, :-1] @ directions).sum(axis=0)
        elif rows is not None:
            squares = self._project(rows, None, directions).diagonal()
        else:
            return False
        return bool((squares <= null_floor(directions, 1, 1, self.coordinates.resolution)).all())

    def _solution(self, weights: Array, slopes: Penalty, factor: Factor, excess: float) -> Solution:
        frame, loss = self.coordinates.frame, self.at(weights)[0]
        coef = weights * frame.y_scale / frame.x_scale
        # An error e in the gradient leaves F at most ‖e‖²·‖G⁺‖ above its minimum.
        size = 1 + float(np.abs(weights).sum())
        error = (_GRAM_ERROR * size) ** 2 * len(weights)
        reach = float(np.vdot(factor.root, factor.root))
        excess += error * (1 + reach * loss / size**2) if self._rooted else error * reach
        value = loss + slopes.value(weights) if slopes else loss
        return Solution(
            coef, frame.y_mean - float(coef @ frame.x_mean), loss, value, excess, factor
        )

    def _project(self, rows: Rows, ridge: Array | None, basis: Array) -> Array:
        # The mean's own rounding would pass for a weak direction, so it is taken out as well.
        frame = self.coordinates.frame
        padded = np.vstack([-(self.moments.mean_rest[:-1] / frame.x_scale) @ basis, basis])
        projected = rows.total(partial(projected_gram, frame, padded)) / self.moments.weight
        return projected if ridge is None else projected + basis.T @ (ridge[:, None] * basis)


def with_least_raw_norm(solution: Solution, coordinates: Coordinates) -> Solution:
    """Of all the optima, the one whose raw coefficients are shortest."""
    frame, factor = coordinates.frame, solution.factor
    scale = frame.x_scale[:, None]
    if factor.null is None:
        order = np.argsort(-frame.x_scale)  # Householder QR is accurate on sorted rows.
        span = np.linalg.qr((np.linalg.qr(factor.root)[0] * scale)[order])[0][np.argsort(order)]
        change = span @ (solution.coef @ span) - solution.coef
    else:
        # Rounding in a null vector would be magnified by a column of tiny scale.
        null = np.where(np.abs(factor.null) > 1e-12, factor.null, 0) / scale
        null /= np.abs(null).max(axis=0, initial=0)
        change = -null @ np.linalg.lstsq(null, solution.coef)[0]
    change *= coordinates.spread > 0
    intercept = solution.intercept - float(change @ frame.x_mean)
    return replace(solution, coef=solution.coef + change, intercept=intercept)
