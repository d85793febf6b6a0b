"""Rows of totals and subtotals, taken out as the rows stream past.

A row is a total if its numbers are the sums of the run of rows above it, of the run below it, or
of all other rows.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from steepest.tables import names
from steepest.tables.columns.parser import FAULT, Parser
from steepest.tables.columns.runs import Cells, Runs, meets
from steepest.tables.formats.layout import TOTAL
from steepest.tables.formats.sheet import LINE, Sheet
from steepest.types import Array

MOST_COLUMNS = 32  # a total shows in far fewer, and wide tables should not pay for more

OUTSIZED = 10  # times any other value: such a row may be the total of rows that are yet to come
_HEAD_ROWS = 2000  # of a long batch, which alone are searched unless a later row is outsized
_PLACES_NAMED = 3


class Totals:
    """Takes the totals out of a source's typed batches.

    `elsewhere` has the column sums of the parts of the source that other readers see. Unless it
    `waits`, no row is held back, and a total is found only if the rows of its sum have come.
    """

    def __init__(self, elsewhere: Mapping[str, float] | None = None, waits: bool = True) -> None:
        self._elsewhere, self._waits = elsewhere or {}, waits
        self._columns: list[str] = []
        self._runs, self._largest = Runs(np.zeros(0)), np.zeros(0)
        self._sheet: Sheet | None = None
        self._withheld: list[tuple[pl.DataFrame, Cells, int, str]] = []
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
            self._runs = Runs(self._largest)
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
        table = Cells(X, lambda row: _is_labelled(batch, row))
        totals, self._runs = table.totals_below(self._runs)
        if opens and not totals:
            above, _ = table.reversed().totals_below(Runs(np.zeros(X.shape[1])))
            totals = [len(X) - 1 - row for row in reversed(above)]
            self._runs.sums = self._runs.sums - X[totals].sum(axis=0)
        self.places += [sheet.place(batch[LINE][row]) for row in totals]
        if totals:
            batch = batch.filter(~np.isin(np.arange(len(X)), totals))
            table = Cells(np.delete(X, totals, axis=0), lambda row: _is_labelled(batch, row))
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

    def _without_largest(self, batch: pl.DataFrame, table: Cells, sheet: Sheet) -> pl.DataFrame:
        """Drop the largest row if it sums all others, or hold it back if it may come to."""
        sizes = np.abs(table.X)
        row = int(np.bincount(sizes.argmax(axis=0)).argmax())
        own, place = sizes[row].copy(), sheet.place(batch[LINE][row])
        sizes[row] = 0
        others = sizes.max(axis=0)
        self._largest = _limit(others)
        outsized = np.count_nonzero(own > self._largest)
        # In a column that doubles, as 1, 2, 4, 8 does, the largest is nearly the sum of the rest.
        sums = np.where(meets(2 * others, own), 0, table.X.sum(axis=0) - table.X[row])
        if table.is_total(row, sums):
            self.places.append(place)
        elif self._waits and outsized >= max(min(2, len(own)), np.count_nonzero(own) / 2):
            cells = batch[[row]]
            self._withheld.append((cells, table.only(row, _is_labelled(cells, 0)), 0, place))
        else:
            return batch
        self._runs.sums = self._runs.sums - table.X[row]
        return batch.filter(np.arange(batch.height) != row)


def _ordinary_size(batch: pl.DataFrame, columns: list[pl.Series]) -> Array:
    """Return the size below which no row of a long batch is a total; 0 if its head has doubts.

    A total of more rows than the head has is outsized.
    """
    if batch.height <= 2 * _HEAD_ROWS:
        return np.zeros(len(columns))
    X = _matrix([values.head(_HEAD_ROWS) for values in columns])
    heading = meets(X[0], X[1:].cumsum(axis=0)[1:]).sum(axis=1).max() >= min(2, len(columns))
    links = Cells(X, lambda row: _is_labelled(batch, row)).links(0, 0 * X[0], None)
    return np.zeros(len(columns)) if heading or any(links) else _limit(np.abs(X[2:]).max(axis=0))


def _limit(largest: Array) -> Array:
    return np.where(largest > 0, OUTSIZED * largest, np.inf)


def _matrix(columns: list[pl.Series]) -> Array:
    return np.array([values.fill_null(0).to_numpy() for values in columns]).T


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
