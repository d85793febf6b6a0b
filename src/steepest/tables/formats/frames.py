"""Tables in memory, whose columns come typed: frames of Polars and pandas, Arrow and xarray."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from steepest.tables import names
from steepest.tables.formats.sheet import Sheet, numbered_parts, rows_per_batch

# A frame's batches are views, and each costs some calls into Polars for every column.
BATCHES_AT_ONCE = 8


def is_frame(source: Any) -> bool:
    """Say whether a source is a table of any library, without importing one."""
    if hasattr(source, "iloc") or hasattr(source, "dims"):
        return getattr(source, "ndim", 2) == 2
    return hasattr(source, "collect_schema") or hasattr(source, "column_names")


def read(frame: Any, name: str = "the frame") -> Sheet:
    """Return a frame as a sheet. Its rows count from 0, as an array's do."""
    dtypes = list(frame.dtypes) if hasattr(frame, "iloc") else []
    frame = _as_polars(frame)
    columns = names.tidy(frame.columns)
    pairs = zip(columns, dtypes, strict=False)
    unordered = {column for column, dtype in pairs if not getattr(dtype, "ordered", False)}
    parts = frame.iter_slices(BATCHES_AT_ONCE * rows_per_batch(frame.width))
    return Sheet(
        name, columns, numbered_parts(parts, columns, 0), counts_in="row", unordered=unordered
    )


def _as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.LazyFrame | pl.DataFrame):
        return frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if hasattr(frame, "iloc"):
        header = frame.columns
        columns = [_from_pandas(frame.iloc[:, j]) for j in range(len(header))]
    elif hasattr(frame, "column_names"):
        header, columns = frame.column_names, list(map(pl.Series, frame.columns))
    else:  # of xarray: a set of variables, or one array with a row for each case
        return _as_polars(
            frame.to_dataframe() if hasattr(frame, "data_vars") else frame.to_pandas()
        )
    return pl.DataFrame(dict(zip(names.tidy(header), columns, strict=True)))


def _from_pandas(column: Any) -> pl.Series:
    """Convert one column; `polars.from_pandas` would need PyArrow, and refuses mixed objects.

    What no model can use becomes objects, which are refused only if the column is asked for.
    """
    if hasattr(column.dtype, "pyarrow_dtype"):
        with suppress(pl.exceptions.PolarsError, TypeError):
            return pl.Series(column.array.__arrow_array__())
    if column.dtype == object:
        column = column.infer_objects()
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if dtype.name == "category":
        words, codes = (
            pl.Series(map(str, dtype.categories.tolist()), dtype=pl.String),
            column.cat.codes,
        )
        # Unsigned, as Polars keeps them. A gap's -1 is then beyond all categories, and so null.
        if words.is_unique().all():
            unsigned = pl.Series(codes.to_numpy().view(f"u{codes.dtype.itemsize}"))
            return unsigned.cat.to(pl.Enum(words), strict=False)
    if dtype.kind in "Mm":
        return pl.Series(column.to_numpy(f"{dtype.kind}8[us]"))
    if dtype.kind in "iuf":  # with a mask for its gaps, or sparse
        values = column.to_numpy(np.dtype(dtype.type), na_value=0)
        return pl.Series(values, nan_to_null=True).set(pl.Series(column.isna().to_numpy()), None)
    kinds = set(map(type, column.to_numpy())) if dtype.name == "object" else set()
    if dtype.kind == "c" or kinds & {bytes, complex, dict, list, set, np.ndarray}:
        return pl.Series(column.tolist(), dtype=pl.Object)
    # Only the distinct values go through Python. Objects are spelled first, since 1 equals True.
    codes, distinct = (column.astype("string") if kinds else column).factorize()
    words = pl.Series([*map(str, distinct.tolist()), None], dtype=pl.String)
    return words.gather(codes)
