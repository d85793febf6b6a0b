"""Sums over all rows that compare the residuals with the variance that the family expects."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from steepest.inference.observations import Observed, Observer
from steepest.rows.block import Block
from steepest.rows.threads import add

# Too much variance makes intervals too short, so less evidence of it will do than of too little.
_OVER, _UNDER = 2.0, -3.5
# A variance that is off by less than this share moves the coverage by half a point.
_MATERIAL = 0.05


class Dispersion(NamedTuple):
    """With e an observation's weighted derivative, and v its weighted information."""

    squares: float
    """Σe²."""
    information: float
    """Σv."""
    pearson: float
    """Σe²/v."""
    information_squares: float
    inverse_information: float

    @classmethod
    def sums(cls, observer: Observer, block: Block) -> tuple | None:
        return reduce(add, map(_sums, observer.parts(block)), None)

    def departure(self, unit: float, count: float, freedom: float) -> float | None:
        """For counts, where Var(e) = unit·v: the ratio of the variance to that, if it is seen to
        differ from 1. A count's fourth cumulant is at most its variance, which bounds chance."""
        expected, kept = self.information / unit, freedom / count
        ratios = self.squares / unit**2 / expected / kept, self.pearson / unit / freedom
        chances = (
            math.sqrt(expected + 2 * self.information_squares / unit**2) / expected,
            math.sqrt(2 * count + self.inverse_information * unit) / count,
        )
        for ratio, chance in zip(ratios, chances, strict=True):
            if abs(ratio - 1) > _MATERIAL and not _UNDER < (ratio - 1) / chance < _OVER:
                return ratio
        return None


def _sums(seen: Observed) -> tuple[float, ...]:
    squares = np.square(seen.importance * seen.derivative[:, 0])
    information = seen.importance * seen.information[:, 0]
    inverse = np.where(information > 0, 1 / information, 0)
    each = squares, information, squares * inverse, information * information, inverse
    return tuple(float(np.dot(seen.repeats, values)) for values in each)
