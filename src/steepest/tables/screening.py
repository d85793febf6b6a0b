"""Typing the cells of a stream, and setting aside the rows that cannot be learned."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from steepest.rows.base import Result
from steepest.tables.arrivals import Skip
from steepest.tables.columns.notation import Notation
from steepest.tables.columns.parser import FAULT, Kinds, Parser
from steepest.tables.columns.review import Review
from steepest.tables.columns.selection import Selection
from steepest.tables.columns.survey import Survey
from steepest.tables.columns.totals import Totals
from steepest.tables.formats.sheet import LINE, Sheet
from steepest.tables.options import Options, Reading


class Screen:
    """`sources` maps a name in the typed batches to the name in the sheet."""

    def __init__(
        self,
        sheet: Sheet,
        reading: Reading,
        sources: Mapping[str, str],
        known: Mapping[str, Notation],
    ) -> None:
        self.sheet, self.sources = sheet, sources
        self._parser = Parser(sheet, reading, Kinds(dict(known), known), sources)
        self._totals = None if reading.keep_totals else Totals(waits=False)

    def sound(
        self, cells: pl.DataFrame, targets: list[str], weight: str | None, skip: Skip
    ) -> pl.DataFrame:
        """The typed rows that have a target and a weight, and no bad cell."""
        typed = self._parser.parse(cells)
        self._parser.conventions.freeze()
        if self._totals:
            typed = self._totals.sift(typed, self._parser)
            while self._totals.places:
                skip(f"{self._totals.places.pop(0)}: a row of totals (--keep-totals)")
        faults = dict(typed.select(LINE, FAULT).drop_nulls().iter_rows()) if FAULT in typed else {}
        for name in filter(None, [*targets, weight]):
            bad = {"the value is missing": typed[name].is_null()}
            if name == weight:
                bad["a weight must be 0 or more"] = typed[name].cast(pl.Float64) < 0
            for why, rows in bad.items():
                for line in typed[LINE].filter(rows):
                    faults.setdefault(line, f"{self.sheet.place(line)}, column {name!r}: {why}")
        for line in sorted(faults):
            skip(faults[line])
        return typed.drop(FAULT, strict=False).filter(~pl.col(LINE).is_in(list(faults)))


@dataclass(frozen=True)
class Head:
    """The first rows of a stream, which stand for all in deciding what each column is."""

    rows: pl.DataFrame

    def total(self, function: Callable[[Iterable[pl.DataFrame]], Result]) -> Result:
        return function([self.rows])

    def changed(self, function: Callable[[pl.DataFrame], pl.DataFrame]) -> Self:
        return type(self)(function(self.rows))


def reviewed(
    sheet: Sheet, cells: pl.DataFrame, chosen: Selection, options: Options
) -> Review[Head]:
    """Review a stream's first cells as a whole table would be, but for the bad ones."""
    kinds = Kinds(chosen.known, chosen.known, [chosen.target])
    parser = Parser(sheet, options, kinds, {name: name for name in chosen.wanted})
    typed = parser.parse(cells)
    if not options.keep_totals:
        typed = Totals(waits=False).sift(typed, parser)
    typed = parser.reconsidered(cells, typed).drop(LINE, FAULT, strict=False)
    if chosen.target not in kinds.known:
        raise ValueError(f"The first rows of {sheet.name} have no value of {chosen.target!r}.")
    sheet.notes += parser.notes()
    head = Head(typed.drop_nulls(chosen.target).drop(filter(None, [chosen.weight])))
    survey, unweighted = Survey.of(head.rows, chosen.target, None), replace(chosen, weight=None)
    return Review(head, kinds.known, survey, unweighted, options).complete()
