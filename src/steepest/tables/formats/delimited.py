"""CSV and its kin. Polars parses each chunk; one that it cannot vouch for goes to `csv`."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice, pairwise

import polars as pl

from steepest.tables.formats import layout
from steepest.tables.formats.sheet import BLANKS, LINE, Sheet, numbered
from steepest.tables.formats.text import decode
from steepest.tables.limits import MAX_LINE_BYTES
from steepest.tables.options import SEPARATORS, Reading

CHUNKS_AHEAD = 2  # keeps Polars' threads busy while Python reads and surveys: 40% less time
SNIFFED_CELLS = 2000  # all of the sampled rows, unless the table is wide
QUOTED = re.compile(rb'"[^"]*"')

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


def read(head: bytes, chunks: Iterator[bytes], name: str, reading: Reading) -> Sheet:
    """Return the sheet whose text is `head` and then `chunks`."""
    lines = io.StringIO(decode(head, name, 1), newline=None).readlines()
    skip = reading.skip or 0
    sample = lines[skip : skip + layout.SAMPLE_ROWS]
    separator = reading.mark or _sniff(sample)
    ends, rows = _sample(sample, separator)
    sheet, first_row = layout.locate(rows, name, reading.header, guess_top=reading.skip is None)
    start = skip + [0, *ends][first_row]
    word = next((word for word, mark in SEPARATORS.items() if mark == separator), repr(separator))
    sheet.notes.insert(0, f"{word}-separated")
    sheet.separator = separator
    sheet.batches = _batches(sheet, chain(["".join(lines[start:]).encode()], chunks), start + 1)
    return sheet


def _sniff(lines: list[str]) -> str:
    """Return the separator under which most rows agree in width; of equals, by share of figures."""

    def merit(separator: str) -> tuple[int, float]:
        _, rows = _sample(lines, separator)
        width = layout.usual_width(rows)
        cells = [cell for row in rows if len(row) == width > 1 for cell in row]
        some = cells[-max(SNIFFED_CELLS, width) :]
        figures = sum(bool(layout.FIGURE.fullmatch(cell)) for cell in some)
        if separator == " " and (not figures or 2 * len(cells) < width * len(rows)):
            return 0, 0.0  # words have spaces between them too
        return len(cells) // width, figures / max(1, len(some))

    return max(SEPARATORS.values(), key=merit)


def _sample(lines: list[str], separator: str) -> tuple[list[int], list[list[str]]]:
    """Return the last line and the cells of each row. Faults are left for the real read to name."""
    records = list(islice(_records(lines, separator, strict=False), layout.SAMPLE_ROWS))
    return [end for end, _ in records], [row for _, row in records]


def _records(lines: list[str], separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    padded_quote = re.compile(f'" +(?={re.escape(separator)}|$)')
    if separator == " ":
        tidy = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:
        tidy = (padded_quote.sub('"', line) for line in lines)
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=strict)
    start = 0
    for row in reader:
        end = reader.line_num
        rows = [line.split(separator) for line in lines[start:end]] if end > start + 1 else []
        # A stray quote in one row and another further down would make one cell of all between.
        for number, cells in enumerate(rows, start + 1) if _alike(rows) else [(end, row)]:
            yield number, [cell.strip(BLANKS) for cell in cells]
        start = end


def _alike(rows: list[list[str]]) -> bool:
    """Say whether lines are rows of a table, and not the lines of one quoted cell.

    Rows agree in width, and have their figures in the same places. Two lines of text may agree by
    chance, so without figures it takes three.
    """
    if not rows or len(rows[0]) < 2:
        return False

    def figures(row: list[str]) -> set[int]:
        return {j for j, cell in enumerate(row) if layout.FIGURE.fullmatch(cell.strip(BLANKS))}

    first, *others = (row for row in rows if len(row) == len(rows[0]))
    if places := figures(first):
        return 2 * sum(bool(places & figures(row)) for row in others) >= len(rows)
    return len(others) > 1 and len(others) + 1 == len(rows)


def _batches(sheet: Sheet, chunks: Iterator[bytes], line: int) -> Iterator[pl.DataFrame]:
    for chunk, batch, is_last in _parsed_ahead(chunks, sheet):
        if batch is not None:
            batch, line = numbered(batch, line), line + batch.height
        else:
            batch, line = _parse_carefully(chunk, sheet, line)
        batch = layout.without_empty_rows(batch, sheet)
        yield layout.without_footer(batch, sheet) if is_last else batch


def _parsed_ahead(
    chunks: Iterator[bytes], sheet: Sheet
) -> Iterator[tuple[bytes, pl.DataFrame | None, bool]]:
    """Yield each chunk, its quick parse, and whether it is the last."""
    pending: deque[tuple[bytes, Future[pl.DataFrame | None], bool]] = deque()
    with ThreadPoolExecutor(CHUNKS_AHEAD) as pool:
        for number, (chunk, following) in enumerate(pairwise(chain(chunks, [b""]))):
            pending.append((chunk, pool.submit(_parse_quickly, chunk, sheet), not following))
            # The first chunk goes alone, because it shows which columns are plain numbers.
            while len(pending) > (CHUNKS_AHEAD if number and following else 0):
                done, parse, is_last = pending.popleft()
                yield done, parse.result(), is_last


def _parse_quickly(chunk: bytes, sheet: Sheet) -> pl.DataFrame | None:
    """Return a chunk's cells if each of its lines is one whole row, else None."""
    assert sheet.separator
    mark, quoted = sheet.separator.encode(), b'"' in chunk
    if (quoted and b' "' in QUOTED.sub(b'"', chunk)) or (mark == b" " and b"\t" in chunk):
        return None
    for plain in (sheet.plain, set()) if sheet.plain else (set(),):
        schema = {name: pl.Float64 if name in plain else pl.String for name in sheet.columns}
        # Polars takes a chunk that starts with "x^" for zlib's, and fails with an OSError.
        with suppress(pl.exceptions.PolarsError, OSError):
            frame = pl.read_csv(chunk, has_header=False, separator=sheet.separator, schema=schema)
            break
    else:
        return None
    if quoted and frame.height != chunk.count(b"\n") + (not chunk.endswith(b"\n")):
        return None
    if mark == b" " and any(cells.has_nulls() for cells in frame):
        return None
    if frame.to_series(-1).has_nulls():  # Polars pads a short row without a word
        marks = (QUOTED.sub(b"", chunk) if quoted else chunk).count(mark)
        if marks != (frame.width - 1) * frame.height:
            return None
    return frame.rechunk()


def _parse_carefully(chunk: bytes, sheet: Sheet, first: int) -> tuple[pl.DataFrame, int]:
    """Return a chunk's cells as text and the next line's number, or say which line is at fault."""
    assert sheet.separator
    lines = io.StringIO(decode(chunk, sheet.name, first), newline=None).readlines()
    width, line = len(sheet.columns), first
    rows: list[list[str | int]] = []
    try:
        for end, row in _records(lines, sheet.separator, strict=True):
            # A lone cell is a remark or a row without values. Other short rows may have shifted.
            if any(row[width:]) or (len(row) < width and any(row[1:])):
                raise ValueError(
                    f"{sheet.place(line)} has {len(row)} cells, but the table has {width} columns. "
                    f"Look for a missing or an unquoted {sheet.separator!r}, or set --separator."
                )
            if len(row) <= 1 < width and not any(row):
                sheet.empty_rows += 1
            else:
                rows.append([*row[:width], *[""] * (width - len(row)), line])
            line = first + end
    except csv.Error as error:
        raise ValueError(f"{sheet.place(line)} has a quote that is not closed: {error}.") from None
    schema = {**dict.fromkeys(sheet.columns, pl.String), LINE: pl.Int64}
    return pl.DataFrame(rows, schema, orient="row"), line
