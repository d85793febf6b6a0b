"""Losses of two straight pieces that meet where the score is the target."""

from typing import Any

import numpy as np

from steepest.objective.families.base import Family, Terms
from steepest.objective.families.classes import Margin
from steepest.types import Array


class Kinked(Family):
    """ℓ is the most of α·(z − y) over the conjugate's domain."""

    max_curvature = conjugate_curvature = 0.0
    lipschitz = True

    def usual_curvature(self, mean: float) -> float:
        """That of the kink, once it is spread over residuals of unit size."""
        return 1.0

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        return (at.derivative - alpha) * (at.z - at.y)


class Quantile(Kinked):
    """The pinball loss."""

    name = "quantile"
    degree = 1
    robust = True

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        residual = z - y
        derivative = (residual > 0) * (1 - self.quantile) - (residual < 0) * self.quantile
        return derivative * residual, derivative, 0.0

    def conjugate_domain(self, y: Array) -> tuple[Any, Any]:
        return -self.quantile, 1 - self.quantile


class Hinge(Kinked, Margin):  # type: ignore[misc]  # Both are the same named tuple.
    name = "hinge"

    def link(self, mean: Array) -> Array:
        return np.sign(2 * mean - 1)

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        shortfall = max(1 - y * z, 0.0)
        return shortfall, -y * (shortfall > 0), 0.0

    def conjugate_domain(self, y: Array) -> tuple[Any, Any]:
        return np.minimum(-y, 0), np.maximum(-y, 0)
