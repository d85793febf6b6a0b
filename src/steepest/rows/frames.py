"""Data frames as lists of columns, so that no frame is ever copied whole."""

from typing import Any

import numpy as np

from steepest.rows.storage import Columns
from steepest.types import Array, Matrix


def is_frame(X: Any) -> bool:
    """Whether X is a pandas or Polars frame, found out without importing either."""
    return hasattr(X, "columns") and hasattr(X, "to_numpy")


def column_names(X: Any) -> tuple[str, ...] | None:
    """A frame's column names, if they are all text."""
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def frame_matrix(frame: Any) -> Matrix:
    """The frame's numbers, as views wherever its library offers them. Missing ones become NaN."""
    if 0 in frame.shape:
        return np.empty(frame.shape)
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
    return (series if plain else series.cast(float)).to_numpy()


def _not_numeric(series: Any) -> ValueError:
    return ValueError(
        f"Column {series.name!r} of X holds {series.dtype}, and estimators take numbers only. "
        "Encode it, or use steepest.fit, which takes text and dates."
    )
