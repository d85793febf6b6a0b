"""The LIBSVM format: a label, then `index:value` for each value that is not zero."""

import re
from collections.abc import Iterator

import polars as pl

from steepest.tables.formats.sheet import LINE, Sheet, numbered
from steepest.tables.formats.text import decode
from steepest.tables.limits import MAX_INDEX

_NUMBER = rb"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
ROW = re.compile(rb"^[ \t]*%b([ \t]+qid:\d+)?[ \t]+\d+:%b(?!\S)" % (_NUMBER, _NUMBER), re.MULTILINE)
SAMPLE_BYTES = 4096  # room for a few comments or rows of zeros before the first pair


def recognizes(head: bytes) -> bool:
    """Say whether a text that starts with `head` is in this format."""
    return bool(ROW.search(head[:SAMPLE_BYTES]))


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
