"""A ranking's curves with few enough points to save and to draw."""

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
    (ups, up_weights), (downs, down_weights) = ranking.tallies
    chances, weights = np.r_[ups, downs], np.r_[up_weights, down_weights]
    order = chances.argsort(kind="stable")  # of two sorted runs, so it takes linear time
    passed = weights[order].cumsum()
    marks = passed.searchsorted(passed[-1] * np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
    bins = chances[order[marks]].searchsorted(chances)
    total, expected, observed = (
        np.bincount(bins[: len(each)], each, CALIBRATION_BINS)
        for each in (weights, weights * chances, up_weights)
    )
    used = total > 0
    return expected[used] / total[used], observed[used] / total[used]


def _thinned(x: Array, y: Array) -> Line:
    """Points about evenly spaced along the curve, with both of its ends."""
    if len(x) > POINTS:
        along = np.r_[0, (np.abs(np.diff(x)) + np.abs(np.diff(y))).cumsum()]
        kept = np.unique(along.searchsorted(np.linspace(0, along[-1], POINTS)))
        x, y = x[kept], y[kept]
    return _line(x, y)


def _line(x: Array, y: Array) -> Line:
    return x.round(DECIMALS).tolist(), y.round(DECIMALS).tolist()
