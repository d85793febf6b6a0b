"""A seeded, stratified split that needs only one batch at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from steepest.tables.target import Target
from steepest.types import Array


@dataclass(frozen=True)
class Holdout:
    """Picks a share of each class's rows, the same ones however they are batched.

    The rows of a class are cut into runs of 1/share, and one row of each run is drawn.
    """

    share: float
    seed: int
    target: Target

    def side(
        self, held: bool, batches: Iterable[pl.DataFrame], before: Mapping[int, int] | None = None
    ) -> Iterator[pl.DataFrame]:
        """Yield the held-out rows, or the others. `before` has the `counts` of earlier rows."""
        seen = Counter(before)
        for batch in batches:
            picked = np.zeros(batch.height, bool)
            for label, rows in self._strata(batch):
                picked[rows[self._drawn(label, seen[label], len(rows))]] = True
                seen[label] += len(rows)
            if (part := batch.filter(picked == held)).height:
                yield part

    def counts(self, batches: Iterable[pl.DataFrame]) -> Counter[int]:
        """Return the number of rows in each class."""
        counts = Counter[int]()
        for batch in batches:
            counts.update({label: len(rows) for label, rows in self._strata(batch)})
        return counts

    def _strata(self, batch: pl.DataFrame) -> Iterator[tuple[int, Array]]:
        target = self.target
        classes = target.encode(batch[target.name]) if target.classes else np.zeros(batch.height)
        for label in np.unique(classes).astype(int).tolist():
            yield label, np.flatnonzero(classes == label)

    def _drawn(self, label: int, seen: int, count: int) -> Array:
        """Which of a class's `count` rows after the first `seen` are held out."""
        # One run more at each end, since rounding may place a boundary either way.
        first = max(int(seen * self.share) - 1, 0)
        runs = np.arange(first, int((seen + count) * self.share) + 3)
        # A class's first row always trains, so no class is known to the test rows alone.
        edges = np.maximum(np.ceil(runs / self.share - 1e-9), 1)
        bits = np.random.PCG64([self.seed, label]).advance(first)
        lots = np.random.Generator(bits).random(len(runs) - 1)
        drawn = edges[:-1] + np.floor(lots * np.diff(edges)) - seen
        return drawn[(drawn >= 0) & (drawn < count)].astype(int)
