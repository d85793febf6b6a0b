"""What every format is read into."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from steepest.tables import names

LINE = " line"  # names are trimmed, so no column of the user's can have this one

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "Null", "NULL"]
)
BLANKS = " \t\r\n\0\xa0\u202f\u3000\ufeff"
WHERE = " where"  # if rows keep their `LINE` beyond their sheet, the words that come before it

# Large enough that Python's share of the time vanishes, small enough to stay in the cache.
BATCH_BYTES = 8 << 20


@dataclass
class Sheet:
    """One table as its source stores it: cells may still be text.

    Each batch has the `columns`, the `index`, and `LINE`, by which a user finds the row.
    """

    name: str
    columns: list[str]
    batches: Iterator[pl.DataFrame] = field(default_factory=lambda: iter(()))
    counts_in: str = "line"
    has_header: bool = True
    separator: str | None = None
    encoding: str = "utf-8"
    target: str | None = None
    """The target column, where the format fixes one."""
    margins: tuple[str, ...] = ()
    """Columns with no name, and no value in the first rows."""
    index: list[str] = field(default_factory=list)
    """Columns that label the rows. They are read only when they are asked for by name."""
    lacking: dict[str, int] = field(default_factory=dict)
    """Of a list of dicts: for each key that some lack, the first that does."""
    unordered: set[str] = field(default_factory=set)
    """The Enum columns whose categories have no order."""
    notes: list[str] = field(default_factory=list)
    """What was guessed or skipped; grows while the batches are read."""
    footers: list[str] = field(default_factory=list)
    """The rows below the table that were taken for totals or remarks."""
    keeps_empty_rows: bool = False
    """The consumer answers row for row, so empty cells are a row unless they end the table."""
    empty_rows: int = 0
    """How many have been skipped so far."""
    plain: set[str] = field(default_factory=set)
    """Columns that the consumer has found to be plain numbers, which a format may parse at once."""

    @property
    def positions(self) -> list[str]:
        """All columns in order, if the source has no names for them."""
        return [] if self.has_header else self.columns

    def find(self, wanted: Iterable[str]) -> list[str]:
        """Return this sheet's spelling of each name, or say which are missing."""
        doubts = ["with no header (--header)"] * (not self.has_header)
        doubts += [f"as {self.encoding} (--encoding)"] * (not self.encoding.startswith("utf"))
        where = f"{self.name}, read {' and '.join(doubts)}," if doubts else self.name
        return names.find(wanted, self.columns + self.index, where)

    def place(self, line: int) -> str:
        """Return the words that locate a row in a message."""
        return f"{self.name}, {self.counts_in} {line}" if self.counts_in else self.name


def numbered(frame: pl.DataFrame, first: int) -> pl.DataFrame:
    """Return `frame` with `LINE` counting up from `first`."""
    return frame.hstack([pl.Series(LINE, np.arange(first, first + frame.height))])


def numbered_parts(
    parts: Iterable[pl.DataFrame], columns: list[str], first: int
) -> Iterator[pl.DataFrame]:
    """Yield consecutive parts of a table under the names `columns`, numbered from `first`."""
    for part in parts:
        part.columns = columns
        yield numbered(part, first)
        first += part.height


def place_of(batch: Mapping[str, pl.Series] | pl.DataFrame, row: int) -> str:
    """Return the words that locate a row of a typed batch, if it has kept them."""
    return f"{batch[WHERE][row]} {batch[LINE][row]}" if WHERE in batch else ""


def rows_per_batch(width: int) -> int:
    """Return how many rows of `width` float64 values make a batch."""
    return max(1, BATCH_BYTES // (8 * max(1, width)))
