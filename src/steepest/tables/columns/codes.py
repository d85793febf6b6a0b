"""Columns that mostly read as numbers, but whose values are codes and so levels."""

import polars as pl

from steepest.tables.formats.cells import EXACT_WHOLE

FEW_VALUES = 20  # grades, ratings and class codes have no more; counts and prices do
ROWS_FOR_EACH = 4  # a handful of rows has few values whatever it measures
# Among more values, this many different words are no slip of the pen.
MANY_WORDS, WORD_SHARE = 3, 0.05
LAST_MINUTE = 59  # months, days, hours and minutes are padded to two digits, and are still numbers
YEARS = 1500, 2200

PADDED = r"^0\d+$"
SPREADSHEET_ERROR = r"^#(DIV/0!|REF!|VALUE!|NAME\?|NUM!|NULL!|SPILL!|CALC!)$"


def by_digits(cells: pl.Series) -> str | None:
    """Return a cell whose digits show that these clean cells are codes, if there is one."""
    if cells.str.contains(r"^[-+]\d|\d[.,]\d").any():
        return None
    digits = cells.filter(cells.str.contains(r"^[0-9]+$"))
    values, widths = digits.cast(pl.Float64), digits.str.len_bytes()
    if huge := by_size(digits, values):
        return str(huge)
    padded = digits.filter(digits.str.contains(PADDED))
    if padded.is_empty() or (len(padded[0]) == 2 and (values <= LAST_MINUTE).all()):
        return None
    return padded[0] if (widths < len(padded[0])).sum() < len(padded) else None


def by_words(cells: pl.Series, values: pl.Series) -> str | None:
    """Return a word that shows these clean cells to be levels. `values` has those that parse."""
    words = cells.filter(values.is_null()).drop_nulls().unique(maintain_order=True)
    # A number in another notation is a fault to mend, not a level.
    if words.is_empty() or words.str.contains(r"^[-+]?\d[\d.,]*\s?%?$").any():
        return None
    distinct = cells.n_unique()
    few = distinct <= min(FEW_VALUES, len(cells) / ROWS_FOR_EACH)
    many = len(words) >= max(MANY_WORDS, WORD_SHARE * distinct) and not (values % 1).sum()
    return words[0] if few or many else None


def by_size(cells: pl.Series, values: pl.Series) -> object:
    """Return a cell of these whole numbers if, as the floats `values`, some would become one."""
    huge = values.abs() >= EXACT_WHOLE
    return cells.filter(huge)[0] if huge.any() and values.n_unique() < cells.n_unique() else None


def may_be_padded(cells: pl.Series, values: pl.Series) -> bool:
    """Whether later cells may start with 0: so far all have the same four digits or more."""
    width = len(cells[0] or "")
    if width < 4 or "." in cells[0] or (cells.str.len_bytes() != width).any():
        return False
    return not values.is_between(*YEARS).all()
