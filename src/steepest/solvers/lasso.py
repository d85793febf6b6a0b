"""Minimizing a quadratic plus an l1 penalty.

Coordinate descent finds which weights are zero. It crawls when columns are correlated, so
between its rounds a linear solve on the other weights goes the rest of the way.
"""

from typing import Protocol

import numpy as np

from steepest.kernels.coordinates import descend
from steepest.objective.penalties import Penalty
from steepest.types import EPSILON, Array

_ROUNDS, _HASTY_ROUNDS = 1000, 10
# Enough ridge, relative to the diagonal, to make a solve on collinear columns possible.
_JITTER = 1e-13


class Hessian(Protocol):
    diagonal: Array

    def times(self, vector: Array) -> Array: ...

    def descend(self, l1: Array, moving: Array, theta: Array, gradient: Array) -> None:
        """Sweep over at least the `moving` weights for about as long as a solve takes."""

    def solve(self, support: Array, vector: Array) -> Array:
        """The p that is zero off the support, and on it has Hp = vector, or comes nearer to it."""


class MatrixHessian:
    def __init__(self, matrix: Array) -> None:
        self._matrix, self.diagonal = np.ascontiguousarray(matrix), matrix.diagonal()

    def times(self, vector: Array) -> Array:
        return self._matrix @ vector

    def descend(self, l1: Array, moving: Array, theta: Array, gradient: Array) -> None:
        # On a small matrix, a solve's time goes on Python.
        sweeps = 20 + np.count_nonzero(theta) // 10 + 50_000 // self._matrix.size
        descend(self._matrix, l1, sweeps, theta, gradient)

    def solve(self, support: Array, vector: Array) -> Array:
        matrix = self._matrix[np.ix_(support, support)] + np.diag(_JITTER * self.diagonal[support])
        found = np.zeros(len(vector))
        found[support] = np.linalg.solve(matrix, vector[support])
        return found


def minimize_with_l1(
    hessian: Hessian, gradient: Array, start: Array, l1: Array, leave: float = 0.0
) -> tuple[Array, Array]:
    """The θ that minimizes gᵀp + pᵀHp/2 + Σ l1·|θ|, with p = θ − start.

    It is found to rounding, or until the steepest slope is the share `leave` of what it was. Also
    returns the quadratic's gradient there. Where that differs from what optimality demands by
    rounding alone, it is set to exactly that.
    """
    penalty = Penalty(np.ascontiguousarray(l1), np.zeros(len(l1)))
    root = np.sqrt(hessian.diagonal.clip(0))
    theta, slope = start.copy(), gradient.copy()
    violation = penalty.subgradient(theta, slope)
    enough = leave * np.linalg.norm(violation)
    for turn in range(_ROUNDS):
        before = theta.copy()
        if turn:
            theta = _solve_on_support(hessian, violation, theta, penalty)
            slope = gradient + hessian.times(theta - start)
        # Among nearly collinear columns, a sweep brings back a weight that has just been dropped
        # unless the others are solved for first.
        if turn < _HASTY_ROUNDS or np.count_nonzero(theta) == np.count_nonzero(before):
            hessian.descend(penalty.l1, (theta != 0) | (np.abs(slope) >= 0.9 * l1), theta, slope)
        slope = gradient + hessian.times(theta - start)
        violation = penalty.subgradient(theta, slope)
        sizes = np.abs(gradient) + l1 + root * (root @ (np.abs(theta) + np.abs(start)))
        rounding = np.abs(violation) <= 16 * EPSILON * sizes
        if rounding.all() or np.linalg.norm(violation) <= enough or np.array_equal(theta, before):
            break
    optimal = np.where(theta == 0, np.clip(slope, -l1, l1), -l1 * np.sign(theta))
    return theta, np.where(rounding, optimal, slope)


def _solve_on_support(hessian: Hessian, steepest: Array, theta: Array, penalty: Penalty) -> Array:
    """The best point towards the minimum for the present signs, keeping each weight's side."""
    move = -hessian.solve(((theta != 0) | (penalty.l1 == 0)) & (hessian.diagonal > 0), steepest)
    crossing = (penalty.l1 > 0) & (move * theta < 0)
    first = (-theta[crossing] / move[crossing]).min(initial=1)
    # Stopping at the first zero always helps; going further may drop many weights at once.
    lengths = np.geomspace(first * (1 + 4 * EPSILON), 1, 8) if 0 < first < 1 else [1.0]
    points = [penalty.orthant_step(theta, steepest, t * move) for t in lengths]
    changes = [(point - theta) @ (steepest + hessian.times(point - theta) / 2) for point in points]
    return points[int(np.argmin(changes))] if min(changes) < 0 else theta
