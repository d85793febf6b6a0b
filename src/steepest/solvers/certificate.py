"""A proven bound on F − F*, from a point and a dual point that any method may supply.

For any α in the domain of the loss's conjugate, and u = −Aᵀα, weak duality gives

    F(θ) − F* ≤ mean of (ℓ(z) + ℓ*(α) − αz)  +  P(θ) + P*(u) − u·θ.

Nothing is inferred from a Hessian: α is put in the domain and u is summed on the rows. Where a
weight has no penalty, P*(u) is finite only at u = 0, which no sum of floats hits. So a residual
that is negligible beside the column's *typical* cells is set aside, and any other is paid for.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from steepest.objective.coordinates import Coordinates
from steepest.passes.duals import Dual, DualSums, dual_sums
from steepest.passes.objective import Objective, Point
from steepest.types import EPSILON, Array

# The residual that is set aside, as a share of a typical α times a typical cell: the rounding of a
# long sum. Any more might be the slope along two nearly equal columns, where the optimum is far.
_ROUNDING = 1e-13
# It may be this large for columns that count as collinear, and for the intercept, which is never
# nearly equal to a centred column.
_COLLINEAR = 1e-10
# Sums are rounded in proportion to the large cells, so unless those are wild, a typical cell counts
# as at least this share of its column's spread.
_LEAST_CELL = 0.05
# Wild cells whose terms cancel leave rounding in proportion to themselves. If they share their rows
# that could hide a real slope in the ordinary cells, and no more than this is set aside.
_SHARED_RESIDUAL = 1e-7
_SHARED_ROWS = 1e-8
"""The least eigenvalue of their correlations, below which wild columns share their rows."""


@dataclass(frozen=True)
class Certificate:
    bound: float
    """On F − inf F. It is F itself, at most, if the dual point is of no use."""
    loss_gap: float
    """The part of that which belongs to the rows. The rest pays for u."""
    gradient: Array
    """Aᵀα, shaped like θ."""
    negligible: Array
    """For each weight, the residual in that which was set aside."""
    released: float = 0.0
    """Above 0 if some α are at an end of their domain that no finite score attains: the mean
    |derivative| that they gave up. The bound then does not show that F has a minimum."""


def certify(
    objective: Objective, point: Point, dual: Dual | None = None, collinear: Array | bool = False
) -> Certificate:
    """Check a dual point, in one pass. None stands for the derivatives at the point, whose sums
    its gradient already holds. `collinear` marks weights whose columns count as collinear."""
    assert point.scoring is not None, "The point must have been evaluated on the rows."
    penalty, theta, wild = objective.penalty, point.theta, objective.coordinates.wild
    if dual is None:
        gradient = point.gradient - penalty.smooth_gradient(theta)
        # The derivatives' size is known for least squares. Otherwise it is at least their product
        # with any column, since those have a mean square of at most 1 unless a cell is wild.
        least = 0.0 if len(wild) else float(np.square(gradient).max())
        square = 4 * point.loss if objective.family.quadratic else least
        sums = DualSums(0.0, gradient, square, np.zeros((len(wild),) * 2), 0.0)
    else:
        totals = DualSums(*objective.total(partial(dual_sums, point.scoring, dual, wild)))
        sums = DualSums._make(total / objective.weight for total in totals)
        gradient = objective.mean_gradient(totals.transposed)

    # u moves towards the subdifferential of P, by no more than is negligible.
    residual = penalty.subgradient(theta, gradient + penalty.smooth_gradient(theta))
    negligible = _negligible(objective, sums, collinear)
    forgiven = np.abs(residual) <= negligible
    u = np.where(forgiven, residual, negligible * np.sign(residual)) - gradient
    u = np.where(forgiven, np.clip(u, *penalty.conjugate_domain), u)
    loss_gap = sums.fenchel_young if sums.fenchel_young >= 0 else math.inf
    bound = penalty.duality_gap(theta, u, point.loss, loss_gap)
    # A score is a sum of terms as large as the weights, and F is known no better than the scores.
    largest = float(np.linalg.norm(theta * objective.coordinates.typical_row))
    noise = EPSILON * largest * math.sqrt(objective.curvature / 2)
    bound = (math.sqrt(bound) + noise) ** 2 if bound < point.value else point.value
    return Certificate(min(bound, point.value), loss_gap, gradient, negligible, sums.released)


def usual_cells(coordinates: Coordinates) -> Array:
    """For each column of A, the size of cell beside which a residual is judged."""
    least = _LEAST_CELL * np.append(1, coordinates.spread)
    least[coordinates.wild + 1] = 0
    return np.maximum(coordinates.typical_row, least)


def _negligible(objective: Objective, sums: DualSums, collinear: Array | bool) -> Array:
    """For each weight, the residual in Aᵀα that is set aside."""
    coordinates, size = objective.coordinates, math.sqrt(sums.square)
    typical = size * usual_cells(coordinates)
    # Released rows leave behind the little that they pulled, and then no minimum is claimed.
    loose = np.broadcast_to(collinear | (sums.released > 0), objective.shape).copy()
    loose[:, 0] = True
    if objective.eliminated:  # Sums of indicators are equal, or else differ by a whole row.
        loose[:, objective.eliminated.indicators + 1] = True
    own_rounding = size * np.append(0, coordinates.resolution)
    negligible = np.where(loose, _COLLINEAR * typical + own_rounding, _ROUNDING * typical)
    terms = np.sqrt(sums.wild_gram.diagonal())
    if terms.any():
        places, rounding = coordinates.wild[terms > 0] + 1, _ROUNDING * terms[terms > 0]
        correlations = (sums.wild_gram / terms / terms[:, None])[np.ix_(terms > 0, terms > 0)]
        if not np.linalg.eigvalsh(correlations)[0] > _SHARED_ROWS:
            rounding = np.minimum(rounding, _SHARED_RESIDUAL * typical[places])
        negligible[:, places] += rounding
    return negligible
