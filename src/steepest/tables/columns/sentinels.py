"""Codes such as -999, which stand for a missing number and lie far outside the real ones."""

import re
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import polars as pl

from steepest.tables.columns.survey import Tally
from steepest.types import Array

MOST_CODES = 3  # at each end, as for "refused", "does not know" and "not asked"
VARIED = 10  # with this many distinct values, the others show what is far from them
_KEPT = MOST_CODES + VARIED

# What people type to fill a field: 99, 998, 99.9, 7777, -9.
_FILLER = re.compile(r"-?(9+[789]|([678])\2\2+)|-9")
# How far out a code lies, in ranges of the other values. A filler may be nearer than any other
# number, though not as near as a cap at 99999 is. Below values that are never negative, the sign
# says nearly enough; but -1 might be a step on a scale.
FAR, FAR_FILLER, FAR_NEGATIVE, FAR_SMALL_NEGATIVE = 10, 2, 0.05, 0.25


@dataclass(frozen=True)
class Ends:
    """A column's lowest and highest distinct values, and how often each comes."""

    values: Array
    counts: Array

    @classmethod
    def of(cls, values: pl.Series) -> Self:
        return cls._trimmed(*np.unique(values.drop_nulls().to_numpy(), return_counts=True))

    def __add__(self, other: Self) -> Self:
        values, places = np.unique(np.r_[self.values, other.values], return_inverse=True)
        return self._trimmed(values, np.bincount(places, np.r_[self.counts, other.counts]))

    @classmethod
    def _trimmed(cls, values: Array, counts: Array) -> Self:
        middle = slice(_KEPT, -_KEPT)
        return cls(np.delete(values, middle), np.delete(counts, middle))

    @property
    def few(self) -> bool:
        """Whether the values are so few that they may all be classes."""
        return len(self.values) < VARIED

    def codes(self, rows: int, fillers_only: bool) -> dict[float, int]:
        """Return each code among the column's `rows` values, with its count."""
        n = len(self.values)
        cuts = sorted(product(range(MOST_CODES + 1), repeat=2), key=sum, reverse=True)
        for below, above in cuts:
            others = self.values[below : max(n - above, 0)].tolist()
            outer = [*range(below), *range(n - above, n)]
            if len(others) > 1:
                found = {float(self.values[j]): int(self.counts[j]) for j in outer}
                if all(
                    _is_filler(value, count, others, rows)
                    or (not fillers_only and 2 * count < rows and _is_far(value, count, others))
                    for value, count in found.items()
                ):
                    return found
        return {}


def may_hold_codes(tally: Tally) -> bool:
    """Whether the column's extremes are worth a closer look."""
    return any(
        (value % 1 == 0 and (value < 0 or value > VARIED)) or _looks_like_filler(value)
        for value in (tally.low, tally.high)
    )


def _looks_like_filler(value: float) -> bool:
    # Seven digits, since -99.9 may have been stored in single precision.
    digits = f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}".replace(".", "")
    return bool(_FILLER.fullmatch(digits))


def _distance(value: float, others: list[float]) -> float:
    return max(others[0] - value, value - others[-1]) / (others[-1] - others[0])


def _is_filler(value: float, count: int, others: list[float], rows: int) -> bool:
    if count < 2 or not _looks_like_filler(value):
        return False
    apart = abs(value) > 2 * max(-others[0], others[-1]) and _distance(value, others) >= FAR_FILLER
    return (apart and rows >= VARIED) or value < 0 <= others[0]


def _is_far(value: float, count: int, others: list[float]) -> bool:
    if count < 3 or value % 1 or not value or len(others) < VARIED:
        return False
    if value < 0 <= others[0]:
        return _distance(value, others) >= (FAR_NEGATIVE if value < -VARIED else FAR_SMALL_NEGATIVE)
    return _distance(value, others) >= FAR
