"""Records whose keys name the columns: JSON Lines, and lists of dicts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from steepest.tables import names
from steepest.tables.formats import cells
from steepest.tables.formats.sheet import LINE, Sheet, numbered
from steepest.tables.options import Reading

Record = dict[str, Any]
Lines = Sequence[bytes | str]

# As Python objects, records take about ten times the memory of their text.
RECORDS_AT_ONCE = 10_000

_decode = msgspec.json.Decoder(Record).decode


def recognizes(head: bytes) -> bool:
    """Say whether a text that starts with `head` is in this format."""
    start = head[:100].lstrip()
    return start.startswith(b"{") and start[1:].lstrip().startswith((b'"', b"}"))


def read(head: bytes, chunks: Iterator[bytes], name: str, reading: Reading) -> Sheet:
    """Return the sheet whose text is `head` and then `chunks`."""
    records = Records(head.split(b"\n"), name, reading)
    records.sheet.batches = _batches(records, chain([head], chunks))
    return records.sheet


class OneRecord(NamedTuple):
    """A source of one row, which messages call the record."""

    cells: Mapping[str, Any]

    def sheet(self, reading: Reading) -> Sheet:
        return replace(from_dicts([self.cells], reading), name="The record", counts_in="")


def are_dicts(source: Any) -> bool:
    """Say whether a source is a list of dicts."""
    return isinstance(source, list | tuple) and bool(source) and isinstance(source[0], Mapping)


def from_dicts(records: Sequence[Mapping[Any, Any]], reading: Reading) -> Sheet:
    """Return the sheet of some dicts. Its rows count from 0, as the list's do."""
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise ValueError(f"Item {row} of the list is a {type(record).__name__}, not a dict.")
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    sheet = Sheet("the list", names.tidy(keys), counts_in="item")
    pairs = list(zip(sheet.columns, keys, strict=True))
    for row, record in enumerate(records):
        for column, key in pairs if len(record) < len(keys) else ():
            if key not in record:
                sheet.lacking.setdefault(column, row)

    def batch(first: int) -> pl.DataFrame:
        some = records[first : first + RECORDS_AT_ONCE]
        values = {column: [_plain(each.get(key)) for each in some] for column, key in pairs}
        columns = {column: cells.column(each, reading.decimal) for column, each in values.items()}
        return numbered(pl.DataFrame(columns), first)

    sheet.batches = map(batch, range(0, len(records), RECORDS_AT_ONCE))
    return sheet


def _plain(value: Any) -> Any:
    """Return a value of NumPy or pandas as Python's own, and their marks of a gap as None."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if str(value) in ("NaT", "<NA>"):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, timedelta):
        return value / timedelta(days=1)
    return list(value) if isinstance(value, tuple | set | np.ndarray) else value


class Records:
    """The columns are the keys that occur in the first lines. A record that lacks one has a gap."""

    def __init__(self, head: Lines, name: str, reading: Reading) -> None:
        self.sheet, self._decimal = Sheet(name, [], notes=["JSON Lines"]), reading.decimal
        found = self._decoded(head, 1, lambda _: None).values()
        self._keys = list(dict.fromkeys(chain.from_iterable(found)))
        self._seen, self.sheet.columns = set(self._keys), names.tidy(self._keys)

    def batch(self, lines: Lines, first: int, bad: Callable[[str], None]) -> pl.DataFrame:
        """Return the cells of some lines. `bad` is told of each that is no record."""
        records = self._decoded(lines, first, bad)
        for line, record in records.items():
            if not self._seen.issuperset(record):
                late = f"without {names.listing(sorted(record.keys() - self._seen))}"
                self.sheet.notes.append(f"{late}, first seen in line {line:,} and not near the top")
                self._seen.update(record)
        columns = {
            name: cells.column([record.get(key) for record in records.values()], self._decimal)
            for name, key in zip(self.sheet.columns, self._keys, strict=True)
        }
        return pl.DataFrame(columns | {LINE: pl.Series(list(records), dtype=pl.Int64)})

    def _decoded(self, lines: Lines, first: int, bad: Callable[[str], None]) -> dict[int, Record]:
        """Return the object on each line that is not blank, by the line's number."""
        records = {}
        for number, line in enumerate(lines, first):
            try:
                if line.strip():
                    records[number] = _decode(line)
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                bad(f"{self.sheet.place(number)} is not one JSON object: {error}")
        return records


def _batches(records: Records, chunks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
    first = 1
    for chunk in chunks:
        lines = chunk.removesuffix(b"\n").split(b"\n")
        for start in range(0, len(lines), RECORDS_AT_ONCE):
            yield records.batch(lines[start : start + RECORDS_AT_ONCE], first + start, _refuse)
        first += len(lines)


def _refuse(fault: str) -> None:
    raise ValueError(f"{fault}.")
