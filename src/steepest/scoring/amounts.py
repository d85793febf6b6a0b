"""The scores of a regression."""

import math
from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from steepest.scoring.means import Mean, MeanSquare, Variance
from steepest.types import Array


class AmountScores(msgspec.Struct, frozen=True, tag="regression", tag_field="task"):
    """A score is None where it does not apply, or overflows."""

    rows: int
    mse: float | None
    rmse: float
    r2: float | None
    mae: float | None = None
    deviance: float | None = None
    pinball: float | None = None
    baseline: "AmountScores | None" = None


@dataclass(frozen=True)
class AmountSums:
    rows: int
    target: Variance
    error: MeanSquare
    means: dict[str, Mean]
    """By their names among the scores."""
    negatives: int
    """Predictions below zero."""

    @classmethod
    def of(cls, y: Array, predicted: Array, weights: Array | None, **losses: Array) -> Self:
        """`losses` has each row's part in any further score."""
        errors = predicted - y
        losses["mae"] = np.abs(errors)
        return cls(
            len(y),
            Variance.of(y, weights),
            MeanSquare.of(errors, weights),
            {name: Mean.of(values, weights) for name, values in losses.items()},
            int(np.count_nonzero(predicted < 0)),
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.rows + other.rows,
            self.target + other.target,
            self.error + other.error,
            {name: mean + other.means[name] for name, mean in self.means.items()},
            self.negatives + other.negatives,
        )

    def of_best_constant(self) -> Self:
        """The sums of the same rows if each got their mean, as far as these show them."""
        return replace(self, error=self.target.about_mean, means={})

    @property
    def r2(self) -> float:
        """1 − mse/variance, and NaN if the target does not vary."""
        deviation = self.target.about_mean.root
        ratio = self.error.root / deviation if deviation else math.nan
        return 1 - ratio * ratio

    def scores(self, baseline: Self | None = None) -> AmountScores:
        return AmountScores(
            self.rows,
            _finite(self.error.value),
            self.error.root,
            _finite(self.r2),
            **{name: _finite(mean.value) for name, mean in self.means.items()},
            baseline=baseline.scores() if baseline else None,
        )


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
