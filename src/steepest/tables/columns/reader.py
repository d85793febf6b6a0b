"""Any source as batches of typed columns: floats for numbers and dates, strings for levels."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

import polars as pl

from steepest.tables import names
from steepest.tables.columns.calendar import Calendar
from steepest.tables.columns.notation import Notation
from steepest.tables.columns.parser import Kinds, Parser, refuse_faults
from steepest.tables.columns.totals import Totals
from steepest.tables.formats.sheet import WHERE
from steepest.tables.formats.sources import Source, sheets
from steepest.tables.options import Reading

KEPT = " kept "  # prefix of columns that pass through as written


@dataclass(frozen=True)
class Log:
    """What a user should be told, gathered while rows stream past."""

    read: list[str] = field(default_factory=list)
    """A line for each sheet, with all that was guessed about it."""
    notes: list[str] = field(default_factory=list)


class Reader:
    """Reads a source once, from start to end. A context manager, which closes its files.

    `sheet` is the table being read, at first the first one. `notations` has the kind of every
    column in which a value has been seen. With `every_row`, empty rows and totals are rows too.
    """

    def __init__(self, source: Source, reading: Reading, log: Log, every_row: bool = False) -> None:
        self._reading, self.log, self._every_row = reading, log, every_row
        self._sheets = sheets(source, reading)
        self.sheet = next(self._sheets)
        self.notations: dict[str, Notation] = {}
        self.totals = None if every_row or reading.keep_totals else Totals()
        self.calendar: Calendar | None = None
        """A further column for the batches."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sheets.close()

    def batches(
        self,
        wanted: Mapping[str, str],
        known: Mapping[str, Notation],
        keep: Sequence[str] = (),
        strict: Container[str] = (),
    ) -> Iterator[pl.DataFrame]:
        """Yield the `wanted` columns, `keep` as they are under the prefix `KEPT`, and `LINE`.

        `wanted` maps a name in the batches to the name in the source. `known` fixes kinds; the
        others are guessed from the first values, and until then a column has the type Null.
        Numbers may prove to be levels in a later batch, unless they are among the `strict`.
        """
        self.notations.update(known)
        kinds = Kinds(self.notations, known, strict)
        for sheet in chain([self.sheet], self._sheets):
            self.sheet, rows, sheet.keeps_empty_rows = sheet, 0, self._every_row
            sources = dict(zip(wanted, sheet.find(wanted.values()), strict=True))
            for name in (at for at in sources.values() if self._every_row and at in sheet.lacking):
                place = sheet.place(sheet.lacking[name])
                raise ValueError(f"{place} has no {name!r}. For a missing value, give None.")
            kept = sheet.find(keep)
            parser = Parser(sheet, self._reading, kinds, sources, frozenset(kept))
            for cells in sheet.batches:
                rows += cells.height
                if cells.height and (batch := self._typed(cells, parser)).height:
                    yield batch.hstack([cells[name].alias(KEPT + name) for name in kept])
            facts = [names.counted(rows, "row"), *sheet.notes, *parser.notes()]
            if sheet.empty_rows:
                facts.append(f"skipped {names.counted(sheet.empty_rows, 'empty row')}")
            self.log.read.append(f"Read {sheet.name}: {'; '.join(facts)}.")
            self.log.notes.extend(f"Skipped {footer}." for footer in sheet.footers)
        if self.totals:
            for row in map(refuse_faults, self.totals.rest()):
                yield self.calendar.beside(row, row) if self.calendar else row
            self.log.notes.extend(self.totals.notes())

    def located(self, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Yield this reader's batches with `WHERE`, so that a later error can name its row."""
        for batch in batches:
            words = self.sheet.place(0).removesuffix(" 0")
            yield batch.with_columns(pl.lit(words, pl.Enum([words])).alias(WHERE))

    def _typed(self, cells: pl.DataFrame, parser: Parser) -> pl.DataFrame:
        batch = parser.parse(cells)
        if self.totals:  # first, since the label of a total is no stray word
            batch = self.totals.sift(batch, parser)
        batch = refuse_faults(parser.reconsidered(cells, batch))
        return self.calendar.beside(batch, cells) if self.calendar else batch
