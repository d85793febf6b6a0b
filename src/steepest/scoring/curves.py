"""A ranking's curves with few enough points to save and to draw."""

from bisect import bisect_left
from itertools import pairwise
from typing import Self

import msgspec
import numpy as np

from steepest.scoring.ranking import RankedScores
from steepest.types import Array

POINTS = 200  # closer together than a figure shows
CALIBRATION_BINS = 10  # deciles, as in Hosmer and Lemeshow's table
DECIMALS = 6

Line = tuple[list[float], list[float]]


class Curves(msgspec.Struct, frozen=True):
    roc: Line
    """The false and the true positive rate."""
    precision_recall: Line
    """Recall and precision."""
    calibration: Line | None
    """The mean probability and the share of positives, in groups of about equal weight."""

    def __post_init__(self) -> None:
        lines = self.roc, self.precision_recall, self.calibration or self.roc
        if any(not 0 < len(x) == len(y) for x, y in lines):
            raise ValueError("a curve needs both coordinates of each point")

    @classmethod
    def of(cls, ranking: RankedScores | None, probabilities: bool) -> Self | None:
        """`probabilities` says whether the ranking's scores are such. None without both classes."""
        if ranking is None or (cuts := ranking.cuts) is None:
            return None
        calibration = _line(*_calibration(ranking)) if probabilities else None
        return cls(_thinned(*cuts.roc), _thinned(cuts.recall, cuts.precision), calibration)


def _calibration(ranking: RankedScores) -> tuple[Array, Array]:
    sides = ranking.tallies
    passed = [np.r_[0, weights.cumsum()] for _, weights in sides]

    def weight_to(chance: float) -> float:
        pairs = zip(sides, passed, strict=True)
        return sum(sums[chances.searchsorted(chance, "right")] for (chances, _), sums in pairs)

    def edge(weight: float) -> float:
        """The least chance of either side up to which the rows weigh this much."""
        places = ((chances, bisect_left(chances, weight, key=weight_to)) for chances, _ in sides)
        return min(chances[k] for chances, k in places if k < len(chances))

    shares = np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS
    edges = [-np.inf, *map(edge, weight_to(np.inf) * shares), np.inf]
    sums = np.zeros((2, CALIBRATION_BINS, 2))  # on each side, in each bin: weight, and expected
    for side, (chances, weights) in enumerate(sides):
        for k, ends in enumerate(pairwise(chances.searchsorted(edges, "right"))):
            rows = slice(*ends)
            sums[side, k] = weights[rows].sum(), (weights[rows] * chances[rows]).sum()
    total, expected = sums.sum(axis=0).T
    used = total > 0
    return expected[used] / total[used], sums[0, used, 0] / total[used]


def _thinned(x: Array, y: Array) -> Line:
    """Points about evenly spaced along the curve, with both of its ends."""
    if len(x) > POINTS:
        along = np.r_[0, (np.abs(np.diff(x)) + np.abs(np.diff(y))).cumsum()]
        kept = np.unique(along.searchsorted(np.linspace(0, along[-1], POINTS)))
        x, y = x[kept], y[kept]
    return _line(x, y)


def _line(x: Array, y: Array) -> Line:
    return x.round(DECIMALS).tolist(), y.round(DECIMALS).tolist()
