"""How well scores put one class above the others: the ROC and precision-recall curves."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from steepest.types import Array

# So many different values are kept exactly, in 16 MB. Beyond that neighbours merge, which leaves
# an area under a curve right to about five digits.
MOST_VALUES = 2**20
_BITS_AT_ONCE = 2  # dropping these leaves about a quarter of the values


@dataclass(frozen=True)
class Distribution:
    """Values with weights, in bounded memory. The last `dropped` bits of each count as zero."""

    parts: tuple[tuple[Array, Array | None], ...]
    dropped: int = 0

    @classmethod
    def of(cls, values: Array, weights: Array | None = None) -> Self:
        return cls(((np.asarray(values, np.float64), weights),))

    def __add__(self, other: Self) -> Self:
        both = type(self)(self.parts + other.parts, max(self.dropped, other.dropped))
        if sum(len(values) for values, _ in both.parts) > 2 * MOST_VALUES:
            both = both.rounded(both.dropped)
            while len(both.parts[0][0]) > MOST_VALUES:
                # Values that are not neighbours among the floats first differ near bit 30.
                both = both.rounded(max(both.dropped + _BITS_AT_ONCE, 30))
        return both

    def rounded(self, dropped: int) -> Self:
        return type(self)((self.tally(dropped),), dropped)

    def tally(self, dropped: int = 0) -> tuple[Array, Array]:
        """Return the different values, rising, and the weight of each."""
        values = np.concatenate([values for values, _ in self.parts])
        values.view(np.int64)[:] &= -1 << max(dropped, self.dropped)
        if all(weights is None for _, weights in self.parts):
            return np.unique(values, return_counts=True)
        each = [np.ones(len(some)) if weights is None else weights for some, weights in self.parts]
        values, places = np.unique(values, return_inverse=True)
        return values, np.bincount(places, np.concatenate(each), len(values))


class Cuts(NamedTuple):
    """The weight that passes each score of a positive row, from the highest score down."""

    scores: Array
    positives: Array
    """At or above the score."""
    negatives: Array
    """At or above it."""
    negatives_above: Array
    all_negatives: float

    @property
    def recall(self) -> Array:
        return self.positives / self.positives[-1]

    @property
    def precision(self) -> Array:
        return self.positives / (self.positives + self.negatives)

    @property
    def auc(self) -> float:
        """The chance that a positive row scores above a negative one; a tie counts half."""
        outranking = (self.negatives + self.negatives_above) / 2 / self.all_negatives
        return 1 - float(np.diff(self.recall, prepend=0) @ outranking)

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    @property
    def roc(self) -> tuple[Array, Array]:
        """The corners of the curve: the shares of the negatives and of the positives that pass."""
        false = np.column_stack([self.negatives_above, self.negatives]).ravel() / self.all_negatives
        return np.r_[0, false, 1], np.r_[0, 0, self.recall.repeat(2)]


@dataclass(frozen=True)
class RankedScores:
    """The scores of the rows of one class, and those of the others."""

    positives: Distribution
    negatives: Distribution

    @classmethod
    def of(cls, is_positive: Array, scores: Array, weights: Array | None) -> Self:
        counted = True if weights is None else weights > 0
        sides = is_positive & counted, ~is_positive & counted
        return cls(
            *(Distribution.of(scores[s], None if weights is None else weights[s]) for s in sides)
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(self.positives + other.positives, self.negatives + other.negatives)

    @cached_property
    def tallies(self) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        """Of both sides, to the same number of digits."""
        dropped = max(self.positives.dropped, self.negatives.dropped)
        return self.positives.tally(dropped), self.negatives.tally(dropped)

    @cached_property
    def cuts(self) -> Cuts | None:
        """None unless there are rows of both kinds."""
        (scores, positive), (others, negative) = self.tallies
        if not len(scores) or not len(others):
            return None
        from_top = np.append(negative[::-1].cumsum()[::-1], 0)
        at, above = (from_top[others.searchsorted(scores, s)][::-1] for s in ("left", "right"))
        return Cuts(scores[::-1], positive[::-1].cumsum(), at, above, float(from_top[0]))
