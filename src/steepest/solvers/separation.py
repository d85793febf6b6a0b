"""Finding that F has no minimum, and a direction in which it falls for ever.

The evidence is a dual point in which some rows have α = 0, as if their scores were infinite, while
the others are at their own optimum. A row with a wild cell also goes far out, but without it the
others still pull on that column, and the dual point is not feasible.
"""

import numpy as np

from steepest.linalg.factor import embed
from steepest.passes.objective import Objective, Point
from steepest.solvers.certificate import Certificate
from steepest.solvers.models import QuadraticModels
from steepest.solvers.newton import Newton
from steepest.solvers.newton_dual import newton_certificate
from steepest.solvers.quadratic import MatrixModel
from steepest.types import Array

# Newton's method divides the loss of separated rows by e at each step. Once a step gains less than
# this share of F, all other rows have long arrived.
_VANISHED = 1e-13
# Eliminated levels are solved for by iteration, which does not see so small a pull.
_VANISHED_AMONG_LEVELS = 1e-9
_MOST_STEPS, _SEARCH_TOL = 100, 1e-6
# Then their part of a step is far below this share of its largest entry, while that of a level with
# one row in a million is above it.
_INVOLVED = 1e-4
# Where the weights themselves separate every row, all play some part. These are the leading ones.
_LEADING = 0.2
# Standardized columns that count as collinear leave a far smaller mean square than this.
_CANCELLING = 1e-6


def separating_direction(
    models: QuadraticModels, point: Point, certificate: Certificate
) -> Array | None:
    """The direction, if the certificate of Newton's step shows one. Minor slopes are zeroed."""
    objective, step = models.objective, models.step(point)
    if not certificate.released:
        return None
    typical = objective.coordinates.typical_row  # A wild column is scaled by its wildest cell.
    no_loss = point.loss < _VANISHED**0.5 * objective.baseline / objective.rows.n_rows
    if no_loss and objective.family.classifies:
        return _above(_LEADING, point.theta * typical)
    share = _VANISHED_AMONG_LEVELS if objective.eliminated else _VANISHED
    vanished = step.decrease < share * min(objective.denominator(point), objective.baseline)
    # What is left to gain must come from the released rows, or they are merely far out.
    if vanished and certificate.released > step.decrease / 10:
        feasible = certificate.bound if step.proves else step.estimate(certificate)
        if feasible <= _SEARCH_TOL * objective.denominator(point):
            return _above(_INVOLVED, step.move * typical)
    return None


def spent_separation(models: QuadraticModels, point: Point) -> Array | None:
    """The size of a direction along which a long step has already left its rows no curvature.

    To the Hessian that looks like collinear columns, but the columns themselves do not cancel.
    """
    objective, model = models.objective, models.latest
    if not isinstance(model, MatrixModel) or len(objective.coordinates.wild):
        return None
    factor, where = model.support_factor(point.theta)
    if factor.null is None or not factor.null.size:
        return None
    null = embed(factor.null, where).reshape(*objective.shape, -1)
    null = np.hstack(list(null - null.mean(axis=0) * objective.family.joint))
    values, vectors = np.linalg.eigh(objective.least_squares().hessian(None, null))
    moving = np.linalg.norm(null @ vectors[:, values > _CANCELLING], axis=1)
    return _above(_INVOLVED, moving[None]) if moving[1:].any() else None


def search_for_separation(objective: Objective, point: Point) -> Array | None:
    """Follow Newton's method from the point until it shows a minimum or a direction."""
    method = Newton(QuadraticModels(objective, _SEARCH_TOL), point)
    for epoch in range(_MOST_STEPS):
        ended, point = method.advance(epoch), method.point
        if method.models.settled(point, method.expected or 0):
            certificate = newton_certificate(method.models, point)
            direction = separating_direction(method.models, point, certificate)
            attained = not certificate.released and certificate.bound < point.value
            if direction is not None or attained:
                return direction
        if ended:
            break
    return None


def _above(share: float, direction: Array) -> Array:
    return np.where(abs(direction) >= share * abs(direction[:, 1:]).max(), direction, 0)
