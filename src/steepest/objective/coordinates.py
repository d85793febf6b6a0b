"""The coordinates in which F is stated, and those in which solvers work.

Solvers always see centred columns of about unit size, whatever `standardize` says: that moves
no optimum, provided that the penalty is carried along.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steepest.objective.losses import LOSSES
from steepest.objective.penalties import Penalty
from steepest.objective.standardizer import Standardizer
from steepest.rows.moments import Moments
from steepest.settings import Settings
from steepest.types import EPSILON, Array


@dataclass(frozen=True)
class Coordinates:
    """F in `stated` coordinates is `unit`² times the F that solvers see in `frame`."""

    stated: Standardizer
    frame: Standardizer
    spread: Array
    """Each column's root mean square in `frame`: at most 1, and 0 if the column cannot matter."""

    @classmethod
    def of(cls, moments: Moments, settings: Settings, l2: float = 0.0) -> "Coordinates":
        """From the moments of [X y]: about the mean, or about zero if there is no intercept."""
        mean, spread = moments.mean[:-1], moments.scale[:-1]
        varies = spread > 0
        scale = np.where(varies, spread, 1)
        frame = Standardizer(mean, scale)
        if not settings.classifies:
            frame = Standardizer(
                mean, scale, float(moments.mean[-1]), float(moments.scale[-1]) or 1
            )
        if settings.standardize:
            return cls(frame, frame, varies * 1.0)
        if l2:
            # A ridge on raw weights swamps small columns. This scale evens the Hessian's diagonal.
            ridge = math.sqrt(2 * l2 / LOSSES[settings.loss].most_curvature)
            frame = replace(frame, x_scale=np.hypot(spread, ridge))
        return cls(Standardizer.identity(len(mean)), frame, spread / frame.x_scale)

    @cached_property
    def unit(self) -> float:
        return self.frame.y_scale / self.stated.y_scale

    @cached_property
    def resolution(self) -> Array:
        """How finely float64 can tell values of each column apart, in `frame`."""
        return EPSILON * np.abs(self.frame.x_mean) / self.frame.x_scale * (self.spread > 0)

    def penalty(self, l1: float, l2: float) -> Penalty:
        """The penalty with those strengths in stated coordinates, as solvers must see it."""
        strengths = np.zeros((2, len(self.spread) + 1))
        if l1 or l2:
            ratio = 1 / self._stretch[1:]
            strengths[:, 1:] = l1 / self.unit * ratio, l2 * ratio * ratio
        return Penalty(*strengths)

    def to_frame(self, theta: Array) -> Array:
        """Weights in stated coordinates, as the same model in `frame`."""
        if self.stated is self.frame:
            return theta
        moved = theta * self._stretch
        moved[:, 0] += theta @ self._lean + self._rise
        moved /= self.unit
        return moved

    def stated_gradient(self, gradient: Array) -> Array:
        """A gradient in `frame`, as the gradient of the stated F in stated coordinates."""
        if self.stated is self.frame:
            return gradient
        return self.unit * (gradient * self._stretch + gradient[:, :1] * self._lean)

    def stated_row_square(self) -> float:
        """The mean of ‖[1, row]‖² in stated coordinates."""
        return float(1 + np.square(self._stretch[1:] * self.spread).sum() + self._lean @ self._lean)

    def with_columns(self, columns: Array) -> "Coordinates":
        stated, frame = self.stated.with_columns(columns), self.frame.with_columns(columns)
        return Coordinates(stated, frame, self.spread[columns])

    @cached_property
    def _stretch(self) -> Array:
        return np.concatenate([[1], self.frame.x_scale / self.stated.x_scale])

    @cached_property
    def _lean(self) -> Array:
        apart = self.frame.x_mean - self.stated.x_mean
        return np.concatenate([[0], apart / self.stated.x_scale])

    @cached_property
    def _rise(self) -> float:
        return (self.stated.y_mean - self.frame.y_mean) / self.stated.y_scale
