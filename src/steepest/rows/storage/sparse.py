"""Compressed sparse rows, at a cost that follows the values that are not zero."""

import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from steepest.kernels.layouts import Compressed, frozen, unsigned
from steepest.rows.storage.base import MILD, Storage
from steepest.types import Array


def is_sparse(X: Any) -> bool:
    # Whoever made a sparse matrix has loaded SciPy; everyone else is spared the import.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def compressed(X: Any) -> Compressed:
    """A SciPy CSR matrix as kernels read it; or the transpose of a CSC matrix."""
    return Compressed(frozen(X.data), unsigned(X.indices), unsigned(X.indptr))


class Sparse(Storage):
    """A SciPy CSR matrix of floats, which stores no place twice."""

    sparse = True

    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape = matrix, matrix.shape
        self._last_shifted: tuple[Array, Sparse] | None = None

    def __reduce__(self) -> tuple:
        return Sparse, (self.matrix,)

    @property
    def n_values(self) -> int:
        return self.matrix.nnz

    @property
    def nbytes(self) -> int:
        return 12 * self.n_values

    def __getitem__(self, rows: slice | Array) -> "Sparse":
        X = self.matrix
        if not isinstance(rows, slice):
            return Sparse(X[rows])
        # SciPy's own slicing and its constructor both copy the values.
        first, last, _ = rows.indices(len(self))
        starts = X.indptr[first : last + 1]
        stored = slice(starts[0], starts[-1])
        view = type(X)((len(starts) - 1, X.shape[1]), dtype=X.dtype)
        view.data, view.indices, view.indptr = X.data[stored], X.indices[stored], starts - starts[0]
        return Sparse(view)

    def with_columns(self, columns: Array) -> "Sparse":
        return Sparse(self.matrix[:, columns])

    def joined(self, below: Sequence[Storage]) -> "Sparse":
        from scipy.sparse import vstack

        return Sparse(vstack([part.tocsr() for part in (self, *below)], format="csr"))

    def dense(self) -> Array:
        return self.matrix.toarray()

    def tocsr(self) -> Any:
        return self.matrix

    def _edges(self, count: int) -> Array:
        work = self.matrix.indptr + np.arange(len(self) + 1)
        return np.searchsorted(work, np.linspace(0, work[-1], count + 1))

    def shifted(self, shift: Array) -> "Sparse":
        if not shift.any():
            return self
        last = self._last_shifted
        if last is None or not np.array_equal(last[0], shift):
            csr = type(self.matrix)
            filled = csr(np.ones((len(self), 1))) @ csr(shift[None])
            last = self._last_shifted = shift, Sparse(self.matrix - filled)
        return last[1]

    def times(self, W: Array, out: Array | None = None) -> Array:
        if out is None:
            return self.matrix @ W
        out[:] = self.matrix @ W
        return out

    def transposed_times(self, R: Array) -> Array:
        return self.matrix.T @ R

    def gram(self, shift: Array, unit: Array | None, weight: Array | None, y: Any = None) -> Array:
        from steepest.kernels.sums import half_gram

        n, d = self.shape
        inverse = np.ones(len(shift)) if unit is None else 1 / unit
        beside = np.ones((n, len(shift) - d + 1))
        if y is not None:
            beside[:, 1:] = (y.reshape(n, -1) - shift[d:]) * inverse[d:]
        weighted = beside if weight is None else beside * weight[:, None]
        half, cross = np.zeros((d, d)), np.zeros((d, beside.shape[1]))
        half_gram(self.by_row(shift[:d]), inverse, weighted, half, cross)
        return assembled_gram(np.arange(1, d + 1), half + half.T, cross, weighted.T @ beside)

    def reach(self, columns: Array, shift: Array, rows: slice | Array) -> Array:
        reach, sizes = np.zeros(self.shape[1]), np.abs(self.matrix.data)
        if not 1 / MILD < sizes.min(initial=1) <= sizes.max(initial=1) < MILD:
            np.maximum.at(reach, self.matrix.indices, sizes)
        return reach[columns]

    def first_non_finite(self) -> tuple[tuple[int, ...], float] | None:
        X = self.matrix
        finite = np.isfinite(X.data)
        if finite.all():
            return None
        n = finite.argmin()
        return (int(np.searchsorted(X.indptr, n, "right")) - 1, int(X.indices[n])), X.data[n]

    def layouts(self, shift: Array) -> Iterator[tuple[slice, Compressed]]:
        yield slice(0, len(self)), self.by_row(shift)

    def by_row(self, shift: Array) -> Compressed:
        return self.shifted(shift)._layout

    @cached_property
    def _layout(self) -> Compressed:
        return compressed(self.matrix)


def assembled_gram(places: Array, own: Array, cross: Array, rest: Array) -> Array:
    """[[own, cross], [crossᵀ, rest]], with the columns of `own` at the rising `places`."""
    gram = np.empty((len(own) + len(rest),) * 2)
    others = np.delete(np.arange(len(gram)), places)
    gram[np.ix_(places, places)], gram[np.ix_(others, others)] = own, rest
    gram[np.ix_(places, others)], gram[np.ix_(others, places)] = cross, cross.T
    return gram
