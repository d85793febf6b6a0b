"""Dense rows, as one array or as a frame's columns. Neither is ever copied whole."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from steepest.kernels.layouts import ColumnMajor, Layout, RowMajor, frozen
from steepest.rows.storage.base import Storage
from steepest.types import Array

# Rows that BLAS cannot read in place are copied this many values at a time. With fewer, threads
# wait on each other for Python.
_VALUES_CONVERTED = 2**19
# A table this small (16 MB) is copied into rows once, which is quicker than gathering every epoch.
_VALUES_COPIED = 2**21
# Products with several outputs reach BLAS's speed on so many rows, as long as their scores stay in
# the cache until they are multiplied back.
_ROWS_FOR_OUTPUTS, _SCORES_IN_A_TILE = 1024, 2**17


class _Full(Storage):
    """Every value is stored."""

    @property
    def n_values(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def nbytes(self) -> int:
        return 8 * self.n_values

    def joined(self, below: Sequence[Storage]) -> Storage:
        parts = [part.dense() for part in (self, *below)]
        kind = np.float32 if all(part.dtype == np.float32 for part in parts) else np.float64
        X = np.empty((sum(map(len, parts)), self.shape[1]), kind)
        return Dense(np.concatenate(parts, out=X))

    def tocsr(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix(self.dense(), dtype=np.float64)

    def shifted(self, shift: Array) -> Storage:
        return Dense(self.dense() - shift)

    def tiled(
        self, shift: Array, outputs: int, dtype: Any = np.float64
    ) -> Iterator[tuple[slice, Storage]]:
        # The weights are read again for each tile, which takes a few hundred rows to pay for.
        d = self.shape[1]
        count = min(self.tile_count(d), -(-len(self) // _ROWS_FOR_OUTPUTS))
        for rows in self.cuts(max(count, len(self) * outputs // _SCORES_IN_A_TILE)):
            X = self[rows].dense()
            yield rows, Dense(np.asarray(X - shift if shift.any() else X, dtype))

    def times(self, W: Array, out: Array | None = None) -> Array:
        out = np.empty((len(self), W.shape[1]), W.dtype) if out is None else out
        for rows, X in self._for_blas(W.dtype):
            np.matmul(X, W, out=out[rows])
        return out

    def transposed_times(self, R: Array) -> Array:
        # Of the two, only `matmul` reads a part of an array in place.
        parts = ((X.T, R[rows]) for rows, X in self._for_blas(R.dtype))
        return _total(np.dot(A, B) if A.flags.forc else A @ B for A, B in parts)

    def gram(self, shift: Array, unit: Array | None, weight: Array | None, y: Any = None) -> Array:
        # `@` would keep other threads out of Python wherever its result is small.
        return _total(np.dot(tile.T, tile) for _, tile in self.tiles(shift, unit, weight, y))

    def reach(self, columns: Array, shift: Array, rows: slice | Array) -> Array:
        X, shift = self.with_columns(columns).dense()[rows], shift[columns]
        return np.maximum(X.max(axis=0) - shift, shift - X.min(axis=0))

    def first_non_finite(self) -> tuple[tuple[int, ...], float] | None:
        X = self.dense()
        finite = np.isfinite(X)
        if finite.all():
            return None
        place = np.unravel_index(finite.argmin(), finite.shape)
        return tuple(map(int, place)), float(X[place])

    def layouts(self, shift: Array) -> Iterator[tuple[slice, Layout]]:
        if self._in_place is not None:
            yield slice(0, len(self)), self._in_place
            return
        for rows, part in self._parts:
            copy = Dense(np.asarray(part.dense(), np.float64))
            yield rows, copy._in_place or row_major(copy.dense())

    def by_row(self, shift: Array) -> RowMajor | None:
        if isinstance(self._in_place, RowMajor):
            return self._in_place
        return self._row_copy if self.n_values <= _VALUES_COPIED else None

    def gathered(self, order: Array) -> Array:
        from steepest.kernels.draws import copy_rows

        if not isinstance(self._in_place, ColumnMajor):
            return super().gathered(order)
        rows = np.empty((len(order), self.shape[1]))
        copy_rows(self._in_place, order, rows)
        return rows

    def _for_blas(self, dtype: Any) -> Iterator[tuple[slice, Array]]:
        for rows in self.cuts(self.n_values // _VALUES_CONVERTED):
            yield rows, np.asarray(self[rows].dense(), dtype)

    @cached_property
    def _in_place(self) -> RowMajor | ColumnMajor | None:
        """The storage's own memory as kernels read it, if they can."""
        return None

    @cached_property
    def _parts(self) -> list[tuple[slice, Storage]]:
        return [(rows, self[rows]) for rows in self.cuts(self.tile_count(self.shape[1]))]

    @cached_property
    def _row_copy(self) -> RowMajor:
        return row_major(self.dense())


class Dense(_Full):
    """An array of any numeric type and any strides."""

    def __init__(self, array: Array) -> None:
        self.array, self.shape = array, array.shape

    def __reduce__(self) -> tuple:
        return Dense, (self.array,)

    def __getitem__(self, rows: slice | Array) -> "Dense":
        return Dense(self.array[rows])

    def with_columns(self, columns: Array) -> "Dense":
        X = self.array  # `take` is the quicker, but first copies all of any other layout.
        return Dense(X.take(columns, axis=1) if X.flags.c_contiguous else X[:, columns])

    def dense(self) -> Array:
        return self.array

    def _for_blas(self, dtype: Any) -> Iterator[tuple[slice, Array]]:
        X = self.array
        if X.dtype == dtype and X.itemsize in X.strides:
            return iter([(slice(None), X)])
        return super()._for_blas(dtype)

    @cached_property
    def _in_place(self) -> RowMajor | ColumnMajor | None:
        X, (n, d) = self.array, self.shape
        if not _readable(X):
            return None
        if X.flags.c_contiguous:
            return RowMajor(frozen(X.reshape(-1)), d, d)
        down, across = (stride // X.itemsize for stride in X.strides)
        if across == 1 and down > 0:
            return RowMajor(
                as_strided(X, ((n - 1) * down + d,), X.strides[1:], writeable=False), down, d
            )
        if down == 1:
            return ColumnMajor(frozen(X[:, 0]), X.ctypes.data + X.strides[1] * np.arange(d), d)
        return None


class Columns(_Full):
    """One numeric 1-D array for each column."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.arrays, self.shape = arrays, (len(arrays[0]), len(arrays))

    def __reduce__(self) -> tuple:
        return Columns, (self.arrays,)

    def __getitem__(self, rows: slice | Array) -> "Columns":
        return Columns([column[rows] for column in self.arrays])

    def with_columns(self, columns: Array) -> Storage:
        arrays = [self.arrays[j] for j in columns]
        return Columns(arrays) if arrays else Dense(np.empty((len(self), 0)))

    def dense(self) -> Array:
        return np.concatenate(self.arrays, dtype=np.float64).reshape(self.shape[::-1]).T

    @cached_property
    def _in_place(self) -> ColumnMajor | None:
        first = self.arrays[0]
        if not _readable(first) or not all(
            column.dtype == first.dtype
            and column.shape == first.shape
            and column.flags.aligned
            and column.flags.contiguous
            for column in self.arrays
        ):
            return None
        addresses = np.array([column.ctypes.data for column in self.arrays], np.int64)
        return ColumnMajor(frozen(first), addresses, len(addresses))


class Computed(_Full):
    """`width` columns that are worked out from another storage's rows, as those are asked for."""

    def __init__(self, source: Storage, compute: Callable[[Storage], Array], width: int) -> None:
        self._source, self._compute, self.shape = source, compute, (len(source), width)

    def __getitem__(self, rows: slice | Array) -> "Computed":
        return Computed(self._source[rows], self._compute, self.shape[1])

    def with_columns(self, columns: Array) -> Dense:
        return Dense(self._array).with_columns(columns)

    def dense(self) -> Array:
        return self._array

    @cached_property
    def _array(self) -> Array:
        return self._compute(self._source)


def row_major(X: Array) -> RowMajor:
    """Dense rows as float64, one after another: a copy, unless they are so already."""
    return RowMajor(
        frozen(np.require(X, np.float64, ["C", "A"]).reshape(-1)), X.shape[1], X.shape[1]
    )


def _readable(values: Array) -> bool:
    return values.dtype in (np.float32, np.float64) and values.flags.aligned


def _total(terms: Iterator[Array]) -> Array:
    total = next(terms)
    for term in terms:
        total += term
    return total
