"""Families for labels. Two classes have one output, which speaks for the second."""

import math
from typing import Any

import numpy as np

from steepest.objective.elementary import exp, log1p_of_fraction
from steepest.objective.families.base import Family, Terms, chi_squared
from steepest.types import Array

# A row this little past the hinge keeps its curvature. Newton's step leaves a row with a wild cell
# on the hinge to within rounding, and the next step must still know that it is there.
_ON_THE_HINGE = 1e-9


class Margin(Family):
    """A loss of the margin yz, with y = ±1: one class against the rest, unless it is joint."""

    classifies = True
    estimator, smoother = "Classifier", "squared_hinge"
    dispersed = False
    prior = 0.5
    separation = "The classes are separated by {columns}"
    cure = "Use a penalty, such as l2='auto'"

    @property
    def why_no_errors(self) -> str | None:
        return None if self.deviance else f"they need the logistic loss, not {self.name!r}"

    def response(self, y: Any, output: Any) -> Any:
        return 2.0 * (y == output) - 1

    def link(self, mean: Array) -> Array:
        """The mean is that of each output's class: its share of the rows."""
        return 2 * mean - 1

    def predict(self, scores: Array) -> Array:
        if scores.shape[1] == 1:
            return (scores[:, 0] > 0).astype(np.intp)
        return scores.argmax(axis=1)

    def misses(self, y: Array, scores: Array) -> Array:
        return 1.0 * (self.predict(scores) != y)

    def shown(self, weights: Array) -> Array:
        return weights

    def null_loss(self, scores: Array, shares: Array) -> float:
        """The mean loss if every row has these scores, and the classes have these shares."""
        if self.joint:
            z = np.empty((2, len(scores), 1))
            z[0, :, 0], top = scores, int(scores.argmax())
            # A joint loss of another label differs from the top label's by their scores.
            return self.joint_terms(top, z[0], z[1], 0) + float(shares @ (scores[top] - scores))
        return sum(
            share * self.terms(1, z)[0] + (1 - share) * self.terms(-1, z)[0]
            for z, share in zip(scores.tolist(), shares[-len(scores) :].tolist(), strict=True)
        )


class SquaredHinge(Margin):
    name = "squared_hinge"
    conjugate_curvature = 0.5
    max_curvature = 2.0

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        shortfall = max(1 - y * z, 0.0)
        return shortfall * shortfall, -2 * y * shortfall, 2.0 * (y * z < 1 + _ON_THE_HINGE)

    def conjugate_domain(self, y: Array) -> tuple[Any, Any]:
        return np.where(y > 0, -math.inf, 0), np.where(y > 0, 0, math.inf)

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        return (alpha - at.derivative) ** 2 / 4 + abs(alpha) * np.maximum(at.y * at.z - 1, 0)


class Logistic(Margin):
    name = "logistic"
    max_curvature = 0.25
    lipschitz = likelihood = has_probabilities = canonical = True
    deviance = 2.0
    ratio = "odds ratio"

    def for_classes(self, count: int) -> Family:
        return Softmax(*self) if count > 2 else self

    def link(self, mean: Array) -> Array:
        return np.log(mean / (1 - mean))

    def probabilities(self, scores: Array) -> Array:
        """The softmax of each row, exact to rounding however far the scores are from zero."""
        by_class = scores.T
        if len(by_class) == 1:
            by_class = np.vstack([np.zeros_like(by_class), by_class])
        with np.errstate(over="ignore", under="ignore"):
            odds = np.exp(by_class - by_class.max(axis=0))
        return (odds / odds.sum(axis=0)).T

    def misses(self, y: Array, scores: Array) -> Array:
        """The probability of the other classes."""
        return 1 - self.probabilities(scores)[np.arange(len(y)), y.astype(np.intp)]

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        margin = y * z
        odds = exp(-abs(margin))
        likelier = 1 / (1 + odds)
        wrong = odds * likelier if margin > 0 else likelier
        value = max(-margin, 0.0) + log1p_of_fraction(odds)
        return value, -y * wrong, odds * likelier * likelier

    def conjugate_domain(self, y: Array) -> tuple[Any, Any]:
        high = (1 - y) / 2
        return high - 1, high

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        return chi_squared(at, alpha)


class Softmax(Logistic):
    """What stands for the curvature is the probabilities p: the Hessian is diag(p) − p·pᵀ."""

    max_curvature = 0.5
    joint = True

    def for_classes(self, count: int) -> Family:
        return self if count > 2 else Logistic(*self)

    def link(self, mean: Array) -> Array:
        return np.log(mean) - np.log(mean).mean()

    def joint_terms(self, label: int, z: Array, curvature: Array, i: int) -> float:
        top = 0
        for k in range(len(z)):
            if z[k, i] > z[top, i]:
                top = k
        highest = z[top, i]
        for k in range(len(z)):
            curvature[k, i] = exp(z[k, i] - highest)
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

    def hessian_product(self, curvature: Array, move: Array) -> Array:
        # Measured from the likeliest class, a move keeps its digits where that class is certain.
        move = move - np.take_along_axis(move, curvature.argmax(axis=1)[:, None], axis=1)
        return curvature * (move - np.einsum("ik,ik->i", curvature, move)[:, None])

    def hessian_diagonal(self, curvature: Array) -> Array:
        return curvature * (1 - curvature)

    def nearest_dual(self, y: Array, alpha: Array) -> Array:
        """α plus the label's indicator must be probabilities, so the label's entry follows."""
        others = np.maximum(alpha, 0) * (y < 0)
        total = others.sum(axis=1, keepdims=True)
        return np.where(y < 0, others, -total) / np.maximum(total, 1)

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        # The divergence is also at most |change|·(1 − log p), which stays small where p underflows.
        surprisal = at.z.max(axis=1, keepdims=True) - at.z + math.log(alpha.shape[1])
        return np.minimum(chi_squared(at, alpha), abs(alpha - at.derivative) * (1 + surprisal))


class Mistake(Margin):
    """The perceptron's loss. A score of exactly zero is a mistake."""

    name = "perceptron"
    max_curvature = 2.0
    """It has none. This sets the size of a stream's steps, as for the squared hinge."""
    lipschitz = True

    def for_classes(self, count: int) -> Family:
        return RivalMistake(*self) if count > 2 else Mistake(*self)

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        return max(-y * z, 0.0), -y * (y * z <= 0), 0.0


class RivalMistake(Mistake):
    """The perceptron for several classes: the label's score must beat its best rival's."""

    joint = True

    def joint_terms(self, label: int, z: Array, curvature: Array, i: int) -> float:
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
