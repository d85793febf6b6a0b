"""A date column that the model does not use, but whose order says how to score it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Self

import polars as pl

from steepest.tables.columns import notation
from steepest.tables.columns.notation import DATE, Notation
from steepest.tables.formats.sheet import LINE, Sheet
from steepest.tables.options import Reading


@dataclass(frozen=True)
class Calendar:
    """Nobody asked for it, so a cell that is no date is a gap and never a fault."""

    name: str
    notation: Notation

    @classmethod
    def among(cls, unused: Iterable[str], sheet: Sheet, reading: Reading) -> Self | None:
        """Return the first of these columns whose dates are in order in the sheet's first batch."""
        if not (unused := list(unused)) or (head := next(sheet.batches, None)) is None:
            return None
        sheet.batches = chain([head], sheet.batches)
        for name in unused:
            for written in _notations(head[name], reading):
                days = (found := cls(name, written)).days(head).drop_nulls()
                if days.n_unique() > 1 and (days.is_sorted() or days.is_sorted(descending=True)):
                    return found
        return None

    def beside(self, batch: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
        """Return typed rows with their days, given the cells that they were made from."""
        if batch.height < cells.height:
            cells = cells.filter(cells[LINE].is_in(batch[LINE].implode()))
        return batch.with_columns(self.days(cells).alias(self.name))

    def days(self, cells: pl.DataFrame) -> pl.Series:
        column = cells.get_column(self.name, default=None)
        if column is not None and column.dtype in (pl.Date, pl.Datetime):
            return notation.days(column)
        if column is not None and column.dtype == pl.String:
            return self.notation.parse(notation.clean(column))
        return pl.repeat(None, cells.height, dtype=pl.Float64, eager=True)


def _notations(cells: pl.Series, reading: Reading) -> list[Notation]:
    """Return the ways in which a column may be dates."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return [DATE]
    if cells.dtype != pl.String or not cells.head(1).str.contains(notation.DATE_LIKE).any():
        return []
    found = notation.candidates(notation.clean(cells).drop_nulls(), reading, None)
    return [each for each in found if each.kind == "date"]
