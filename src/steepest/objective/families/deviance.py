"""Generalized linear models. The loss is the unit deviance, as r² is the normal family's."""

import math
from typing import Any

import numpy as np

from steepest.objective.elementary import exp, exp_above_tangent, log, log1p_of_fraction
from steepest.objective.families.base import Family, Terms, chi_squared
from steepest.types import Array


class LogLink(Family):
    """The mean is μ = e^z. The curvature has no upper bound."""

    likelihood = True
    deviance = 1.0
    ratio = "ratio"
    target_range = "0 or more"
    separation = "The target is 0 in all rows that are set apart by {columns}"

    def admits(self, y: Array) -> Array:
        return y >= 0

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def predict(self, scores: Array) -> Array:
        return np.exp(scores[:, 0])


class Poisson(LogLink):
    name = "poisson"
    canonical, dispersed = True, False
    ratio = "rate ratio"

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        mean, log_ratio = exp(z), z - log(y)
        half = exp_above_tangent(log_ratio, mean / y) * y if y > 0 else mean
        return 2 * half, 2 * (mean - y), 2 * mean

    def saturated(self, y: Array, weight: Array, dispersion: float) -> Any:
        from scipy.special import gammaln, xlogy

        y, weight = y[y > 0], weight[y > 0]
        return weight * (xlogy(y, y) - y - gammaln(y + 1))

    def conjugate_domain(self, y: Array) -> tuple[Any, Any]:
        return -2 * y, math.inf

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        return chi_squared(at, alpha)


class Gamma(LogLink):
    name = "gamma"
    target_range = "above 0"

    def admits(self, y: Array) -> Array:
        return y > 0

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        log_ratio = log(y) - z
        ratio = exp(log_ratio)
        return 2 * exp_above_tangent(log_ratio, ratio), 2 * (1 - ratio), 2 * ratio

    def saturated(self, y: Array, weight: Array, dispersion: float) -> Any:
        shape = 1 / dispersion
        return weight * (shape * (math.log(shape) - 1) - math.lgamma(shape) - np.log(y))

    def conjugate_domain(self, y: Array) -> tuple[Any, Any]:
        return -math.inf, 2.0

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        return chi_squared(at, alpha)


class Tweedie(LogLink):
    """With a = 2 − power and b = power − 1, half the loss is μᵃ/a + y·μ⁻ᵇ/b − yᵃ/(ab)."""

    name = "tweedie"

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        a, b, log_y = 2 - self.power, self.power - 1, log(y)
        rising, falling = exp(a * z), exp(log_y - b * z) if y > 0 else 0.0
        log_ratio, size = z - log_y, exp(a * log_y)
        from_rising = exp_above_tangent(a * log_ratio, rising / size) / a
        from_falling = exp_above_tangent(-b * log_ratio, falling / size) / b
        half = size * (from_rising + from_falling) if y > 0 else rising / a
        return 2 * half, 2 * (rising - falling), 2 * (a * rising + b * falling)

    def conjugate_domain(self, y: Array) -> tuple[Any, Any]:
        return np.where(y > 0, -math.inf, 0), math.inf

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        # Shared out between the two exponentials, a larger change might take one below zero.
        too_far = (at.y > 0) & (abs(alpha - at.derivative) > at.curvature)
        return np.where(too_far, math.inf, chi_squared(at, alpha))


class Binomial(Family):
    """The target is a share of successes, and a row's weight its number of trials."""

    name = "binomial"
    max_curvature = 0.5
    lipschitz = likelihood = canonical = trials = True
    deviance, dispersed = 1.0, False
    ratio = "odds ratio"
    target_range = "a share from 0 to 1"
    separation = "Shares of 0 or of 1 are separated from the rest by {columns}"

    def admits(self, y: Array) -> Array:
        return (y >= 0) & (y <= 1)

    def link(self, mean: Array) -> Array:
        return np.log(mean / (1 - mean))

    def predict(self, scores: Array) -> Array:
        return np.exp(-np.logaddexp(0, -scores[:, 0]))

    def terms(self, y: float, z: float) -> tuple[float, float, float]:
        odds = exp(-abs(z))
        likelier = 1 / (1 + odds)
        against = 1 - y if z > 0 else y  # The share of the less likely outcome.
        entropy = -y * log(y) - (1 - y) * log(1 - y)
        half = max(against * abs(z) + log1p_of_fraction(odds) - entropy, 0.0)
        excess = against - odds * likelier
        return 2 * half, 2 * (excess if z > 0 else -excess), 2 * odds * likelier * likelier

    def saturated(self, y: Array, weight: Array, dispersion: float) -> Any:
        from scipy.special import gammaln, xlogy

        hits, misses = y * weight, (1 - y) * weight
        ways = gammaln(weight + 1) - gammaln(hits + 1) - gammaln(misses + 1)
        return ways + xlogy(hits, y) + xlogy(misses, 1 - y)

    def conjugate_domain(self, y: Array) -> tuple[Any, Any]:
        return -2 * y, 2 * (1 - y)

    def fenchel_young(self, at: Terms, alpha: Array) -> Array:
        return chi_squared(at, alpha)
