"""How a column writes its values, and turning such cells into numbers, days or levels."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, Self, TypeVar

import msgspec
import polars as pl

from steepest.tables.columns.levels import as_levels
from steepest.tables.formats.sheet import BLANKS, MISSING
from steepest.tables.options import Reading

SAMPLE_CELLS = 1000  # plenty to tell what most of a column is

_NAMED_MONTHS = ["%d %B {}", "%d-%B-{}", "%B %d, {}", "%B %d {}"]
DATES = {
    None: ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m"]
    + [pattern.format(year) for pattern in _NAMED_MONTHS for year in ("%Y", "%y")],
    "day-first": [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")],
    "month-first": [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y")],
}
_TIMES = [" %H:%M:%S%.f", " %H:%M"]
CLOCKS = ["", *_TIMES, *(f"{time}%#z" for time in _TIMES), " %I:%M:%S %p", " %I:%M %p"]
DATE_LIKE = r"^(\d{4}[-/.]\d|\d\d?[-/. ]\w+[-/. ]\d\d|\p{L}{3,9} \d\d?,? \d\d)"
# A currency before the digits, or a word or sign after them; but 1st and 2nd are levels.
UNIT = r"^[-+]?(\p{Sc}) ?[-\d.]|^[-+]?\d[\d.,\s]*?\s?([%°\p{Sc}\p{L}][\p{L}²³/]{0,9})$"
ORDINALS = ["st", "nd", "rd", "th"]
MICROSECONDS_A_DAY = 86_400e6

Cells = TypeVar("Cells", pl.Series, pl.Expr)


class Notation(msgspec.Struct, frozen=True, omit_defaults=True):
    """The kind of a column, and how its cells are written."""

    kind: Literal["number", "date", "text", "sparse"]
    pattern: str = ""
    """A number's decimal mark, or a date's `strptime` format."""
    unit: str = ""
    missing: tuple[str, ...] = ()
    """Codes that stand for a missing value."""
    century: Annotated[int, msgspec.Meta(ge=0, le=9000)] = 0
    """The first of the hundred years that two-digit years mean, if one was chosen."""
    order: tuple[str, ...] = ()
    """The levels of an ordered categorical."""

    @property
    def writing(self) -> Self:
        """The part that one file can show and another may do differently."""
        return type(self)(self.kind, self.pattern, self.unit)

    @property
    def short_years(self) -> bool:
        return "%y" in self.pattern

    def with_codes(self, codes: Iterable[str]) -> Self:
        """This notation, in which these codes too mean a missing value."""
        return msgspec.structs.replace(self, missing=tuple(dict.fromkeys([*self.missing, *codes])))

    def without_codes(self, values: pl.Series) -> pl.Series:
        """Return cells or parsed values with null for each of the `missing` codes."""
        if not self.missing or values.dtype in (pl.Null, pl.List):
            return values
        codes = pl.Series(self.missing)
        if values.dtype == pl.Float64:
            codes = (DATE if self.kind == "date" else NUMBER).parse(codes).drop_nulls()
        else:
            values = values.cast(pl.String)
        return values.set(values.is_in(codes.implode()).fill_null(False), None)

    def in_century(self, values: pl.Series) -> pl.Series:
        """Return days whose years were written with two digits, moved into the `century`."""
        if not self.century or values.dtype != pl.Float64:
            return values
        dates = as_dates(values)
        years = (self.century + 99 - dates.dt.year()) // 100 * 100
        return values + (days(dates.dt.offset_by(years.cast(pl.String) + "y")) - days(dates))

    def parse(self, cells: pl.Series) -> pl.Series:
        """Return cells as levels, or `clean` cells as floats (days for dates) or else null."""
        if self.kind == "number":
            return _numbers(cells, self.pattern, self.unit)
        return _dates(cells, self.pattern) if self.kind == "date" else as_levels(cells)

    def describe(self) -> str:
        """Return what there is to say of this notation; nothing for the usual ones."""
        if self.kind == "date":
            return f"dates as {self.pattern} (--dates)"
        comma = ["decimal commas (--decimal)"] if self.pattern == "," else []
        return " and ".join(comma + ([f"the unit {self.unit}"] if self.unit else []))


NUMBER, DATE = Notation("number", "."), Notation("date", "%Y-%m-%d")
TEXT, SPARSE = Notation("text"), Notation("sparse")


def clean(cells: Cells) -> Cells:
    """Return text cells trimmed, and null where they say that the value is missing."""
    return cells.str.strip_chars(BLANKS).replace(list(MISSING), None)


def days(times: pl.Series) -> pl.Series:
    """Return dates as days since 1970, or durations as days."""
    if times.dtype == pl.Duration:
        return times.dt.total_microseconds() / MICROSECONDS_A_DAY
    return times.dt.epoch("us") / MICROSECONDS_A_DAY


def as_dates(values: pl.Series) -> pl.Series:
    """Return the date on which each of these days since 1970 falls."""
    return values.floor().cast(pl.Int32).cast(pl.Date)


def candidates(cells: pl.Series, reading: Reading, known: Notation | None) -> list[Notation]:
    """Return the notations that read the most of these cells, which are clean and not null.

    There are several where the cells leave it open: 12, 1,234 or 01/02/2024. A column that is
    mostly numbers is numbers, so that a stray word in it shows up as an error. `known` fixes the
    kind and the unit.
    """
    if known and known.kind == "text":
        return [TEXT]
    sample = cells.head(SAMPLE_CELLS)
    for family in _families(sample, reading, known):
        if known or any(_reads_most(notation, sample) for notation in family):
            failures = [notation.parse(cells).null_count() for notation in family]
            return [each for each, n in zip(family, failures, strict=True) if n == min(failures)]
    return [TEXT]


def _families(
    cells: pl.Series, reading: Reading, known: Notation | None
) -> Iterator[list[Notation]]:
    """Yield the sets of rival notations that are worth trying, the likeliest first."""
    marks = reading.decimal or ".,"
    if not known or known.kind == "number":
        yield [Notation("number", mark, known.unit if known else "") for mark in marks]
    if known or cells.str.contains(DATE_LIKE).any():
        orders = [None, reading.dates] if reading.dates else DATES
        yield [Notation("date", pattern) for order in orders for pattern in DATES[order]]
    distinct = cells.unique()
    units = distinct.str.extract(UNIT, 1).fill_null(distinct.str.extract(UNIT, 2)).drop_nulls()
    unit = units.mode().sort()[0] if len(units) else None
    if unit and unit not in ORDINALS and 2 * (units == unit).sum() > len(distinct):
        yield [Notation("number", mark, unit) for mark in marks]


def _reads_most(notation: Notation, cells: pl.Series) -> bool:
    """Say whether most cells parse, or most distinct cells: a placeholder may fill a column."""
    failed = cells.filter(notation.parse(cells).is_null())
    return 2 * len(failed) < len(cells) or 2 * failed.n_unique() < cells.n_unique()


def _numbers(cells: pl.Series, mark: str, unit: str) -> pl.Series:
    values = cells.cast(pl.Float64, strict=False)
    if mark == "." and values.null_count() == cells.null_count():
        return values
    bare = cells.str.replace(unit, "", literal=True).str.strip_chars(BLANKS) if unit else cells
    bare = bare.str.replace(r"^\(\s*([\d.,'’\s]+?)\s*\)$|^([\d.,'’]+)-$", "-$1$2")  # as in accounts
    other = "," if mark == "." else "."
    group = rf"[{other}'’\s]"
    grouped = bare.str.contains(
        rf"^[-+−]?[1-9]\d?\d?({group}\d{{2,3}})*{group}\d{{3}}([{mark}]\d*)?$"
    )
    bare = bare.str.replace_all(group, "").zip_with(grouped.fill_null(False), bare)
    bare = bare.str.replace_many([other, mark, "−"], ["!", ".", "-"])  # the other mark is a fault
    if unit == "%":  # a fraction, as a spreadsheet stores it; the exponent keeps it exact
        marked = cells.str.ends_with("%").fill_null(False)
        values = (bare + "e-2").zip_with(marked, bare).cast(pl.Float64, strict=False)
        # Without the sign, 50 may be 50% or 5,000%. Only a column that has none holds fractions.
        return values.set((~marked & (values.abs() > int(not marked.any()))).fill_null(False), None)
    return bare.cast(pl.Float64, strict=False)


def _dates(cells: pl.Series, pattern: str) -> pl.Series:
    # Parsing is slow, and most dates come many times.
    if 0 < 2 * len(distinct := cells.drop_nulls().unique()) <= len(cells):
        return cells.replace_strict(distinct, _dates(distinct, pattern), default=None)
    cells = cells.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r" ?(UTC|GMT) ?([-+]|$)", "$2")
    values = cells.clear(len(cells)).cast(pl.Float64)
    for clock in CLOCKS if cells.str.contains(":").any() else CLOCKS[:1]:
        times = cells.str.to_datetime(pattern + clock, time_unit="us", strict=False)
        # %Y would take the 24 of 01/02/24 for a year in antiquity.
        values = values.fill_null(days(times).set((times.dt.year() < 1000).fill_null(False), None))
        if values.null_count() == cells.null_count():
            break
    return values
