"""The LIBSVM format: a label, then `index:value` for each value that is not zero."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from steepest.rows.disk import Spool
from steepest.tables.formats.sheet import LINE, Sheet, numbered
from steepest.tables.formats.text import decode
from steepest.tables.limits import MAX_INDEX

LABEL, PAIR = re.compile(rb"[-+]?[\d.]+([eE][-+]?\d+)?"), re.compile(rb"(\d+|qid):[^:]+")
CLOCK = re.compile(rb"([01]?\d|2[0-3]):[0-5]\d")
SAMPLE_BYTES = 4096  # room for a few comments or rows of zeros before the first pair
HELD_BYTES = 50_000_000  # of rows that wait for the first index to show; others go to disk


def recognizes(head: bytes) -> bool:
    """Say whether a text that starts with `head` is in this format.

    A table's cells can look like pairs too, but it has a header, or a time of day in every row.
    """
    lines = head[:SAMPLE_BYTES].splitlines()
    rows = [words for line in lines if (words := line.partition(b"#")[0].split())]
    if len(head) > SAMPLE_BYTES and rows:
        rows[-1] = rows[-1][:-1] or [b"0"]  # its last word is cut short
    pairs = [
        row[1:] for row in rows if LABEL.fullmatch(row[0]) and all(map(PAIR.fullmatch, row[1:]))
    ]
    if not any(pairs) or 2 * len(pairs) < len(rows):
        return False
    header = not LABEL.fullmatch(rows[0][0]) and not any(map(PAIR.match, rows[0]))
    return not header and not all(map(CLOCK.fullmatch, chain.from_iterable(pairs)))


def counted_from_one(
    batches: Iterable[pl.DataFrame], width: int, told: list[str]
) -> Iterator[pl.DataFrame]:
    """Yield batches whose indexes are 1 to `width`, though the source may count from 0.

    Rows wait until an index of 0 or of `width` shows which it is. Without either, it is 1.
    """

    def has(index: int, batch: pl.DataFrame) -> bool:
        return index in batch["features"].explode().struct.field("index")

    batches, from_zero = iter(batches), False
    with Spool[pl.DataFrame](HELD_BYTES) as waiting:
        for batch in batches:
            waiting.append(batch, batch.estimated_size())
            if (from_zero := has(0, batch)) or has(width, batch):
                break
        told.append(f"LIBSVM indexes were counted from {int(not from_zero)}.")
        shifted = pl.element().struct.with_fields(pl.field("index") + 1)
        for batch in chain(waiting, batches):
            if not from_zero and has(0, batch):
                raise ValueError(
                    f"The rows have the indexes 0 and {width}, but the model has {width} columns."
                )
            yield batch.with_columns(pl.col("features").list.eval(shifted)) if from_zero else batch


def read(chunks: Iterator[bytes], name: str) -> Sheet:
    """Return a sheet of two columns: `label`, and `features`, a list of (index, value)."""
    sheet = Sheet(name, ["label", "features"], target="label", notes=["LIBSVM"])
    sheet.batches = _batches(sheet, chunks)
    return sheet


def _batches(sheet: Sheet, chunks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
    first = 1
    for chunk in chunks:
        lines = decode(chunk, sheet.name, first).removesuffix("\n").split("\n")
        words = pl.col("text").str.replace_all(r"#.*|qid:\d+", "").str.extract_all(r"\S+")
        rows = numbered(pl.DataFrame({"text": lines}), first).select(LINE, words=words)
        yield _parse(rows.filter(pl.col("words").list.len() > 0), sheet)
        first += len(lines)


def _parse(rows: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    parts = pl.element().str.splitn(":", 2).struct
    pair = pl.struct(
        index=parts[0].cast(pl.Int64, strict=False), value=parts[1].cast(pl.Float64, strict=False)
    )
    words = pl.col("words").list
    batch = rows.select(
        words.first().cast(pl.Float64, strict=False).alias("label"),
        words.slice(1).list.eval(pair).alias("features"),
        LINE,
    )
    index, value = pl.element().struct["index"], pl.element().struct["value"]
    sound = (index.is_between(0, MAX_INDEX) & value.is_finite()).fill_null(False)
    features = batch["features"].list
    indexes = features.eval(index).list
    for fine, rule in (
        (batch["label"].is_not_null(), "a row starts with one number, its label"),
        (features.eval(sound).list.all(), f"pairs are index:number, up to index {MAX_INDEX:,}"),
        (indexes.n_unique() == indexes.len(), "an index comes once in a row"),
    ):
        if not fine.all():
            line, text = rows.filter(~fine).row(0)
            raise ValueError(f"{sheet.place(line)}: {rule}, but it has {' '.join(text)[:80]!r}.")
    return batch
