"""Rows of totals and subtotals, recognized by their sums as the rows stream past.

A row is a total if its numbers are the sums of the run of rows above it, of the run below it, or
of all other rows, and if luck does not explain that. A cell x that meets a sum s, in a column whose
values lie u apart, does so by luck with a chance of about max(2·|x − s|, u) / |s|.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from steepest.tables import names
from steepest.tables.columns.parser import FAULT, Parser
from steepest.tables.formats.layout import TOTAL
from steepest.tables.formats.sheet import LINE, Sheet
from steepest.types import Array

NEAR = 0.005  # published parts are rounded, so they miss their total by a little
MOST_COLUMNS = 32  # a total shows in far fewer, and wide tables should not pay for more

# The largest chances of luck that are accepted: for each link in a chain of subtotals; for a whole
# chain, or a lone total of ordinary size; for one that stands out; and for any that only one of
# several columns speaks for.
LINK, CHAIN, ALONE, ONE_COLUMN = 1e-2, 1e-6, 1e-3, 1e-5
LABEL = 0.02  # the chance that a row of data has a word such as "Total", or a word among numbers

OUTSIZED = 10  # times any other value: such a row may be the total of rows that are yet to come
_FIRST_WINDOW = 64  # rows searched for the next subtotal; then four times as many, and so on
_HEAD_ROWS = 2000
_SAMPLE_ROWS = 1000  # show how far apart a column's values lie
_PLACES_NAMED = 3
_LEVELS_BACK = 256  # a total of subtotals reaches back over at most this many, or over all

_Link = tuple[int, Array, float]
"""A row, the sums that it meets, and the chance that this is luck."""


class Totals:
    """Takes the totals out of a source's typed batches.

    `elsewhere` has the column sums of the parts of the source that other readers see. Unless it
    `waits`, no row is held back, and a total is found only if the rows of its sum have come.
    """

    def __init__(self, elsewhere: Mapping[str, float] | None = None, waits: bool = True) -> None:
        self._elsewhere, self._waits = elsewhere or {}, waits
        self._columns: list[str] = []
        self._runs, self._largest = _Runs(np.zeros(0)), np.zeros(0)
        self._sheet: Sheet | None = None
        self._withheld: list[tuple[pl.DataFrame, _Table, int, str]] = []
        self.places: list[str] = []
        """Where each total was."""
        self.doubtful = False
        """Some row that was let through may be a total of rows that this reader has not seen."""

    @property
    def sums(self) -> dict[str, float]:
        """Of the rows that have passed."""
        return dict(zip(self._columns, self._runs.sums.tolist(), strict=True))

    def notes(self) -> list[str]:
        """Return a note on the rows that were taken out, if any were."""
        count, places = len(self.places), "; ".join(self.places[:_PLACES_NAMED])
        note = (
            f"Skipped {names.counted(count, 'row')} of totals, whose numbers are the sums of other "
            f"rows ({places}{'; ...' * (count > _PLACES_NAMED)}). --keep-totals keeps such rows."
        )
        return [note] if count else []

    @np.errstate(all="ignore")
    def sift(self, batch: pl.DataFrame, parser: Parser) -> pl.DataFrame:
        """Return the batch less its totals, and less rows that only `rest` can judge."""
        sheet = parser.sheet
        if not self._columns and (numbers := parser.numbers):
            self._columns = numbers[:: -(-len(numbers) // MOST_COLUMNS)]
            self._largest = np.zeros(len(self._columns))
            self._runs = _Runs(self._largest)
        if not self._columns:
            return batch
        opens, self._sheet = sheet is not self._sheet, sheet
        columns = [_floats(batch.get_column(name)) for name in self._columns]
        if opens:
            self._runs, self._largest = self._runs.restarted(), _ordinary_size(batch, columns)
        if self._runs.added is None and (_magnitudes(columns) < self._largest).all():
            self._runs.sums = self._runs.sums + [values.sum() for values in columns]
            return batch
        X = _matrix(columns)
        table = _Table(X, lambda row: _is_labelled(batch, row))
        totals, self._runs = table.totals_below(self._runs)
        if opens and not totals:
            above, _ = table.reversed().totals_below(_Runs(np.zeros(X.shape[1])))
            totals = [len(X) - 1 - row for row in reversed(above)]
            self._runs.sums = self._runs.sums - X[totals].sum(axis=0)
        self.places += [sheet.place(batch[LINE][row]) for row in totals]
        if totals:
            batch = batch.filter(~np.isin(np.arange(len(X)), totals))
            table = _Table(np.delete(X, totals, axis=0), lambda row: _is_labelled(batch, row))
        return self._without_largest(batch, table, sheet) if batch.height > 2 else batch

    def rest(self) -> Iterator[pl.DataFrame]:
        """At the end of the source, yield the rows that were held back and are no totals."""
        elsewhere = [self._elsewhere.get(name, 0.0) for name in self._columns]
        for cells, table, row, place in self._withheld:
            sums = self._runs.sums
            sheets = np.diff([*self._runs.openings, sums], axis=0)
            if any(table.is_total(row, each) for each in (sums + elsewhere, *sheets)):
                self.places.append(place)
            else:
                self.doubtful = True
                yield cells

    def _without_largest(self, batch: pl.DataFrame, table: "_Table", sheet: Sheet) -> pl.DataFrame:
        """Drop the largest row if it sums all others, or hold it back if it may come to."""
        sizes = np.abs(table.X)
        row = int(np.bincount(sizes.argmax(axis=0)).argmax())
        own, place = sizes[row].copy(), sheet.place(batch[LINE][row])
        sizes[row] = 0
        others = sizes.max(axis=0)
        self._largest = _limit(others)
        outsized = np.count_nonzero(own > self._largest)
        # In a column that doubles, as 1, 2, 4, 8 does, the largest is nearly the sum of the rest.
        sums = np.where(_near(2 * others, own), 0, table.X.sum(axis=0) - table.X[row])
        if table.is_total(row, sums):
            self.places.append(place)
        elif self._waits and outsized >= max(min(2, len(own)), np.count_nonzero(own) / 2):
            cells = batch[[row]]
            self._withheld.append((cells, table.only(row, _is_labelled(cells, 0)), 0, place))
        else:
            return batch
        self._runs.sums = self._runs.sums - table.X[row]
        return batch.filter(np.arange(batch.height) != row)


@dataclass
class _Runs:
    """The column sums of the ordinary rows so far, and what they were where each run began."""

    sums: Array
    starts: list[Array] = field(default_factory=list)
    openings: list[Array] = field(default_factory=list)
    """The starts of sheets."""
    added: Array | None = None
    """Once the sheet has shown a subtotal, the columns that it adds up. More are expected."""

    def restarted(self) -> "_Runs":
        return _Runs(self.sums, [self.sums], [*self.openings, self.sums])

    def origins(self) -> list[Array]:
        """Where a total of several runs may reach back to."""
        return [np.zeros_like(self.sums), *self.openings[-1:], *self.starts[-_LEVELS_BACK:]]


@dataclass(frozen=True)
class _Table:
    """A batch's numbers, with 0 in the gaps."""

    X: Array
    is_labelled: Callable[[int], bool]
    known_spacing: Array | None = None

    def reversed(self) -> "_Table":
        return _Table(self.X[::-1], lambda row: self.is_labelled(len(self.X) - 1 - row))

    def only(self, row: int, labelled: bool) -> "_Table":
        return _Table(self.X[[row]], lambda _: labelled, self.spacing)

    @cached_property
    def spacing(self) -> Array:
        """The least distance between two values of each column, or between one and 0."""
        if self.known_spacing is not None:
            return self.known_spacing
        some = np.vstack([self.X[:_SAMPLE_ROWS], np.zeros(self.X.shape[1])])
        steps = np.diff(np.sort(some, axis=0), axis=0)
        return np.where(steps > 1e-9 * np.abs(some).mean(axis=0), steps, np.inf).min(axis=0)

    @np.errstate(all="ignore")
    def is_total(self, row: int, sums: Array) -> bool:
        """Whether this row, with no subtotals to back it, is surely the total of `sums`."""
        chance = self._chance(row, sums, slice(None))
        sizes = np.abs(self.X[:, _near(self.X[row], sums)])
        stands_out = len(sums) > 1 and (sizes[row] == sizes.max(axis=0)).any()
        return chance <= (ALONE if stands_out or self.is_labelled(row) else CHAIN)

    def totals_below(self, runs: _Runs) -> tuple[list[int], _Runs]:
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
                added = _near(self.X[row], sums)
                trial = _Runs(runs.sums, [origin], runs.openings, added)
                rows, after, chance = self._chain(trial, row)
                if len(rows) > 1 and chance <= CHAIN:
                    return rows, after
                if self.is_total(row, sums):
                    rest = runs.sums + np.delete(self.X, row, axis=0).sum(axis=0)
                    return [row], _Runs(rest, [origin + sums], runs.openings, added)
        return [], _Runs(runs.sums + self.X.sum(axis=0), runs.starts, runs.openings)

    def _chain(self, runs: _Runs, first: int) -> tuple[list[int], _Runs, float]:
        """Follow subtotals from row `first` on. Also return the chance that all are luck."""
        runs = _Runs(runs.sums, list(runs.starts), runs.openings, runs.added)
        rows, start, joint = list[int](), 0, 1.0
        while start < len(self.X):
            carried = runs.sums - runs.starts[-1]
            link = None
            if not carried.any() and (rows or not first):
                link = self._total_of_runs(start, runs)
            links = (each for each in self.links(start, carried, runs.added) if each[0] >= first)
            if not (link := link or next(links, None)):
                break
            row, _, chance = link
            joint *= chance if row > start + 1 else 1  # a row that repeats one proves nothing
            runs.sums = runs.sums + self.X[start:row].sum(axis=0)
            runs.starts.append(runs.sums)
            rows.append(row)
            start = row + 1
        runs.sums = runs.sums + self.X[start:].sum(axis=0)
        return rows, runs, joint

    def _total_of_runs(self, row: int, runs: _Runs) -> _Link | None:
        """Right below a subtotal may stand the total of several."""
        choices = runs.sums - np.array(runs.origins())
        sums = choices[_near(self.X[row], choices).sum(axis=1).argmax()]
        fits = _agrees(_near(self.X[row], sums), runs.added)
        chance = self._chance(row, sums, slice(row, row + 1)) if fits else 1.0
        return (row, sums, chance) if chance <= ALONE else None

    def links(self, start: int, carried: Array, added: Array | None) -> Iterator[_Link]:
        """Yield each row that may sum `carried` and the rows from `start`."""
        done, size = 0, _FIRST_WINDOW
        while start + done < len(self.X):
            window = self.X[start : start + size + 1]
            sums = np.empty_like(window)
            sums[0], sums[1:] = carried, window[:-1]
            near = _near(window, np.cumsum(sums, axis=0, out=sums))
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
        met = _near(x, sums) & (each < 0.5)
        if not met.any():
            return 1.0
        # Columns that are multiples of each other are one witness.
        witnesses = np.unique(np.log(np.maximum(each[met], 1e-12)).round(6))
        tries = 1 + (np.abs(self.X[rivals][:, met]) > np.abs(x[met]) / 2).all(axis=1).sum()
        chance = tries * math.comb(np.count_nonzero(x), int(met.sum())) * np.exp(witnesses.sum())
        if self.is_labelled(row):
            return chance * LABEL
        lonely = len(witnesses) == 1 < np.count_nonzero(x)
        return 1.0 if lonely and chance > ONE_COLUMN else chance


def _ordinary_size(batch: pl.DataFrame, columns: list[pl.Series]) -> Array:
    """Return the size below which no row of a long batch is a total; 0 if its head has doubts.

    A total of more rows than the head has is outsized.
    """
    if batch.height <= 2 * _HEAD_ROWS:
        return np.zeros(len(columns))
    X = _matrix([values.head(_HEAD_ROWS) for values in columns])
    heading = _near(X[0], X[1:].cumsum(axis=0)[1:]).sum(axis=1).max() >= min(2, len(columns))
    links = _Table(X, lambda row: _is_labelled(batch, row)).links(0, 0 * X[0], None)
    return np.zeros(len(columns)) if heading or any(links) else _limit(np.abs(X[2:]).max(axis=0))


def _limit(largest: Array) -> Array:
    return np.where(largest > 0, OUTSIZED * largest, np.inf)


def _matrix(columns: list[pl.Series]) -> Array:
    return np.array([values.fill_null(0).to_numpy() for values in columns]).T


def _near(values: Array, sums: Array) -> Array:
    return np.abs(values - sums) < NEAR * np.abs(sums)


def _agrees(near: Array, added: Array | None) -> Array:
    """Whether each row meets its sums in most of the columns that earlier totals did."""
    if added is None:
        return np.asarray(near.any(axis=-1))
    return 2 * near[..., added].sum(axis=-1) > added.sum()


def _floats(values: pl.Series) -> pl.Series:
    """A column that has turned out to hold levels has no sums."""
    return values if values.dtype == pl.Float64 else pl.zeros(len(values), eager=True)


def _magnitudes(columns: list[pl.Series]) -> Array:
    ends = np.array([(values.min() or 0, values.max() or 0) for values in columns])
    return np.abs(ends).max(axis=1)


def _is_labelled(batch: pl.DataFrame, row: int) -> bool:
    cells = batch.row(row, named=True)
    words = (word for cell in cells.values() if isinstance(cell, str) for word in cell.split())
    return bool(cells.get(FAULT)) or any(map(TOTAL.fullmatch, words))
