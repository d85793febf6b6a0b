"""The coordinates in which F is stated, and those in which solvers work.

Solvers always see centred columns of about unit size, whatever `standardize` says: that moves
no optimum, provided that the penalty is carried along.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from steepest.objective.families import Family
from steepest.objective.penalties import Penalty, PenaltyProfile
from steepest.objective.standardizer import Standardizer
from steepest.types import EPSILON, Array

# A column is wild if its ordinary cells are below this share of its standard deviation. Above it,
# centring on the mean leaves them thirteen digits.
_WILD = 1e-3


class Spreads(Protocol):
    """Of the columns of [X y]: about their means, or about zero if there is no intercept."""

    @property
    def mean(self) -> Array: ...

    @property
    def scale(self) -> Array: ...


class Statement(Protocol):
    """How F is stated."""

    @property
    def family(self) -> Family: ...

    @property
    def standardize(self) -> bool: ...

    def profile(self, n_columns: int, names: Sequence[str] | None) -> PenaltyProfile: ...


@dataclass(frozen=True)
class Coordinates:
    """F in `stated` coordinates is `unit`^`degree` times the F that solvers see in `frame`."""

    stated: Standardizer
    frame: Standardizer
    spread: Array
    """Each column's root mean square in `frame`: about 1 or less, and 0 if it cannot matter."""
    degree: int = 2
    """The family's."""
    profile: PenaltyProfile = field(default_factory=PenaltyProfile)
    typical: Array | None = None
    """The size of each column's ordinary cells in `frame`, where that is not its spread."""

    @classmethod
    def of(
        cls,
        moments: Spreads,
        settings: Statement,
        l2: float = 0.0,
        names: Sequence[str] | None = None,
    ) -> "Coordinates":
        family, mean, spread = settings.family, moments.mean[:-1], moments.scale[:-1]
        varies, profile = spread > 0, settings.profile(len(mean), names)
        frame = Standardizer(mean, np.where(varies, spread, 1))
        y_mean, y_scale = float(moments.mean[-1]), float(moments.scale[-1]) or 1
        if family.degree:
            frame = Standardizer(mean, frame.x_scale, y_mean, y_scale)
        if settings.standardize:
            return cls(frame, frame, varies * 1.0, family.degree, profile)
        if l2:
            # A ridge on raw weights swamps small columns. This scale evens the Hessian's diagonal.
            curvature = family.usual_curvature(y_mean or y_scale)
            ridge = math.sqrt(2 * l2 / curvature * frame.y_scale ** (2 - family.degree))
            factors = 1 if profile.l2_factors is None else profile.l2_factors
            scale = np.hypot(spread, ridge * np.sqrt(factors))
            frame = replace(frame, x_scale=np.where(scale > 0, scale, 1))
        raw = Standardizer.identity(len(mean))
        return cls(raw, frame, spread / frame.x_scale, family.degree, profile)

    @cached_property
    def unit(self) -> float:
        return self.frame.y_scale / self.stated.y_scale

    @cached_property
    def typical_row(self) -> Array:
        return np.append(1, self.spread if self.typical is None else self.typical)

    @cached_property
    def wild(self) -> Array:
        """The columns in which a few cells dwarf all others."""
        return np.flatnonzero(self.typical_row[1:] < _WILD * self.spread)

    def with_cell_sizes(self, columns: Array, centre: Array, typical: Array) -> "Coordinates":
        """With these columns' ordinary cells known, in raw units. Wild ones are centred on them."""
        sizes, mean = self.spread.copy(), self.frame.x_mean.copy()
        sizes[columns] = typical / self.frame.x_scale[columns]
        known = replace(self, typical=sizes)
        if not len(known.wild) or not mean.any():  # With no intercept, nothing is centred.
            return known
        wild = np.isin(columns, known.wild)
        mean[columns[wild]] = centre[wild]
        return replace(known, frame=replace(self.frame, x_mean=mean))

    @cached_property
    def resolution(self) -> Array:
        """How finely float64 can tell values of each column apart, in `frame`."""
        return EPSILON * np.abs(self.frame.x_mean) / self.frame.x_scale * (self.spread > 0)

    def in_units(self, loss: Any, unit: float) -> Any:
        """A loss in `frame`, for a target that is `unit` times as large."""
        for _ in range(self.degree):  # The power alone might overflow.
            loss = loss * unit
        return loss

    def penalty(self, l1: float, l2: float) -> Penalty:
        """The penalty with those strengths in stated coordinates, as solvers must see it."""
        return self._penalty(l1, l2, self.frame)

    def stated_penalty(self, l1: float, l2: float) -> Penalty:
        return self._penalty(l1, l2, self.stated)

    def _penalty(self, l1: float, l2: float, frame: Standardizer) -> Penalty:
        profile, strengths = self.profile, np.zeros((2, len(self.spread) + 1))
        if l1 or l2:
            ratio, unit = self.stated.x_scale / frame.x_scale, frame.y_scale / self.stated.y_scale
            strengths[0, 1:] = l1 * unit ** (1 - self.degree) * ratio
            strengths[1, 1:] = l2 * unit ** (2 - self.degree) * ratio * ratio
            for row, factors in zip(
                strengths, (profile.l1_factors, profile.l2_factors), strict=True
            ):
                if factors is not None:
                    row[1:] *= factors
        if profile.bounds is None:
            return Penalty(strengths[0], strengths[1])
        bounds = profile.bounds * frame.x_scale / frame.y_scale
        return Penalty(strengths[0], strengths[1], np.hstack([[[-math.inf], [math.inf]], bounds]))

    def to_frame(self, theta: Array) -> Array:
        """Weights in stated coordinates, as the same model in `frame`."""
        if self.stated is self.frame:
            return theta
        moved = theta * self._stretch
        moved[:, 0] += theta @ self._shift + self._target_shift
        moved /= self.unit
        return moved

    def stated_gradient(self, gradient: Array) -> Array:
        """A gradient in `frame`, as the gradient of the stated F in stated coordinates."""
        if self.stated is self.frame:
            return gradient
        return self.unit ** (self.degree - 1) * (
            gradient * self._stretch + gradient[:, :1] * self._shift
        )

    def stated_row_square(self) -> float:
        """The mean of ‖[1, row]‖² in stated coordinates."""
        return float(
            1 + np.square(self._stretch[1:] * self.spread).sum() + self._shift @ self._shift
        )

    def with_columns(self, columns: Array) -> "Coordinates":
        stated, frame = self.stated.with_columns(columns), self.frame.with_columns(columns)
        profile = self.profile.with_columns(columns)
        typical = self.typical_row[1:][columns]
        return Coordinates(stated, frame, self.spread[columns], self.degree, profile, typical)

    @cached_property
    def _stretch(self) -> Array:
        return np.concatenate([[1], self.frame.x_scale / self.stated.x_scale])

    @cached_property
    def _shift(self) -> Array:
        apart = self.frame.x_mean - self.stated.x_mean
        return np.concatenate([[0], apart / self.stated.x_scale])

    @cached_property
    def _target_shift(self) -> float:
        return (self.stated.y_mean - self.frame.y_mean) / self.stated.y_scale
