"""Families whose loss depends on the residual alone."""

from typing import Any

from steepest.objective.families.base import Family, Terms
from steepest.types import Array


class Squared(Family):
    name = "squared"
    degree = 2
    max_curvature = 2.0
    quadratic = True
    deviance = 1.0

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        residual = z - y
        return residual * residual, 2 * residual, 2.0

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        return (alpha - at.derivative) ** 2 / 4


class Huber(Family):
    name = "huber"
    degree = 2
    max_curvature = 2.0
    robust = lipschitz = True

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        residual = z - y
        clipped = min(max(residual, -self.delta), self.delta)
        return clipped * (2 * residual - clipped), 2 * clipped, 2.0 * (clipped == residual)

    def conjugate_domain(self, y: Array) -> tuple[Any, Any]:
        return -2 * self.delta, 2 * self.delta

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        change, beyond = at.derivative - alpha, at.z - at.y - at.derivative / 2
        return change * (change / 4 + beyond * (at.curvature == 0))
