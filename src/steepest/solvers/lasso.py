"""Minimizing a quadratic plus an l1 penalty, to rounding.

Coordinate descent finds which weights are zero. It crawls when columns are correlated, so
between its rounds a linear solve on the other weights goes the rest of the way.
"""

import numpy as np

from steepest.kernels.coordinates import descend
from steepest.penalties import Penalty
from steepest.types import EPSILON, Array

_ROUNDS = 200
# Enough ridge, relative to the diagonal, to make a solve on collinear columns possible.
_JITTER = 1e-13


def minimize_with_l1(
    hessian: Array, gradient: Array, start: Array, l1: Array
) -> tuple[Array, Array]:
    """The θ that minimizes gᵀp + pᵀHp/2 + Σ l1·|θ|, with p = θ − start.

    Also returns the quadratic's gradient there. Where that differs from what optimality demands
    by rounding alone, it is set to exactly that.
    """
    penalty = Penalty(np.ascontiguousarray(l1), np.zeros(len(l1)))
    hessian, root = np.ascontiguousarray(hessian), np.sqrt(hessian.diagonal().clip(0))
    theta, slope = start.copy(), gradient.copy()
    for turn in range(_ROUNDS):
        before = theta.copy()
        if turn:
            theta = _solve_on_support(hessian, slope, theta, penalty)
            slope = gradient + hessian @ (theta - start)
        # As many sweeps as cost about one solve.
        descend(hessian, penalty.l1, 20 + np.count_nonzero(theta) // 10, theta, slope)
        slope = gradient + hessian @ (theta - start)
        violation = penalty.steepest(theta, slope)
        sizes = np.abs(gradient) + l1 + root * (root @ (np.abs(theta) + np.abs(start)))
        rounding = np.abs(violation) <= 16 * EPSILON * sizes
        if rounding.all() or np.array_equal(theta, before):
            break
    optimal = np.where(theta == 0, np.clip(slope, -l1, l1), -l1 * np.sign(theta))
    return theta, np.where(rounding, optimal, slope)


def _solve_on_support(hessian: Array, slope: Array, theta: Array, penalty: Penalty) -> Array:
    """The best point towards the minimum for the present signs, keeping each weight's side."""
    support = np.flatnonzero(((theta != 0) | (penalty.l1 == 0)) & (hessian.diagonal() > 0))
    matrix, part, own = hessian[np.ix_(support, support)], theta[support], penalty[support]
    steepest = own.steepest(part, slope[support])
    move = -np.linalg.solve(matrix + _JITTER * np.diag(matrix.diagonal()), steepest)
    crossing = (own.l1 > 0) & (move * part < 0)
    first = (-part[crossing] / move[crossing]).min(initial=1)
    # Stopping at the first zero always helps; going further may drop many weights at once.
    lengths = np.geomspace(first * (1 + 4 * EPSILON), 1, 8) if 0 < first < 1 else [1.0]
    changes = np.array([own.orthant_step(part, steepest, t * move) - part for t in lengths])
    gains = changes @ steepest + np.einsum("ij,ij->i", changes @ matrix, changes) / 2
    moved = theta.copy()
    if gains.min() < 0:
        moved[support] += changes[gains.argmin()]
    return moved
