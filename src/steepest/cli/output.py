"""Predictions as CSV or JSON Lines, in which text stays text: in a spreadsheet and a terminal."""

import json
from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from steepest.markup import printable

FORMULA = r"^\s*[-+=@]"
NUMBER = r"^[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?%?$"


def write_csv(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """Write batches that have the same columns as one table."""
    for number, batch in enumerate(batches):
        safe = pl.DataFrame([_as_text(_writable(cells), stream.isatty()) for cells in batch])
        safe.columns = _as_text(pl.Series(batch.columns), stream.isatty()).to_list()
        # Python does the writing, so that a closed pipe or a full disk raises what it usually does.
        stream.write(safe.write_csv(include_header=number == 0).encode())
        stream.flush()


def write_json_lines(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """Write an object for each row. A terminal gets ASCII, in which nothing can control it."""
    for batch in batches:
        text = pl.DataFrame(list(map(_writable, batch))).write_ndjson()
        if stream.isatty():
            text = "".join(json.dumps(json.loads(line)) + "\n" for line in text.split("\n")[:-1])
        stream.write(text.encode())
        stream.flush()


def _writable(cells: pl.Series) -> pl.Series:
    """Return a kept column of a type that the formats lack as text, such as a list as its JSON."""
    if not (cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration)):
        return cells
    spelled = [cell if cell is None else _spelled(cell) for cell in cells.to_list()]
    return pl.Series(cells.name, spelled, pl.String)


def _spelled(cell: object) -> str:
    return json.dumps(cell, default=str) if isinstance(cell, list | dict) else str(cell)


def _as_text(cells: pl.Series, for_terminal: bool) -> pl.Series:
    """Put an apostrophe before what a spreadsheet would take for a formula."""
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    cells = cells.cast(pl.String)
    if for_terminal:
        cells = cells.map_elements(printable, pl.String)
    formula = cells.str.contains(FORMULA) & ~cells.str.contains(NUMBER)
    return ("'" + cells).zip_with(formula.fill_null(False), cells).alias(cells.name)
