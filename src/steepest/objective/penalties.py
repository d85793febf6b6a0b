"""The elastic net, l1·Σ|w| + l2·Σw², of which ridge and lasso are the two ends."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steepest.types import Array


def proximal(w: Any, l1: Any, l2: Any) -> Any:
    """The v that minimizes (v − w)²/2 + l1·|v| + l2·v², for numbers or arrays."""
    return (w - np.minimum(np.maximum(w, -l1), l1)) / (1 + 2 * l2)


@dataclass(frozen=True)
class Penalty:
    """A strength for each coordinate, because rescaling a column rescales its penalty.

    The arrays broadcast against the weights θ. Both are zero at the intercept.
    """

    l1: Array
    l2: Array

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.l1.any())

    @cached_property
    def has_l2(self) -> bool:
        return bool(self.l2.any())

    @property
    def absent(self) -> Array:
        """Whether each coordinate is free of both."""
        return self.l1 + self.l2 == 0

    def __bool__(self) -> bool:
        return self.has_l1 or self.has_l2

    def __getitem__(self, coordinates: Array | slice) -> "Penalty":
        return Penalty(self.l1[coordinates], self.l2[coordinates])

    def value(self, theta: Array) -> float:
        size = np.abs(theta)
        return float(np.vdot(self.l1 + self.l2 * size, size))

    def smooth_gradient(self, theta: Array) -> Array:
        return 2 * self.l2 * theta

    def steepest(self, theta: Array, gradient: Array) -> Array:
        """The shortest subgradient of F, from the gradient of its smooth part."""
        if not self.has_l1:
            return gradient
        at_zero = proximal(gradient, self.l1, 0)
        return np.where(theta == 0, at_zero, gradient + self.l1 * np.sign(theta))

    def orthant_step(self, theta: Array, steepest: Array, step: Array) -> Array:
        """θ + step, with weights held at zero where they would cross it or leave it uphill."""
        moved = theta + step
        if self.has_l1:
            side = np.where(theta == 0, -steepest, theta)
            moved[(moved * np.sign(side) <= 0) & (self.l1 > 0)] = 0
        return moved

    def duality_gap(self, theta: Array, pull: Array, loss: float, slack: float) -> float:
        """A proven bound on F(θ) − F*, from slopes α for the rows that are dual feasible.

        `pull` is −Aᵀα, `loss` the mean loss at θ, and `slack` bounds the loss's own
        Fenchel–Young gap at α. Where l2 is zero the pull may not exceed l1, so α is scaled by the
        largest t ≤ 1 that fits; since no loss is negative, that costs at most (1 − t)·loss.
        """
        over = (self.l2 == 0) & (np.abs(pull) > self.l1)
        t = float((self.l1 / np.abs(pull)).min(initial=1, where=over))
        held = np.clip(t * pull, -self.l1, self.l1)
        curved = np.where(self.l2 > 0, 4 * self.l2, math.inf)
        mismatch = self.l1 * np.abs(theta) - held * theta
        mismatch += (t * pull - held - self.smooth_gradient(theta)) ** 2 / curved
        return (1 - t) * loss + t * slack + float(mismatch.sum())
