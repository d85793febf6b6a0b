"""JSON Lines: an object on each line, whose keys name the columns."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from steepest.tables import names
from steepest.tables.formats import cells
from steepest.tables.formats.sheet import LINE, Sheet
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
