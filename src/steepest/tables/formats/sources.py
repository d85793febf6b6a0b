"""From what a user names, a path, a glob, several of them or a frame, to sheets."""

import glob
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from steepest.rows.cluster import is_dask
from steepest.tables.formats import delimited, frames, libsvm, parquet, records
from steepest.tables.formats.frames import is_frame
from steepest.tables.formats.sheet import Sheet
from steepest.tables.formats.text import open_text
from steepest.tables.options import Reading

Source: TypeAlias = Any
"""A path, a glob, "-" for standard input, a list of those, a frame, or a list of dicts."""

WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")


class Partition(NamedTuple):
    """One of the pandas frames that make up a Dask frame."""

    frame: Any
    number: int


def sheets(source: Source, reading: Reading) -> Generator[Sheet]:
    """Yield each table of a source. A file stays open until the next is asked for."""
    if _first_reader() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had read a table, and Polars would wait for "
            "ever for threads that a fork does not copy. Start processes by spawn, as in "
            "multiprocessing.get_context('spawn')."
        )
    if isinstance(source, Partition):
        yield frames.read(source.frame, f"partition {source.number}")
    elif isinstance(source, records.OneRecord):
        yield source.sheet(reading)
    elif records.are_dicts(source):
        yield records.from_dicts(source, reading)
    elif not is_frame(source):
        for path in paths(source):
            with _open(path, reading) as sheet:
                yield sheet
    elif is_dask(source) and hasattr(source, "partitions"):
        for number, part in enumerate(source.partitions):
            yield from sheets(Partition(part.compute(), number), reading)
    else:
        yield frames.read(source)


def paths(source: Source) -> list[str]:
    """Return the files that a path, a glob or a list of them names."""
    found: list[str] = []
    for item in source if isinstance(source, list | tuple) and source else [source]:
        if not isinstance(item, str | os.PathLike):
            hint = " For one record, use predict_one." * isinstance(item, dict)
            raise ValueError(
                "A source is a path, a glob, a data frame or a list of dicts, not "
                f"{type(item).__name__}.{hint}"
            )
        path = os.path.expanduser(item)
        exists = path == "-" or os.path.exists(path)
        if not (matches := [path] if exists else sorted(glob.glob(path, recursive=True))):
            raise ValueError(f"There is no file {title(path)}.")
        found += dict.fromkeys(chain.from_iterable(map(_files, matches)))
    return found


def title(path: str) -> str:
    """Return what messages and saved models call a file, whose name may be any bytes."""
    return "standard input" if path == "-" else os.fsencode(path).decode(errors="backslashreplace")


def is_text(path: str) -> bool:
    """Say whether a file is read as lines, from start to end."""
    return not (path.lower().endswith(WORKBOOKS) or parquet.recognizes(Path(path)))


@cache
def _first_reader() -> int:
    """The process that started Polars' threads. A forked child inherits the answer."""
    return os.getpid()


def _files(path: str) -> list[str]:
    if path == "-" or not os.path.isdir(path):
        return [path]
    if parts := parquet.files_in(Path(path)):
        return parts
    example = title(os.path.join(path, "*.csv"))
    raise ValueError(f"{title(path)} is a folder, and not of Parquet. Name its files: {example}.")


@contextmanager
def _open(path: str, reading: Reading) -> Iterator[Sheet]:
    name = title(path)
    if is_text(path):
        with open_text(path, name, reading.encoding) as (chunks, encoding):
            sheet = _from_text(chunks, name, reading)
            sheet.encoding = encoding
            sheet.notes.insert(1, encoding + " (--encoding)" * (not encoding.startswith("utf")))
            yield sheet
    elif path.lower().endswith(WORKBOOKS):
        from steepest.tables.formats import excel  # only workbooks pay for loading its library

        yield excel.read(path, name, reading)
    else:
        with open(path, "rb") as file:
            yield parquet.read(file, name)


def _from_text(chunks: Iterator[bytes], name: str, reading: Reading) -> Sheet:
    head = next(chunks, b"")
    if reading.separator is None and records.recognizes(head):
        return records.read(head, chunks, name, reading)
    if reading.separator is None and libsvm.recognizes(head):
        return libsvm.read(chain([head], chunks), name)
    return delimited.read(head, chunks, name, reading)
