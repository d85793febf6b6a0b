"""Numbers beside categories, whose indicator columns are kept as one small code a row."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from steepest.kernels.layouts import CodedRows, Compressed, Layout, frozen
from steepest.rows.storage.arrangement import Arrangement
from steepest.rows.storage.base import Storage
from steepest.rows.storage.dense import Dense
from steepest.rows.storage.sparse import Sparse, assembled_gram
from steepest.types import Array


class Coded(Storage):
    """`numbers` is float64 and `codes` unsigned; both are rows × their count, row after row."""

    sparse = True

    def __init__(self, numbers: Array, codes: Array, arrangement: Arrangement) -> None:
        self.numbers, self.codes, self.arrangement = frozen(numbers), frozen(codes), arrangement
        self.shape = len(codes), arrangement.n_columns

    def __reduce__(self) -> tuple:
        return Coded, (self.numbers, self.codes, self.arrangement)

    @property
    def n_values(self) -> int:
        return self.numbers.size + self.codes.size

    @property
    def nbytes(self) -> int:
        return self.numbers.nbytes + self.codes.nbytes

    @property
    def least_part(self) -> int:
        """Each level may have a sum for each number."""
        return 2 * self.shape[1] * (self.numbers.shape[1] + self.codes.shape[1] + 1)

    def __getitem__(self, rows: slice | Array) -> "Coded":
        return Coded(self.numbers[rows], self.codes[rows], self.arrangement)

    def with_columns(self, columns: Array) -> Storage:
        return self._compressed.with_columns(columns)

    def split(self, apart: Arrangement) -> tuple[Storage, Array]:
        where = self.arrangement
        taken = np.isin(where.firsts, apart.firsts)
        if not np.array_equal(where.widths[taken], apart.widths):
            return super().split(apart)
        if taken.all():
            return Dense(self.numbers), self.codes
        places, firsts = (
            apart.places.searchsorted(j) for j in (where.places, where.firsts[~taken])
        )
        rest = Arrangement(places, firsts, where.widths[~taken])
        return Coded(self.numbers, self.codes[:, ~taken], rest), frozen(self.codes[:, taken])

    def joined(self, below: Sequence["Coded"]) -> "Coded":
        numbers, codes = zip(*((part.numbers, part.codes) for part in (self, *below)), strict=True)
        return Coded(np.concatenate(numbers), np.concatenate(codes), self.arrangement)

    def dense(self) -> Array:
        X, (rows, categories) = np.zeros(self.shape), self.codes.nonzero()
        X[:, self.arrangement.places] = self.numbers
        X[rows, self.arrangement.firsts[categories] + self.codes[rows, categories] - 1] = 1
        return X

    def tocsr(self) -> Any:
        return self._compressed.matrix

    def shifted(self, shift: Array) -> Storage:
        if not shift.any():
            return self
        if shift[self.arrangement.indicators].any():
            return self._compressed.shifted(shift)
        return Coded(self.numbers - shift[self.arrangement.places], self.codes, self.arrangement)

    def times(self, W: Array, out: Array | None = None) -> Array:
        out = np.matmul(self.numbers, W[self.arrangement.places], out=out)
        by_level = self.arrangement.for_levels(W)
        for rows in self.cuts(self.tile_count(2 * W.shape[1] + self.codes.shape[1])):
            for start, codes in zip(self.arrangement.starts, self.codes[rows].T, strict=False):
                out[rows] += by_level[start:].take(codes, axis=0)
        return out

    def squared_lengths(self, W: Array, start: Array) -> Array:
        """From the inner products of W's rows, of which a row of X needs only a few."""
        where = self.arrangement
        dense, by_level = np.vstack([start, W[where.places]]), where.for_levels(W)
        own, pairs = dense @ dense.T, 2 * by_level @ by_level.T
        cross = 2 * by_level @ dense.T
        cross[:, 0] += pairs.diagonal() / 2
        lengths = np.empty(len(self))
        for rows in self.cuts(self.tile_count(len(dense) + self.codes.shape[1])):
            numbers = np.column_stack([np.ones(rows.stop - rows.start), self.numbers[rows]])
            levels = np.add(self.codes[rows].T, where.starts[:-1, None].astype(np.intp), order="C")
            image = np.dot(numbers, own)
            for k, level in enumerate(levels):
                image += cross.take(level, axis=0)
                image[:, 0] += pairs.take(level * len(pairs) + levels[:k]).sum(axis=0)
            lengths[rows] = np.einsum("ij,ij->i", image, numbers)
        return lengths

    def transposed_times(self, R: Array) -> Array:
        where, found = self.arrangement, np.empty((self.shape[1], R.shape[1]))
        found[where.places] = self.numbers.T @ R
        found[where.indicators] = where.level_sums(self.codes, R)[where.levels]
        return found

    def gram(self, shift: Array, unit: Array | None, weight: Array | None, y: Any = None) -> Array:
        from steepest.kernels.sums import add_level_pairs

        where, n_levels = self.arrangement, self.arrangement.n_levels
        dense = np.append(where.places, np.arange(self.shape[1], len(shift)))
        pairs, cross = np.zeros((n_levels, n_levels)), np.zeros((n_levels, len(dense) + 1))
        rest = np.zeros((len(dense) + 1,) * 2)
        units = None if unit is None else unit[dense]
        for rows, tile in Dense(self.numbers).tiles(shift[dense], units, weight, y):
            rest += np.dot(tile.T, tile)
            weighted = tile * tile[:, :1]
            cross += where.level_sums(self.codes[rows], weighted)
            add_level_pairs(self.codes[rows], where.starts, frozen(weighted[:, 0]), pairs)
        pairs += pairs.T + np.diag(cross[:, 0])
        own = where.for_indicators(where.for_indicators(pairs, shift).T, shift)
        cross = where.for_indicators(cross, shift)
        if unit is not None:
            inverse = 1 / unit[where.indicators, None]
            own, cross = own * inverse * inverse.T, cross * inverse
        return assembled_gram(where.indicators + 1, own, cross, rest)

    def column_sums(self, shift: Array, unit: Array | None, weight: Array | None) -> Array:
        where, sums = self.arrangement, np.empty((2, self.shape[1]))
        unit = np.ones(len(shift)) if unit is None else unit
        if len(places := where.places):
            sums[:, places] = Dense(self.numbers).column_sums(shift[places], unit[places], weight)
        counts = where.level_sums(
            self.codes, (np.ones(len(self)) if weight is None else weight)[:, None]
        )[:, 0]
        for power in (1, 2):
            total = where.for_indicators(counts, shift, power)
            sums[power - 1, where.indicators] = total / unit[where.indicators] ** power
        return sums

    def reach(self, columns: Array, shift: Array, rows: slice | Array) -> Array:
        places, reach = self.arrangement.places, np.zeros(self.shape[1])
        asked = np.flatnonzero(np.isin(places, columns))
        reach[places[asked]] = Dense(self.numbers).reach(asked, shift[places], rows)
        return reach[columns]

    def first_non_finite(self) -> tuple[tuple[int, ...], float] | None:
        found = Dense(self.numbers).first_non_finite()
        if found is None:
            return None
        (row, number), value = found
        return (row, int(self.arrangement.places[number])), value

    def layouts(self, shift: Array) -> Iterator[tuple[slice, Layout]]:
        # Only a level that nearly all rows have is shifted, and that is seldom not level 0.
        filled = shift[self.arrangement.indicators].any()
        yield slice(0, len(self)), self.by_row(shift) if filled else self._layout

    def by_row(self, shift: Array) -> Compressed:
        return self._compressed.by_row(shift)

    @cached_property
    def _layout(self) -> CodedRows:
        where = self.arrangement
        places, firsts = (frozen(j.astype(np.uint64)) for j in (where.places, where.firsts))
        return CodedRows(self.numbers, places, self.codes, firsts)

    @cached_property
    def _compressed(self) -> Sparse:
        from scipy.sparse import csr_matrix

        where = self.arrangement
        order = np.argsort(np.append(where.places, where.firsts))
        places = np.broadcast_to(where.places, self.numbers.shape)
        columns = np.hstack([places, where.firsts + self.codes - 1], dtype=np.int32)[:, order]
        values = np.hstack([self.numbers, self.codes > 0])[:, order]
        stored = values != 0
        starts = np.append(0, np.cumsum(stored.sum(axis=1)))
        return Sparse(csr_matrix((values[stored], columns[stored], starts), self.shape))
