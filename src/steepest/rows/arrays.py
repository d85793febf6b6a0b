"""Checks on what users pass as X, y and weights. Nothing here reads or copies all of X."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steepest.errors import name_columns
from steepest.rows.frames import frame_matrix, is_frame, is_wide
from steepest.rows.storage import Storage, is_sparse, storage_of
from steepest.types import Array, Matrix

# Beyond this, a weighted sum of squares might overflow.
_HEAVIEST = 1e80


class _NotNumbers(ValueError, TypeError):
    """Bad input is a `ValueError`, and scikit-learn expects a `TypeError` for such objects."""


def as_matrix(X: Any) -> Matrix:
    """X as a 2-D numeric array, a CSR matrix or a `Storage`."""
    if is_frame(X):
        X = frame_matrix(X)
    elif not (is_sparse(X) or isinstance(X, Storage)):
        X = as_numbers(X, "X")
    if len(X.shape) != 2:
        raise ValueError(
            f"X must be a 2-D table of rows and columns; got shape {X.shape}. Reshape your data "
            "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    for count, what, name in zip(X.shape, ("rows", "columns"), ("sample", "feature"), strict=True):
        if count == 0:
            raise ValueError(
                f"X is empty, with no {what}: 0 {name}(s) (shape={X.shape}) while a minimum of 1 "
                "is required."
            )
    return _as_csr(X) if is_sparse(X) else X


def _as_csr(X: Any) -> Matrix:
    _refuse_complex(X, "X")
    X = X.tocsr()
    # Kernels index without checks, so a malformed matrix must not reach them.
    if X.nnz and not 0 <= X.indices.min() <= X.indices.max() < X.shape[1]:
        raise ValueError(f"X stores a column index outside its {X.shape[1]} columns.")
    if X.dtype not in (np.float32, np.float64):
        X = X.astype(np.float64)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def as_numbers(values: Any, name: str) -> Array:
    """A numeric array of any shape, in the type that it came in."""
    if hasattr(type(values), "data_vars"):
        raise ValueError(f"{name} is an xarray Dataset; pass its to_dataframe(), or one variable.")
    if np.ma.is_masked(values):
        values = values.astype(np.float64).filled(np.nan)
    try:
        array = _as_array(values)
    except ValueError:
        lengths = [np.size(row) for row in values]
        i = next((i for i, length in enumerate(lengths) if length != lengths[0]), 0)
        raise ValueError(
            f"{name} is ragged: row {i} has {lengths[i]} values, and row 0 has {lengths[0]}."
        ) from None
    if array.dtype.kind in "fiub":
        return array
    _refuse_complex(array, name)
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} holds {array.dtype}; turn it into numbers, or use steepest.fit.")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        place = next(place for place, value in np.ndenumerate(array) if not _is_number(value))
        where = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), place, strict=False))
        found = f"found {str(array[place])[:60]!r} at {where or 'its top'}"
        if isinstance(error, TypeError):
            raise _NotNumbers(f"{name} must hold numbers; {found}: {error}.") from None
        raise ValueError(f"{name} must hold numbers; {found}.") from None


def _as_array(values: Any) -> Array:
    return np.array(values.to_list()) if is_wide(values) else np.asarray(values)


def as_vector(values: Any, name: str, length: int | None = None) -> Array:
    """A 1-D array of any type. A single column counts as one."""
    array = _as_array(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        # NumPy turns whatever stands among text into text, NaN included.
        objects = np.asarray(values, object)
        array = array if all(isinstance(value, str) for value in objects.flat) else objects
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, a value a row; got shape {array.shape}.")
    if length is not None and len(array) != length:
        raise ValueError(f"X has {length} rows but {name} has {len(array)}; they must be equal.")
    return array


def as_target(y: Any, length: int) -> Array:
    """A numeric target. The first pass finds any value that is not finite."""
    y = as_vector(as_numbers(y, "y"), "y", length)
    return np.ascontiguousarray(y, np.float32 if y.dtype == np.float32 else np.float64)


def as_targets(y: Any, length: int) -> Array:
    """As `as_target`, or rows × targets if y has several columns."""
    y = as_numbers(y, "y")
    if y.ndim != 2 or y.shape[1] < 2:
        return as_target(y, length)
    as_vector(y[:, 0], "y", length)
    return y if y.dtype == np.float32 else y.astype(np.float64, copy=False)


def as_weights(weights: Any, length: int, first_row: int = 0) -> Array | None:
    if weights is None:
        return None
    weights = _finite_for_each_row(weights, "sample_weight", length, first_row)
    if length and weights.min() < 0:
        i = int(weights.argmin())
        raise ValueError(f"sample_weight is negative at row {first_row + i}: {weights[i]}.")
    if length and weights.max() > _HEAVIEST:
        raise ValueError(
            f"sample_weight is {weights.max():g} at row {first_row + weights.argmax()}; "
            f"it may be at most {_HEAVIEST:g}."
        )
    return weights


def as_offset(offset: Any, length: int) -> Array | None:
    return None if offset is None else _finite_for_each_row(offset, "offset", length, 0)


def _finite_for_each_row(values: Any, name: str, length: int, first_row: int) -> Array:
    """One number stands for all rows."""
    values = as_numbers(values, name)
    if values.ndim == 0:
        values = np.full(length, values)
    values = np.ascontiguousarray(as_vector(values, name, length), np.float64)
    refuse_non_finite(values, name, first_row)
    return values


def refuse_non_finite(
    values: Matrix, name: str, first_row: int = 0, names: Sequence[str] | None = None
) -> None:
    """Raise at the first NaN or infinity of a vector or a matrix, if there is one."""
    found = storage_of(values).first_non_finite()
    if found is None:
        return
    place, value = found
    column = f", {name_columns(place[1:], names)}" if len(place) > 1 else ""
    raise ValueError(
        f"{name} has {'NaN' if np.isnan(value) else 'infinity'} at row {first_row + place[0]}"
        f"{column}; every value must be finite."
    )


def _refuse_complex(array: Any, name: str) -> None:
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True
