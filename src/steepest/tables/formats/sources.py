"""From what a user names, a path, a glob, several of them or a frame, to sheets."""

import glob
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from steepest.rows.cluster import is_dask
from steepest.tables.formats import delimited, frames, libsvm
from steepest.tables.formats.sheet import Sheet
from steepest.tables.formats.text import open_text
from steepest.tables.options import Reading

Source: TypeAlias = Any
"""A path, a glob, "-" for standard input, a list of those, or a pandas, Polars or Dask frame."""

WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")


class Partition(NamedTuple):
    """One of the pandas frames that make up a Dask frame."""

    frame: Any
    number: int


def sheets(source: Source, reading: Reading) -> Generator[Sheet]:
    """Yield each table of a source. A file stays open until the next is asked for."""
    if isinstance(source, Partition):
        yield frames.read_frame(source.frame, f"partition {source.number}")
    elif not is_frame(source):
        for path in paths(source):
            with _open(path, reading) as sheet:
                yield sheet
    elif is_dask(source):
        for number, part in enumerate(source.partitions):
            yield from sheets(Partition(part.compute(), number), reading)
    else:
        yield frames.read_frame(source)


def is_frame(source: Source) -> bool:
    """Say whether a source is a frame of any library, without importing one."""
    return hasattr(source, "collect_schema") or (hasattr(source, "iloc") and source.ndim == 2)


def paths(source: Source) -> list[str]:
    """Return the files that a path, a glob or a list of them names."""
    found = []
    for item in source if isinstance(source, list | tuple) and source else [source]:
        if not isinstance(item, str | os.PathLike):
            raise ValueError(
                f"A source is a path, a glob or a data frame, not {type(item).__name__}."
            )
        path = os.path.expanduser(item)
        if path == "-" or os.path.exists(path):
            found.append(path)
        elif matches := sorted(glob.glob(path, recursive=True)):
            found += matches
        else:
            raise ValueError(f"There is no file {path}.")
    return found


@contextmanager
def _open(path: str, reading: Reading) -> Iterator[Sheet]:
    if os.path.isdir(path):
        raise ValueError(
            f"{path} is a folder. Name its files, as in {os.path.join(path, '*.csv')}."
        )
    if path.lower().endswith(WORKBOOKS):
        from steepest.tables.formats import excel  # only workbooks pay for loading its library

        yield excel.read(path, reading)
        return
    if path.lower().endswith((".parquet", ".parq", ".pq")):
        yield frames.read_parquet(path)
        return
    name = "standard input" if path == "-" else path
    with open_text(path, name, reading.encoding) as (chunks, encoding):
        head = next(chunks, b"")
        if reading.separator is None and libsvm.recognizes(head):
            sheet = libsvm.read(chain([head], chunks), name)
        else:
            sheet = delimited.read(head, chunks, name, reading)
        sheet.encoding = encoding
        sheet.notes.insert(
            1, encoding if encoding.startswith("utf") else f"{encoding} (--encoding)"
        )
        yield sheet
