"""Finding the rows of a matrix that are the sums of runs of other rows, beyond what luck explains.

A cell x that meets a sum s, in a column whose values move in steps of u, does so by luck with a
chance of about max(2·|x − s|, u) / |s|.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from steepest.types import Array

NEAR = 0.005  # published parts are rounded, so they miss their total by a little

# The largest chances of luck that are accepted: for each link in a chain of subtotals; for a whole
# chain, or a lone total of ordinary size; for one that stands out; and for any that only one of
# several columns speaks for.
LINK, CHAIN, ALONE, ONE_COLUMN = 2e-2, 1e-6, 1e-3, 1e-5
TOWERING = 3  # times any other in each column: so rare a row needs only the evidence of a link
# A column that is worked out from a few coarse ones has many digits and yet few possible values.
# So its step counts as no less than its closest values' distance over this.
FINEST = 100
LABEL = 0.02  # the chance that a row of data has a word such as "Total", or a word among numbers

_FIRST_WINDOW = 64  # rows searched for the next subtotal; then four times as many, and so on
_SAMPLE_ROWS = 1000  # show how far apart a column's values lie
_LEVELS_BACK = 256  # a total of subtotals reaches back over at most this many, or over all

_Link = tuple[int, Array, float]
"""A row, the sums that it meets, and the chance that this is luck."""


@dataclass
class Runs:
    """The column sums of the ordinary rows so far, and what they were where each run began."""

    sums: Array
    starts: list[Array] = field(default_factory=list)
    openings: list[Array] = field(default_factory=list)
    """The starts of sheets."""
    added: Array | None = None
    """Once the sheet has shown a subtotal, the columns that it adds up. More are expected."""

    def restarted(self) -> "Runs":
        return Runs(self.sums, [self.sums], [*self.openings, self.sums])

    def origins(self) -> list[Array]:
        """Where a total of several runs may reach back to."""
        return [np.zeros_like(self.sums), *self.openings[-1:], *self.starts[-_LEVELS_BACK:]]


@dataclass(frozen=True)
class Cells:
    """A batch's numbers, with 0 in the gaps."""

    X: Array
    is_labelled: Callable[[int], bool]
    known_spacing: Array | None = None

    def reversed(self) -> "Cells":
        return Cells(self.X[::-1], lambda row: self.is_labelled(len(self.X) - 1 - row))

    def only(self, row: int, labelled: bool) -> "Cells":
        return Cells(self.X[[row]], lambda _: labelled, self.spacing)

    @cached_property
    def spacing(self) -> Array:
        """The step that each column's values move in."""
        if self.known_spacing is not None:
            return self.known_spacing
        return np.array([_step(column) for column in self.X[:_SAMPLE_ROWS].T])

    @np.errstate(all="ignore")
    def is_total(self, row: int, sums: Array) -> bool:
        """Whether this row, with no subtotals to back it, is surely the total of `sums`."""
        sizes = np.abs(self.X[:, meets(self.X[row], sums)])
        own, others = sizes[row], np.delete(sizes, row, axis=0).max(axis=0, initial=0)
        most = CHAIN
        if self.is_labelled(row) or (len(sums) > 1 and (own > others).any()):
            most = LINK if len(own) > 1 and (own > TOWERING * others).all() else ALONE
        return self._chance(row, sums, slice(None)) <= most

    def totals_below(self, runs: Runs) -> tuple[list[int], Runs]:
        """Return the rows that sum the rows above them, and the runs after this batch."""
        nothing = np.zeros_like(runs.sums)
        if runs.added is not None:
            return self._chain(runs, 0)[:2]
        begun = runs.starts[-1] if runs.starts else nothing
        origins = {tuple(each): each for each in (begun, nothing)}
        if (np.abs(self.X[0]) >= np.abs(self.X).max(axis=0)).sum() >= min(2, len(nothing)):
            origins[()] = begun + self.X[0]  # the first row may be the grand total
        for origin in origins.values():
            for row, sums, _ in self.links(0, runs.sums - origin, None):
                added = meets(self.X[row], sums)
                trial = Runs(runs.sums, [origin], runs.openings, added)
                rows, after, chance = self._chain(trial, row)
                if len(rows) > 1 and chance <= CHAIN:
                    return rows, after
                if self.is_total(row, sums):
                    rest = runs.sums + np.delete(self.X, row, axis=0).sum(axis=0)
                    return [row], Runs(rest, [origin + sums], runs.openings, added)
        return [], Runs(runs.sums + self.X.sum(axis=0), runs.starts, runs.openings)

    def _chain(self, runs: Runs, first: int) -> tuple[list[int], Runs, float]:
        """Follow subtotals from row `first` on. Also return the chance that all are luck."""
        runs = Runs(runs.sums, list(runs.starts), runs.openings, runs.added)
        rows, start, joint, length = list[int](), 0, 1.0, 0
        while start < len(self.X):
            carried = runs.sums - runs.starts[-1]
            link = None
            if not carried.any() and (rows or not first):
                link = self._total_of_runs(start, runs) or self._as_before(start, length, runs)
            links = (each for each in self.links(start, carried, runs.added) if each[0] >= first)
            if not (link := link or next(links, None)):
                break
            row, _, chance = link
            joint *= chance if row > start + 1 else 1  # a row that repeats one proves nothing
            runs.sums = runs.sums + self.X[start:row].sum(axis=0)
            runs.starts.append(runs.sums)
            rows.append(row)
            start, length = row + 1, row - start or length
        runs.sums = runs.sums + self.X[start:].sum(axis=0)
        return rows, runs, joint

    def _total_of_runs(self, row: int, runs: Runs) -> _Link | None:
        """Right below a subtotal may stand the total of several."""
        choices = runs.sums - np.array(runs.origins())
        sums = choices[meets(self.X[row], choices).sum(axis=1).argmax()]
        fits = _agrees(meets(self.X[row], sums), runs.added)
        chance = self._chance(row, sums, slice(row, row + 1)) if fits else 1.0
        return (row, sums, chance) if chance <= ALONE else None

    def _as_before(self, start: int, length: int, runs: Runs) -> _Link | None:
        """A run as long as the last needs only the right sums, however small they are."""
        row, sums = start + length, self.X[start : start + length].sum(axis=0)
        if length < 2 or row >= len(self.X):
            return None
        if not np.isclose(self.X[row], sums, NEAR, 1e-9 * np.abs(self.X[start]))[runs.added].all():
            return None
        return row, sums, min(self._chance(row, sums, slice(start, row)), 1.0)

    def links(self, start: int, carried: Array, added: Array | None) -> Iterator[_Link]:
        """Yield each row that may sum `carried` and the rows from `start`."""
        done, size = 0, _FIRST_WINDOW
        while start + done < len(self.X):
            window = self.X[start : start + size + 1]
            sums = np.empty_like(window)
            sums[0], sums[1:] = carried, window[:-1]
            near = meets(window, np.cumsum(sums, axis=0, out=sums))
            doubling = near[1:] & near[:-1]  # as in 1, 2, 4, 8, where each is the sum so far
            near[1:] &= ~doubling
            near[:-1] &= ~doubling
            for row in (done + np.flatnonzero(_agrees(near[done:size], added))).tolist():
                # A group of one row has its copy for a subtotal. But series change slowly too.
                lone = row and (sums[row] == window[row - 1]).all()
                if lone and (added is None or (window[row] != sums[row])[added].any()):
                    continue
                meant = np.where(near[row], sums[row], 0)
                if (chance := self._chance(start + row, meant, slice(start, start + row))) <= LINK:
                    yield start + row, sums[row], chance
            done, size = size, size * (4 if size < _SAMPLE_ROWS else len(self.X))

    def _chance(self, row: int, sums: Array, rivals: slice) -> float:
        """The chance that this row, or one as large among `rivals`, meets the sums by luck."""
        x = self.X[row]
        each = np.maximum(2 * np.abs(x - sums), self.spacing) / np.abs(sums)
        met = meets(x, sums) & (each < 0.5)
        if not met.any():
            return 1.0
        # Columns that are multiples of each other are one witness.
        witnesses = np.unique(np.log(np.maximum(each[met], 1e-12)).round(6))
        tries = max((np.abs(self.X[rivals][:, met]) > np.abs(x[met]) / 2).all(axis=1).sum(), 1)
        chance = tries * math.comb(np.count_nonzero(x), int(met.sum())) * np.exp(witnesses.sum())
        if self.is_labelled(row):
            return chance * LABEL
        lonely = met.sum() == 1 < np.count_nonzero(x)
        return 1.0 if lonely and chance > ONE_COLUMN else chance


def _step(values: Array) -> float:
    """Return the greatest common divisor of some floats, by Euclid's algorithm."""
    gaps = np.diff(np.unique(np.append(values, 0)))
    rounding = 1e-7 * np.abs(values).mean()  # of single precision
    rests = gaps = gaps[gaps > rounding]
    if len(gaps) and np.median(gaps) < 1.5 * gaps.min():  # even steps, however they were rounded
        return gaps.min()
    step = math.inf
    while len(rests):
        step = rests.min()
        rests = np.abs(gaps - step * np.round(gaps / step))
        rests = rests[rests > rounding]
    return max(step, gaps.min() / FINEST) if len(gaps) else step


def meets(values: Array, sums: Array) -> Array:
    """Say which values are their sums, but for rounding."""
    return np.abs(values - sums) < NEAR * np.abs(sums)


def _agrees(near: Array, added: Array | None) -> Array:
    """Whether each row meets its sums in most of the columns that earlier totals did."""
    if added is None:
        return np.asarray(near.any(axis=-1))
    return 2 * near[..., added].sum(axis=-1) > added.sum()
