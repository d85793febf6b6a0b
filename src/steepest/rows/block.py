"""A block: some consecutive rows that are in memory together."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from steepest.rows.arrays import is_sparse, refuse_non_finite
from steepest.rows.frames import Columns
from steepest.types import Array, Matrix

# The fields of a block that hold a value for each row. They go wherever the rows go.
ROW_VALUES = ("y", "weight", "offset", "cluster")


@dataclass(eq=False)
class Block:
    """Rows X with their targets y (for classes, the class's number), and other values for each.

    `start` is the number of the first row in the whole table. In `memo`, a pass may leave
    what a later one would otherwise work out again.
    """

    X: Matrix
    y: Array
    weight: Array | None = None
    start: int = 0
    _: KW_ONLY
    offset: Array | None = None
    """What is added to each row's score."""
    cluster: Array | None = None
    """Rows × ways of clustering: in each way, the cluster's number in the whole table, from 0."""
    memo: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.X.shape[0]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"memo": {}}

    @cached_property
    def sparse(self) -> bool:
        return is_sparse(self.X)

    @property
    def n_columns(self) -> int:
        return self.X.shape[1]

    @property
    def n_values(self) -> int:
        return self.X.nnz if self.sparse else len(self) * self.n_columns

    def row_values(self) -> dict[str, Array]:
        """Those of `ROW_VALUES` that the block has."""
        return {name: values for name in ROW_VALUES if (values := getattr(self, name)) is not None}

    def total_weight(self) -> float:
        return float(len(self) if self.weight is None else self.weight.sum())

    def __getitem__(self, rows: slice | Array) -> "Block":
        """A view of a range of rows, or a copy of the rows with the given numbers."""
        beside = {name: values[rows] for name, values in self.row_values().items()}
        if not isinstance(rows, slice):
            return Block(self.X[rows], start=self.start, **beside)
        X = _sparse_view(self.X, rows) if self.sparse else self.X[rows]
        return Block(X, start=self.start + rows.start, **beside)

    def rows_of(self, part: "Block", values: Array) -> Array:
        """Of values for each of this block's rows, those for the rows of one of its parts."""
        return values[part.start - self.start :][: len(part)]

    def split(self, count: int) -> Iterator["Block"]:
        """Up to `count` views that take about equally long to read."""
        if count <= 1:
            yield self
            return
        cuts = np.linspace(0, len(self), count + 1).astype(int)
        if self.sparse:
            work = self.X.indptr + np.arange(len(self) + 1)
            cuts = np.searchsorted(work, np.linspace(0, work[-1], count + 1))
        for first, last in pairwise(np.unique(cuts).tolist()):
            yield self[first:last]

    def reweighted(self, factor: Array) -> "Block":
        weight = factor if self.weight is None else factor * self.weight
        return replace(self, weight=weight.astype(np.float64, copy=False))

    def with_columns(self, columns: Array) -> "Block":
        if isinstance(self.X, Columns):
            X = Columns([self.X.arrays[j] for j in columns])
        else:
            X = self.X[:, columns] if self.sparse else self.X.take(columns, axis=1)
        return replace(self, X=X)

    def dense(self) -> Array:
        """X as an array; for sparse rows, only ever asked of a small part."""
        return self.X.toarray() if self.sparse else np.asarray(self.X)

    def shifted(self, shift: Array) -> Matrix:
        """Sparse X − shift, for a shift that is zero outside a few nearly full columns."""
        if not shift.any():
            return self.X
        kept = self.memo.get("shifted")
        if kept is None or not np.array_equal(kept[0], shift):
            csr = type(self.X)
            kept = shift, self.X - csr(np.ones((len(self), 1))) @ csr(shift[None])
            self.memo["shifted"] = kept
        return kept[1]

    def folds(self, count: int) -> Array:
        """Each row's fold, which depends on its place in the table alone.

        Every `count` consecutive rows go to different folds, so sorted rows are spread evenly.
        The first one's fold is a hash, so periodic rows are too.
        """
        place = np.arange(self.start, self.start + len(self), dtype=np.uint64)
        mixed = place // count
        for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
            mixed *= np.uint64(multiplier)
            mixed ^= mixed >> np.uint64(30)
        return (place + mixed % count) % count

    def refuse_non_finite(self, names: Sequence[str] | None) -> None:
        refuse_non_finite(self.X, "X", self.start, names)
        refuse_non_finite(self.y, "y", self.start)


def join(blocks: Sequence[Block]) -> Block:
    """One block with the rows of all."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    if first.sparse:
        from scipy.sparse import vstack

        X = vstack([block.X for block in blocks], format="csr")
    else:
        X = np.empty((sum(map(len, blocks)), first.n_columns))
        np.concatenate([block.dense() for block in blocks], out=X)
    beside = {
        name: np.concatenate([getattr(block, name) for block in blocks])
        for name in first.row_values()
    }
    return Block(X, start=first.start, **beside)


def _sparse_view(X: Matrix, rows: slice) -> Matrix:
    # SciPy's own slicing and its constructor both copy the values.
    starts = X.indptr[rows.start : rows.stop + 1]
    stored = slice(starts[0], starts[-1])
    view = type(X)((len(starts) - 1, X.shape[1]), dtype=X.dtype)
    view.data, view.indices, view.indptr = X.data[stored], X.indices[stored], starts - starts[0]
    return view
