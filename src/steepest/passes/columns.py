"""Some columns of A = [1, standardized X], brought into memory with each in one piece.

Sparse columns are scaled but not centred, which would fill them in.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from steepest.kernels import columns as kernels
from steepest.kernels.layouts import Compressed, RowMajor
from steepest.passes.objective import Objective
from steepest.rows.base import MemoryRows, Rows
from steepest.rows.block import Block
from steepest.rows.standardized import Folding
from steepest.rows.threads import ordered_map
from steepest.types import Array

# From this many values on, a product is worth sharing between two threads.
_SHARED = 2**21
# Rows on disk or on a cluster send no more values than this (128 MB) to be gathered.
_MOST_VALUES = 2**24


@dataclass(frozen=True)
class ColumnSet:
    """Gathered columns, of which the first is all ones. Results for the rows are outputs × rows."""

    layout: Compressed | RowMajor
    slots: Array
    lengths: Array
    """How many values each column stores."""
    n_rows: int

    def __getitem__(self, columns: Array) -> "ColumnSet":
        return replace(self, slots=self.slots[columns], lengths=self.lengths[columns])

    @property
    def sparse(self) -> bool:
        return isinstance(self.layout, Compressed)

    def times(self, weights: Array) -> Array:
        """The scores of weights that are outputs × columns."""

        def part(columns: slice) -> Array:
            z = np.zeros((len(weights), self.n_rows))
            for own, scores in zip(weights, z, strict=True):
                kernels.add_times(self.layout, self.slots[columns], own[columns], scores)
            return z

        first, *others = ordered_map(part, halves(self.lengths * weights.any(axis=0)))
        return sum(others, first)

    def newton_sums(self, derivative: Array, curvature: Array) -> Array:
        """3 × outputs × columns: each column x's x·derivative, x·curvature and x²·curvature."""
        sums = np.empty((len(derivative), len(self.slots), 3))
        derivative, curvature = self.paired(derivative, curvature)

        def part(columns: slice) -> None:
            for k, own in enumerate(sums[:, columns]):
                kernels.newton_sums(
                    self.layout, self.slots[columns], derivative[k], curvature[k], own
                )

        list(ordered_map(part, halves(self.lengths)))
        return np.ascontiguousarray(sums.transpose(2, 0, 1))

    def paired(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Two values for each row, laid out to be read together. The first is a copy.

        Sparse columns reach their rows at random, so both should share a cache line.
        """
        if not self.sparse:
            return first.copy(), second
        both = np.stack([first, second], axis=-1)
        return both[..., 0], both[..., 1]

    def transposed(self, factors: Array | None = None, outputs: Any = None) -> Any:
        """A NumPy or SciPy matrix, columns × rows: each column times factors[its output]."""
        if isinstance(self.layout, RowMajor):
            matrix = self.layout.values.reshape(-1, self.n_rows)[self.slots]
            return matrix if factors is None else matrix * factors[outputs]
        from scipy.sparse import csr_array

        starts, places = np.append(0, np.cumsum(self.lengths)), np.arange(self.lengths.sum())
        places += np.repeat(self.layout.starts[self.slots].astype(int) - starts[:-1], self.lengths)
        values, rows = self.layout.values[places], self.layout.columns[places].astype(np.intp)
        if factors is not None:
            values *= factors[np.repeat(outputs, self.lengths), rows]
        return csr_array((values, rows, starts), shape=(len(self.slots), self.n_rows))


class Gathered:
    """Keeps every column that was asked for, so that a pass fetches only the new ones."""

    def __init__(self, objective: Objective) -> None:
        rows, frame = objective.rows, objective.coordinates.frame
        self._rows, self._folding, self._cost = rows, Folding(frame, rows.sparse), objective.cost
        y, weight, offset = map(np.concatenate, rows.total(_row_values))
        self.y, self.offset = frame.target(y), offset / frame.y_scale
        self.share = weight / objective.weight
        """Each row's part in the mean loss."""
        self._slots = np.append(0, np.full(rows.n_columns, -1))
        self._values, self._starts = np.ones(rows.n_rows), np.array([0, rows.n_rows], np.uint64)
        self._places = np.arange(rows.n_rows * rows.sparse, dtype=np.uint32)

    @staticmethod
    def fits(rows: Rows) -> bool:
        """Whether there is room for any working set, which has at most about two columns a row."""
        most = min(rows.n_values + 8 * rows.n_rows, 2 * rows.n_rows**2)
        return isinstance(rows, MemoryRows) or most <= _MOST_VALUES

    @property
    def held(self) -> Array:
        """Whether each column of A is here."""
        return self._slots >= 0

    @cached_property
    def means(self) -> Array:
        """What each column of A still has to lose to be centred."""
        rest, inverse = self._folding.rest, self._folding.inverse
        return np.zeros(len(inverse)) if rest is None else np.append(0, rest) * inverse

    def fetch(self, columns: Array) -> None:
        """Gather those of A's columns that are not here yet."""
        new = columns[self._slots[columns] < 0]
        if len(new):
            self._cost.passes += self._rows.sparse or len(new) / self._rows.n_columns
            self._slots[new] = len(self._starts) - 1 + np.arange(len(new))
            (self._add_sparse if self._rows.sparse else self._add_dense)(new - 1)

    def gradients(self, derivatives: list[Array]) -> Array:
        """One pass for Aᵀ·derivative of several fits, in all columns. It ranks, but proves nothing:
        taking the means out afterwards loses the digits that they have beyond the scales."""
        frame, stacked = self._folding.frame, np.vstack(derivatives)
        self._cost.passes += 1
        sums = stacked.sum(axis=1, keepdims=True)
        slopes = self._rows.total(partial(_transposed_times, stacked.T)).T - sums * frame.x_mean
        return np.hstack([sums, slopes * frame.inverse]).reshape(
            len(derivatives), -1, len(self._slots)
        )

    def __getitem__(self, columns: Array) -> ColumnSet:
        n, end, slots = self._rows.n_rows, self._starts[-1], self._slots[columns]
        layout: Compressed | RowMajor = RowMajor(self._values[:end], n, n)
        if self._rows.sparse:
            layout = Compressed(self._values[:end], self._places[:end], self._starts)
        return ColumnSet(layout, slots, np.diff(self._starts).astype(np.intp)[slots], n)

    def _add_dense(self, new: Array) -> None:
        shift, inverse = self._folding.shift[new], self._folding.frame.inverse[new]
        parts = self._rows.total(partial(_standardized, new, shift, inverse))
        first = self._extend(np.full(len(new), self._rows.n_rows))[0]
        np.concatenate(parts, 1, self._values[first : self._starts[-1]].reshape(len(new), -1))

    def _add_sparse(self, new: Array) -> None:
        """A counting sort, in which each block writes to stretches of its own."""
        rows, shift, inverse = self._rows, self._folding.shift, self._folding.frame.inverse
        if not isinstance(rows, MemoryRows):  # Only these columns make the journey.
            rows, shift, inverse = rows.with_columns(new), shift[new], inverse[new]
            new = np.arange(len(new))
        blocks, counts = rows.total(partial(_counted, shift, new))
        before = np.cumsum([np.zeros_like(counts[0]), *counts], axis=0)
        starts = self._extend(before[-1])
        first_rows = np.cumsum([0] + [len(block.starts) - 1 for block in blocks])

        def scatter(k: int) -> None:
            ends = np.zeros(len(inverse), np.uint64)
            ends[new] = starts + before[k]
            arrays = ends, self._values, self._places
            kernels.scatter_by_column(blocks[k], first_rows[k], inverse, *arrays)

        list(ordered_map(scatter, range(len(blocks))))

    def _extend(self, lengths: Array) -> Array:
        """Make room for columns of these lengths, and say where they start."""
        used = int(self._starts[-1])
        ends = used + np.cumsum(lengths)
        self._starts = np.append(self._starts, ends.astype(np.uint64))
        self._values = _with_room(self._values, used, ends[-1])
        if self._rows.sparse:
            self._places = _with_room(self._places, used, ends[-1])
        return ends - lengths


def halves(lengths: Array) -> list[slice]:
    """Ranges with about equally many values: two if that is worth it, whatever the machine."""
    total = np.cumsum(lengths)
    if total[-1] < _SHARED:
        return [slice(None)]
    middle = int(np.searchsorted(total, total[-1] // 2))
    return [slice(middle), slice(middle, None)]


def _with_room(array: Array, used: int, size: int) -> Array:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)  # The system provides no memory until it is written.
    larger[:used] = array[:used]
    return larger


def _row_values(block: Block) -> tuple[list[Array], ...]:
    weight = np.ones(len(block)) if block.weight is None else block.weight
    return [block.y], [weight], [np.zeros(len(block)) if block.offset is None else block.offset]


def _transposed_times(values: Array, block: Block) -> Array:
    return block.X.transposed_times(values[block.start :][: len(block)])


def _standardized(columns: Array, shift: Array, inverse: Array, block: Block) -> list[Array]:
    return [((block.X.with_columns(columns).dense() - shift) * inverse).T]


def _counted(shift: Array, columns: Array, block: Block) -> tuple[list[Any], list[Array]]:
    X, counts = block.X.by_row(shift), np.zeros(block.n_columns, np.uint32)
    kernels.count_by_column(X, counts)
    return [X], [counts[columns].astype(np.intp)]
