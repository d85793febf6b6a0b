"""The cells of one sheet as typed columns: floats for numbers and dates, and levels."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass

import msgspec
import polars as pl

from steepest.tables import names
from steepest.tables.columns import codes, notation
from steepest.tables.columns.conventions import Conventions, each_of, holding
from steepest.tables.columns.notation import DATE, NUMBER, SPARSE, TEXT, Notation
from steepest.tables.formats.sheet import LINE, Sheet
from steepest.tables.options import Reading

FAULT = " fault"  # where a batch has this column, it says what is wrong with each bad row

_CURE = (
    "Correct the cell or leave it empty; --missing names values that mean missing. When fitting, "
    "--ignore leaves the column out and --categorical takes its values as levels."
)


@dataclass(frozen=True)
class Kinds:
    """What the sheets of a source share: the kind of each column in which a value was seen."""

    known: dict[str, Notation]
    fixed: Container[str]
    """The kinds that the user or a model has set. Other numbers may yet prove to be levels."""
    strict: Container[str] = ()
    """Columns in which a word among numbers is always a fault."""


class Parser:
    """Types the cells of one sheet, which may write them in its own way.

    `sources` maps a name in the typed batches to the name in the sheet. The sheet's columns in
    `kept` are needed as they are written.
    """

    def __init__(
        self,
        sheet: Sheet,
        reading: Reading,
        kinds: Kinds,
        sources: Mapping[str, str],
        kept: frozenset[str] = frozenset(),
    ) -> None:
        self.sheet, self.reading, self.kinds, self.sources = sheet, reading, kinds, sources
        self.known = kinds.known
        self.known |= {name: self._as_asked(each) for name, each in self.known.items()}
        self.conventions = Conventions(sheet, reading, self.known)
        self.notations = self.conventions.notations
        self.not_plain = set(kept)
        self._reasons: list[str] = []
        self._strays: dict[str, None] = {}

    def parse(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Return the typed columns, `LINE`, and `FAULT` if a cell is bad. Such a cell is null."""
        stored = {cells.name: cells for cells in batch.rechunk()}
        columns = {name: self._as_stored(name, stored[at]) for name, at in self.sources.items()}
        text = {name: cells for name, cells in columns.items() if cells.dtype == pl.String}
        others = {name: text[name] for name in text if self._kind(name) != "text"}
        # A call into Polars for each column would take most of the time on a wide table.
        cleaned = each_of(others, notation.clean(pl.all()))
        cleaned = {name: self._own(name).without_codes(cleaned[name]) for name in cleaned}
        floats = each_of(cleaned, pl.all().cast(pl.Float64, strict=False))
        plain = {name for name in floats if floats[name].null_count() == cleaned[name].null_count()}
        for name, found in self.conventions.guess(cleaned, plain).items():
            self.known[name] = self._as_asked(found)
        open_numbers = {name: cleaned[name] for name in cleaned if self._may_be_codes(name)}
        for name in holding(open_numbers, rf"{codes.PADDED}|^\d{{16,}}$"):
            self._take_as_levels(name, codes.by_digits(cleaned[name]))
        self._offer(others)
        typed, faults, lines = [], dict[int, str](), stored[LINE]
        for name, cells in columns.items():
            if name not in text:
                values = self._from_typed(name, cells)
            elif self._kind(name) == "text":
                values = TEXT.parse(cells)
            elif name in plain and self.notations.get(name) == NUMBER:
                values = floats[name]
            else:
                values = self._from_text(name, cleaned[name], lines, faults)
            if self._kind(name) == "text" and name in text:
                self._find_errors(name, values, lines, faults)
            if values.dtype == pl.Float64 and not math.isfinite(values.sum()):
                infinite = values.is_infinite().fill_null(False)
                faults = self._faults(name, infinite, cells, lines, "a finite number") | faults
                values = values.fill_nan(None).set(infinite, None)
            typed.append(self._own(name).without_codes(values).alias(name))
        if faults:
            typed.append(pl.Series(FAULT, list(map(faults.get, range(batch.height))), pl.String))
        return pl.DataFrame([*typed, lines])

    def reconsidered(self, cells: pl.DataFrame, typed: pl.DataFrame) -> pl.DataFrame:
        """Return some rows of what `parse` made of `cells`, with numbers taken as levels where
        the words among them show that they are."""
        if FAULT not in typed.columns or not typed[FAULT].count():
            return typed
        batch = cells.filter(cells[LINE].is_in(typed[LINE].implode()))
        for name in self._strays:
            if self._may_be_codes(name) and name not in self.kinds.strict:
                words = notation.clean(batch[self.sources[name]].cast(pl.String))
                words = self._own(name).without_codes(words).drop_nulls()
                self._take_as_levels(name, codes.by_words(words, self.notations[name].parse(words)))
        return self.parse(batch)

    @property
    def numbers(self) -> list[str]:
        """The columns that hold numbers."""
        return [name for name in self.sources if self._kind(name) == "number"]

    def notes(self) -> list[str]:
        """Return what was guessed, where it is worth saying."""
        columns: dict[str, list[str]] = {}
        for name, each in self.notations.items():
            columns.setdefault(each.describe(), []).append(name)
        notes = [f"{what} in {names.listing(where)}" for what, where in columns.items() if what]
        return notes + self._reasons

    def _kind(self, name: str) -> str | None:
        return self.known[name].kind if name in self.known else None

    def _own(self, name: str) -> Notation:
        return self.known.get(name) or self._as_asked(TEXT)

    def _as_asked(self, found: Notation) -> Notation:
        """The notation with what the user has said of all columns."""
        if self.reading.century and found.kind == "date":
            found = msgspec.structs.replace(found, century=self.reading.century)
        return found.with_codes(self.reading.codes) if self.reading.codes else found

    def _as_stored(self, name: str, cells: pl.Series) -> pl.Series:
        """Categories are text where the column is known to hold something else."""
        coded = isinstance(cells.dtype, pl.Categorical | pl.Enum)
        return cells.cast(pl.String) if coded and self._kind(name) in ("number", "date") else cells

    def _may_be_codes(self, name: str) -> bool:
        found = self.notations.get(name, TEXT)
        return found.kind == "number" and not found.unit and name not in self.kinds.fixed

    def _take_as_levels(self, name: str, witness: object) -> None:
        if witness is not None:
            self.notations[name], self.known[name] = TEXT, self._as_asked(TEXT)
            self._reasons.append(f"levels in {name!r}, since it holds {witness!r} (--numeric)")

    def _from_text(
        self, name: str, cells: pl.Series, lines: pl.Series, faults: dict[int, str]
    ) -> pl.Series:
        if name not in self.notations:
            return pl.Series(dtype=pl.Null).extend_constant(None, len(cells))
        written = self.notations[name]
        values = written.parse(cells)
        if values.null_count() > cells.null_count():
            self._strays[name] = None
            stray, wanted = (
                values.is_null() & cells.is_not_null(),
                f"a {written.kind} like the others",
            )
            if written.unit == "%" and NUMBER.parse(cells.filter(stray)).is_not_null().any():
                wanted = "a percentage like the others, and without the % it is ambiguous"
            faults |= self._faults(name, stray, cells, lines, wanted) | faults
        return self.known[name].in_century(values) if written.short_years else values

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
        if name not in self.known:
            self.known[name] = self._as_asked(found)
        if dtype.is_integer() and self._kind(name) == "number" and name not in self.kinds.fixed:
            self._take_as_levels(name, codes.by_size(cells, values))
        kind = self._kind(name)
        if kind == "text":
            if isinstance(dtype, pl.Enum) and cells.name not in self.sheet.unordered:
                self._keep_order(name, dtype.categories)
            return TEXT.parse(cells)
        if kind != found.kind:
            raise ValueError(f"{self.sheet.name}, column {name!r} holds {dtype}, not a {kind}.")
        return values

    def _keep_order(self, name: str, categories: pl.Series) -> None:
        if not self.known[name].order:
            order = TEXT.parse(categories).cast(pl.String).drop_nulls().unique(maintain_order=True)
            self.known[name] = msgspec.structs.replace(self.known[name], order=tuple(order))

    def _find_errors(
        self, name: str, levels: pl.Series, lines: pl.Series, faults: dict[int, str]
    ) -> None:
        distinct = levels.dtype.categories if isinstance(levels.dtype, pl.Enum) else levels
        if distinct.str.starts_with("#").any():
            levels = levels.cast(pl.String)
            errors = levels.str.contains(codes.SPREADSHEET_ERROR)
            errors &= ~levels.is_in(list(self._own(name).missing))
            wanted = "a value, but a spreadsheet's error"
            faults |= self._faults(name, errors, levels, lines, wanted) | faults

    def _offer(self, text: dict[str, pl.Series]) -> None:
        """Let the format parse columns itself, for as long as that gives the same numbers."""
        if self.sheet.separator == ";" and NUMBER.pattern not in self.conventions.shown:
            return  # a later 1.234 may be a thousand and more
        self.not_plain |= {self.sources[name] for name, n in self.notations.items() if n != NUMBER}
        numbers = {name: text[name] for name in text if self.notations.get(name) == NUMBER}
        for name, values in each_of(numbers, pl.all().cast(pl.Float64, strict=False)).items():
            changed = values.null_count() > text[name].null_count()
            if changed or (self._may_be_codes(name) and codes.may_be_padded(text[name], values)):
                self.not_plain.add(self.sources[name])
        offered = self.sheet.plain | {self.sources[name] for name in numbers}
        self.sheet.plain = offered - self.not_plain

    def _faults(
        self, name: str, bad: pl.Series, cells: pl.Series, lines: pl.Series, wanted: str
    ) -> dict[int, str]:
        rows = bad.arg_true()
        return {
            row: f"{self.sheet.place(line)}, column {name!r}: {cell!r} is not {wanted}"
            for row, line, cell in zip(rows, lines[rows], cells[rows], strict=True)
        }


def refuse_faults(batch: pl.DataFrame) -> pl.DataFrame:
    """Return the batch without `FAULT`, or name its first bad cell."""
    if FAULT not in batch.columns:
        return batch
    for fault in batch[FAULT].drop_nulls().head(1):
        raise ValueError(f"{fault}. {_CURE}")
    return batch.drop(FAULT)
