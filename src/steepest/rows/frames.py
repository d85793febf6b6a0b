"""Data frames as lists of columns, so that no frame is ever copied whole."""

from typing import Any

import numpy as np

from steepest.rows.storage import Columns
from steepest.types import Array, Matrix


def is_frame(X: Any) -> bool:
    """Whether X is a pandas or Polars frame or an Arrow table, found out without importing any."""
    kind = type(X)  # A frame or an xarray array also answers to the names of its own parts.
    return hasattr(kind, "columns") and (hasattr(kind, "to_numpy") or hasattr(kind, "column_names"))


def column_labels(X: Any) -> list[Any]:
    """What a frame, an Arrow table or an xarray array calls its columns; empty for an array."""
    if hasattr(type(X), "get_index"):
        return list(X.indexes.get(X.dims[1], ())) if len(X.dims) == 2 else []
    return list(X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ()))


def column_names(X: Any) -> tuple[str, ...] | None:
    """The labels as text. Columns that are only numbered 0, 1, 2, … have no names."""
    labels = column_labels(X)
    return None if labels == list(range(len(labels))) else tuple(map(str, labels))


def with_columns(frame: Any, places: list[int]) -> Any:
    """The frame's columns at those places."""
    if hasattr(type(frame), "column_names"):
        return frame.select(places)
    return getattr(frame, "iloc", frame)[:, places]


def frame_matrix(frame: Any) -> Matrix:
    """The frame's numbers, as views wherever its library offers them. Missing ones become NaN."""
    if 0 in frame.shape:
        return np.empty(frame.shape)
    if hasattr(type(frame), "column_names"):
        from polars import Series

        series = map(Series, frame.column_names, frame.columns)
        return Columns(list(map(_polars_column, series)))
    if hasattr(frame, "iter_columns"):
        return Columns([_polars_column(series) for series in frame.iter_columns()])
    if _is_one_array(frame):
        return frame.to_numpy()
    return Columns([_pandas_column(series) for _, series in frame.items()])


def _is_one_array(frame: Any) -> bool:
    """Whether pandas holds all columns in one numeric array: only then is its view no copy."""
    corner = frame.iloc[:1]
    first = corner.to_numpy()
    return first.dtype.kind in "fiub" and np.may_share_memory(first, corner.iloc[:, 0].to_numpy())


def _pandas_column(series: Any) -> Array:
    if series.dtype.kind in "fiub" and isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    if series.dtype.kind in "fiub" or series.dtype == object:
        try:
            return series.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError):
            pass
    raise _not_numeric(series)


def _polars_column(series: Any) -> Array:
    if not (series.dtype.is_numeric() or series.dtype.to_python() is bool):
        raise _not_numeric(series)
    plain = series.dtype.is_float() or series.dtype.is_integer()
    return (series if plain and not is_wide(series) else series.cast(float)).to_numpy()


def is_wide(values: Any) -> bool:
    """Whether this is a Polars series of 128-bit integers, which NumPy lacks."""
    kind = getattr(values, "dtype", None)
    return not isinstance(kind, np.dtype) and type(kind).__name__.endswith("Int128")


def _not_numeric(series: Any) -> ValueError:
    return ValueError(
        f"Column {series.name!r} of X holds {series.dtype}, and estimators take numbers only. "
        "Encode it, or use steepest.fit, which takes text and dates."
    )
