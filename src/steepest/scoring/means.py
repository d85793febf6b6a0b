"""Weighted means that can be added, and that neither overflow nor vanish."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from steepest.types import Array

# A sum of squares between these has lost nothing to overflow or underflow.
_SAFE = (1e-200, 1e200)


@dataclass(frozen=True)
class Mean:
    weight: float
    value: float

    @classmethod
    def of(cls, values: Array, weights: Array | None) -> Self:
        if weights is None:
            return cls(len(values), float(values.mean(dtype=np.float64)))
        weight = float(weights.sum())
        return cls(weight, weight and float(values @ (weights / weight)))

    def __add__(self, other: Self) -> Self:
        share = self.share_of(other)
        return type(self)(
            self.weight + other.weight, self.value + share * (other.value - self.value)
        )

    def share_of(self, other: Self) -> float:
        """The part of the joint weight that `other` has."""
        return other.weight and other.weight / (self.weight + other.weight)


@dataclass(frozen=True)
class MeanSquare:
    """`mean` is that of the squares of the values divided by `unit`, a power of two."""

    mean: Mean
    unit: float = 1.0

    @classmethod
    def of(cls, values: Array, weights: Array | None) -> Self:
        with np.errstate(all="ignore"):
            if _SAFE[0] < (mean := Mean.of(np.square(values), weights)).value < _SAFE[1]:
                return cls(mean)
            unit = math.ldexp(1, math.frexp(np.abs(values).max() or math.ulp(0))[1] - 1)
            return cls(Mean.of(np.square(values / unit), weights), unit)

    def __add__(self, other: Self) -> Self:
        unit = max(self.unit, other.unit)
        return type(self)(self._in(unit) + other._in(unit), unit)

    def plus_square(self, value: float) -> Self:
        """The mean if each square were larger by that of `value`."""
        other = self.of(np.array([value]), None)
        unit = max(self.unit, other.unit)
        return type(self)(
            Mean(self.mean.weight, self._in(unit).value + other._in(unit).value), unit
        )

    @property
    def value(self) -> float:
        """Infinite if it overflows, which the root does not."""
        return self.mean.value * self.unit * self.unit

    @property
    def root(self) -> float:
        return math.sqrt(self.mean.value) * self.unit

    def _in(self, unit: float) -> Mean:
        return Mean(self.mean.weight, self.mean.value * (self.unit / unit) ** 2)


@dataclass(frozen=True)
class Variance:
    """The mean and the variance, merged as Chan, Golub and LeVeque do."""

    mean: Mean
    about_mean: MeanSquare

    @classmethod
    def of(cls, values: Array, weights: Array | None) -> Self:
        # Measured from one of them, equal values have exactly no spread.
        first = float(values[0 if weights is None else weights.argmax()])
        shifted = values - first
        mean = Mean.of(shifted, weights)
        shifted -= mean.value
        return cls(Mean(mean.weight, first + mean.value), MeanSquare.of(shifted, weights))

    def __add__(self, other: Self) -> Self:
        share = self.mean.share_of(other.mean)
        between = (other.mean.value - self.mean.value) * math.sqrt(share * (1 - share))
        variance = (self.about_mean + other.about_mean).plus_square(between)
        return type(self)(self.mean + other.mean, variance)
