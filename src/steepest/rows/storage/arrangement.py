"""Which columns of a matrix are the indicators of categories."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from steepest.kernels.layouts import frozen
from steepest.types import Array


@dataclass(frozen=True, eq=False)
class Arrangement:
    """Where the numbers and the categories' indicators stand among the columns, in rising order.

    A category has a level for each code. Level 0 has no column, and level c has its c-th.
    """

    places: Array
    """For each number, its column."""
    firsts: Array
    """For each category, its first column."""
    widths: Array
    """For each category, how many columns it has: at least one."""

    @classmethod
    def of(cls, spans: Sequence[slice], n_columns: int) -> Self:
        """With a category in each span, and all other columns taken for numbers."""
        firsts, ends = np.array(sorted((span.start, span.stop) for span in spans)).T
        return cls(np.delete(np.arange(n_columns), np.r_[tuple(spans)]), firsts, ends - firsts)

    @property
    def spans(self) -> list[slice]:
        return list(map(slice, self.firsts.tolist(), (self.firsts + self.widths).tolist()))

    @cached_property
    def n_levels(self) -> int:
        return int(self.widths.sum()) + len(self.widths)

    @cached_property
    def n_columns(self) -> int:
        return len(self.places) + int(self.widths.sum())

    @cached_property
    def starts(self) -> Array:
        """Where each category's levels start in a list of all levels, and where that ends."""
        return frozen(np.append(0, np.cumsum(self.widths + 1)).astype(np.uint64))

    @cached_property
    def indicators(self) -> Array:
        """The columns of all categories."""
        return np.delete(np.arange(self.n_columns), self.places)

    @cached_property
    def levels(self) -> Array:
        """For each of those columns, its level's place in the list of all."""
        return np.delete(np.arange(self.n_levels), self.starts[:-1].astype(np.intp))

    def for_levels(self, by_column: Array) -> Array:
        """Values for each column, as values for each level."""
        by_level = np.zeros((self.n_levels, *by_column.shape[1:]))
        for start, span in zip(self.starts.tolist(), self.spans, strict=False):
            by_level[start + 1 :][: span.stop - span.start] = by_column[span]
        return by_level

    def level_sums(self, codes: Array, R: Array) -> Array:
        """Levels × outputs: the sums of R over the rows of each level."""
        from steepest.kernels.sums import add_level_sums

        sums = np.zeros((self.n_levels, R.shape[1]))
        add_level_sums(codes, self.starts, frozen(R.astype(np.float64, copy=False)), sums)
        return sums

    def for_indicators(self, by_level: Array, shift: Array, power: int = 1) -> Array:
        """Sums over the rows of each level, as sums of (indicator − shift)^power times as much.

        Adding the other levels' sums, instead of taking this one's from the total, cancels nothing.
        """
        found, shift = by_level[self.levels], shift[self.indicators]
        for j in np.flatnonzero(shift):
            level, category = self.levels[j], self.levels[j] - j - 1
            first, last = self.starts[category : category + 2]
            others = by_level[first:level].sum(axis=0) + by_level[level + 1 : last].sum(axis=0)
            found[j] = (1 - shift[j]) ** power * found[j] + (-shift[j]) ** power * others
        return found
