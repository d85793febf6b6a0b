"""How a block keeps its columns: one class for each way, behind the interface `Storage`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from steepest.rows.storage.arrangement import Arrangement
from steepest.rows.storage.base import MILD, Storage, at
from steepest.rows.storage.coded import Coded
from steepest.rows.storage.dense import Columns, Dense
from steepest.rows.storage.sparse import Sparse, is_sparse
from steepest.types import Array, Matrix

__all__ = [
    "MILD",
    "Arrangement",
    "Codes",
    "Columns",
    "Storage",
    "at",
    "is_sparse",
    "side_by_side",
    "storage_of",
]


class Codes(NamedTuple):
    """`width` indicator columns: code c is a 1 in the c-th of them, and code 0 in none."""

    codes: Array
    width: int


def storage_of(X: Matrix) -> Storage:
    if isinstance(X, Storage):
        return X
    return Sparse(X) if is_sparse(X) else Dense(X)


def side_by_side(parts: Sequence[Array | Codes | Any]) -> Storage:
    """The columns of all parts in order. A part is a 1-D array, `Codes` or a SciPy sparse matrix.

    Without a sparse matrix among them, no indicator is ever written out.
    """
    parts = [part for part in parts if not isinstance(part, Codes) or part.width]
    if any(map(is_sparse, parts)):
        from scipy.sparse import hstack

        matrices: list[Any] = [part if is_sparse(part) else side_by_side([part]) for part in parts]
        X = hstack([matrix.tocsr() for matrix in matrices], format="csr", dtype=np.float64)
        X.sum_duplicates()
        return Sparse(X)
    categories = [part for part in parts if isinstance(part, Codes)]
    plain = [part for part in parts if not isinstance(part, Codes)]
    if not categories:
        return Columns(plain)

    coded = np.array([isinstance(part, Codes) for part in parts])
    widths = np.array([part.width if isinstance(part, Codes) else 1 for part in parts])
    firsts, n_rows = np.cumsum(widths) - widths, len(categories[0].codes)
    numbers = np.empty((n_rows, len(plain)))
    codes = np.empty((n_rows, len(categories)), np.uint16 if widths.max() < 2**16 else np.uint32)
    for j, column in enumerate(plain):
        numbers[:, j] = column
    for j, (column, width) in enumerate(categories):
        # Kernels index without checks.
        if not 0 <= column.min(initial=0) <= column.max(initial=0) <= width:
            raise ValueError(f"The codes of {width} indicators must be between 0 and {width}.")
        codes[:, j] = column
    return Coded(numbers, codes, Arrangement(firsts[~coded], firsts[coded], widths[coded]))
