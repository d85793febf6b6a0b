"""The cells of one sheet as typed columns: floats for numbers and dates, and levels."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass

import msgspec
import polars as pl

from steepest.tables import names
from steepest.tables.columns import codes, notation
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
        self.inherited = {name: each.writing for name, each in self.known.items()}
        self.notations: dict[str, Notation] = {}
        self.not_plain = set(kept)
        self.shown: set[str] = set()
        """The decimal marks and date patterns that some cell has decided on."""
        self._reasons: list[str] = []
        self._strays: dict[str, None] = {}

    def parse(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Return the typed columns, `LINE`, and `FAULT` if a cell is bad. Such a cell is null."""
        stored = {cells.name: cells for cells in batch.rechunk()}
        columns = {name: self._as_stored(name, stored[at]) for name, at in self.sources.items()}
        text = {name: cells for name, cells in columns.items() if cells.dtype == pl.String}
        others = {name: text[name] for name in text if self._kind(name) != "text"}
        # A call into Polars for each column would take most of the time on a wide table.
        cleaned = _each(others, notation.clean(pl.all()))
        cleaned = {name: self._own(name).without_codes(cleaned[name]) for name in cleaned}
        floats = _each(cleaned, pl.all().cast(pl.Float64, strict=False))
        plain = {name for name in floats if floats[name].null_count() == cleaned[name].null_count()}
        self._guess(self._undecided(cleaned), plain)
        open_numbers = {name: cleaned[name] for name in cleaned if self._may_be_codes(name)}
        for name in _holding(open_numbers, rf"{codes.PADDED}|^\d{{16,}}$"):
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

    def settle(self) -> None:
        """Keep the notations found so far, so that a cell in any other is merely a bad cell."""
        self.shown |= {each.pattern for each in self.notations.values()}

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
        spelled = self._kind(name) in ("number", "date") and cells.dtype in (
            pl.Categorical,
            pl.Enum,
        )
        return cells.cast(pl.String) if spelled else cells

    def _may_be_codes(self, name: str) -> bool:
        found = self.notations.get(name, TEXT)
        return found.kind == "number" and not found.unit and name not in self.kinds.fixed

    def _take_as_levels(self, name: str, witness: object) -> None:
        if witness is not None:
            self.notations[name], self.known[name] = TEXT, self._as_asked(TEXT)
            self._reasons.append(f"levels in {name!r}, since it holds {witness!r} (--numeric)")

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

        usual = {name for name in plain if self.known.get(name, NUMBER).writing == NUMBER}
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
            self.notations[name] = chosen
            if name not in self.inherited:
                self.known[name] = self._as_asked(chosen)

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
        if self.sheet.separator == ";" and NUMBER.pattern not in self.shown:
            return  # a later 1.234 may be a thousand and more
        self.not_plain |= {self.sources[name] for name, n in self.notations.items() if n != NUMBER}
        numbers = {name: text[name] for name in text if self.notations.get(name) == NUMBER}
        for name, values in _each(numbers, pl.all().cast(pl.Float64, strict=False)).items():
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


def _each(columns: dict[str, pl.Series], change: pl.Expr) -> dict[str, pl.Series]:
    """Return the columns, each changed by an expression of `pl.all()`."""
    if not columns:
        return {}
    frame = pl.DataFrame({str(j): cells for j, cells in enumerate(columns.values())})
    return dict(zip(columns, frame.select(change), strict=True))


def _holding(columns: dict[str, pl.Series], pattern: str) -> list[str]:
    """Return the names of the text columns in which some cell matches."""
    found = _each(columns, pl.all().str.contains(pattern).any())
    return [name for name, matches in found.items() if matches[0]]
