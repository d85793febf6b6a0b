"""One row as a user gives it, a sequence, an array or a dict, as the kernels take it."""

import struct
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from steepest.errors import DivergenceError, name_columns
from steepest.rows.arrays import as_matrix, as_numbers
from steepest.rows.block import Block
from steepest.rows.frames import column_names, is_frame
from steepest.types import Array

_FLOAT = np.dtype(np.float64)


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

    epoch = None


class Layout:
    """The columns of a stream. A dict must have the first `required`; others default to 0."""

    def __init__(self, names: tuple[str, ...] | None, width: int, required: int) -> None:
        self.names, self.width = names, width
        self.required = required if names else width
        keys = names or range(width)
        self._places = {str(key): j for j, key in enumerate(keys)}
        self._keys = frozenset(keys)
        self._pack = struct.Struct(f"{width}d").pack
        self._values = itemgetter(*keys) if width > 1 else lambda x: [x[key] for key in keys]

    def quickly(self, x: Any) -> Array | None:
        """The common cases, in a fraction of a microsecond. Kernels check length and values."""
        kind = type(x)
        if kind is np.ndarray:
            if x.dtype is _FLOAT and x.strides == (8,):
                return x
            return np.array(x, _FLOAT) if x.ndim == 1 and x.dtype.kind in "fiub" else None
        try:
            if kind is dict and len(x) == self.width and next(iter(x)) in self._keys:
                return np.frombuffer(self._pack(*self._values(x)))
            if kind is dict and not self.required:
                row, values = np.zeros(self.width), struct.pack(f"{len(x)}d", *x.values())
                row[[self._places[str(key)] for key in x]] = np.frombuffer(values)
                return row
            if kind is list or kind is tuple:
                return np.frombuffer(self._pack(*x))
        except (KeyError, StopIteration, struct.error):
            pass
        return None

    def carefully(self, x: Any) -> tuple[Array, "Layout"]:
        """Any row as finite numbers, and its layout: this one, or a wider one for new keys."""
        if is_frame(x) and len(x) == 1 and (names := column_names(x)) and self._takes_names:
            x = dict(zip(names, np.asarray(as_matrix(x))[0], strict=True))
        elif hasattr(x, "to_dict") and hasattr(x, "index") and x.ndim == 1 and self._takes_names:
            x = x.to_dict() if all(isinstance(key, str) for key in x.index) else x
        row, layout = self._by_name(x) if isinstance(x, Mapping) else self._by_position(x)
        if not layout.width:
            raise ValueError("x is empty; the first row needs at least one value.")
        for j in np.flatnonzero(~np.isfinite(row))[:1].tolist():
            raise ValueError(
                f"x has {'NaN' if np.isnan(row[j]) else 'infinity'} in "
                f"{name_columns([j], layout.names)}; every value must be finite."
            )
        return row, layout

    @property
    def _takes_names(self) -> bool:
        return bool(self.names) or not self.width

    def _by_position(self, x: Any) -> tuple[Array, "Layout"]:
        if len(getattr(x, "shape", ())) == 2 and x.shape[0] == 1:
            x = Block(as_matrix(x), np.zeros(1)).dense()[0]
        try:
            row = np.array(as_numbers(x.toarray() if hasattr(x, "toarray") else x, "x"), _FLOAT)
        except (TypeError, OverflowError) as error:
            raise ValueError(f"x must hold numbers: {error}.") from None
        if row.ndim != 1:
            raise ValueError(
                f"x must be one row: a sequence, a 1-D array or a dict; got shape {row.shape}."
            )
        if self.width and len(row) != self.width:
            raise ValueError(f"x has {len(row)} values, but the model has {self.width} columns.")
        return row, self if self.width else Layout(None, len(row), 0)

    def _by_name(self, x: Mapping) -> tuple[Array, "Layout"]:
        given = {str(key): value for key, value in x.items()}
        if len(given) < len(x):
            raise ValueError(f"x has keys that differ only in type: {list(x)}.")
        new = [name for name in given if name not in self._places]
        if new and not self._takes_names:
            raise ValueError(
                f"x has the key {new[0]!r}, but the model's columns have no names. Pass a "
                f"sequence, use the keys 0 to {self.width - 1}, or fit on a data frame."
            )
        known = self.names or range(self.width)
        if missing := [j for j in range(self.required) if str(known[j]) not in given]:
            raise ValueError(f"x has no value for {name_columns(missing, self.names)}.")
        layout = self
        if new:
            layout = Layout((*(self.names or ()), *new), self.width + len(new), self.required)
        row = np.zeros(layout.width)
        for name, value in given.items():
            row[layout._places[name]] = as_float(value, f"x[{name!r}]")
        return row, layout


def as_float(value: Any, name: str) -> float:
    """One real number."""
    try:
        return struct.unpack("d", struct.pack("d", value))[0]
    except struct.error:
        raise ValueError(f"{name} must be a number; got {value!r}.") from None
