"""CSV in which text stays text, in a spreadsheet and in a terminal."""

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from steepest.markup import printable

FORMULA = r"^\s*[-+=@]"
NUMBER = r"^[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?%?$"


def write_csv(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """Write batches that have the same columns as one table."""
    for number, batch in enumerate(batches):
        safe = pl.DataFrame([_as_text(cells, stream.isatty()) for cells in batch])
        safe.columns = _as_text(pl.Series(batch.columns), stream.isatty()).to_list()
        # Python does the writing, so that a closed pipe or a full disk raises what it usually does.
        stream.write(safe.write_csv(include_header=number == 0).encode())
        stream.flush()


def _as_text(cells: pl.Series, for_terminal: bool) -> pl.Series:
    """Put an apostrophe before what a spreadsheet would take for a formula."""
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    cells = cells.cast(pl.String)
    if for_terminal:
        cells = cells.map_elements(printable, pl.String)
    formula = cells.str.contains(FORMULA) & ~cells.str.contains(NUMBER)
    return ("'" + cells).zip_with(formula.fill_null(False), cells).alias(cells.name)
