"""Sources whose columns come typed: Polars and pandas frames, and Parquet files."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from steepest.tables import names
from steepest.tables.formats.sheet import Sheet, numbered, rows_per_batch

# A slice of a Parquet file unpacks every row group that it touches, so slices must not be small.
BATCHES_IN_A_SLICE = 4


def read_frame(frame: Any, name: str = "the frame") -> Sheet:
    """Return a Polars or pandas frame as a sheet. Its rows count from 0, as an array's do."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    columns = names.tidy(frame.columns)
    if not isinstance(frame, pl.DataFrame):
        series = (_from_pandas(frame.iloc[:, j]) for j in range(len(columns)))
        frame = pl.DataFrame(dict(zip(columns, series, strict=True)))
    parts = frame.iter_slices(rows_per_batch(frame.width))
    return Sheet(name, columns, _numbered(parts, columns, 0), counts_in="row")


def read_parquet(path: str) -> Sheet:
    """Return a Parquet file as a sheet that is read a batch at a time."""
    scan = pl.scan_parquet(os.path.abspath(path), glob=False)
    columns = names.tidy(_collect(scan.head(0), path).columns)
    height, rows = _collect(scan.select(pl.len()), path).item(), rows_per_batch(len(columns))
    step = BATCHES_IN_A_SLICE * rows
    slices = (_collect(scan.slice(first, step), path) for first in range(0, height, step))
    parts = (part for each in slices for part in each.iter_slices(rows))
    return Sheet(path, columns, _numbered(parts, columns, 1), counts_in="row", notes=["Parquet"])


def _collect(query: pl.LazyFrame, path: str) -> pl.DataFrame:
    try:
        return query.collect()
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{path} cannot be read: {str(error).splitlines()[0]}") from None


def _numbered(parts: Iterable[pl.DataFrame], columns: list[str], first: int) -> Iterator[Any]:
    for part in parts:
        part.columns = columns
        yield numbered(part, first)
        first += part.height


def _from_pandas(column: Any) -> pl.Series:
    """Convert one column; `polars.from_pandas` would need PyArrow, and refuses mixed objects."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if column.dtype.kind == "m":
        return pl.Series(column.to_numpy("timedelta64[us]"))
    if column.dtype.kind == "c":  # to be refused if it is used, not taken for levels
        return pl.Series(column.tolist(), dtype=pl.Object)
    if column.dtype.kind in "iuf":
        return pl.Series(column.to_numpy(float, na_value=np.nan), nan_to_null=True)
    # Only the distinct values go through Python. Objects are spelled first, since 1 equals True.
    codes, distinct = (column.astype("string") if column.dtype == object else column).factorize()
    words = pl.Series([*map(str, distinct.tolist()), None], dtype=pl.String)
    return (words.cast(pl.Categorical) if column.dtype.name == "category" else words).gather(codes)
