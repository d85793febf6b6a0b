"""Excel and OpenDocument workbooks."""

import datetime as dt
from collections.abc import Iterator
from itertools import chain
from typing import Any

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from steepest.tables import names
from steepest.tables.formats import cells, layout
from steepest.tables.formats.sheet import Sheet, numbered
from steepest.tables.options import Reading

DAY_ZERO = dt.datetime(1899, 12, 31)  # a spreadsheet's times and durations count from here

Grid = list[list[Any]]


def read(path: str, name: str, reading: Reading) -> Sheet:
    """Return the sheet that `reading` names, or else the first visible one that holds a table."""
    try:
        with open(path, "rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        grids = ((title, _grid(book, title)) for title in _titles(book, name, reading.sheet))
        first = next(grids)
        title, grid = next((each for each in chain([first], grids) if _is_table(each[1])), first)
    except CalamineError as error:
        raise ValueError(f"{name} is not a workbook: {str(error).splitlines()[0]}") from None

    skip, count = reading.skip or 0, len(book.sheet_names)
    head = grid[skip : skip + layout.SAMPLE_ROWS]
    rows = [[cells.spelled(cell).strip() for cell in row] for row in head]
    sheet, first_row = layout.locate(rows, name, reading.header, guess_top=reading.skip is None)
    sheet.notes.insert(0, f"sheet {title!r}" + (f" of {count} (--sheet)" if count > 1 else ""))
    sheet.counts_in = "row"
    sheet.batches = _batches(sheet, grid, skip + first_row, reading.decimal)
    return sheet


def _titles(book: CalamineWorkbook, name: str, asked: str | None) -> list[str]:
    """Return the sheets in which to look for the table."""
    titles = [
        each.name
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet
        and (each.name == asked if asked else each.visible == SheetVisibleEnum.Visible)
    ]
    if not titles:
        wanted = f"sheet {asked!r}" if asked else "visible sheet of cells"
        raise ValueError(f"{name} has no {wanted}, only {names.listing(book.sheet_names)}.")
    return titles


def _grid(book: CalamineWorkbook, title: str) -> Grid:
    """Return a sheet's cells from its first row and its first used column."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in OpenDocument
        sheet, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    found = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    grid = [list(map(_plain, row)) for row in found]
    # A cell that is merged over several rows speaks for each. One merged sideways is a title.
    for (top, column), (bottom, _) in merged:
        for row in grid[top + 1 : bottom + 1]:
            row[column : column + 1] = grid[top][column : column + 1]
    margin = sheet.start[1] if sheet.start else 0
    return [row[margin:] for row in grid] if margin else grid


def _plain(cell: Any) -> Any:
    """Return an error as a sheet shows it, and any kind of time as a date with a time."""
    if cell is None or isinstance(cell, float | str | dt.datetime):
        return cell
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, dt.date):
        return dt.datetime.combine(cell, dt.time())
    if isinstance(cell, dt.time):
        return dt.datetime.combine(DAY_ZERO, cell)
    return DAY_ZERO + cell if isinstance(cell, dt.timedelta) else cell


def _is_table(grid: Grid) -> bool:
    return len(grid) > 1 and len(grid[0]) > 1


def _batches(sheet: Sheet, grid: Grid, first: int, decimal: str | None) -> Iterator[pl.DataFrame]:
    if body := grid[first:]:
        columns = (cells.column(values, decimal) for values in zip(*body, strict=True))
        batch = numbered(pl.DataFrame(dict(zip(sheet.columns, columns, strict=True))), first + 1)
        yield layout.without_footer(layout.without_empty_rows(batch, sheet), sheet)
