"""Each loss once, as a function of a row's target y and score z.

The formulas are plain Python that the kernels compile in place. A loss is a named tuple so that
its class is part of a kernel's signature: each gets its own machine code and its own cache entry.
To add one, subclass `Loss` and list it in `LOSSES`.
"""

import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from steepest.objective.elementary import exp_of_negative, log1p_of_fraction
from steepest.types import Array

Before = Callable[[], tuple[Array, Array]]
"""Gives the targets and the scores before a move, at the price of a pass."""


class _Parameters(NamedTuple):
    delta: float = math.inf
    """Where a robust loss turns linear. A row counts at most delta² in the gap's denominator."""


class Loss(_Parameters):
    """What solvers may ask of a loss. Scores are rows × outputs, except in `joint_terms`."""

    classifies: ClassVar[bool] = False
    most_curvature: ClassVar[float] = 2.0
    quadratic: ClassVar[bool] = False
    """The curvature is the same everywhere."""
    bounded_slope: ClassVar[bool] = False
    """No rate can make the loss itself grow geometrically."""
    likelihood: ClassVar[bool] = False
    """A log-likelihood: it gives probabilities, and on separable classes it has no minimum."""
    joint: ClassVar[bool] = False
    """All of a row's scores enter one formula, `joint_terms`, instead of each entering `terms`."""
    several: ClassVar[type["Loss"] | None] = None
    """The loss for three classes or more, where that is not one against the rest."""
    slack: ClassVar[float] = 0.5
    """Where `trusts` holds for the Newton step p, F − F* ≤ slack·pᵀHp."""

    @staticmethod
    def terms(y: float, z: float, delta: float) -> tuple[float, float, float]:
        """Value, slope and curvature in z. For classes, y is ±1."""
        raise NotImplementedError

    @staticmethod
    def joint_terms(label: int, z: Array, curvature: Array, i: int) -> float:
        """The value for the scores z[:, i], which give way to the slopes.

        With c = curvature[:, i], the Hessian in the scores is diag(c) − c·cᵀ.
        """
        raise NotImplementedError

    def bend(self, curvature: Array, move: Array) -> Array:
        """The Hessian in the scores times their move."""
        if self.joint:
            move = move - np.einsum("ik,ik->i", curvature, move)[:, None]
        return curvature * move

    def own_curvature(self, curvature: Array) -> Array:
        """That Hessian's diagonal."""
        return curvature * (1 - curvature) if self.joint else curvature

    def trusts(self, move: Array, before: Before) -> Array:
        """For each score, whether slope + curvature·move is a slope that the loss can have.

        Those slopes are then a feasible point of the dual problem, which proves a bound on F*.
        """
        return np.ones(move.shape, bool)

    @staticmethod
    def best_constant(shares: Array) -> Array:
        """For each output, the best score that is the same for all rows, from its class's share."""
        return 2 * shares - 1

    def of_constant(self, scores: Array, shares: Array) -> float:
        """The mean loss if every row has these scores, and the classes have these shares."""
        if self.joint:
            z = np.tile(scores[:, None], len(shares))
            losses = [self.joint_terms(k, z, np.empty_like(z), k) for k in range(len(shares))]
            return float(shares @ losses)
        return sum(
            share * self.terms(1, z, self.delta)[0] + (1 - share) * self.terms(-1, z, self.delta)[0]
            for z, share in zip(scores.tolist(), shares[-len(scores) :].tolist(), strict=True)
        )


class Squared(Loss):
    quadratic = True

    @staticmethod
    def terms(y: float, z: float, delta: float) -> tuple[float, float, float]:
        residual = z - y
        return residual * residual, 2 * residual, 2.0


class Huber(Loss):
    bounded_slope = True

    @staticmethod
    def terms(y: float, z: float, delta: float) -> tuple[float, float, float]:
        residual = z - y
        clipped = min(max(residual, -delta), delta)
        return clipped * (2 * residual - clipped), 2 * clipped, 2.0 * (clipped == residual)

    def trusts(self, move: Array, before: Before) -> Array:
        y, z = before()
        return (np.abs(z - y) > self.delta) | (np.abs(z + move - y) <= self.delta)


class SquaredHinge(Loss):
    classifies = True

    @staticmethod
    def terms(y: float, z: float, delta: float) -> tuple[float, float, float]:
        shortfall = max(1 - y * z, 0.0)
        return shortfall * shortfall, -2 * y * shortfall, 2.0 * (shortfall > 0)

    def trusts(self, move: Array, before: Before) -> Array:
        y, z = before()
        return (y * z >= 1) | (y * (z + move) <= 1)


# The bound holds for moves up to 1. On separable classes the Newton step moves scores by just
# over 1, so trusting only half keeps rounding from ever certifying them.
_TRUSTED_MOVE = 0.5


class Softmax(Loss):
    classifies = bounded_slope = likelihood = joint = True
    most_curvature = 0.5
    slack = 1.0

    @staticmethod
    def joint_terms(label: int, z: Array, curvature: Array, i: int) -> float:
        top = 0
        for k in range(len(z)):
            if z[k, i] > z[top, i]:
                top = k
        highest = z[top, i]
        for k in range(len(z)):
            curvature[k, i] = exp_of_negative(z[k, i] - highest)
        # Summing all but the top term keeps the digits of a loss that is nearly zero.
        rest = 0.0
        for k in range(len(z)):
            rest += curvature[k, i] * (k != top)
        value = highest - z[label, i] + math.log1p(rest)
        share = 1 / (1 + rest)
        for k in range(len(z)):
            curvature[k, i] *= share
            z[k, i] = curvature[k, i]
        z[label, i] = -rest * share if label == top else z[label, i] - 1
        return value

    def trusts(self, move: Array, before: Before) -> Array:
        return move.max(axis=1, keepdims=True) - move <= _TRUSTED_MOVE

    @staticmethod
    def best_constant(shares: Array) -> Array:
        return np.log(shares) - np.log(shares).mean()


class Logistic(Loss):
    classifies = bounded_slope = likelihood = True
    several = Softmax
    most_curvature = 0.25
    slack = 1.0

    @staticmethod
    def terms(y: float, z: float, delta: float) -> tuple[float, float, float]:
        margin = y * z
        odds = exp_of_negative(-abs(margin))
        likelier = 1 / (1 + odds)
        wrong = odds * likelier if margin > 0 else likelier
        value = max(-margin, 0.0) + log1p_of_fraction(odds)
        return value, -y * wrong, odds * likelier * likelier

    def trusts(self, move: Array, before: Before) -> Array:
        return np.abs(move) <= _TRUSTED_MOVE

    @staticmethod
    def best_constant(shares: Array) -> Array:
        return np.log(shares / (1 - shares))


class RivalMistake(Loss):
    """The perceptron for several classes: the label's score must beat its best rival's."""

    classifies = bounded_slope = joint = True

    @staticmethod
    def joint_terms(label: int, z: Array, curvature: Array, i: int) -> float:
        rival = 1 if label == 0 else 0
        for k in range(len(z)):
            if k != label and z[k, i] > z[rival, i]:
                rival = k
        shortfall = z[rival, i] - z[label, i]
        for k in range(len(z)):
            z[k, i] = 0.0
        if shortfall >= 0:
            z[label, i], z[rival, i] = -1.0, 1.0
        return max(shortfall, 0.0)


class Mistake(Loss):
    """The perceptron's loss. A score of exactly zero is a mistake."""

    classifies = bounded_slope = True
    several = RivalMistake

    @staticmethod
    def terms(y: float, z: float, delta: float) -> tuple[float, float, float]:
        return max(-y * z, 0.0), -y * (y * z <= 0), 0.0


LOSSES: dict[str, type[Loss]] = {
    "squared": Squared,
    "huber": Huber,
    "logistic": Logistic,
    "squared_hinge": SquaredHinge,
    "perceptron": Mistake,
}


def loss_names(*, classes: bool) -> tuple[str, ...]:
    """The values that `loss` may take, for classes or for regression."""
    return tuple(
        name for name, loss in LOSSES.items() if loss.classifies == classes and loss is not Mistake
    )


def loss_for(name: str, n_classes: int = 0, delta: float = math.inf) -> Loss:
    """The loss of that name, in its form for `n_classes` classes."""
    loss = LOSSES[name]
    return (loss.several if n_classes > 2 and loss.several else loss)(delta)
