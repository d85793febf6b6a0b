"""Telling ids and row counters from measurements, where both are distinct whole numbers.

Three things give an id away: its name; values so close together that a measurement would have
repeated itself; and an order that is the target's, because the rows were sorted and then numbered.
"""

import re
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl

from steepest.tables.columns.codes import YEARS
from steepest.tables.columns.survey import Tally
from steepest.types import Array

ID_SHARE = 0.95  # of distinct values; real tables have a few rows twice
COUNTER_GAPS = 1.2  # a counter still looks like one when a few of its rows have been deleted
FEWEST_ROWS = 20  # fewer whole numbers are often distinct by chance
SORTED_ROWS = 100  # fewer may be a designed experiment whose outcome changes at a threshold

# A measurement that should repeat itself this often fails to do so once in 20,000 tables.
REPEATS_DUE = 10
DENSE = (
    0.1  # of the whole numbers in reach. Sparser ones may be a meter's readings, which only rise
)
LEAST_SERIAL = 1000  # runs that start lower are also days, degrees and wavelengths
LONG_SERIAL = 6  # digits, if all of a column's numbers have as many
# Sorted random values rise in steps that differ by as much as their size; a trend's do not.
ROUGH = 0.85
_NEIGHBOURS = 8  # over which the values' density is measured

# A name that says so, or none at all in a header that names the other columns.
_ID = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|id[ _.-].*|[psu]id|index|idx|key|order|obs|#|n[or]\.?"
    r"|s\.? ?no\.?|(row|serial|record|seq)s?[ _.]?(n[or]?\.?|num|number|names?)?|unnamed:? ?\d+)"
    r"|.*[a-z]I[dD]|ID[a-z].*|[Ii]d[A-Z].*"
)
# "The number of" a thing, unless the thing is a stretch of time.
_NUMBER_OF = re.compile(
    r"(?!(?i:year|quarter|month|week|day|hour|period))"
    r".*([ _.-]|(?<=[a-z])(?=[A-Z]))(?i:n[or]\.?|num|number|code|key|ref|#)"
)
# A name that leaves it to the values: "customerid" but also "acid", and a headerless first column.
_COUNTER = re.compile(r"(?i:.*id)|column1")


def named_like_id(name: str) -> bool:
    """Whether distinct whole numbers under this name are ids, however few they are."""
    return bool(_ID.fullmatch(name))


def may_identify(tally: Tally) -> bool:
    """Whether a column's range has room for a whole number of its own in nearly every row."""
    whole = tally.low % 1 == 0 and tally.high % 1 == 0
    return whole and tally.high - tally.low + 1 >= max(3, ID_SHARE * tally.count)


@dataclass(frozen=True)
class Numbering:
    """How a column's numbers are spread and ordered. Each batch is counted on its own."""

    distinct: int = 0
    """Whole numbers only."""
    repeats_due: float = 0.0
    """Among independent draws that lie as close together."""
    unsorted: int = 0
    """Batches whose rows are not in the order of this column."""
    unranked: int = 0
    """Batches in which this column's order is not the target's."""
    slopes: float = 0.0
    slope_changes: float = 0.0
    """Of the target from one value to the next: the sums of their sizes."""

    @classmethod
    def of(cls, values: pl.Series, target: pl.Series) -> Self:
        target, x = target.filter(values.is_not_null()), values.drop_nulls().to_numpy()
        distinct = np.unique(x)
        if 2 * len(distinct) <= len(x) or (distinct % 1).any():
            return cls()
        k = min(_NEIGHBOURS, len(distinct) - 1)
        due = len(x) / 2 * np.mean(k / (distinct[k:] - distinct[:-k])) if k else 0.0
        y, ranked = target.gather(np.unique(x, return_index=True)[1]), True
        if y.dtype != pl.Float64:  # classes are in order if each is one run
            y, ranked = y.cast(pl.String).rle_id(), len(y.rle()) == y.n_unique()
        steps = np.diff(y.to_numpy().astype(float))
        slopes = steps / np.diff(distinct)
        rising, ranked = _one_way(np.diff(x)), ranked and _one_way(steps)
        sizes = (float(np.abs(each).sum()) for each in (slopes, np.diff(slopes)))
        return cls(len(distinct), float(due), int(not rising), int(not ranked), *sizes)

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def counts_rows(self, tally: Tally) -> bool:
        """Whether the column goes 0, 1, 2 or 1, 2, 3 down the rows."""
        close = tally.high - tally.low < COUNTER_GAPS * tally.count
        return self._is_distinct(tally) and close and not self.unsorted and tally.low in (0, 1)

    def is_id(self, name: str, tally: Tally, alone: bool) -> bool:
        """`alone` says that there is no other column, so that only the name can tell."""
        if not self._is_distinct(tally):
            return False
        if named_like_id(name) or (tally.count >= FEWEST_ROWS and _NUMBER_OF.fullmatch(name)):
            return True
        if alone or _reads_as_time(tally):
            return False
        if _COUNTER.fullmatch(name) and self.counts_rows(tally):
            return True
        density = max(2 * self.repeats_due / tally.count, tally.count / (tally.high - tally.low))
        repeats = tally.count - self.distinct
        dealt_out = density >= DENSE and self.repeats_due >= REPEATS_DUE * max(repeats, 1)
        ranks_target = not self.unranked and self.slope_changes >= ROUGH * self.slopes
        sorted_first = ranks_target and tally.count >= SORTED_ROWS
        if dealt_out:
            return sorted_first or tally.low >= LEAST_SERIAL
        same_digits = len(f"{tally.low:.0f}") == len(f"{tally.high:.0f}") >= LONG_SERIAL
        return sorted_first and same_digits and not self.unsorted

    def _is_distinct(self, tally: Tally) -> bool:
        return self.distinct >= max(3, ID_SHARE * tally.count)


def _one_way(steps: Array) -> bool:
    return bool((steps >= 0).all() or (steps <= 0).all())


def _reads_as_time(tally: Tally) -> bool:
    """Whether both ends are years, dates such as 202401 or 20240131, or recent Unix times."""

    def is_time(value: int) -> bool:
        with suppress(KeyError, ValueError):
            pattern = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d"}[len(str(value))]
            return YEARS[0] <= datetime.strptime(str(value), pattern).year <= YEARS[1]
        return any(1.1e9 <= value / unit <= 2.2e9 for unit in (1, 1e3))

    return is_time(int(tally.low)) and is_time(int(tally.high))
