"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from itertools import chain

import fastexcel
import polars as pl

from steepest.tables import names
from steepest.tables.formats import layout
from steepest.tables.formats.sheet import Sheet, numbered
from steepest.tables.options import Reading


def read(path: str, reading: Reading) -> Sheet:
    """Return the sheet that `reading` names, or else the first that holds a table."""
    try:
        book = fastexcel.read_excel(path)
        titles = book.sheet_names
        if reading.sheet is not None and reading.sheet not in titles:
            raise ValueError(
                f"{path} has no sheet {reading.sheet!r}, only {names.listing(titles)}."
            )
        grids = ((title, _cells(book, title)) for title in titles if reading.sheet in (None, title))
        first = next(grids)
        title, grid = next(
            (each for each in chain([first], grids) if min(each[1].shape) > 1), first
        )
    except fastexcel.FastExcelError as error:
        raise ValueError(f"{path} is not a workbook: {str(error).splitlines()[0]}") from None

    skip = reading.skip or 0
    head = grid.slice(skip, layout.SAMPLE_ROWS).fill_null("")
    rows = [[cell.strip() for cell in row] for row in head.iter_rows()]
    sheet, first_row = layout.locate(rows, path, reading.header, guess_top=reading.skip is None)
    sheet.notes.insert(
        0, f"sheet {title!r}" + (f" of {len(titles)} (--sheet)" if titles[1:] else "")
    )
    sheet.counts_in, grid.columns = "row", sheet.columns
    sheet.batches = _batches(sheet, numbered(grid, 1).slice(skip + first_row))
    return sheet


def _batches(sheet: Sheet, grid: pl.DataFrame) -> Iterator[pl.DataFrame]:
    yield layout.without_footer(layout.without_empty_rows(grid, sheet), sheet)


def _cells(book: fastexcel.ExcelReader, title: str) -> pl.DataFrame:
    """Return every cell of a sheet as text, with each digit of its numbers."""
    text, numbers = (
        book.load_sheet(title, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )

    def exact(cells: pl.Series, values: pl.Series) -> pl.Series:
        # The library's text keeps nine decimals, and its floats take dates and truth values in.
        # Three decimals get a fourth, or 1.234 could pass for a thousand and more.
        rounded = cells.str.contains(r"^-?(0|\d+\.\d+)$") & values.is_not_null()
        digits = values.cast(pl.String).str.replace(r"(\.\d{3})$", "${1}0").str.strip_suffix(".0")
        return digits.zip_with(rounded.fill_null(False), cells)

    return pl.DataFrame(list(map(exact, text, numbers)))
