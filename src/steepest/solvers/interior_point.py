"""Mehrotra's interior point method for a sum of hinges and a ridge.

A term is the most of β·r over low ≤ β ≤ high, where r is linear in the weights θ. The pinball and
hinge losses, l1 and bounds all have that form. With r = plus − minus, the method follows

    plus·(high − β) = minus·(β − low) = μ,    Σ β·∇r + 2·l2·θ = 0

as μ falls to 0. Each step factors one matrix, with a row and a column for each weight.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg

from steepest.types import Array

_MOST_STEPS = 200
# A step goes this share of the way to the nearest boundary.
_INSIDE = 0.9995
# Steps that may pass without a new best before rounding is taken to have won, once the gap is met.
_PATIENCE = 5
# The first ridge, relative to the diagonal, that is tried to factor collinear columns.
_JITTER = 1e-14
# A step is refined until it leaves this share of the dual residual, or for so many products.
_LEFT, _MOST_REFINEMENTS = 1e-3, 30


class Hinges(Protocol):
    """The terms. Their r is times(θ) − target."""

    target: Array
    low: Array
    high: Array
    l2: Array

    def times(self, theta: Array) -> Array: ...

    def transposed_times(self, values: Array) -> Array: ...

    def gram(self, weights: Array) -> Array:
        """Σ weight·∇r·∇rᵀ."""


class Iterate(NamedTuple):
    """β is kept beside its distances from both ends, since any of the three may be tiny."""

    theta: Array
    plus: Array
    minus: Array
    above: Array
    """β − low."""
    below: Array
    """high − β."""
    beta: Array

    @property
    def gap(self) -> float:
        return float(self.plus @ self.below + self.minus @ self.above)

    def moved(self, step: "Iterate", primal: float, dual: float) -> "Iterate":
        lengths = primal, primal, primal, dual, dual, dual
        return Iterate(*(a + t * b for a, t, b in zip(self, lengths, step, strict=True)))


def minimize_hinges(
    hinges: Hinges, theta: Array, mu: float, goal: Callable[[Iterate], tuple[float, Array]]
) -> Iterate:
    """From the central path at θ and μ to a point that meets the goal, or else the nearest.

    `goal` tells by what factor a point's gap is too large, and how large its dual residual may be.
    """
    point = best = _centred(hinges, theta, mu)
    least, waited = np.inf, 0
    for _ in range(_MOST_STEPS):
        residual = hinges.transposed_times(point.beta) + 2 * hinges.l2 * point.theta
        factor, negligible = goal(point)
        shortfall, waited = max(factor, np.abs(residual / negligible).max()), waited + 1
        if shortfall < least:
            best, least, waited = point, shortfall, 0
        if not shortfall > 1 or waited >= _PATIENCE * (1 if factor <= 1 else 4):
            break
        point = _advanced(hinges, point, residual, negligible)
    return best


def _centred(hinges: Hinges, theta: Array, mu: float) -> Iterate:
    r, width = hinges.times(theta) - hinges.target, hinges.high - hinges.low
    near = 2 * mu * width / (2 * mu + np.abs(r) * width + np.hypot(2 * mu, r * width))
    above, below = np.where(r > 0, [width - near, near], [near, width - near])
    beta = np.where(r > 0, hinges.high - near, hinges.low + near)
    return Iterate(theta, mu / below, mu / above, above, below, beta)


def _advanced(hinges: Hinges, point: Iterate, residual: Array, negligible: Array) -> Iterate:
    """The predictor aims at μ = 0. How far it gets sets the corrector's μ."""
    _, plus, minus, above, below, _ = point
    up, down = plus / below, minus / above
    system = _System(hinges, 1 / (up + down))

    def direction(
        to_plus: Array, to_minus: Array, enough: Array | None
    ) -> tuple[Iterate, float, float]:
        """Newton's step, given how plus and minus must change if β does not; and how far its
        primal and dual parts may go."""
        move, change = system.solve(residual, to_minus - to_plus, enough)
        step = Iterate(
            move, to_plus + up * change, to_minus - down * change, change, -change, change
        )
        falls = [-(b / a).min() for a, b in zip(point[1:5], step[1:5], strict=True)]
        primal, dual = (_INSIDE / max(*pair, _INSIDE) for pair in (falls[:2], falls[2:]))
        if hinges.l2.any():  # A ridge ties θ to the dual residual.
            primal = dual = min(primal, dual)
        return step, primal, dual

    trial, primal, dual = direction(-plus, -minus, None)
    gap = point.gap
    mu = (point.moved(trial, primal, dual).gap / gap) ** 3 * gap / (2 * len(plus))
    to_plus = (mu - trial.plus * trial.below) / below - plus
    to_minus = (mu - trial.minus * trial.above) / above - minus
    enough = negligible * max(0.5, _LEFT * np.abs(residual / negligible).max())
    return point.moved(*direction(to_plus, to_minus, enough))


class _System:
    """Newton's equations: Δβ = curvature·(∇r·Δθ + shift), and Σ Δβ·∇r + 2·l2·Δθ = −residual."""

    def __init__(self, hinges: Hinges, curvature: Array) -> None:
        self._hinges, self._curvature = hinges, curvature
        matrix = hinges.gram(curvature)
        matrix[np.diag_indices(len(matrix))] += 2 * hinges.l2
        self._inverse = _solver(matrix)

    def solve(self, residual: Array, shift: Array, enough: Array | None) -> tuple[Array, Array]:
        """Δθ and Δβ; if `enough` is given, refined until they leave no more of the residual.

        Near the end the curvatures differ by more digits than the matrix has. Conjugate gradients
        on the terms themselves find the directions that it has lost.
        """
        hinges, change = self._hinges, self._curvature * shift
        left = -residual - hinges.transposed_times(change)
        move = self._inverse(left)
        change += self._curvature * hinges.times(move)
        best, least, direction, previous = (move, change), np.inf, np.zeros(len(move)), np.inf
        for _ in range(0 if enough is None else _MOST_REFINEMENTS):
            left = -residual - hinges.transposed_times(change) - 2 * hinges.l2 * move
            if (size := np.abs(left / enough).max()) < least:
                best, least = (move, change), size
            if not size > 1:
                break
            scaled = self._inverse(left)
            direction, previous = scaled + left @ scaled / previous * direction, left @ scaled
            image = hinges.times(direction)
            pulled = self._curvature * image
            length = left @ direction / (image @ pulled + 2 * hinges.l2 @ direction**2)
            move, change = move + length * direction, change + length * pulled
        return best


def _solver(matrix: Array) -> Callable[[Array], Array]:
    """For a positive semidefinite matrix, which it overwrites. An empty row stays still."""
    diagonal = matrix.diagonal()
    scale = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    matrix *= scale
    matrix *= scale[:, None]
    for jitter in np.geomspace(_JITTER, 1, 8):
        np.fill_diagonal(matrix, 1 + jitter)
        factor, failed = linalg.lapack.dpotrf(matrix.T, clean=False)
        if not failed:
            break
    return lambda vector: scale * linalg.lapack.dpotrs(factor, scale * vector)[0]
