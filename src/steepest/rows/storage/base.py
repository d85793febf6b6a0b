"""What every storage offers: a choice of rows and columns, and products."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from steepest.kernels.layouts import Layout, RowLayout, frozen, scratch
from steepest.rows.storage.arrangement import Arrangement
from steepest.rows.storage.tiles import TileWriter
from steepest.types import Array

MILD = 1e100
"""Columns between 1/MILD and MILD can be squared and summed as they are."""

# A tile should stay in the cache between being written and being multiplied. Smaller ones would
# fit a nearer cache, but threads would then wait on each other for Python ...
_TILE_VALUES = 180_000
# ... and BLAS reaches its speed only on products that are a few thousand rows deep.
_DEEP_ENOUGH, _LARGEST_TILE = 2048, 2**22


class Storage(ABC):
    """A matrix X of rows × columns. A new way to keep one is a subclass of this, and nothing else.

    The products take a `shift` to subtract from each column, a `unit` to divide it by (None for
    1), and a `weight` for each row (None for 1). Where they take a target y, that counts as
    further columns, and `shift` and `unit` are longer by as many.
    """

    shape: tuple[int, int]
    sparse: ClassVar[bool] = False
    """Whether zeros cost nothing. `shift` must then be zero outside nearly full columns."""

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.dense(), dtype, copy=copy)

    @property
    @abstractmethod
    def n_values(self) -> int:
        """How many values a pass reads."""

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    @property
    def least_part(self) -> int:
        """How many values a block should have, to outweigh the sums that a pass returns for it."""
        d = self.shape[1]
        return 4 * d if self.sparse else d * (min(d, _DEEP_ENOUGH) // 2 + 1)

    @abstractmethod
    def __getitem__(self, rows: slice | Array) -> "Storage":
        """A view of a range of rows, or a copy of the rows with the given numbers."""

    @abstractmethod
    def with_columns(self, columns: Array) -> "Storage": ...

    def split(self, apart: Arrangement) -> tuple["Storage", Array]:
        """The columns that `apart` takes for numbers, and rows × categories of codes."""
        counting = np.zeros((self.shape[1], len(apart.widths)))
        for j, span in enumerate(apart.spans):
            counting[span, j] = np.arange(1, apart.widths[j] + 1)
        return self.with_columns(apart.places), frozen(self.times(counting).astype(np.uint32))

    @abstractmethod
    def joined(self, below: Sequence[Any]) -> "Storage":
        """These rows, and then those of other storages of the same kind."""

    @abstractmethod
    def dense(self) -> Array:
        """X as an array, which is only ever asked of a small part of sparse rows."""

    @abstractmethod
    def tocsr(self) -> Any:
        """X as a SciPy matrix of compressed rows, which may be the storage's own."""

    def cuts(self, count: int) -> list[slice]:
        """Up to `count` ranges of rows that take about equally long to read."""
        if count <= 1:
            return [slice(0, len(self))]
        return [slice(*ends) for ends in pairwise(np.unique(self._edges(count)).tolist())]

    def _edges(self, count: int) -> Array:
        return np.linspace(0, len(self), count + 1).astype(int)

    def tile_count(self, width: int) -> int:
        """Into how many parts to cut the rows, for `width` values a row to stay in the cache."""
        rows = max(_TILE_VALUES // width, min(2 * width, _DEEP_ENOUGH, _LARGEST_TILE // width), 1)
        return -(-len(self) // rows)

    @abstractmethod
    def shifted(self, shift: Array) -> "Storage":
        """X − shift. For dense rows that is a copy, so ask it of small parts, or use `tiled`."""

    def tiled(
        self, shift: Array, outputs: int, dtype: Any = np.float64
    ) -> Iterator[tuple[slice, "Storage"]]:
        """X − shift, in the parts that suit products with `outputs` columns of that type."""
        yield slice(0, len(self)), self.shifted(shift)

    @abstractmethod
    def times(self, W: Array, out: Array | None = None) -> Array:
        """X·W, for W of columns × outputs."""

    def squared_lengths(self, W: Array, start: Array) -> Array:
        """‖start + x·W‖² for each row x."""
        lengths, W = np.empty(len(self)), np.ascontiguousarray(W)
        for rows in self.cuts(self.tile_count(max(W.shape[1], 1))):
            image = self[rows].times(W) + start
            lengths[rows] = np.einsum("ij,ij->i", image, image)
        return lengths

    @abstractmethod
    def transposed_times(self, R: Array) -> Array:
        """Xᵀ·R, for R of rows × outputs."""

    @abstractmethod
    def gram(self, shift: Array, unit: Array | None, weight: Array | None, y: Any = None) -> Array:
        """Aᵀ·diag(weight)·A, where A = [1, ([X y] − shift)/unit]."""

    def column_sums(self, shift: Array, unit: Array | None, weight: Array | None) -> Array:
        """2 × columns: the weighted sums of (X − shift)/unit, and of its squares."""
        from steepest.kernels.sums import add_column_sums

        total, inverse = scratch(2, len(shift)), None if unit is None else 1 / unit
        shift, weight = frozen(shift), frozen(weight)
        for rows, layout in self.layouts(shift):
            add_column_sums(layout, shift, inverse, rows.stop - rows.start, at(weight, rows), total)
        return total

    @abstractmethod
    def reach(self, columns: Array, shift: Array, rows: slice | Array) -> Array:
        """For each of some columns, the largest |X − shift| in those rows; 0 may stand for any
        size between 1/MILD and MILD."""

    @abstractmethod
    def first_non_finite(self) -> tuple[tuple[int, ...], float] | None:
        """The place and the value of the first NaN or infinity, if there is one."""

    @abstractmethod
    def layouts(self, shift: Array) -> Iterator[tuple[slice, Layout]]:
        """For the fused pass: ranges that make up the rows, in forms that kernels read with
        `shift`."""

    @abstractmethod
    def by_row(self, shift: Array) -> RowLayout | None:
        """All rows for a kernel that takes them in any order; None if that takes a large copy."""

    def gathered(self, order: Array) -> Array:
        """X[order] as float64 rows, for when `by_row` gives none."""
        return np.ascontiguousarray(self[order].dense(), np.float64)

    def tiles(
        self, shift: Array, unit: Array | None, weight: Array | None, y: Any = None
    ) -> Iterator[tuple[slice, Array]]:
        """√weight·[1, ([X y] − shift)/unit], some rows at a time, in a buffer that is reused."""
        writer = TileWriter(shift, unit)
        for rows in self.cuts(self.tile_count(len(shift) + 1)):
            yield rows, writer.write(self[rows].dense(), at(y, rows), at(weight, rows))


def at(values: Array | None, rows: Any) -> Any:
    """values[rows], for values that may be absent."""
    return None if values is None else values[rows]
