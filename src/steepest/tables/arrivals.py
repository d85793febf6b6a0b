"""A file or an endless pipe as batches of cells, handed on as they arrive.

Unlike a table that is read whole, a stream outlives its bad rows. So each line is one row, and a
stray quote spoils no other.
"""

import codecs
import csv
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain

import polars as pl

from steepest.tables.formats import delimited, layout, libsvm, records
from steepest.tables.formats.sheet import BLANKS, LINE, Sheet
from steepest.tables.formats.sources import is_text, sheets, title
from steepest.tables.formats.text import open_text
from steepest.tables.limits import MAX_LINE_BYTES
from steepest.tables.options import Reading

# All that is guessed comes from the first lines. A slow pipe gets this long to supply many ...
_PATIENCE_SECONDS = 0.5
# ... and as long as it takes to supply these.
_FEWEST_LINES = 10
_TICK_SECONDS = 0.1
_PIPE_BYTES, _READS_AHEAD = 1 << 16, 16
_BATCH_LINES = 8192

Skip = Callable[[str], None]
"""Told where a bad row is, and what is wrong with it."""


@contextmanager
def arriving(path: str, reading: Reading, stop: threading.Event, skip: Skip) -> Iterator[Sheet]:
    """The sheet at `path`, until `stop` is set. While a pipe is silent, empty batches come."""
    name = title(path)
    with ExitStack() as stack:
        if os.path.isdir(path) or not is_text(path):
            source = sheets(path, reading)
            stack.callback(source.close)
            sheet = next(source)
            sheet.batches = (batch for batch in sheet.batches if not stop.is_set())
        elif os.path.isfile(path):
            chunks, _ = stack.enter_context(open_text(path, name, reading.encoding))
            sheet = _sheet(_lines(_until(stop, chunks), "utf-8", stop), name, reading, skip)
        else:
            lines = _lines(_piped(path, stop), reading.encoding or "utf-8-sig", stop)
            sheet = _sheet(lines, name, reading, skip)
        yield sheet


def _until(stop: threading.Event, chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        for start in range(0, len(chunk), _PIPE_BYTES * _READS_AHEAD):
            if stop.is_set():
                return
            yield chunk[start : start + _PIPE_BYTES * _READS_AHEAD]


def _piped(path: str, stop: threading.Event) -> Iterator[bytes]:
    """What has come in, perhaps nothing. A thread does the waiting, so that `stop` is seen."""
    arrived = queue.Queue[bytes | OSError](_READS_AHEAD)

    def read() -> None:
        try:
            with open(0 if path == "-" else path, "rb", 0, closefd=path != "-") as pipe:
                while data := pipe.read(_PIPE_BYTES):
                    arrived.put(data)
            arrived.put(b"")
        except OSError as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        stopping = stop.is_set()  # What was read by then is still handed on.
        try:
            pieces = [arrived.get(timeout=_TICK_SECONDS)]
        except queue.Empty:
            pieces = []
        pieces += [arrived.get() for _ in range(arrived.qsize())]
        yield b"".join(piece for piece in pieces if isinstance(piece, bytes))
        if pieces and isinstance(pieces[-1], OSError):
            raise pieces[-1]
        if stopping or b"" in pieces:
            return


def _lines(chunks: Iterator[bytes], encoding: str, stop: threading.Event) -> Iterator[list[str]]:
    decoder, rest = codecs.getincrementaldecoder(encoding)("replace"), ""
    for chunk in chunks:
        *lines, rest = (rest + decoder.decode(chunk)).split("\n")
        if len(rest) > MAX_LINE_BYTES:
            raise ValueError(f"A line is beyond the limit of {MAX_LINE_BYTES >> 20} MB.")
        for start in range(0, len(lines) or 1, _BATCH_LINES):
            yield lines[start : start + _BATCH_LINES]
    if rest and not stop.is_set():  # An interrupted line may lack some of its digits.
        yield [rest]


def _sheet(lots: Iterator[list[str]], name: str, reading: Reading, skip: Skip) -> Sheet:
    head, top, since = list[str](), reading.skip or 0, time.monotonic()
    for lines in lots:
        since = since if head else time.monotonic()
        head += lines
        waited = time.monotonic() - since > _PATIENCE_SECONDS
        if len(head) > top + (_FEWEST_LINES if waited else layout.SAMPLE_ROWS):
            break
    head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
    text = "\n".join(head[: top + layout.SAMPLE_ROWS]).encode()
    if reading.separator is None and records.recognizes(text):
        found = records.Records(head, name, reading)
        found.sheet.batches = _batches(found.batch, chain([head], lots), 1, skip)
        return found.sheet
    if reading.separator is None and libsvm.recognizes(text):
        sheet = libsvm.read(iter(()), name)
        sheet.batches = _batches(partial(_libsvm, sheet), chain([head], lots), 1, skip)
        return sheet
    sheet = delimited.read(text, iter(()), name, reading)
    rows = [_cells(line, sheet) for line in head[top : top + layout.SAMPLE_ROWS]]
    top += layout.locate(rows, name, reading.header, guess_top=reading.skip is None)[1]
    sheet.batches = _batches(partial(_delimited, sheet), chain([head[top:]], lots), top + 1, skip)
    return sheet


def _batches(
    parse: Callable[..., pl.DataFrame], lots: Iterator[list[str]], first: int, skip: Skip
) -> Iterator[pl.DataFrame]:
    for lines in lots:
        yield parse(lines, first, skip) if lines else pl.DataFrame()
        first += len(lines)


def _delimited(sheet: Sheet, lines: list[str], first: int, skip: Skip) -> pl.DataFrame:
    width, rows, numbers = len(sheet.columns), [], []
    for number, line in enumerate(lines, first):
        row = _cells(line, sheet)
        if len(row) >= width and not any(row[width:]) and any(row):
            rows.append(row[:width])
            numbers.append(number)
        elif any(row):
            skip(f"{sheet.place(number)} has {len(row)} cells, but the table has {width} columns")
    cells = pl.DataFrame(rows, dict.fromkeys(sheet.columns, pl.String), orient="row")
    return cells.hstack([pl.Series(LINE, numbers, pl.Int64)])


def _cells(line: str, sheet: Sheet) -> list[str]:
    assert sheet.separator
    line = line.replace("\t", " ").strip() if sheet.separator == " " else line
    reader = csv.reader([line.replace("\r", "")], delimiter=sheet.separator, skipinitialspace=True)
    return [cell.strip(BLANKS) for cell in next(reader)]


def _libsvm(sheet: Sheet, lines: list[str], first: int, skip: Skip) -> pl.DataFrame:
    """The rows that parse; the others are found by halving."""
    try:
        batch = next(libsvm.read(iter(["\n".join(lines).encode()]), sheet.name).batches)
    except ValueError as error:
        if len(lines) == 1:
            skip(f"{sheet.place(first)}: {str(error).split(': ', 1)[1].rstrip('.')}")
            return _libsvm(sheet, [""], first, skip)
        half = len(lines) // 2
        parts = (lines[:half], first), (lines[half:], first + half)
        return pl.concat(_libsvm(sheet, *part, skip) for part in parts)
    return batch.with_columns(pl.col(LINE) + first - 1)
