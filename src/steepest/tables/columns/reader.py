"""Any source as batches of typed columns: floats for numbers and dates, strings for levels."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

import polars as pl

from steepest.tables import names
from steepest.tables.columns import notation
from steepest.tables.columns.notation import DATE, NUMBER, SPARSE, TEXT, Notation
from steepest.tables.formats.sheet import LINE, Sheet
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
    column in which a value has been seen. With `every_row`, a row of empty cells is a row too.
    """

    def __init__(self, source: Source, reading: Reading, log: Log, every_row: bool = False) -> None:
        self._reading, self.log, self._every_row = reading, log, every_row
        self._sheets = sheets(source, reading)
        self.sheet = next(self._sheets)
        self.notations: dict[str, Notation] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sheets.close()

    def batches(
        self, wanted: Mapping[str, str], known: Mapping[str, Notation], keep: Sequence[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """Yield the `wanted` columns, `keep` as they are under the prefix `KEPT`, and `LINE`.

        `wanted` maps a name in the batches to the name in the source. `known` fixes kinds; the
        others are guessed from the first values. Until then a column has the type Null.
        """
        self.notations.update(known)
        for sheet in chain([self.sheet], self._sheets):
            self.sheet, rows, sheet.keeps_empty_rows = sheet, 0, self._every_row
            found = sheet.find(wanted.values())
            sources = dict(zip(wanted, found, strict=True))
            kept = sheet.find(keep)
            parser = _Parser(sheet, self._reading, self.notations, sources, set(kept))
            for batch in sheet.batches:
                if batch.height:
                    extra = [batch[name].alias(KEPT + name) for name in kept]
                    yield pl.DataFrame([*parser.parse(batch), *extra, batch[LINE]])
                    rows += batch.height
            facts = [names.counted(rows, "row"), *sheet.notes, *parser.notes()]
            if sheet.empty_rows:
                facts.append(f"skipped {names.counted(sheet.empty_rows, 'empty row')}")
            self.log.read.append(f"Read {sheet.name}: {'; '.join(facts)}.")
            self.log.notes.extend(f"Skipped {footer}." for footer in sheet.footers)


class _Parser:
    """Types the cells of one sheet. Kinds are shared among sheets; notations are each one's own."""

    def __init__(
        self,
        sheet: Sheet,
        reading: Reading,
        known: dict[str, Notation],
        sources: dict[str, str],
        kept: set[str],
    ) -> None:
        self.sheet, self.reading, self.known, self.sources = sheet, reading, known, sources
        self.notations: dict[str, Notation] = {}
        self.not_plain = kept
        self.inherited = dict(known)
        self.shown: set[str] = set()
        """The decimal marks and date patterns that some cell has decided on."""

    def parse(self, batch: pl.DataFrame) -> list[pl.Series]:
        stored = {cells.name: cells for cells in batch.rechunk()}
        columns = {name: stored[source] for name, source in self.sources.items()}
        text = {name: cells for name, cells in columns.items() if cells.dtype == pl.String}
        others = {name: text[name] for name in text if self.known.get(name) != TEXT}
        # A call into Polars for each column would take most of the time on a wide table.
        cleaned = _each(others, notation.clean(pl.all()))
        floats = _each(cleaned, pl.all().cast(pl.Float64, strict=False))
        plain = {name for name in floats if floats[name].null_count() == cleaned[name].null_count()}
        self._guess(self._undecided(cleaned), plain)
        self._offer(others)
        typed = []
        for name, cells in columns.items():
            if name not in text:
                values = self._from_typed(name, cells)
            elif self.known.get(name) == TEXT:
                values = TEXT.parse(cells)
            elif name in plain and self.notations.get(name) == NUMBER:
                values = floats[name]
            else:
                values = self._from_text(name, cleaned[name], stored[LINE])
            if values.dtype == pl.Float64 and not math.isfinite(values.sum()):
                values = values.fill_nan(None)
                self._refuse(name, values.is_infinite(), cells, stored[LINE], "a finite number")
            typed.append(values.alias(name))
        return typed

    def notes(self) -> list[str]:
        columns: dict[str, list[str]] = {}
        for name, each in self.notations.items():
            columns.setdefault(each.describe(), []).append(name)
        return [f"{what} in {names.listing(where)}" for what, where in columns.items() if what]

    def _undecided(self, columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
        """Return the new columns, and those whose notation these cells may be the first to show.

        Whole numbers, or dates such as 01/01/2024, may fill many batches.
        """
        new = {name: cells for name, cells in columns.items() if name not in self.notations}
        unsure = {
            name: cells
            for name, cells in columns.items()
            if name not in new and self.notations[name].pattern not in self.shown
        }
        return new | {name: unsure[name] for name in _holding(unsure, r"\d[-/]\d|[.,]")}

    def _guess(self, columns: dict[str, pl.Series], plain: set[str]) -> None:
        """Choose a notation for each column that has a value. Those `plain` read as floats."""
        values = {name: c for name, c in columns.items() if c.null_count() < len(c)}

        def candidates(name: str) -> list[Notation]:
            cells = values[name].drop_nulls()
            return notation.candidates(cells, self.reading, self.known.get(name))

        usual = {name for name in plain if self.known.get(name, NUMBER) == NUMBER}
        rivals = {name: candidates(name) for name in values if name not in usual}
        numbers = (values[name] for name, each in rivals.items() if each[0].kind == "number")
        commas = self.sheet.separator == ";" or self.reading.decimal == ","
        commas = commas or any(cells.str.contains(",").any() for cells in numbers)
        others = {name: cells for name, cells in values.items() if name not in rivals}
        if commas:
            rivals |= {name: candidates(name) for name in others}
        elif _holding(others, r"\."):
            self.shown.add(NUMBER.pattern)
        # A column that shows the decimal mark or the order of day and month speaks for the others.
        self.shown |= {each[0].pattern for each in rivals.values() if len(each) == 1}
        shown = set(self.shown)
        for name, cells in values.items():
            each = rivals.get(name, [NUMBER])
            backed = [rival for rival in each if rival.pattern in shown or len(each) == 1]
            chosen = backed[0] if len(backed) == 1 else self._settle(name, cells, each)
            self.notations[name], self.known[name] = chosen, self.inherited.get(name, chosen)

    def _settle(self, name: str, cells: pl.Series, rivals: list[Notation]) -> Notation:
        """Choose among notations that read the cells equally well, or ask the user to."""
        first = rivals[0]
        doubtful = cells.filter(first.parse(cells) != rivals[-1].parse(cells))
        if doubtful.is_empty():
            return first
        # Points separate thousands only where commas are decimal, and so files use semicolons.
        points = first.kind == "number" and "," not in doubtful[0] and self.sheet.separator != ";"
        if (chosen := first if points else self.inherited.get(name)) and chosen in rivals:
            self.shown.add(chosen.pattern)
            return chosen
        choice = "--dates day-first or month-first" if first.kind == "date" else "--decimal . or ,"
        raise ValueError(
            f"{self.sheet.name}, column {name!r}: {doubtful[0]!r} can be read in two ways, and no "
            f"other value shows which. Say it with {choice}"
        )

    def _from_text(self, name: str, cells: pl.Series, lines: pl.Series) -> pl.Series:
        if name not in self.notations:
            return pl.Series(dtype=pl.Null).extend_constant(None, len(cells))
        values = self.notations[name].parse(cells)
        if values.null_count() > cells.null_count():
            stray = values.is_null() & cells.is_not_null()
            self._refuse(name, stray, cells, lines, f"a {self.known[name].kind} like the others")
        return values

    def _from_typed(self, name: str, cells: pl.Series) -> pl.Series:
        dtype = cells.dtype
        if cells.null_count() == len(cells):
            return pl.Series(dtype=pl.Null).extend_constant(None, len(cells))
        if name == "features" and self.sheet.target:
            found, values = SPARSE, cells
        elif dtype.is_numeric():
            found, values = NUMBER, cells if dtype == pl.Float64 else cells.cast(pl.Float64)
        elif dtype in (pl.Date, pl.Datetime, pl.Duration):
            found, values = NUMBER if dtype == pl.Duration else DATE, notation.days(cells)
        elif dtype in (pl.Boolean, pl.Categorical, pl.Enum, pl.Time):
            found, values = TEXT, cells
        else:
            raise ValueError(
                f"{self.sheet.name}, column {name!r} has the type {dtype}, which a linear model "
                "cannot use. Leave it out with --ignore."
            )
        kind = self.known.setdefault(name, found).kind
        if kind == "text":
            return TEXT.parse(cells.cast(pl.String))
        if kind != found.kind:
            raise ValueError(f"{self.sheet.name}, column {name!r} holds {dtype}, not a {kind}.")
        return values

    def _offer(self, text: dict[str, pl.Series]) -> None:
        """Let the format parse columns itself, for as long as that gives the same numbers."""
        if self.sheet.separator == ";" and NUMBER.pattern not in self.shown:
            return  # a later 1.234 may be a thousand and more
        self.not_plain |= {self.sources[name] for name, n in self.notations.items() if n != NUMBER}
        numbers = {name: text[name] for name in text if self.notations.get(name) == NUMBER}
        for name, values in _each(numbers, pl.all().cast(pl.Float64, strict=False)).items():
            if values.null_count() > text[name].null_count():
                self.not_plain.add(self.sources[name])
        offered = self.sheet.plain | {self.sources[name] for name in numbers}
        self.sheet.plain = offered - self.not_plain

    def _refuse(
        self, name: str, bad: pl.Series, cells: pl.Series, lines: pl.Series, wanted: str
    ) -> None:
        if bad.any():
            row = bad.arg_true()[0]
            raise ValueError(
                f"{self.sheet.place(lines[row])}, column {name!r}: {cells[row]!r} is not {wanted}. "
                "Correct the cell or leave it empty; when fitting, --ignore leaves the column out "
                "and --categorical takes its values as levels."
            )


def _each(columns: dict[str, pl.Series], change: pl.Expr) -> dict[str, pl.Series]:
    """Return the columns, each changed by an expression of `pl.all()`."""
    frame = pl.DataFrame({str(j): cells for j, cells in enumerate(columns.values())})
    return dict(zip(columns, frame.select(change), strict=True))


def _holding(columns: dict[str, pl.Series], pattern: str) -> list[str]:
    """Return the names of the text columns in which some cell matches."""
    found = _each(columns, pl.all().str.contains(pattern).any())
    return [name for name, matches in found.items() if matches[0]]
