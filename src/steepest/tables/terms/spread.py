"""How a number is spread over the training rows, in a form that adds up across batches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steepest.types import Array

# Beyond this many distinct values, their last bits are dropped. A knot then moves by about a
# hundred-thousandth of the rows, and by the same however they were batched.
MOST_VALUES = 2**17


@dataclass(frozen=True)
class Spread:
    values: Array
    counts: Array
    dropped_bits: int = 0

    @classmethod
    def of(cls, x: Array) -> Self:
        return cls._bounded(*np.unique(x[~np.isnan(x)], return_counts=True), 0)

    def __add__(self, other: Self) -> Self:
        values, counts = np.r_[self.values, other.values], np.r_[self.counts, other.counts]
        order = np.argsort(values, kind="stable")
        return self._bounded(
            values[order], counts[order], max(self.dropped_bits, other.dropped_bits)
        )

    def quantiles(self, shares: Array) -> Array:
        """As NumPy and R define them by default."""
        ends = np.cumsum(self.counts)
        ranks = shares * (ends[-1] - 1)
        below, above = (
            self.values[ends.searchsorted(f(ranks), "right")] for f in (np.floor, np.ceil)
        )
        return below + ranks % 1 * (above - below)

    def require(self, distinct: int, term: str) -> None:
        if len(self.values) < distinct:
            raise ValueError(
                f"{term} needs {distinct} different values, and the rows have {len(self.values)}. "
                "Ask for fewer, or take them as levels with C(...)."
            )

    @classmethod
    def _bounded(cls, values: Array, counts: Array, bits: int) -> Self:
        """`values` are in order."""
        while len(values):
            rounded = (values.view(np.uint64) >> bits << bits).view(np.float64)
            firsts = np.flatnonzero(np.append(True, rounded[1:] != rounded[:-1]))
            if len(firsts) <= MOST_VALUES:
                return cls(rounded[firsts], np.add.reduceat(counts, firsts), bits)
            bits += 1
        return cls(values, counts)
