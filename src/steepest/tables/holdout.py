"""A seeded, stratified split that needs only one batch at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from steepest.tables.columns.target import Target
from steepest.types import Array


class Holdout:
    """Picks a share of each class's rows as they stream past, however they are batched.

    The rows of a class are cut into runs of 1/share, and one row of each run is drawn. `before`
    counts the rows of each class that another place holds ahead of these.
    """

    def __init__(self, share: float, seed: int, before: Mapping[int, int] | None = None) -> None:
        self._share, self._seed = share, seed
        self._seen = Counter(before)

    def pick(self, classes: Array) -> Array:
        """Return which of the next rows, given as class numbers, are held out."""
        held = np.zeros(len(classes), bool)
        for label in np.unique(classes).astype(int).tolist():
            rows = np.flatnonzero(classes == label)
            seen = self._seen[label]
            self._seen[label] = seen + len(rows)
            # One run more at each end, since rounding may place a boundary either way.
            first = max(int(seen * self._share) - 1, 0)
            runs = np.arange(first, int((seen + len(rows)) * self._share) + 3)
            # A class's first row always trains, so no class is known to the test rows alone.
            edges = np.maximum(np.ceil(runs / self._share - 1e-9), 1)
            bits = np.random.PCG64([self._seed, label]).advance(first)
            lots = np.random.Generator(bits).random(len(runs) - 1)
            drawn = edges[:-1] + np.floor(lots * np.diff(edges)) - seen
            held[rows[drawn[(drawn >= 0) & (drawn < len(rows))].astype(int)]] = True
        return held


@dataclass(frozen=True)
class Split:
    """A holdout of typed rows, which can be gone through any number of times."""

    share: float
    seed: int
    target: Target

    def side(
        self, held: bool, batches: Iterable[pl.DataFrame], before: Mapping[int, int] | None = None
    ) -> Iterator[pl.DataFrame]:
        """Yield the held-out rows, or the others."""
        holdout = Holdout(self.share, self.seed, before)
        for batch in batches:
            if (part := batch.filter(holdout.pick(self._classes(batch)) == held)).height:
                yield part

    def counts(self, batches: Iterable[pl.DataFrame]) -> Counter[int]:
        """Return the number of rows in each class."""
        each = (dict(enumerate(np.bincount(self._classes(batch)).tolist())) for batch in batches)
        return sum(map(Counter, each), Counter())

    def _classes(self, batch: pl.DataFrame) -> Array:
        if not self.target.classes:
            return np.zeros(batch.height, int)
        return self.target.encode(batch[self.target.name]).astype(int)
