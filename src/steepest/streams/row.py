"""Any one row that a user may give, read with care, and what can be wrong with it."""

import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from steepest.errors import DivergenceError, name_columns
from steepest.rows.arrays import as_matrix, as_numbers
from steepest.rows.frames import column_names, is_frame
from steepest.rows.storage import is_sparse
from steepest.streams.keys import Keys
from steepest.types import Array


class BadRow(ValueError):
    """A row of finite numbers that cannot be learned all the same."""

    def __init__(self, cause: str, row: int | None = None) -> None:
        self.args = cause, row
        self.cause, self.row = cause, row or 0

    def __str__(self) -> str:
        place = "this row" if self.args[1] is None else f"row {self.row}"
        return f"Cannot learn {place}: {self.cause}. The model is as it was."


class DivergingRow(BadRow, DivergenceError):
    """A row at which a rate that was chosen by hand proves too high."""


class Row(NamedTuple):
    """Finite values, and their columns."""

    values: Array
    columns: Array
    width: int
    """How many columns the stream has once it has learned the row."""
    new_keys: Sequence[str] = ()
    lacking: Sequence[int] = ()
    """The columns whose keys were expected."""


def read_row(x: Any, keys: Keys) -> Row:
    if keys.named or not keys.width:
        if is_frame(x) and len(x) == 1 and (names := column_names(x)):
            x = dict(zip(names, np.asarray(as_matrix(x))[0], strict=True))
        elif hasattr(x, "to_dict") and hasattr(x, "index") and x.ndim == 1:
            x = x.to_dict() if all(isinstance(key, str) for key in x.index) else x
    row = _by_name(x, keys) if isinstance(x, Mapping) else _by_position(x, keys)
    if not row.width:
        raise ValueError("x is empty; the first row needs at least one value.")
    for n in np.flatnonzero(~np.isfinite(row.values))[:1].tolist():
        names = keys.names if keys.named else None
        place = name_columns([int(row.columns[n])], (*(names or ()), *row.new_keys))
        what = "NaN" if np.isnan(row.values[n]) else "infinity"
        raise ValueError(f"x has {what} in {place}; every value must be finite.")
    return row


def _by_position(x: Any, keys: Keys) -> Row:
    if is_sparse(x) and x.shape[:-1] in ((), (1,)):
        matrix: Any = as_matrix(x.reshape(1, -1))
        row = Row(np.array(matrix.data, float), matrix.indices.astype(np.int64), x.shape[-1])
    else:
        if len(getattr(x, "shape", ())) == 2 and x.shape[0] == 1:
            x = np.asarray(as_matrix(x))[0]
        try:
            values = np.array(as_numbers(x.toarray() if is_sparse(x) else x, "x"), float)
        except (TypeError, OverflowError) as error:
            raise ValueError(f"x must hold numbers: {error}.") from None
        if values.ndim != 1:
            raise ValueError(
                f"x must be one row: a sequence, a 1-D array or a dict; got shape {values.shape}."
            )
        row = Row(values, np.arange(len(values), dtype=np.int64), len(values))
    if keys.width and row.width != keys.width:
        raise ValueError(f"x has {row.width} values, but the model has {keys.width} columns.")
    return row


def _by_name(x: Mapping, keys: Keys) -> Row:
    names = list(map(str, x))
    if len(set(names)) < len(x):
        raise ValueError(f"x has keys that differ only in type: {list(x)}.")
    columns, new = keys.columns(names), list[str]()
    for n, name in enumerate(names):
        if columns[n] < 0:
            columns[n] = keys.width + len(new)
            new.append(name)
    if new and keys.width and not keys.named:
        raise ValueError(
            f"x has the key {new[0]!r}, but the model's columns have no names. Pass a "
            f"sequence, use the keys 0 to {keys.width - 1}, or fit on a data frame."
        )
    lacking = keys.lacking(columns)
    if missing := [j for j in lacking if j < keys.required]:
        raise ValueError(f"x has no value for {name_columns(missing, keys.names)}.")
    values = np.array([as_float(value, f"x[{str(key)!r}]") for key, value in x.items()], float)
    return Row(values, np.array(columns, np.int64), keys.width + len(new), new, lacking)


def as_float(value: Any, name: str) -> float:
    """One real number."""
    try:
        return struct.unpack("d", struct.pack("d", value))[0]
    except struct.error:
        raise ValueError(f"{name} must be a number; got {value!r}.") from None


def as_finite(value: Any, name: str) -> float:
    if not math.isfinite(number := as_float(value, name)):
        raise ValueError(f"{name} is {number}; every value must be finite.")
    return number
