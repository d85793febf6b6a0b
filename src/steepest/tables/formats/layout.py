"""Where the table lies in a grid of cells: below titles, above totals, around empty rows."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from steepest.tables import names
from steepest.tables.formats.sheet import BLANKS, LINE, MISSING, Sheet

SAMPLE_ROWS = 200  # far more than any block of titles, so most of them are data

# A number or a date in any notation, perhaps with a currency or a unit. No name looks like this.
FIGURE = re.compile(
    r"[-+−$€£¥ ]*[.,]?\d+(?:(?:[-.,:/'T\xa0\u202f]|[eE][-+]?| (?=\d\d[\d:]))\d+)*[.Z]?"
    r"(?: ?[%$€£¥]| [^\W\d]\S{0,4})?"
)
YEAR, WHOLE = re.compile("(1[89]|20)[0-9][0-9]"), re.compile("[0-9]{1,9}")
DATE = re.compile(r"\d{4}[-/]\d\d?([-/]\d\d?)?( 00:00:00)?|(\d\d?/){1,2}\d\d+|(\d\d?\.){2}\d\d+")
TOTAL = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean):?", re.IGNORECASE)

Row = Sequence[str]


def usual_width(rows: Sequence[Row]) -> int:
    """Return the most common number of cells in a row that has several; of equals, the largest."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def locate(
    rows: Sequence[Row], name: str, header: bool | None, guess_top: bool
) -> tuple[Sheet, int]:
    """Return the sheet, without batches, in the first rows of a grid, and its first row of data."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise ValueError(f"{name} is empty.")
    width = usual_width(rows)
    numeric = [j for j in range(width) if _holds_figures(rows, j)]
    top = _top_row(rows, filled, width, numeric) if guess_top else filled[0]
    below = [row for row in rows[top + 1 :] if len(row) == width]
    if header is None:
        header = _is_header(rows[top], below, numeric)
    if header:
        cells = _aligned(list(rows[top]), below, width)
        columns = names.tidy(cells)
    else:
        cells = list(rows[top])
        columns = names.tidy(f"column{j + 1}" for j in range(width))
    sheet = Sheet(name, columns, has_header=header)
    by_column = zip(columns, cells, *below, strict=False)
    sheet.margins = tuple(column for column, *values in by_column if not any(values))
    sheet.notes.append("a header" if header else "no header, so column1, column2, ... (--header)")
    if top > filled[0]:
        title = next(filter(None, rows[filled[0]]))[:40]
        sheet.notes.append(f"skipped {names.counted(top, 'row')} above it: {title!r} (--skip)")
    return sheet, top + header


def _aligned(header: list[str], below: Sequence[Row], width: int) -> list[str]:
    """Return a header with the blanks that it needs to match the rows."""
    while len(header) > width and not header[-1]:
        header.pop()
    if len(header) == width + 1 and header[0] == "#":  # as NumPy and gnuplot write names
        del header[0]
    if len(header) == width - 1 and below:
        # Either each row ends in a separator, or R has written row names under no name.
        header.insert(0 if any(row[-1] for row in below) else width, "")
    return header


def _holds_figures(rows: Sequence[Row], column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column] not in MISSING]
    return 2 * sum(bool(FIGURE.fullmatch(cell)) for cell in cells) >= max(1, len(cells))


def _top_row(rows: Sequence[Row], filled: list[int], width: int, numeric: list[int]) -> int:
    """Return the header's index, or that of the first row of data if there is no header."""
    size = {index: len(set(rows[index]) - {""}) for index in filled}
    used = len({j for index in filled for j, cell in enumerate(rows[index][:width]) if cell})
    full = [index for index in filled if 2 * sum(map(bool, rows[index])) > used]
    figures = (i for i in full if len(rows[i]) == width and _figures(rows[i], numeric))
    data = next((i for i in figures if not _labels(rows[i], rows[i + 1 :], numeric)), None)
    above = [
        index
        for index in full
        if (data is None or index < data)
        and (len(rows[index]) == width or not rows[index][0].startswith("#"))
    ]
    if above and data is not None:
        # Names differ from each other more than the titles, groups and units around them do.
        return max(above, key=lambda index: (width - 1 <= len(rows[index]) <= width, size[index]))
    wide = (i for i in filled if len(rows[i]) >= width - 1 and (i in full or size[i] > 1))
    return next(wide, filled[0])


def _figures(row: Row, numeric: list[int]) -> bool:
    """Say whether a row has figures in most of the columns that hold them."""
    cells = [row[j] for j in numeric if row[j] not in MISSING]
    return 2 * sum(bool(FIGURE.fullmatch(cell)) for cell in cells) > len(cells)


def _labels(row: Row, below: Sequence[Row], numeric: list[int]) -> bool:
    """Say whether a row's figures name their columns, as years, dates or 400, 410, 420 do.

    They are all different and of one kind, and few of the figures below them are of that kind.
    """
    places = [j for j in numeric if j < len(row) and FIGURE.fullmatch(row[j])]
    cells = [row[j] for j in places]
    if len(cells) < 2 or len(set(cells)) < len(cells):
        return False
    kind = next((each for each in (YEAR, DATE, WHOLE) if all(map(each.fullmatch, cells))), None)
    if kind is WHOLE:  # which are names only if they go up in even steps
        steps = np.diff(list(map(int, cells)))
        kind = kind if len(steps) > 1 and 0 < steps.min() == steps.max() else None
    if kind is None:
        return False
    others = [each[j] for each in below for j in places if j < len(each) and each[j] not in MISSING]
    return 2 * sum(bool(kind.fullmatch(cell)) for cell in others) < len(others)


def _is_header(row: Row, below: Sequence[Row], numeric: list[int]) -> bool:
    first = int(row[0]) if YEAR.fullmatch(row[0]) else 0  # pandas numbers its columns from 0
    if len(row) > (2 if first else 3) and list(row) == [str(first + j) for j in range(len(row))]:
        return True
    over_figures = [row[j] for j in numeric if j < len(row) and row[j] not in MISSING]
    if over_figures:
        return not all(map(FIGURE.fullmatch, over_figures)) or _labels(row, below, numeric)
    return not any(a and a == b for other in below for a, b in zip(row, other, strict=False))


def without_empty_rows(batch: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    """Return the rows of a batch that have something in a cell, and count the others."""
    if sheet.keeps_empty_rows:
        return batch
    empty = np.ones(batch.height, bool)
    for cells in batch.get_columns()[:-1]:
        if cells.dtype == pl.String:
            cells = cells.str.strip_chars(BLANKS).replace("", None)
        empty &= cells.has_nulls() and cells.is_null().to_numpy()
        if not empty.any():
            return batch
    sheet.empty_rows += int(empty.sum())
    return batch.filter(~empty)


def without_footer(batch: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    """Return the last batch of a sheet less the empty rows, totals and remarks at its end."""
    while batch.height > 1:
        row = [str("" if cell is None else cell).strip() for cell in batch.row(-1)[:-1]]
        column, label = next(((j, cell) for j, cell in enumerate(row) if cell), (0, ""))
        if not label:
            sheet.empty_rows += 1
        elif _ends_table(label, batch.to_series(column), len(row) > 2 and not any(row[1:])):
            sheet.footers.append(f"{label!r} below the table ({sheet.place(batch[LINE][-1])})")
        else:
            break
        batch = batch.head(-1)
    return batch


def _ends_table(label: str, column: pl.Series, alone: bool) -> bool:
    """Say whether the first cell of a last row marks a total or a remark, and not a row of data."""
    cells = column.cast(pl.String).str.strip_chars()
    if FIGURE.fullmatch(label) or label in MISSING or (cells == label).sum() > 1:
        return False
    out_of_place = " " in label or bool(FIGURE.fullmatch(cells[0] or ""))
    return bool(TOTAL.fullmatch(label)) or (alone and out_of_place)
