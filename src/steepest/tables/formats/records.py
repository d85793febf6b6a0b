"""JSON Lines: an object on each line, whose keys name the columns."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from steepest.tables import names
from steepest.tables.formats import cells
from steepest.tables.formats.sheet import LINE, Sheet
from steepest.tables.options import Reading

Record = dict[str, Any]

# As Python objects, records take about ten times the memory of their text.
RECORDS_AT_ONCE = 10_000

_decode = msgspec.json.Decoder(Record).decode


def recognizes(head: bytes) -> bool:
    """Say whether a text that starts with `head` is in this format."""
    start = head[:100].lstrip()
    return start.startswith(b"{") and start[1:].lstrip().startswith((b'"', b"}"))


def read(head: bytes, chunks: Iterator[bytes], name: str, reading: Reading) -> Sheet:
    """Return the sheet whose columns are the keys that occur in `head`. A lacking key is a gap."""
    sheet = Sheet(name, [], notes=["JSON Lines"])
    keys = list(dict.fromkeys(chain.from_iterable(_records(head.split(b"\n"), 1, sheet).values())))
    sheet.columns = names.tidy(keys)
    sheet.batches = _batches(sheet, keys, chain([head], chunks), reading.decimal)
    return sheet


def _batches(
    sheet: Sheet, keys: list[str], chunks: Iterator[bytes], decimal: str | None
) -> Iterator[pl.DataFrame]:
    first, known = 1, set(keys)
    for chunk in chunks:
        lines = chunk.removesuffix(b"\n").split(b"\n")
        for start in range(0, len(lines), RECORDS_AT_ONCE):
            records = _records(lines[start : start + RECORDS_AT_ONCE], first + start, sheet)
            for line, record in records.items():
                if not known.issuperset(record):
                    late = f"without {names.listing(sorted(record.keys() - known))}"
                    sheet.notes.append(f"{late}, first seen in line {line:,} and not near the top")
                    known.update(record)
            columns = {
                name: cells.column([record.get(key) for record in records.values()], decimal)
                for name, key in zip(sheet.columns, keys, strict=True)
            }
            yield pl.DataFrame(columns | {LINE: pl.Series(list(records), dtype=pl.Int64)})
        first += len(lines)


def _records(lines: list[bytes], first: int, sheet: Sheet) -> dict[int, Record]:
    """Return the object on each line that is not blank, by the line's number."""
    records = {}
    for number, line in enumerate(lines, first):
        try:
            if line.strip():
                records[number] = _decode(line)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"{sheet.place(number)} is not one JSON object: {error}.") from None
    return records
