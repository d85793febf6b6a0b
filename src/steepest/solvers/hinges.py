"""F for one output of a kinked loss, as the sum of hinges that the interior point method takes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from steepest.linalg.factor import factor_gram
from steepest.objective import GAP_FLOOR
from steepest.objective.families import Family
from steepest.objective.standardizer import Standardizer
from steepest.passes.objective import Objective
from steepest.rows.base import MemoryRows
from steepest.rows.block import Block
from steepest.rows.standardized import Folding, standardized_gram
from steepest.solvers.certificate import usual_cells
from steepest.solvers.interior_point import Iterate, minimize_hinges
from steepest.solvers.lasso import kinks_of
from steepest.types import Array

# The last steps gain digits so quickly that the gap may as well end at this share of tol.
_BEYOND = 1e-2
# The dual residual at which to stop, in typical α times typical cells: less than a proof ignores.
_FEASIBLE = 2e-14
# No column's derivative is as large as this, so a hinge that steep acts as a bound.
_STEEP = 4.0
# If the start fits exactly, μ begins as if the residuals were this large.
_LEAST_RESIDUAL = 1e-6


class Solution(NamedTuple):
    theta: Array
    alpha: Array
    """For each of the block's rows."""


def kinked_rows(family: Family, frame: Standardizer, label: int, block: Block) -> Array:
    """3 × rows: the score at each row's kink, and the least and the greatest α."""
    y, rows = family.response(frame.target(block.y), label), np.empty((3, len(block)))
    rows[0] = y if block.offset is None else y - block.offset / frame.y_scale
    rows[1], rows[2] = family.conjugate_domain(y)
    return rows


class TableHinges:
    """A hinge for each row of a block, one for the `merged` rows, and one for each kink of the
    penalty. Every row must have weight.

    The merged rows' loss is merged·[θ, 1], or 0 if that is more.
    """

    def __init__(
        self, objective: Objective, label: int, block: Block, weight: float, merged: Array
    ) -> None:
        """`weight` is that of all rows, merged ones included."""
        coordinates, penalty = objective.coordinates, objective.penalty
        self._objective, self._n, self._merged = objective, len(block), merged[:-1]
        frame = coordinates.frame
        self._folding = Folding(frame, block.X.sparse)
        shift = self._folding.shift
        self._frame = Standardizer(frame.x_mean - shift, frame.x_scale)
        self._block = Block(block.X.shifted(shift), block.y)
        self._rows = MemoryRows([self._block])
        self._free = np.append(objective.intercept, coordinates.spread > 0)
        self._typical = np.where(self._free, usual_cells(coordinates), 1)
        self._share = (np.ones(len(block)) if block.weight is None else block.weight) / weight
        kinked = kinked_rows(objective.family, frame, label, block)

        l1, low, high = kinks_of(penalty)
        zero, far = np.zeros(len(l1)), np.abs(np.nan_to_num([low, high], posinf=0, neginf=0))
        steep = _STEEP + l1 + 2 * penalty.l2 * far.max(axis=0)
        kinks = np.hstack([[zero, -l1, l1], [low, -steep, zero], [high, zero, steep]])
        real = np.isfinite(kinks[0]) & (kinks[1] < kinks[2]) & np.tile(self._free, 3)
        self._places = np.flatnonzero(real) % len(l1)
        own = kinked[0], *kinked[1:] * self._share
        self.target, self.low, self.high = np.hstack(
            [own, [[-merged[-1]], [0], [1]], kinks[:, real]]
        )
        self.l2 = penalty.l2 * self._free

    def solve(self, theta: Array, tol: float, rough: bool = False) -> Solution:
        """From θ to well within the relative gap `tol`; if `rough`, with no care for a proof."""
        n, width = self._n, self.high - self.low
        sizes = np.abs(self.times(theta) - self.target)[:n]
        typical = max(np.minimum(sizes, 10 * np.quantile(sizes, 0.9)).mean(), _LEAST_RESIDUAL)
        mu = typical * width[:n].mean()
        found = minimize_hinges(self, theta, mu, partial(self._goal, tol, rough))
        theta, resting = found.theta.copy(), self._resting(found)
        if self._distances(found)[resting].sum() <= self._allowed(found, tol):
            theta[self._places[resting]] = self.target[n + 1 :][resting]
        if not (rough or self._objective.penalty):
            null = self._null_space()
            theta -= null @ (theta @ null)
        # Rows at their kinks can hold a weight at zero too, which the method only comes near.
        theta[np.abs(theta) < self._allowed(found, tol) / (4 * len(theta))] = 0
        return Solution(self._objective.penalty.project(theta), found.beta[:n] / self._share)

    def times(self, theta: Array) -> Array:
        theta = theta * self._free
        folded = self._folding.fold(theta[None])[0]
        z = self._block.X.times(folded[1:, None])[:, 0] + folded[0]
        return np.concatenate([z, [self._merged @ theta], theta[self._places]])

    def transposed_times(self, values: Array) -> Array:
        own, merged, kinks = values[: self._n], values[self._n], values[self._n + 1 :]
        total = np.append(own.sum(), self._block.X.transposed_times(own[:, None]))
        total = self._folding.unfold(total[None])[0] + merged * self._merged
        return (total + np.bincount(self._places, kinks, len(total))) * self._free

    def gram(self, weights: Array) -> Array:
        merged, kinks = weights[self._n], weights[self._n + 1 :]
        gram = self._rows.total(partial(_gram, self._frame, weights))
        if self._merged.any():
            gram += np.outer(merged * self._merged, self._merged)
        gram[np.diag_indices(len(gram))] += np.bincount(self._places, kinks, len(gram))
        gram[~self._free] = gram[:, ~self._free] = 0
        return gram

    def _null_space(self) -> Array:
        """The directions in which collinear columns leave θ free. It is to have none of them."""
        weights, resolution = np.append(self._share, 1), self._objective.coordinates.resolution

        def projected(basis: Array) -> Array:
            images = np.array([self.times(direction) for direction in basis.T])
            return images * weights @ images.T

        factor = factor_gram(self.gram(weights), np.append(0, resolution), projected)
        assert factor is not None
        assert factor.null is not None
        return factor.null

    def _goal(self, tol: float, rough: bool, point: Iterate) -> tuple[float, Array]:
        allowed, typical = self._allowed(point, tol), self._typical
        if rough:
            return point.gap / allowed, tol * typical
        beta, moved = point.beta[: self._n], self._distances(point)[self._resting(point)].sum()
        size = np.sqrt(beta @ (beta / self._share) / self._share.sum())
        negligible = _FEASIBLE * max(size, _LEAST_RESIDUAL) * typical
        return max(point.gap / allowed / _BEYOND, 2 * moved / allowed), negligible

    def _allowed(self, point: Iterate, tol: float) -> float:
        """Wild targets make F large, but the weights should be as good as without them."""
        value = self.high @ point.plus - self.low @ point.minus + self.l2 @ point.theta**2
        baseline = self._objective.baseline / self._objective.shape[0]
        return tol / 2 * min(max(value, GAP_FLOOR * baseline), baseline)

    def _resting(self, point: Iterate) -> Array:
        """Which of the penalty's kinks hold their weight. Interior points only come near them."""
        kinks = np.s_[self._n + 1 :]
        inside = np.minimum(point.above[kinks], point.below[kinks]) / (self.high - self.low)[kinks]
        return inside > (point.plus + point.minus)[kinks]

    def _distances(self, point: Iterate) -> Array:
        return np.abs(point.theta[self._places] - self.target[self._n + 1 :])


def _gram(frame: Standardizer, weights: Array, part: Block) -> Array:
    return standardized_gram(frame, part.reweighted(weights[part.start :][: len(part)]))
