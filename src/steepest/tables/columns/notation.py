"""How a column writes its values, and turning such cells into numbers, days or levels."""

from collections.abc import Iterator
from typing import Literal, TypeVar

import msgspec
import polars as pl

from steepest.tables.options import Reading

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "Null", "NULL"]
)
BLANKS = " \t\r\n\0\xa0\u202f\u3000\ufeff"
SAMPLE_CELLS = 1000  # plenty to tell what most of a column is

_NAMED_MONTHS = ["%d %B {}", "%d-%B-{}", "%B %d, {}", "%B %d {}"]
DATES = {
    None: ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m"]
    + [pattern.format(year) for pattern in _NAMED_MONTHS for year in ("%Y", "%y")],
    "day-first": [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")],
    "month-first": [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y")],
}
CLOCKS = ["", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p"]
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

    def parse(self, cells: pl.Series) -> pl.Series:
        """Return cells as levels, or `clean` cells as floats (days for dates) or else null."""
        if self.kind == "number":
            return _numbers(cells, self.pattern, self.unit)
        return _dates(cells, self.pattern) if self.kind == "date" else _levels(cells)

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
        bare = (bare + "e-2").zip_with(cells.str.ends_with("%").fill_null(False), bare)
    return bare.cast(pl.Float64, strict=False)


def _dates(cells: pl.Series, pattern: str) -> pl.Series:
    cells = cells.str.replace(r"(\d)T(\d)", "$1 $2")
    values = cells.clear(len(cells)).cast(pl.Float64)
    for clock in CLOCKS if cells.str.contains(":").any() else CLOCKS[:1]:
        times = cells.str.to_datetime(pattern + clock, time_unit="us", strict=False)
        # %Y would take the 24 of 01/02/24 for a year in antiquity.
        values = values.fill_null(days(times).set((times.dt.year() < 1000).fill_null(False), None))
        if values.null_count() == cells.null_count():
            break
    return values


def _levels(cells: pl.Series) -> pl.Series:
    """Spell alike what programs write differently: spaces, accents, TRUE and true, 7.0 and 7."""
    spellings = cells.unique().drop_nulls()
    level = clean(pl.first()).str.normalize("NFC").str.replace_all(r"\s+", " ")
    level = level.str.replace(r"^(-?\d+)\.0+$", "$1")
    level = level.str.replace(r"(?i)^true$", "true").str.replace(r"(?i)^false$", "false")
    levels = spellings.alias("").to_frame().select(level).to_series()
    return cells if levels.equals(spellings) else cells.replace(spellings, levels)
