"""Coordinates for the weights, and the way between them and raw units.

Weights θ have a row for each output: the intercept first, then a slope for each column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steepest.types import Array

# A sparse column whose mean is this many scales from zero is at least 98% full.
NEARLY_FULL = 8.0


@dataclass(frozen=True, eq=False)
class Standardizer:
    """Columns count as (x − x_mean)/x_scale, and the target as (y − y_mean)/y_scale."""

    x_mean: Array
    x_scale: Array
    y_mean: float = 0.0
    y_scale: float = 1.0

    @classmethod
    def identity(cls, n_columns: int) -> "Standardizer":
        return cls(np.zeros(n_columns), np.ones(n_columns))

    def to_raw(self, theta: Array) -> tuple[Array, Array]:
        """The coefficients and intercepts that score raw rows as θ scores standardized ones."""
        coef = theta[..., 1:] * self.y_scale / self.x_scale
        return coef, self.y_mean + self.y_scale * theta[..., 0] - coef @ self.x_mean

    def from_raw(self, coef: Array, intercept: Array) -> Array:
        centre = (intercept - self.y_mean + coef @ self.x_mean) / self.y_scale
        return np.column_stack([centre, coef * self.x_scale / self.y_scale])

    def target(self, y: Array) -> Array:
        return np.subtract(y, self.y_mean, dtype=np.float64) / self.y_scale

    def with_columns(self, columns: Array) -> "Standardizer":
        return Standardizer(self.x_mean[columns], self.x_scale[columns], self.y_mean, self.y_scale)

    @cached_property
    def inverse(self) -> Array:
        return 1 / self.x_scale

    @cached_property
    def sparse_centring(self) -> tuple[Array, Array]:
        """The mean in two parts: one to subtract from stored values, one to allow for in sums.

        Allowing for a mean keeps rows sparse, but cancels digits when the mean dwarfs the scale.
        Such a column has hardly any zeros, so subtracting from it fills in next to nothing.
        """
        far = np.abs(self.x_mean) > NEARLY_FULL * self.x_scale
        return np.where(far, self.x_mean, 0), np.where(far, 0, self.x_mean)
