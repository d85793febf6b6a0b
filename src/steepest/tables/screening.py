"""Typing the cells of a stream, and setting aside the rows that cannot be learned."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from steepest.tables.arrivals import Skip
from steepest.tables.columns import notation
from steepest.tables.columns.notation import SPARSE, TEXT, Notation
from steepest.tables.formats.sheet import LINE, Sheet
from steepest.tables.options import Reading


@dataclass
class Screen:
    """`sources` maps a name in the typed batches to the name in the sheet."""

    sheet: Sheet
    reading: Reading
    sources: Mapping[str, str]
    known: Mapping[str, Notation]
    notations: dict[str, Notation] = field(default_factory=dict)

    def typed(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The columns as numbers, levels or pairs; null for a missing or a bad cell."""
        columns = []
        for name, source in self.sources.items():
            values = batch[source]
            if values.dtype == pl.List:
                self.notations[name] = SPARSE
            else:
                cells = notation.clean(values.cast(pl.String))
                if name not in self.notations and cells.null_count() < len(cells):
                    self.notations[name] = self._guess(name, cells.drop_nulls())
                values = self.notations.get(name, self.known.get(name, TEXT)).parse(cells)
            if values.dtype == pl.Float64:
                values = values.set(~values.is_finite().fill_null(True), None)
            columns.append(values.alias(name))
        return pl.DataFrame([*columns, batch[LINE]])

    def sound(
        self, batch: pl.DataFrame, needed: Mapping[str, bool], weight: str | None, skip: Skip
    ) -> pl.DataFrame:
        """The typed rows with a value in each column that is `needed`, and a good one or none in
        the others."""
        typed, faults = self.typed(batch), dict[int, str]()
        for name, source in self.sources.items():
            bad = typed[name].is_null() | (typed[name] < 0 if name == weight else False)
            for row in bad.arg_true():
                cell = batch[source][row]
                blank = cell is None or str(cell).strip() in notation.MISSING
                if not blank:
                    kind = "weight" if name == weight else self.notations[name].kind
                    faults.setdefault(row, f"column {name!r}: {cell!r} is not a {kind}")
                elif needed[name]:
                    faults.setdefault(row, f"column {name!r}: the value is missing")
        for row in sorted(faults):
            skip(f"{self.sheet.place(batch[LINE][row])}, {faults[row]}")
        keep = np.ones(batch.height, bool)
        keep[list(faults)] = False
        return typed.filter(keep)

    def _guess(self, name: str, cells: pl.Series) -> Notation:
        known = self.known.get(name)
        first, *rivals = notation.candidates(cells, self.reading, known)
        if known and known in (first, *rivals):
            return known
        doubtful = cells.filter(first.parse(cells) != [first, *rivals][-1].parse(cells))
        if len(doubtful) and (first.kind == "date" or "," in doubtful[0]):
            option = "--dates" if first.kind == "date" else "--decimal"
            raise ValueError(
                f"{self.sheet.name}, column {name!r}: the first rows do not show how to read "
                f"{doubtful[0]!r}. Say it with {option}."
            )
        return first
