"""Newton's model of F on gathered columns, and the moves that lower it.

The Hessian is not formed, so a sweep of coordinate descent costs as much as reading the columns.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steepest.kernels.coordinates import Separable, merge_changes, sweep
from steepest.objective.penalties import Penalty
from steepest.passes.columns import ColumnSet
from steepest.rows.threads import ordered_map
from steepest.solvers.lasso import kinks_of
from steepest.types import Array

# Centring a column leaves its curvature to rounding once less than this share of it remains.
_CANCELLED = 1e-10
# Two half sweeps that undo more than this share of each other's gain do better in turn.
_INTERFERENCE = 0.5


class RowTerms(NamedTuple):
    """The loss at some scores. Arrays are outputs × rows, and carry the rows' weights."""

    loss: float
    derivative: Array
    curvature: Array
    shares: Array | None
    """For a joint loss, the c that makes a row's Hessian diag(curvature) − curvature·cᵀ."""


@dataclass
class Iterate:
    """Flattened weights, with what `sweep` keeps current for them."""

    theta: Array
    z: Array
    curvature: Array
    level: Array
    common: Array | None
    twin: "tuple[Iterate, Array] | None" = None
    """For sweeps on two threads: the second one's copy, and z as both found it."""


class ColumnModel:
    """gᵀp + pᵀHp/2 + P(θ + p), for the loss's gradient g and Hessian H at θ.

    Unless the loss is joint, the columns count as centred under the curvatures. That frees them
    from the intercept, which would otherwise tie all sparse columns to each other.
    """

    def __init__(self, columns: ColumnSet, rows: RowTerms, theta: Array, penalty: Penalty) -> None:
        self.columns, self.start, self.penalty, self._rows = columns, theta, penalty, rows
        own = rows.curvature if rows.shares is None else rows.curvature * (1 - rows.shares)
        self.gradient, self._first, self._second = columns.newton_sums(rows.derivative, own)
        self.kinks = kinks_of(penalty, len(theta))
        self._totals, self._side_by_side = self._first[:, 0].copy(), rows.shares is None

    def prepare(self, damping: float, negligible: Array) -> None:
        """Add damping·‖p‖²/2, and say what derivative is as good as none for each column."""
        theta, totals = self.start, self._totals[:, None]
        has_intercept = self.kinks.low[0] < self.kinks.high[0]
        centred = (totals > 0) & (self._rows.shares is None) & has_intercept
        mean = np.where(centred, self._first / totals, 0)
        # Centring leaves nothing of the column of ones, so its curvature counts as damping.
        damped = np.full(theta.shape, damping)
        damped[:, :1] += centred * totals
        linear = self.gradient - damped * theta
        linear[:, 1:] -= mean[:, 1:] * self.gradient[:, :1]
        ridge = 2 * self.penalty.l2 + damped
        diagonal = np.maximum(self._second - mean * self._first, _CANCELLED * self._second) + ridge
        parts = linear, ridge, mean, diagonal, np.tile(negligible, len(theta))
        self.terms = Separable(*(part.ravel() for part in parts))

    def at(self, theta: Array) -> Iterate:
        return replace(self._moved(theta - self.start.ravel()), theta=theta)

    def value(self, iterate: Iterate) -> float:
        terms, start, theta = self.terms, self.start.ravel(), iterate.theta
        value = (theta - start) @ (terms.linear + terms.ridge * (theta + start) / 2)
        value += self.kinks.l1 @ (np.abs(theta) - np.abs(start))
        curved = np.einsum("ki,ki,ki->", iterate.curvature, iterate.z, self._centred(iterate))
        return float(value + curved / 2)

    def step(self, iterate: Iterate) -> tuple[Array, Array]:
        """The weights for columns that are not centred, and the change of their scores."""
        theta = iterate.theta.reshape(self.start.shape).copy()
        own = self.terms.mean.reshape(theta.shape)[:, 0] * (theta - self.start)[:, 0]
        shifts = self._means(iterate.level) - own
        theta[:, 0] -= shifts
        return theta, iterate.z - shifts[:, None]

    def lengths(self, places: Array) -> Array:
        """How many values each of these flattened weights has in its column."""
        return self.columns.lengths.take(places, mode="wrap")

    def sweep(self, iterate: Iterate, order: Array, parts: list[slice]) -> tuple[float, bool]:
        """Minimize in each weight in turn: the gain, and whether none was worth moving.

        Of two `parts`, each is swept without seeing the other, and their changes are added.
        """
        if len(parts) == 1 or not self._side_by_side:
            return self._sweep((iterate, order))
        if iterate.twin is None:
            z, curvature = self.columns.paired(iterate.z, iterate.curvature)
            iterate.twin = replace(iterate, z=z, curvature=curvature), iterate.z.copy()
        (twin, before), level = iterate.twin, iterate.level.copy()
        twin.level = level.copy()
        jobs = (iterate, order[parts[0]]), (twin, order[parts[1]])
        gains, settled = zip(*ordered_map(self._sweep, jobs), strict=True)
        undone = merge_changes(before, iterate.z, twin.z, iterate.curvature)
        undone -= (iterate.level - level) @ self._means(twin.level - level)
        iterate.level += twin.level - level
        self._side_by_side = undone <= _INTERFERENCE * sum(gains)
        return sum(gains), all(settled)

    def gradient_at(self, iterate: Iterate) -> Array:
        """Of the model's smooth part, flattened."""
        return self.terms.linear + self.terms.ridge * iterate.theta + self._pulled(iterate)

    def times(self, move: Array) -> Array:
        """The Hessian times a flattened move."""
        return self.terms.ridge * move + self._pulled(self._moved(move))

    def matrix(self, places: Array) -> Array:
        """The Hessian in some flattened weights."""
        outputs, columns = np.divmod(places, self.start.shape[1])
        rows, terms, chosen = self._rows, self.terms, self.columns[columns]
        weighted, mean = chosen.transposed(rows.curvature, outputs), terms.mean[places]
        hessian = _dense(weighted @ chosen.transposed().T)
        hessian -= np.outer(mean * self._totals[outputs], mean)
        hessian *= outputs[:, None] == outputs
        if rows.shares is not None:
            hessian -= _dense(weighted @ chosen.transposed(rows.shares, outputs).T)
        return hessian + np.diag(terms.ridge[places])

    def _moved(self, move: Array) -> Iterate:
        """The scores of a move, with the move itself for weights."""
        by_output, shares = move.reshape(self.start.shape), self._rows.shares
        z = self.columns.times(by_output)
        level = self._totals * (self.terms.mean.reshape(by_output.shape) * by_output).sum(axis=1)
        common = None if shares is None else np.einsum("ki,ki->i", shares, z)
        return Iterate(move, *self.columns.paired(z, self._rows.curvature), level, common)

    def _pulled(self, iterate: Iterate) -> Array:
        curvature = self._rows.curvature
        return self.columns.newton_sums(curvature * self._centred(iterate), curvature)[0].ravel()

    def _sweep(self, job: tuple[Iterate, Array]) -> tuple[float, bool]:
        (at, order), columns = job, self.columns
        fixed = columns.layout, columns.slots, self.terms, self.kinks, order
        changing = at.theta, at.z, at.curvature, self._totals, at.level
        return sweep(*fixed, *changing, self._rows.shares, at.common)

    def _centred(self, iterate: Iterate) -> Array:
        """The part of z that has curvature."""
        shared = self._means(iterate.level)[:, None] if iterate.common is None else iterate.common
        return iterate.z - shared

    def _means(self, level: Array) -> Array:
        return np.where(self._totals > 0, level / self._totals, 0)


def _dense(matrix: Array) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
