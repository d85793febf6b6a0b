"""Parquet files, alone or as the parts of a partitioned folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import msgspec
import polars as pl

from steepest.tables import names
from steepest.tables.formats.sheet import Sheet, numbered_parts, rows_per_batch

SUFFIXES, MAGIC = (".parquet", ".parq", ".pq"), b"PAR1"
# A slice of a Parquet file unpacks every row group that it touches, so slices must not be small.
BATCHES_IN_A_SLICE = 4
# What pandas and Dask call an index without a name; these outlast a copy that drops the metadata.
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class _PandasMetadata(msgspec.Struct):
    index_columns: list[str | dict]


def recognizes(path: Path) -> bool:
    """Say whether a file is in this format, by its name or by the mark at both of its ends."""
    if path.suffix.lower() in SUFFIXES:
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(len(MAGIC))
                file.seek(-len(MAGIC), 2)
                return start == file.read() == MAGIC
    return False


def files_in(folder: Path) -> list[str]:
    """Return the parts of a folder, without the bookkeeping that writers put beside them."""
    return [
        str(path)
        for path in sorted(folder.rglob("*"), key=_in_numeric_order)
        if not any(part.startswith(("_", ".")) for part in path.relative_to(folder).parts)
        and path.is_file()
        and recognizes(path)
    ]


def read(file: BinaryIO, name: str) -> Sheet:
    """Return an open file as a sheet that is read a batch at a time.

    Folders above it that are named `key=value` give columns. A frame's index is not a column.
    """
    with _readable(name):
        scan = pl.scan_parquet(file)
        stored, height = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
        index = _index(stored, pl.read_parquet_metadata(file).get("pandas", ""))
    keys = {key: value for key, value in _partition(Path(file.name)).items() if key not in stored}
    own = [column for column in stored if column not in index]
    order = [*own, *keys, *index]
    tidy, rows = names.tidy(order), rows_per_batch(len(order))

    def parts() -> Iterator[pl.DataFrame]:
        for first in range(0, height, BATCHES_IN_A_SLICE * rows):
            with _readable(name):
                some = scan.slice(first, BATCHES_IN_A_SLICE * rows).collect()
            columns = {cells.name: cells for cells in some}
            for key, value in keys.items():
                columns[key] = pl.repeat(value, some.height, dtype=pl.String, eager=True)
            yield from pl.DataFrame([columns[each].alias(each) for each in order]).iter_slices(rows)

    count = len(order) - len(index)
    sheet = Sheet(name, tidy[:count], numbered_parts(parts(), tidy, 1), "row", index=tidy[count:])
    sheet.notes += ["Parquet", *[f"without the index {names.listing(index)}"] * bool(index)]
    return sheet


def _index(columns: list[str], metadata: str) -> list[str]:
    """Return the columns that hold the index of the frame that was saved."""
    listed: list[str | dict] = []
    with suppress(msgspec.DecodeError):
        listed = msgspec.json.decode(metadata, type=_PandasMetadata).index_columns
    return [name for name in columns if name in listed or UNNAMED_INDEX.fullmatch(name)]


def _partition(path: Path) -> dict[str, str | None]:
    """Return the keys and values of the folders directly above a file, as Hive names them."""
    folders = takewhile(lambda name: "=" in name[1:], reversed(path.absolute().parent.parts))
    pairs = (map(unquote, folder.split("=", 1)) for folder in reversed(list(folders)))
    return {key: None if value == NO_VALUE else value for key, value in pairs}


def _in_numeric_order(path: Path) -> list[str]:
    """A key under which part.2 comes before part.10, so that rows keep the order they had."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{name} cannot be read: {str(error).splitlines()[0]}") from None
