"""Minimizing a quadratic, given as a matrix, under an l1 penalty and bounds.

Coordinate descent finds which weights rest at a kink. It crawls when columns are correlated, so
between its rounds a linear solve on the other weights goes the rest of the way.
"""

import numpy as np

from steepest.kernels.coordinates import Kinks, descend
from steepest.objective.penalties import Penalty
from steepest.types import EPSILON, Array

# After the hasty rounds, a sweep waits until the solves have stopped dropping weights.
_ROUNDS, _HASTY_ROUNDS = 1000, 10
# Enough ridge, relative to the diagonal, to make a solve on collinear columns possible.
_JITTER = 1e-13


def kinks_of(penalty: Penalty, outputs: int = 1) -> Kinks:
    """The penalty's l1 strengths and bounds for flattened weights."""
    values = np.empty((3, outputs, len(penalty.l1)))
    values[0] = penalty.l1
    values[1], values[2] = (-np.inf, np.inf) if penalty.bounds is None else penalty.bounds
    return Kinks(*values.reshape(3, -1))


def minimize_with_kinks(
    hessian: Array, gradient: Array, start: Array, penalty: Penalty
) -> tuple[Array, Array]:
    """The θ within the bounds that minimizes gᵀp + pᵀHp/2 + Σ l1·|θ|, with p = θ − start.

    Any ridge is taken to be in g and H. Also returns the quadratic's gradient there. Where that
    differs from what optimality demands by rounding alone, it is set to exactly that.
    """
    hessian, kinks, l1 = np.ascontiguousarray(hessian), kinks_of(penalty), penalty.l1
    root = np.sqrt(hessian.diagonal().clip(0))
    theta, current = start.copy(), gradient.copy()
    for turn in range(_ROUNDS):
        before = theta.copy()
        if turn:
            theta = _solve_on_support(hessian, current, theta, penalty)
            current = gradient + hessian @ (theta - start)
        # Among nearly collinear columns, a sweep brings back a weight that has just been dropped
        # unless the others are solved for first.
        if turn < _HASTY_ROUNDS or penalty.at_kink(theta).sum() == penalty.at_kink(before).sum():
            # About as long as a solve takes; on a small matrix, that is Python's time.
            sweeps = 20 + np.count_nonzero(theta) // 10 + 50_000 // hessian.size
            descend(hessian, kinks, sweeps, theta, current)
        current = gradient + hessian @ (theta - start)
        violation = penalty.subgradient(theta, current)
        sizes = np.abs(gradient) + l1 + root * (root @ (np.abs(theta) + np.abs(start)))
        rounding = np.abs(violation) <= 16 * EPSILON * sizes
        if rounding.all() or np.array_equal(theta, before):
            break
    least = np.where(theta >= kinks.high, -np.inf, np.where(theta < 0, l1, -l1))
    most = np.where(theta <= kinks.low, np.inf, np.where(theta > 0, -l1, l1))
    return theta, np.where(rounding, current.clip(least, most), current)


def points_along(penalty: Penalty, theta: Array, move: Array) -> Array:
    """Points to try on the way of a move from weights that are not at a kink, and pass none.

    Stopping at the first kink always helps; going further may drop many weights at once.
    """
    reached = penalty.orthant_step(theta, -move, move)
    stopped = reached != theta + move
    first = ((reached - theta)[stopped] / move[stopped]).min(initial=1)
    lengths = np.geomspace(first * (1 + 4 * EPSILON), 1, 8) if 0 < first < 1 else [1.0]
    return np.array([penalty.orthant_step(theta, -move, t * move) for t in lengths])


def _solve_on_support(hessian: Array, gradient: Array, theta: Array, penalty: Penalty) -> Array:
    """The best point towards the minimum for the present signs, passing no kink."""
    support = np.flatnonzero(~penalty.at_kink(theta) & (hessian.diagonal() > 0))
    matrix, free, penalty = hessian[np.ix_(support, support)], theta[support], penalty[support]
    steepest = penalty.subgradient(free, gradient[support])
    move = -np.linalg.solve(matrix + np.diag(_JITTER * matrix.diagonal()), steepest)
    points = points_along(penalty, free, move)
    changes = np.einsum("ij,ij->i", points - free, steepest + (points - free) @ matrix / 2)
    moved = theta.copy()
    if changes.min() < 0:
        moved[support] = points[changes.argmin()]
    return moved
